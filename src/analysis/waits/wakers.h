/* What a thread waited for, in what call, and who ended the wait.
 *
 * The waker is the thread that ran on the wake-up's CPU at the wake-up's time. But a timer or a
 * device interrupts whoever happens to run there, so such a wait has no waker; docs/waits.md tells
 * how they are told apart. Read-only on the trace. A Waits lives in the scope's budget, remembers
 * what it has worked out, and is for one caller. */
#ifndef ANALYSIS_WAITS_WAKERS_H
#define ANALYSIS_WAITS_WAKERS_H

#include "analysis/code/code_index.h"
#include "analysis/waits/cpus.h"
#include "analysis/waits/reasons.h"
#include "analysis/waits/states.h"

typedef struct {
    Schedule schedule;
    CpuIndex cpus;
    uint8_t *verdicts; /* by call stack */
    struct WaitCalls *calls;
    uint8_t *has_wakeup_cpus; /* by process */
    uint8_t *has_slices;      /* by thread */
} Waits;

bool waits_open(const Scope *scope, Waits *waits);

/* Whether the capture can name a thread's wakers at all. */
bool waits_tell_wakers(const Waits *waits, size_t thread);

/* Each takes a span as state_at or cached_span gave it, and logarithmic time. */

/* The call stack with which the thread left its CPU; 0 if it is running, or none was taken. */
uint32_t wait_callstack(const Waits *waits, const StateSpan *span);
/* WAIT_UNEXPLAINED if it is running, or nothing tells. */
WaitReason wait_reason(Waits *waits, const StateSpan *span, uint32_t callstack);
/* Nobody unless the span is blocked, and a thread ended it. */
SystemThreadId wait_waker(Waits *waits, const StateSpan *span, WaitReason reason);

/* Where the program's own code called what waited. */
typedef struct {
    const char *function; /* NULL if the stack has no such frame */
    const char *file;     /* NULL if it is not known */
    uint32_t line;
} WaitCall;

WaitCall wait_call(const Waits *waits, uint32_t callstack);
/* A number that stacks with the same call share; 0 for those that have none. */
uint32_t wait_call_id(const Waits *waits, uint32_t callstack);

#endif
