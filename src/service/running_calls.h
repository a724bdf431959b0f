/* The work under way that can be asked for again, and so gives way when a live capture needs the
 * memory. Thread-safe. A RunningCall belongs to the thread that enters it. */
#ifndef SERVICE_RUNNING_CALLS_H
#define SERVICE_RUNNING_CALLS_H

#include "base/progress.h"
#include "service/instance.h"

typedef struct RunningCall {
    Progress *progress; /* NULL once it is closing */
    Budget *budget;
    size_t held_bytes, held_ended_bytes; /* in the instances that it keeps from eviction */
    bool gave_way;
    struct RunningCall *next;
} RunningCall;

typedef struct RunningCalls RunningCalls;

RunningCalls *running_calls_new(void);
void running_calls_free(RunningCalls *calls); /* accepts NULL */

void running_call_enter(RunningCalls *calls, RunningCall *call, Progress *progress, Budget *budget);
/* Tells of an instance that the call of this thread holds, if there is such a call. */
void running_call_holds(RunningCalls *calls, const Instance *instance);
/* Comes before the call frees anything. If it was cancelled to give way, `failure` is made to say
 * so; that is NULL for a call that succeeded. */
void running_call_close(RunningCalls *calls, RunningCall *call, Error *failure);
/* Comes after it has let go of its memory and instances. */
void running_call_leave(RunningCalls *calls, RunningCall *call);

/* Cancels the call that holds the most, and waits a few seconds for it to leave. With `only_ended`,
 * only the ended captures that it holds count. Returns whether there was one. */
bool running_calls_give_way(RunningCalls *calls, bool only_ended);

/* The error of work that was cancelled for this reason. */
void explain_giving_way(Error *error);

#endif
