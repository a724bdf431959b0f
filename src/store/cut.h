/* Cutting a trace down to a part of its time, in place: for a finished trace or a snapshot that
 * nobody else has seen yet. */
#ifndef STORE_CUT_H
#define STORE_CUT_H

#include "store/trace.h"

#define NO_TIME_AT_ALL ((TimeRange){TIME_LIMIT, INT64_MAX})

/* Keeps the events that began in `kept`. What ended after it counts as never ended. Returns false
 * when out of memory, and the trace is then good only for trace_release. */
bool trace_cut(Trace *trace, TimeRange kept);

/* Narrows a range to its last `ns` before `now`, or its own end. 0 leaves it as it is. */
static inline TimeRange keep_last(TimeRange range, int64_t now, int64_t ns)
{
    int64_t from = (now < range.to ? now : range.to) - ns;
    if (ns > 0 && from > 0 && from > range.from)
        range.from = from;
    return range;
}

#endif
