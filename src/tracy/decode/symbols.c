#include "tracy/decode/symbols.h"

#include "base/instructions.h"

enum { LARGEST_SYMBOL_CODE = 128 * 1024 };

uint32_t native_location(Symbols *symbols, uint64_t address)
{
    Core *core = symbols->core;
    int64_t known = stack_writer_find_address(&core->stack_writer, address);
    if (known >= 0)
        return (uint32_t)known;
    queries_ask(symbols->queries, QUERY_LOCATION, address, 0);
    return (uint32_t)require_index(core, stack_writer_address(&core->stack_writer, address));
}

static Symbol *symbol_at(Symbols *symbols, uint64_t address)
{
    uint64_t number = value_in(&symbols->by_address, address);
    return number ? &symbols->known.items[number - 1] : NULL;
}

/* The kernel's code has no lines to find. */
static void disassemble_when_ready(Symbols *symbols, const Symbol *symbol)
{
    if (symbol->is_sampled && symbol->code && (int64_t)symbol->address > 0)
        require(symbols->core, vec_push(symbols->core->scratch, &symbols->to_disassemble,
                                        (size_t)(symbol - symbols->known.items)));
}

/* Does nothing until the location has been resolved. */
static void note_sampled_function(Symbols *symbols, uint32_t index)
{
    const Trace *trace = decoded_trace(symbols->core);
    const Location *location = &trace->locations.items[index];
    if (location->count == 0)
        return;
    Symbol *symbol =
        symbol_at(symbols, trace->frames.items[location->first + location->count - 1].symbol);
    if (symbol && !symbol->is_sampled) {
        symbol->is_sampled = true;
        disassemble_when_ready(symbols, symbol);
    }
}

void note_sampled_location(Symbols *symbols, uint32_t location)
{
    COVER(symbols->core, &symbols->is_sampled, location);
    if (!symbols->is_sampled.items[location])
        note_sampled_function(symbols, location);
    symbols->is_sampled.items[location] = true;
}

/* The frames of an address follow this event, one by one. */
void on_location(Symbols *symbols, const Event *event)
{
    Core *core = symbols->core;
    const WireLocation *fields = event->fields;
    int64_t index = stack_writer_find_address(&core->stack_writer, fields->address);
    bool is_awaited = index >= 0 && decoded_trace(core)->locations.items[index].count == 0;
    symbols->location = (uint32_t)index;
    symbols->image = is_awaited ? staged_name(core) : 0;
    symbols->frames.count = 0;
    symbols->frames_left = is_awaited ? fields->frames : 0;
}

static void want_symbol(Symbols *symbols, const StackFrame *frame, uint32_t size)
{
    Core *core = symbols->core;
    uint64_t *number = slot_in(core, &symbols->by_address, frame->symbol);
    if (*number)
        return;
    Symbol symbol = {frame->symbol,
                     frame->function,
                     symbols->image,
                     frame->file,
                     frame->line,
                     size,
                     .is_inline = symbols->frames_left > 1};
    require(core, vec_push(core->scratch, &symbols->known, symbol));
    queries_ask(symbols->queries, QUERY_SYMBOL, frame->symbol, 0);
    *number = symbols->known.count;
}

static void resolve_location(Symbols *symbols, size_t frame_count)
{
    Core *core = symbols->core;
    uint32_t index = symbols->location;
    const StackFrame *frames = symbols->frames.items;
    require(core,
            builder_resolve_location(core->builder, index, symbols->image, frames, frame_count));
    uint64_t address = location_address(&decoded_trace(core)->locations.items[index]);
    STORE_ROW(core,
              decoded_table(core, TABLE_CODE_SYMBOLS), [CODE_SYMBOL_ADDRESS] = (int64_t)address,
              [CODE_SYMBOL_SYMBOL] = (int64_t)frames[0].symbol);
}

void on_stack_frame(Symbols *symbols, const Event *event)
{
    Core *core = symbols->core;
    const WireStackFrame *fields = event->fields;
    if (symbols->frames_left == 0)
        return;
    StackFrame frame = {staged_name(core),
                        store_name(core, buffer_text(&core->second_text), core->second_text.size),
                        fields->line, fields->symbol};
    if (frame.symbol)
        want_symbol(symbols, &frame, fields->symbol_size);
    require(core, vec_reserve(core->scratch, &symbols->frames, 1));
    symbols->frames.items[symbols->frames.count] = frame;
    if (symbols->frames_left == 1)
        resolve_location(symbols, symbols->frames.count + 1);
    symbols->frames.count++;
    if (--symbols->frames_left == 0 && symbols->location < symbols->is_sampled.count &&
        symbols->is_sampled.items[symbols->location])
        note_sampled_function(symbols, symbols->location);
}

