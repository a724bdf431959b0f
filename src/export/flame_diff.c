#include "export/flame_diff.h"

#include "analysis/zones/labels.h"
#include "base/clock.h"
#include "base/file.h"
#include "export/flame.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { MOST_NODES = 100000, MOST_DEPTH = 1000, FLUSH_BYTES = 1 << 16 };
/* How much of the full colour a box gets: if the comparison bears its change out, and if not. */
#define LEAST_PROVEN_TINT 0.4
#define MOST_UNPROVEN_TINT 0.15

/* A call path of either side. Path 0 is the empty one. */
typedef struct {
    size_t caller;
    const char *name;
    int64_t self[SIDE_COUNT];
} Path;

typedef struct {
    const FlameDiff *diff;
    Budget *budget;
    VEC(Path) paths;
    Map places; /* the hash of a caller and a name, to their path */
} Merger;

Subject flame_diff_subject(const TreeOptions *options)
{
    if (options->source == TREE_OF_SAMPLES)
        return SUBJECT_FUNCTIONS;
    return options->gpu ? SUBJECT_GPU_ZONES : SUBJECT_ZONES;
}

/* The part of a name by which the two sides are matched. */
static size_t matched_size(const FlameDiff *diff, const char *name)
{
    const TreeOptions *options = &diff->options;
    return options->source == TREE_OF_ZONES && options->by != TREE_BY_TEXT ? name_folded_size(name)
                                                                           : strlen(name);
}

/* Returns 0 when out of memory. */
static size_t find_path(Merger *merger, size_t caller, const char *name)
{
    size_t size = matched_size(merger->diff, name);
    const uint64_t parts[] = {caller, hash_bytes(name, size)};
    for (uint64_t hash = hash_bytes(parts, sizeof parts);; hash++) {
        uint64_t *slot = map_slot(merger->budget, &merger->places, hash);
        if (!slot)
            return 0;
        if (!*slot) {
            char *copy = mem_copy(merger->budget, name, size + 1);
            if (!copy || !vec_push(merger->budget, &merger->paths, (Path){caller, copy}))
                return 0;
            copy[size] = '\0';
            *slot = merger->paths.count - 1;
        }
        const Path *path = &merger->paths.items[*slot];
        if (path->caller == caller && strncmp(path->name, name, size) == 0 && !path->name[size])
            return *slot;
    }
}

static bool add_pruned(Merger *merger, Side side, size_t caller, int64_t weight)
{
    size_t path = weight > 0 ? find_path(merger, caller, FLAME_PRUNED_NAME) : 0;
    merger->paths.items[path].self[side] += path ? weight : 0;
    return path || weight <= 0;
}

static bool add_tree(Merger *merger, Side side, const CallTree *tree)
{
    size_t callers[MOST_DEPTH + 2] = {0};
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const TreeNode *node = &tree->nodes.items[i];
        size_t path = callers[node->depth + 1] =
            find_path(merger, callers[node->depth], node->label->name);
        if (!path || !add_pruned(merger, side, path, node->pruned))
            return false;
        merger->paths.items[path].self[side] += node->self;
    }
    return add_pruned(merger, side, 0, tree->pruned);
}

static bool merge(const FlameDiff *diff, Merger *merger)
{
    *merger = (Merger){diff, diff->later->budget};
    TreeOptions options = diff->options;
    options.max_nodes = MOST_NODES;
    options.max_depth = MOST_DEPTH;
    if (!vec_push(merger->budget, &merger->paths, (Path){0}))
        return scope_out_of_memory(diff->later);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        CallTree tree;
        if (!call_tree_build(side == BASE_SIDE ? diff->base : diff->later, &options, &tree))
            return false;
        if (!add_tree(merger, side, &tree))
            return scope_out_of_memory(diff->later);
    }
    const Matching *matching = &diff->comparison->matching;
    double scale = matching->work_ratio * (double)matching->sides[NEW_SIDE].count /
                   (double)matching->sides[BASE_SIDE].count;
    for (size_t i = 0; i < merger->paths.count; i++)
        merger->paths.items[i].self[BASE_SIDE] =
            llround(fmin(0x1p62, scale * (double)merger->paths.items[i].self[BASE_SIDE]));
    return true;
}

