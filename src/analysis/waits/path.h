/* The critical path of a stretch of a thread's time: the thread itself, and wherever it is blocked,
 * its waker over just that stretch, and so on. Where context switches name no waker, a wait for an
 * instrumented lock leads to its holder. Read-only on the trace. A PathFinder lives in the scope's
 * budget and is for one caller. */
#ifndef ANALYSIS_WAITS_PATH_H
#define ANALYSIS_WAITS_PATH_H

#include "analysis/waits/locks.h"
#include "analysis/waits/wakers.h"
#include "analysis/zones/labels.h"

/* One thread in one state and zone. In totals, all such steps together. */
typedef struct {
    /* Steps are alike if they agree in these. */
    uint32_t thread, label;
    RunState state;
    WaitReason reason;  /* of a blocked step, as are the next two */
    uint32_t call;      /* see wait_call_id */
    uint32_t process;   /* the thread's */
    int64_t waker_tid;  /* of another program's thread, which cannot be followed; else ABSENT */
    int64_t awaited_by; /* the thread that waits directly for this one, or ABSENT */
    int64_t lock;       /* the instrumented lock that led here, or ABSENT */

    int64_t dur, count;
    /* Of the longest step. */
    int64_t ts, longest_ns;
    uint64_t zone; /* NO_ROW outside all zones */
    uint32_t callstack;
} PathStep;

typedef struct {
    VEC(PathStep) steps;
    bool in_time_order; /* each step by itself, in place of totals */
    size_t most_steps;  /* in time order, the walk stops once it has more than this */
    Map step_of_key;
} Path;

typedef struct {
    const Scope *scope;
    Waits *waits;
    const Labeller *labeller;
    LockWaits lock_waits;        /* may be left empty */
    struct Follower **followers; /* by thread */
    VEC(struct Leg) legs;
    uint64_t steps_taken;
} PathFinder;

bool path_finder_open(const Scope *scope, Waits *waits, const Labeller *labeller,
                      PathFinder *finder);

/* Adds to a path that began zeroed but for its options. The steps add up to the range. */
bool path_follow(PathFinder *finder, size_t thread, TimeRange range, Path *path);
/* Puts totals longest first. Nothing can be added afterwards. */
void path_sort(Path *path);

#endif