void on_symbol(Symbols *symbols, const Event *event)
{
    Core *core = symbols->core;
    const WireSymbol *fields = event->fields;
    Symbol *asked = symbol_at(symbols, fields->address);
    if (!asked || asked->state != SYMBOL_ASKED)
        return;
    require(core, vec_reserve(core->scratch, &symbols->queries->for_code, 1));
    STORE_ROW(core, decoded_table(core, TABLE_SYMBOLS), [SYMBOL_ADDRESS] = (int64_t)asked->address,
              [SYMBOL_NAME] = asked->name, [SYMBOL_FILE] = staged_name(core),
              [SYMBOL_LINE] = fields->line, [SYMBOL_IMAGE] = asked->image,
              [SYMBOL_CALL_FILE] = asked->call_file, [SYMBOL_CALL_LINE] = asked->call_line,
              [SYMBOL_IS_INLINE] = asked->is_inline, [SYMBOL_SIZE] = asked->size);
    bool has_code = core->welcome_flags & WELCOME_CODE_TRANSFER && asked->size > 0 &&
                    asked->size <= LARGEST_SYMBOL_CODE;
    asked->state = has_code ? SYMBOL_CODE_ASKED : SYMBOL_DONE;
    if (has_code)
        queries_ask(symbols->queries, QUERY_SYMBOL_CODE, asked->address, asked->size);
}

void on_symbol_code(Symbols *symbols, const Event *event)
{
    Core *core = symbols->core;
    Symbol *asked = symbol_at(symbols, key_of(event));
    if (!asked || asked->state != SYMBOL_CODE_ASKED)
        return;
    StringId code = builder_blob(core->builder, event->data, event->size, INT64_MAX);
    require(core, code != 0);
    STORE_ROW(core, decoded_table(core, TABLE_SYMBOL_CODE),
              [SYMBOL_CODE_ADDRESS] = (int64_t)asked->address, [SYMBOL_CODE_CODE] = code);
    asked->code = code;
    asked->state = SYMBOL_DONE;
    disassemble_when_ready(symbols, asked);
}

/* Without memory, or for a CPU that Capstone does not know, the function goes without lines. */
static void list_instructions(Symbols *symbols, const Symbol *symbol)
{
    Core *core = symbols->core;
    Disassembler disassembler;
    if (!disassembler_open(&disassembler, decoded_process(core)->cpu_architecture, &(Error){0}))
        return;
    size_t size;
    uint8_t *code = trace_blob(decoded_trace(core), symbol->code, core->scratch, &size);
    Instruction instruction;
    for (size_t at = 0; code && at < size && at < symbol->size; at += instruction.size) {
        disassemble(&disassembler, code + at, size - at, symbol->address + at, &instruction);
        if (instruction.is_known &&
            !vec_push(core->scratch, &symbols->instructions, symbol->address + at))
            break;
    }
    mem_free(code);
    disassembler_close(&disassembler);
}

size_t symbols_take_queries(Symbols *symbols, Query *out, size_t capacity)
{
    const Core *core = symbols->core;
    size_t count = 0;
    while (count < capacity && symbols_have_queries(symbols)) {
        if (!queue_length(&symbols->instructions)) {
            list_instructions(symbols,
                              &symbols->known.items[queue_front(&symbols->to_disassemble)]);
            queue_pop(&symbols->to_disassemble);
            continue;
        }
        uint64_t address = queue_front(&symbols->instructions);
        queue_pop(&symbols->instructions);
        if (stack_writer_find_address(&core->stack_writer, address) < 0)
            out[count++] = (Query){query_number(core->protocol, QUERY_LOCATION), address};
    }
    return count;
}

bool symbols_note_sent(Symbols *symbols, Query query)
{
    Core *core = symbols->core;
    return query.number != query_number(core->protocol, QUERY_LOCATION) ||
           stack_writer_address(&core->stack_writer, query.key) >= 0;
}
