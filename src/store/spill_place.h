/* Where data goes that memory has no room for. Its files have no name: nobody can open one by
 * mistake, and the system deletes it when it is closed or the process dies. Thread-safe. */
#ifndef STORE_SPILL_PLACE_H
#define STORE_SPILL_PLACE_H

#include "base/budget.h"

/* It must outlive every trace and block that lies in it. */
typedef struct {
    const char *folder;
    /* Asks for room on the disk. It must not allocate from the budgets of traces. */
    bool (*take_room)(void *context, uint64_t size, Error *error);
    void (*return_room)(void *context, uint64_t size);
    void *context;
} SpillPlace;

/* A new empty file, or -1. */
int spill_place_open(const SpillPlace *place, Error *error);

/* For budget_set_disk. */
BudgetDisk spill_place_disk(SpillPlace *place);

#endif
