/* Comparing two traces by all that they hold, however they number their strings, sites, threads and
 * call stacks. Left out: the version and timer delay, which belong to a file's format. */
#ifndef SUPPORT_TRACE_TEXT_H
#define SUPPORT_TRACE_TEXT_H

#include "store/trace.h"

/* One line for each thing and event of a trace with one process, sorted, in test_budget. */
char *trace_text(const Trace *described);
/* Fails with the first line that differs. */
void assert_same_trace(const Trace *got, const Trace *wanted);

#endif
