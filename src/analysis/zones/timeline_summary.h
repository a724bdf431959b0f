/* One thread's zones in a time range, summed up to the size of a pixel. The cost follows the number
 * of pixels and not the number of zones. No locking. */
#ifndef ANALYSIS_ZONES_TIMELINE_SUMMARY_H
#define ANALYSIS_ZONES_TIMELINE_SUMMARY_H

#include "store/zones.h"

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

/* Includes the zones that began earlier and reach into the range. False when out of memory. */
bool timeline_summary_build(Budget *budget, const Table *zones, TimeRange range, int64_t pixel_ns,
                            uint32_t max_depth, TimelineSummary *summary);

#endif
