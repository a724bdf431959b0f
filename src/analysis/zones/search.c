#include "analysis/zones/search.h"

#include "analysis/name_match.h"
#include "analysis/sites.h"
#include "analysis/zones/scan.h"
#include "store/zones.h"

typedef struct {
    const Scope *scope;
    const ZoneSearch *search;
    const bool *sites; /* NULL without a name */
    MatchKind name_kind;
    FoundZones found;
    int64_t least_rank; /* that can still be among the first `most` */
} Finder;

static int compare_found(const void *left, const void *right)
{
    const FoundZone *a = left, *b = right;
    if (a->rank != b->rank)
        return ORDER_OF(b->rank, a->rank);
    return a->thread != b->thread ? ORDER_OF(a->thread, b->thread) : ORDER_OF(a->row, b->row);
}

static void keep_the_best(Finder *finder)
{
    vec_sort(&finder->found.zones, compare_found);
    if (finder->found.zones.count > finder->search->most) {
        finder->least_rank = finder->found.zones.items[finder->search->most].rank;
        finder->found.zones.count = finder->search->most;
    }
}

static bool annotations_match(const Finder *finder, size_t thread, int64_t extra, bool is_named)
{
    const Trace *trace = finder->scope->trace;
    const ZoneSearch *search = finder->search;
    ZoneExtra notes = zone_extra(trace, thread, extra);
    if (!is_named &&
        name_compare(search->name, trace_string(trace, notes.name)) != finder->name_kind)
        return false;
    return !search->text ||
           name_compare(search->text, trace_string(trace, notes.text)) != MATCH_NONE;
}

static bool search_span(void *state, size_t thread, const Table *zones, Span span)
{
    static const int rank_columns[] = {ZONE_DUR, ZONE_SELF, ZONE_TS, ZONE_TS};
    Finder *finder = state;
    const ZoneSearch *search = finder->search;
    int64_t site[CHUNK_ROWS], dur[CHUNK_ROWS], extra[CHUNK_ROWS], value[CHUNK_ROWS];
    table_read(zones, span, ZONE_SITE, site);
    table_read(zones, span, ZONE_DUR, dur);
    table_read(zones, span, ZONE_EXTRA, extra);
    table_read(zones, span, rank_columns[search->order], value);
    /* Else every zone would beat all before it, and be sorted. */
    bool backwards = search->order == FIND_LAST && zones->sorted;
    int64_t least_rank = finder->least_rank;
    for (size_t step = 0, taken = 0; step < span.count; step++) {
        size_t i = backwards ? span.count - 1 - step : step;
        bool is_named = !finder->sites || finder->sites[site[i]];
        if (search->min_dur_ns > 0 && dur[i] < search->min_dur_ns)
            continue;
        if ((!is_named || search->text) &&
            (!extra[i] || !annotations_match(finder, thread, extra[i], is_named)))
            continue;
        finder->found.matches++;
        FoundZone zone = {search->order == FIND_FIRST ? -value[i] : value[i], thread,
                          span.first + i};
        if (zone.rank < least_rank)
            continue;
        if (!vec_push(finder->scope->budget, &finder->found.zones, zone))
            return false;
        if (backwards && ++taken == search->most)
            least_rank = zone.rank;
    }
    if (finder->found.zones.count / 2 > search->most)
        keep_the_best(finder);
    return true;
}

static bool offer_custom_names(const Scope *scope, NameMatch *match)
{
    int64_t names[CHUNK_ROWS];
    for (size_t process = 0; process < scope->trace->processes.count; process++) {
        const Table *extras = trace_process_table(scope->trace, process, TABLE_EXTRAS);
        Scan scan = table_scan(extras, ALL_TIME);
        for (Span span; match->best != MATCH_EXACT && scan_next(&scan, &span);) {
            if (!progress_check(scope->progress, scope->error))
                return false;
            table_read(extras, span, EXTRA_NAME, names);
            for (size_t i = 0; i < span.count; i++)
                if (names[i])
                    name_offer(match, trace_string(scope->trace, names[i]));
        }
    }
    return true;
}

static bool resolve_name(Finder *finder)
{
    const Scope *scope = finder->scope;
    NameMatch match = {.near.wanted = finder->search->name};
    if (!name_offer_sites(scope, TABLE_ZONES, &match) || !offer_custom_names(scope, &match) ||
        !name_was_found(&match, "zone", scope->error))
        return false;
    finder->name_kind = match.best;
    finder->sites = name_site_mask(scope, &match);
    return finder->sites || scope_out_of_memory(scope);
}

bool zones_find(const Scope *scope, const ZoneSearch *search, FoundZones *found)
{
    Finder all = {.scope = scope, .search = search, .least_rank = INT64_MIN};
    if (search->name && !resolve_name(&all))
        return false;
    Finder parts[MAX_SCAN_WORKERS];
    size_t workers = zone_scan_workers(scope);
    for (size_t i = 0; i < workers; i++)
        parts[i] = all;
    if (!zone_scan(scope, search_span, parts, sizeof *parts, workers))
        return false;
    for (size_t i = 0; i < workers; i++) {
        const FoundZones *part = &parts[i].found;
        all.found.matches += part->matches;
        if (!vec_append(scope->budget, &all.found.zones, part->zones.items, part->zones.count))
            return scope_out_of_memory(scope);
    }
    keep_the_best(&all);
    *found = all.found;
    return true;
}

static int compare_groups(const void *left, const void *right)
{
    const ChildGroup *a = left, *b = right;
    return a->total_ns != b->total_ns ? ORDER_OF(b->total_ns, a->total_ns)
                                      : ORDER_OF(a->site, b->site);
}

static void add_child(ChildGroup *group, uint64_t row, int64_t dur)
{
    if (group->count++ == 0 || dur > group->max_ns) {
        group->max_ns = dur;
        group->slowest_row = row;
    }
    group->total_ns += dur == ABSENT ? 0 : dur;
}

bool zone_children(const Scope *scope, size_t thread, uint64_t row, ChildGroups *groups)
{
    const Trace *trace = scope->trace;
    const uint32_t *canonical = sites_canonical(trace, SAME_LOCATION, scope->budget);
    *groups = (ChildGroups){0};
    if (!canonical || !vec_extend(scope->budget, groups, trace->sites.count))
        return scope_out_of_memory(scope);

    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    int64_t child_depth = table_get(zones, row, ZONE_DEPTH) + 1;
    int64_t depth[CHUNK_ROWS], site[CHUNK_ROWS], dur[CHUNK_ROWS];
    Scan scan = {zones, ALL_TIME, row + 1, zone_subtree_end(zones, row)};
    for (Span span; scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(zones, span, ZONE_DEPTH, depth);
        table_read(zones, span, ZONE_SITE, site);
        table_read(zones, span, ZONE_DUR, dur);
        for (size_t i = 0; i < span.count; i++)
            if (depth[i] == child_depth)
                add_child(&groups->items[canonical[site[i]]], span.first + i, dur[i]);
    }

    size_t kept = 0;
    for (size_t i = 0; i < groups->count; i++) {
        groups->items[i].site = (uint32_t)i;
        if (groups->items[i].count)
            groups->items[kept++] = groups->items[i];
    }
    groups->count = kept;
    vec_sort(groups, compare_groups);
    return true;
}
