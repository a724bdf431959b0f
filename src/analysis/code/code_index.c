#include "analysis/code/code_index.h"

#include "base/text.h"

/* The sizes of a call instruction, on x86; Arm's are among them. */
enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };

/* The first of CodeIndex.frames stands for an empty call stack. */
enum { EMPTY_STACK_FRAME = 0 };

struct IndexedLocation {
    uint32_t first, count; /* in CodeIndex.frames; `count` is 0 until it is indexed */
    uint32_t in_profiler;  /* how many inner frames are Tracy's, or inlined into Tracy's */
    uint32_t beginning;    /* how many inner frames only begin at this address */
    uint32_t call;         /* 1 + the location of the call that returns here; 0 until looked up */
    uint32_t target;       /* the frame, if not 0, of the function that this call calls */
    uint32_t whole;        /* the frame, if not 0, that code_widen_to_function made */
    uint64_t symbol, target_symbol;
    bool is_kernel, serves_profiler;
    bool is_data; /* which an unwinder that has lost its way can take for a return address */
};

/* What a frame's name, file and image say, packed into a map's value. */
typedef struct {
    uint32_t function;
    uint16_t owner, serves_profiler;
} Meaning;

/* The number of the function with this name, which is added if it is new. */
static bool number_function(CodeIndex *index, const char *name, uint32_t *function)
{
    Budget *budget = index->scope->budget;
    uint64_t hash = hash_bytes(name, strlen(name)), *slot;
    do
        slot = map_slot(budget, &index->by_name, hash++);
    while (slot && *slot && strcmp(index->functions.items[*slot - 1], name) != 0);
    if (slot && !*slot) {
        const char *copy = mem_string(budget, name);
        if (copy && vec_push(budget, &index->functions, copy))
            *slot = index->functions.count;
    }
    if (!slot || !*slot)
        return scope_out_of_memory(index->scope);
    *function = (uint32_t)*slot - 1;
    return true;
}

static bool find_meaning(CodeIndex *index, const WalkedFrame *frame, Meaning *meaning)
{
    const uintptr_t texts[] = {(uintptr_t)frame->function, (uintptr_t)frame->file,
                               (uintptr_t)frame->image, frame->line != 0, frame->address >> 63};
    uint64_t key = hash_bytes(texts, sizeof texts), packed;
    const uint64_t *known = map_find(&index->by_texts, key);
    if (known) {
        memcpy(meaning, known, sizeof *meaning);
        return true;
    }
    *meaning = (Meaning){0, stack_frame_owner(frame), stack_frame_serves_profiler(frame)};
    buffer_truncate(&index->name, 0);
    stack_add_function(&index->name, frame, index->full_names);
    if (index->name.failed ||
        !number_function(index, buffer_text(&index->name), &meaning->function))
        return scope_out_of_memory(index->scope);
    memcpy(&packed, meaning, sizeof packed);
    return map_put(index->scope->budget, &index->by_texts, key, packed) ||
           scope_out_of_memory(index->scope);
}

static bool add_frame(CodeIndex *index, const WalkedFrame *frame, uint32_t location,
                      Meaning *meaning)
{
    if (!find_meaning(index, frame, meaning))
        return false;
    CodeFrame added = {frame->file,       frame->image,
                       frame->line,       meaning->function,
                       location,          (FrameOwner)meaning->owner,
                       frame->is_inlined, !frame->function && !frame->image};
    return vec_push(index->scope->budget, &index->frames, added) ||
           scope_out_of_memory(index->scope);
}

