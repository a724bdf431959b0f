#include "analysis/memory/trends.h"
#include "base/thread.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { POOL_ROWS = 20, DEFAULT_TRENDS = 10 };

/* The choices of `show` that follow those of GroupedAllocations. */
enum { SHOW_GROWTH = GROUP_ALL + 1, SHOW_CHURN };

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

static void write_callstack(Rows *rows, const Trace *trace, uint32_t callstack)
{
    Json *json = rows_cell(rows, CELL_LIST);
    size_t frames = (size_t)arg_integer(rows->call, "frames");
    if (arg_boolean(rows->call, "keep_library"))
        json_callstack(json, NULL, trace, callstack, frames);
    else
        json_user_callstack(json, NULL, trace, callstack, frames);
    rows_int(rows, callstack ? callstack : ABSENT);
}

static void write_group(Rows *rows, const Trace *trace, const AllocationGroup *group)
{
    rows_text(rows, trace_pool_name(trace, group->pool));
    rows_int(rows, group->bytes);
    rows_int(rows, group->count);
    write_callstack(rows, trace, group->callstack);
    rows_int(rows, group->first_ts);
    rows_int(rows, group->last_ts);
    rows_int(rows, group->largest_bytes);
    rows_text(rows, allocation_group_zone(trace, group));
    rows_thread(rows, trace, group->largest_thread);
    rows_int(rows, trace->pools.items[group->pool].process);
}

/* clang-format off */
#define PLACE_COLUMNS \
    {"callstack", CELL_LIST}, \
    {"callstack_id", CELL_INTEGER, UNIT_ID}, \
    {"first_ts", CELL_INTEGER, UNIT_MOMENT}, \
    {"last_ts", CELL_INTEGER, UNIT_MOMENT}, \
    {"largest_zone", CELL_TEXT}, \
    {"largest_tid", CELL_INTEGER, UNIT_ID}, \
    {"largest_thread", CELL_TEXT}, \
    {"process_id", CELL_INTEGER, UNIT_ID}
/* clang-format on */

static const Column growth_columns[] = {
    {"pool", CELL_TEXT},
    {"bytes_per_second", CELL_REAL},
    {"held_bytes", CELL_INTEGER, UNIT_BYTES},
    {"unfreed_bytes", CELL_INTEGER, UNIT_BYTES},
    {"count", CELL_INTEGER},
    PLACE_COLUMNS,
};

static const Column churn_columns[] = {
    {"pool", CELL_TEXT},
    {"per_second", CELL_REAL},
    {"count", CELL_INTEGER},
    {"bytes", CELL_INTEGER, UNIT_BYTES},
    {"mean_lifetime_ns", CELL_INTEGER, UNIT_NS},
    PLACE_COLUMNS,
};

static void write_trend(Rows *rows, const Trace *trace, const MemoryTrend *trend, bool of_growth)
{
    const AllocationGroup *group = &trend->all;
    rows_text(rows, trace_pool_name(trace, group->pool));
    if (of_growth) {
        rows_rounded(rows, trend->bytes_per_second, 1);
        rows_int(rows, trend->held_bytes);
        rows_int(rows, trend->unfreed_bytes);
        rows_int(rows, group->count);
    } else {
        rows_rounded(rows, trend_churn_per_second(trend), 1);
        rows_int(rows, trend->short_count);
        rows_int(rows, trend->short_bytes);
        rows_int(rows, trend->short_lifetimes_ns / trend->short_count);
    }
    write_callstack(rows, trace, group->callstack);
    rows_int(rows, group->first_ts);
    rows_int(rows, group->last_ts);
    rows_text(rows, allocation_group_zone(trace, group));
    rows_thread(rows, trace, group->largest_thread);
    rows_int(rows, trace->pools.items[group->pool].process);
}

typedef struct {
    Scope scope;
    const bool *pools;
    MemoryTrendReport *report;
    Error error;
    bool is_found;
} TrendJob;

