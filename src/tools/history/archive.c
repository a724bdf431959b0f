/* archive: an instance becomes a run in the history. */
#include "history/archive.h"
#include "analysis/compare/summarise.h"
#include "base/clock.h"
#include "capture/recording.h"
#include "history/histograms.h"
#include "service/instance.h"
#include "sql/export.h"
#include "tools/history/history_call.h"
#include "tracy/file/reader.h"
#include "tracy/file/writer.h"

#include <unistd.h>

static bool read_arguments(Call *call, Run *run)
{
    *run = (Run){.project = arg_string(call, "project")};
    if (arg_boolean(call, "zones") && !call->service->settings.history.url)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "zones=true needs ClickHouse (TRACYD_HISTORY_URL). For SQL on the zones of one "
                    "run, load its path and call query");
    return label_check_text(run->project, "the project's name", call->error) &&
           call_labels(call, "labels", &run->labels);
}

static bool check_archive(Call *call)
{
    Run run;
    return read_arguments(call, &run);
}

static bool summarise(Call *call, Run *run)
{
    Scope scope = {call->trace, NO_FILTER, call->budget, call->progress, call->error};
    RunSummaries summaries = {0};
    if (!runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, &summaries))
        return false;
    if (summaries.count)
        run->summary = summaries.items[0];
    return histograms_measure(&scope, &run->summary, &run->histograms);
}

static bool is_unchanged(int fd, const SourceStatus *status)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return false;
    FileIdentity identity = file_identity(&now);
    return file_stamp(&identity) == status->stamp;
}

/* The extension under which a file can be kept as it is, or NULL: Tracy cannot open a recording,
 * and an Nsight Systems export holds its user's environment. */
static const char *extension_to_keep(const Trace *trace, int fd)
{
    uint8_t head[64];
    ssize_t size = read_at(fd, head, sizeof head, 0);
    if (size <= 0 || recording_probe(head, (size_t)size))
        return NULL;
    if (tracyfile_probe(head, (size_t)size))
        return TRACY_EXTENSION;
    bool is_nsight = trace->processes.count && trace->processes.items[0].origin == ORIGIN_NSIGHT;
    return is_nsight ? NULL : OTHER_EXTENSION;
}

/* Opens the file that the instance was loaded from, if that can be kept; else gives -1. */
static int open_original(Call *call, const SourceStatus *status, const char **extension)
{
    if (!(call->instance->kind->flags & SOURCE_IS_SHARED_FILE))
        return -1;
    struct stat unused_status;
    Error unused;
    int fd = file_open_regular(status->path, &unused_status, &unused);
    const char *found =
        fd >= 0 && is_unchanged(fd, status) ? extension_to_keep(call->trace, fd) : NULL;
    if (found) {
        *extension = found;
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool write_capture(Call *call, History *history, const SourceStatus *status,
                          RunContent *content, SaveReport *report)
{
    int original = open_original(call, status, &content->extension);
    if (original < 0)
        return tracyfile_write(call->trace, content->capture->fd, &SAVE_DEFAULTS, call->budget,
                               call->progress, report, call->error);
    bool done = captures_copy_in(&history->captures, original, content->capture, call->error) &&
                (is_unchanged(original, status) ||
                 fail(call->error, ERROR_IO, "%s changed while it was read: call archive again",
                      status->path));
    close(original);
    return done;
}

static bool export_zones(void *context, RowSink *sink, Error *error)
{
    Call *call = context;
    SqlRequest request = {call->trace, NO_FILTER, .budget = call->budget,
                          .progress = call->progress};
    const SqlTable *zones = sql_find_table("zones", error);
    SqlExport result = {0};
    return sql_export_tables(&request, &zones, 1, sink, &result, error);
}

static void write_reply(Call *call, const Run *run, bool was_there, const SaveReport *report)
{
    Json *json = call->reply;
    char testbed[LABEL_SIZE];
    run_testbed(run, testbed);
    json_string(json, "run_id", run->id);
    json_printf(json, "path", RUN_SCHEME "%s", run->id);
    json_string(json, "project", run->project);
    json_labels(json, "labels", run->labels);
    json_string(json, "testbed", *testbed ? testbed : NULL);
    json_string(json, "captured", format_wall(run->captured_ns).text);
    json_int(json, "size_bytes", (int64_t)run->digest.size);
    json_bool(json, "already_archived", was_there);
    json_bool(json, "has_single_zones", run->zones_batch != 0);
    json_array(json, "lost");
    for (Change change = 0; change < CHANGE_COUNT; change++)
        if (report->changes[change] && save_changes[change].is_loss)
            json_printf(json, NULL, "%llu %s", (unsigned long long)report->changes[change],
                        save_changes[change].meaning);
    json_end_array(json);
}

static bool store(Call *call, History *history, Run *run, AtomicFile *staged)
{
    SourceStatus status;
    instance_status(call->instance, &status);
    /* Not every format says when it was captured. */
    if (!run->captured_ns)
        run->captured_ns = status.modified_ns ? status.modified_ns : clock_wall();
    RunContent content = {staged, TRACY_EXTENSION, arg_boolean(call, "zones") ? export_zones : NULL,
                          call};
    SaveReport report = {0};
    bool was_there;
    progress_phase(call->progress, 0.3);
    if (!summarise(call, run))
        return false;
    progress_phase(call->progress, content.zones ? 0.2 : 1);
    if (!write_capture(call, history, &status, &content, &report))
        return false;
    progress_phase(call->progress, 1);
    if (!archive_add(history, run, &content, &was_there))
        return false;
    write_reply(call, run, was_there, &report);
    return true;
}

static bool archive(Call *call)
{
    Run run;
    History history;
    if (!read_arguments(call, &run) || !call_describe_run(call, &run) ||
        !call_open_history(call, true, &history))
        return false;
    AtomicFile staged;
    bool done = captures_stage(&history.captures, &staged, call->error);
    if (done) {
        done = store(call, &history, &run, &staged);
        atomic_file_discard(&staged);
    }
    history_close(&history);
    return done;
}

const Tool archive_tool = {
    .name = "archive",
    .title = "Keep a run in the history",
    .description = "Keeps an instance for good as a run of a project, for history and compare.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK | TOOL_CHANGES_STATE | TOOL_IDEMPOTENT,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"project", ARG_STRING, "One for each benchmark or program", .required = true},
            {"labels", ARG_STRINGS, .help = "KEY=VALUE, for commit, branch, testbed..."},
            {"zones", ARG_BOOLEAN, .help = "Send single zones to ClickHouse too"},
            ARG_ASYNC("false"),
            {0},
        },
    .run = archive,
    .check = check_archive,
};
