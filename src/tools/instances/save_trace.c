/* save_trace: an instance as a .tracy file. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "service/custody.h"
#include "tools/call.h"
#include "tracy/file/writer.h"

#include <stdio.h>

#define EXTENSION ".tracy"

static bool find_path(Call *call, char path[PATH_MAX])
{
    const char *typed = arg_string(call, "path");
    size_t size = strlen(typed);
    if (size == 0 || typed[size - 1] == '/')
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "path \"%s\" names no file. End it with a name such as capture" EXTENSION,
                    typed);
    bool has_extension = text_ends_with(typed, EXTENSION);
    Buffer named = {.budget = call->budget};
    buffer_printf(&named, "%s%s", typed, has_extension ? "" : EXTENSION);
    return named.failed ? call_out_of_memory(call) : call_path(call, named.data, path);
}

static bool read_options(Call *call, SaveOptions *options)
{
    Filter filter;
    if (!call_filter(call, call->trace, &filter))
        return false;
    *options = (SaveOptions){
        .compression = {.lz4 = strcmp(arg_string(call, "compression"), "lz4") == 0,
                        .level = (int)arg_integer(call, "level"),
                        .streams = (int)arg_integer(call, "streams")},
        .range = filter.range,
        .overwrite = arg_boolean(call, "overwrite"),
        .image_dictionary = arg_boolean(call, "fi_dict"),
    };
    const char *version = arg_string(call, "tracy_version");
    if (version && (!tracy_version_parse(version, &options->version) || !options->version))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "tracy_version \"%s\" is not a version. Choose one from " TRACYFILE_WRITES
                    ", such as \"0.13.1\"",
                    version);
    return true;
}

static void write_changes(Json *json, const char *key, const SaveReport *report, bool losses)
{
    json_array(json, key);
    for (Change change = 0; change < CHANGE_COUNT; change++) {
        if (!report->changes[change] || save_changes[change].is_loss != losses)
            continue;
        json_object(json, NULL);
        json_string(json, "name", save_changes[change].name);
        json_int(json, "count", (int64_t)report->changes[change]);
        json_string(json, "meaning", save_changes[change].meaning);
        json_end_object(json);
    }
    json_end_array(json);
}

static bool check_save(Call *call)
{
    char path[PATH_MAX];
    SaveOptions options;
    AtomicFile file;
    if (!read_options(call, &options) || !find_path(call, path) ||
        !atomic_file_open(&file, path, options.overwrite, call->error))
        return false;
    atomic_file_discard(&file);
    return true;
}

/* The call's snapshot may be from before a capture's end, which has come since. */
static bool is_final_trace(Call *call)
{
    const Instance *instance = call->instance;
    if (!state_is_final(instance_state(instance)))
        return false;
    Error unused;
    Trace *now = instance->kind->snapshot(instance->source, call->budget, &unused);
    bool is_same = now == call->trace;
    trace_release(now);
    return is_same;
}

static bool save_trace(Call *call)
{
    int64_t start = clock_now();
    bool is_final = is_final_trace(call);
    char path[PATH_MAX];
    SaveOptions options;
    SaveReport report;
    if (!read_options(call, &options) || !find_path(call, path) ||
        !tracyfile_save(call->trace, path, &options, call->budget, call->progress, &report,
                        call->error))
        return false;
    if (is_final && options.range.from == INT64_MIN && options.range.to == INT64_MAX)
        custody_note_save(call->service->storage, call->instance, call->trace, path, &report);
    Json *reply = call->reply;
    json_string(reply, "path", path);
    json_string(reply, "tracy_version", tracy_version_text(report.version).text);
    json_int(reply, "uncompressed_bytes", (int64_t)report.uncompressed_bytes);
    json_int(reply, "compressed_bytes", (int64_t)report.compressed_bytes);
    json_rounded(reply, "ratio",
                 (double)report.compressed_bytes / (double)report.uncompressed_bytes, 4);
    json_int(reply, "elapsed_ms", (clock_now() - start) / NS_PER_MS);
    if (report.time_shift)
        json_int(reply, "time_shift_ns", report.time_shift);
    write_changes(reply, "adapted", &report, false);
    write_changes(reply, "lost", &report, true);
    return true;
}

const Tool save_trace_tool = {
    .name = "save_trace",
    .title = "Save as a .tracy file",
    .description =
        "Writes an instance, even one still recording, as a .tracy file that Tracy's GUI "
        "opens. It answers with a task_id before the file exists: wait with task, or pass "
        "async_mode=false. The result lists what the format made it adapt or lose.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK | TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"path", ARG_STRING, "Absolute, or a bare name in TRACY_CAPTURES_DIR; .tracy is added",
             .required = true, .is_path = true},
            {"overwrite", ARG_BOOLEAN, "Replace an existing file", .fallback = "false"},
            {"tracy_version", ARG_STRING,
             .help = "The format, " TRACYFILE_WRITES "; by default that of the data's own Tracy"},
            {"compression", ARG_STRING, "lz4 is faster and larger", .fallback = "zstd",
             .choices = "zstd|lz4"},
            {"level", ARG_INTEGER, "Of zstd", .fallback = "3", .min = 1, .max = 22},
            {"streams", ARG_INTEGER, "Compressed in parallel", .fallback = "4", .min = 1,
             .max = 255, .brief = BRIEF_LEFT_OUT},
            {"fi_dict", ARG_BOOLEAN,
             "Add a dictionary that shrinks frame images in the GUI's memory", .fallback = "false",
             .brief = BRIEF_LEFT_OUT},
            ARGS_RANGE,
            ARG_ASYNC("true"),
            {0},
        },
    .run = save_trace,
    .check = check_save,
};
