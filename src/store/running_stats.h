/* The statistics by site that a trace keeps up as zones arrive, shared with its snapshots.
 *
 * While a snapshot holds them they must not change, so the writer puts its changes in a backlog,
 * and applies that once the snapshot has gone. If the backlog grows large first, the writer goes on
 * with a copy. A snapshot that is taken meanwhile shares the backlog too, and applies it to a copy
 * of its own only if it is asked for statistics.
 *
 * Any thread may call running_stats_read on those of a snapshot or a finished trace. The other
 * functions are the writer's; they fail when out of memory, and have then changed nothing. */
#ifndef STORE_RUNNING_STATS_H
#define STORE_RUNNING_STATS_H

#include "store/loan.h"
#include "store/stats.h"

typedef struct {
    int64_t dur, self;
    uint32_t site;
    uint8_t kind;
    bool reentrant;
} StatsChange;

typedef struct {
    ZoneStats base;
    VEC(StatsChange) backlog;
    size_t applied; /* of the backlog, if memory ran out halfway */
    Loan *sites_loan, *buckets_loan, *backlog_loan;
    ZoneStats *_Atomic current; /* a snapshot's: `base` with the backlog applied, once asked for */
} RunningStats;

/* Makes room for this many sites in all. */
bool running_stats_cover(Budget *budget, RunningStats *stats, size_t sites);
/* As zone_stats_add_many. */
size_t running_stats_add(Budget *budget, RunningStats *stats, ZoneColumns zones, size_t count);
/* For a zone that was added as open. */
bool running_stats_end(Budget *budget, RunningStats *stats, uint32_t site, int64_t dur,
                       int64_t self, bool reentrant);
bool running_stats_add_self(Budget *budget, RunningStats *stats, uint32_t site, int64_t ns);
/* Applies the backlog now. */
bool running_stats_settle(Budget *budget, RunningStats *stats);

/* Fills in the zeroed `snapshot`. `budget` is the writer's. */
bool running_stats_share(Budget *budget, RunningStats *stats, RunningStats *snapshot);
void running_stats_release(RunningStats *stats);

/* NULL when out of memory. A copy is made in `budget`, and goes when that does. */
const ZoneStats *running_stats_read(Budget *budget, const RunningStats *stats);

#endif
