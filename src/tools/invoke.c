#include "base/text.h"
#include "base/thread.h"
#include "service/registry.h"
#include "service/running_calls.h"
#include "service/tasks.h"
#include "state/catalog.h"
#include "tools/args.h"
#include "tools/view_link.h"

/* After a call has used this much, its pages are worth handing back at once. */
#define TRIM_THRESHOLD (8 * MIB)

/* A call and what its fields point to. It lives in the call's budget, so a task can carry it on. */
typedef struct {
    Call call;
    Json reply;
    Progress progress;
} Running;

Instance *call_hold_instance(Call *call, const char *instance_id)
{
    if (!vec_reserve(call->budget, &call->held_instances, 1)) {
        budget_explain(call->budget, call->error);
        return NULL;
    }
    Instance *instance = registry_find(call->service->registry, instance_id, call->error);
    Copy copy;
    if (instance) {
        call->held_instances.items[call->held_instances.count++] = instance;
        running_call_holds(call->service->running_calls, instance);
        if (!call->only_watches)
            instance_touch(instance);
    } else if (call->error->code == ERROR_NOT_FOUND && !call->error->path[0] &&
               catalog_find_copy(call->service->catalog, instance_id, &copy)) {
        error_append(call->error, " The catalog has an earlier instance of that name.");
        explain_way_back(instance_id, &copy, call->error);
    }
    return instance;
}

Trace *call_hold_snapshot(Call *call, const Instance *instance)
{
    if (!vec_reserve(call->budget, &call->held_traces, 1)) {
        budget_explain(call->budget, call->error);
        return NULL;
    }
    Trace *trace = instance->kind->snapshot(instance->source, call->budget, call->error);
    if (trace)
        call->held_traces.items[call->held_traces.count++] = trace;
    return trace && trace_check(trace, call->error) ? trace : NULL;
}

const Trace *call_hold_trace(Call *call, const char *instance_id)
{
    const Instance *instance = call_hold_instance(call, instance_id);
    return instance ? call_hold_snapshot(call, instance) : NULL;
}

static void let_go(Call *call)
{
    for (size_t i = 0; i < call->held_traces.count; i++)
        trace_release(call->held_traces.items[i]);
    for (size_t i = 0; i < call->held_instances.count; i++) {
        if (!call->only_watches)
            instance_touch(call->held_instances.items[i]);
        instance_release(call->held_instances.items[i]);
    }
    cJSON_Delete(call->args);
}

static bool prepare(Call *call, const cJSON *given)
{
    call->args = args_check(call->tool, given, call->error);
    if (!call->args || !(call->tool->flags & TOOL_READS_TRACE))
        return call->args != NULL;
    call->trace = call_hold_trace(call, arg_string(call, "instance_id"));
    if (call->trace)
        call->instance = call->held_instances.items[0];
    /* From here on a call may need much memory, and so it is held to the limit. */
    budget_allow_overdraft(call->budget, false);
    return call->trace != NULL;
}

/* Whatever the question was, the answer covers only what the traces hold. Each flag is set if it
 * holds for any instance or trace that the call took up. */
static void write_caveats(Call *call)
{
    bool is_recording = false, is_waiting = false, is_partial = false, other_is_window = false;
    for (size_t i = 0; i < call->held_instances.count; i++) {
        InstanceState state = instance_state(call->held_instances.items[i]);
        is_recording |= state_is_connected(state);
        is_waiting |= state == STATE_WAITING;
    }
    for (size_t i = 0; i < call->held_traces.count; i++) {
        const Trace *trace = call->held_traces.items[i];
        is_partial |= trace->partial;
        other_is_window |= trace->windowed && trace != call->trace;
    }
    if (is_recording)
        json_bool(call->reply, "still_recording", true);
    if (is_waiting)
        json_bool(call->reply, "waiting_to_start", true);
    if (is_partial)
        json_bool(call->reply, "partial_capture", true);
    if (call->trace->windowed)
        json_int(call->reply, "window_from_ns", trace_extent(call->trace).from);
    if (other_is_window)
        json_bool(call->reply, "other_capture_is_window", true);
}

/* Ids are shared, so on a server the caller may have got another agent's capture. */
static void name_captures(Call *call)
{
    for (size_t i = 0; i < call->held_instances.count && i < 2; i++) {
        char text[512];
        instance_describe(call->held_instances.items[i], text, sizeof text);
        json_string(call->reply, i ? "other_capture" : "capture", text);
    }
}

static bool run(Call *call)
{
    thread_set_activity(call->tool->name, arg_string(call, "instance_id"));
    json_object(call->reply, NULL);
    bool done = call->tool->run(call);
    for (size_t i = 0; i < call->held_traces.count; i++)
        done &= trace_check(call->held_traces.items[i], call->error);
    if (!done && call->trace && call->error->code == ERROR_NOT_FOUND &&
        instance_state(call->instance) == STATE_WAITING)
        error_append(
            call->error,
            " The instance is empty while it waits for its start; start_capture releases it.");
    if (done && call->has_bad_row)
        done = fail(call->error, ERROR_INTERNAL, "a row of %s does not match its columns",
                    call->tool->name);
    if (done && call->trace)
        write_caveats(call);
    if (done && call->trace && !call->service->is_command)
        name_captures(call);
    if (done && call->trace && call->tool->view)
        reply_view_link(call, call->instance->id, call->tool->view);
    json_end_object(call->reply);
    thread_set_activity(NULL, NULL);
    return done && (!call->reply->out.failed || call_out_of_memory(call));
}

