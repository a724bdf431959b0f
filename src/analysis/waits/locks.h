/* How long threads waited for and held each instrumented lock, and which thread blocked which. It
 * replays the lock's events. Read-only on the trace; results live in the scope's budget.
 *
 * A wait or hold counts if it begins in the scope's range, on one of its threads. One that never
 * ends lasts until its process's last event. Taking a lock again while holding it is one hold. */
#ifndef ANALYSIS_WAITS_LOCKS_H
#define ANALYSIS_WAITS_LOCKS_H

#include "analysis/scope.h"

/* One wait or one hold. */
typedef struct {
    int64_t ts, dur;
    size_t thread;
} LockSpell;

typedef struct {
    size_t lock;
    int64_t acquisitions;
    int64_t wait_ns;               /* of all waits, also for a free lock */
    int64_t contended, blocked_ns; /* the waits during which another thread held it */
    int64_t hold_ns, shared_hold_ns;
    int64_t unfinished_waits;
    int64_t last_holder; /* a thread that never let go, or ABSENT */
    LockSpell longest_wait, longest_hold, longest_unfinished_wait; /* `dur` is 0 for none */
} LockStats;

/* The time that one thread waited while another held the lock. */
typedef struct {
    size_t lock, waiter, holder;
    int64_t count, blocked_ns; /* `count` is of holds waited for */
} Blocking;

typedef struct {
    VEC(LockStats) locks;    /* those with something counted, most blocked time first */
    VEC(Blocking) blockings; /* longest first */
} LockReport;

/* `wanted` is by index of lock, or NULL for all. */
bool locks_measure(const Scope *scope, const bool *wanted, LockReport *report);

/* A stretch in which one thread waited for a lock that another held. */
typedef struct {
    int64_t ts, end;
    uint32_t waiter, holder, lock;
} LockWait;

typedef VEC(LockWait) LockWaits; /* by waiter, then by time */

/* Finds those that overlap a range, on any thread of the scope's processes. */
bool lock_waits_find(const Scope *scope, TimeRange range, LockWaits *waits);
/* The thread's first wait that ends after `ts`, or NULL. */
const LockWait *lock_wait_from(const LockWaits *waits, size_t thread, int64_t ts);

#endif
