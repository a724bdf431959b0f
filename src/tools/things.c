#include "tools/things.h"

#include "analysis/name_match.h"

bool call_pick(Call *call, const char *argument, const char *noun, size_t count, ThingName *name_of,
               const bool **picked)
{
    *picked = NULL;
    NameMatch match = {.near.wanted = arg_string(call, argument)};
    if (!match.near.wanted)
        return true;
    for (size_t i = 0; i < count; i++)
        name_offer(&match, name_of(call->trace, i));
    if (!name_was_found(&match, noun, call->error))
        return false;
    bool *mask = mem_zeroed(call->budget, count, sizeof *mask);
    for (size_t i = 0; mask && i < count; i++)
        mask[i] = name_compare(match.near.wanted, name_of(call->trace, i)) == match.best;
    *picked = mask;
    return mask || call_out_of_memory(call);
}

void json_thread_cells(Json *json, const Trace *trace, int64_t thread)
{
    const Thread *found = thread == ABSENT ? NULL : &trace->threads.items[thread];
    json_int_or_null(json, NULL, found ? (int64_t)found->tid : ABSENT);
    json_string(json, NULL, found ? trace_string(trace, found->name) : NULL);
}
