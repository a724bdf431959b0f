#include "analysis/zones/stats.h"

#include "analysis/sites.h"
#include "analysis/zones/scan.h"

#define LEFT_OUT UINT32_MAX

typedef struct {
    Budget *budget;
    const uint32_t *canonical; /* LEFT_OUT for the sites that are not wanted */
    ZoneStats stats;           /* by canonical site */
    /* For the sites that `stats` has nothing of: the trace's own, if those will do as they are. */
    const ZoneStats *unmerged;
} Tally;

static bool tally_zone(Tally *tally, int64_t site, int64_t dur, int64_t self, bool reentrant)
{
    uint32_t index = tally->canonical[site];
    if (index == LEFT_OUT)
        return true;
    if (dur != ABSENT)
        return zone_stats_add(tally->budget, &tally->stats, index, dur, self, reentrant);
    tally->stats.sites.items[index].open_count++;
    return true;
}

static bool tally_span(void *state, const Track *track, Span span)
{
    const Table *zones = track->zones;
    int64_t site[CHUNK_ROWS], dur[CHUNK_ROWS], self[CHUNK_ROWS], reentrant[CHUNK_ROWS];
    table_read(zones, span, ZONE_SITE, site);
    table_read(zones, span, ZONE_DUR, dur);
    table_read(zones, span, ZONE_SELF, self);
    table_read(zones, span, ZONE_REENTRANT, reentrant);
    Tally *tally = state;
    size_t kept = 0;
    for (size_t i = 0; i < span.count; i++) {
        site[kept] = tally->canonical[site[i]];
        dur[kept] = dur[i];
        self[kept] = self[i];
        reentrant[kept] = reentrant[i];
        kept += site[kept] != LEFT_OUT;
    }
    ZoneColumns columns = {site, dur, self, reentrant};
    return zone_stats_add_many(tally->budget, &tally->stats, columns, kept) == kept;
}

static bool has_zones(const ZoneStats *stats, size_t site)
{
    return stats->sites.items[site].count || stats->sites.items[site].open_count;
}

/* With many sites, copying their histograms would be most of the work. So only those that share a
 * location are merged. */
static bool tally_whole_trace(Tally *tally, const ZoneStats *source)
{
    tally->unmerged = source;
    for (size_t i = 0; i < source->sites.count; i++) {
        uint32_t first = tally->canonical[i];
        if (first == LEFT_OUT || first == i)
            continue;
        bool begins = !has_zones(&tally->stats, first) && tally->canonical[first] != LEFT_OUT;
        if ((begins && !zone_stats_merge(tally->budget, &tally->stats, first, source, first)) ||
            !zone_stats_merge(tally->budget, &tally->stats, first, source, i))
            return false;
    }
    return true;
}

static bool covers_every_zone(const Scope *scope)
{
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++)
        if (!scope_has_thread(scope, thread))
            return false;
    return !filter_has_range(&scope->filter) && !scope->trace->windowed;
}

static bool tally_cpu_zones(const Scope *scope, Tally *tally)
{
    if (covers_every_zone(scope))
        return tally_whole_trace(tally, &scope->trace->stats) || scope_out_of_memory(scope);

    Tally parts[MAX_SCAN_WORKERS];
    size_t workers = zone_scan_workers(scope, TABLE_ZONES);
    for (size_t i = 0; i < workers; i++) {
        parts[i] = (Tally){tally->budget, tally->canonical};
        if (!vec_extend(scope->budget, &parts[i].stats.sites, scope->trace->sites.count))
            return scope_out_of_memory(scope);
    }
    if (!zone_scan(scope, TABLE_ZONES, tally_span, parts, sizeof *parts, workers))
        return false;
    zone_stats_free(&tally->stats);
    tally->stats = parts[0].stats;
    for (size_t i = 1; i < workers; i++) {
        for (size_t site = 0; site < scope->trace->sites.count; site++)
            if (!zone_stats_merge(tally->budget, &tally->stats, site, &parts[i].stats, site))
                return scope_out_of_memory(scope);
        zone_stats_free(&parts[i].stats);
    }
    return true;
}

/* GPU times arrive late, so the store has no self time or reentrancy for them: both come from
 * replaying the nesting. */
typedef struct {
    int64_t site, depth, dur, children_ns;
    bool counts;
} OpenGpuZone;

typedef struct {
    Tally *tally;
    VEC(OpenGpuZone) open;
    uint32_t *open_by_site;
} GpuReplay;

static bool close_gpu_zones(GpuReplay *replay, int64_t depth)
{
    while (replay->open.count && vec_last(&replay->open)->depth >= depth) {
        OpenGpuZone zone = replay->open.items[--replay->open.count];
        if (replay->open.count && zone.dur != ABSENT)
            vec_last(&replay->open)->children_ns += zone.dur;
        if (zone.site == ABSENT)
            continue;
        bool reentrant = --replay->open_by_site[zone.site] > 0;
        int64_t self = zone.dur > zone.children_ns ? zone.dur - zone.children_ns : 0;
        if (zone.counts && !tally_zone(replay->tally, zone.site, zone.dur, self, reentrant))
            return false;
    }
    return true;
}

