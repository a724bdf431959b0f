#include "export/flame.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

enum { FLUSH_BYTES = 1 << 16, NAME_BYTES = 4096, FOLDED_NODES = 100000, FOLDED_DEPTH = 1000 };
enum { SVG_NODES = 10000, SVG_DEPTH = 200 };
enum { WIDTH = 1200, MARGIN = 10, HEADING = 34, ROW = 17, CHARACTER = 7, PADDING = 3 };

typedef struct {
    const Scope *scope;
    TreeSource source;
    const CallTree *tree;
    int fd;
    Buffer out;
} Writer;

static bool flush_from(Writer *writer, size_t least_bytes)
{
    Buffer *out = &writer->out;
    if (out->failed)
        return scope_out_of_memory(writer->scope);
    if (out->size < least_bytes)
        return true;
    if (!write_all(writer->fd, out->data, out->size))
        return fail_errno(writer->scope->error, errno, "cannot write the export");
    buffer_truncate(out, 0);
    return progress_check(writer->scope->progress, writer->scope->error);
}

void flame_add_folded_name(Buffer *path, const char *name)
{
    char printable[NAME_BYTES];
    text_printable(printable, sizeof printable, *name ? name : UNKNOWN_NAME);
    for (char *separator = printable; (separator = strchr(separator, ';'));)
        *separator = ':';
    buffer_printf(path, "%s%s", path->size ? ";" : "", printable);
}

static void add_folded_lines(Buffer *out, const Buffer *path, int64_t self, int64_t pruned)
{
    if (self > 0)
        buffer_printf(out, "%s %" PRId64 "\n", buffer_text(path), self);
    if (pruned > 0)
        buffer_printf(out, "%s%s" FLAME_PRUNED_NAME " %" PRId64 "\n", buffer_text(path),
                      path->size ? ";" : "", pruned);
    out->failed |= path->failed;
}

bool flame_as_folded(const Scope *scope, TreeOptions options, int fd, CallTree *tree)
{
    options.max_nodes = FOLDED_NODES;
    options.max_depth = FOLDED_DEPTH;
    if (!call_tree_build(scope, &options, tree))
        return false;
    Writer writer = {scope, options.source, tree, fd, {.budget = scope->budget}};
    Buffer path = {.budget = scope->budget};
    size_t path_sizes[FOLDED_DEPTH + 1] = {0};
    add_folded_lines(&writer.out, &path, 0, tree->pruned);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const TreeNode *node = &tree->nodes.items[i];
        buffer_truncate(&path, path_sizes[node->depth]);
        flame_add_folded_name(&path, node->label->name);
        path_sizes[node->depth + 1] = path.size;
        add_folded_lines(&writer.out, &path, node->self, node->pruned);
        if (!flush_from(&writer, FLUSH_BYTES))
            return false;
    }
    return flush_from(&writer, 1);
}

