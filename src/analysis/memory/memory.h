/* Allocations: totals and the peak of each pool, and groups by call stack. Only those made in the
 * scope's range, by its threads, count. Read-only; results live in the scope's budget. */
#ifndef ANALYSIS_MEMORY_MEMORY_H
#define ANALYSIS_MEMORY_MEMORY_H

#include "analysis/scope.h"

typedef struct {
    size_t pool;
    int64_t count, bytes;
    int64_t unfreed_count, unfreed_bytes;
    int64_t peak_bytes, peak_ts; /* `peak_ts` is when it was first reached */
    int64_t first_ts, last_ts;
} PoolStats;

/* The allocations of one pool with one call stack, or with none and from one thread. */
typedef struct {
    size_t pool;
    uint32_t callstack;
    int64_t count, bytes;
    int64_t first_ts, last_ts;
    int64_t largest_bytes, largest_ts, largest_thread; /* the thread may be ABSENT */
} AllocationGroup;

static inline void allocation_group_add(AllocationGroup *group, int64_t ts, int64_t size,
                                        int64_t thread, uint32_t callstack)
{
    group->count++;
    group->bytes += size;
    group->first_ts = ts < group->first_ts ? ts : group->first_ts;
    group->last_ts = ts > group->last_ts ? ts : group->last_ts;
    if (size > group->largest_bytes) {
        group->callstack = callstack;
        group->largest_bytes = size;
        group->largest_ts = ts;
        group->largest_thread = thread;
    }
}

typedef enum { GROUP_UNFREED, GROUP_AT_PEAK, GROUP_ALL } GroupedAllocations;

typedef struct {
    VEC(PoolStats) pools;        /* that have allocations in scope, most unfreed bytes first */
    VEC(AllocationGroup) groups; /* most bytes first */
} MemoryReport;

typedef struct {
    const bool *pools; /* by index; NULL for all */
    GroupedAllocations grouped;
    bool skips_peak; /* leaves out the peak, the slowest figure; not with GROUP_AT_PEAK */
} MemoryQuestion;

bool memory_measure(const Scope *scope, const MemoryQuestion *question, MemoryReport *report);

/* The name of the zone in which the group's largest allocation was made, or NULL. */
const char *allocation_group_zone(const Trace *trace, const AllocationGroup *group);

#endif
