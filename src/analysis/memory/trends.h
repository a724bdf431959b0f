/* How each place in the program uses memory over time: whether what it holds grows steadily, freed
 * in the end or not, and how much it allocates only to free it soon. Only allocations made in the
 * scope's range, by its threads, count. Read-only; results live in the scope's budget. */
#ifndef ANALYSIS_MEMORY_TRENDS_H
#define ANALYSIS_MEMORY_TRENDS_H

#include "analysis/memory/memory.h"
#include "base/clock.h"

/* Long enough for what lives for one frame or one request. */
#define SHORT_LIFETIME_NS (50 * NS_PER_MS)

/* The allocations of one pool whose call stacks agree from the user's first frame on, or that have
 * none and come from one thread. */
typedef struct {
    AllocationGroup all; /* its call stack is that of the largest allocation */
    int64_t run_ns;      /* the time in which its process was at work, within the scope */

    int64_t short_count, short_bytes, short_lifetimes_ns; /* of the short-lived */

    bool grows;
    int64_t held_bytes;    /* at its last allocation; this and the rate only if it grows */
    int64_t unfreed_bytes; /* of all its allocations */
    double bytes_per_second;
} MemoryTrend;

typedef VEC(MemoryTrend) MemoryTrends;

typedef struct {
    MemoryTrends growing;  /* fastest first */
    MemoryTrends churning; /* those with short-lived allocations, most first */
} MemoryTrendReport;

/* `pools` is by index; NULL for all. */
bool memory_trends(const Scope *scope, const bool *pools, MemoryTrendReport *report);

static inline double trend_churn_per_second(const MemoryTrend *trend)
{
    return (double)trend->short_count * NS_PER_S / (double)trend->run_ns;
}

#endif
