#include "tracy/decode/stacks.h"

#include "store/zones.h"

#include <sys/param.h>

static uint32_t finish_stack(Stacks *stacks)
{
    Core *core = stacks->core;
    return (uint32_t)require_index(core, stack_writer_finish(&core->stack_writer));
}

void on_staged_stack(Stacks *stacks, const Event *event)
{
    Core *core = stacks->core;
    uint64_t *stack = slot_in(core, &stacks->received, hash_bytes(event->data, event->size));
    if (!*stack) {
        for (size_t at = 0; at + sizeof(uint64_t) <= event->size; at += sizeof(uint64_t)) {
            uint64_t address = wire_u64((const uint8_t *)event->data + at);
            require(core, stack_writer_push(&core->stack_writer,
                                            native_location(stacks->symbols, address)));
        }
        *stack = finish_stack(stacks);
    }
    stacks->staged = (uint32_t)*stack;
}

static const uint8_t *take_bytes(Stacks *stacks, Event *rest, size_t size)
{
    if (rest->size < size)
        decode_broken(stacks->core, "a script's call stack is cut short");
    rest->data += size;
    rest->size -= size;
    return (const uint8_t *)rest->data - size;
}

static StringId take_name(Stacks *stacks, Event *rest)
{
    size_t size = wire_u16(take_bytes(stacks, rest, sizeof(uint16_t)));
    return store_name(stacks->core, (const char *)take_bytes(stacks, rest, size), size);
}

static int64_t take_script_location(Stacks *stacks, Event *rest)
{
    StackFrame frame = {.line = wire_u32(take_bytes(stacks, rest, sizeof(uint32_t)))};
    frame.function = take_name(stacks, rest);
    frame.file = take_name(stacks, rest);
    return stack_writer_frame(&stacks->core->stack_writer, 0, frame);
}

/* A script's frames go inside the native stack that was staged just before. */
void on_staged_script_stack(Stacks *stacks, const Event *event)
{
    Core *core = stacks->core;
    Event rest = *event;
    StackWriter *writer = &core->stack_writer;
    for (unsigned left = *take_bytes(stacks, &rest, 1); left > 0; left--)
        require(core, stack_writer_push(writer, take_script_location(stacks, &rest)));
    require(core, stack_writer_push_stack(writer, stacks->staged));
    stacks->staged = finish_stack(stacks);
}

static uint32_t take(uint32_t *stack)
{
    uint32_t taken = *stack;
    *stack = 0;
    return taken;
}

static uint32_t *stack_of_thread(Stacks *stacks)
{
    uint32_t thread = decoded_thread(stacks->threads, stacks->threads->tid);
    return &stacks->threads->states.items[thread].stack;
}

void on_stack(Stacks *stacks, const Event *event)
{
    uint32_t *next =
        event->opcode->family == EVENT_STACK ? stack_of_thread(stacks) : &stacks->serial;
    *next = take(&stacks->staged);
}

uint32_t take_stack(Stacks *stacks, const Opcode *opcode)
{
    if (!(opcode->flags & HAS_STACK))
        return 0;
    return take(opcode->clock == WIRE_SERIAL ? &stacks->serial : stack_of_thread(stacks));
}

/* The row, among the last few that are not packed yet, that has `ts` in that column; or NO_ROW. */
static uint64_t recent_row_at(const Table *table, int column, int64_t ts)
{
    enum { MOST_ROWS_BACK = 256 };
    for (uint64_t row = table->end; row-- > MAX(table->first, table->packed_end);) {
        int64_t found = *table_cell(table, row, column);
        if (found == ts)
            return row;
        if ((found < ts && found != ABSENT) || table->end - row == MOST_ROWS_BACK)
            break;
    }
    return NO_ROW;
}

static bool begins_in_kernel(const Trace *trace, uint32_t stack)
{
    Callstack found = trace->callstacks.items[stack];
    return found.count &&
           (int64_t)location_address(
               &trace->locations.items[trace->callstack_entries.items[found.first]]) < 0;
}

static void note_sampled_stack(Stacks *stacks, uint32_t stack)
{
    COVER(stacks->core, &stacks->is_sampled, stack);
    const Trace *trace = decoded_trace(stacks->core);
    Callstack found = trace->callstacks.items[stack];
    for (uint32_t i = 0; !stacks->is_sampled.items[stack] && i < found.count; i++)
        note_sampled_location(stacks->symbols, trace->callstack_entries.items[found.first + i]);
    stacks->is_sampled.items[stack] = true;
}

/* Windows sends the kernel's part of a sample and then the program's, both with the same time. */
static void add_sample(Stacks *stacks, uint32_t thread, TableKind kind, int64_t ts, uint32_t stack)
{
    Core *core = stacks->core;
    Table *samples = builder_thread_table(core->builder, thread, kind);
    if (kind == TABLE_SAMPLES)
        note_sampled_stack(stacks, stack);
    uint64_t row = ts ? recent_row_at(samples, SAMPLE_TS, ts) : NO_ROW;
    if (row == NO_ROW) {
        STORE_ROW(core, samples, [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = stack);
        Trace *trace = decoded_trace(core);
        trace->threads.items[thread].kernel_samples += begins_in_kernel(trace, stack);
        return;
    }
    int64_t *first_part = table_cell(samples, row, SAMPLE_CALLSTACK);
    if (*first_part != stack) {
        require(core, stack_writer_push_stack(&core->stack_writer, *first_part) &&
                          stack_writer_push_stack(&core->stack_writer, stack));
        *first_part = finish_stack(stacks);
    }
}

/* Windows sends a wait stack as a plain sample, timed at the switch that ends the wait. */
void on_sample(Stacks *stacks, const Event *event)
{
    Core *core = stacks->core;
    uint32_t tid = core->protocol >= SINCE_SHORT_TIMES
                       ? id_of(event)
                       : ((const WireOldSample *)event->fields)->tid;
    uint32_t thread = decoded_thread(stacks->threads, tid);
    const Table *switches = builder_thread_table(core->builder, thread, TABLE_SWITCHES);
    bool is_wait = event->opcode->family == EVENT_SWITCH_SAMPLE ||
                   (core->welcome_flags & WELCOME_MIXES_WAIT_STACKS && event->ts &&
                    recent_row_at(switches, SWITCH_START, event->ts) != NO_ROW);
    add_sample(stacks, thread, is_wait ? TABLE_SWITCH_SAMPLES : TABLE_SAMPLES, event->ts,
               take(&stacks->staged));
}

void claim_early_wait_stack(Core *core, const Event *event)
{
    const WireContextSwitch *fields = event->fields;
    int64_t ts = event->ts;
    if (!(core->welcome_flags & WELCOME_MIXES_WAIT_STACKS) || !ts)
        return;
    int64_t thread = builder_find_thread(core->builder, 0, fields->new_tid);
    if (thread < 0)
        return;
    Table *samples = builder_thread_table(core->builder, (size_t)thread, TABLE_SAMPLES);
    uint64_t row = recent_row_at(samples, SAMPLE_TS, ts);
    if (row == NO_ROW)
        return;
    STORE_ROW(core, builder_thread_table(core->builder, (size_t)thread, TABLE_SWITCH_SAMPLES),
              [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = *table_cell(samples, row, SAMPLE_CALLSTACK));
    samples->end--;
    for (int column = SAMPLE_TS; column <= SAMPLE_CALLSTACK; column++) {
        int64_t *cell = table_cell(samples, row, column);
        memmove(cell, cell + 1, (samples->end - row) * sizeof *cell);
    }
}
