/* The self times of zones without the time that their threads waited for a CPU, from context
 * switches. Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_COMPARE_CPU_TIMES_H
#define ANALYSIS_COMPARE_CPU_TIMES_H

#include "analysis/compare/call_times.h"
#include "analysis/compare/zone_kinds.h"
#include "analysis/waits/wakers.h"

typedef struct {
    int64_t blocked_ns;
    int64_t on_others_ns;       /* of that, the waits that another thread of the trace ended */
    int64_t maybe_on_others_ns; /* those that were not for a timer or a device */
    int64_t on_resources_ns;    /* those for a lock, the disk or memory */
    int64_t within_job_ns; /* sleeps in inner zones, and waits further in than the thread idles */
    /* Once for each thread that waited: what all the others lost, and what its wakers can have. */
    int64_t others_runnable_ns, wakers_lost_ns;
    size_t last_waiter; /* 1 + the thread last counted in those */
} BlockedTimes;

typedef struct {
    CallMeter meter;
    BlockedTimes *blocked; /* by kind */
    int64_t total_ns, untraced_ns;
    bool names_wakers;
} CpuTimes;

/* Every zone in the scope must have a kind below `kind_count`. */
bool cpu_times_measure(const Scope *scope, Waits *waits, ZoneKinds *kinds, size_t kind_count,
                       CpuTimes *times);

/* The most of a kind's blocked time that other threads' waits for a CPU can explain. */
int64_t cpu_times_held_up(const CpuTimes *times, size_t kind);

/* Whether the thread is in the scope's processes, has switches and is not the profiler's own. */
bool thread_competes_for_cpu(const Scope *scope, const Schedule *schedule, size_t thread);

#endif
