/* The code that samples point at, worked out once for each address so that millions of call stacks
 * can be read quickly. It gives functions dense numbers, tells whose time a sample is, and corrects
 * callers. Addresses are indexed when first used. An index belongs to one call, and lives in the
 * budget of its scope. */
#ifndef ANALYSIS_CODE_CODE_INDEX_H
#define ANALYSIS_CODE_CODE_INDEX_H

#include "analysis/code/call_targets.h"
#include "analysis/code/stacks.h"
#include "analysis/scope.h"
#include "base/map.h"

#define NO_LOCATION UINT32_MAX

typedef struct {
    const char *file, *image; /* NULL where the capture does not know */
    uint32_t line;            /* likewise 0 */
    uint32_t function;        /* in CodeIndex.functions */
    uint32_t location;        /* in Trace.locations */
    FrameOwner owner;
    bool is_inlined; /* into the next of CodeIndex.frames */
    bool is_nowhere; /* it has neither a name nor an image */
    /* The unwinder missed it, so `line` and `location` are only somewhere in it. */
    bool is_restored;
} CodeFrame;

typedef struct IndexedLocation IndexedLocation;

typedef struct {
    const Scope *scope;
    bool full_names;
    VEC(const char *) functions; /* distinct names, as stack_add_function gives them */
    VEC(CodeFrame) frames;
    VEC(uint32_t) stack; /* see code_read_stack */

    IndexedLocation *locations;
    CallTargets targets;
    Map *by_address;  /* for each process: to 1 + a resolved location */
    Map by_name;      /* a name's hash to 1 + its function; a collision moves on to the next hash */
    Map by_texts;     /* the hash of a frame's texts, by address, to what they say */
    Map kernel_names; /* a function to the name of an entry into the kernel through it */
    Map lined_images; /* the images in which some address has a source line, by their text */
    Buffer name;
} CodeIndex;

/* Each function that returns bool fails only for want of memory, and then sets the scope's error.
 */
bool code_index_open(const Scope *scope, bool full_names, CodeIndex *index);

/* The resolved location at exactly this address, or NO_LOCATION. */
uint32_t code_location_at(const CodeIndex *index, uint32_t process, uint64_t address);
/* Sets `*frame` to the innermost frame of a location, in `frames`. */
bool code_first_frame(CodeIndex *index, uint32_t location, uint32_t *frame);

/* Whether a sample with this call stack is time that Tracy spent. */
bool code_is_profiler_time(CodeIndex *index, uint32_t callstack, bool *is_profiler);

/* Fills `stack` with the frames of a sample, innermost first, as indexes in `frames`. It has at
 * least one. A caller is shown at its call instruction if the capture has resolved that, and else
 * without the inlined frames that only follow the call. One that the unwinder missed is restored if
 * the machine code tells which it was. */
bool code_read_stack(CodeIndex *index, uint32_t callstack);
/* Replaces a restored frame of `stack` with the frames of the location where it made its call. */
bool code_place_caller(CodeIndex *index, size_t depth, uint32_t location);
/* Replaces the frames of one address, from `depth` in `stack` on, with one that stands for the
 * whole of its function, and so has no file or line. */
bool code_widen_to_function(CodeIndex *index, size_t depth);
/* The return address in a call stack, already read, that stands for a call made at `location`; or
 * NO_LOCATION. */
uint32_t code_return_location(const CodeIndex *index, uint32_t callstack, uint32_t location);
/* Whether a frame was read at a return address, so that its line may be the next statement's. */
bool code_is_after_call(const CodeIndex *index, const CodeFrame *frame);

/* Given the outermost of a run of kernel frames in `stack`, moves `*depth` to the innermost and
 * names the run by its system call, fault or interrupt, as in "[kernel] exc_page_fault". */
bool code_fold_kernel(CodeIndex *index, size_t *depth, uint32_t *function);

static inline const CodeFrame *code_stack_frame(const CodeIndex *index, size_t depth)
{
    return &index->frames.items[index->stack.items[depth]];
}

/* How many of the innermost frames in `stack` are the kernel's. */
static inline size_t code_kernel_frames(const CodeIndex *index)
{
    size_t count = 0;
    while (count < index->stack.count && code_stack_frame(index, count)->owner == OWNER_KERNEL)
        count++;
    return count;
}

#endif