static bool index_location(CodeIndex *index, uint32_t location)
{
    IndexedLocation *indexed = &index->locations[location];
    indexed->first = (uint32_t)index->frames.count;
    indexed->symbol = location_symbol(index->scope->trace, location);
    WalkedFrame frame;
    do {
        Meaning meaning;
        frame = location_frame(index->scope->trace, location, indexed->count++);
        if (!add_frame(index, &frame, location, &meaning))
            return false;
        if (meaning.owner == OWNER_PROFILER)
            indexed->in_profiler = indexed->count;
        if (frame.begins_here)
            indexed->beginning = indexed->count;
        indexed->is_kernel = meaning.owner == OWNER_KERNEL;
        indexed->serves_profiler = meaning.serves_profiler;
        indexed->is_data =
            text_after(frame.function, "vtable for ") || text_after(frame.function, "typeinfo ");
    } while (frame.is_inlined);
    return true;
}

/* NULL when out of memory. */
static inline const IndexedLocation *indexed_location(CodeIndex *index, uint32_t location)
{
    const IndexedLocation *indexed = &index->locations[location];
    return indexed->count || index_location(index, location) ? indexed : NULL;
}

bool code_index_open(const Scope *scope, bool full_names, CodeIndex *index)
{
    const Trace *trace = scope->trace;
    *index = (CodeIndex){
        .scope = scope,
        .full_names = full_names,
        .locations = mem_zeroed(scope->budget, trace->locations.count, sizeof(IndexedLocation)),
        .by_address = mem_zeroed(scope->budget, trace->processes.count, sizeof(Map)),
        .name.budget = scope->budget,
    };
    if (!index->locations || !index->by_address)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->locations.count; i++) {
        const Location *location = &trace->locations.items[i];
        if (!location->count || !filter_has_process(&scope->filter, location->process))
            continue;
        if (!map_put(scope->budget, &index->by_address[location->process],
                     location_address(location), i + 1) ||
            (trace->frames.items[location->first].line &&
             !map_put(scope->budget, &index->lined_images,
                      (uintptr_t)trace_string(trace, location->image), true)))
            return scope_out_of_memory(scope);
    }
    Meaning unused;
    return call_targets_open(scope, &index->targets) &&
           add_frame(index, &(WalkedFrame){0}, NO_LOCATION, &unused);
}

uint32_t code_location_at(const CodeIndex *index, uint32_t process, uint64_t address)
{
    const uint64_t *found = map_find(&index->by_address[process], address);
    return found ? (uint32_t)*found - 1 : NO_LOCATION;
}

bool code_first_frame(CodeIndex *index, uint32_t location, uint32_t *frame)
{
    const IndexedLocation *indexed = indexed_location(index, location);
    if (indexed)
        *frame = indexed->first;
    return indexed != NULL;
}

/* The resolved instruction just before a return address, or else that address itself. */
static uint32_t find_call(const CodeIndex *index, uint32_t location)
{
    const Trace *trace = index->scope->trace;
    const Location *after = &trace->locations.items[location];
    uint64_t symbol = location_symbol(trace, location);
    for (uint64_t size = SHORTEST_CALL; symbol && size <= LONGEST_CALL; size++) {
        uint32_t call = code_location_at(index, after->process, location_address(after) - size);
        if (call != NO_LOCATION && location_symbol(trace, call) == symbol)
            return call;
    }
    return location;
}

static bool index_return_address(CodeIndex *index, uint32_t location)
{
    const Trace *trace = index->scope->trace;
    IndexedLocation *after = &index->locations[location];
    const CalledFunction *target;
    after->call = 1 + find_call(index, location);
    if (!call_target(&index->targets, location, &target))
        return false;
    if (!target)
        return true;
    uint32_t inside = target->location - 1, frames = trace->locations.items[inside].count;
    WalkedFrame frame = location_frame(trace, inside, frames ? frames - 1 : 0);
    frame.line = frame.line && target->line ? target->line : frame.line;
    Meaning unused;
    if (!add_frame(index, &frame, inside, &unused))
        return false;
    vec_last(&index->frames)->is_restored = true;
    after->target = (uint32_t)index->frames.count - 1;
    after->target_symbol = location_symbol(trace, inside);
    return true;
}

