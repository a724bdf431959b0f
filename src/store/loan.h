/* Lends one of a writer's growing arrays to snapshots, which then need no copy of it.
 *
 * The writer may go on appending in place, since a snapshot knows how many items it was lent.
 * Before it moves the array or changes a lent item, it calls loan_prepare. If a snapshot still
 * holds the loan, that leaves the old array to it and gives the writer a copy. Only loan_release
 * may be called by other threads than the writer's. */
#ifndef STORE_LOAN_H
#define STORE_LOAN_H

#include "base/vec.h"

typedef struct Loan Loan;

/* Makes the vector `copy` a read-only alias of `vec`. `*loan` is the writer's record, which starts
 * as NULL, and `*held` gets the reference that keeps the alias valid. False when out of memory. */
#define loan_make(budget, loan, vec, held, copy) \
    ((copy)->items = (vec)->items, (copy)->count = (vec)->count, \
     loan_retain(budget, loan, (vec)->items, (vec)->count, held))

/* Allows the items from `first` on to be changed, and `extra` to be appended. */
#define loan_prepare(budget, loan, vec, first, extra) \
    (!*(loan) || loan_prepare_items(budget, loan, &(vec)->items, (vec)->count, &(vec)->capacity, \
                                    first, extra, vec_item_size(vec)))

/* Empties the writer's vector. */
#define loan_free_vec(loan, vec) \
    (*(loan) ? loan_release(*(loan)) : mem_free((vec)->items), *(loan) = NULL, \
     (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Whether a snapshot still holds it. Both accept NULL. */
bool loan_is_held(const Loan *loan);
void loan_release(Loan *loan);

/* For the macros above. In the second, `items` is the address of the vector's pointer. */
bool loan_retain(Budget *budget, Loan **loan, void *items, size_t count, Loan **held);
bool loan_prepare_items(Budget *budget, Loan **loan, void *items, size_t count, size_t *capacity,
                        size_t first, size_t extra, size_t item_size);

#endif