/* At most `characters` of the text, the last of which is an ellipsis if there is more. */
static void add_xml_text(Buffer *out, const char *text, size_t characters)
{
    char printable[NAME_BYTES];
    text_printable(printable, sizeof printable, text);
    const char *end = printable + strlen(printable);
    for (const char *at = printable; at < end && characters > 0; characters--) {
        size_t size = utf8_length(at, (size_t)(end - at));
        /* U+FFFE and U+FFFF are valid UTF-8, but not valid XML. */
        bool is_forbidden = size == 0 || (size == 3 && memcmp(at, "\xef\xbf\xbe", 3) >= 0);
        if (characters == 1 && at + size < end)
            buffer_add_text(out, "\xe2\x80\xa6");
        else if (is_forbidden)
            buffer_add_text(out, UTF8_REPLACEMENT);
        else if (strchr("<>&\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add(out, at, size);
        at += size ? size : 1;
    }
}

static void add_weight(Writer *writer, int64_t weight)
{
    if (writer->source == TREE_OF_ZONES)
        buffer_add_text(&writer->out, format_duration(weight).text);
    else
        buffer_printf(&writer->out, "%" PRId64 " samples", weight);
}

/* A warm colour that a name has in every graph. */
static unsigned colour_of(const char *name)
{
    if (strcmp(name, FLAME_PRUNED_NAME) == 0)
        return 0xcccccc;
    unsigned hash = 0;
    for (const char *at = name; *at; at++)
        hash = (hash + (unsigned char)*at) * 2654435761U;
    return (235 + (hash >> 8) % 21) << 16 | (130 + (hash >> 16) % 95) << 8 |
           (60 + (hash >> 24) % 50);
}

/* `mark` may be NULL. */
static void draw_box(Writer *writer, const char *name, size_t depth, int64_t start, int64_t weight,
                     const FlameMark *mark)
{
    if (weight <= 0 || writer->tree->total < weight)
        return;
    Buffer *out = &writer->out;
    double share = (double)weight / (double)writer->tree->total, width = share * WIDTH;
    double x = MARGIN + (double)start / (double)writer->tree->total * WIDTH;
    size_t y = HEADING + depth * ROW;
    buffer_add_text(out, "<g><title>");
    add_xml_text(out, name, SIZE_MAX);
    buffer_add_text(out, ": ");
    add_weight(writer, weight);
    buffer_printf(out,
                  ", %.2f%%%s</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" "
                  "fill=\"#%06x\"/>",
                  100 * share, mark ? mark->note : "", x, y, width > 3 ? width - 0.5 : width,
                  ROW - 1, mark ? mark->colour : colour_of(name));
    if (width >= 2 * PADDING + 3 * CHARACTER) {
        buffer_printf(out, "<text x=\"%.2f\" y=\"%zu\">", x + PADDING, y + ROW - 5);
        add_xml_text(out, name, (size_t)(width - 2 * PADDING) / CHARACTER);
        buffer_add_text(out, "</text>");
    }
    buffer_add_text(out, "</g>\n");
}

static void draw_heading(Writer *writer, const char *caption)
{
    const CallTree *tree = writer->tree;
    const Trace *trace = writer->scope->trace;
    Buffer *out = &writer->out;
    size_t rows = 1;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        size_t needed = tree->nodes.items[i].depth + 1 + (tree->nodes.items[i].pruned > 0);
        rows = needed > rows ? needed : rows;
    }
    size_t width = WIDTH + 2 * MARGIN, height = HEADING + rows * ROW + MARGIN;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%zu\" height=\"%zu\" "
                  "viewBox=\"0 0 %zu %zu\" font-family=\"monospace\" font-size=\"11.5\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"21\" font-size=\"14\">",
                  width, height, width, height, MARGIN);
    if (trace->processes.count == 1)
        add_xml_text(out, trace_name(trace, trace->processes.items[0].program), 60);
    else
        buffer_printf(out, "%zu processes", trace->processes.count);
    buffer_add_text(out, ": ");
    add_weight(writer, tree->total);
    if (writer->source == TREE_OF_ZONES)
        buffer_add_text(out, " in zones");
    if (tree->profiler_samples)
        buffer_printf(out, ", without %" PRId64 " in the profiler", tree->profiler_samples);
    buffer_printf(out, "%s</text>\n", caption);
}

bool flame_build_for_svg(const Scope *scope, TreeOptions options, CallTree *tree)
{
    options.max_nodes = SVG_NODES;
    options.max_depth = SVG_DEPTH;
    options.min_fraction = 0.5 / WIDTH;
    return call_tree_build(scope, &options, tree);
}

bool flame_draw(const Scope *scope, TreeSource source, const CallTree *tree, const FlameMark *marks,
                const char *caption, int fd)
{
    Writer writer = {scope, source, tree, fd, {.budget = scope->budget}};
    draw_heading(&writer, caption);
    draw_box(&writer, FLAME_PRUNED_NAME, 0, tree->total - tree->pruned, tree->pruned, NULL);
    int64_t next_start[SVG_DEPTH + 1] = {0};
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const TreeNode *node = &tree->nodes.items[i];
        int64_t start = next_start[node->depth];
        next_start[node->depth] += node->total;
        next_start[node->depth + 1] = start;
        draw_box(&writer, node->label->name, node->depth, start, node->total,
                 marks ? &marks[i] : NULL);
        draw_box(&writer, FLAME_PRUNED_NAME, node->depth + 1,
                 start + node->total - node->self - node->pruned, node->pruned, NULL);
        if (!flush_from(&writer, FLUSH_BYTES))
            return false;
    }
    buffer_add_text(&writer.out, "</svg>\n");
    return flush_from(&writer, 1);
}

bool flame_as_svg(const Scope *scope, TreeOptions options, int fd, CallTree *tree)
{
    return flame_build_for_svg(scope, options, tree) &&
           flame_draw(scope, options.source, tree, NULL, "", fd);
}