static void release_call_memory(Budget *budget)
{
    bool was_large = budget && budget_used(budget) >= TRIM_THRESHOLD;
    budget_release(budget);
    if (was_large)
        mem_trim();
}

/* An analysis can be asked for again, so it gives way when a live capture needs the memory. */
static RunningCall *begin_running(Call *call, RunningCall *running)
{
    if (!call->trace)
        return NULL;
    RunningCalls *calls = call->service->running_calls;
    running_call_enter(calls, running, call->progress, call->budget);
    running_call_holds(calls, call->instance);
    return running;
}

/* Unless `keeps_memory`, the call itself is gone afterwards. */
static void end_call(Call *call, RunningCall *running, bool done, bool keeps_memory)
{
    Service *service = call->service;
    bool changes_state = call->tool->flags & TOOL_CHANGES_STATE;
    if (running)
        running_call_close(service->running_calls, running, done ? NULL : call->error);
    let_go(call);
    if (!keeps_memory)
        release_call_memory(call->budget);
    if (running)
        running_call_leave(service->running_calls, running);
    if (changes_state)
        service_note_instances(service);
}

static char *run_as_task(void *context, Progress *progress, Budget *budget, Error *error)
{
    Call *call = context;
    call->progress = progress;
    call->error = error;
    char *result = NULL;
    RunningCall entry, *running = begin_running(call, &entry);
    if (run(call) && !(result = mem_string(budget, call->reply->out.data)))
        budget_explain(budget, error);
    end_call(call, running, result, false);
    return result;
}

/* On success the call belongs to the task. */
static bool start_task(Call *call, Reply *reply, Error *error)
{
    Json json = {.out.budget = budget_new(NULL, 0)};
    char id[TASK_ID_SIZE];
    /* Room for the answer comes first: once the task runs, its id must reach the caller. */
    if (json.out.budget)
        buffer_printf(&json.out, "%*s", 200, "");
    buffer_truncate(&json.out, 0);
    if (!(json.out.data || fail_memory(error, NULL)) ||
        !tasks_start(call->service->tasks, call->tool->name, call->tool->flags & TOOL_DESTRUCTIVE,
                     run_as_task, call, id, error)) {
        budget_release(json.out.budget);
        return false;
    }
    json_object(&json, NULL);
    json_string(&json, "task_id", id);
    json_string(&json, "status", "running");
    json_string(&json, "next", "call task with this task_id to wait for the result");
    json_end_object(&json);
    *reply = (Reply){json.out.budget, json.out.data, json.out.size};
    return true;
}

static bool invoke(Service *service, const Invocation *invocation, Reply *reply, Error *error)
{
    /* Listing and unloading must work when memory is full. */
    Budget *budget = budget_new(service->budget, 0);
    if (budget)
        budget_allow_overdraft(budget, true);
    Running *running = budget ? mem_zeroed(budget, 1, sizeof *running) : NULL;
    if (!running) {
        budget_release(budget);
        return fail_memory(error, NULL);
    }
    running->reply.out.budget = budget;
    Call *call = &running->call;
    *call = (Call){.service = service,
                   .tool = invocation->tool,
                   .budget = budget,
                   .progress = invocation->progress ? invocation->progress : &running->progress,
                   .reply = &running->reply,
                   .error = error,
                   .only_watches = invocation->only_watches,
                   .context = invocation->context};
    text_copy(call->url, sizeof call->url, invocation->url ? invocation->url : service->url);
    if (invocation->directory)
        call->directory = mem_string(budget, invocation->directory);

    bool done = (call->directory || !invocation->directory || call_out_of_memory(call)) &&
                prepare(call, invocation->args);
    bool is_task = done && call->tool->flags & TOOL_CAN_BE_TASK && arg_boolean(call, "async_mode");
    if (is_task && (!call->tool->check || call->tool->check(call)) &&
        start_task(call, reply, error))
        return true;
    RunningCall entry, *entered = begin_running(call, &entry);
    done = done && !is_task && run(call);
    if (done)
        *reply = (Reply){budget, running->reply.out.data, running->reply.out.size};
    end_call(call, entered, done, done);
    return done;
}

bool tool_invoke(Service *service, const Invocation *invocation, Reply *reply, Error *error)
{
    *reply = (Reply){0};
    bool done = invoke(service, invocation, reply, error);
    service->calls++;
    service->failed_calls += !done;
    return done;
}

void reply_free(Reply *reply)
{
    release_call_memory(reply->budget);
    *reply = (Reply){0};
}

void error_write_json(const Error *error, Json *json, const char *key)
{
    json_object(json, key);
    json_string(json, "code", error_code_name(error->code));
    json_string(json, "message", error->message);
    if (error->path[0])
        json_string(json, "path", error->path);
    json_end_object(json);
}
