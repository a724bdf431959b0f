/* Tells a wait within a job from idling between jobs, by how deep in its zones a thread waits.
 * Plain values, with no locking. */
#ifndef ANALYSIS_WAITS_WAIT_DEPTHS_H
#define ANALYSIS_WAITS_WAIT_DEPTHS_H

#include "store/trace.h"

#include <sys/param.h>

enum { WAIT_DEPTHS = 8, FEWEST_TO_IDLE = 4 };

/* A thread's waits, by their wait_depth. */
typedef struct {
    size_t counts[WAIT_DEPTHS];
} WaitDepths;

/* The number of zones around a wait, up to a limit. `row` is the innermost, or NO_ROW. */
static inline size_t wait_depth(const Table *zones, uint64_t row)
{
    return row == NO_ROW ? 0 : MIN(1 + (size_t)table_get(zones, row, ZONE_DEPTH), WAIT_DEPTHS - 1);
}

/* Whether the thread regularly waits further out, and so has a job in hand at this depth. */
static inline bool idles_further_out(const WaitDepths *waits, size_t depth)
{
    size_t further_out = 0;
    for (size_t i = 0; i < depth; i++)
        further_out += waits->counts[i];
    return further_out >= MAX(waits->counts[depth] / 2, FEWEST_TO_IDLE);
}

#endif
