#include "store/loan.h"

#include <stdatomic.h>
#include <string.h>

struct Loan {
    atomic_size_t references; /* the writer has one */
    void *items;              /* freed with the last reference */
    size_t count;             /* as of the latest snapshot */
};

bool loan_retain(Budget *budget, Loan **loan, void *items, size_t count, Loan **held)
{
    if (count == 0)
        return true;
    if (!*loan) {
        *loan = mem_alloc(budget, sizeof **loan);
        if (!*loan)
            return false;
        **loan = (Loan){1, items};
    }
    (*loan)->count = count;
    atomic_fetch_add(&(*loan)->references, 1);
    *held = *loan;
    return true;
}

bool loan_is_held(const Loan *loan)
{
    return loan && loan->references > 1;
}

void loan_release(Loan *loan)
{
    if (!loan || atomic_fetch_sub(&loan->references, 1) != 1)
        return;
    mem_free(loan->items);
    mem_free(loan);
}

bool loan_prepare_items(Budget *budget, Loan **loan, void *items, size_t count, size_t *capacity,
                        size_t first, size_t extra, size_t item_size)
{
    if (!loan_is_held(*loan)) {
        mem_free(*loan);
        *loan = NULL;
        return true;
    }
    bool fits = *capacity - count >= extra;
    if (fits && first >= (*loan)->count)
        return true;
    size_t wanted = fits ? *capacity : count + count / 2 + extra;
    void *copy = mem_alloc(budget, wanted * item_size);
    if (!copy)
        return false;
    memcpy(copy, (*loan)->items, count * item_size);
    memcpy(items, (void *)&copy, sizeof copy);
    *capacity = wanted;
    loan_release(*loan);
    *loan = NULL;
    return true;
}
