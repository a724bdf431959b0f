/* What is kept of one run in order to compare it with others. It is plain data that needs no trace,
 * so it can be stored and read back. Every figure is a double, and NaN where it is unknown or does
 * not apply. docs/compare.md has the methods. */
#ifndef ANALYSIS_COMPARE_SUMMARY_H
#define ANALYSIS_COMPARE_SUMMARY_H

#include "base/vec.h"

/* Stored summaries hold these numbers, so add new subjects at the end. */
typedef enum {
    SUBJECT_ZONES,
    SUBJECT_GPU_ZONES,
    SUBJECT_FUNCTIONS, /* by the samples taken in their own code */
    SUBJECT_FRAMES,    /* an item is a frame set */
    SUBJECT_MEMORY,    /* an item is a pool */
    SUBJECT_COUNT
} Subject;

#define SUBJECT_CHOICES "zones|gpu_zones|functions|frames|memory"
enum { ALL_SUBJECTS = (1 << SUBJECT_COUNT) - 1 };

/* The CPU clock stops while a thread waits for a CPU. It runs while the thread is blocked. */
typedef enum { WALL_CLOCK, CPU_CLOCK, RUN_CLOCK_COUNT } RunClock;

/* The self times of an item's calls on one clock, in nanoseconds. The mean is total / count, give
 * or take mean_reach at 99% confidence. The percentiles' bounds are at 95%. */
#define CALL_TIME_FIELDS(X) \
    X(total) \
    X(longest) \
    X(mean_reach) \
    X(median) \
    X(median_low) \
    X(median_high) \
    X(p10) \
    X(p10_low) \
    X(p10_high) \
    X(p2) \
    X(p90) \
    X(outliers) /* the share of the calls that took over three times the median */

#define ITEM_FIELDS(X) \
    X(count)       /* of calls, samples, frames or allocations */ \
    X(blocked_ns)  /* of the total */ \
    X(held_up_ns)  /* of that, the most that other threads' waits for a CPU can explain */ \
    X(not_idle_ns) /* of blocked_ns, what cannot be idling for want of work */ \
    X(allocated_bytes) \
    X(peak_bytes) \
    X(unfreed_bytes) \
    X(threads) /* 1 if one thread used the pool, 2 if several did */

#define RUN_FIELDS(X) \
    X(frames)       /* of the main set; 0 if there are too few to measure work by */ \
    X(has_switches) /* 1 if the CPU clock is known, else 0 */ \
    X(zones_share)  /* the busiest thread's share of all time in zones */ \
    X(gpu_share)    /* likewise for GPU queues */ \
    X(samples_share) \
    X(runnable_share) /* of the time in zones, what went on waiting for a CPU */ \
    X(machine_load)   /* the share of the machine's CPUs in use, from 0 to 1 */ \
    X(witness_ns)     /* the time in zones that are steady enough to show a preemption */ \
    X(stalls)         /* how many of their calls show one */ \
    X(stall_ns)       /* the time that those lost */ \
    X(longest_stall_ns)

#define DOUBLE_FIELD(name) double name;

typedef struct {
    CALL_TIME_FIELDS(DOUBLE_FIELD)
} CallTimes;

/* Items of different runs are the same if the first four members are. */
typedef struct {
    Subject subject;
    const char *name, *function, *text; /* borrowed; the last two may be NULL */
    ITEM_FIELDS(DOUBLE_FIELD)
    CallTimes times[RUN_CLOCK_COUNT]; /* a function has only `total`, on the wall clock */
} RunItem;

typedef struct {
    RUN_FIELDS(DOUBLE_FIELD)
    VEC(RunItem) items; /* each has a count above 0 */
} RunSummary;

typedef VEC(RunSummary) RunSummaries;

#undef DOUBLE_FIELD

#endif
