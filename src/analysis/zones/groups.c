/* One pass gives every group its totals and, while groups are few, a histogram of its durations.
 * With many groups the histograms would be most of the time and memory, so they are given up, and a
 * second pass makes them only for the rows that were asked for. */
#include "analysis/zones/groups.h"

#include "base/hot.h"

#include <sys/param.h>

enum { MOST_HISTOGRAMS = 8192, FEWEST_DIRECT_CODES = 1 << 18 };

/* Numbers the codes in the order they are met. */
typedef struct {
    uint32_t *direct; /* by code, where codes are few; like `sparse`, it holds 1 + the number */
    Map sparse;
    VEC(uint64_t) codes;
} CodeIndex;

/* The store has no reentrancy for GPU zones. If any ancestor of a zone has its site, the outermost
 * such is the latest zone of that site that was not reentrant itself. */
typedef struct {
    Enclosing sites;     /* 1 + a site */
    uint32_t *outermost; /* by site: the depth of that zone */
} Recursion;

typedef struct {
    const GroupQuery *query;
    const ZoneKeys *keys;
    const CodeIndex *wanted; /* in the second pass, the only groups that count */
    CodeIndex index;
    ZoneStats stats; /* by the number of the code */
    bool has_histograms;
    KeyReader reader;
    Recursion recursion;
    char apart[64]; /* from the cache line of the next worker */
} Tally;

static bool index_open(const ZoneKeys *keys, CodeIndex *index)
{
    *index = (CodeIndex){0};
    size_t labels = 0;
    for (size_t i = 0; i < COUNT_OF(keys->labels); i++)
        labels += keys->labels[i].count;
    return keys->code_count > MAX(FEWEST_DIRECT_CODES, 2 * labels) ||
           (index->direct = mem_zeroed(keys->budget, keys->code_count, sizeof *index->direct));
}

/* -1 for a code that it lacks. */
static inline int64_t index_find(const CodeIndex *index, uint64_t code)
{
    if (index->direct)
        return (int64_t)index->direct[code] - 1;
    const uint64_t *found = map_find(&index->sparse, code);
    return found ? (int64_t)*found - 1 : -1;
}

static bool index_add(Budget *budget, CodeIndex *index, uint64_t code)
{
    if (index->codes.count == UINT32_MAX || !vec_push(budget, &index->codes, code))
        return false;
    if (index->direct)
        index->direct[code] = (uint32_t)index->codes.count;
    return index->direct || map_put(budget, &index->sparse, code, index->codes.count);
}

/* The group's number, which it is given if it is new. -1 when out of memory. */
static inline int64_t group_of(Tally *tally, uint64_t code)
{
    int64_t group = index_find(&tally->index, code);
    if (RARELY(group < 0) && index_add(tally->keys->budget, &tally->index, code) &&
        vec_extend(tally->keys->budget, &tally->stats.sites, 1))
        return (int64_t)tally->index.codes.count - 1;
    return group;
}

static void tally_free(Tally *tally)
{
    mem_free(tally->index.direct);
    map_free(&tally->index.sparse);
    vec_free(&tally->index.codes);
    zone_stats_free(&tally->stats);
}

/* Scanning */

static bool enter_site(Recursion *recursion, int64_t depth, int64_t site)
{
    int64_t *sites = recursion->sites.by_depth.items;
    uint32_t *outermost = &recursion->outermost[site];
    bool is_reentrant = *outermost < depth && sites[*outermost] == site + 1;
    if (!is_reentrant)
        *outermost = (uint32_t)depth;
    sites[depth] = site + 1;
    return is_reentrant;
}

static bool read_gpu_reentrancy(Tally *tally, const Track *track, Span span, int64_t *out)
{
    Budget *budget = tally->keys->budget;
    Recursion *recursion = &tally->recursion;
    if ((!recursion->outermost &&
         !(recursion->outermost =
               mem_zeroed(budget, track->trace->sites.count + 1, sizeof(uint32_t)))) ||
        !enclosing_prepare(budget, &recursion->sites, track, span))
        return false;
    for (size_t i = recursion->sites.gap.ancestors.count; i-- > 0;) {
        uint64_t row = recursion->sites.gap.ancestors.items[i];
        enter_site(recursion, track_get(track, row, ZONE_DEPTH), track_get(track, row, ZONE_SITE));
    }
    int64_t depth[CHUNK_ROWS];
    track_read(track, span, ZONE_DEPTH, depth);
    track_read(track, span, ZONE_SITE, out);
    for (size_t i = 0; i < span.count; i++)
        out[i] = enter_site(recursion, depth[i], out[i]);
    return true;
}

static bool takes_all(const GroupQuery *query)
{
    return !query->pick && query->limits.count == 0;
}

