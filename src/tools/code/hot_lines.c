#include "analysis/code/disassembly.h"
#include "analysis/code/source_text.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { NAME_BYTES = 160, SOURCE_BYTES = 200, DEFAULT_LINES = 20, LISTED_FILES = 10 };
enum { DEFAULT_INSTRUCTIONS = 60, LINES_BESIDE_INSTRUCTIONS = 8, MOST_LISTED_LINES = 10000 };

static const Column line_columns[] = {
    {"function", CELL_TEXT},         {"file", CELL_TEXT, UNIT_PATH},
    {"line", CELL_INTEGER, UNIT_ID}, {"percent", CELL_REAL, UNIT_PERCENT},
    {"samples", CELL_INTEGER},       {"callee_samples", CELL_INTEGER},
    {"callee", CELL_TEXT},           {"usual_zone", CELL_TEXT},
    {"inlined_into", CELL_LIST},     {"source", CELL_TEXT},
};

static void write_sites(Json *json, const CodeIndex *code, const HotLine *line)
{
    if (line->site_count == 0) {
        json_null(json, NULL);
        return;
    }
    json_array(json, NULL);
    for (size_t i = 0; i < line->site_count && i < MOST_INLINE_SITES; i++) {
        const CodeFrame *site = &code->frames.items[line->sites[i].frame];
        json_printf(
            json, NULL, "%.*s (%s:%u): %" PRId64, NAME_BYTES, code->functions.items[site->function],
            site->file ? source_base_name(site->file) : "?", site->line, line->sites[i].samples);
    }
    if (line->site_count > MOST_INLINE_SITES)
        json_printf(json, NULL, "... %zu more", line->site_count - MOST_INLINE_SITES);
    json_end_array(json);
}

static void write_line(Rows *rows, const HotLines *lines, const HotLine *line, const char *source)
{
    const CodeFrame *frame = &lines->code.frames.items[line->frame];
    rows_excerpt(rows, lines->code.functions.items[frame->function], NAME_BYTES);
    rows_text(rows, frame->file);
    rows_int(rows, frame->line ? frame->line : ABSENT);
    rows_rounded(rows, 100 * (double)hot_line_total(line) / (double)lines->total, 1);
    rows_int(rows, line->samples);
    rows_int(rows, line->callee_samples);
    rows_excerpt(rows, line->callee, NAME_BYTES);
    rows_excerpt(rows, line->usual_zone, NAME_BYTES);
    write_sites(rows_cell(rows, CELL_LIST), &lines->code, line);
    rows_excerpt(rows, source, SOURCE_BYTES);
}

/* The user's innermost line at an instruction, or else its innermost line. */
static bool write_place(Rows *rows, CodeIndex *index, uint32_t location)
{
    uint32_t first;
    if (location == NO_LOCATION) {
        rows_null(rows);
        return true;
    }
    if (!code_first_frame(index, location, &first))
        return false;
    const CodeFrame *frame = &index->frames.items[first];
    while (frame->owner != OWNER_USER && frame->is_inlined)
        frame++;
    frame = frame->owner == OWNER_USER ? frame : &index->frames.items[first];
    if (frame->file && frame->line)
        json_printf(rows_cell(rows, CELL_TEXT), NULL, "%s:%u", source_base_name(frame->file),
                    frame->line);
    else
        rows_null(rows);
    return true;
}

static bool write_instructions(Call *call, CodeIndex *index, const Disassembly *code)
{
    static const char *const counters[COUNTER_KINDS] = {
        "cycles", "retired", "cache_references", "cache_misses", "branches", "branch_misses"};
    Column columns[5 + COUNTER_KINDS] = {{"address", CELL_TEXT},
                                         {"instruction", CELL_TEXT},
                                         {"samples", CELL_INTEGER},
                                         {"callee_samples", CELL_INTEGER},
                                         {"location", CELL_TEXT}};
    size_t count = COUNT_OF(columns) - COUNTER_KINDS;
    for (size_t kind = 0; kind < COUNTER_KINDS; kind++)
        if (code->has_counter[kind])
            columns[count++] = (Column){counters[kind], CELL_INTEGER};
    if (count > COUNT_OF(columns) - COUNTER_KINDS &&
        (arg_given(call, "zone") || arg_given(call, "thread")))
        json_string(call->reply, "note", "hardware counters are of all zones and threads");

    Rows rows = rows_begin_fixed(call, columns, count, code->instructions.count);
    size_t shown = 0;
    for (size_t i = 0; i < code->instructions.count; i++) {
        const SampledInstruction *instruction = &code->instructions.items[i];
        if (!instruction->is_shown || !rows_next(&rows))
            continue;
        shown++;
        json_printf(rows_cell(&rows, CELL_TEXT), NULL, "0x%" PRIx64,
                    code->address + instruction->offset);
        rows_text(&rows, instruction->text);
        rows_int(&rows, instruction->samples.own);
        rows_int(&rows, instruction->samples.in_callees);
        if (!write_place(&rows, index, instruction->location))
            return false;
        for (size_t kind = 0; kind < COUNTER_KINDS; kind++)
            if (code->has_counter[kind])
                rows_int(&rows, instruction->counters[kind]);
    }
    rows.truncated = shown < code->instructions.count;
    rows_end(&rows);
    return true;
}

