#include "tracy/decode/forget.h"

#include "store/recycle.h"

static void forget_locks(Locks *locks, int64_t ts)
{
    const Trace *trace = decoded_trace(locks->core);
    for (size_t i = 0; i < trace->locks.count; i++) {
        const Lock *lock = &trace->locks.items[i];
        if (lock->terminate_ts != ABSENT && lock->terminate_ts < ts &&
            !table_count(trace_table(trace, lock->events)) &&
            value_in(&locks->by_id, lock->id) == i + 1 && recycle_lock(locks->core->builder, i)) {
            map_remove(&locks->by_id, lock->id);
            locks->holders.items[i] = 0;
        }
    }
}

static void mark_held_things(const Locks *locks, const Stacks *stacks, const Uses *uses)
{
    const Threads *threads = locks->threads;
    const Trace *trace = decoded_trace(locks->core);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const ThreadState *state = &threads->states.items[i];
        const Thread *thread = &trace->threads.items[i];
        uses->threads[i] |=
            state->fiber || state->stack || thread->is_fiber || thread->tid == threads->tid;
        uses->callstacks[state->stack] = true;
    }
    for (size_t i = 0; i < locks->holders.count; i++)
        if (locks->holders.items[i])
            uses->threads[locks->holders.items[i] - 1] = true;
    uses->callstacks[stacks->staged] = uses->callstacks[stacks->serial] = true;
    if (locks->names->staged_site)
        uses->sites[locks->names->staged_site - 1] = true;
}

/* The map's values are `base` more than an index. A removal moves a later entry into the gap. */
static void remove_unused(Map *map, uint64_t base, const bool *used)
{
    size_t position = 0;
    for (const MapEntry *entry; (entry = map_next(map, &position));)
        if (entry->value && !used[entry->value - base])
            position -= map_remove(map, entry->key);
}

void forget_unused_things(Locks *locks, Stacks *stacks, int64_t ts)
{
    Core *core = locks->core;
    forget_locks(locks, ts);
    Budget *scratch = recycle_is_due(core->builder) ? budget_new(core->scratch, 0) : NULL;
    Uses uses;
    if (scratch && recycle_find_uses(core->builder, scratch, &uses)) {
        mark_held_things(locks, stacks, &uses);
        remove_unused(&locks->names->dynamic_sites, 1, uses.sites);
        remove_unused(&stacks->received, 0, uses.callstacks);
        remove_unused(&core->stack_writer.stacks, 0, uses.callstacks);
        recycle_unused(core->builder, &uses);
        for (size_t i = 0; i < core->builder->retired.threads.count; i++)
            disown_system_thread(locks->threads->machine, core->builder->retired.threads.items[i]);
    }
    budget_release(scratch);
}
