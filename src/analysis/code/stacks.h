/* Reading a call stack frame by frame, innermost first, with inlined calls:
 *
 *     for (StackWalk walk = stack_walk(trace, callstack); stack_next(&walk);)
 *         ... walk.frame ...
 *
 * Read-only; texts are borrowed from the trace. */
#ifndef ANALYSIS_CODE_STACKS_H
#define ANALYSIS_CODE_STACKS_H

#include "base/buffer.h"
#include "store/trace.h"

typedef struct {
    const char *function, *file, *image; /* NULL where the capture does not know */
    uint32_t line;                       /* likewise 0 */
    uint64_t address;
    bool is_inlined;  /* into the next frame */
    bool begins_here; /* it is inlined, and this is its first instruction */
} WalkedFrame;

typedef struct {
    WalkedFrame frame;
    const Trace *trace;
    uint32_t entry, end; /* in Trace.callstack_entries */
    uint32_t inlined;    /* how many frames of that entry were given */
} StackWalk;

/* One of the frames at an address, counted from the innermost. Every location has frame 0. */
WalkedFrame location_frame(const Trace *trace, uint32_t location, uint32_t inlined);

/* The address of the function that holds a location; 0 if it is not known. */
uint64_t location_symbol(const Trace *trace, uint32_t location);

/* Call stack 0 has no frames. An address that was never resolved has one. */
StackWalk stack_walk(const Trace *trace, uint32_t callstack);
bool stack_next(StackWalk *walk);

/* What follows the last slash or, since the capture may come from Windows, backslash. */
const char *source_base_name(const char *path);

typedef struct {
    char text[128];
} FrameName;

/* The function, else the likes of "0x7f12 in libc.so.6", written to `spare`. Never NULL. */
const char *stack_frame_name(const WalkedFrame *frame, FrameName *spare);

/* Appends a name that all addresses in a function share: without an offset, and unless `in_full`
 * without parameters and template arguments. Unknown code is named by its image: "[libc.so.6]". */
void stack_add_function(Buffer *out, const WalkedFrame *frame, bool in_full);

/* Whether the frame is Tracy's own code, judged by its name, source file and image. */
bool stack_frame_is_profiler(const WalkedFrame *frame);
bool thread_is_profiler(const Trace *trace, size_t thread); /* judged by its name */

/* Whose code a frame is, judged by its name, source file and image. A library is the language's or
 * the system's, or an allocator. The user's code is any other that has a source line. */
typedef enum { OWNER_UNKNOWN, OWNER_USER, OWNER_LIBRARY, OWNER_KERNEL, OWNER_PROFILER } FrameOwner;

FrameOwner stack_frame_owner(const WalkedFrame *frame);
/* Whether it is a clock, an unwinder or another system function that Tracy's inlined code calls. */
bool stack_frame_serves_profiler(const WalkedFrame *frame);

/* A caller's address is that of the instruction after the call, which may belong to the next
 * statement, or to the start or end of a zone. If the walk stands before such an address, moves
 * past the inlined frames that cannot have made the call: Tracy's, and those that only begin there.
 */
void stack_skip_phantoms(StackWalk *walk);

/* A walk that starts past the profiler's frames at the inner end, where it took the call stack. */
StackWalk stack_walk_from_caller(const Trace *trace, uint32_t callstack);
/* One that starts at the user's first frame. Without source lines, that is the first named function
 * that is not a library's; without that too, the walk is as above. */
StackWalk stack_walk_from_user(const Trace *trace, uint32_t callstack);

#endif
