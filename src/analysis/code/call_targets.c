#include "analysis/code/call_targets.h"

#include "analysis/code/stacks.h"
#include "base/instructions.h"

/* x86 has an opcode and a 32-bit distance from the next instruction. Arm64 has 6 bits of opcode and
 * 26 of distance, in words, from the call itself. */
enum { X86_CALL = 0xe8, X86_CALL_SIZE = 5, ARM64_CALL = 0x25, ARM64_CALL_SIZE = 4 };

static CalledFunction *function_at(const CallTargets *targets, size_t process, uint64_t address)
{
    const uint64_t *found = map_find(&targets->by_address[process], address);
    return found ? &targets->functions.items[*found - 1] : NULL;
}

static bool add_functions_of(CallTargets *targets, size_t process)
{
    const Scope *scope = targets->scope;
    const Table *code = trace_process_table(scope->trace, process, TABLE_SYMBOL_CODE);
    for (uint64_t row = code->first; row < code->end; row++)
        if (!vec_push(scope->budget, &targets->functions,
                      (CalledFunction){table_get(code, row, SYMBOL_CODE_CODE)}) ||
            !map_put(scope->budget, &targets->by_address[process],
                     (uint64_t)table_get(code, row, SYMBOL_CODE_ADDRESS), targets->functions.count))
            return false;
    const Table *symbols = trace_process_table(scope->trace, process, TABLE_SYMBOLS);
    for (uint64_t row = symbols->first; row < symbols->end; row++) {
        CalledFunction *function =
            function_at(targets, process, (uint64_t)table_get(symbols, row, SYMBOL_ADDRESS));
        if (function && !table_get(symbols, row, SYMBOL_IS_INLINE))
            function->line = (uint32_t)table_get(symbols, row, SYMBOL_LINE);
    }
    return true;
}

bool call_targets_open(const Scope *scope, CallTargets *targets)
{
    const Trace *trace = scope->trace;
    *targets = (CallTargets){
        scope, .by_address = mem_zeroed(scope->budget, trace->processes.count, sizeof(Map))};
    if (!targets->by_address)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->processes.count; i++)
        if (filter_has_process(&scope->filter, i) && !add_functions_of(targets, i))
            return scope_out_of_memory(scope);
    for (uint32_t i = 0; targets->functions.count && i < trace->locations.count; i++) {
        CalledFunction *function =
            function_at(targets, trace->locations.items[i].process, location_symbol(trace, i));
        if (function && !function->location)
            function->location = i + 1;
    }
    return true;
}

/* Returns whether the `size` bytes of code end with a direct call, and how far from there it goes.
 */
static bool read_call(unsigned architecture, const uint8_t *code, size_t size, int64_t *distance)
{
    bool is_x86 = architecture == CPU_X86 || architecture == CPU_X64;
    uint32_t word;
    if (size < (is_x86 ? X86_CALL_SIZE : ARM64_CALL_SIZE))
        return false;
    memcpy(&word, code + size - sizeof word, sizeof word);
    *distance = is_x86 ? (int32_t)word : ((int32_t)(word << 6) >> 4) - ARM64_CALL_SIZE;
    return is_x86 ? code[size - X86_CALL_SIZE] == X86_CALL
                  : architecture == CPU_ARM64 && word >> 26 == ARM64_CALL;
}

bool call_target(CallTargets *targets, uint32_t location, const CalledFunction **target)
{
    const Scope *scope = targets->scope;
    const Location *after = &scope->trace->locations.items[location];
    uint64_t start = location_symbol(scope->trace, location), address = location_address(after);
    CalledFunction *caller = function_at(targets, after->process, start);
    *target = NULL;
    if (!caller)
        return true;
    if (!caller->code &&
        !(caller->code = trace_blob(scope->trace, caller->blob, scope->budget, &caller->size)))
        return scope_out_of_memory(scope);
    int64_t distance;
    if (address - start > caller->size ||
        !read_call(scope->trace->processes.items[after->process].cpu_architecture, caller->code,
                   address - start, &distance))
        return true;
    const CalledFunction *found =
        function_at(targets, after->process, address + (uint64_t)distance);
    *target = found && found->location ? found : NULL;
    return true;
}
