/* Counts the samples in a scope by call stack, without those that Tracy itself spent, and if asked
 * only those taken inside a zone. Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_CODE_SAMPLES_H
#define ANALYSIS_CODE_SAMPLES_H

#include "analysis/code/code_index.h"

typedef struct {
    const char *zone;   /* as in zones/pick.h; its children count too. NULL for anywhere */
    bool keep_profiler; /* else Tracy's own threads and code are left out */
} SampleQuestion;

typedef struct {
    size_t thread;
    int64_t samples; /* those that count; for a hidden thread, those that were left out */
    bool is_hidden;  /* as one of the profiler's own */
} SampledThread;

typedef VEC(SampledThread) SampledThreads;

typedef struct {
    int64_t *by_callstack;
    int64_t total;
    int64_t profiler_samples; /* left out of the above */
    SampledThreads threads;   /* most samples first */

    bool keep_profiler;
    bool **in_zone; /* by thread and sample; NULL without a zone, and for a thread with none */
} SampleCounts;

/* Fails if a zone or a range is asked of samples that have no times. */
bool samples_count(CodeIndex *index, const SampleQuestion *question, SampleCounts *counts);

/* Counts `threads` again, over only the call stacks that still have a count in `by_callstack`. */
bool samples_recount_threads(const Scope *scope, SampleCounts *counts);

#endif
