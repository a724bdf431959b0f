#include "analysis/code/disassembly.h"

#include "analysis/untimed.h"
#include "base/instructions.h"

enum { NEIGHBOURS = 4 };

static StringId find_code(const Trace *trace, const Disassembly *code)
{
    const Table *table = trace_process_table(trace, code->process, TABLE_SYMBOL_CODE);
    for (uint64_t row = table->first; row < table->end; row++)
        if ((uint64_t)table_get(table, row, SYMBOL_CODE_ADDRESS) == code->address)
            return table_get(table, row, SYMBOL_CODE_CODE);
    return 0;
}

/* Past bytes that Capstone does not know, decoding may go out of step. Every address that the
 * capture has resolved begins an instruction, and brings it back. */
static void keep_in_step(const HotLines *lines, uint32_t process, uint64_t address,
                         Instruction *instruction)
{
    for (size_t size = 1; size < instruction->size; size++)
        if (code_location_at(&lines->code, process, address + size) != NO_LOCATION)
            *instruction = (Instruction){.size = size};
}

static bool add_instruction(const HotLines *lines, Disassembly *code, size_t offset,
                            const Instruction *decoded)
{
    Budget *budget = lines->code.scope->budget;
    SampledInstruction added = {
        (uint32_t)offset, code_location_at(&lines->code, code->process, code->address + offset)};
    if (decoded->is_known && !(added.text = mem_string(budget, decoded->text)))
        return false;
    if (added.location != NO_LOCATION)
        added.samples = lines->by_location[added.location];
    if (code->instructions.count)
        vec_last(&code->instructions)->samples.in_callees += added.samples.returning;
    return vec_push(budget, &code->instructions, added);
}

static bool decode(const HotLines *lines, Disassembly *code, const uint8_t *bytes, size_t size)
{
    const Scope *scope = lines->code.scope;
    Disassembler disassembler;
    if (!disassembler_open(&disassembler,
                           scope->trace->processes.items[code->process].cpu_architecture,
                           scope->error))
        return false;
    bool going = true;
    Instruction decoded;
    for (size_t at = 0; going && at < size; at += decoded.size) {
        disassemble(&disassembler, bytes + at, size - at, code->address + at, &decoded);
        keep_in_step(lines, code->process, code->address + at, &decoded);
        going = (add_instruction(lines, code, at, &decoded) || scope_out_of_memory(scope)) &&
                (code->instructions.count % CHUNK_ROWS ||
                 progress_check(scope->progress, scope->error));
    }
    disassembler_close(&disassembler);
    return going;
}

static int compare_offsets(const void *left, const void *right)
{
    const SampledInstruction *a = left, *b = right;
    return ORDER_OF(a->offset, b->offset);
}

static bool add_counters(const Scope *scope, Disassembly *code, size_t size)
{
    const Table *table = trace_process_table(scope->trace, code->process, TABLE_HARDWARE_SAMPLES);
    TimeRange range = scope->filter.range;
    if (filter_has_range(&scope->filter) &&
        process_is_untimed(scope->trace, code->process, TABLE_HARDWARE_SAMPLES))
        return true;
    int64_t times[CHUNK_ROWS], addresses[CHUNK_ROWS], kinds[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(table, span, HARDWARE_TS, times);
        table_read(table, span, HARDWARE_ADDRESS, addresses);
        table_read(table, span, HARDWARE_KIND, kinds);
        for (size_t i = 0; i < span.count; i++) {
            uint64_t offset = (uint64_t)addresses[i] - code->address;
            code->has_counter[kinds[i]] = true;
            if (offset >= size || times[i] < range.from || times[i] >= range.to)
                continue;
            SampledInstruction *found =
                bsearch(&(SampledInstruction){(uint32_t)offset}, code->instructions.items,
                        code->instructions.count, sizeof *found, compare_offsets);
            if (found)
                found->counters[kinds[i]]++;
        }
    }
    return true;
}

bool disassembly_make(const HotLines *lines, const HotLine *line, Disassembly *code)
{
    const Scope *scope = lines->code.scope;
    const Trace *trace = scope->trace;
    const CodeFrame *outer = &lines->code.frames.items[line->frame];
    while (outer->is_inlined)
        outer++;
    *code = (Disassembly){lines->code.functions.items[outer->function]};
    if (outer->location == NO_LOCATION)
        return true;
    code->process = trace->locations.items[outer->location].process;
    code->address = location_symbol(trace, outer->location);
    StringId blob = code->address ? find_code(trace, code) : 0;
    size_t size = 0;
    const uint8_t *bytes = blob ? trace_blob(trace, blob, scope->budget, &size) : NULL;
    if (blob && !bytes)
        return scope_out_of_memory(scope);
    return size == 0 || (decode(lines, code, bytes, size) && add_counters(scope, code, size));
}

static int64_t weight_of(const SampledInstruction *instruction)
{
    return instruction->samples.own + instruction->samples.in_callees;
}

static int heaviest_first(const void *left, const void *right, void *context)
{
    const SampledInstruction *instructions = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int64_t first = weight_of(&instructions[a]), second = weight_of(&instructions[b]);
    return first != second ? ORDER_OF(second, first) : ORDER_OF(a, b);
}

static void show(Disassembly *code, size_t index, size_t *room)
{
    if (*room && index < code->instructions.count && !code->instructions.items[index].is_shown) {
        code->instructions.items[index].is_shown = true;
        --*room;
    }
}

bool disassembly_choose(const Scope *scope, Disassembly *code, size_t room)
{
    size_t count = code->instructions.count;
    size_t *order = mem_zeroed(scope->budget, count, sizeof *order);
    if (!order)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, heaviest_first, code->instructions.items);
    bool all_fit = count <= room;
    for (size_t i = 0; i < count && (all_fit || weight_of(&code->instructions.items[order[i]]));
         i++)
        for (size_t away = 0; away <= NEIGHBOURS; away++) {
            show(code, order[i] - away, &room);
            show(code, order[i] + away, &room);
        }
    return true;
}
