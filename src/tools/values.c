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

void json_callstack(Json *json, const char *key, const Trace *trace, uint32_t callstack,
                    size_t limit)
{
    if (callstack == 0) {
        json_null(json, key);
        return;
    }
    json_array(json, key);
    size_t count = 0;
    for (StackWalk walk = stack_walk_from_caller(trace, callstack); stack_next(&walk);)
        if (count++ < limit)
            write_frame(json, &walk.frame);
    if (count > limit)
        json_printf(json, NULL, "... %zu more", count - limit);
    json_end_array(json);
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
