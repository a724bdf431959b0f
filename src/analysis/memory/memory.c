#include "analysis/memory/memory.h"

#include "store/zones.h"

typedef struct {
    const Table *table;
    const MemoryQuestion *question;
    const Scope *scope;
    MemoryReport *report;
    PoolStats stats;
} PoolSearch;

typedef struct {
    int64_t ts, size;
} Free;

/* A span of allocations in order of time, and the frees that earlier ones have left for it. */
typedef struct {
    Span span;
    VEC(Free) frees;
} Stretch;

typedef struct {
    uint64_t *order;
    VEC(Stretch) stretches;
    VEC(int64_t) last_times; /* of each stretch */
    int64_t in_use;
} PeakSearch;

static bool passes(const Filter *filter, int64_t ts, int64_t thread)
{
    return ts >= filter->range.from && ts < filter->range.to && filter_has_thread(filter, thread);
}

/* The first of ts[low] to ts[high] that is at least `wanted`, which ts[high] is. */
static size_t first_at_least(const int64_t *ts, size_t low, size_t high, int64_t wanted)
{
    if (ts[low] >= wanted)
        return low;
    /* Without branches, which would be mispredicted half of the time. */
    for (size_t count = high - low + 1; count > 1; count -= count / 2)
        low += (count / 2) & -(size_t)(ts[low + count / 2 - 1] < wanted);
    return low;
}

/* Hands a free to the first stretch after `index` that reaches its time, if there is one. */
static bool defer_free(PeakSearch *peak, size_t index, Free later, Budget *budget)
{
    size_t last = peak->stretches.count - 1;
    if (index == last || later.ts > peak->last_times.items[last])
        return true;
    size_t taker = first_at_least(peak->last_times.items, index + 1, last, later.ts);
    return vec_push(budget, &peak->stretches.items[taker].frees, later);
}

/* Each free is booked just before the first allocation that is not earlier, so that nothing is
 * sorted and only pending frees take memory. */
static bool sweep_stretch(PoolSearch *search, PeakSearch *peak, size_t index)
{
    Stretch *stretch = &peak->stretches.items[index];
    size_t last = stretch->span.count - 1;
    int64_t ts[CHUNK_ROWS] = {0}, lifetimes[CHUNK_ROWS] = {0}, sizes[CHUNK_ROWS] = {0};
    int64_t threads[CHUNK_ROWS] = {0}, freed_before[CHUNK_ROWS] = {0};
    table_read_ordered(search->table, peak->order, stretch->span, ALLOC_TS, ts);
    table_read_ordered(search->table, peak->order, stretch->span, ALLOC_LIFETIME, lifetimes);
    table_read_ordered(search->table, peak->order, stretch->span, ALLOC_SIZE, sizes);
    table_read_ordered(search->table, peak->order, stretch->span, ALLOC_THREAD, threads);
    for (size_t i = 0; i < stretch->frees.count; i++)
        freed_before[first_at_least(ts, 0, last, stretch->frees.items[i].ts)] +=
            stretch->frees.items[i].size;
    vec_free(&stretch->frees);

    for (size_t i = 0; i <= last; i++) {
        peak->in_use -= freed_before[i];
        if (!passes(&search->scope->filter, ts[i], threads[i]))
            continue;
        peak->in_use += sizes[i];
        if (peak->in_use > search->stats.peak_bytes || search->stats.peak_ts == ABSENT) {
            search->stats.peak_bytes = peak->in_use;
            search->stats.peak_ts = ts[i];
        }
        if (lifetimes[i] == ABSENT)
            continue;
        Free later = {ts[i] + lifetimes[i], sizes[i]};
        if (i < last && later.ts <= ts[last])
            freed_before[first_at_least(ts, i + 1, last, later.ts)] += later.size;
        else if (!defer_free(peak, index, later, search->scope->budget))
            return scope_out_of_memory(search->scope);
    }
    return progress_check(search->scope->progress, search->scope->error);
}

static bool find_peak(PoolSearch *search)
{
    const Table *table = search->table;
    PeakSearch peak = {0};
    if (!table_order(table, search->scope->budget, &peak.order))
        return scope_out_of_memory(search->scope);
    Span span;
    for (Scan scan = table_scan(table, peak.order ? ALL_TIME : search->scope->filter.range);
         scan_next(&scan, &span);) {
        uint64_t last = span.first + span.count - 1 - table->first;
        int64_t last_ts = table_get(table, table_ordered_row(table, peak.order, last), ALLOC_TS);
        if (!vec_push(search->scope->budget, &peak.stretches, (Stretch){span}) ||
            !vec_push(search->scope->budget, &peak.last_times, last_ts))
            return scope_out_of_memory(search->scope);
    }
    for (size_t i = 0; i < peak.stretches.count; i++)
        if (!sweep_stretch(search, &peak, i))
            return false;
    mem_free(peak.order);
    vec_free(&peak.stretches);
    vec_free(&peak.last_times);
    return true;
}

