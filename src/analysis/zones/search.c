#include "analysis/zones/search.h"

#include "analysis/name_match.h"
#include "analysis/zones/pick.h"
#include "analysis/zones/scan.h"

typedef struct {
    const Scope *scope;
    const ZoneSearch *search;
    const ZonePick *pick; /* NULL without a name */
    FoundZones found;
    int64_t least_rank; /* that can still be among the first `most` */
} Finder;

static int compare_found(const void *left, const void *right)
{
    const FoundZone *a = left, *b = right;
    if (a->rank != b->rank)
        return ORDER_OF(b->rank, a->rank);
    return a->track != b->track ? ORDER_OF(a->track, b->track) : ORDER_OF(a->row, b->row);
}

static void keep_the_best(Finder *finder)
{
    vec_sort(&finder->found.zones, compare_found);
    if (finder->found.zones.count > finder->search->most) {
        finder->least_rank = finder->found.zones.items[finder->search->most].rank;
        finder->found.zones.count = finder->search->most;
    }
}

static bool has_text(const Track *track, uint64_t row, const char *text)
{
    return name_compare(text, trace_string(track->trace, track_extra(track, row).text)) !=
           MATCH_NONE;
}

static bool search_span(void *state, const Track *track, Span span)
{
    static const int rank_columns[] = {ZONE_DUR, ZONE_SELF, ZONE_TS, ZONE_TS};
    Finder *finder = state;
    const ZoneSearch *search = finder->search;
    int64_t is_named[CHUNK_ROWS], dur[CHUNK_ROWS], extra[CHUNK_ROWS], value[CHUNK_ROWS];
    const ZonePick *pick = finder->pick;
    if (pick)
        zone_pick_read(pick, track, span, is_named);
    track_read(track, span, ZONE_DUR, dur);
    track_read(track, span, ZONE_EXTRA, extra);
    track_read(track, span, rank_columns[search->order], value);
    /* Read forwards, each later zone would beat all before it and have to be sorted. */
    bool backwards = search->order == FIND_LAST && !track->is_gpu && track->zones->sorted;
    int64_t least_rank = finder->least_rank;
    for (size_t step = 0, taken = 0; step < span.count; step++) {
        size_t i = backwards ? span.count - 1 - step : step;
        if ((search->min_dur_ns > 0 && dur[i] < search->min_dur_ns) || (pick && !is_named[i]) ||
            (search->text && (!extra[i] || !has_text(track, span.first + i, search->text))))
            continue;
        finder->found.matches++;
        bool ascends = search->order == FIND_FIRST && value[i] != ABSENT;
        FoundZone zone = {ascends ? -value[i] : value[i], track->index, span.first + i};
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

bool zones_find(const Scope *scope, const ZoneSearch *search, FoundZones *found)
{
    ZonePick pick;
    if (search->name && !zone_pick_open(scope, search->kind, search->name, &pick))
        return false;
    Finder all = {scope, search, search->name ? &pick : NULL, .least_rank = INT64_MIN};
    Finder parts[MAX_SCAN_WORKERS];
    size_t workers = zone_scan_workers(scope, search->kind);
    for (size_t i = 0; i < workers; i++)
        parts[i] = all;
    if (!zone_scan(scope, search->kind, search_span, parts, sizeof *parts, workers))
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
                                      : ORDER_OF(a->slowest_row, b->slowest_row);
}

static void add_child(ChildGroup *group, uint64_t row, int64_t dur)
{
    if (group->count++ == 0 || dur > group->max_ns) {
        group->max_ns = dur;
        group->slowest_row = row;
    }
    group->total_ns += dur == ABSENT ? 0 : dur;
}

bool track_children(const Scope *scope, const Track *track, uint64_t row, ChildGroups *groups)
{
    ZoneLabels labels = {0};
    Labeller by_site;
    *groups = (ChildGroups){0};
    if (!labeller_open(scope, LABEL_SITE, &labels, &by_site))
        return false;
    if (!vec_extend(scope->budget, groups, labels.count))
        return scope_out_of_memory(scope);

    int64_t child_depth = track_get(track, row, ZONE_DEPTH) + 1;
    int64_t depth[CHUNK_ROWS], label[CHUNK_ROWS], dur[CHUNK_ROWS];
    Scan scan = {track->zones, ALL_TIME, row + 1, zone_subtree_end(track->zones, row)};
    for (Span span; scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        track_read(track, span, ZONE_DEPTH, depth);
        labeller_read(&by_site, track, span, label);
        track_read(track, span, ZONE_DUR, dur);
        for (size_t i = 0; i < span.count; i++)
            if (depth[i] == child_depth)
                add_child(&groups->items[label[i]], span.first + i, dur[i]);
    }

    size_t kept = 0;
    for (size_t i = 0; i < groups->count; i++) {
        groups->items[i].name = labels.items[i].name;
        if (groups->items[i].count)
            groups->items[kept++] = groups->items[i];
    }
    groups->count = kept;
    vec_sort(groups, compare_groups);
    return true;
}
