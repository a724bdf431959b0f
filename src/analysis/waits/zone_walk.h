/* Finds a thread's innermost zone at one time after another, which splits its time into self times.
 * A zone that never ended lasts for ever. Read-only on the trace. A walk's memory is its budget's,
 * and it is for one caller. */
#ifndef ANALYSIS_WAITS_ZONE_WALK_H
#define ANALYSIS_WAITS_ZONE_WALK_H

#include "analysis/zones/labels.h"

/* One that never ended runs to its process's last event. */
TimeRange zone_range(const Trace *trace, size_t thread, uint64_t row);

typedef struct {
    int64_t ts, end;
    uint64_t row;   /* NO_ROW outside all zones */
    uint32_t label; /* NO_LABEL there */
} ZoneStretch;

enum { ZONES_AT_ONCE = 128 };

typedef struct {
    ZoneStretch now;
    Track track;
    const Labeller *labeller;
    Budget *budget;
    bool failed; /* memory was refused, so some answers were wrong */

    VEC(ZoneStretch) open; /* outermost first, without those that were open at the last jump */
    bool first_has_parent; /* of `open` */
    uint64_t next_row;
    size_t batch, at, count;
    ZoneStretch ahead[ZONES_AT_ONCE];
} ZoneWalk;

void zone_walk_begin(ZoneWalk *walk, const Scope *scope, const Labeller *labeller, size_t thread);
void zone_walk_move(ZoneWalk *walk, int64_t ts);
void zone_walk_end(ZoneWalk *walk);

/* The zone that is innermost at `ts`, and until when it stays so. Going forward costs constant time
 * for each zone passed, and any jump logarithmic time. */
static inline const ZoneStretch *zone_at(ZoneWalk *walk, int64_t ts)
{
    if (ts < walk->now.ts || ts >= walk->now.end)
        zone_walk_move(walk, ts);
    return &walk->now;
}

#endif
