#include "analysis/memory/trends.h"

#include "analysis/code/stacks.h"

#include <math.h>

/* What a place holds is read at the ends of equal steps between its first and last allocation. */
enum { STEPS = 16, QUARTER = STEPS / 4, FEWEST_IN_GROWTH = 5 };

typedef struct {
    int64_t changes[STEPS]; /* of the bytes held, from the end of the step before */
    double turnover;        /* the sum of the squared sizes of what was held and then freed */
} Series;

/* Large temporaries are noise over what stays, but a buffer that is replaced by a larger one in
 * every frame consists of nothing else. So growth is looked for without the short-lived, and then
 * with. */
enum { LASTING, EVERYTHING, SERIES_COUNT };

typedef struct {
    MemoryTrend trend;
    Series *series; /* NULL unless it allocates for long enough */
} Place;

typedef struct {
    const Scope *scope;
    uint64_t *stack_keys; /* by call stack: equal where they agree; 0 until worked out */
    uint32_t *by_stack;   /* by call stack: 1 + its latest place */
    TimeRange *runs;      /* by process */
    VEC(Place) places;
    size_t pool;
    Map by_key; /* of this pool: to 1 + a place */
} Search;

typedef struct {
    int64_t ts[CHUNK_ROWS], lifetimes[CHUNK_ROWS], sizes[CHUNK_ROWS], threads[CHUNK_ROWS],
        callstacks[CHUNK_ROWS];
} Batch;

static void widen_run(TimeRange *run, const Table *events)
{
    if (table_count(events) == 0)
        return;
    int64_t first = table_get(events, events->first, 0), last = table_reach(events);
    run->from = first < run->from ? first : run->from;
    run->to = last >= run->to ? last + 1 : run->to;
}

/* A capture goes on while Tracy starts and while it sends symbols at exit, so a process's run is
 * taken from its own zones and allocations. */
static void find_runs(Search *search)
{
    const Trace *trace = search->scope->trace;
    TimeRange range = search->scope->filter.range, *runs = search->runs;
    for (size_t i = 0; i < trace->processes.count; i++)
        runs[i] = (TimeRange){TIME_LIMIT, -TIME_LIMIT};
    for (size_t i = 0; i < trace->threads.count; i++)
        widen_run(&runs[trace->threads.items[i].process],
                  trace_thread_table(trace, i, TABLE_ZONES));
    for (size_t i = 0; i < trace->pools.count; i++)
        widen_run(&runs[trace->pools.items[i].process],
                  trace_table(trace, trace->pools.items[i].allocations));
    for (size_t i = 0; i < trace->processes.count; i++) {
        runs[i].from = range.from > runs[i].from ? range.from : runs[i].from;
        runs[i].to = range.to < runs[i].to ? range.to : runs[i].to;
    }
}

/* A library allocates for one line of the user's along many paths, such as when a vector grows. */
static uint64_t key_of_stack(const Trace *trace, uint32_t callstack)
{
    StackWalk walk = stack_walk_from_user(trace, callstack);
    stack_next(&walk);
    uint64_t parts[] = {(uintptr_t)walk.frame.function, (uintptr_t)walk.frame.file,
                        walk.frame.line ? walk.frame.line : walk.frame.address, 0};
    uint32_t callers = walk.entry + (walk.inlined != 0);
    if (callers < walk.end)
        parts[3] = hash_bytes(trace->callstack_entries.items + callers,
                              (walk.end - callers) * sizeof(uint32_t));
    return hash_bytes(parts, sizeof parts) | 1;
}

/* NULL when out of memory. */
static Place *place_of(Search *search, int64_t callstack, int64_t thread)
{
    Budget *budget = search->scope->budget;
    uint32_t *known = &search->by_stack[callstack];
    if (callstack && *known && search->places.items[*known - 1].trend.all.pool == search->pool)
        return &search->places.items[*known - 1];
    uint64_t *key = &search->stack_keys[callstack];
    if (callstack && !*key)
        *key = key_of_stack(search->scope->trace, (uint32_t)callstack);
    /* The keys of call stacks are odd, and those of threads even. */
    uint64_t thread_key = thread == ABSENT ? 0 : 2 * (uint64_t)thread + 2;
    uint64_t *slot = map_slot(budget, &search->by_key, callstack ? *key : thread_key);
    Place fresh = {.trend.all = {search->pool, .first_ts = INT64_MAX, .last_ts = INT64_MIN,
                                 .largest_bytes = INT64_MIN}};
    if (slot && !*slot && vec_push(budget, &search->places, fresh))
        *slot = search->places.count;
    *known = slot ? (uint32_t)*slot : 0;
    return *known ? &search->places.items[*known - 1] : NULL;
}

