/* Call stacks, samples, and the frames and symbols that their addresses resolve to. */
#include "tracy/decode/decode.h"

enum { LARGEST_SYMBOL_CODE = 128 * 1024, DEEPEST_STACK = UINT16_MAX };

/* A location's address has 62 bits. The next one marks a frame of a script, which has none. */
#define ADDRESS_MASK (UINT64_MAX >> 2)
#define SCRIPT_BIT (UINT64_C(1) << 62)

static uint32_t native_location(Decoder *decoder, uint64_t address)
{
    uint64_t *number = slot_in(decoder, &decoder->locations, address & ADDRESS_MASK);
    if (!*number) {
        decoder_ask(decoder, QUERY_LOCATION, address, 0);
        *number = 1 + require_index(decoder, builder_add_location(decoder->builder, 0,
                                                                  address & ADDRESS_MASK));
    }
    return (uint32_t)*number - 1;
}

static void add_entry(Decoder *decoder, uint32_t location)
{
    require(decoder, decoder->entries.count == DEEPEST_STACK ||
                         vec_push(decoder->scratch, &decoder->entries, location));
}

static void add_entries_of(Decoder *decoder, uint32_t stack)
{
    const Trace *trace = decoded_trace(decoder);
    Callstack found = trace->callstacks.items[stack];
    for (uint32_t i = 0; i < found.count; i++)
        add_entry(decoder, trace->callstack_entries.items[found.first + i]);
}

static uint64_t store_entries(Decoder *decoder)
{
    return require_index(decoder, builder_add_callstack(decoder->builder, 0, decoder->entries.items,
                                                        decoder->entries.count));
}

/* For stacks that are put together here; the flipped key keeps them apart from those received. */
static uint32_t stack_of_entries(Decoder *decoder)
{
    uint64_t key = ~hash_bytes(decoder->entries.items, decoder->entries.count * sizeof(uint32_t));
    uint64_t *stack = slot_in(decoder, &decoder->stacks, key);
    if (!*stack)
        *stack = store_entries(decoder);
    return (uint32_t)*stack;
}

void on_staged_stack(Decoder *decoder, const Event *event)
{
    uint64_t *stack = slot_in(decoder, &decoder->stacks, hash_bytes(event->data, event->size));
    if (!*stack) {
        decoder->entries.count = 0;
        for (size_t at = 0; at + sizeof(uint64_t) <= event->size; at += sizeof(uint64_t))
            add_entry(decoder,
                      native_location(decoder, wire_u64((const uint8_t *)event->data + at)));
        *stack = store_entries(decoder);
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

static uint32_t take_script_location(Decoder *decoder, Event *rest)
{
    const char *start = rest->data;
    StackFrame frame = {.line = wire_u32(take_bytes(decoder, rest, sizeof(uint32_t)))};
    frame.function = take_name(decoder, rest);
    frame.file = take_name(decoder, rest);
    uint64_t key = hash_bytes(start, (size_t)(rest->data - start)) | SCRIPT_BIT;
    uint64_t *number = slot_in(decoder, &decoder->locations, key);
    if (!*number) {
        uint64_t address = SCRIPT_BIT | decoder->script_locations++;
        uint64_t index = require_index(decoder, builder_add_location(decoder->builder, 0, address));
        require(decoder, builder_resolve_location(decoder->builder, (uint32_t)index, 0, &frame, 1));
        *number = 1 + index;
    }
    return (uint32_t)*number - 1;
}

/* A script's frames go inside the native stack that was staged just before. */
void on_staged_script_stack(Decoder *decoder, const Event *event)
{
    Event rest = *event;
    decoder->entries.count = 0;
    for (unsigned left = *take_bytes(decoder, &rest, 1); left > 0; left--)
        add_entry(decoder, take_script_location(decoder, &rest));
    add_entries_of(decoder, decoder->staged_stack);
    decoder->staged_stack = stack_of_entries(decoder);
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

/* Windows sends the kernel's part of a sample and then the program's, both with the same time. */
static void add_sample(Decoder *decoder, uint32_t thread, int64_t ts, uint32_t stack)
{
    Table *samples = builder_thread_table(decoder->builder, thread, TABLE_SAMPLES);
    uint32_t *last = &decoder->threads.items[thread].last_sample;
    if (ts == 0 || !table_count(samples) ||
        table_peek(samples, samples->end - 1, SAMPLE_TS) != ts) {
        STORE_ROW(decoder, samples, [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = stack);
        *last = stack;
        const Trace *trace = decoded_trace(decoder);
        Callstack found = trace->callstacks.items[stack];
        if (found.count &&
            (int64_t)location_address(
                &trace->locations.items[trace->callstack_entries.items[found.first]]) < 0)
            trace->threads.items[thread].kernel_samples++;
    } else if (*last && *last != stack) {
        decoder->entries.count = 0;
        add_entries_of(decoder, take(last));
        add_entries_of(decoder, stack);
        store_value(decoder, samples, samples->end - 1, SAMPLE_CALLSTACK,
                    stack_of_entries(decoder));
    }
}

void on_sample(Decoder *decoder, const Event *event)
{
    const uint8_t *tid = event->fields + (event->opcode->time_at ? 0 : sizeof(int64_t));
    uint32_t thread = decoded_thread(decoder, wire_u32(tid));
    uint32_t stack = take(&decoder->staged_stack);
    add_sample(decoder, thread, event->ts, stack);
    if (event->opcode->family == EVENT_SWITCH_SAMPLE)
        STORE_ROW(decoder, builder_thread_table(decoder->builder, thread, TABLE_SWITCH_SAMPLES),
                  [SAMPLE_TS] = event->ts, [SAMPLE_CALLSTACK] = stack);
}

/* The frames of an address follow this event, one by one. */
void on_location(Decoder *decoder, const Event *event)
{
    decoder->frames_address = wire_u64(event->fields);
    uint64_t number = value_in(&decoder->locations, decoder->frames_address & ADDRESS_MASK);
    bool is_awaited = number && decoded_trace(decoder)->locations.items[number - 1].count == 0;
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
        uint64_t number = value_in(&decoder->locations, decoder->frames_address & ADDRESS_MASK);
        require(decoder,
                builder_resolve_location(decoder->builder, (uint32_t)number - 1,
                                         decoder->frames_image, frames, decoder->frames.count + 1));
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