bool flame_diff_as_folded(const FlameDiff *diff, int fd)
{
    const Scope *scope = diff->later;
    Merger merger;
    if (!merge(diff, &merger))
        return false;
    Buffer out = {.budget = merger.budget}, line = out;
    for (size_t i = 1; i < merger.paths.count; i++) {
        const Path *paths = merger.paths.items;
        size_t chain[MOST_DEPTH + 2], depth = 0;
        for (size_t at = i; at; at = paths[at].caller)
            chain[depth++] = at;
        buffer_truncate(&line, 0);
        while (depth-- > 0)
            flame_add_folded_name(&line, paths[chain[depth]].name);
        if (paths[i].self[BASE_SIDE] || paths[i].self[NEW_SIDE])
            buffer_printf(&out, "%s %" PRId64 " %" PRId64 "\n", buffer_text(&line),
                          paths[i].self[BASE_SIDE], paths[i].self[NEW_SIDE]);
        if (out.failed || line.failed)
            return scope_out_of_memory(scope);
        if (out.size < FLUSH_BYTES && i + 1 < merger.paths.count)
            continue;
        if (!write_all(fd, out.data, out.size))
            return fail_errno(scope->error, errno, "cannot write the export");
        buffer_truncate(&out, 0);
        if (!progress_check(scope->progress, scope->error))
            return false;
    }
    return true;
}

/* Maps the hash of a name to a bit for VERDICT_SLOWER and one for VERDICT_FASTER. */
static bool index_verdicts(const FlameDiff *diff, Map *verdicts)
{
    const ItemChanges *changes = &diff->comparison->changes;
    for (size_t i = 0; i < changes->count && changes->items[i].change.verdict <= VERDICT_FASTER;
         i++) {
        const RunItem *item = changes->items[i].item;
        Buffer name = {.budget = diff->later->budget};
        buffer_printf(&name, "%s%s%s", item->name, item->text ? ": " : "",
                      item->text ? item->text : "");
        uint64_t *bits = name.failed ? NULL
                                     : map_slot(name.budget, verdicts,
                                                hash_bytes(buffer_text(&name), name.size));
        if (!bits)
            return false;
        *bits |= 1U << changes->items[i].change.verdict;
        buffer_free(&name);
    }
    return true;
}

static bool mark_path(const FlameDiff *diff, const Map *verdicts, const Path *path, FlameMark *mark)
{
    double base = (double)path->self[BASE_SIDE], later = (double)path->self[NEW_SIDE];
    Verdict verdict = later > base ? VERDICT_SLOWER : VERDICT_FASTER;
    const uint64_t *bits = map_find(verdicts, hash_bytes(path->name, strlen(path->name)));
    double tint = later == base ? 0 : fabs(later - base) / fmax(base, later);
    bool is_proven = bits && *bits & 1U << verdict && tint > 0;
    tint =
        is_proven ? LEAST_PROVEN_TINT + (1 - LEAST_PROVEN_TINT) * tint : MOST_UNPROVEN_TINT * tint;
    unsigned faded = (unsigned)lround(0xea - tint * 0xb0),
             full = (unsigned)lround(0xea + tint * 0x15);
    mark->colour = later > base ? full << 16 | faded << 8 | faded : faded << 16 | faded << 8 | full;

    Buffer note = {.budget = diff->later->budget};
    if (diff->options.source == TREE_OF_ZONES)
        buffer_printf(&note, "; self %s, was %s", format_duration(path->self[NEW_SIDE]).text,
                      format_duration(path->self[BASE_SIDE]).text);
    else
        buffer_printf(&note, "; self %.0f, was %.0f", later, base);
    if (is_proven)
        buffer_add_text(&note, later > base ? ": slower" : ": faster");
    mark->note = note.data;
    return !note.failed;
}

bool flame_diff_as_svg(const FlameDiff *diff, int fd)
{
    const Scope *scope = diff->later;
    Merger merger;
    CallTree tree;
    if (!merge(diff, &merger) || !flame_build_for_svg(scope, diff->options, &tree))
        return false;
    FlameMark *marks = mem_zeroed(scope->budget, tree.nodes.count, sizeof *marks);
    Map verdicts = {0};
    if (!marks || !index_verdicts(diff, &verdicts))
        return scope_out_of_memory(scope);
    size_t callers[MOST_DEPTH + 2] = {0};
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const TreeNode *node = &tree.nodes.items[i];
        size_t path = callers[node->depth + 1] =
            find_path(&merger, callers[node->depth], node->label->name);
        if (!path || !mark_path(diff, &verdicts, &merger.paths.items[path], &marks[i]))
            return scope_out_of_memory(scope);
    }
    return flame_draw(scope, diff->options.source, &tree, marks,
                      ". Against the base: red is slower, blue faster, and pale not proven", fd);
}
