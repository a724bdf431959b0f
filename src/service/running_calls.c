#include "service/running_calls.h"

#include "base/clock.h"

/* A call may itself be waiting for the capture that asks it to give way. */
#define PATIENCE (3 * NS_PER_S)
#define LEAST_WORTH_CANCELLING MIB

struct RunningCalls {
    pthread_mutex_t lock; /* guards the rest, and the fields of every call */
    pthread_cond_t one_left;
    RunningCall *first;
};

static _Thread_local RunningCall *entered;

RunningCalls *running_calls_new(void)
{
    RunningCalls *calls = calloc(1, sizeof *calls);
    if (!calls)
        return NULL;
    pthread_mutex_init(&calls->lock, NULL);
    pthread_cond_init(&calls->one_left, NULL);
    return calls;
}

void running_calls_free(RunningCalls *calls)
{
    if (!calls)
        return;
    pthread_cond_destroy(&calls->one_left);
    pthread_mutex_destroy(&calls->lock);
    free(calls);
}

void running_call_enter(RunningCalls *calls, RunningCall *call, Progress *progress, Budget *budget)
{
    pthread_mutex_lock(&calls->lock);
    *call = (RunningCall){progress, budget, .next = calls->first};
    calls->first = entered = call;
    pthread_mutex_unlock(&calls->lock);
}

void running_call_holds(RunningCalls *calls, const Instance *instance)
{
    SourceStatus status;
    instance_status(instance, &status);
    if (!entered || !state_is_final(status.state))
        return;
    pthread_mutex_lock(&calls->lock);
    entered->held_bytes += instance_bytes_to_free(&status, false);
    entered->held_ended_bytes += instance_bytes_to_free(&status, true);
    pthread_mutex_unlock(&calls->lock);
}

void explain_giving_way(Error *error)
{
    error_set(error, ERROR_OUT_OF_MEMORY,
              "this was stopped because a live capture needed the memory. Call again once that "
              "has ended, or raise TRACYD_MEMORY_LIMIT_MB");
}

void running_call_close(RunningCalls *calls, RunningCall *call, Error *failure)
{
    pthread_mutex_lock(&calls->lock);
    call->progress = NULL;
    if (call->gave_way && failure && failure->code == ERROR_CANCELLED)
        explain_giving_way(failure);
    pthread_mutex_unlock(&calls->lock);
}

void running_call_leave(RunningCalls *calls, RunningCall *call)
{
    pthread_mutex_lock(&calls->lock);
    RunningCall **link = &calls->first;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    entered = NULL;
    pthread_cond_broadcast(&calls->one_left);
    pthread_mutex_unlock(&calls->lock);
}

static bool any_is_giving_way(const RunningCalls *calls)
{
    for (const RunningCall *call = calls->first; call; call = call->next)
        if (call->gave_way)
            return true;
    return false;
}

bool running_calls_give_way(RunningCalls *calls, bool only_ended)
{
    pthread_mutex_lock(&calls->lock);
    RunningCall *largest = NULL;
    size_t most = LEAST_WORTH_CANCELLING;
    /* If another capture has just asked, its answer may be enough for both. */
    bool was_asked = any_is_giving_way(calls);
    for (RunningCall *call = calls->first; call && !was_asked; call = call->next) {
        if (!call->progress)
            continue;
        size_t bytes =
            only_ended ? call->held_ended_bytes : call->held_bytes + budget_used(call->budget);
        if (bytes >= most) {
            most = bytes;
            largest = call;
        }
    }
    if (largest) {
        largest->gave_way = true;
        progress_cancel(largest->progress);
    }
    int64_t deadline = clock_now() + PATIENCE;
    while (any_is_giving_way(calls) && clock_wait(&calls->one_left, &calls->lock, deadline)) {
    }
    bool one_left = (largest || was_asked) && !any_is_giving_way(calls);
    pthread_mutex_unlock(&calls->lock);
    return one_left;
}
