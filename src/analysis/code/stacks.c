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

WalkedFrame location_frame(const Trace *trace, uint32_t location, uint32_t inlined)
{
    const Location *found = &trace->locations.items[location];
    StackFrame frame = {0};
    if (found->count)
        frame = trace->frames.items[found->first + inlined];
    return (WalkedFrame){
        .function = known_text(trace, frame.function),
        .file = known_text(trace, frame.file),
        .image = known_text(trace, found->image),
        .line = frame.line,
        .address = location_address(found),
        .is_inlined = inlined + 1 < found->count,
        .begins_here =
            inlined + 1 < found->count && frame.symbol && frame.symbol == location_address(found),
    };
}

uint64_t location_symbol(const Trace *trace, uint32_t location)
{
    const Location *found = &trace->locations.items[location];
    return found->count ? trace->frames.items[found->first + found->count - 1].symbol : 0;
}

bool stack_next(StackWalk *walk)
{
    if (walk->entry == walk->end)
        return false;
    const Trace *trace = walk->trace;
    walk->frame =
        location_frame(trace, trace->callstack_entries.items[walk->entry], walk->inlined++);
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
    /* The longest first. What follows may be template arguments, as in `operator==<char>`. */
    static const char *const symbols[] = {"<=>", "<<", ">>", "->", "<", ">"};
    const char *symbol = text_after(text, "operator");
    for (size_t i = 0; symbol && i < COUNT_OF(symbols); i++)
        if (text_after(symbol, symbols[i]))
            return strlen("operator") + strlen(symbols[i]);
    return 0;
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

/* Tracy's Lockable and SharedLockable only pass a call on to the user's own lock. */
static bool is_lock_wrapper(const WalkedFrame *frame)
{
    if (!frame->function)
        return false;
    if (text_after(frame->function, "tracy::") || text_after(frame->function, "bool tracy::"))
        return strstr(frame->function, "Lockable<") != NULL;
    return frame->file && strcmp(source_base_name(frame->file), "TracyLock.hpp") == 0 &&
           (text_after(frame->function, "lock") || text_after(frame->function, "unlock") ||
            text_after(frame->function, "try_lock"));
}

static bool contains_any(const char *text, const char *const *parts)
{
    for (; text && *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool begins_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if (strncasecmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

/* A program that reports its allocations replaces these, but they are never why it allocates. */
static bool is_allocator(const char *function)
{
    static const char *const names[] = {"malloc",        "calloc",         "realloc",  "free",
                                        "aligned_alloc", "posix_memalign", "memalign", "strdup"};
    size_t size = strcspn(function, "( ");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == size && strncmp(function, names[i], size) == 0)
            return true;
    static const char *const parts[] = {"operator new", "operator delete", "GlobalAlloc>::", NULL};
    return contains_any(function, parts);
}

static bool is_library(const WalkedFrame *frame)
{
    static const char *const functions[] = {"std::",  "__gnu_cxx::", "__GI_",   "__libc_",
                                            "__cxa_", "_Unwind_",    "__rust_", NULL};
    static const char *const folders[] = {"/include/c++/",  "/usr/include/",
                                          "/usr/lib/",      "/sysdeps/",
                                          "/libstdc++-v3/", "/rustc/",
                                          "/rustlib/src/",  "/lib/zig/",
                                          "/Tools/MSVC/",   "\\Tools\\MSVC\\",
                                          "\\vctools\\",    "\\Windows Kits\\",
                                          "minkernel\\",    NULL};
    static const char *const images[] = {
        "libc.so",    "libc-2.",  "libm.so",   "libm-2.",    "libstdc++", "libc++",     "libgcc_s",
        "libpthread", "ld-linux", "ld-musl",   "linux-vdso", "[vdso]",    "ntdll.",     "kernel32.",
        "kernelbase", "ucrtbase", "vcruntime", "msvcp",      "msvcrt",    "libsystem_", NULL};
    for (size_t i = 0; functions[i]; i++)
        if (text_after(frame->function, functions[i]))
            return true;
    return (frame->function && is_allocator(frame->function)) ||
           contains_any(frame->file, folders) ||
           (frame->image && begins_with_any(source_base_name(frame->image), images));
}

FrameOwner stack_frame_owner(const WalkedFrame *frame)
{
    if (frame->address >> 63 || (frame->file && strcmp(frame->file, "<kernel>") == 0))
        return OWNER_KERNEL;
    if (is_lock_wrapper(frame))
        return OWNER_LIBRARY;
    if (stack_frame_is_profiler(frame))
        return OWNER_PROFILER;
    if (is_library(frame))
        return OWNER_LIBRARY;
    return frame->file && frame->line ? OWNER_USER : OWNER_UNKNOWN;
}

bool stack_frame_serves_profiler(const WalkedFrame *frame)
{
    static const char *const parts[] = {"clock_gettime",
                                        "_clock::now",
                                        "QueryPerformanceCounter",
                                        "backtrace",
                                        "RtlWalkFrameChain",
                                        "__tls_get_addr",
                                        NULL};
    return stack_frame_owner(frame) != OWNER_USER && contains_any(frame->function, parts);
}

bool thread_is_profiler(const Trace *trace, size_t thread)
{
    /* In the file of a group, a thread's name follows that of its process. */
    const char *name = trace_string(trace, trace->threads.items[thread].name);
    return text_after(name, "Tracy ") || (name && strstr(name, "): Tracy "));
}

void stack_skip_phantoms(StackWalk *walk)
{
    if (walk->inlined)
        return;
    for (StackWalk ahead = *walk; stack_next(&ahead) && ahead.frame.is_inlined;)
        if (ahead.frame.begins_here || stack_frame_owner(&ahead.frame) == OWNER_PROFILER)
            *walk = ahead;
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

StackWalk stack_walk_from_user(const Trace *trace, uint32_t callstack)
{
    StackWalk start = stack_walk_from_caller(trace, callstack), first_unknown = start;
    bool has_unknown = false;
    for (StackWalk walk = start;;) {
        if (walk.entry != start.entry)
            stack_skip_phantoms(&walk);
        StackWalk before = walk;
        if (!stack_next(&walk))
            return first_unknown;
        FrameOwner owner = stack_frame_owner(&walk.frame);
        if (owner == OWNER_USER)
            return before;
        if (owner == OWNER_UNKNOWN && walk.frame.function && !has_unknown) {
            first_unknown = before;
            has_unknown = true;
        }
    }
}
