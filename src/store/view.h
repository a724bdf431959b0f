/* Views: traces that share the events of others. A snapshot is a view of one trace, and a group a
 * view of several. Making one copies the small arrays and no events: its tables renumber and shift
 * values as they are read. A view keeps its sources alive. */
#ifndef STORE_VIEW_H
#define STORE_VIEW_H

#include "store/trace.h"

typedef struct {
    Trace *trace;
    int64_t offset; /* added to all its times */
    /* Optional: Thread.number for each of its threads, so that zone ids hold still while earlier
     * members gain threads. */
    const uint32_t *thread_numbers;
} ViewMember;

/* The processes keep the members' order. NULL when out of memory. */
Trace *view_join(Budget *parent, const ViewMember *members, size_t count);

/* For its writer: a view of a trace that is still being written, with the rules of writing. */
Trace *view_of_unfinished(Budget *parent, Trace *trace);

#endif
