#include "analysis/code/hot_lines.h"

#include "analysis/code/lost_calls.h"
#include "analysis/name_match.h"

/* A line while it is being added up. */
typedef struct {
    HotLine line;
    int64_t frame_samples, top_callee_samples;
} Tally;

typedef struct {
    uint32_t tally; /* 1 + its line's, or 0 */
    int64_t samples;
} FrameTally;

typedef struct {
    const Scope *scope;
    HotLines *result;
    CodeIndex *code;
    bool *named; /* by function; NULL without a name */
    VEC(Tally) tallies;
    VEC(FrameTally) by_frame;
    Map by_line;           /* the hash of a function, file and line, to 1 + its tally */
    Map callees, inliners; /* samples by a tally and a function, and by two tallies */
    LostCalls lost;
    VEC(uint32_t) with_lost_call; /* call stacks that wait until all others are added */
} Search;

static bool for_each_stack(Search *search, bool (*visit)(Search *search, uint32_t callstack))
{
    const Scope *scope = search->scope;
    for (uint32_t i = 0; i < scope->trace->callstacks.count; i++) {
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (search->result->counts.by_callstack[i] &&
            !(code_read_stack(search->code, i) && visit(search, i)))
            return scope_out_of_memory(scope);
    }
    return true;
}

/* The index knows all the sampled functions once their stacks were read, and also some of Tracy's,
 * which must not take a name away from the user's. */
static bool mark_sampled(Search *search, uint32_t callstack)
{
    (void)callstack;
    CodeIndex *code = search->code;
    if (code->frames.count > search->by_frame.count &&
        !vec_extend(search->scope->budget, &search->by_frame,
                    code->frames.count - search->by_frame.count))
        return false;
    for (size_t i = 0; i < code->stack.count; i++)
        search->by_frame.items[code->stack.items[i]].samples = 1;
    return true;
}

static bool pick_functions(Search *search, const char *typed)
{
    const Scope *scope = search->scope;
    const CodeIndex *code = search->code;
    if (!for_each_stack(search, mark_sampled))
        return false;
    bool *named = search->named = mem_zeroed(scope->budget, code->functions.count, sizeof *named);
    if (!named)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < search->by_frame.count; i++)
        named[code->frames.items[i].function] |= search->by_frame.items[i].samples != 0;
    search->by_frame.count = 0;

    NameMatch match = {.near.wanted = typed};
    for (size_t i = 0; i < code->functions.count; i++)
        if (named[i])
            name_offer(&match, code->functions.items[i]);
    for (size_t i = 0; i < code->functions.count; i++)
        named[i] = named[i] && name_compare(typed, code->functions.items[i]) == match.best;
    return name_was_found(&match, "sampled function", scope->error);
}

static size_t first_of_owner(const CodeIndex *code, size_t from, size_t end, FrameOwner owner)
{
    while (from < end && code_stack_frame(code, from)->owner != owner)
        from++;
    return from;
}

/* The depth of the frame whose line the current stack counts for; past the stack if none does. */
static size_t charged_depth(const Search *search)
{
    const CodeIndex *code = search->code;
    size_t count = code->stack.count, depth = 0;
    if (search->named) {
        while (depth < count && !search->named[code_stack_frame(code, depth)->function])
            depth++;
        size_t inner = depth;
        while (depth < count && inner > 0 && code_stack_frame(code, inner - 1)->is_inlined)
            inner--;
        return first_of_owner(code, inner, depth, OWNER_USER);
    }
    while (depth + 1 < count && code_stack_frame(code, depth)->owner == OWNER_KERNEL)
        depth++;
    size_t user = first_of_owner(code, depth, count, OWNER_USER);
    /* Tracy's frames are here only when they were asked for. */
    size_t profiler = first_of_owner(code, depth, user, OWNER_PROFILER);
    if (profiler < count)
        return profiler;
    /* Without debug information, the program's code is what no known library owns. */
    for (size_t i = depth; i < count; i++)
        if (code_stack_frame(code, i)->owner == OWNER_UNKNOWN &&
            !code_stack_frame(code, i)->is_nowhere)
            return i;
    return depth;
}

