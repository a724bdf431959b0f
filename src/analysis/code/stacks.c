#include "analysis/code/stacks.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* Clients send placeholders for what they cannot resolve. */
static const char *known_text(const Trace *trace, StringId id)
{
    const char *text = trace_string(trace, id);
    bool unknown = !text || !*text || text_after(text, "[unknown]") ||
                   text_after(text, "[unresolved]") || strcmp(text, UNKNOWN_NAME) == 0;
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

const char *source_base_name(const char *path)
{
    const char *name = path_base_name(path), *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

const char *stack_frame_name(const WalkedFrame *frame, FrameName *spare)
{
    if (frame->function)
        return frame->function;
    snprintf(spare->text, sizeof spare->text, "0x%" PRIx64 "%s%s", frame->address,
             frame->image ? " in " : "", frame->image ? source_base_name(frame->image) : "");
    return spare->text;
}

/* Clients name code without debug information as in "memcpy + 115". */
static size_t size_without_offset(const char *name)
{
    size_t size = strlen(name), end = size;
    while (end > 0 && isdigit((unsigned char)name[end - 1]))
        end--;
    return end < size && end > 3 && memcmp(name + end - 3, " + ", 3) == 0 ? end - 3 : size;
}

/* The size of a piece at `text` whose brackets are not to be counted, or 0. */
static size_t literal_size(const char *text)
{
    static const char *const literals[] = {"(anonymous namespace)", "operator()", "->"};
    for (size_t i = 0; i < COUNT_OF(literals); i++)
        if (text_after(text, literals[i]))
            return strlen(literals[i]);
    size_t word = strlen("operator");
    return text_after(text, "operator") ? word + strspn(text + word, "<>=-") : 0;
}

/* Returns false if the brackets do not pair up. */
static bool add_without_arguments(Buffer *out, const char *name, size_t size)
{
    size_t depth = 0;
    for (size_t i = 0, piece; i < size; i += piece) {
        piece = literal_size(name + i);
        if (piece) {
            buffer_add(out, name + i, depth ? 0 : piece);
            continue;
        }
        piece = 1;
        if (name[i] == '<' || name[i] == '(') {
            if (depth++ == 0 && name[i] == '<')
                buffer_add_text(out, "<>");
        } else if (name[i] == '>' || name[i] == ')') {
            if (depth-- == 0)
                return false;
            if (text_after(name + i, ") const"))
                piece = strlen(") const");
        } else if (depth == 0) {
            buffer_add(out, name + i, 1);
        }
    }
    return depth == 0;
}

void stack_add_function(Buffer *out, const WalkedFrame *frame, bool in_full)
{
    if (!frame->function) {
        buffer_printf(out, "[%s]", frame->image ? source_base_name(frame->image) : "unknown");
        return;
    }
    size_t start = out->size, size = size_without_offset(frame->function);
    if (in_full || frame->function[0] == '<' ||
        !add_without_arguments(out, frame->function, size) || out->size == start) {
        buffer_truncate(out, start);
        buffer_add(out, frame->function, size);
    }
}

/* Inlined functions come without their namespace, so only their file gives them away. */
static bool is_profiler_source(const char *path)
{
    static const char *const folders[] = {"client", "common", "tracy", "public"};
    const char *name = source_base_name(path);
    if (!text_after(name, "Tracy") && !text_after(name, "tracy_"))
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
    return text_after(frame->function, "tracy::") || text_after(frame->function, "___tracy_") ||
           (frame->file && is_profiler_source(frame->file)) ||
           (frame->image && strstr(source_base_name(frame->image), "TracyClient"));
}

bool thread_is_profiler(const Trace *trace, size_t thread)
{
    return text_after(trace_string(trace, trace->threads.items[thread].name), "Tracy ");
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
