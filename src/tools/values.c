#include "tools/values.h"

#include "analysis/code/stacks.h"
#include "base/text.h"

/* Template names run to kilobytes. */
enum { FUNCTION_BYTES = 160 };

static void write_frame(Json *json, const WalkedFrame *frame)
{
    FrameName spare;
    const char *name = stack_frame_name(frame, &spare);
    int shown = (int)utf8_prefix(name, strlen(name), FUNCTION_BYTES);
    const char *cut = name[shown] ? "..." : "";
    if (frame->file && frame->line)
        json_printf(json, NULL, "%.*s%s (%s:%u)", shown, name, cut, frame->file, frame->line);
    else
        json_printf(json, NULL, "%.*s%s", shown, name, cut);
}

static void write_walk(Json *json, const char *key, StackWalk walk, size_t limit, bool only_user)
{
    json_array(json, key);
    size_t count = 0;
    for (; stack_next(&walk); stack_skip_phantoms(&walk))
        if (!(only_user && count && stack_frame_owner(&walk.frame) == OWNER_LIBRARY) &&
            count++ < limit)
            write_frame(json, &walk.frame);
    if (count > limit)
        json_printf(json, NULL, "... %zu more", count - limit);
    json_end_array(json);
}

void json_callstack(Json *json, const char *key, const Trace *trace, uint32_t callstack,
                    size_t limit)
{
    if (callstack == 0)
        json_null(json, key);
    else
        write_walk(json, key, stack_walk_from_caller(trace, callstack), limit, false);
}

void json_user_callstack(Json *json, const char *key, const Trace *trace, uint32_t callstack,
                         size_t limit)
{
    if (callstack == 0)
        json_null(json, key);
    else
        write_walk(json, key, stack_walk_from_user(trace, callstack), limit, true);
}

void json_excerpt(Json *json, const char *key, const char *text, size_t limit)
{
    size_t size = text ? strlen(text) : 0;
    if (size <= limit)
        json_string(json, key, text);
    else
        json_printf(json, key, "%.*s... (%zu bytes)", (int)utf8_prefix(text, size, limit), text,
                    size);
}

void json_int_or_null(Json *json, const char *key, int64_t value)
{
    if (value == ABSENT)
        json_null(json, key);
    else
        json_int(json, key, value);
}
