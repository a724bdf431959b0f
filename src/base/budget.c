#include "base/budget.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LARGEST_BLOCK (SIZE_MAX / 4)
#define LEAST_OVERDRAFT_TO_SPILL (MIB / 2)
/* A block is large from this part of the limit on. Such blocks on disk may take this many
 * times the data that has spilled, as a row in a list is far larger than a packed one. */
enum { LARGE_BLOCKS_IN_LIMIT = 64, DISK_BLOCKS_PER_SPILLED = 16 };

typedef struct Block {
    struct Block *previous, *next;
    Budget *budget;
    size_t size : sizeof(size_t) * CHAR_BIT - 1; /* this header included */
    size_t is_on_disk : 1;
} Block;

typedef struct {
    size_t wanted, used, limit; /* limit is 0 when the system refused */
    bool is_share;
    char disk_problem[160];
} Refusal;

struct Budget {
    Budget *parent;
    size_t limit;
    atomic_size_t used, spilled;
    atomic_size_t references;
    atomic_bool overdraft;
    BudgetReclaim *reclaim;
    BudgetSpill *spill;
    void *reclaim_context;
    BudgetDisk disk;
    atomic_size_t disk_blocks; /* the part of `spilled` that `disk` holds */
    pthread_mutex_t lock;      /* guards the rest */
    Block blocks;
    Refusal refusal;
};

static atomic_uint_fast64_t failure_countdown;

uint64_t budget_fail_nth(uint64_t n)
{
    return atomic_exchange(&failure_countdown, n);
}

static bool failure_is_due(void)
{
    uint_fast64_t left = atomic_load_explicit(&failure_countdown, memory_order_relaxed);
    while (left > 0 && !atomic_compare_exchange_weak(&failure_countdown, &left, left - 1)) {
    }
    return left == 1;
}

Budget *budget_new(Budget *parent, size_t limit)
{
    Budget *budget = failure_is_due() ? NULL : calloc(1, sizeof *budget);
    if (!budget)
        return NULL;
    budget->parent = parent ? budget_retain(parent) : NULL;
    budget->limit = limit;
    atomic_init(&budget->references, 1);
    pthread_mutex_init(&budget->lock, NULL);
    budget->blocks.previous = budget->blocks.next = &budget->blocks;
    return budget;
}

Budget *budget_retain(Budget *budget)
{
    atomic_fetch_add(&budget->references, 1);
    return budget;
}

/* The budget or ancestor that has a disk, or NULL. */
static Budget *find_disk(Budget *budget)
{
    while (budget && !budget->disk.map)
        budget = budget->parent;
    return budget;
}

static void free_on_disk(Block *block)
{
    Budget *owner = find_disk(block->budget);
    size_t size = block->size;
    budget_refund_spilled(block->budget, size);
    atomic_fetch_sub(&owner->disk_blocks, size);
    owner->disk.unmap(owner->disk.context, block, size);
}

void budget_release(Budget *budget)
{
    while (budget && atomic_fetch_sub(&budget->references, 1) == 1) {
        for (Block *block = budget->blocks.next, *next; block != &budget->blocks; block = next) {
            next = block->next;
            if (block->is_on_disk)
                free_on_disk(block);
            else
                free(block);
        }
        Budget *parent = budget->parent;
        budget_refund(parent, budget->used);
        pthread_mutex_destroy(&budget->lock);
        free(budget);
        budget = parent;
    }
}

size_t budget_used(const Budget *budget)
{
    return budget->used;
}

size_t budget_resident(const Budget *budget)
{
    size_t spilled = budget->spill ? 0 : budget->spilled, used = budget->used;
    return used > spilled ? used - spilled : 0;
}

size_t budget_spilled(const Budget *budget)
{
    return budget->spilled;
}

bool budget_is_under(const Budget *budget, const Budget *ancestor)
{
    while (budget && budget != ancestor)
        budget = budget->parent;
    return budget != NULL;
}

size_t budget_limit(const Budget *budget)
{
    return budget->limit;
}

size_t budget_room(const Budget *budget)
{
    size_t room = SIZE_MAX;
    for (; budget; budget = budget->parent) {
        size_t used = budget->used, left = used < budget->limit ? budget->limit - used : 0;
        if (budget->limit && left < room)
            room = left;
    }
    return room;
}

void budget_on_pressure(Budget *budget, BudgetReclaim *reclaim, void *context)
{
    budget->reclaim = reclaim;
    budget->reclaim_context = context;
}

void budget_on_spill(Budget *budget, BudgetSpill *spill)
{
    budget->spill = spill;
}

void budget_set_disk(Budget *budget, BudgetDisk disk)
{
    budget->disk = disk;
}

void budget_note_spilled(Budget *budget, size_t size)
{
    for (; budget; budget = budget->parent) {
        atomic_fetch_add(&budget->spilled, size);
        atomic_fetch_sub(&budget->used, budget->spill ? size : 0);
    }
}

