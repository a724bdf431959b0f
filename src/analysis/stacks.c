#include "analysis/stacks.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>

static bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

/* Clients send placeholders for what they cannot resolve. */
static const char *known_text(const Trace *trace, StringId id)
{
    const char *text = trace_string(trace, id);
    bool unknown = !text || !*text || starts_with(text, "[unknown]") ||
                   starts_with(text, "[unresolved]") || strcmp(text, UNKNOWN_NAME) == 0;
    return unknown ? NULL : text;
}

StackWalk stack_walk(const Trace *trace, uint32_t callstack)
{
    const Callstack *stack = &trace->callstacks.items[callstack];
    return (StackWalk){.trace = trace, .entry = stack->first, .end = stack->first + stack->count};
}

bool stack_next(StackWalk *walk)
{
    if (walk->entry == walk->end)
        return false;
    const Trace *trace = walk->trace;
    const Location *location = &trace->locations.items[trace->callstack_entries.items[walk->entry]];
    StackFrame frame = {0};
    if (location->count)
        frame = trace->frames.items[location->first + walk->inlined];
    walk->frame = (WalkedFrame){
        .function = known_text(trace, frame.function),
        .file = known_text(trace, frame.file),
        .image = known_text(trace, location->image),
        .line = frame.line,
        .address = location_address(location),
        .is_inlined = ++walk->inlined < location->count,
    };
    if (!walk->frame.is_inlined) {
        walk->entry++;
        walk->inlined = 0;
    }
    return true;
}

/* The capture may come from Windows. */
static const char *last_path_part(const char *path)
{
    const char *name = path_base_name(path), *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

const char *stack_frame_name(const WalkedFrame *frame, FrameName *spare)
{
    if (frame->function)
        return frame->function;
    snprintf(spare->text, sizeof spare->text, "0x%" PRIx64 "%s%s", frame->address,
             frame->image ? " in " : "", frame->image ? last_path_part(frame->image) : "");
    return spare->text;
}

/* Inlined functions come without their namespace, so only their file gives them away. */
static bool is_profiler_source(const char *path)
{
    static const char *const folders[] = {"client", "common", "tracy", "public"};
    const char *name = last_path_part(path);
    if (strstr(path, "public/libbacktrace/") || starts_with(name, "tracy_"))
        return strcasestr(path, "public") || strstr(path, "client");
    if (!starts_with(name, "Tracy"))
        return false;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        size_t size = strlen(folders[i]);
        if ((size_t)(name - path) > size && strncasecmp(name - 1 - size, folders[i], size) == 0)
            return true;
    }
    return name == path;
}

bool stack_frame_is_profiler(const WalkedFrame *frame)
{
    return starts_with(frame->function, "tracy::") || starts_with(frame->function, "___tracy_") ||
           (frame->file && is_profiler_source(frame->file)) ||
           (frame->image && strstr(last_path_part(frame->image), "TracyClient"));
}

StackWalk stack_walk_from_caller(const Trace *trace, uint32_t callstack)
{
    StackWalk start = stack_walk(trace, callstack), after = start;
    /* Library code inlined into the profiler's goes with it, so look to the end of each address. */
    for (StackWalk walk = start; stack_next(&walk);) {
        if (stack_frame_is_profiler(&walk.frame))
            after = walk;
        else if (!walk.frame.is_inlined)
            return after;
    }
    return start;
}