static bool chunk_is_off_limits(const ZoneLimits *limits, const Track *track, Span span)
{
    for (size_t i = 0; i < limits->count && !track->is_gpu; i++) {
        Bounds bounds = table_bounds(track->zones, span.first, limits->items[i].column);
        if (bounds.max < limits->items[i].min || bounds.min > limits->items[i].max)
            return true;
    }
    return false;
}

/* Gives 1 for each zone that the query's name and limits let through, else 0. */
static void read_meant(const GroupQuery *query, const Track *track, Span span, int64_t *is_meant)
{
    if (query->pick)
        zone_pick_read(query->pick, track, span, is_meant);
    for (size_t i = 0; !query->pick && i < span.count; i++)
        is_meant[i] = 1;
    int64_t values[CHUNK_ROWS];
    for (size_t k = 0; k < query->limits.count; k++) {
        ZoneLimit limit = query->limits.items[k];
        track_read(track, span, limit.column, values);
        for (size_t i = 0; i < span.count; i++)
            is_meant[i] &= (values[i] >= limit.min) & (values[i] <= limit.max);
    }
}

/* Leaves at the front of each column only the zones that are meant, and returns how many. */
static size_t keep_meant(const GroupQuery *query, const Track *track, Span span,
                         int64_t *columns[4])
{
    int64_t is_meant[CHUNK_ROWS];
    read_meant(query, track, span, is_meant);
    size_t kept = 0;
    for (size_t i = 0; i < span.count; i++) {
        for (size_t column = 0; column < 4; column++)
            columns[column][kept] = columns[column][i];
        kept += (size_t)is_meant[i];
    }
    return kept;
}

static bool number_groups(Tally *tally, int64_t *codes, size_t count)
{
    const uint32_t *direct = tally->index.direct;
    int64_t last_code = -1, last_group = 0;
    for (size_t i = 0; i < count; i++) {
        if (direct && direct[codes[i]]) {
            codes[i] = direct[codes[i]] - 1;
            continue;
        }
        if (codes[i] != last_code && (last_group = group_of(tally, (uint64_t)codes[i])) < 0)
            return false;
        last_code = codes[i];
        codes[i] = last_group;
    }
    return true;
}

static bool sorts_by_percentile(const GroupQuery *query)
{
    return query->sort >= SORT_P50 && query->sort <= SORT_P99;
}

static bool tally_span(void *state, const Track *track, Span span)
{
    Tally *tally = state;
    const GroupQuery *query = tally->query;
    if (chunk_is_off_limits(&query->limits, track, span))
        return true;
    int64_t group[CHUNK_ROWS], dur[CHUNK_ROWS], self[CHUNK_ROWS], reentrant[CHUNK_ROWS];
    if (!zone_keys_read(tally->keys, &tally->reader, track, span, group))
        return false;
    track_read(track, span, ZONE_DUR, dur);
    track_read(track, span, ZONE_SELF, self);
    if (!track->is_gpu)
        track_read(track, span, ZONE_REENTRANT, reentrant);
    else if (!read_gpu_reentrancy(tally, track, span, reentrant))
        return false;
    size_t count = takes_all(query)
                       ? span.count
                       : keep_meant(query, track, span, (int64_t *[]){group, dur, self, reentrant});
    if (!number_groups(tally, group, count))
        return false;

    if (tally->stats.sites.count > MAX(MOST_HISTOGRAMS, query->most) && !sorts_by_percentile(query))
        tally->has_histograms = false;
    ZoneColumns columns = {group, dur, self, reentrant};
    if (tally->has_histograms)
        return zone_stats_add_many(tally->keys->budget, &tally->stats, columns, count) == count;
    zone_stats_add_totals(&tally->stats, columns, count);
    return true;
}

static bool tally_wanted(void *state, const Track *track, Span span)
{
    Tally *tally = state;
    int64_t codes[CHUNK_ROWS], is_meant[CHUNK_ROWS];
    if (!zone_keys_read(tally->keys, &tally->reader, track, span, codes))
        return false;
    bool is_choosy = !takes_all(tally->query);
    if (is_choosy)
        read_meant(tally->query, track, span, is_meant);
    for (size_t i = 0; i < span.count; i++) {
        if (index_find(tally->wanted, (uint64_t)codes[i]) < 0 || (is_choosy && !is_meant[i]))
            continue;
        int64_t dur = track_get(track, span.first + i, ZONE_DUR);
        int64_t group = group_of(tally, (uint64_t)codes[i]);
        if (group < 0 || (dur != ABSENT && !zone_stats_add(tally->keys->budget, &tally->stats,
                                                           (size_t)group, dur, 0, false)))
            return false;
    }
    return true;
}