static void add_totals(Place *place, const Batch *batch, size_t i)
{
    MemoryTrend *trend = &place->trend;
    allocation_group_add(&trend->all, batch->ts[i], batch->sizes[i], batch->threads[i],
                         (uint32_t)batch->callstacks[i]);
    if (batch->lifetimes[i] == ABSENT) {
        trend->unfreed_bytes += batch->sizes[i];
    } else if (batch->lifetimes[i] <= SHORT_LIFETIME_NS) {
        trend->short_count++;
        trend->short_bytes += batch->sizes[i];
        trend->short_lifetimes_ns += batch->lifetimes[i];
    }
}

static int64_t step_length(const AllocationGroup *group)
{
    return (group->last_ts - group->first_ts) / STEPS + 1;
}

static void add_changes(Place *place, const Batch *batch, size_t i)
{
    const AllocationGroup *all = &place->trend.all;
    int64_t step = step_length(all), lifetime = batch->lifetimes[i], size = batch->sizes[i];
    int64_t elapsed = batch->ts[i] - all->first_ts;
    bool stays = lifetime == ABSENT || batch->ts[i] + lifetime > all->last_ts;
    if (!place->series || (!stays && elapsed % step + lifetime < step))
        return;
    for (int kind = stays || lifetime >= step ? LASTING : EVERYTHING; kind < SERIES_COUNT; kind++) {
        Series *series = &place->series[kind];
        series->changes[elapsed / step] += size;
        if (stays)
            continue;
        series->changes[(elapsed + lifetime) / step] -= size;
        series->turnover += (double)size * (double)size;
    }
}

