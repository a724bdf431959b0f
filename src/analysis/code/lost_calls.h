/* Where a function that the unwinder missed made its call. The machine code tells which lines can
 * have made it. Of several, it is the one that the function's own samples crowd around, since a
 * call that is made often also spends time just before and after. For one caller; it lives in the
 * budget of the index's scope. */
#ifndef ANALYSIS_CODE_LOST_CALLS_H
#define ANALYSIS_CODE_LOST_CALLS_H

#include "analysis/code/hot_lines.h"

/* Start with `lines` set and the rest zeroed. */
typedef struct {
    HotLines *lines; /* for its index, and the samples by location */
    Map samples;     /* by a missed function, and by that and its callee */
    Map places;      /* by a missed function and its callee: 1 + the location of the call */
    Map by_line;     /* the samples in the function at hand */
    CallSites sites;
} LostCalls;

/* Both take the restored frame at `depth` of the stack that was read last, and fail only for want
 * of memory. Count every such stack before placing any. */
bool lost_calls_count(LostCalls *calls, size_t depth, int64_t samples);
/* Moves the frame to its call, if there is enough to tell which it was. */
bool lost_calls_place(LostCalls *calls, size_t depth);

#endif
