/* Locks and memory. */
#include "tracy/decode/decode.h"

enum { FARTHEST_MARKED_EVENT = 1024 };

static uint64_t add_lock(Decoder *decoder, uint32_t id)
{
    COVER(decoder, &decoder->lock_holders, decoded_trace(decoder)->locks.count);
    uint64_t *number = slot_in(decoder, &decoder->locks, id);
    Lock lock = {.id = id, .site = ABSENT, .announce_ts = ABSENT, .terminate_ts = ABSENT};
    if (!*number)
        *number = 1 + require_index(decoder, builder_add_lock(decoder->builder, lock));
    return *number - 1;
}

static uint64_t lock_at(Decoder *decoder, const uint8_t *id)
{
    uint64_t number = value_in(&decoder->locks, wire_u32(id));
    if (number)
        return number - 1;
    count_oddity(decoder, ODDITY_UNKNOWN_LOCK);
    return add_lock(decoder, wire_u32(id));
}

static Lock *lock_of(Decoder *decoder, uint64_t index)
{
    return &decoded_trace(decoder)->locks.items[index];
}

void on_lock_announce(Decoder *decoder, const Event *event)
{
    uint32_t site = static_site(decoder, wire_u64(event->fields + 12));
    Lock *lock = lock_of(decoder, add_lock(decoder, wire_u32(event->fields)));
    lock->site = site;
    lock->is_shared |= event->fields[20] != 0;
    lock->announced = true;
    lock->announce_ts = event->ts;
}

void on_lock_terminate(Decoder *decoder, const Event *event)
{
    lock_of(decoder, lock_at(decoder, event->fields))->terminate_ts = event->ts;
}

void on_lock_name(Decoder *decoder, const Event *event)
{
    StringId name = staged_name(decoder);
    lock_of(decoder, lock_at(decoder, event->fields))->name = name;
}

static void add_lock_event(Decoder *decoder, uint64_t index, uint32_t thread, const Event *event)
{
    _Static_assert(EVENT_LOCK_SHARED_RELEASE - EVENT_LOCK_WAIT == LOCK_RELEASE_SHARED,
                   "the wire and the store order lock events alike");
    LockEventKind kind = event->opcode->type - EVENT_LOCK_WAIT;
    Lock *lock = lock_of(decoder, index);
    STORE_ROW(decoder, builder_table(decoder->builder, lock->events), [LOCK_TS] = event->ts,
              [LOCK_THREAD] = thread, [LOCK_KIND] = kind, [LOCK_MARK_SITE] = ABSENT);
    lock->is_shared |= kind >= LOCK_WAIT_SHARED;
    if (kind == LOCK_OBTAIN)
        decoder->lock_holders.items[index] = thread + 1;
}

void on_lock_taking(Decoder *decoder, const Event *event)
{
    uint32_t thread = decoded_thread(decoder, wire_u32(event->fields));
    add_lock_event(decoder, lock_at(decoder, event->fields + 4), thread, event);
}

/* Only a shared release names its thread. */
void on_lock_release(Decoder *decoder, const Event *event)
{
    uint64_t index = lock_at(decoder, event->fields);
    uint32_t holder = event->opcode->type == EVENT_LOCK_SHARED_RELEASE
                          ? 1 + decoded_thread(decoder, wire_u32(event->fields + 12))
                          : decoder->lock_holders.items[index];
    if (holder)
        add_lock_event(decoder, index, holder - 1, event);
    else
        count_oddity(decoder, ODDITY_UNMATCHED_EVENT);
}

/* It says where the thread last waited for the lock or took it. */
void on_lock_mark(Decoder *decoder, const Event *event)
{
    uint32_t site = static_site(decoder, wire_u64(event->fields + 8));
    int64_t thread = builder_find_thread(decoder->builder, 0, wire_u32(event->fields));
    Table *events = builder_table(decoder->builder,
                                  lock_of(decoder, lock_at(decoder, event->fields + 4))->events);
    for (uint64_t back = 1; back <= table_count(events) && back <= FARTHEST_MARKED_EVENT; back++) {
        uint64_t row = events->end - back;
        int64_t kind = table_peek(events, row, LOCK_KIND);
        if (table_peek(events, row, LOCK_THREAD) == thread && kind != LOCK_RELEASE &&
            kind != LOCK_RELEASE_SHARED) {
            store_value(decoder, events, row, LOCK_MARK_SITE, site);
            return;
        }
    }
}

