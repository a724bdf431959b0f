#include "analysis/waits/reasons.h"

#include "analysis/code/stacks.h"

#define X(constant, name, phrase, ending) {name, phrase, ending},
static const struct {
    const char *name, *phrase;
    WaitEnding ending;
} reasons[] = {WAIT_REASONS(X)};
#undef X

const char *wait_reason_name(WaitReason reason)
{
    return reasons[reason].name;
}

const char *wait_reason_phrase(WaitReason reason)
{
    return reasons[reason].phrase;
}

WaitEnding wait_reason_ending(WaitReason reason)
{
    return reasons[reason].ending;
}

const char *switch_state_name(int64_t state)
{
    static const char *const names[] = {
        "initialized",
        [WINDOWS_READY] = "ready",
        [WINDOWS_RUNNING] = "running",
        [WINDOWS_STANDBY] = "next to run",
        [WINDOWS_TERMINATED] = "exited",
        [WINDOWS_WAITING] = "waiting",
        [WINDOWS_TRANSITION] = "stack paged out",
        [WINDOWS_DEFERRED_READY] = "ready",
        [LINUX_UNINTERRUPTIBLE] = "uninterruptible",
        [LINUX_IDLE] = "idle",
        [LINUX_RUNNABLE] = "ready",
        [LINUX_SLEEPING] = "waiting",
        [LINUX_STOPPED] = "stopped",
        [LINUX_TRACED] = "stopped by a debugger",
        [LINUX_PAGING] = "paging",
        [LINUX_DEAD] = "exited",
        [LINUX_ZOMBIE] = "exited",
        [LINUX_PARKED] = "parked",
    };
    return (uint64_t)state < COUNT_OF(names) ? names[state] : NULL;
}

/* By the numbers of Windows' KWAIT_REASON. From 7 on, the first seven come again for user mode. */
static const struct {
    const char *name;
    WaitReason reason;
} windows_reasons[] = {
    {"kernel object or I/O", WAIT_UNEXPLAINED},
    {"free page", WAIT_PAGING},
    {"page in", WAIT_PAGING},
    {"pool allocation", WAIT_KERNEL},
    {"sleep", WAIT_SLEEP},
    {"suspended", WAIT_STOPPED},
    {"object", WAIT_FUTEX},
    {"kernel object or I/O", WAIT_UNEXPLAINED},
    {"free page", WAIT_PAGING},
    {"page in", WAIT_PAGING},
    [10] = {"pool allocation", WAIT_KERNEL},
    {"sleep", WAIT_SLEEP},
    {"suspended", WAIT_STOPPED},
    {"window message", WAIT_POLL},
    {"event pair", WAIT_CONDITION},
    {"completion queue", WAIT_POLL},
    {"local call", WAIT_PROCESS},
    {"reply to a local call", WAIT_PROCESS},
    {"virtual memory", WAIT_PAGING},
    {"page out", WAIT_PAGING},
    [20] = {"rendezvous", WAIT_KERNEL},
    {"keyed event", WAIT_FUTEX},
    {"terminated", WAIT_STOPPED},
    {"process swapped in", WAIT_PAGING},
    {"CPU rate limit", WAIT_STOPPED},
    {"callout stack", WAIT_KERNEL},
    {"kernel", WAIT_KERNEL},
    {"kernel resource", WAIT_KERNEL_LOCK},
    {"push lock", WAIT_KERNEL_LOCK},
    {"mutex", WAIT_KERNEL_LOCK},
    [30] = {"time slice ended", WAIT_UNEXPLAINED},
    {"dispatch interrupt", WAIT_UNEXPLAINED},
    {"preempted", WAIT_UNEXPLAINED},
    {"yielded", WAIT_YIELDED},
    {"fast mutex", WAIT_KERNEL_LOCK},
    {"guarded mutex", WAIT_KERNEL_LOCK},
    {"rundown", WAIT_KERNEL},
    {"lock or condition", WAIT_FUTEX},
    {"preempted", WAIT_UNEXPLAINED},
    {"physical fault", WAIT_PAGING},
    [40] = {"I/O ring", WAIT_POLL},
    {"MDL cache", WAIT_KERNEL},
    {"RCU", WAIT_KERNEL},
};

const char *switch_reason_name(int64_t reason)
{
    return (uint64_t)reason < COUNT_OF(windows_reasons) ? windows_reasons[reason].name : NULL;
}

static WaitReason windows_reason(int64_t reason)
{
    return (uint64_t)reason < COUNT_OF(windows_reasons) ? windows_reasons[reason].reason
                                                        : WAIT_UNEXPLAINED;
}

typedef struct {
    const char *part; /* of a function's name */
    WaitReason reason;
} Clue;

