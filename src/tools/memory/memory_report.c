#include "analysis/memory/memory.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { POOL_ROWS = 20, STACK_FRAMES = 6 };

static void write_pools(Json *json, const Trace *trace, const MemoryReport *report)
{
    static const char *const columns[] = {
        "pool",    "unfreed_bytes",   "unfreed_count",   "peak_bytes",
        "peak_ts", "allocated_bytes", "allocated_count", "process_id"};
    json_object(json, "pools");
    Rows rows = rows_begin_fixed(json, columns, COUNT_OF(columns), POOL_ROWS);
    for (size_t i = 0; i < report->pools.count && rows_next(&rows); i++) {
        const PoolStats *pool = &report->pools.items[i];
        json_string(json, NULL, trace_pool_name(trace, pool->pool));
        const int64_t cells[] = {pool->unfreed_bytes,
                                 pool->unfreed_count,
                                 pool->peak_bytes,
                                 pool->peak_ts,
                                 pool->bytes,
                                 pool->count,
                                 trace->pools.items[pool->pool].process};
        for (size_t j = 0; j < COUNT_OF(cells); j++)
            json_int(json, NULL, cells[j]);
    }
    rows_end(&rows);
    json_end_object(json);
}

static const char *const group_columns[] = {
    "pool",    "bytes",         "count",        "callstack",   "callstack_id",   "first_ts",
    "last_ts", "largest_bytes", "largest_zone", "largest_tid", "largest_thread", "process_id"};

static void write_group(Json *json, const Trace *trace, const AllocationGroup *group)
{
    json_string(json, NULL, trace_pool_name(trace, group->pool));
    json_int(json, NULL, group->bytes);
    json_int(json, NULL, group->count);
    json_callstack(json, NULL, trace, group->callstack, STACK_FRAMES);
    json_int_or_null(json, NULL, group->callstack ? group->callstack : ABSENT);
    json_int(json, NULL, group->first_ts);
    json_int(json, NULL, group->last_ts);
    json_int(json, NULL, group->largest_bytes);
    json_string(json, NULL, allocation_group_zone(trace, group));
    json_thread_cells(json, trace, group->largest_thread);
    json_int(json, NULL, trace->pools.items[group->pool].process);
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
    write_pools(call->reply, trace, &report);
    Rows rows = rows_begin(call, group_columns, COUNT_OF(group_columns));
    for (size_t i = 0; i < report.groups.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_group(call->reply, trace, &report.groups.items[i]);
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
