/* The inputs that every analysis takes: a trace, the part of it to look at, memory, and where to
 * report progress and errors. Everything is borrowed. Results and scratch memory go to the
 * budget, and are left for its release to free. */
#ifndef ANALYSIS_SCOPE_H
#define ANALYSIS_SCOPE_H

#include "base/progress.h"
#include "store/filter.h"
#include "store/trace.h"

typedef struct {
    const Trace *trace;
    Filter filter;
    Budget *budget;
    Progress *progress; /* may be NULL */
    Error *error;
} Scope;

#define scope_out_of_memory(scope) fail_memory((scope)->error, (scope)->budget)

static inline bool scope_has_thread(const Scope *scope, size_t thread)
{
    return filter_has_process(&scope->filter, scope->trace->threads.items[thread].process) &&
           filter_has_thread(&scope->filter, (int64_t)thread);
}

#endif
