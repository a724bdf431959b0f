#include "tools/call_scope.h"
#include "tools/waits/wait_words.h"

#include <sys/param.h>

enum { NAME_BYTES = 200 };

static const Column columns[] = {
    {"name", CELL_TEXT},
    {"cpu_ns", CELL_INTEGER, UNIT_NS},
    {"runnable_ns", CELL_INTEGER, UNIT_NS},
    {"blocked_ns", CELL_INTEGER, UNIT_NS},
    {"unknown_ns", CELL_INTEGER, UNIT_NS},
    {"waits", CELL_INTEGER},
    {"woken_by", CELL_TEXT},
    {"woken_by_percent", CELL_REAL, UNIT_PERCENT},
    {"reason", CELL_TEXT},
    {"call", CELL_TEXT},
    {"tid", CELL_INTEGER, UNIT_ID},
    {"thread", CELL_TEXT},
    {"process_id", CELL_INTEGER, UNIT_ID},
};

static bool write_row(Rows *rows, const Scope *scope, const WaitReport *report, const WaitRow *row)
{
    const Trace *trace = scope->trace;
    const Thread *thread = &trace->threads.items[row->thread];
    WaitSummary summary;
    if (!wait_row_summary(scope, report, row, &summary))
        return false;
    rows_excerpt(rows,
                 row->label == NO_LABEL ? trace_string(trace, thread->name)
                                        : report->labels.items[row->label].name,
                 NAME_BYTES);
    bool is_known = state_times_known(&row->times) > 0;
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        rows_int(rows, state_time_or_absent(trace, &row->times, state));
    rows_int(rows, is_known ? row->waits : ABSENT);
    rows_waker(rows, report->source, summary.process, summary.waker);
    if (summary.waker.tid == ABSENT)
        rows_null(rows);
    else
        rows_rounded(rows, 100 * (double)summary.waker_ns / (double)summary.total_ns, 0);
    rows_text(rows, wait_reason_name(summary.reason));
    rows_wait_call(rows, report->source, summary.callstack);
    rows_thread(rows, trace, row->has_many_threads ? ABSENT : row->thread);
    rows_int(rows, row->has_many_threads && trace->processes.count > 1 ? ABSENT : thread->process);
    return true;
}

static bool write_summary(Call *call, const Scope *scope, const WaitFindings *findings)
{
    Buffer summary = {.budget = call->budget};
    for (size_t i = 0; i < findings->stalls.count; i++)
        describe_stall(&summary, findings, &findings->stalls.items[i]);
    if (findings->most_queued)
        describe_crowding(&summary, findings);
    if (summary.size)
        json_string(call->reply, "summary", buffer_text(&summary));
    if (!findings->waits.schedule.is_known)
        json_string(call->reply, "note", no_switches_note(scope));
    else if (!findings->report.covers_all_zones)
        json_string(call->reply, "note", "Threads without context switches are left out.");
    else if (trace_origin(call->trace) == ORIGIN_NSIGHT)
        json_string(
            call->reply, "note",
            "Nsight Systems records no wake-ups, so blocked_ns may include waiting for a CPU.");
    if (findings->report.is_estimate)
        json_estimated(call->reply);
    return !summary.failed || call_out_of_memory(call);
}

static bool has_zone_rows(const WaitReport *report)
{
    for (size_t i = 0; i < report->rows.count; i++)
        if (report->rows.items[i].label != NO_LABEL)
            return true;
    return false;
}

static bool run(Call *call)
{
    enum { BY_NAME, BY_THREAD };
    Scope scope;
    ZonePick pick;
    const char *name = arg_string(call, "name");
    if (!call_scope(call, call->trace, &scope) ||
        (name && !zone_pick_open(&scope, TABLE_ZONES, name, &pick)))
        return false;
    WaitOptions options = {arg_choice(call, "group_by") == BY_THREAD, name ? &pick : NULL};
    TimeRange extent = trace_extent(call->trace), range = scope.filter.range;
    int64_t from = MAX(extent.from, range.from), to = MIN(extent.to, range.to);
    /* Of a zone that was asked for, every stall is worth telling. */
    int64_t working_ns = name || to < from ? 0 : to - from;
    WaitFindings findings;
    if (!wait_findings_make(&scope, options, working_ns, &findings) ||
        !write_summary(call, &scope, &findings))
        return false;

    const WaitReport *report = &findings.report;
    bool by_name = has_zone_rows(report) || report->rows.count == 0;
    json_string(call->reply, "group_by", by_name && !options.by_thread ? "name" : "thread");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < report->rows.count && !rows.truncated; i++) {
        const WaitRow *row = &report->rows.items[i];
        if ((row->label != NO_LABEL || !by_name) && rows_next(&rows) &&
            !write_row(&rows, &scope, report, row))
            return false;
    }
    rows_end(&rows);
    return true;
}

const Tool wait_report_tool = {
    .name = "wait_report",
    .title = "Running, runnable or blocked",
    .description = "Splits self time into on a CPU, waiting for one, and blocked; with who ended "
                   "most of the blocked time, and in what call. Needs context switches.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"name", ARG_STRING,
             .help = "Only zones with this name or, if none has it, containing it"},
            {"group_by", ARG_STRING, "Zone name, or thread", .fallback = "name",
             .choices = "name|thread"},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "waits",
};