static bool absorb(Tally *tally, Tally *other)
{
    tally->has_histograms &= other->has_histograms;
    for (size_t i = 0; i < other->index.codes.count; i++) {
        int64_t group = group_of(tally, other->index.codes.items[i]);
        if (group < 0)
            return false;
        if (!tally->has_histograms)
            site_stats_add(&tally->stats.sites.items[group], &other->stats.sites.items[i]);
        else if (!zone_stats_merge(tally->keys->budget, &tally->stats, (size_t)group, &other->stats,
                                   i))
            return false;
    }
    tally_free(other);
    return true;
}

/* Each worker starts as a copy of `tally`, which ends as their sum. */
static bool scan_into(const Scope *scope, ZoneVisit *visit, Tally *tally)
{
    Tally parts[MAX_SCAN_WORKERS];
    size_t workers = zone_scan_workers(scope, tally->query->kind);
    for (size_t i = 0; i < workers; i++) {
        parts[i] = *tally;
        if (!index_open(tally->keys, &parts[i].index))
            return scope_out_of_memory(scope);
    }
    if (!zone_scan(scope, tally->query->kind, visit, parts, sizeof *parts, workers))
        return false;
    *tally = parts[0];
    for (size_t i = 1; i < workers; i++)
        if (!absorb(tally, &parts[i]))
            return scope_out_of_memory(scope);
    return true;
}

/* The statistics that the trace keeps by site */

static bool site_totals_suffice(const Scope *scope, const GroupQuery *query, const ZoneKeys *keys)
{
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++)
        if (!scope_has_thread(scope, thread))
            return false;
    return query->kind == TABLE_ZONES && query->limits.count == 0 &&
           !filter_has_range(&scope->filter) && !scope->trace->windowed &&
           zone_keys_follow_sites(keys) && !(query->pick && query->pick->names);
}

static bool site_counts(const Tally *tally, const ZoneStats *source, size_t site)
{
    const SiteStats *stats = &source->sites.items[site];
    return (stats->count || stats->open_count) &&
           (!tally->query->pick || tally->query->pick->sites[site]);
}

/* With `wanted`, only those groups, and with their histograms. */
static bool add_sites(const Scope *scope, Tally *tally)
{
    const ZoneStats *source = trace_stats(scope->trace);
    if (!source || !index_open(tally->keys, &tally->index))
        return scope_out_of_memory(scope);
    for (size_t site = 0; site < source->sites.count; site++) {
        uint64_t code = zone_keys_of_site(tally->keys, site);
        if (!site_counts(tally, source, site) ||
            (tally->wanted && index_find(tally->wanted, code) < 0))
            continue;
        int64_t group = group_of(tally, code);
        if (group < 0 || (tally->has_histograms && !zone_stats_merge(scope->budget, &tally->stats,
                                                                     (size_t)group, source, site)))
            return scope_out_of_memory(scope);
        if (!tally->has_histograms)
            site_stats_add(&tally->stats.sites.items[group], &source->sites.items[site]);
    }
    return true;
}

/* Rows */

static void set_percentiles(ZoneGroup *row, const ZoneStats *stats, size_t index)
{
    if (row->stats.count == 0)
        return;
    row->p50_ns = zone_stats_percentile(stats, index, 0.5);
    row->p90_ns = zone_stats_percentile(stats, index, 0.9);
    row->p99_ns = zone_stats_percentile(stats, index, 0.99);
}

static int64_t mean_of(const SiteStats *stats)
{
    return stats->count ? (stats->total_ns + stats->count / 2) / stats->count : ABSENT;
}

static int64_t rank_of(const Tally *tally, size_t group)
{
    static const double fractions[] = {0.5, 0.9, 0.99};
    const SiteStats *stats = &tally->stats.sites.items[group];
    ZoneSort sort = tally->query->sort;
    if (sort >= SORT_KEYS || stats->count == 0)
        return 0;
    if (sorts_by_percentile(tally->query))
        return zone_stats_percentile(&tally->stats, group, fractions[sort - SORT_P50]);
    return sort == SORT_SELF    ? stats->self_ns
           : sort == SORT_TOTAL ? stats->total_ns
           : sort == SORT_COUNT ? stats->count
           : sort == SORT_MEAN  ? mean_of(stats)
                                : stats->max_ns;
}

typedef struct {
    int64_t rank;
    size_t group;
} Ranked;

typedef VEC(Ranked) Ranking;

static int compare_ranked(const void *left, const void *right, void *context)
{
    const Ranked *a = left, *b = right;
    const Tally *tally = context;
    const uint64_t *codes = tally->index.codes.items;
    return a->rank != b->rank ? ORDER_OF(b->rank, a->rank)
                              : zone_keys_compare(tally->keys, codes[a->group], codes[b->group]);
}

