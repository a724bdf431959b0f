/* Call stacks, samples, and the frames and symbols that their addresses resolve to. */
#include "tracy/decode/decode.h"

#include "store/zones.h"

#include <sys/param.h>

enum { LARGEST_SYMBOL_CODE = 128 * 1024 };

static int64_t native_location(Decoder *decoder, uint64_t address)
{
    int64_t known = stack_writer_find_address(&decoder->stack_writer, address);
    if (known >= 0)
        return known;
    decoder_ask(decoder, QUERY_LOCATION, address, 0);
    return stack_writer_address(&decoder->stack_writer, address);
}

static uint32_t finish_stack(Decoder *decoder)
{
    return (uint32_t)require_index(decoder, stack_writer_finish(&decoder->stack_writer));
}

void on_staged_stack(Decoder *decoder, const Event *event)
{
    uint64_t *stack = slot_in(decoder, &decoder->stacks, hash_bytes(event->data, event->size));
    if (!*stack) {
        for (size_t at = 0; at + sizeof(uint64_t) <= event->size; at += sizeof(uint64_t)) {
            uint64_t address = wire_u64((const uint8_t *)event->data + at);
            require(decoder,
                    stack_writer_push(&decoder->stack_writer, native_location(decoder, address)));
        }
        *stack = finish_stack(decoder);
    }
    decoder->staged_stack = (uint32_t)*stack;
}

static const uint8_t *take_bytes(Decoder *decoder, Event *rest, size_t size)
{
    if (rest->size < size)
        decode_broken(decoder, "a script's call stack is cut short");
    rest->data += size;
    rest->size -= size;
    return (const uint8_t *)rest->data - size;
}

static StringId take_name(Decoder *decoder, Event *rest)
{
    size_t size = wire_u16(take_bytes(decoder, rest, sizeof(uint16_t)));
    return store_name(decoder, (const char *)take_bytes(decoder, rest, size), size);
}

static int64_t take_script_location(Decoder *decoder, Event *rest)
{
    StackFrame frame = {.line = wire_u32(take_bytes(decoder, rest, sizeof(uint32_t)))};
    frame.function = take_name(decoder, rest);
    frame.file = take_name(decoder, rest);
    return stack_writer_frame(&decoder->stack_writer, 0, frame);
}

/* A script's frames go inside the native stack that was staged just before. */
void on_staged_script_stack(Decoder *decoder, const Event *event)
{
    Event rest = *event;
    StackWriter *stacks = &decoder->stack_writer;
    for (unsigned left = *take_bytes(decoder, &rest, 1); left > 0; left--)
        require(decoder, stack_writer_push(stacks, take_script_location(decoder, &rest)));
    require(decoder, stack_writer_push_stack(stacks, decoder->staged_stack));
    decoder->staged_stack = finish_stack(decoder);
}

static uint32_t take(uint32_t *stack)
{
    uint32_t taken = *stack;
    *stack = 0;
    return taken;
}

static uint32_t *stack_of_thread(Decoder *decoder)
{
    uint32_t thread = decoded_thread(decoder, decoder->tid);
    return &decoder->threads.items[thread].stack;
}

void on_stack(Decoder *decoder, const Event *event)
{
    uint32_t *next =
        event->opcode->family == EVENT_STACK ? stack_of_thread(decoder) : &decoder->serial_stack;
    *next = take(&decoder->staged_stack);
}

