#include "tracy/decode/locks.h"

enum { FARTHEST_MARKED_EVENT = 1024 };

static uint64_t add_lock(Locks *locks, uint32_t id)
{
    Core *core = locks->core;
    COVER(core, &locks->holders, decoded_trace(core)->locks.count);
    uint64_t *number = slot_in(core, &locks->by_id, id);
    Lock lock = {.id = id, .site = ABSENT, .announce_ts = ABSENT, .terminate_ts = ABSENT};
    if (!*number)
        *number = 1 + require_index(core, builder_add_lock(core->builder, lock));
    return *number - 1;
}

static uint64_t lock_at(Locks *locks, uint32_t id)
{
    uint64_t number = value_in(&locks->by_id, id);
    if (number)
        return number - 1;
    count_oddity(locks->core, ODDITY_UNKNOWN_LOCK);
    return add_lock(locks, id);
}

static Lock *lock_of(Locks *locks, uint64_t index)
{
    return &decoded_trace(locks->core)->locks.items[index];
}

void on_lock_announce(Locks *locks, const Event *event)
{
    const WireLockAnnounce *fields = event->fields;
    uint32_t site = static_site(locks->names, fields->site);
    Lock *lock = lock_of(locks, add_lock(locks, fields->id));
    lock->site = site;
    lock->is_shared |= fields->is_shared != 0;
    lock->announced = true;
    lock->announce_ts = event->ts;
}

void on_lock_terminate(Locks *locks, const Event *event)
{
    lock_of(locks, lock_at(locks, id_of(event)))->terminate_ts = event->ts;
}

void on_lock_name(Locks *locks, const Event *event)
{
    StringId name =
        store_label(locks->core, buffer_text(&locks->core->text), locks->core->text.size);
    lock_of(locks, lock_at(locks, id_of(event)))->name = name;
}

static void add_lock_event(Locks *locks, uint64_t index, uint32_t thread, const Event *event)
{
    Core *core = locks->core;
    _Static_assert(EVENT_LOCK_SHARED_RELEASE - EVENT_LOCK_WAIT == LOCK_RELEASE_SHARED,
                   "the wire and the store order lock events alike");
    LockEventKind kind = event->opcode->type - EVENT_LOCK_WAIT;
    Lock *lock = lock_of(locks, index);
    STORE_ROW(core, builder_table(core->builder, lock->events), [LOCK_TS] = event->ts,
              [LOCK_THREAD] = thread, [LOCK_KIND] = kind, [LOCK_MARK_SITE] = ABSENT);
    lock->is_shared |= kind >= LOCK_WAIT_SHARED;
    if (kind == LOCK_OBTAIN)
        locks->holders.items[index] = thread + 1;
}

void on_lock_taking(Locks *locks, const Event *event)
{
    const WireLockTaking *fields = event->fields;
    uint32_t thread = decoded_thread(locks->threads, fields->tid);
    add_lock_event(locks, lock_at(locks, fields->id), thread, event);
}

/* Only a shared release names its thread. */
void on_lock_release(Locks *locks, const Event *event)
{
    const WireLockRelease *fields = event->fields;
    uint64_t index = lock_at(locks, fields->id);
    uint32_t holder = event->opcode->type == EVENT_LOCK_SHARED_RELEASE
                          ? 1 + decoded_thread(locks->threads, fields->tid)
                          : locks->holders.items[index];
    if (holder)
        add_lock_event(locks, index, holder - 1, event);
    else
        count_oddity(locks->core, ODDITY_UNMATCHED_EVENT);
}

/* It says where the thread last waited for the lock or took it. */
void on_lock_mark(Locks *locks, const Event *event)
{
    Core *core = locks->core;
    const WireLockMark *fields = event->fields;
    uint32_t site = static_site(locks->names, fields->site);
    int64_t thread = builder_find_thread(core->builder, 0, fields->tid);
    Table *events =
        builder_table(core->builder, lock_of(locks, lock_at(locks, fields->id))->events);
    for (uint64_t back = 1; back <= table_count(events) && back <= FARTHEST_MARKED_EVENT; back++) {
        uint64_t row = events->end - back;
        int64_t kind = table_peek(events, row, LOCK_KIND);
        if (table_peek(events, row, LOCK_THREAD) == thread && kind != LOCK_RELEASE &&
            kind != LOCK_RELEASE_SHARED) {
            store_value(core, events, row, LOCK_MARK_SITE, site);
            return;
        }
    }
}