static bool is_grouped(const PoolSearch *search, int64_t ts, int64_t lifetime)
{
    int64_t peak_ts = search->stats.peak_ts;
    if (search->question->grouped == GROUP_AT_PEAK)
        return ts == peak_ts || (ts < peak_ts && (lifetime == ABSENT || ts + lifetime > peak_ts));
    return search->question->grouped == GROUP_ALL || lifetime == ABSENT;
}

static bool add_to_group(PoolSearch *search, Map *groups, int64_t ts, int64_t size, int64_t thread,
                         int64_t callstack)
{
    MemoryReport *report = search->report;
    uint64_t *slot =
        map_slot(search->scope->budget, groups, (uint64_t)(callstack ? callstack : ~thread));
    AllocationGroup fresh = {
        search->stats.pool, (uint32_t)callstack, 0, 0, ts, ts, size, ts, thread};
    if (!slot || (!*slot && !vec_push(search->scope->budget, &report->groups, fresh)))
        return false;
    if (!*slot)
        *slot = report->groups.count;

    allocation_group_add(&report->groups.items[*slot - 1], ts, size, thread, (uint32_t)callstack);
    return true;
}

static bool add_up(PoolSearch *search)
{
    const Filter *filter = &search->scope->filter;
    PoolStats *stats = &search->stats;
    int64_t ts[CHUNK_ROWS], lifetimes[CHUNK_ROWS], sizes[CHUNK_ROWS], threads[CHUNK_ROWS],
        callstacks[CHUNK_ROWS];
    Map groups = {0};
    Span span;
    for (Scan scan = table_scan(search->table, filter->range); scan_next(&scan, &span);) {
        if (!progress_check(search->scope->progress, search->scope->error))
            return false;
        table_read(search->table, span, ALLOC_TS, ts);
        table_read(search->table, span, ALLOC_LIFETIME, lifetimes);
        table_read(search->table, span, ALLOC_SIZE, sizes);
        table_read(search->table, span, ALLOC_THREAD, threads);
        table_read(search->table, span, ALLOC_CALLSTACK, callstacks);
        for (size_t i = 0; i < span.count; i++) {
            if (!filter_has_thread(filter, threads[i]))
                continue;
            stats->count++;
            stats->bytes += sizes[i];
            stats->unfreed_count += lifetimes[i] == ABSENT;
            stats->unfreed_bytes += lifetimes[i] == ABSENT ? sizes[i] : 0;
            stats->first_ts = ts[i] < stats->first_ts ? ts[i] : stats->first_ts;
            stats->last_ts = ts[i] > stats->last_ts ? ts[i] : stats->last_ts;
            if (is_grouped(search, ts[i], lifetimes[i]) &&
                !add_to_group(search, &groups, ts[i], sizes[i], threads[i], callstacks[i]))
                return scope_out_of_memory(search->scope);
        }
    }
    map_free(&groups);
    return stats->count == 0 || vec_push(search->scope->budget, &search->report->pools, *stats) ||
           scope_out_of_memory(search->scope);
}

static int most_unfreed_first(const void *left, const void *right)
{
    const PoolStats *a = left, *b = right;
    if (a->unfreed_bytes != b->unfreed_bytes)
        return ORDER_OF(b->unfreed_bytes, a->unfreed_bytes);
    return ORDER_OF(a->pool, b->pool);
}

static int most_bytes_first(const void *left, const void *right)
{
    const AllocationGroup *a = left, *b = right;
    if (a->bytes != b->bytes)
        return ORDER_OF(b->bytes, a->bytes);
    if (a->first_ts != b->first_ts)
        return ORDER_OF(a->first_ts, b->first_ts);
    return ORDER_OF(a->callstack, b->callstack);
}

bool memory_measure(const Scope *scope, const MemoryQuestion *question, MemoryReport *report)
{
    const Trace *trace = scope->trace;
    *report = (MemoryReport){0};
    for (size_t i = 0; i < trace->pools.count; i++) {
        const Pool *pool = &trace->pools.items[i];
        if ((question->pools && !question->pools[i]) ||
            !filter_has_process(&scope->filter, pool->process))
            continue;
        PoolSearch search = {
            trace_table(trace, pool->allocations),
            question,
            scope,
            report,
            {.pool = i, .peak_ts = ABSENT, .first_ts = INT64_MAX, .last_ts = INT64_MIN}};
        if ((!question->skips_peak && !find_peak(&search)) || !add_up(&search))
            return false;
    }
    vec_sort(&report->pools, most_unfreed_first);
    vec_sort(&report->groups, most_bytes_first);
    return true;
}

const char *allocation_group_zone(const Trace *trace, const AllocationGroup *group)
{
    if (group->largest_thread == ABSENT)
        return NULL;
    const Table *zones = trace_thread_table(trace, (size_t)group->largest_thread, TABLE_ZONES);
    uint64_t row = zone_open_at(zones, group->largest_ts);
    return row == NO_ROW ? NULL : trace_site_name(trace, table_get(zones, row, ZONE_SITE));
}