/* In the kernel, where the innermost function with a clue decides. */
static const Clue kernel_clues[] = {
    {"nanosleep", WAIT_SLEEP},
    {"KeDelayExecution", WAIT_SLEEP},
    {"futex_lock_pi", WAIT_LOCK},
    {"futex", WAIT_FUTEX},
    {"io_schedule", WAIT_DISK},
    {"jbd2_", WAIT_DISK},
    {"fsync", WAIT_DISK},
    {"sync_file", WAIT_DISK},
    {"blk_", WAIT_DISK},
    {"submit_bio", WAIT_DISK},
    {"balance_dirty", WAIT_DISK},
    {"rwsem_down", WAIT_KERNEL_LOCK},
    {"__mutex_lock", WAIT_KERNEL_LOCK},
    {"flock", WAIT_LOCK},
    {"fcntl_setlk", WAIT_LOCK},
    {"pipe_", WAIT_PIPE},
    {"eventfd_", WAIT_CONDITION},
    {"timerfd_", WAIT_SLEEP},
    {"semtimedop", WAIT_CONDITION},
    {"poll", WAIT_POLL},
    {"do_select", WAIT_POLL},
    {"io_cqring_wait", WAIT_POLL},
    {"sock", WAIT_SOCKET},
    {"sk_wait", WAIT_SOCKET},
    {"unix_", WAIT_SOCKET},
    {"inet_", WAIT_SOCKET},
    {"do_wait", WAIT_PROCESS},
    {"kernel_wait", WAIT_PROCESS},
    {"vfork", WAIT_PROCESS},
    {"page_fault", WAIT_PAGING},
    {"sched_yield", WAIT_YIELDED},
};

/* In the library function that called the kernel. Its callers tell nothing: a return address can
 * resolve to the inlined calls of the next statement. */
static const Clue library_clues[] = {
    {"lll_lock", WAIT_LOCK},
    {"pthread_mutex_", WAIT_LOCK},
    {"pthread_rwlock_", WAIT_LOCK},
    {"lock_contended", WAIT_LOCK},
    {"lock_slow", WAIT_LOCK},
    {"pthread_cond_", WAIT_CONDITION},
    {"futex_abstimed_wait", WAIT_FUTEX}, /* glibc's reader-writer locks wait here too */
    {"_M_futex_wait", WAIT_CONDITION},
    {"sem_wait", WAIT_CONDITION},
    {"pthread_barrier", WAIT_CONDITION},
    {"pthread_join", WAIT_CONDITION},
    {"Condvar", WAIT_CONDITION},
    {"nanosleep", WAIT_SLEEP},
    {"DelayExecution", WAIT_SLEEP},
    {"SleepConditionVariable", WAIT_CONDITION},
    {"CriticalSection", WAIT_LOCK},
    {"AcquireSRWLock", WAIT_LOCK},
};

static WaitReason find_clue(const char *function, const Clue *clues, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(function, clues[i].part))
            return clues[i].reason;
    return WAIT_UNEXPLAINED;
}

StackVerdict wait_stack_verdict(const Trace *trace, uint32_t callstack)
{
    enum { LIBRARY_CALLS = 3 };
    StackVerdict verdict = {WAIT_UNEXPLAINED};
    int calls = 0;
    for (StackWalk walk = stack_walk(trace, callstack);
         calls < LIBRARY_CALLS && stack_next(&walk);) {
        const char *function = walk.frame.function;
        bool in_kernel = (int64_t)walk.frame.address < 0;
        if (in_kernel && function) {
            verdict.is_timer_interrupt |= strstr(function, "timer_interrupt") != NULL;
            if (verdict.reason == WAIT_UNEXPLAINED)
                verdict.reason = find_clue(function, kernel_clues, COUNT_OF(kernel_clues));
        } else if (function && (calls == 0 || !walk.frame.is_inlined) &&
                   (verdict.reason == WAIT_UNEXPLAINED || verdict.reason == WAIT_FUTEX)) {
            WaitReason found = find_clue(function, library_clues, COUNT_OF(library_clues));
            verdict.reason = found != WAIT_UNEXPLAINED ? found : verdict.reason;
        }
        calls += !in_kernel && !walk.frame.is_inlined;
    }
    return verdict;
}

WaitReason blocking_reason(int64_t state, int64_t reason, WaitReason by_stack)
{
    if (state == LINUX_STOPPED || state == LINUX_TRACED)
        return WAIT_STOPPED;
    if (by_stack != WAIT_UNEXPLAINED && by_stack != WAIT_YIELDED)
        return by_stack;
    if (state == LINUX_UNINTERRUPTIBLE)
        return WAIT_KERNEL;
    if (state == LINUX_PAGING || state == WINDOWS_TRANSITION)
        return WAIT_PAGING;
    return state == WINDOWS_WAITING ? windows_reason(reason) : WAIT_UNEXPLAINED;
}

WaitReason preemption_reason(int64_t reason, WaitReason by_stack)
{
    bool yielded = by_stack == WAIT_YIELDED || windows_reason(reason) == WAIT_YIELDED;
    return yielded ? WAIT_YIELDED : WAIT_PREEMPTED;
}
