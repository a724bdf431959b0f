#include "tools/guide/guide.h"

#include "base/text.h"

#include <string.h>

#define CAPTURE_HELP "an instance_id, or the path of a capture"

const Prompt prompt_table[] = {
    {"find_hitch", "Find a frame hitch", "Find the frames that took too long, and why",
     (const PromptArg[]){{"capture", "The capture: " CAPTURE_HELP, true},
                         {"budget_ms", "The time a frame may take, such as 16.7", false},
                         {0}},
     "Find the frames that hitch in this capture, and their cause.\n"
     "1. Call frame_stats, with budget_ms if there is one. It lists the worst frames.\n"
     "2. Call explain_frame on each of the worst few. It ranks zones by their self time beyond "
     "the typical frame's, with zone text, messages and lock waits.\n"
     "3. Follow the top zone with zone_detail, or a lock wait with lock_report over the frame's "
     "time range. With no frames, use find_zones for the slowest zones.\n"
     "Report each hitch's frame number, its time against the median, and the cause with file and "
     "line."},
    {"find_regression", "Find a regression", "Find what became slower between two captures",
     (const PromptArg[]){{"base", "The earlier capture: " CAPTURE_HELP, true},
                         {"new", "The later capture: " CAPTURE_HELP, true},
                         {0}},
     "Find what became slower from the base capture to the new one.\n"
     "1. Call compare. Its verdict weighs noise and impact: a large ratio on a tiny zone is no "
     "regression.\n"
     "2. For each zone that regressed, tell more calls from slower calls, and use call_tree or "
     "find_zones on the new capture to see where it runs.\n"
     "3. If there are frames, call frame_stats on both.\n"
     "Report the verdict, then each zone with file, line and its change per call and in total."},
    {"find_leak", "Find a memory leak", "Find what is allocated and never freed, and where",
     (const PromptArg[]){{"capture", "The capture: " CAPTURE_HELP, true}, {0}},
     "Find the memory leaks in this capture.\n"
     "1. Call memory_report. It groups what was never freed by pool and call stack.\n"
     "2. Tell leaks from long-lived memory: a leak's allocations are spread from first_ts to "
     "last_ts over the capture, while set-up allocates early and a cut capture leaves recent ones. "
     "Use from_ns and to_ns to leave out both ends.\n"
     "3. Query the allocations table for the sizes and times of a suspect callstack_id.\n"
     "Report each leak's bytes, count and call stack."},
};

const size_t prompt_count = COUNT_OF(prompt_table);

const Prompt *prompt_find(const char *name, Error *error)
{
    NearMatches near = {.wanted = name};
    for (size_t i = 0; i < prompt_count; i++) {
        if (strcmp(prompt_table[i].name, name) == 0)
            return &prompt_table[i];
        near_consider(&near, prompt_table[i].name);
    }
    error_set(error, ERROR_NOT_FOUND, "There is no prompt \"%.100s\".", name);
    near_suggest(&near, error);
    return NULL;
}

static bool check_argument(const Prompt *prompt, const cJSON *given, Error *error)
{
    NearMatches near = {.wanted = given->string};
    for (const PromptArg *arg = prompt->args; arg->name; arg++) {
        if (strcmp(arg->name, given->string) == 0)
            return cJSON_IsString(given) || cJSON_IsNull(given) ||
                   fail(error, ERROR_INVALID_ARGUMENT, "\"%s\" must be a string.", arg->name);
        near_consider(&near, arg->name);
    }
    error_set(error, ERROR_INVALID_ARGUMENT, "%s has no argument \"%.100s\".", prompt->name,
              given->string);
    near_suggest(&near, error);
    return false;
}

bool prompt_render(const Prompt *prompt, const cJSON *args, Buffer *out, Error *error)
{
    if (args && !cJSON_IsObject(args) && !cJSON_IsNull(args))
        return fail(error, ERROR_INVALID_ARGUMENT, "A prompt's arguments must be an object.");
    const cJSON *given;
    cJSON_ArrayForEach (given, args)
        if (!check_argument(prompt, given, error))
            return false;

    buffer_printf(out, "%s\n\nOpen a path with load_capture first, and use its instance_id.\n",
                  prompt->steps);
    for (const PromptArg *arg = prompt->args; arg->name; arg++) {
        const char *value = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(args, arg->name));
        if (value && *value)
            buffer_printf(out, "%s: %s\n", arg->name, value);
        else if (arg->required)
            return fail(error, ERROR_INVALID_ARGUMENT, "%s needs \"%s\". %s.", prompt->name,
                        arg->name, arg->description);
    }
    return !out->failed || fail_memory(error, out->budget);
}