/* One address of a call stack, as far as it is to be believed. */
typedef struct {
    const IndexedLocation *at; /* NULL when out of memory */
    uint32_t phantoms;         /* inner frames that did not make the call */
    bool is_profiler;
    uint32_t missed; /* the frame, if not 0, of a function between this one and its callee */
} Entry;

/* The innermost address is where the thread was, and so is the one at which it entered the kernel.
 * Any other is a return address. Tracy's frames there are real only if one is a function of its
 * own, or if the callee is one that Tracy's inlined code does call. */
static inline Entry read_entry(CodeIndex *index, uint32_t entry, const IndexedLocation *callee)
{
    uint32_t location = index->scope->trace->callstack_entries.items[entry];
    if (!callee || callee->is_kernel) {
        const IndexedLocation *at = indexed_location(index, location);
        return (Entry){at, 0, at && at->in_profiler};
    }
    IndexedLocation *after = &index->locations[location];
    if (!after->call && !index_return_address(index, location))
        return (Entry){0};
    const IndexedLocation *at = indexed_location(index, after->call - 1);
    if (!at)
        return (Entry){0};
    Entry read = {at, at == after ? at->beginning : 0,
                  .missed = after->target_symbol != callee->symbol ? after->target : 0};
    if (at->in_profiler > read.phantoms) {
        read.is_profiler =
            at->in_profiler == at->count || (callee->serves_profiler && !read.missed);
        read.phantoms = read.is_profiler ? read.phantoms : at->in_profiler;
    }
    read.is_profiler |= read.missed && index->frames.items[read.missed].owner == OWNER_PROFILER;
    return read;
}

uint32_t code_return_location(const CodeIndex *index, uint32_t callstack, uint32_t location)
{
    const Trace *trace = index->scope->trace;
    const Callstack *stack = &trace->callstacks.items[callstack];
    const uint32_t *entries = trace->callstack_entries.items + stack->first;
    for (uint32_t i = 1; i < stack->count; i++)
        if (index->locations[entries[i]].call == 1 + location &&
            !index->locations[entries[i - 1]].is_kernel)
            return entries[i];
    return NO_LOCATION;
}

bool code_is_after_call(const CodeIndex *index, const CodeFrame *frame)
{
    return frame->location != NO_LOCATION &&
           location_symbol(index->scope->trace, frame->location) &&
           index->locations[frame->location].call == 1 + frame->location;
}

bool code_is_profiler_time(CodeIndex *index, uint32_t callstack, bool *is_profiler)
{
    const Callstack *stack = &index->scope->trace->callstacks.items[callstack];
    Entry entry = {0};
    for (uint32_t i = 0; i < stack->count && !entry.is_profiler; i++) {
        entry = read_entry(index, stack->first + i, entry.at);
        if (!entry.at)
            return false;
    }
    *is_profiler = entry.is_profiler;
    return true;
}

/* Where the code has source lines, a name without one is most likely a variable's. */
static bool may_be_data(const CodeIndex *index, const CodeFrame *frame)
{
    return frame->owner == OWNER_UNKNOWN && frame->image &&
           map_find(&index->lined_images, (uintptr_t)frame->image);
}

/* An unwinder that loses its way ends on addresses that belong to nothing, or that seem to be the
 * kernel's although it calls no program. */
static void drop_lost_callers(CodeIndex *index)
{
    size_t count = index->stack.count, in_kernel = code_kernel_frames(index);
    for (; count > 1 && count > in_kernel; count--) {
        const CodeFrame *outermost = code_stack_frame(index, count - 1);
        if (!outermost->is_nowhere && outermost->owner != OWNER_KERNEL)
            break;
    }
    if (count < index->stack.count && count > in_kernel + 1 &&
        may_be_data(index, code_stack_frame(index, count - 1)))
        count--;
    index->stack.count = count;
}

