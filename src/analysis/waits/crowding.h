/* Why threads waited for a CPU: who had it meanwhile, and how many wanted one. The figures come
 * from moments spread evenly over the runnable time. Read-only on the trace. */
#ifndef ANALYSIS_WAITS_CROWDING_H
#define ANALYSIS_WAITS_CROWDING_H

#include "analysis/waits/report.h"

typedef enum {
    TAKEN_BY_OWN,      /* a thread of the capture */
    TAKEN_BY_PROFILER, /* one of Tracy's */
    TAKEN_BY_OTHER,    /* another program */
    TAKEN_BY_NOBODY,   /* the CPU was idle: waking up, or held back by a quota */
    TAKER_COUNT
} Taker;

typedef struct {
    int64_t moments; /* 0 if nothing tells */
    int64_t taken[TAKER_COUNT];
    Taker main_taker;
    const char *program; /* the other program that had it most often, or NULL */
    int64_t taken_by_program;
    /* When a thread of the capture had it: the median number of those that were running or
     * runnable, and on how many CPUs they ever ran at such moments. */
    int64_t wanting, cpus;
} Crowding;

bool crowding_measure(const Scope *scope, const WaitReport *report, Crowding *crowding);

#endif
