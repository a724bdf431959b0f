#include "analysis/memory/memory.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { POOL_ROWS = 20, STACK_FRAMES = 6 };

static void write_pools(Call *call, const Trace *trace, const MemoryReport *report)
{
    static const Column columns[] = {
        {"pool", CELL_TEXT},
        {"unfreed_bytes", CELL_INTEGER, UNIT_BYTES},
        {"unfreed_count", CELL_INTEGER},
        {"peak_bytes", CELL_INTEGER, UNIT_BYTES},
        {"peak_ts", CELL_INTEGER, UNIT_MOMENT},
        {"allocated_bytes", CELL_INTEGER, UNIT_BYTES},
        {"allocated_count", CELL_INTEGER},
        {"process_id", CELL_INTEGER, UNIT_ID},
    };
    json_object(call->reply, "pools");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), POOL_ROWS);
    for (size_t i = 0; i < report->pools.count && rows_next(&rows); i++) {
        const PoolStats *pool = &report->pools.items[i];
        rows_text(&rows, trace_pool_name(trace, pool->pool));
        const int64_t cells[] = {pool->unfreed_bytes,
                                 pool->unfreed_count,
                                 pool->peak_bytes,
                                 pool->peak_ts,
                                 pool->bytes,
                                 pool->count,
                                 trace->pools.items[pool->pool].process};
        for (size_t j = 0; j < COUNT_OF(cells); j++)
            rows_int(&rows, cells[j]);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static const Column group_columns[] = {
    {"pool", CELL_TEXT},
    {"bytes", CELL_INTEGER, UNIT_BYTES},
    {"count", CELL_INTEGER},
    {"callstack", CELL_LIST},
    {"callstack_id", CELL_INTEGER, UNIT_ID},
    {"first_ts", CELL_INTEGER, UNIT_MOMENT},
    {"last_ts", CELL_INTEGER, UNIT_MOMENT},
    {"largest_bytes", CELL_INTEGER, UNIT_BYTES},
    {"largest_zone", CELL_TEXT},
    {"largest_tid", CELL_INTEGER, UNIT_ID},
    {"largest_thread", CELL_TEXT},
    {"process_id", CELL_INTEGER, UNIT_ID},
};

static void write_group(Rows *rows, const Trace *trace, const AllocationGroup *group)
{
    rows_text(rows, trace_pool_name(trace, group->pool));
    rows_int(rows, group->bytes);
    rows_int(rows, group->count);
    json_callstack(rows_cell(rows, CELL_LIST), NULL, trace, group->callstack, STACK_FRAMES);
    rows_int(rows, group->callstack ? group->callstack : ABSENT);
    rows_int(rows, group->first_ts);
    rows_int(rows, group->last_ts);
    rows_int(rows, group->largest_bytes);
    rows_text(rows, allocation_group_zone(trace, group));
    rows_thread(rows, trace, group->largest_thread);
    rows_int(rows, trace->pools.items[group->pool].process);
}

static const char *why_empty(const Trace *trace, const MemoryReport *report)
{
    if (report->pools.count)
        return "every allocation was freed; show=peak or show=all tells where they came from";
    return trace_count(trace, TABLE_ALLOCATIONS)
               ? "nothing is allocated within these filters"
               : "this capture has no allocations; they come from TracyAlloc";
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    Scope scope;
    MemoryQuestion question = {.grouped = (GroupedAllocations)arg_choice(call, "show")};
    MemoryReport report;
    if (!call_scope(call, trace, &scope) ||
        !call_pick(call, "pool", "pool", trace->pools.count, trace_pool_name, &question.pools) ||
        !memory_measure(&scope, &question, &report))
        return false;

    json_int(call->reply, "total_rows", (int64_t)report.groups.count);
    if (report.groups.count == 0)
        json_string(call->reply, "note", why_empty(trace, &report));
    write_pools(call, trace, &report);
    Rows rows = rows_begin(call, group_columns, COUNT_OF(group_columns));
    for (size_t i = 0; i < report.groups.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_group(&rows, trace, &report.groups.items[i]);
    rows_end(&rows);
    return true;
}

const Tool memory_report_tool = {
    .name = "memory_report",
    .title = "Memory leaks and peaks",
    .description = "Each pool's peak and unfreed bytes, and allocations by call stack (by thread "
                   "where there is none), most bytes first.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"show", ARG_STRING, "List what was never freed, what was in use at the peak, or all",
             .fallback = "unfreed", .choices = "unfreed|peak|all"},
            {"pool", ARG_STRING, .help = "Only this pool; the unnamed one is default"},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "memory",
};