/* Returns 1 + the tally of a frame's line, or 0 when out of memory. */
static uint32_t tally_of(Search *search, uint32_t frame)
{
    Budget *budget = search->scope->budget;
    if (frame >= search->by_frame.count &&
        !vec_extend(budget, &search->by_frame, frame + 1 - search->by_frame.count))
        return 0;
    uint32_t *known = &search->by_frame.items[frame].tally;
    if (*known)
        return *known;
    const CodeFrame *found = &search->code->frames.items[frame];
    const uint64_t parts[] = {found->function, found->line,
                              found->file ? hash_bytes(found->file, strlen(found->file)) : 0};
    uint64_t *slot = map_slot(budget, &search->by_line, hash_bytes(parts, sizeof parts));
    if (slot && !*slot && vec_push(budget, &search->tallies, (Tally){.line.frame = frame}))
        *slot = search->tallies.count;
    return *known = slot ? (uint32_t)*slot : 0;
}

/* Returns the new sum, or 0 when out of memory. */
static int64_t add_to_pair(Search *search, Map *map, uint64_t tally, uint32_t other,
                           int64_t samples)
{
    uint64_t *sum = map_slot(search->scope->budget, map, tally << 32 | other);
    return sum ? (int64_t)(*sum += (uint64_t)samples) : 0;
}

static bool add_callee(Search *search, uint32_t number, size_t depth, int64_t samples,
                       bool was_lost)
{
    CodeIndex *code = search->code;
    while (was_lost && depth > 0 && code_stack_frame(code, depth)->is_inlined)
        depth--;
    const CodeFrame *callee = code_stack_frame(code, depth);
    uint32_t function = callee->function;
    if (was_lost || (!callee->is_inlined && callee->owner != OWNER_KERNEL &&
                     (callee->owner == OWNER_LIBRARY ||
                      code_is_after_call(code, code_stack_frame(code, depth + 1)))))
        search->tallies.items[number].line.unsure_samples += samples;
    if (callee->owner == OWNER_KERNEL && !code_fold_kernel(code, &depth, &function))
        return false;
    Tally *tally = &search->tallies.items[number];
    int64_t sum = add_to_pair(search, &search->callees, number, function, samples);
    tally->line.callee_samples += samples;
    if (sum > tally->top_callee_samples) {
        tally->top_callee_samples = sum;
        tally->line.callee = code->functions.items[function];
    }
    return sum != 0;
}

/* The site is the nearest of the user's frames at the same address, or else the outermost. */
static bool add_inliner(Search *search, uint32_t number, uint32_t frame, int64_t samples)
{
    const CodeFrame *frames = search->code->frames.items;
    do
        frame++;
    while (frames[frame].is_inlined && frames[frame].owner != OWNER_USER);
    uint32_t site = tally_of(search, frame);
    return site && add_to_pair(search, &search->inliners, number, site - 1, samples);
}

static void add_to_address(Search *search, uint32_t callstack, uint32_t location, int64_t samples)
{
    AddressSamples *by_location = search->result->by_location;
    if (code_stack_frame(search->code, 0)->location == location) {
        by_location[location].own += samples;
        return;
    }
    uint32_t after = code_return_location(search->code, callstack, location);
    if (after == NO_LOCATION)
        by_location[location].in_callees += samples;
    else
        by_location[after].returning += samples;
}

static bool charge(Search *search, uint32_t callstack, size_t depth, bool was_lost)
{
    const CodeIndex *code = search->code;
    int64_t samples = search->result->counts.by_callstack[callstack];
    uint32_t frame = code->stack.items[depth], number = tally_of(search, frame);
    if (!number--)
        return false;
    search->result->total += samples;

    Tally *tally = &search->tallies.items[number];
    int64_t at_frame = search->by_frame.items[frame].samples += samples;
    if (at_frame > tally->frame_samples) {
        tally->frame_samples = at_frame;
        tally->line.frame = frame;
    }
    search->result->by_callstack[callstack] = tally->line.id = number + 1;
    tally->line.samples += depth == 0 ? samples : 0;

    CodeFrame charged = code->frames.items[frame];
    if (charged.location != NO_LOCATION && !charged.is_restored)
        add_to_address(search, callstack, charged.location, samples);
    return (depth == 0 || add_callee(search, number, depth - 1, samples, was_lost)) &&
           (!charged.is_inlined || add_inliner(search, number, frame, samples));
}

static bool add_stack(Search *search, uint32_t callstack)
{
    size_t depth = charged_depth(search);
    if (depth == search->code->stack.count)
        return true;
    /* With no caller of the user's, a library's time would be scattered over its lines. */
    if (!search->named && code_stack_frame(search->code, depth)->owner == OWNER_LIBRARY &&
        !code_widen_to_function(search->code, depth))
        return false;
    if (!code_stack_frame(search->code, depth)->is_restored)
        return charge(search, callstack, depth, false);
    return lost_calls_count(&search->lost, depth, search->result->counts.by_callstack[callstack]) &&
           vec_push(search->scope->budget, &search->with_lost_call, callstack);
}

