#include "analysis/code/call_targets.h"

#include "analysis/code/stacks.h"
#include "base/instructions.h"

/* x86 has an opcode and a 32-bit distance from the next instruction. Arm64 has 6 bits of opcode and
 * 26 of distance, in words, from the call itself. */
enum { X86_CALL = 0xe8, X86_CALL_SIZE = 5, ARM64_CALL = 0x25, ARM64_CALL_SIZE = 4 };
#define X86_CALL_OF_IMPORT "\xff\x15"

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

static bool load_code(const Scope *scope, CalledFunction *function)
{
    if (!function->code)
        function->code = trace_blob(scope->trace, function->blob, scope->budget, &function->size);
    return function->code || scope_out_of_memory(scope);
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
    if (!load_code(scope, caller))
        return false;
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

bool call_sites_find(CallTargets *targets, uint32_t location, CallSites *sites)
{
    const Scope *scope = targets->scope;
    size_t process = scope->trace->locations.items[location].process;
    unsigned architecture = scope->trace->processes.items[process].cpu_architecture;
    uint64_t start = location_symbol(scope->trace, location);
    CalledFunction *caller = function_at(targets, process, start);
    sites->count = 0;
    if (!caller || !load_code(scope, caller))
        return !caller;
    size_t size = architecture == CPU_ARM64 ? ARM64_CALL_SIZE : X86_CALL_SIZE;
    for (size_t at = 0; at + size <= caller->size; at++) {
        CallSite site = {start + at};
        int64_t distance;
        if (read_call(architecture, caller->code + at, size, &distance)) {
            uint64_t target = site.address + size + (uint64_t)distance;
            site.target = function_at(targets, process, target) ? target : 0;
        } else if (size != X86_CALL_SIZE ||
                   memcmp(caller->code + at, X86_CALL_OF_IMPORT, strlen(X86_CALL_OF_IMPORT)) != 0) {
            continue;
        }
        if (!vec_push(scope->budget, sites, site))
            return scope_out_of_memory(scope);
    }
    return true;
}
