#include "cli/oneshot.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/progress_bar.h"

#include <signal.h>

static atomic_int caught_signal;

static void on_signal(int number)
{
    caught_signal = number;
}

void oneshot_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void oneshot_raise_signal(void)
{
    if (caught_signal)
        raise(caught_signal);
}

static bool poll_progress(Progress *progress)
{
    progress_bar_show(progress->context, progress->fraction);
    return !caught_signal;
}

bool oneshot_call(Service *service, const Tool *tool, const Argument *arguments, Reply *reply,
                  Error *error)
{
    *reply = (Reply){0};
    cJSON *args = arguments_to_json(tool, arguments, error);
    if (!args)
        return false;
    cJSON_DeleteItemFromObjectCaseSensitive(args, "async_mode");
    bool done = !(tool->flags & TOOL_CAN_BE_TASK) || cJSON_AddFalseToObject(args, "async_mode") ||
                fail_memory(error, NULL);

    const char *path = arguments_find(arguments, "path");
    const char *doing = tool->flags & TOOL_OPENS_CAPTURES ? "Loading"
                        : path                            ? "Writing"
                                                          : "Working";
    ProgressBar bar = progress_bar_start(doing, path ? path_base_name(path) : NULL);
    Progress progress = {.poll = poll_progress, .context = &bar};
    done = done && tool_invoke(service, &(Invocation){tool, args, &progress}, reply, error);
    progress_bar_end(&bar);
    cJSON_Delete(args);
    return done;
}

bool oneshot_names_several(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) : strpbrk(path, "*?[") != NULL;
}

bool oneshot_load(Service *service, const char *path, char id[INSTANCE_ID_SIZE], Error *error)
{
    Reply reply;
    bool is_group = oneshot_names_several(path);
    if (!oneshot_call(service, is_group ? &group_tool : &load_capture_tool,
                      ARGUMENTS({is_group ? "paths" : "path", path}, {"wait_s", "1e9"}), &reply,
                      error))
        return false;
    cJSON *loaded = cJSON_Parse(reply.json);
    reply_free(&reply);
    const char *found = cJSON_GetStringValue(cJSON_GetObjectItem(loaded, "instance_id"));
    const char *warning = cJSON_GetStringValue(cJSON_GetObjectItem(loaded, "warning"));
    if (warning) {
        error_set(error, ERROR_DAMAGED, "warning: %s: %s", path, warning);
        report_error(error, 0);
    }
    bool done = found ? text_copy(id, INSTANCE_ID_SIZE, found) : fail_memory(error, NULL);
    cJSON_Delete(loaded);
    return done;
}
