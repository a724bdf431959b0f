/* The part of a trace that a question is about. Plain data; the masks are borrowed. */
#ifndef STORE_FILTER_H
#define STORE_FILTER_H

#include "store/table.h"

typedef struct {
    TimeRange range;       /* an event belongs to it if it begins in it */
    const bool *processes; /* by index; NULL for all */
    const bool *threads;   /* by index; NULL for all. Leaves out the threads of other processes */
    /* `threads` only repeats `processes`, so an event with no thread goes by its process. */
    bool keeps_threadless;
} Filter;

#define NO_FILTER ((Filter){ALL_TIME, NULL, NULL})

static inline bool filter_has_process(const Filter *filter, size_t process)
{
    return !filter->processes || filter->processes[process];
}

static inline bool filter_has_thread(const Filter *filter, int64_t thread)
{
    return !filter->threads ||
           (thread == ABSENT ? filter->keeps_threadless : filter->threads[thread]);
}

static inline bool filter_has_range(const Filter *filter)
{
    return filter->range.from != INT64_MIN || filter->range.to != INT64_MAX;
}

#endif
