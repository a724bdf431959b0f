#include "store/running_stats.h"

#include "store/columns.h"

#include <stdatomic.h>

/* A copy is made once the backlog has this fraction of the size of the statistics. */
enum { BACKLOG_FRACTION = 4 };

typedef enum { CHANGE_ZONE, CHANGE_END, CHANGE_SELF } ChangeKind;

static bool apply(Budget *budget, ZoneStats *stats, StatsChange change)
{
    SiteStats *site = &stats->sites.items[change.site];
    if (change.kind == CHANGE_SELF)
        site->self_ns += change.self;
    else if (change.dur == ABSENT)
        site->open_count++;
    else if (!zone_stats_add(budget, stats, change.site, change.dur, change.self, change.reentrant))
        return false;
    site->open_count -= change.kind == CHANGE_END;
    return true;
}

bool running_stats_settle(Budget *budget, RunningStats *stats)
{
    if (!loan_prepare(budget, &stats->sites_loan, &stats->base.sites, 0, 0) ||
        !loan_prepare(budget, &stats->buckets_loan, &stats->base.buckets, 0, 0))
        return false;
    for (; stats->applied < stats->backlog.count; stats->applied++)
        if (!apply(budget, &stats->base, stats->backlog.items[stats->applied]))
            return false;
    loan_free_vec(&stats->backlog_loan, &stats->backlog);
    stats->applied = 0;
    return true;
}

static bool is_held(const RunningStats *stats)
{
    return loan_is_held(stats->sites_loan) || loan_is_held(stats->buckets_loan);
}

static bool should_defer(const RunningStats *stats, size_t changes)
{
    const ZoneStats *base = &stats->base;
    size_t size = base->sites.count * sizeof(SiteStats) + base->buckets.count * sizeof(uint32_t);
    return is_held(stats) &&
           (stats->backlog.count + changes) * sizeof(StatsChange) < size / BACKLOG_FRACTION;
}

static bool reserve_backlog(Budget *budget, RunningStats *stats, size_t changes)
{
    return loan_prepare(budget, &stats->backlog_loan, &stats->backlog, stats->backlog.count,
                        changes) &&
           vec_reserve(budget, &stats->backlog, changes);
}

bool running_stats_cover(Budget *budget, RunningStats *stats, size_t sites)
{
    size_t known = stats->base.sites.count;
    return sites <= known ||
           (loan_prepare(budget, &stats->sites_loan, &stats->base.sites, known, sites - known) &&
            vec_extend(budget, &stats->base.sites, sites - known));
}

size_t running_stats_add(Budget *budget, RunningStats *stats, ZoneColumns zones, size_t count)
{
    if (!should_defer(stats, count))
        return running_stats_settle(budget, stats)
                   ? zone_stats_add_many(budget, &stats->base, zones, count)
                   : 0;
    if (!reserve_backlog(budget, stats, count))
        return 0;
    for (size_t i = 0; i < count; i++)
        stats->backlog.items[stats->backlog.count++] = (StatsChange){
            zones.dur[i], zones.self[i], (uint32_t)zones.site[i], CHANGE_ZONE, zones.reentrant[i]};
    return count;
}

static bool make_change(Budget *budget, RunningStats *stats, StatsChange change)
{
    if (should_defer(stats, 1))
        return reserve_backlog(budget, stats, 1) && vec_push(budget, &stats->backlog, change);
    return running_stats_settle(budget, stats) && apply(budget, &stats->base, change);
}

bool running_stats_end(Budget *budget, RunningStats *stats, uint32_t site, int64_t dur,
                       int64_t self, bool reentrant)
{
    return make_change(budget, stats, (StatsChange){dur, self, site, CHANGE_END, reentrant});
}

bool running_stats_add_self(Budget *budget, RunningStats *stats, uint32_t site, int64_t ns)
{
    return make_change(budget, stats, (StatsChange){0, ns, site, CHANGE_SELF});
}

bool running_stats_share(Budget *budget, RunningStats *stats, RunningStats *snapshot)
{
    if (!is_held(stats) && !running_stats_settle(budget, stats))
        return false;
    snapshot->applied = stats->applied;
    snapshot->base.wraps = stats->base.wraps;
    return loan_make(budget, &stats->sites_loan, &stats->base.sites, &snapshot->sites_loan,
                     &snapshot->base.sites) &&
           loan_make(budget, &stats->buckets_loan, &stats->base.buckets, &snapshot->buckets_loan,
                     &snapshot->base.buckets) &&
           loan_make(budget, &stats->backlog_loan, &stats->backlog, &snapshot->backlog_loan,
                     &snapshot->backlog);
}

void running_stats_release(RunningStats *stats)
{
    loan_release(stats->sites_loan);
    loan_release(stats->buckets_loan);
    loan_release(stats->backlog_loan);
}

const ZoneStats *running_stats_read(Budget *budget, const RunningStats *stats)
{
    if (stats->backlog.count == 0)
        return &stats->base;
    if (stats->current)
        return stats->current;
    ZoneStats *copy = mem_zeroed(budget, 1, sizeof *copy), *earlier = NULL;
    if (!copy)
        return NULL;
    bool done = zone_stats_append(budget, copy, &stats->base);
    for (size_t i = stats->applied; done && i < stats->backlog.count; i++)
        done = apply(budget, copy, stats->backlog.items[i]);
    /* Another reader of the same snapshot may have been quicker. */
    if (done && atomic_compare_exchange_strong(&((RunningStats *)stats)->current, &earlier, copy))
        return copy;
    zone_stats_free(copy);
    mem_free(copy);
    return earlier;
}
