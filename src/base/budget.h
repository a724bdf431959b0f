/* Budgeted memory: the allocator for everything whose size depends on input.
 *
 * Budgets form a tree: the server's at the root, and one for each instance, snapshot and call. An
 * allocation is charged to its budget and all ancestors before it is made. A budget frees whatever
 * it still holds when its last reference goes, so code that works in a call's budget needs no
 * clean-up paths. All functions are thread-safe. */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Budget Budget;

/* `parent` may be NULL, and is kept alive. A `limit` of 0 means none. NULL when out of memory. */
Budget *budget_new(Budget *parent, size_t limit);
Budget *budget_retain(Budget *budget);
void budget_release(Budget *budget); /* accepts NULL */

/* What counts against its limit. That includes what has moved to disk, unless the budget is one
 * that spills: see budget_on_spill. */
size_t budget_used(const Budget *budget);
size_t budget_resident(const Budget *budget);                       /* what is in memory */
size_t budget_spilled(const Budget *budget);                        /* what is on disk */
bool budget_is_under(const Budget *budget, const Budget *ancestor); /* or is that one */
size_t budget_limit(const Budget *budget);
/* How much more it could take now without reaching any limit, an ancestor's included. */
size_t budget_room(const Budget *budget);

/* Called, with no lock held, when `shortfall` more bytes are needed under this budget's limit.
 * Returns whether it freed any. It must not allocate from a budget. Set it before first use. */
typedef bool BudgetReclaim(void *context, size_t shortfall);
void budget_on_pressure(Budget *budget, BudgetReclaim *reclaim, void *context);

/* Makes this budget's limit one on memory alone. `spill` moves data to disk. It is called like a
 * BudgetReclaim and before that, with the same context, and also for large allocations in
 * overdraft. If the disk is in the way it sets `problem`, which a refusal then quotes. */
typedef bool BudgetSpill(void *context, size_t shortfall, Error *problem);
void budget_on_spill(Budget *budget, BudgetSpill *spill);
/* Says that charged memory has moved to disk, and that such data has gone. */
void budget_note_spilled(Budget *budget, size_t size);
void budget_refund_spilled(Budget *budget, size_t size);

/* Zeroed pages that a file holds instead of memory. `map` returns NULL if there is no room. */
typedef struct {
    void *(*map)(void *context, size_t size);
    void (*unmap)(void *context, void *pages, size_t size);
    void *context;
} BudgetDisk;
/* For a budget that spills. Work on a capture that has outgrown memory needs lists and indexes in
 * proportion to it. So once data has spilled, large blocks go to disk when memory is short. Those
 * of urgent threads never do. Set it before first use. */
void budget_set_disk(Budget *budget, BudgetDisk disk);

/* Marks this thread's allocations as those of work that cannot be repeated, such as a live capture.
 * A BudgetReclaim may ask, and then make other work give way. */
void budget_set_urgent(bool urgent);
bool budget_is_urgent(void);

/* While set, allocations from this budget pass every limit: for the bounded work of finishing a
 * capture that has just hit one. */
void budget_allow_overdraft(Budget *budget, bool allowed);

/* Accounts for memory that is allocated elsewhere, such as by a library or by mmap. */
bool budget_charge(Budget *budget, size_t size);
void budget_refund(Budget *budget, size_t size);

/* Describes the latest refusal under this budget, with its figures. */
void budget_explain(Budget *budget, Error *error);
#define fail_memory(error, budget) (budget_explain(budget, error), false)
/* Appends to a message why nothing could move to disk before that refusal, if that is known. */
void budget_explain_disk(Budget *budget, Error *error);
/* The limit that caused that refusal, unless it was the root budget's: then 0. */
size_t budget_refusing_share(Budget *budget);

/* For tests: the `n`th allocation from now, counted from 1, fails; 0 cancels. Returns how many
 * were still to go. */
uint64_t budget_fail_nth(uint64_t n);

/* Each returns NULL when refused. A size of 0 is allowed. */
void *mem_alloc(Budget *budget, size_t size);
void *mem_zeroed(Budget *budget, size_t count, size_t size);
void *mem_copy(Budget *budget, const void *data, size_t size);
char *mem_string(Budget *budget, const char *text);
/* `block` may be NULL; if not, it came from `budget`, and stays valid on failure. */
void *mem_resize(Budget *budget, void *block, size_t size);
void mem_free(void *block); /* accepts NULL */

/* Whole zeroed pages, which the budget is charged for but does not hold: the caller unmaps them and
 * calls budget_refund. NULL when refused. */
void *mem_map(Budget *budget, size_t size);

/* A zeroed object in a new budget, whose release frees it. On failure there is neither. */
void *mem_with_own_budget(Budget *parent, size_t size, Budget **own, Error *error);

/* Hands freed pages back to the system. */
void mem_trim(void);

#endif
