#include "analysis/code/lost_calls.h"

/* A line wins with this many samples, and this many times those of the next. Samples tell how often
 * a call is made and not how long it takes, so two calls in one loop must not be told apart. */
enum { FEWEST_SAMPLES = 3, LEAD = 10 };

typedef struct {
    uint32_t location, process; /* of some address in the missed function */
    uint64_t symbol, callee;
    bool calls_a_library;
    uint64_t caller_key, call_key;
} LostCall;

static LostCall lost_call_at(const CodeIndex *code, size_t depth)
{
    const Trace *trace = code->scope->trace;
    const CodeFrame *caller = code_stack_frame(code, depth),
                    *callee = code_stack_frame(code, depth - 1);
    LostCall call = {caller->location, trace->locations.items[caller->location].process,
                     location_symbol(trace, caller->location),
                     location_symbol(trace, callee->location), callee->owner == OWNER_LIBRARY};
    const uint64_t parts[] = {call.process, call.symbol, callee->function};
    call.caller_key = hash_bytes(parts, sizeof parts - sizeof *parts);
    call.call_key = hash_bytes(parts, sizeof parts);
    return call;
}

bool lost_calls_count(LostCalls *calls, size_t depth, int64_t samples)
{
    const CodeIndex *code = &calls->lines->code;
    LostCall call = lost_call_at(code, depth);
    const uint64_t keys[] = {call.caller_key, call.call_key};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint64_t *sum = map_slot(code->scope->budget, &calls->samples, keys[i]);
        if (!sum)
            return false;
        *sum += (uint64_t)samples;
    }
    return true;
}

/* Sets `*key` to a number for the user's innermost line at a location, or to 0 if that is Tracy's
 * code or nobody's. */
static bool find_line(CodeIndex *code, uint32_t location, uint64_t *key)
{
    uint32_t first;
    *key = 0;
    if (location == NO_LOCATION || !code_first_frame(code, location, &first))
        return location == NO_LOCATION;
    const CodeFrame *frame = &code->frames.items[first];
    while (frame->is_inlined && frame->owner != OWNER_USER && frame->owner != OWNER_PROFILER)
        frame++;
    if (frame->owner == OWNER_USER)
        *key = (uint64_t)frame->function << 32 | frame->line;
    return true;
}

/* Only code up to a little past the last call can share a line with any. */
static bool count_lines(LostCalls *calls, const LostCall *call)
{
    enum { BYTES_AFTER = 64 };
    CodeIndex *code = &calls->lines->code;
    map_free(&calls->by_line);
    for (uint64_t offset = 0;
         offset < vec_last(&calls->sites)->address - call->symbol + BYTES_AFTER; offset++) {
        uint32_t location = code_location_at(code, call->process, call->symbol + offset);
        uint64_t key, *sum;
        if (location == NO_LOCATION || !calls->lines->by_location[location].own)
            continue;
        if (!find_line(code, location, &key) ||
            !(sum = map_slot(code->scope->budget, &calls->by_line, key)))
            return false;
        *sum += (uint64_t)calls->lines->by_location[location].own;
    }
    return true;
}

static bool choose_site(LostCalls *calls, const LostCall *call, uint32_t *chosen)
{
    CodeIndex *code = &calls->lines->code;
    *chosen = NO_LOCATION;
    if (!call_sites_find(&code->targets, call->location, &calls->sites) ||
        (calls->sites.count && !count_lines(calls, call)))
        return false;
    uint64_t best_line = 0, most = 0, next_most = 0;
    bool has_several = false;
    for (size_t i = 0; i < calls->sites.count; i++) {
        const CallSite *site = &calls->sites.items[i];
        uint32_t location = code_location_at(code, call->process, site->address);
        uint64_t line;
        if (site->target ? site->target != call->callee : !call->calls_a_library)
            continue;
        if (!find_line(code, location, &line))
            return false;
        if (!line || line == best_line)
            continue;
        const uint64_t *found = map_find(&calls->by_line, line);
        uint64_t samples = found ? *found : 0;
        has_several |= best_line != 0;
        if (!best_line || samples > most) {
            next_most = most;
            most = samples;
            best_line = line;
            *chosen = location;
        } else if (samples > next_most) {
            next_most = samples;
        }
    }
    /* The samples speak only for the callee that has most of the time. */
    bool is_main_callee = 2 * *map_find(&calls->samples, call->call_key) >
                          *map_find(&calls->samples, call->caller_key);
    if (has_several && !(is_main_callee && most >= FEWEST_SAMPLES && most >= LEAD * next_most))
        *chosen = NO_LOCATION;
    return true;
}

bool lost_calls_place(LostCalls *calls, size_t depth)
{
    CodeIndex *code = &calls->lines->code;
    LostCall call = lost_call_at(code, depth);
    uint64_t *place = map_slot(code->scope->budget, &calls->places, call.call_key);
    uint32_t location;
    if (!place || (!*place && !choose_site(calls, &call, &location)))
        return false;
    if (!*place)
        *place = 1 + (uint64_t)location;
    return *place - 1 == NO_LOCATION || code_place_caller(code, depth, (uint32_t)(*place - 1));
}
