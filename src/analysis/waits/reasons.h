/* Why a thread left its CPU, in words: from the state and reason that Linux or Windows gave, and
 * from the call stack taken at that moment. Constant data only. */
#ifndef ANALYSIS_WAITS_REASONS_H
#define ANALYSIS_WAITS_REASONS_H

#include "store/trace.h"

/* Values of SWITCH_STATE: Windows' own below 100, and from there Tracy's numbers for Linux. */
enum {
    WINDOWS_READY = 1,
    WINDOWS_RUNNING = 2,
    WINDOWS_STANDBY = 3,
    WINDOWS_TERMINATED = 4,
    WINDOWS_WAITING = 5,
    WINDOWS_TRANSITION = 6,
    WINDOWS_DEFERRED_READY = 7,
    LINUX_UNINTERRUPTIBLE = 101,
    LINUX_IDLE = 102,
    LINUX_RUNNABLE = 103,
    LINUX_SLEEPING = 104,
    LINUX_STOPPED = 105,
    LINUX_TRACED = 106,
    LINUX_PAGING = 107,
    LINUX_DEAD = 108,
    LINUX_ZOMBIE = 109,
    LINUX_PARKED = 110,
};

static inline bool switch_was_preemption(int64_t state)
{
    return state == LINUX_RUNNABLE || (state >= WINDOWS_READY && state <= WINDOWS_STANDBY) ||
           state == WINDOWS_DEFERRED_READY;
}

static inline bool switch_was_exit(int64_t state)
{
    return state == LINUX_DEAD || state == LINUX_ZOMBIE || state == WINDOWS_TERMINATED;
}

/* NULL for a number that has no name. */
const char *switch_state_name(int64_t state);
const char *switch_reason_name(int64_t reason); /* only Windows gives reasons */

/* What can end a wait. */
typedef enum {
    ENDED_BY_THREAD,
    ENDED_BY_EITHER, /* a thread, a timeout or a device */
    ENDED_BY_INTERRUPT
} WaitEnding;

/* Constant, public name, how a sentence puts it, and what ends it. */
#define WAIT_REASONS(X) \
    X(WAIT_UNEXPLAINED, NULL, "blocked", ENDED_BY_EITHER) \
    X(WAIT_LOCK, "lock", "blocked on a lock", ENDED_BY_THREAD) \
    X(WAIT_CONDITION, "condition", "waiting to be signalled", ENDED_BY_EITHER) \
    X(WAIT_FUTEX, "lock or condition", "waiting for a lock or a signal", ENDED_BY_EITHER) \
    X(WAIT_SLEEP, "sleep", "asleep", ENDED_BY_INTERRUPT) \
    X(WAIT_DISK, "disk", "waiting for the disk", ENDED_BY_INTERRUPT) \
    X(WAIT_PAGING, "paging", "waiting for a page of memory", ENDED_BY_INTERRUPT) \
    X(WAIT_KERNEL_LOCK, "kernel lock", "blocked on a lock in the kernel", ENDED_BY_THREAD) \
    X(WAIT_KERNEL, "kernel", "waiting in the kernel", ENDED_BY_INTERRUPT) \
    X(WAIT_PIPE, "pipe", "waiting on a pipe", ENDED_BY_THREAD) \
    X(WAIT_SOCKET, "socket", "waiting on a socket", ENDED_BY_EITHER) \
    X(WAIT_POLL, "poll", "polling for events", ENDED_BY_EITHER) \
    X(WAIT_PROCESS, "process", "waiting for another process", ENDED_BY_THREAD) \
    X(WAIT_STOPPED, "stopped", "stopped", ENDED_BY_INTERRUPT) \
    X(WAIT_FIBER, "fiber switched out", "switched out", ENDED_BY_INTERRUPT) \
    X(WAIT_PREEMPTED, "preempted", "preempted", ENDED_BY_INTERRUPT) \
    X(WAIT_YIELDED, "yielded", "yielding its CPU", ENDED_BY_INTERRUPT) \
    X(WAIT_WOKEN, "woken", "waiting for a CPU", ENDED_BY_INTERRUPT)

#define X(constant, name, phrase, ending) constant,
typedef enum { WAIT_REASONS(X) WAIT_REASON_COUNT } WaitReason;
#undef X

const char *wait_reason_name(WaitReason reason); /* NULL for WAIT_UNEXPLAINED */
const char *wait_reason_phrase(WaitReason reason);
WaitEnding wait_reason_ending(WaitReason reason);

/* What the call stack of a thread that left its CPU shows. */
typedef struct {
    WaitReason reason;
    bool is_timer_interrupt; /* a timer took the CPU from it */
} StackVerdict;

StackVerdict wait_stack_verdict(const Trace *trace, uint32_t callstack);

/* For a thread that blocked, given SWITCH_STATE, SWITCH_REASON and its call stack's reason. */
WaitReason blocking_reason(int64_t state, int64_t reason, WaitReason by_stack);
/* The same for one that stayed runnable. */
WaitReason preemption_reason(int64_t reason, WaitReason by_stack);

#endif
