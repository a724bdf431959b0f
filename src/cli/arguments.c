#include "cli/arguments.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/args.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *arguments_find(const Argument *list, const char *name)
{
    for (; list->name; list++)
        if (list->value && strcmp(list->name, name) == 0)
            return list->value;
    return NULL;
}

bool arguments_parse(Argument list[MAX_ARGUMENTS], const Argument *first, char **words,
                     Error *error)
{
    size_t count = 0;
    for (; first && first[count].name; count++)
        list[count] = first[count];
    for (size_t first_count = count; *words; words++) {
        char *equals = strchr(*words, '=');
        if (!equals || equals == *words)
            return fail(error, ERROR_INVALID_ARGUMENT, "expected NAME=VALUE, not \"%.200s\"",
                        *words);
        if (count + 1 == MAX_ARGUMENTS)
            return fail(error, ERROR_INVALID_ARGUMENT, "there are too many arguments");
        *equals = '\0';
        list[count++] = (Argument){*words, equals + 1};
        for (size_t i = 0; i < first_count; i++)
            if (strcmp(list[i].name, *words) == 0)
                list[i].value = NULL;
    }
    list[count] = (Argument){0};
    return true;
}

static bool is_relative(const Tool *tool, const char *path)
{
    if (!*path || path[0] == '/' || text_after(path, "~/") || text_after(path, "file://") ||
        text_after(path, "history://"))
        return false;
    /* A bare name that is not here may be in the folder of captures. */
    return !(tool->flags & TOOL_OPENS_CAPTURES) || strpbrk(path, "/*?[") || access(path, F_OK) == 0;
}

static bool add_argument(cJSON *object, const Tool *tool, Argument argument, bool is_remote,
                         Error *error)
{
    const Arg *arg = args_find(tool, argument.name);
    char folder[PATH_MAX], path[PATH_MAX];
    if (arg && arg->is_path && !is_remote && is_relative(tool, argument.value)) {
        if (!getcwd(folder, sizeof folder))
            return fail_errno(error, errno, "cannot tell the current folder");
        if (!path_join(path, folder, argument.value, error))
            return false;
        argument.value = path;
    }
    if (!arg || arg->type != ARG_STRINGS || argument.value[0] == '[')
        return cJSON_AddStringToObject(object, argument.name, argument.value) ||
               fail_memory(error, NULL);
    cJSON *list = cJSON_GetObjectItemCaseSensitive(object, arg->name);
    list = cJSON_IsArray(list) ? list : cJSON_AddArrayToObject(object, arg->name);
    return (list && cJSON_AddItemToArray(list, cJSON_CreateString(argument.value))) ||
           fail_memory(error, NULL);
}

static cJSON *to_json(const Tool *tool, const Argument *list, bool is_remote, Error *error)
{
    cJSON *texts = cJSON_CreateObject();
    bool done = texts || fail_memory(error, NULL);
    for (; done && list->name; list++)
        done = !list->value || add_argument(texts, tool, *list, is_remote, error);
    cJSON *typed = done ? args_check(tool, texts, error) : NULL;
    /* Defaults are the tool's to fill in: it may ask what was given. */
    for (const Arg *arg = tool->args; typed && arg && arg->name; arg++)
        if (!cJSON_GetObjectItemCaseSensitive(texts, arg->name))
            cJSON_DeleteItemFromObjectCaseSensitive(typed, arg->name);
    cJSON_Delete(texts);
    return typed;
}

cJSON *arguments_to_json(const Tool *tool, const Argument *list, Error *error)
{
    return to_json(tool, list, false, error);
}

cJSON *arguments_to_remote_json(const Tool *tool, const Argument *list, Error *error)
{
    return to_json(tool, list, true, error);
}
