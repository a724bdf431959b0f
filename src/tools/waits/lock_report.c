#include "tools/call_scope.h"
#include "tools/event_rows.h"
#include "tools/rows.h"

enum { BLOCKING_ROWS = 20 };

void json_blocking_table(Json *json, const char *key, const Trace *trace, const LockReport *report,
                         uint64_t limit)
{
    static const char *const columns[] = {"lock",       "lock_id",    "blocked_ns",
                                          "holds",      "waiter_tid", "waiter",
                                          "holder_tid", "holder",     "process_id"};
    json_object(json, key);
    Rows rows = rows_begin_fixed(json, columns, COUNT_OF(columns), limit);
    for (size_t i = 0; i < report->blockings.count && rows_next(&rows); i++) {
        const Blocking *blocking = &report->blockings.items[i];
        const Lock *lock = &trace->locks.items[blocking->lock];
        json_string(json, NULL, trace_lock_name(trace, blocking->lock));
        json_int(json, NULL, lock->id);
        json_int(json, NULL, blocking->blocked_ns);
        json_int(json, NULL, blocking->count);
        json_thread_cells(json, trace, (int64_t)blocking->waiter);
        json_thread_cells(json, trace, (int64_t)blocking->holder);
        json_int(json, NULL, lock->process);
    }
    rows_end(&rows);
    json_end_object(json);
}

static const char *const lock_columns[] = {
    "name",        "lock_id",     "acquisitions",     "contended", "blocked_ns",
    "wait_ns",     "max_wait_ns", "max_wait_ts",      "hold_ns",   "shared_hold_ns",
    "max_hold_ns", "max_hold_ts", "unfinished_waits", "file",      "line",
    "process_id"};

static void write_spell(Json *json, const LockSpell *spell)
{
    json_int(json, NULL, spell->dur);
    json_int_or_null(json, NULL, spell->dur ? spell->ts : ABSENT);
}

static void write_lock(Json *json, const Trace *trace, const LockStats *stats)
{
    const Lock *lock = &trace->locks.items[stats->lock];
    const Site *site = lock->site == ABSENT ? NULL : &trace->sites.items[lock->site];
    json_string(json, NULL, trace_lock_name(trace, stats->lock));
    json_int(json, NULL, lock->id);
    json_int(json, NULL, stats->acquisitions);
    json_int(json, NULL, stats->contended);
    json_int(json, NULL, stats->blocked_ns);
    json_int(json, NULL, stats->wait_ns);
    write_spell(json, &stats->longest_wait);
    json_int(json, NULL, stats->hold_ns);
    json_int(json, NULL, stats->shared_hold_ns);
    write_spell(json, &stats->longest_hold);
    json_int(json, NULL, stats->unfinished_waits);
    json_string(json, NULL, site ? trace_string(trace, site->file) : NULL);
    json_int_or_null(json, NULL, site ? site->line : ABSENT);
    json_int(json, NULL, lock->process);
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    Scope scope;
    const bool *wanted;
    LockReport report;
    if (!call_scope(call, trace, &scope) ||
        !call_pick(call, "name", "lock", trace->locks.count, trace_lock_name, &wanted) ||
        !locks_measure(&scope, wanted, &report))
        return false;

    json_int(call->reply, "total_rows", (int64_t)report.locks.count);
    if (report.locks.count == 0)
        json_string(call->reply, "note",
                    trace_count(trace, TABLE_LOCK_EVENTS)
                        ? "no lock is taken within these filters"
                        : "this capture has no lock events; they come from TracyLockable");
    json_blocking_table(call->reply, "blocking", trace, &report, BLOCKING_ROWS);
    Rows rows = rows_begin(call, lock_columns, COUNT_OF(lock_columns));
    for (size_t i = 0; i < report.locks.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_lock(call->reply, trace, &report.locks.items[i]);
    rows_end(&rows);
    return true;
}

const Tool lock_report_tool = {
    .name = "lock_report",
    .title = "Lock contention",
    .description = "Wait and hold times of each lock, most contended first, and which thread "
                   "blocked which. blocked_ns is the part of wait_ns in waits for a held lock.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"name", ARG_STRING,
             .help = "Only locks with this name or, if none has it, containing it"},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "locks",
};
