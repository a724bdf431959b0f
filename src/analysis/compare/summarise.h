/* Makes the summaries of the runs in a trace. Read-only on the trace. Summaries live in the scope's
 * budget, and borrow names from it and from the trace. */
#ifndef ANALYSIS_COMPARE_SUMMARISE_H
#define ANALYSIS_COMPARE_SUMMARISE_H

#include "analysis/compare/summary.h"
#include "analysis/scope.h"

typedef struct {
    unsigned subjects; /* a bit for each Subject */
    bool by_name;      /* zones go by the name given at run time, and not by their site's */
    bool by_text;      /* zones with different texts are different items */
    /* By process: the number of its run, which never falls. NULL if all are one run. */
    const size_t *run_of_process;
} SummaryOptions;

/* Appends a summary for each run that has a process in the scope. */
bool runs_summarise(const Scope *scope, const SummaryOptions *options, RunSummaries *runs);

#endif