void budget_refund_spilled(Budget *budget, size_t size)
{
    for (; budget; budget = budget->parent) {
        atomic_fetch_sub(&budget->spilled, size);
        atomic_fetch_sub(&budget->used, budget->spill ? 0 : size);
    }
}

static _Thread_local bool is_urgent;

void budget_set_urgent(bool urgent)
{
    is_urgent = urgent;
}

bool budget_is_urgent(void)
{
    return is_urgent;
}

void budget_allow_overdraft(Budget *budget, bool allowed)
{
    budget->overdraft = allowed;
}

/* Ancestors remember it too: the budget that was refused may be gone when someone asks why. */
static void note_refusal(Budget *budget, Refusal refusal)
{
    for (; budget; budget = budget->parent) {
        pthread_mutex_lock(&budget->lock);
        budget->refusal = refusal;
        pthread_mutex_unlock(&budget->lock);
    }
}

static bool charge_one(Budget *budget, size_t size, bool overdraft, Error *problem)
{
    for (;;) {
        size_t total = atomic_fetch_add(&budget->used, size) + size;
        if (!budget->limit || total <= budget->limit)
            return true;
        size_t shortfall = total - budget->limit;
        if (overdraft) {
            if (budget->spill && size >= LEAST_OVERDRAFT_TO_SPILL)
                budget->spill(budget->reclaim_context, shortfall, problem);
            return true;
        }
        atomic_fetch_sub(&budget->used, size);
        if (size > budget->limit || !budget->reclaim)
            return false;
        if (budget->spill && budget->spill(budget->reclaim_context, shortfall, problem))
            continue;
        /* Even if there was nothing to reclaim, another thread may have made room meanwhile. */
        if (!budget->reclaim(budget->reclaim_context, shortfall) &&
            budget->used + size > budget->limit)
            return false;
    }
}

bool budget_charge(Budget *budget, size_t size)
{
    if (size > LARGEST_BLOCK || failure_is_due()) {
        note_refusal(budget, (Refusal){.wanted = size});
        return false;
    }
    bool overdraft = budget->overdraft;
    for (Budget *level = budget; level; level = level->parent) {
        Error problem;
        problem.message[0] = '\0';
        if (charge_one(level, size, overdraft, &problem))
            continue;
        Refusal refusal = {size, level->used, level->limit, level->parent != NULL};
        memccpy(refusal.disk_problem, problem.message, '\0', sizeof refusal.disk_problem - 1);
        note_refusal(budget, refusal);
        for (Budget *charged = budget; charged != level; charged = charged->parent)
            atomic_fetch_sub(&charged->used, size);
        return false;
    }
    return true;
}

void budget_refund(Budget *budget, size_t size)
{
    for (; budget; budget = budget->parent)
        atomic_fetch_sub(&budget->used, size);
}

static Refusal latest_refusal(Budget *budget)
{
    Refusal refusal = {0};
    if (budget) {
        pthread_mutex_lock(&budget->lock);
        refusal = budget->refusal;
        pthread_mutex_unlock(&budget->lock);
    }
    return refusal;
}

size_t budget_refusing_share(Budget *budget)
{
    Refusal refusal = latest_refusal(budget);
    return refusal.is_share ? refusal.limit : 0;
}

void budget_explain_disk(Budget *budget, Error *error)
{
    Refusal refusal = latest_refusal(budget);
    if (refusal.disk_problem[0])
        error_append(error, ". No more can move to disk: %s", refusal.disk_problem);
}

void budget_explain(Budget *budget, Error *error)
{
    Refusal refusal = latest_refusal(budget);
    if (refusal.limit)
        error_set(error, ERROR_OUT_OF_MEMORY,
                  "out of memory: %zu more bytes are needed, with %.1f MiB in use of a limit of "
                  "%.1f MiB. Unload an instance, ask for less, or raise TRACYD_MEMORY_LIMIT_MB",
                  refusal.wanted, (double)refusal.used / MIB, (double)refusal.limit / MIB);
    else
        error_set(error, ERROR_OUT_OF_MEMORY,
                  "out of memory: the system refused an allocation. Unload an instance and retry");
    budget_explain_disk(budget, error);
}

static void link_block(Block *block)
{
    Block *list = &block->budget->blocks;
    pthread_mutex_lock(&block->budget->lock);
    block->previous = list;
    block->next = list->next;
    block->next->previous = block;
    list->next = block;
    pthread_mutex_unlock(&block->budget->lock);
}

static void unlink_block(Block *block)
{
    pthread_mutex_lock(&block->budget->lock);
    block->previous->next = block->next;
    block->next->previous = block->previous;
    pthread_mutex_unlock(&block->budget->lock);
}

