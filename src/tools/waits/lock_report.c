#include "tools/call_scope.h"
#include "tools/event_rows.h"
#include "tools/rows.h"

enum { BLOCKING_ROWS = 20 };

void json_blocking_table(Call *call, const char *key, const Trace *trace, const LockReport *report,
                         uint64_t limit)
{
    static const Column columns[] = {
        {"lock", CELL_TEXT},
        {"lock_id", CELL_INTEGER, UNIT_ID},
        {"blocked_ns", CELL_INTEGER, UNIT_NS},
        {"holds", CELL_INTEGER},
        {"waiter_tid", CELL_INTEGER, UNIT_ID},
        {"waiter", CELL_TEXT},
        {"holder_tid", CELL_INTEGER, UNIT_ID},
        {"holder", CELL_TEXT},
        {"process_id", CELL_INTEGER, UNIT_ID},
    };
    json_object(call->reply, key);
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), limit);
    for (size_t i = 0; i < report->blockings.count && rows_next(&rows); i++) {
        const Blocking *blocking = &report->blockings.items[i];
        const Lock *lock = &trace->locks.items[blocking->lock];
        rows_text(&rows, trace_lock_name(trace, blocking->lock));
        rows_int(&rows, lock->id);
        rows_int(&rows, blocking->blocked_ns);
        rows_int(&rows, blocking->count);
        rows_thread(&rows, trace, (int64_t)blocking->waiter);
        rows_thread(&rows, trace, (int64_t)blocking->holder);
        rows_int(&rows, lock->process);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static const Column lock_columns[] = {
    {"name", CELL_TEXT},
    {"lock_id", CELL_INTEGER, UNIT_ID},
    {"acquisitions", CELL_INTEGER},
    {"contended", CELL_INTEGER},
    {"blocked_ns", CELL_INTEGER, UNIT_NS},
    {"wait_ns", CELL_INTEGER, UNIT_NS},
    {"max_wait_ns", CELL_INTEGER, UNIT_NS},
    {"max_wait_ts", CELL_INTEGER, UNIT_MOMENT},
    {"hold_ns", CELL_INTEGER, UNIT_NS},
    {"shared_hold_ns", CELL_INTEGER, UNIT_NS},
    {"max_hold_ns", CELL_INTEGER, UNIT_NS},
    {"max_hold_ts", CELL_INTEGER, UNIT_MOMENT},
    {"unfinished_waits", CELL_INTEGER},
    {"file", CELL_TEXT, UNIT_PATH},
    {"line", CELL_INTEGER, UNIT_ID},
    {"process_id", CELL_INTEGER, UNIT_ID},
};

static void write_spell(Rows *rows, const LockSpell *spell)
{
    rows_int(rows, spell->dur);
    rows_int(rows, spell->dur ? spell->ts : ABSENT);
}

static void write_lock(Rows *rows, const Trace *trace, const LockStats *stats)
{
    const Lock *lock = &trace->locks.items[stats->lock];
    const Site *site = lock->site == ABSENT ? NULL : &trace->sites.items[lock->site];
    rows_text(rows, trace_lock_name(trace, stats->lock));
    rows_int(rows, lock->id);
    rows_int(rows, stats->acquisitions);
    rows_int(rows, stats->contended);
    rows_int(rows, stats->blocked_ns);
    rows_int(rows, stats->wait_ns);
    write_spell(rows, &stats->longest_wait);
    rows_int(rows, stats->hold_ns);
    rows_int(rows, stats->shared_hold_ns);
    write_spell(rows, &stats->longest_hold);
    rows_int(rows, stats->unfinished_waits);
    rows_text(rows, site ? trace_string(trace, site->file) : NULL);
    rows_int(rows, site ? site->line : ABSENT);
    rows_int(rows, lock->process);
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
                        : (trace_origin(trace) != ORIGIN_TRACY
                               ? "this capture has no lock events"
                               : "this capture has no lock events; they come from TracyLockable"));
    json_blocking_table(call, "blocking", trace, &report, BLOCKING_ROWS);
    Rows rows = rows_begin(call, lock_columns, COUNT_OF(lock_columns));
    for (size_t i = 0; i < report.locks.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_lock(&rows, trace, &report.locks.items[i]);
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