static bool pass_over_pool(Search *search, void (*add)(Place *place, const Batch *batch, size_t i))
{
    const Scope *scope = search->scope;
    const Table *table =
        trace_table(scope->trace, scope->trace->pools.items[search->pool].allocations);
    Batch batch;
    Span span;
    for (Scan scan = table_scan(table, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(table, span, ALLOC_TS, batch.ts);
        table_read(table, span, ALLOC_LIFETIME, batch.lifetimes);
        table_read(table, span, ALLOC_SIZE, batch.sizes);
        table_read(table, span, ALLOC_THREAD, batch.threads);
        table_read(table, span, ALLOC_CALLSTACK, batch.callstacks);
        for (size_t i = 0; i < span.count; i++) {
            if (!filter_has_thread(&scope->filter, batch.threads[i]))
                continue;
            Place *place = place_of(search, batch.callstacks[i], batch.threads[i]);
            if (!place)
                return scope_out_of_memory(scope);
            add(place, &batch, i);
        }
    }
    return true;
}

/* Set-up and warm-up end early. A buffer that doubles does so for the last time in the second half,
 * at the earliest just about its start. */
static bool allocates_for_long(const AllocationGroup *group, TimeRange run)
{
    int64_t length = run.to - run.from;
    return group->count >= FEWEST_IN_GROWTH && group->last_ts - group->first_ts >= length / 4 &&
           group->last_ts - run.from >= length / 20 * 9;
}

/* Whether a rise is beyond chance: the level never fell, or the rise is three times both its
 * deepest fall and the standard deviation that the turnover gives a step. */
static bool stands_out(int64_t rise, int64_t deepest_fall, double turnover)
{
    return deepest_fall == 0 ||
           (rise / 3 > deepest_fall && (double)rise / 3 > sqrt(2 * turnover / STEPS));
}

/* Growth is steady if the lowest level rises from each quarter to the next, and stands out after
 * the first, which may be warm-up. A buffer that doubles stays level through the last two. */
static void judge_growth(const Series *series, MemoryTrend *trend)
{
    int64_t levels[STEPS], floors[4], deepest_fall = 0;
    for (size_t i = 0; i < STEPS; i++) {
        levels[i] = (i ? levels[i - 1] : 0) + series->changes[i];
        deepest_fall = -series->changes[i] > deepest_fall ? -series->changes[i] : deepest_fall;
        if (i % QUARTER == 0 || levels[i] < floors[i / QUARTER])
            floors[i / QUARTER] = levels[i];
    }
    trend->held_bytes = levels[STEPS - 1];
    bool doubles = floors[3] == floors[2] && trend->held_bytes - floors[3] >= floors[3] / 2;
    trend->grows = floors[0] < floors[1] && floors[1] < floors[2] &&
                   (floors[2] < floors[3] || doubles) &&
                   stands_out(floors[3] - floors[1], deepest_fall, series->turnover);
    trend->bytes_per_second = (double)(trend->held_bytes - levels[0]) * NS_PER_S /
                              (double)((STEPS - 1) * step_length(&trend->all));
}

static bool search_pool(Search *search, MemoryTrendReport *report)
{
    const Scope *scope = search->scope;
    TimeRange run = search->runs[scope->trace->pools.items[search->pool].process];
    size_t first = search->places.count;
    bool may_grow = false;
    if (!pass_over_pool(search, add_totals))
        return false;
    for (size_t i = first; i < search->places.count; i++) {
        Place *place = &search->places.items[i];
        place->trend.run_ns = run.to > run.from ? run.to - run.from : 1;
        if (!allocates_for_long(&place->trend.all, run))
            continue;
        may_grow = true;
        if (!(place->series = mem_zeroed(scope->budget, SERIES_COUNT, sizeof(Series))))
            return scope_out_of_memory(scope);
    }
    if (may_grow && !pass_over_pool(search, add_changes))
        return false;
    for (size_t i = first; i < search->places.count; i++) {
        Place *place = &search->places.items[i];
        for (int kind = 0; place->series && kind < SERIES_COUNT && !place->trend.grows; kind++)
            judge_growth(&place->series[kind], &place->trend);
        mem_free(place->series);
        if ((place->trend.grows && !vec_push(scope->budget, &report->growing, place->trend)) ||
            (place->trend.short_count && !vec_push(scope->budget, &report->churning, place->trend)))
            return scope_out_of_memory(scope);
    }
    map_free(&search->by_key);
    search->by_key = (Map){0};
    return true;
}

static int earliest_first(const MemoryTrend *a, const MemoryTrend *b)
{
    return a->all.first_ts != b->all.first_ts ? ORDER_OF(a->all.first_ts, b->all.first_ts)
                                              : ORDER_OF(a->all.callstack, b->all.callstack);
}

static int fastest_growth_first(const void *left, const void *right)
{
    const MemoryTrend *a = left, *b = right;
    int order = ORDER_OF(b->bytes_per_second, a->bytes_per_second);
    return order ? order : earliest_first(a, b);
}

static int most_churn_first(const void *left, const void *right)
{
    int order = ORDER_OF(trend_churn_per_second(right), trend_churn_per_second(left));
    return order ? order : earliest_first(left, right);
}

bool memory_trends(const Scope *scope, const bool *pools, MemoryTrendReport *report)
{
    const Trace *trace = scope->trace;
    *report = (MemoryTrendReport){0};
    Search search = {scope, mem_zeroed(scope->budget, trace->callstacks.count, sizeof(uint64_t)),
                     mem_zeroed(scope->budget, trace->callstacks.count, sizeof(uint32_t)),
                     mem_zeroed(scope->budget, trace->processes.count, sizeof(TimeRange))};
    if (!search.stack_keys || !search.by_stack || !search.runs)
        return scope_out_of_memory(scope);
    find_runs(&search);
    for (; search.pool < trace->pools.count; search.pool++)
        if ((!pools || pools[search.pool]) &&
            filter_has_process(&scope->filter, trace->pools.items[search.pool].process) &&
            !search_pool(&search, report))
            return false;
    vec_sort(&report->growing, fastest_growth_first);
    vec_sort(&report->churning, most_churn_first);
    return true;
}