static void *allocate_on_heap(Budget *budget, Block *old, size_t total, bool zeroed)
{
    size_t before = old ? old->size : 0;
    size_t growth = total > before ? total - before : 0;
    if (growth && !budget_charge(budget, growth))
        return NULL;
    if (old)
        unlink_block(old);
    Block *block = zeroed ? calloc(1, total) : realloc(old, total);
    if (!block) {
        if (old)
            link_block(old);
        budget_refund(budget, growth);
        note_refusal(budget, (Refusal){.wanted = total});
        return NULL;
    }
    if (before > total)
        budget_refund(budget, before - total);
    *block = (Block){.budget = budget, .size = total};
    link_block(block);
    return block + 1;
}

static bool may_go_to_disk(const Budget *budget, const Budget *owner, size_t total)
{
    size_t blocks = owner->disk_blocks, spilled = owner->spilled;
    if (is_urgent || total > LARGEST_BLOCK || spilled <= blocks ||
        (blocks + total) / DISK_BLOCKS_PER_SPILLED > spilled - blocks)
        return false;
    for (; budget; budget = budget->parent)
        if (!budget->spill && budget->limit && budget->used + total > budget->limit)
            return false;
    return true;
}

static void *allocate_on_disk(Budget *budget, Budget *owner, size_t total)
{
    Block *block =
        may_go_to_disk(budget, owner, total) ? owner->disk.map(owner->disk.context, total) : NULL;
    if (!block)
        return NULL;
    atomic_fetch_add(&owner->disk_blocks, total);
    for (Budget *level = budget; level; level = level->parent) {
        atomic_fetch_add(&level->used, level->spill ? 0 : total);
        atomic_fetch_add(&level->spilled, total);
    }
    *block = (Block){.budget = budget, .size = total, .is_on_disk = true};
    link_block(block);
    return block + 1;
}

/* Gives a new block the content of a smaller one, which may be NULL, and frees that. */
static void *take_over(void *block, Block *old)
{
    if (block && old) {
        memcpy(block, old + 1, old->size - sizeof *old);
        mem_free(old + 1);
    }
    return block;
}

/* Large blocks leave the last quarter of memory to small ones, which have nowhere else to go. A
 * refusal on the heap has spilled all that it could, so the disk may be allowed by then. */
static void *grow_large(Budget *budget, Budget *owner, Block *old, size_t total, bool zeroed)
{
    bool is_short = total > owner->limit || owner->used + total > owner->limit / 4 * 3;
    void *block = is_short ? take_over(allocate_on_disk(budget, owner, total), old) : NULL;
    if (!block && old && old->is_on_disk)
        block = take_over(allocate_on_heap(budget, NULL, total, false), old);
    else if (!block)
        block = allocate_on_heap(budget, old, total, zeroed);
    return block ? block : take_over(allocate_on_disk(budget, owner, total), old);
}

static void *allocate(Budget *budget, Block *old, size_t size, bool zeroed)
{
    size_t total = size > LARGEST_BLOCK ? SIZE_MAX : size + sizeof(Block);
    if (old && total <= old->size)
        return old->is_on_disk ? old + 1 : allocate_on_heap(budget, old, total, zeroed);
    Budget *owner = find_disk(budget);
    return owner && owner->limit && total >= owner->limit / LARGE_BLOCKS_IN_LIMIT
               ? grow_large(budget, owner, old, total, zeroed)
               : allocate_on_heap(budget, old, total, zeroed);
}

void *mem_alloc(Budget *budget, size_t size)
{
    return allocate(budget, NULL, size, false);
}

void *mem_zeroed(Budget *budget, size_t count, size_t size)
{
    size_t total;
    return allocate(budget, NULL, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total,
                    true);
}

void *mem_copy(Budget *budget, const void *data, size_t size)
{
    void *copy = mem_alloc(budget, size);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *mem_string(Budget *budget, const char *text)
{
    return mem_copy(budget, text, strlen(text) + 1);
}

void *mem_resize(Budget *budget, void *block, size_t size)
{
    return allocate(budget, block ? (Block *)block - 1 : NULL, size, false);
}

void *mem_map(Budget *budget, size_t size)
{
    if (!budget_charge(budget, size))
        return NULL;
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages != MAP_FAILED)
        return pages;
    budget_refund(budget, size);
    note_refusal(budget, (Refusal){.wanted = size});
    return NULL;
}

void mem_free(void *block)
{
    if (!block)
        return;
    Block *header = (Block *)block - 1;
    unlink_block(header);
    if (header->is_on_disk) {
        free_on_disk(header);
        return;
    }
    budget_refund(header->budget, header->size);
    free(header);
}

void mem_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void *mem_with_own_budget(Budget *parent, size_t size, Budget **own, Error *error)
{
    *own = budget_new(parent, 0);
    void *object = *own ? mem_zeroed(*own, 1, size) : NULL;
    if (!object) {
        budget_explain(*own, error);
        budget_release(*own);
        *own = NULL;
    }
    return object;
}