static bool add_lost_calls(Search *search)
{
    const Scope *scope = search->scope;
    for (size_t i = 0; i < search->with_lost_call.count; i++) {
        uint32_t callstack = search->with_lost_call.items[i];
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (!code_read_stack(search->code, callstack) ||
            !lost_calls_place(&search->lost, charged_depth(search)))
            return scope_out_of_memory(scope);
        size_t depth = charged_depth(search);
        if (depth < search->code->stack.count && !charge(search, callstack, depth, true))
            return scope_out_of_memory(scope);
    }
    return true;
}

static bool is_heavier(InlineSite a, InlineSite b)
{
    return a.samples != b.samples ? a.samples > b.samples : a.frame < b.frame;
}

static void keep_heaviest_sites(Search *search)
{
    const MapEntry *entry;
    for (size_t position = 0; (entry = map_next(&search->inliners, &position));) {
        HotLine *line = &search->tallies.items[entry->key >> 32].line;
        InlineSite site = {search->tallies.items[(uint32_t)entry->key].line.frame,
                           (int64_t)entry->value};
        line->site_count++;
        for (size_t i = 0; i < MOST_INLINE_SITES; i++)
            if (is_heavier(site, line->sites[i])) {
                InlineSite lighter = line->sites[i];
                line->sites[i] = site;
                site = lighter;
            }
    }
}

static int hottest_first(const void *left, const void *right)
{
    const HotLine *a = left, *b = right;
    return hot_line_total(a) != hot_line_total(b) ? ORDER_OF(hot_line_total(b), hot_line_total(a))
                                                  : ORDER_OF(a->frame, b->frame);
}

bool hot_lines_find(const Scope *scope, const SampleQuestion *question, const char *function,
                    HotLines *lines)
{
    *lines = (HotLines){.by_location = mem_zeroed(scope->budget, scope->trace->locations.count,
                                                  sizeof(AddressSamples)),
                        .by_callstack = mem_zeroed(scope->budget, scope->trace->callstacks.count,
                                                   sizeof(uint32_t))};
    Search search = {scope, lines, &lines->code, .lost.lines = lines};
    if (!lines->by_location || !lines->by_callstack ||
        !vec_reserve(scope->budget, &search.tallies, 1) ||
        !vec_reserve(scope->budget, &search.by_frame, 1))
        return scope_out_of_memory(scope);
    if (!code_index_open(scope, false, &lines->code) ||
        !samples_count(&lines->code, question, &lines->counts) ||
        (function && lines->counts.total && !pick_functions(&search, function)) ||
        !for_each_stack(&search, add_stack) || !add_lost_calls(&search))
        return false;
    keep_heaviest_sites(&search);
    lines->last_id = search.tallies.count;
    for (size_t i = 0; i < search.tallies.count; i++) {
        const HotLine *line = &search.tallies.items[i].line;
        if (hot_line_total(line) && !vec_push(scope->budget, &lines->lines, *line))
            return scope_out_of_memory(scope);
    }
    vec_sort(&lines->lines, hottest_first);
    return true;
}

bool hot_lines_add_zones(HotLines *lines, size_t first, size_t count)
{
    const Scope *scope = lines->code.scope;
    size_t callstacks = scope->trace->callstacks.count;
    if (first >= lines->lines.count || !trace_count(scope->trace, TABLE_ZONES))
        return true;
    count = count < lines->lines.count - first ? count : lines->lines.count - first;
    HotLine *asked = lines->lines.items + first;
    ZonePoll *polls = mem_zeroed(scope->budget, count, sizeof *polls);
    ZonePoll **by_id =
        (ZonePoll **)mem_zeroed(scope->budget, lines->last_id + 1, sizeof(ZonePoll *));
    ZonePoll **by_callstack =
        (ZonePoll **)mem_zeroed(scope->budget, callstacks, sizeof(ZonePoll *));
    if (!polls || !by_id || !by_callstack)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < count; i++) {
        polls[i].samples = hot_line_total(&asked[i]);
        by_id[asked[i].id] = &polls[i];
    }
    for (size_t i = 0; i < callstacks; i++)
        by_callstack[i] = by_id[lines->by_callstack[i]];
    if (!samples_poll_zones(scope, &lines->counts, by_callstack))
        return false;
    for (size_t i = 0; i < count; i++)
        asked[i].usual_zone = zone_poll_winner(&polls[i]);
    return true;
}