static bool open_gpu_zone(GpuReplay *replay, const Filter *filter, const Table *zones, uint64_t row)
{
    int64_t issued = table_get(zones, row, GPU_CPU_START);
    int64_t start = table_get(zones, row, GPU_START), end = table_get(zones, row, GPU_END);
    OpenGpuZone zone = {
        .site = table_get(zones, row, GPU_SITE),
        .depth = table_get(zones, row, GPU_DEPTH),
        .dur = ABSENT,
        .counts = issued >= filter->range.from && issued < filter->range.to &&
                  filter_has_thread(filter, table_get(zones, row, GPU_THREAD)),
    };
    if (start != ABSENT && end != ABSENT)
        zone.dur = end - start > 0 ? end - start : 0;
    if (!close_gpu_zones(replay, zone.depth) ||
        !vec_push(replay->tally->budget, &replay->open, zone))
        return false;
    if (zone.site != ABSENT)
        replay->open_by_site[zone.site]++;
    return true;
}

static bool tally_gpu_track(const Scope *scope, GpuReplay *replay, const Table *zones)
{
    Scan scan = table_scan(zones, scope->filter.range);
    if (scan.next >= scan.end)
        return true;
    /* Whole trees: ancestors decide reentrancy, and descendants self time. */
    while (scan.next > zones->first && table_get(zones, scan.next, GPU_DEPTH) > 0)
        scan.next--;
    while (scan.end < zones->end && table_get(zones, scan.end, GPU_DEPTH) > 0)
        scan.end++;
    for (uint64_t row = scan.next; row < scan.end; row++) {
        if (row % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (!open_gpu_zone(replay, &scope->filter, zones, row))
            return scope_out_of_memory(scope);
    }
    return close_gpu_zones(replay, INT64_MIN) || scope_out_of_memory(scope);
}

static bool tally_gpu_zones(const Scope *scope, Tally *tally)
{
    const Trace *trace = scope->trace;
    GpuReplay replay = {
        .tally = tally,
        .open_by_site = mem_zeroed(scope->budget, trace->sites.count, sizeof(uint32_t)),
    };
    if (!replay.open_by_site)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->gpu_tracks.count; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[i];
        if (filter_has_process(&scope->filter, trace->gpu_contexts.items[track->context].process) &&
            !tally_gpu_track(scope, &replay, trace_table(trace, track->zones)))
            return false;
    }
    return true;
}

static ZoneRow row_of(const ZoneStats *stats, size_t site)
{
    ZoneRow row = {.site = (uint32_t)site, .stats = stats->sites.items[site]};
    if (row.stats.count) {
        row.mean_ns = (row.stats.total_ns + row.stats.count / 2) / row.stats.count;
        row.p50_ns = zone_stats_percentile(stats, site, 0.5);
        row.p90_ns = zone_stats_percentile(stats, site, 0.9);
        row.p99_ns = zone_stats_percentile(stats, site, 0.99);
    }
    return row;
}

bool zone_rows(const Scope *scope, TableKind kind, const bool *sites, ZoneRows *rows)
{
    size_t count = scope->trace->sites.count;
    uint32_t *canonical = sites_canonical(scope->trace, SAME_LOCATION, scope->budget);
    Tally tally = {scope->budget, canonical};
    *rows = (ZoneRows){0};
    if (!canonical || !vec_extend(scope->budget, &tally.stats.sites, count))
        return scope_out_of_memory(scope);
    for (size_t i = 0; sites && i < count; i++)
        if (!sites[i])
            canonical[i] = LEFT_OUT;

    if (!(kind == TABLE_GPU_ZONES ? tally_gpu_zones : tally_cpu_zones)(scope, &tally))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool is_unmerged = tally.unmerged && canonical[i] == i && !has_zones(&tally.stats, i);
        const ZoneStats *stats = is_unmerged ? tally.unmerged : &tally.stats;
        if (has_zones(stats, i) && !vec_push(scope->budget, rows, row_of(stats, i)))
            return scope_out_of_memory(scope);
    }
    zone_stats_free(&tally.stats);
    mem_free(canonical);
    return true;
}

typedef struct {
    const Trace *trace;
    ZoneSort sort;
} RowOrder;

static int64_t sort_key(const ZoneRow *row, ZoneSort sort)
{
    const int64_t keys[] = {
        [SORT_SELF] = row->stats.self_ns,
        [SORT_TOTAL] = row->stats.total_ns,
        [SORT_COUNT] = row->stats.count,
        [SORT_MEAN] = row->mean_ns,
        [SORT_MAX] = row->stats.max_ns,
        [SORT_P50] = row->p50_ns,
        [SORT_P90] = row->p90_ns,
        [SORT_P99] = row->p99_ns,
        [SORT_KEYS] = 0,
    };
    return keys[sort];
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const ZoneRow *a = left, *b = right;
    const RowOrder *by = context;
    int order = ORDER_OF(sort_key(b, by->sort), sort_key(a, by->sort));
    if (order == 0)
        order = strcmp(trace_site_name(by->trace, a->site), trace_site_name(by->trace, b->site));
    return order ? order : ORDER_OF(a->site, b->site);
}

void zone_rows_sort(const Trace *trace, ZoneRows *rows, ZoneSort sort)
{
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows,
                &(RowOrder){trace, sort});
}
