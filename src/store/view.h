/* Views: traces that share the events of others. A snapshot is a view of one trace, and a group a
 * view of several. Neither copies events: a group's tables renumber and shift values as they are
 * read. A group copies sites, call stacks and statistics to renumber them, and a snapshot borrows
 * them. A view keeps its sources alive, and like any trace needs no lock. */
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

/* A snapshot of a trace that is still being written. Only its writer may call this. Unlike
 * builder_snapshot, it lacks the latest texts of open zones and the latest zones' statistics. */
Trace *view_of_unfinished(Budget *parent, Trace *trace);

#endif