static bool write_disassembly(Call *call, HotLines *lines)
{
    Disassembly code;
    size_t room =
        arg_given(call, "limit") ? (size_t)arg_integer(call, "limit") : DEFAULT_INSTRUCTIONS;
    if (!disassembly_make(lines, lines->lines.items, &code) ||
        !disassembly_choose(lines->code.scope, &code, room))
        return false;
    json_object(call->reply, "disassembly");
    json_excerpt(call->reply, "function", code.function, NAME_BYTES);
    if (code.instructions.count == 0) {
        json_string(
            call->reply, "note",
            trace_origin(call->trace) != ORIGIN_TRACY
                ? "this trace has no machine code"
                : "the capture has no machine code for this function; Tracy sends none for one "
                  "without a size or above 128 KiB, or with TRACY_NO_CODE_TRANSFER");
    } else {
        json_int(call->reply, "total_rows", (int64_t)code.instructions.count);
        if (!write_instructions(call, &lines->code, &code))
            return false;
    }
    json_end_object(call->reply);
    return true;
}

/* Returns whether there are any. */
static bool write_newer_files(Json *json, const SourceText *source)
{
    size_t count = 0;
    for (size_t i = 0; i < source->files.count; i++) {
        const SourceFile *file = &source->files.items[i];
        if (!file->is_newer || !file->lines.count)
            continue;
        if (count++ == 0)
            json_array(json, "newer_than_program");
        if (count <= LISTED_FILES)
            json_string(json, NULL, file->path);
    }
    if (count > LISTED_FILES)
        json_printf(json, NULL, "... %zu more", count - LISTED_FILES);
    if (count)
        json_end_array(json);
    return count;
}

static const char *why_empty(const Call *call, const HotLines *lines)
{
    if (!trace_count(call->trace, TABLE_SAMPLES))
        return trace_origin(call->trace) != ORIGIN_TRACY
                   ? "this capture has no samples"
                   : "this capture has no samples; on Linux and Windows, Tracy takes them when the "
                     "program runs with system privileges";
    return lines->counts.profiler_samples
               ? "only Tracy's own code was sampled here: keep_profiler=true shows it"
               : "no sample was taken within these filters; time off the CPU is in wait_report";
}

static bool write_lines(Call *call, HotLines *lines, SourceText *source)
{
    Rows rows = rows_begin(call, line_columns, COUNT_OF(line_columns));
    if (!arg_given(call, "limit"))
        rows.limit = arg_boolean(call, "disassembly") ? LINES_BESIDE_INSTRUCTIONS : DEFAULT_LINES;
    if (!hot_lines_add_zones(lines, rows.offset, rows.limit))
        return false;
    int64_t with_line = 0, with_source = 0, unsure = 0, in_libraries = 0;
    for (size_t i = 0; i < lines->lines.count && !rows.truncated; i++) {
        const HotLine *line = &lines->lines.items[i];
        const CodeFrame *frame = &lines->code.frames.items[line->frame];
        const char *text;
        if (!rows_next(&rows))
            continue;
        if (!source_text_line(source, frame, &text))
            return false;
        write_line(&rows, lines, line, text);
        with_line += frame->line ? hot_line_total(line) : 0;
        unsure += frame->line ? line->unsure_samples : 0;
        in_libraries += !frame->line && frame->owner == OWNER_LIBRARY ? hot_line_total(line) : 0;
        with_source += text ? hot_line_total(line) : 0;
    }
    rows_end(&rows);

    const char *note = NULL;
    if (write_newer_files(call->reply, source))
        note =
            "some source files changed after the program was built, so their lines may have moved";
    else if (lines->lines.count == 0)
        note = why_empty(call, lines);
    else if (in_libraries * 4 > lines->total && trace_origin(call->trace) == ORIGIN_TRACY)
        note = "rows without a line are of libraries, whose callers were lost. " LOST_CALLER_REMEDY;
    else if (rows.offset == 0 && with_line == 0)
        note = "these functions have no line numbers: build the program with debug information";
    else if (with_source * 2 < with_line)
        note = source->root ? "source_root lacks these files: give the folder that they are under"
                            : "the capture lacks the source: give its folder as source_root";
    if (note)
        json_string(call->reply, "note", note);
    if (with_line && trace_origin(call->trace) == ORIGIN_CHROME)
        json_string(call->reply, "caveat",
                    "this trace gives only the line at which each function begins");
    else if (unsure * 20 > lines->total)
        json_string(
            call->reply, "caveat",
            "a line with callee_samples may be the statement after the call or, if the callee "
            "has no frame pointer (as libc), a guess, the start of the function or a call further "
            "out");
    return true;
}