static void find_trends(void *context)
{
    TrendJob *job = context;
    job->scope.error = &job->error;
    job->scope.progress = NULL;
    job->is_found = memory_trends(&job->scope, job->pools, job->report);
}

/* The two take about equally long, so they run side by side. */
static bool measure_with_trends(const Scope *scope, const MemoryQuestion *question,
                                MemoryReport *report, MemoryTrendReport *trends)
{
    TrendJob job = {*scope, question->pools, trends};
    HelperThreads helpers;
    helper_threads_start(&helpers, "memory trends", 1, find_trends, &job, 0);
    if (helpers.count == 0)
        find_trends(&job);
    bool is_measured = memory_measure(scope, question, report);
    helper_threads_join(&helpers);
    if (is_measured && !job.is_found)
        *scope->error = job.error;
    return is_measured && job.is_found;
}

static void write_trends(Call *call, const MemoryTrendReport *report, bool of_growth)
{
    const MemoryTrends *trends = of_growth ? &report->growing : &report->churning;
    json_int(call->reply, "total_rows", (int64_t)trends->count);
    if (!of_growth)
        json_int(call->reply, "short_lifetime_ns", SHORT_LIFETIME_NS);
    Rows rows = of_growth ? rows_begin(call, growth_columns, COUNT_OF(growth_columns))
                          : rows_begin(call, churn_columns, COUNT_OF(churn_columns));
    if (!arg_given(call, "limit"))
        rows.limit = DEFAULT_TRENDS;
    for (size_t i = 0; i < trends->count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_trend(&rows, call->trace, &trends->items[i], of_growth);
    rows_end(&rows);
}

static const char *why_empty(const Trace *trace, const MemoryReport *report)
{
    if (report->pools.count)
        return "every allocation was freed; try show=growth, churn, peak or all";
    return trace_count(trace, TABLE_ALLOCATIONS)
               ? "nothing is allocated within these filters"
               : (trace_origin(trace) != ORIGIN_TRACY
                      ? "this capture has no allocations"
                      : "this capture has no allocations; they come from TracyAlloc");
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    Scope scope;
    int show = arg_choice(call, "show");
    bool of_trends = show >= SHOW_GROWTH;
    MemoryQuestion question = {.grouped = of_trends ? GROUP_UNFREED : (GroupedAllocations)show};
    MemoryReport report;
    MemoryTrendReport trends;
    if (!call_scope(call, trace, &scope) ||
        !call_pick(call, "pool", "pool", trace->pools.count, trace_pool_name, &question.pools) ||
        !(of_trends ? measure_with_trends(&scope, &question, &report, &trends)
                    : memory_measure(&scope, &question, &report)))
        return false;

    if (of_trends ? report.pools.count == 0 : report.groups.count == 0)
        json_string(call->reply, "note", why_empty(trace, &report));
    write_pools(call, trace, &report);
    if (of_trends) {
        write_trends(call, &trends, show == SHOW_GROWTH);
        return true;
    }
    json_int(call->reply, "total_rows", (int64_t)report.groups.count);
    Rows rows = rows_begin(call, group_columns, COUNT_OF(group_columns));
    for (size_t i = 0; i < report.groups.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_group(&rows, trace, &report.groups.items[i]);
    rows_end(&rows);
    return true;
}

const Tool memory_report_tool = {
    .name = "memory_report",
    .title = "Memory leaks, growth and churn",
    .description = "Each pool's peak and unfreed bytes, and allocations by call stack (by thread "
                   "where there is none), most bytes first.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"show", ARG_STRING,
             "What was never freed, was in use at the peak, all, grows steadily, or is short-lived",
             .fallback = "unfreed", .choices = "unfreed|peak|all|growth|churn"},
            {"pool", ARG_STRING, .help = "Only this pool; the unnamed one is default"},
            {"frames", ARG_INTEGER, "Most frames of a call stack", .fallback = "6", .min = 1,
             .max = 1000, .is_unlinked = true},
            {"keep_library", ARG_BOOLEAN, "Include the frames of allocators and standard libraries",
             .is_unlinked = true},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "memory",
};
