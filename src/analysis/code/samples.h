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

/* Samples that have no times cannot be selected by a zone or a range. */
bool samples_can_be_filtered(const Scope *scope, bool by_zone);
/* Fails unless they can. */
bool samples_count(CodeIndex *index, const SampleQuestion *question, SampleCounts *counts);

/* Counts `threads` again, over only the call stacks that still have a count in `by_callstack`. */
bool samples_recount_threads(const Scope *scope, SampleCounts *counts);

enum { ZONE_PROBES = 32 };

/* The innermost zones at some of a set of samples, evenly spread. Start one with `samples` set. */
typedef struct {
    int64_t samples, to_skip;
    const char *zones[ZONE_PROBES]; /* NULL outside any zone */
    size_t count;
} ZonePoll;

/* Each counted sample goes to the poll of its call stack, which may be NULL. */
bool samples_poll_zones(const Scope *scope, const SampleCounts *counts,
                        ZonePoll *const *by_callstack);
/* The zone that has two thirds of a poll, or NULL. */
const char *zone_poll_winner(const ZonePoll *poll);

#endif
