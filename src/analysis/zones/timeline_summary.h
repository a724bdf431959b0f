/* One track's zones in a time range, summed up to the size of a pixel. For a thread the cost
 * follows the number of pixels. A GPU queue is not in order of time, so there it follows the number
 * of zones in the range. No locking. */
#ifndef ANALYSIS_ZONES_TIMELINE_SUMMARY_H
#define ANALYSIS_ZONES_TIMELINE_SUMMARY_H

#include "analysis/zones/track.h"
#include "store/filter.h"

/* A zone that is at least a pixel long or stands alone, or else a crowd of shorter ones. */
typedef struct {
    int64_t ts, dur; /* dur is ABSENT for a zone that never ended; a crowd's is right to a pixel */
    uint64_t row;    /* of the zone, or of a crowd's first */
    uint64_t count;  /* 1, or the zones in the crowd, nested ones included */
    uint32_t depth;
} Piece;

typedef struct {
    VEC(Piece) pieces; /* in order of start */
    uint64_t too_deep; /* zones left out for lying at `max_depth` or below */
} TimelineSummary;

/* Includes the zones that began earlier and reach into the filter's range, which must be bounded.
 * Its threads choose among GPU zones by who launched them. False when out of memory. */
bool timeline_summary_build(Budget *budget, const Track *track, const Filter *filter,
                            int64_t pixel_ns, uint32_t max_depth, TimelineSummary *summary);

#endif
