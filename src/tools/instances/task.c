#include "base/clock.h"
#include "service/tasks.h"
#include "tools/call.h"

enum { ACTION_POLL, ACTION_CANCEL, ACTION_LIST };

static void write_info(Json *json, const TaskInfo *info)
{
    json_string(json, "id", info->id);
    json_string(json, "tool", info->name);
    json_string(json, "status", task_state_name(info->state));
    json_rounded(json, "progress", info->progress, 3);
    json_rounded(json, "elapsed", info->elapsed_s, 3);
}

static bool list_tasks(Call *call)
{
    TaskInfo infos[MAX_TASKS];
    size_t count = tasks_list(call->service->tasks, infos);
    json_array(call->reply, "tasks");
    for (size_t i = 0; i < count; i++) {
        json_object(call->reply, NULL);
        write_info(call->reply, &infos[i]);
        json_end_object(call->reply);
    }
    json_end_array(call->reply);
    return true;
}

static bool poll_task(Call *call, const char *id)
{
    int64_t deadline = clock_now() + seconds_to_ns(arg_number(call, "wait_s")), until;
    TaskInfo info;
    char *result;
    Error failure;
    do {
        until = clock_now() + 50 * NS_PER_MS;
        if (!progress_check(call->progress, call->error) ||
            !tasks_poll(call->service->tasks, id, until < deadline ? until : deadline, call->budget,
                        &info, &result, &failure, call->error))
            return false;
        call->progress->fraction = info.progress;
    } while (info.state == TASK_RUNNING && until < deadline);

    write_info(call->reply, &info);
    if (result)
        json_raw(call->reply, "result", result);
    if (info.state == TASK_FAILED)
        error_write_json(&failure, call->reply, "error");
    return true;
}

static bool task(Call *call)
{
    const char *id = arg_string(call, "task_id");
    int action = arg_choice(call, "action");
    if (action == ACTION_LIST || (action < 0 && !id))
        return list_tasks(call);
    if (!id)
        return fail(call->error, ERROR_INVALID_ARGUMENT, "action=%s needs a \"task_id\"",
                    arg_string(call, "action"));
    if (action == ACTION_CANCEL)
        tasks_cancel(call->service->tasks, id);
    return poll_task(call, id);
}

const Tool task_tool = {
    "task",
    "Poll or cancel a task",
    "Wait for, cancel or list work that was started with async_mode. status is running, completed "
    "(with result), failed (with error) or cancelled. Cancelling really stops the work.",
    TOOL_CHANGES_STATE | TOOL_IDEMPOTENT,
    (const Arg[]){
        {"action", ARG_STRING, "By default poll if there is a task_id, else list",
         .choices = "poll|cancel|list"},
        {"task_id", ARG_STRING, .help = "From the call that started it"},
        {"wait_s", ARG_NUMBER, "How long to wait for the task to end", .fallback = "10",
         .max = 1e9},
        {0},
    },
    task,
};