uint32_t take_stack(Decoder *decoder, const Event *event)
{
    if (!(event->opcode->flags & HAS_STACK))
        return 0;
    return take(event->opcode->clock == WIRE_SERIAL ? &decoder->serial_stack
                                                    : stack_of_thread(decoder));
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

/* Windows sends the kernel's part of a sample and then the program's, both with the same time. */
static void add_sample(Decoder *decoder, uint32_t thread, TableKind kind, int64_t ts,
                       uint32_t stack)
{
    Table *samples = builder_thread_table(decoder->builder, thread, kind);
    uint64_t row = ts ? recent_row_at(samples, SAMPLE_TS, ts) : NO_ROW;
    if (row == NO_ROW) {
        STORE_ROW(decoder, samples, [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = stack);
        Trace *trace = decoded_trace(decoder);
        trace->threads.items[thread].kernel_samples += begins_in_kernel(trace, stack);
        return;
    }
    int64_t *first_part = table_cell(samples, row, SAMPLE_CALLSTACK);
    if (*first_part != stack) {
        require(decoder, stack_writer_push_stack(&decoder->stack_writer, *first_part) &&
                             stack_writer_push_stack(&decoder->stack_writer, stack));
        *first_part = finish_stack(decoder);
    }
}

/* Windows sends a wait stack as a plain sample, timed at the switch that ends the wait. */
void on_sample(Decoder *decoder, const Event *event)
{
    const uint8_t *tid = event->fields + (event->opcode->time_at ? 0 : sizeof(int64_t));
    uint32_t thread = decoded_thread(decoder, wire_u32(tid));
    const Table *switches = builder_thread_table(decoder->builder, thread, TABLE_SWITCHES);
    bool is_wait = event->opcode->family == EVENT_SWITCH_SAMPLE ||
                   (decoder->mixes_wait_stacks && event->ts &&
                    recent_row_at(switches, SWITCH_START, event->ts) != NO_ROW);
    add_sample(decoder, thread, is_wait ? TABLE_SWITCH_SAMPLES : TABLE_SAMPLES, event->ts,
               take(&decoder->staged_stack));
}

void claim_early_wait_stack(Decoder *decoder, uint64_t tid, int64_t ts)
{
    int64_t thread = ts ? builder_find_thread(decoder->builder, 0, tid) : -1;
    if (thread < 0)
        return;
    Table *samples = builder_thread_table(decoder->builder, (size_t)thread, TABLE_SAMPLES);
    uint64_t row = recent_row_at(samples, SAMPLE_TS, ts);
    if (row == NO_ROW)
        return;
    STORE_ROW(decoder, builder_thread_table(decoder->builder, (size_t)thread, TABLE_SWITCH_SAMPLES),
              [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = *table_cell(samples, row, SAMPLE_CALLSTACK));
    samples->end--;
    for (int column = SAMPLE_TS; column <= SAMPLE_CALLSTACK; column++) {
        int64_t *cell = table_cell(samples, row, column);
        memmove(cell, cell + 1, (samples->end - row) * sizeof *cell);
    }
}

/* The frames of an address follow this event, one by one. */
void on_location(Decoder *decoder, const Event *event)
{
    decoder->frames_address = wire_u64(event->fields);
    int64_t index = stack_writer_find_address(&decoder->stack_writer, decoder->frames_address);
    bool is_awaited = index >= 0 && decoded_trace(decoder)->locations.items[index].count == 0;
    decoder->frames_image = is_awaited ? staged_name(decoder) : 0;
    decoder->frames.count = 0;
    decoder->frames_left = is_awaited ? event->fields[8] : 0;
}

static void want_symbol(Decoder *decoder, const StackFrame *frame, uint32_t size)
{
    uint64_t *number = slot_in(decoder, &decoder->symbols, frame->symbol);
    if (*number)
        return;
    SymbolQuestion question = {
        frame->function,         decoder->frames_image, frame->file, frame->line, size,
        decoder->frames_left > 1};
    require(decoder, vec_push(decoder->scratch, &decoder->symbol_questions, question));
    decoder_ask(decoder, QUERY_SYMBOL, frame->symbol, 0);
    *number = decoder->symbol_questions.count;
}

void on_stack_frame(Decoder *decoder, const Event *event)
{
    if (decoder->frames_left == 0)
        return;
    StackFrame frame = {
        staged_name(decoder),
        store_name(decoder, buffer_text(&decoder->second_text), decoder->second_text.size),
        wire_u32(event->fields), wire_u64(event->fields + 4)};
    if (frame.symbol)
        want_symbol(decoder, &frame, wire_u32(event->fields + 12));
    require(decoder, vec_reserve(decoder->scratch, &decoder->frames, 1));
    StackFrame *frames = decoder->frames.items;
    frames[decoder->frames.count] = frame;
    if (decoder->frames_left == 1) {
        int64_t index = stack_writer_find_address(&decoder->stack_writer, decoder->frames_address);
        require(decoder,
                builder_resolve_location(decoder->builder, (uint32_t)index, decoder->frames_image,
                                         frames, decoder->frames.count + 1));
        STORE_ROW(decoder, decoded_table(decoder, TABLE_CODE_SYMBOLS),
                  [CODE_SYMBOL_ADDRESS] = (int64_t)decoder->frames_address,
                  [CODE_SYMBOL_SYMBOL] = (int64_t)frames[0].symbol);
    }
    decoder->frames.count++;
    decoder->frames_left--;
}

static SymbolQuestion *question_at(Decoder *decoder, uint64_t address, SymbolState state)
{
    uint64_t number = value_in(&decoder->symbols, address);
    SymbolQuestion *question = number ? &decoder->symbol_questions.items[number - 1] : NULL;
    return question && question->state == state ? question : NULL;
}

void on_symbol(Decoder *decoder, const Event *event)
{
    uint64_t address = wire_u64(event->fields + 4);
    SymbolQuestion *asked = question_at(decoder, address, SYMBOL_ASKED);
    if (!asked)
        return;
    require(decoder, vec_reserve(decoder->scratch, &decoder->code_queries, 1));
    STORE_ROW(decoder, decoded_table(decoder, TABLE_SYMBOLS), [SYMBOL_ADDRESS] = (int64_t)address,
              [SYMBOL_NAME] = asked->name, [SYMBOL_FILE] = staged_name(decoder),
              [SYMBOL_LINE] = wire_u32(event->fields), [SYMBOL_IMAGE] = asked->image,
              [SYMBOL_CALL_FILE] = asked->call_file, [SYMBOL_CALL_LINE] = asked->call_line,
              [SYMBOL_IS_INLINE] = asked->is_inline, [SYMBOL_SIZE] = asked->size);
    bool has_code = decoder->sends_code && asked->size > 0 && asked->size <= LARGEST_SYMBOL_CODE;
    asked->state = has_code ? SYMBOL_CODE_ASKED : SYMBOL_DONE;
    if (has_code)
        decoder_ask(decoder, QUERY_SYMBOL_CODE, address, asked->size);
}

void on_symbol_code(Decoder *decoder, const Event *event)
{
    SymbolQuestion *asked = question_at(decoder, wire_u64(event->fields), SYMBOL_CODE_ASKED);
    if (!asked)
        return;
    StringId code = builder_blob(decoder->builder, event->data, event->size, INT64_MAX);
    require(decoder, code != 0);
    STORE_ROW(decoder, decoded_table(decoder, TABLE_SYMBOL_CODE),
              [SYMBOL_CODE_ADDRESS] = wire_i64(event->fields), [SYMBOL_CODE_CODE] = code);
    asked->state = SYMBOL_DONE;
}
