#include "store/stack_writer.h"

enum { DEEPEST_STACK = UINT16_MAX };

/* As in Tracy's files, an address has 62 bits, and the next bit marks a made-up one. */
#define ADDRESS_MASK (UINT64_MAX >> 2)
#define MADE_UP_BIT (UINT64_C(1) << 62)

int64_t stack_writer_find_address(const StackWriter *writer, uint64_t address)
{
    const uint64_t *number = map_find(&writer->by_address, address & ADDRESS_MASK);
    return number ? (int64_t)*number - 1 : -1;
}

int64_t stack_writer_address(StackWriter *writer, uint64_t address)
{
    address &= ADDRESS_MASK;
    uint64_t *number = map_slot(writer->scratch, &writer->by_address, address);
    if (number && !*number)
        *number = (uint64_t)(1 + builder_add_location(writer->builder, writer->process, address));
    return number ? (int64_t)*number - 1 : -1;
}

/* Here and for stacks, the salted 64-bit hash stands for the content. */
int64_t stack_writer_frame(StackWriter *writer, StringId module, StackFrame frame)
{
    const int64_t key[] = {module, frame.function, frame.file, frame.line, (int64_t)frame.symbol};
    uint64_t *number = map_slot(writer->scratch, &writer->by_frame, hash_bytes(key, sizeof key));
    if (number && !*number) {
        int64_t location = builder_add_location(writer->builder, writer->process,
                                                MADE_UP_BIT | (writer->by_frame.count - 1));
        if (location >= 0 &&
            builder_resolve_location(writer->builder, (uint32_t)location, module, &frame, 1))
            *number = 1 + (uint64_t)location;
    }
    return number ? (int64_t)*number - 1 : -1;
}

bool stack_writer_push(StackWriter *writer, int64_t location)
{
    return location >= 0 && (writer->entries.count == DEEPEST_STACK ||
                             vec_push(writer->scratch, &writer->entries, (uint32_t)location));
}

bool stack_writer_push_stack(StackWriter *writer, int64_t callstack)
{
    if (callstack < 0)
        return false;
    const Trace *trace = writer->builder->trace;
    Callstack found = trace->callstacks.items[callstack];
    for (uint32_t i = 0; i < found.count; i++)
        if (!stack_writer_push(writer, trace->callstack_entries.items[found.first + i]))
            return false;
    return true;
}

int64_t stack_writer_finish(StackWriter *writer)
{
    const uint32_t *entries = writer->entries.items;
    size_t count = writer->entries.count;
    if (count == 0)
        return 0;
    writer->entries.count = 0;
    uint64_t *index =
        map_slot(writer->scratch, &writer->stacks, hash_bytes(entries, count * sizeof *entries));
    if (!index)
        return -1;
    if (!*index) {
        int64_t added = builder_add_callstack(writer->builder, writer->process, entries, count);
        if (added < 0)
            return -1;
        *index = (uint64_t)added;
    }
    return (int64_t)*index;
}