static void keep_the_first(Tally *tally, Ranking *ranking)
{
    if (ranking->count > 1 && tally->query->sort != SORT_NOTHING)
        qsort_r(ranking->items, ranking->count, sizeof(Ranked), compare_ranked, tally);
    ranking->count = MIN(ranking->count, tally->query->most);
}

static bool choose_rows(Tally *tally, ZoneGroups *groups)
{
    Budget *budget = tally->keys->budget;
    size_t most = tally->query->most;
    Ranking ranking = {0};
    bool is_full = false; /* then the first `most` are in order, and the last is the one to beat */
    groups->group_count = tally->index.codes.count;
    for (size_t i = 0; i < groups->group_count; i++) {
        site_stats_add(&groups->all, &tally->stats.sites.items[i]);
        Ranked next = {rank_of(tally, i), i};
        if (most == 0 || (is_full && compare_ranked(&next, &ranking.items[most - 1], tally) > 0))
            continue;
        if (!vec_push(budget, &ranking, next))
            return false;
        if (ranking.count / 2 > most) {
            keep_the_first(tally, &ranking);
            is_full = true;
        }
    }
    keep_the_first(tally, &ranking);

    if (!vec_extend(budget, &groups->rows, ranking.count))
        return false;
    for (size_t i = 0; i < ranking.count; i++) {
        size_t group = ranking.items[i].group;
        const SiteStats *stats = &tally->stats.sites.items[group];
        ZoneGroup *row = &groups->rows.items[i];
        *row = (ZoneGroup){
            tally->index.codes.items[group], *stats, mean_of(stats), ABSENT, ABSENT, ABSENT};
        if (stats->count == 0)
            row->stats.min_ns = row->stats.max_ns = ABSENT;
        if (tally->has_histograms)
            set_percentiles(row, &tally->stats, group);
    }
    vec_free(&ranking);
    return true;
}

static bool add_percentiles(const Scope *scope, const GroupQuery *query, bool from_sites,
                            ZoneGroups *groups)
{
    CodeIndex wanted;
    bool done = index_open(&groups->keys, &wanted);
    for (size_t i = 0; done && i < groups->rows.count; i++)
        done = index_add(scope->budget, &wanted, groups->rows.items[i].code);
    if (!done)
        return scope_out_of_memory(scope);
    Tally tally = {query, &groups->keys, &wanted, .has_histograms = true};
    if (!(from_sites ? add_sites(scope, &tally) : scan_into(scope, tally_wanted, &tally)))
        return false;
    for (size_t i = 0; i < tally.index.codes.count; i++)
        set_percentiles(&groups->rows.items[index_find(&wanted, tally.index.codes.items[i])],
                        &tally.stats, i);
    tally_free(&tally);
    return true;
}

/* A scan seeks its range, where it could only skip chunks by a limit. */
static Scope within_limits(Scope scope, const ZoneLimits *limits)
{
    TimeRange *range = &scope.filter.range;
    for (const ZoneLimit *limit = limits->items; limit < limits->items + limits->count; limit++)
        if (limit->column == ZONE_TS)
            *range = (TimeRange){MAX(range->from, limit->min),
                                 MIN(range->to, MIN(limit->max, TIME_LIMIT) + 1)};
    return scope;
}

bool zone_groups(const Scope *whole, const GroupQuery *query, ZoneGroups *groups)
{
    const Scope narrowed = within_limits(*whole, &query->limits), *scope = &narrowed;
    *groups = (ZoneGroups){0};
    if (!zone_keys_open(scope, query->kind, &query->by, &groups->keys))
        return false;
    bool from_sites = site_totals_suffice(scope, query, &groups->keys);
    Tally tally = {query, &groups->keys,
                   .has_histograms =
                       sorts_by_percentile(query) || (query->with_percentiles && !from_sites)};
    if (!(from_sites ? add_sites(scope, &tally) : scan_into(scope, tally_span, &tally)))
        return false;
    if (!choose_rows(&tally, groups))
        return scope_out_of_memory(scope);
    tally_free(&tally);
    return tally.has_histograms || !query->with_percentiles ||
           add_percentiles(scope, query, from_sites, groups);
}

void zone_group_figures(const ZoneGroup *group, int64_t figures[ZONE_GROUP_FIGURES])
{
    const SiteStats *stats = &group->stats;
    const int64_t values[ZONE_GROUP_FIGURES] = {stats->count,
                                                stats->open_count,
                                                stats->total_ns,
                                                stats->self_ns,
                                                stats->non_reentrant_count,
                                                stats->non_reentrant_ns,
                                                stats->min_ns,
                                                stats->max_ns,
                                                group->mean_ns,
                                                group->p50_ns,
                                                group->p90_ns,
                                                group->p99_ns};
    memcpy(figures, values, sizeof values);
}
