#include "tracy/decode/pools.h"

void on_staged_pool(Pools *pools, const Event *event)
{
    pools->staged = key_of(event);
}

/* The default pool is the first. */
static uint64_t pool_of(Pools *pools, const Event *event)
{
    Core *core = pools->core;
    uint64_t address = event->opcode->flags & HAS_POOL ? pools->staged : 0;
    uint64_t index = address ? value_in(&pools->by_name, address) : 0;
    if (address && !index) {
        uint64_t *slot = slot_in(core, &pools->by_name, address);
        index = *slot = require_index(core, builder_add_pool(core->builder, (Pool){0}));
        want_text(pools->names, address, FOR_POOL, index);
    }
    COVER(core, &pools->unfreed, index);
    return index;
}

static Table *allocations_of(Pools *pools, uint64_t pool)
{
    Core *core = pools->core;
    return builder_table(core->builder, decoded_trace(core)->pools.items[pool].allocations);
}

typedef struct {
    int64_t ts;
    uint32_t thread, stack;
} Occasion;

static Occasion occasion_of(Pools *pools, const Event *event)
{
    const WireMemory *fields = event->fields;
    uint32_t thread = running_thread(pools->threads, fields->tid);
    return (Occasion){event->ts, thread, take_stack(pools->stacks, event->opcode)};
}

/* The lifetime comes last, since the other two mean nothing without it. */
static void free_row(Pools *pools, Table *allocations, uint64_t row, Occasion occasion)
{
    Core *core = pools->core;
    store_value(core, allocations, row, ALLOC_FREE_THREAD, occasion.thread);
    if (occasion.stack)
        store_value(core, allocations, row, ALLOC_FREE_CALLSTACK, occasion.stack);
    end_row(core, allocations, row, ALLOC_LIFETIME, occasion.ts);
}

void on_alloc(Pools *pools, const Event *event)
{
    Core *core = pools->core;
    const WireMemory *fields = event->fields;
    uint64_t pool = pool_of(pools, event), address = fields->address;
    int64_t size = fields->size_low | (int64_t)fields->size_high << 32;
    Occasion occasion = occasion_of(pools, event);
    Table *allocations = allocations_of(pools, pool);
    uint64_t *number = slot_in(core, &pools->unfreed.items[pool], address);
    if (*number) {
        count_oddity(core, ODDITY_ALLOCATED_TWICE);
        free_row(pools, allocations, *number - 1, (Occasion){occasion.ts, occasion.thread});
    }
    *number = 1 + STORE_ROW(core, allocations, [ALLOC_TS] = occasion.ts, [ALLOC_LIFETIME] = ABSENT,
                            [ALLOC_ADDRESS] = (int64_t)address, [ALLOC_SIZE] = size,
                            [ALLOC_THREAD] = occasion.thread, [ALLOC_CALLSTACK] = occasion.stack,
                            [ALLOC_FREE_THREAD] = ABSENT);
}

void on_free(Pools *pools, const Event *event)
{
    const WireMemory *fields = event->fields;
    uint64_t pool = pool_of(pools, event), address = fields->address;
    Occasion occasion = occasion_of(pools, event);
    uint64_t number = value_in(&pools->unfreed.items[pool], address);
    if (number)
        free_row(pools, allocations_of(pools, pool), number - 1, occasion);
    else if (address)
        count_oddity(pools->core, ODDITY_FREE_WITHOUT_ALLOCATION);
    map_remove(&pools->unfreed.items[pool], address);
}

/* Frees a whole pool. */
void on_discard(Pools *pools, const Event *event)
{
    const WireMemory *fields = event->fields;
    uint64_t pool = value_in(&pools->by_name, fields->address);
    Occasion occasion = occasion_of(pools, event);
    if (!pool)
        return;
    Map *unfreed = &pools->unfreed.items[pool];
    size_t position = 0;
    for (const MapEntry *entry; (entry = map_next(unfreed, &position));)
        free_row(pools, allocations_of(pools, pool), entry->value - 1, occasion);
    map_free(unfreed);
}
