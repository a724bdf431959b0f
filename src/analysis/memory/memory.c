#include "analysis/memory/memory.h"

#include "analysis/pool_usage.h"
#include "store/zones.h"

typedef struct {
    const Table *table;
    const MemoryQuestion *question;
    const Scope *scope;
    MemoryReport *report;
    PoolStats stats;
} PoolSearch;

static void note_peak(void *context, const Usage *usages, size_t count)
{
    PoolStats *stats = context;
    for (size_t i = 0; i < count; i++) {
        if (usages[i].bytes > stats->peak_bytes || stats->peak_ts == ABSENT) {
            stats->peak_bytes = usages[i].bytes;
            stats->peak_ts = usages[i].ts;
        }
    }
}

static bool find_peak(PoolSearch *search)
{
    if (table_count(search->table) == 0)
        return true;
    /* The frees at a program's exit can be many, and the peak is past by then. */
    Scope scope = *search->scope;
    if (table_reach(search->table) < scope.filter.range.to)
        scope.filter.range.to = table_reach(search->table) + 1;
    return usage_replay(&scope, search->table, USAGE_OF_SCOPE, note_peak, &search->stats);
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
