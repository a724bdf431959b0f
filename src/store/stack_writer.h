/* Adds one process's call stacks to a trace, so that equal stacks, and equal locations, are stored
 * once. A stack is put together from its innermost location outwards:
 *
 *     StackWriter stacks = {builder, scratch, process};
 *     stack_writer_push(&stacks, stack_writer_frame(&stacks, module, frame));  // for each frame
 *     int64_t callstack = stack_writer_finish(&stacks);
 *
 * It belongs to the builder's thread. Its own tables are in `scratch`, and go when that does.
 * Functions that return an index return -1 when memory is refused. */
#ifndef STORE_STACK_WRITER_H
#define STORE_STACK_WRITER_H

#include "store/builder.h"

typedef struct {
    Builder *builder;
    Budget *scratch;
    uint32_t process;

    Map by_address, by_frame; /* to 1 + the index of a location */
    Map stacks;               /* a hash of a stack's entries to its index */
    VEC(uint32_t) entries;    /* of the stack being put together */
} StackWriter;

/* The location of an instruction. A new one has no frames until builder_resolve_location. */
int64_t stack_writer_address(StackWriter *writer, uint64_t address);
/* The same, but -1 if the address has no location yet. */
int64_t stack_writer_find_address(const StackWriter *writer, uint64_t address);
/* The location of a frame that has no address, such as a script's. Its strings come from
 * builder_name, which gives equal texts equal ids. `module` may be 0. */
int64_t stack_writer_frame(StackWriter *writer, StringId module, StackFrame frame);

/* Each adds callers to the stack being put together. Those past 65,535 are left out. An index of
 * -1 gives false, so a failure can be passed on. */
bool stack_writer_push(StackWriter *writer, int64_t location);
bool stack_writer_push_stack(StackWriter *writer, int64_t callstack);
/* Returns the index of the stack, which is 0 if it has no frames, and starts the next. */
int64_t stack_writer_finish(StackWriter *writer);

#endif
