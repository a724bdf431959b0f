/* How waits are put in replies: the figures and sentences that several tools share. No locking. */
#ifndef TOOLS_WAITS_WAIT_WORDS_H
#define TOOLS_WAITS_WAIT_WORDS_H

#include "analysis/frames/frame_thread.h"
#include "analysis/waits/crowding.h"
#include "tools/rows.h"

/* Why nothing tells of running and waiting in the scope, and how to record it. */
const char *no_switches_note(const Scope *scope);

/* ABSENT if the trace does not tell. */
int64_t state_time_or_absent(const Trace *trace, const StateTimes *times, RunState state);
/* Adds the field that says that not every wait was examined. */
void json_estimated(Json *json);

/* Adds cpu_ns, runnable_ns and blocked_ns to the reply, and what there is to tell of the last. */
void json_wait_split(Call *call, const WaitSplit *split);

/* One cell each, null for none. */
void rows_waker(Rows *rows, const Waits *waits, size_t process, SystemThreadId waker);
void rows_wait_call(Rows *rows, const Waits *waits, uint32_t callstack);

/* What is wrong with the waiting in a scope. It must not move, since its parts point at it. */
typedef struct WaitFindings {
    Waits waits;
    WaitReport report;
    ThreadRole *roles; /* by thread; NULL if stalls were not looked for */
    Stalls stalls;
    Crowding crowding;
    /* The row with most runnable time, or NULL where there is too little to matter. */
    const WaitRow *most_queued;
} WaitFindings;

/* Stalls and queues that cost little beside `working_ns` are left out. */
bool wait_findings_make(const Scope *scope, WaitOptions options, int64_t working_ns,
                        WaitFindings *findings);

/* Each appends whole sentences. */
void describe_stall(Buffer *out, const WaitFindings *findings, const Stall *stall);
void describe_crowding(Buffer *out, const WaitFindings *findings);

#endif