void on_staged_pool(Decoder *decoder, const Event *event)
{
    decoder->staged_pool = wire_u64(event->fields);
}

/* The default pool is the first. */
static uint64_t pool_of(Decoder *decoder, const Event *event)
{
    uint64_t address = event->opcode->flags & HAS_POOL ? decoder->staged_pool : 0;
    uint64_t index = address ? value_in(&decoder->pools, address) : 0;
    if (address && !index) {
        uint64_t *slot = slot_in(decoder, &decoder->pools, address);
        index = *slot = require_index(decoder, builder_add_pool(decoder->builder, (Pool){0}));
        want_text(decoder, address, FOR_POOL, index);
    }
    COVER(decoder, &decoder->unfreed, index);
    return index;
}

static Table *allocations_of(Decoder *decoder, uint64_t pool)
{
    return builder_table(decoder->builder, decoded_trace(decoder)->pools.items[pool].allocations);
}

typedef struct {
    int64_t ts;
    uint32_t thread, stack;
} Occasion;

static Occasion occasion_of(Decoder *decoder, const Event *event)
{
    uint32_t thread = decoded_thread(decoder, wire_u32(event->fields + 8));
    return (Occasion){event->ts, thread, take_stack(decoder, event)};
}

/* The lifetime comes last, since the other two mean nothing without it. */
static void free_row(Decoder *decoder, Table *allocations, uint64_t row, Occasion occasion)
{
    store_value(decoder, allocations, row, ALLOC_FREE_THREAD, occasion.thread);
    if (occasion.stack)
        store_value(decoder, allocations, row, ALLOC_FREE_CALLSTACK, occasion.stack);
    end_row(decoder, allocations, row, ALLOC_LIFETIME, occasion.ts);
}

void on_alloc(Decoder *decoder, const Event *event)
{
    uint64_t pool = pool_of(decoder, event), address = wire_u64(event->fields + 12);
    int64_t size = wire_u32(event->fields + 20) | (int64_t)wire_u16(event->fields + 24) << 32;
    Occasion occasion = occasion_of(decoder, event);
    Table *allocations = allocations_of(decoder, pool);
    uint64_t *number = slot_in(decoder, &decoder->unfreed.items[pool], address);
    if (*number) {
        count_oddity(decoder, ODDITY_ALLOCATED_TWICE);
        free_row(decoder, allocations, *number - 1, (Occasion){occasion.ts, occasion.thread});
    }
    *number = 1 + STORE_ROW(decoder, allocations, [ALLOC_TS] = occasion.ts,
                            [ALLOC_LIFETIME] = ABSENT, [ALLOC_ADDRESS] = (int64_t)address,
                            [ALLOC_SIZE] = size, [ALLOC_THREAD] = occasion.thread,
                            [ALLOC_CALLSTACK] = occasion.stack, [ALLOC_FREE_THREAD] = ABSENT);
}

void on_free(Decoder *decoder, const Event *event)
{
    uint64_t pool = pool_of(decoder, event), address = wire_u64(event->fields + 12);
    Occasion occasion = occasion_of(decoder, event);
    uint64_t number = value_in(&decoder->unfreed.items[pool], address);
    if (number)
        free_row(decoder, allocations_of(decoder, pool), number - 1, occasion);
    else if (address)
        count_oddity(decoder, ODDITY_FREE_WITHOUT_ALLOCATION);
    map_remove(&decoder->unfreed.items[pool], address);
}

/* Frees a whole pool. */
void on_discard(Decoder *decoder, const Event *event)
{
    uint64_t pool = value_in(&decoder->pools, wire_u64(event->fields + 12));
    Occasion occasion = occasion_of(decoder, event);
    if (!pool)
        return;
    Map *unfreed = &decoder->unfreed.items[pool];
    size_t position = 0;
    for (const MapEntry *entry; (entry = map_next(unfreed, &position));)
        free_row(decoder, allocations_of(decoder, pool), entry->value - 1, occasion);
    map_free(unfreed);
}
