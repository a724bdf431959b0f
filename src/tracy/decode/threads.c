#include "tracy/decode/threads.h"

#define FIBER_TID_BIT (UINT64_C(1) << 32)

enum { REASON_FIBER = 99 };

static Thread *thread_at(Threads *threads, uint32_t index)
{
    return &decoded_trace(threads->core)->threads.items[index];
}

static uint32_t add_thread(Threads *threads, uint64_t tid)
{
    Core *core = threads->core;
    COVER(core, &threads->states, decoded_trace(core)->threads.count);
    return (uint32_t)require_index(core, builder_thread(core->builder, 0, tid));
}

uint32_t decoded_thread(Threads *threads, uint64_t tid)
{
    int64_t known = builder_find_thread(threads->core->builder, 0, tid);
    if (known >= 0)
        return (uint32_t)known;
    queries_ask(threads->queries, QUERY_THREAD_NAME, tid, 0);
    uint32_t thread = add_thread(threads, tid);
    adopt_system_thread(threads->machine, thread);
    return thread;
}

static uint32_t decoded_fiber(Threads *threads, uint64_t address)
{
    uint64_t *number = slot_in(threads->core, &threads->fibers, address);
    if (*number)
        return (uint32_t)*number - 1;
    if (address)
        queries_ask(threads->queries, QUERY_FIBER_NAME, address, 0);
    uint32_t fiber = add_thread(threads, FIBER_TID_BIT | (threads->fibers.count - 1));
    thread_at(threads, fiber)->is_fiber = true;
    *number = 1 + (uint64_t)fiber;
    return fiber;
}

uint32_t running_thread(Threads *threads, uint64_t tid)
{
    uint32_t thread = decoded_thread(threads, tid);
    uint32_t fiber = threads->states.items[thread].fiber;
    return fiber ? fiber - 1 : thread;
}

void on_thread_context(Threads *threads, const Event *event)
{
    Core *core = threads->core;
    note_end_of_turn(core, WIRE_THREAD);
    core->status.turns++;
    core->clocks[WIRE_THREAD] = 0;
    threads->tid = id_of(event);
    threads->zone_writer = NULL;
}

static void name_thread(Threads *threads, int64_t index, const Event *event)
{
    if (index >= 0 && !thread_at(threads, (uint32_t)index)->name)
        thread_at(threads, (uint32_t)index)->name =
            store_label(threads->core, event->data, event->size);
}

void on_thread_name(Threads *threads, const Event *event)
{
    name_thread(threads, builder_find_thread(threads->core->builder, 0, key_of(event)), event);
}

void on_fiber_name(Threads *threads, const Event *event)
{
    name_thread(threads, (int64_t)value_in(&threads->fibers, key_of(event)) - 1, event);
}

void on_group_hint(Threads *threads, const Event *event)
{
    const WireGroupHint *fields = event->fields;
    thread_at(threads, decoded_thread(threads, fields->tid))->group_hint = fields->hint;
}

/* A fiber's turns on threads are stored as its context switches. */
static void leave_fiber(Threads *threads, ThreadState *host, int64_t ts)
{
    Table *turns = builder_thread_table(threads->core->builder, host->fiber - 1, TABLE_SWITCHES);
    end_row(threads->core, turns, host->fiber_turn, SWITCH_DUR, ts);
    host->fiber = 0;
    threads->zone_writer = NULL;
}

void on_fiber_enter(Threads *threads, const Event *event)
{
    Core *core = threads->core;
    const WireFiberEnter *fields = event->fields;
    uint32_t fiber = decoded_fiber(threads, fields->fiber);
    uint32_t thread = decoded_thread(threads, fields->tid);
    ThreadState *host = &threads->states.items[thread];
    if (core->protocol >= SINCE_FIBER_HINTS)
        thread_at(threads, fiber)->group_hint = fields->group_hint;
    if (host->fiber)
        leave_fiber(threads, host, event->ts);
    host->fiber_turn = STORE_ROW(
        core, builder_thread_table(core->builder, fiber, TABLE_SWITCHES),
        [SWITCH_WAKEUP] = event->ts, [SWITCH_START] = event->ts, [SWITCH_DUR] = ABSENT,
        [SWITCH_REASON] = REASON_FIBER, [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = thread);
    host->fiber = fiber + 1;
    threads->zone_writer = NULL;
}

void on_fiber_leave(Threads *threads, const Event *event)
{
    const WireFiberLeave *fields = event->fields;
    uint32_t thread = decoded_thread(threads, fields->tid);
    if (threads->states.items[thread].fiber)
        leave_fiber(threads, &threads->states.items[thread], event->ts);
    else
        count_oddity(threads->core, ODDITY_UNMATCHED_EVENT);
}
