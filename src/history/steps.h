/* The runs at which one figure moved to a new level and stayed there. It proposes the places, and
 * compare's statistics (readings.h) decide which are real. docs/history.md has the method. A finder
 * belongs to one thread, and its memory is left in its budget. */
#ifndef HISTORY_STEPS_H
#define HISTORY_STEPS_H

#include "analysis/compare/readings.h"
#include "base/vec.h"

typedef struct {
    size_t at;            /* the first reading at the new level */
    size_t before, after; /* how many readings each level lasted */
    Difference difference;
    bool is_real;
} Step;

/* Start one as `{budget, threshold}`. It can be used for any number of series. */
typedef struct {
    Budget *budget;
    double threshold; /* a fraction: 0.1 for 10% */
    VEC(Step) steps;  /* the result, in order */
    VEC(double) numbers;
    VEC(size_t) pending;
} StepFinder;

/* The readings are in the order of their runs, and none is below 0. Fails only for want of memory.
 */
bool steps_find(StepFinder *finder, const Reading *readings, size_t count);

#endif
