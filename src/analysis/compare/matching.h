/* Lines up the items of several runs, and finds how much work each run did. It needs no trace. All
 * memory is the budget's, and the summaries are borrowed. No locking. */
#ifndef ANALYSIS_COMPARE_MATCHING_H
#define ANALYSIS_COMPARE_MATCHING_H

#include "analysis/compare/disturbance.h"

typedef enum { BASE_SIDE, NEW_SIDE, SIDE_COUNT } Side;

typedef struct {
    const RunItem *item; /* in the first run that has it, for its names */
    /* By side, then by run. NULL where a run lacks it. */
    const RunItem **of_run[SIDE_COUNT];
    size_t runs[SIDE_COUNT]; /* how many have it */
} Match;

typedef struct {
    RunSummaries sides[SIDE_COUNT]; /* each has at least one run */
    VEC(Match) matches;
    double *work[SIDE_COUNT]; /* by run, as a multiple of the mean run's on the new side */
    double work_ratio;        /* of the new side to the base */
    bool work_is_frames;      /* else it is the typical ratio of calls or samples */
} Matching;

/* Start with `sides` set and the rest zeroed. Returns false when out of memory. */
bool runs_match(Budget *budget, Matching *matching);

static inline bool match_is_on_both_sides(const Match *match)
{
    return match->runs[BASE_SIDE] && match->runs[NEW_SIDE];
}

/* The mean of what grows with a run's length: a function's sampled time, else the item's count. */
double match_mean_amount(const Matching *matching, const Match *match, Side side);

#endif