/* The text around each line of the page, in the page's order. No line comes twice. */
static bool write_listing(Call *call, const HotLines *lines, SourceText *source)
{
    static const Column columns[] = {
        {"file", CELL_TEXT, UNIT_PATH}, {"line", CELL_INTEGER, UNIT_ID}, {"source", CELL_TEXT}};
    size_t around = (size_t)arg_integer(call, "around"),
           first = (size_t)arg_integer(call, "offset");
    size_t count = arg_given(call, "limit") ? (size_t)arg_integer(call, "limit") : DEFAULT_LINES;
    Map listed = {0};
    json_object(call->reply, "listing");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), MOST_LISTED_LINES);
    for (size_t i = first; i < lines->lines.count && i < first + count && !rows.truncated; i++) {
        const CodeFrame *frame = &lines->code.frames.items[lines->lines.items[i].frame];
        const SourceFile *file;
        if (!source_text_file(source, frame, &file))
            return false;
        for (size_t line = frame->line > around ? frame->line - around : 1;
             file && line <= frame->line + around && line <= file->lines.count; line++) {
            const uint64_t key[] = {hash_bytes(frame->file, strlen(frame->file)), line};
            uint64_t *times = map_slot(call->budget, &listed, hash_bytes(key, sizeof key));
            if (!times)
                return call_out_of_memory(call);
            if ((*times)++ || !rows_next(&rows))
                continue;
            rows_text(&rows, frame->file);
            rows_int(&rows, (int64_t)line);
            rows_excerpt(&rows, file->lines.items[line - 1], SOURCE_BYTES);
        }
    }
    rows_end(&rows);
    json_end_object(call->reply);
    return true;
}

static bool find_root(Call *call, char root[PATH_MAX])
{
    struct stat status;
    return call_existing_path(call, arg_string(call, "source_root"), root) &&
           ((stat(root, &status) == 0 && S_ISDIR(status.st_mode)) ||
            fail(call->error, ERROR_INVALID_ARGUMENT,
                 "source_root must be a folder, and %.500s is not", root));
}

static bool run(Call *call)
{
    char root[PATH_MAX];
    bool has_root = arg_given(call, "source_root");
    SampleQuestion question = {arg_string(call, "zone"), arg_boolean(call, "keep_profiler")};
    Scope scope;
    HotLines lines;
    SourceText source;
    if ((has_root && !find_root(call, root)) || !call_scope(call, call->trace, &scope) ||
        !hot_lines_find(&scope, &question, arg_string(call, "function"), &lines) ||
        !source_text_open(&scope, has_root ? root : NULL, &source))
        return false;
    json_int(call->reply, "samples", lines.total);
    json_int(call->reply, "hidden_profiler_samples", lines.counts.profiler_samples);
    json_int(call->reply, "total_rows", (int64_t)lines.lines.count);
    return (!arg_boolean(call, "disassembly") || lines.lines.count == 0 ||
            write_disassembly(call, &lines)) &&
           write_lines(call, &lines, &source) &&
           (!arg_given(call, "around") || write_listing(call, &lines, &source));
}

const Tool hot_lines_tool = {
    .name = "hot_lines",
    .title = "Hot source lines",
    .description = "The source lines with the most CPU samples, and their text. Time in libraries "
                   "and the kernel counts for the line that called them, as callee_samples.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"zone", ARG_STRING, .help = "Only samples inside zones with this name"},
            {"function", ARG_STRING, .help = "Only its lines, with all that they call"},
            {"source_root", ARG_STRING, "Folder of the source, if the capture lacks it",
             .is_path = true},
            {"disassembly", ARG_BOOLEAN, .help = "Add the instructions around the hottest line"},
            {"keep_profiler", ARG_BOOLEAN, .help = "Include the samples in Tracy's own code"},
            {"around", ARG_INTEGER, "Add a listing with this many lines before and after each",
             .max = 100, .brief = BRIEF_LEFT_OUT},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "source",
};
