#include "base/clock.h"
#include "tools/instances/instance_reply.h"

static Instance *hold_live_instance(Call *call)
{
    Instance *instance = call_hold_instance(call, arg_string(call, "instance_id"));
    if (!instance || state_is_connected(instance_state(instance)) ||
        instance_state(instance) == STATE_ENDED)
        return instance;
    error_set(call->error, ERROR_INVALID_ARGUMENT,
              "\"%s\" was loaded from disk, so there is no capture to start or stop. "
              "unload_capture frees it",
              instance->id);
    return NULL;
}

static bool stop_capture(Call *call)
{
    Instance *instance = hold_live_instance(call);
    if (!instance)
        return false;
    bool had_ended = instance_state(instance) == STATE_ENDED;
    instance->kind->stop(instance->source);
    const Trace *trace = call_wait_for(call, instance, STOP_WAIT_S)
                             ? call_hold_trace(call, arg_string(call, "instance_id"))
                             : NULL;
    if (!trace)
        return false;
    reply_instance(call->reply, instance);
    json_bool(call->reply, "changed", !had_ended);
    if (had_ended)
        json_string(call->reply, "note", "it had already ended; its data is still here");
    reply_summary(call->reply, trace);
    return true;
}

const Tool stop_capture_tool = {
    "stop_capture",
    "Stop a live capture",
    "End a live capture or a collection and keep its data. The program goes on running.",
    TOOL_CHANGES_STATE | TOOL_IDEMPOTENT,
    (const Arg[]){ARG_INSTANCE, {0}},
    stop_capture,
};

static bool start_capture(Call *call)
{
    Instance *instance = hold_live_instance(call);
    if (!instance)
        return false;
    SourceStatus status;
    instance_status(instance, &status);
    if (status.state == STATE_ENDED)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"%s\" has ended (%s) and cannot start again; its data can still be queried. "
                    "For a new capture call live_connect, after restarting the program unless it "
                    "was built with TRACY_ON_DEMAND",
                    instance->id, end_reason_name(status.end_reason));

    bool awaited = instance_awaits_start(instance);
    if (awaited)
        instance->kind->start(instance->source);
    int64_t deadline = clock_now() + NS_PER_S;
    while (awaited &&
           (instance_awaits_start(instance) || instance_state(instance) == STATE_WAITING) &&
           clock_now() < deadline)
        clock_sleep(NS_PER_MS);
    reply_instance(call->reply, instance);
    json_bool(call->reply, "changed", awaited);
    if (!awaited)
        json_string(call->reply, "note",
                    status.state == STATE_WAITING
                        ? "it waits only for a program to appear; nothing was changed"
                        : "it was already recording; nothing was changed");
    return true;
}

const Tool start_capture_tool = {
    "start_capture",
    "Start a waiting capture",
    "Begin storing events in an instance that waits for its start_on or start_after_s.",
    TOOL_CHANGES_STATE | TOOL_IDEMPOTENT,
    (const Arg[]){ARG_INSTANCE, {0}},
    start_capture,
};