bool code_read_stack(CodeIndex *index, uint32_t callstack)
{
    const Scope *scope = index->scope;
    const Callstack *stack = &scope->trace->callstacks.items[callstack];
    Entry entry = {0};
    index->stack.count = 0;
    for (uint32_t i = 0; i < stack->count; i++) {
        entry = read_entry(index, stack->first + i, entry.at);
        if (!entry.at || !vec_reserve(scope->budget, &index->stack, entry.at->count + 1))
            return scope_out_of_memory(scope);
        if (i > 0 && entry.at->is_data)
            break;
        if (entry.missed)
            index->stack.items[index->stack.count++] = entry.missed;
        for (uint32_t j = entry.phantoms; j < entry.at->count; j++)
            index->stack.items[index->stack.count++] = entry.at->first + j;
    }
    drop_lost_callers(index);
    return index->stack.count || vec_push(scope->budget, &index->stack, EMPTY_STACK_FRAME) ||
           scope_out_of_memory(scope);
}

bool code_place_caller(CodeIndex *index, size_t depth, uint32_t location)
{
    const IndexedLocation *at = indexed_location(index, location);
    if (!at || !vec_reserve(index->scope->budget, &index->stack, at->count))
        return scope_out_of_memory(index->scope);
    uint32_t *place = index->stack.items + depth;
    memmove(place + at->count, place + 1, (index->stack.count - depth - 1) * sizeof *place);
    for (uint32_t i = 0; i < at->count; i++)
        place[i] = at->first + i;
    index->stack.count += at->count - 1;
    return true;
}

bool code_widen_to_function(CodeIndex *index, size_t depth)
{
    size_t outer = depth;
    while (outer + 1 < index->stack.count && code_stack_frame(index, outer)->is_inlined)
        outer++;
    CodeFrame whole = *code_stack_frame(index, outer);
    uint32_t *known = &index->locations[whole.location].whole;
    if (!*known) {
        whole.file = NULL;
        whole.line = 0;
        whole.is_inlined = false;
        if (!vec_push(index->scope->budget, &index->frames, whole))
            return scope_out_of_memory(index->scope);
        *known = (uint32_t)index->frames.count - 1;
    }
    uint32_t *stack = index->stack.items;
    stack[depth] = *known;
    memmove(stack + depth + 1, stack + outer + 1, (index->stack.count - outer - 1) * sizeof *stack);
    index->stack.count -= outer - depth;
    return true;
}

/* Every entry into the kernel passes through some of these, so they do not say which it was. */
static bool is_kernel_door(const char *function)
{
    static const char *const prefixes[] = {
        "entry_", "do_syscall_",    "x64_sys_call", "asm_",          "el0", "do_el0",
        "el1",    "invoke_syscall", "KiSystem",     "ret_from_fork", "[",   "irqentry_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(function, prefixes[i]))
            return true;
    return false;
}

static bool name_kernel_entry(CodeIndex *index, uint32_t entry, uint32_t *function)
{
    const uint64_t *known = map_find(&index->kernel_names, entry);
    if (known) {
        *function = (uint32_t)*known;
        return true;
    }
    const char *name = index->functions.items[entry];
    buffer_truncate(&index->name, 0);
    buffer_add_text(&index->name, "[kernel]");
    if (!is_kernel_door(name))
        buffer_printf(&index->name, " %s", name);
    return (!index->name.failed && number_function(index, buffer_text(&index->name), function) &&
            map_put(index->scope->budget, &index->kernel_names, entry, *function)) ||
           scope_out_of_memory(index->scope);
}

bool code_fold_kernel(CodeIndex *index, size_t *depth, uint32_t *function)
{
    uint32_t entry = code_stack_frame(index, *depth)->function;
    for (bool is_door = true;
         *depth > 0 && code_stack_frame(index, *depth - 1)->owner == OWNER_KERNEL;) {
        --*depth;
        is_door = is_door && is_kernel_door(index->functions.items[entry]);
        entry = is_door ? code_stack_frame(index, *depth)->function : entry;
    }
    return name_kernel_entry(index, entry, function);
}
