/* Allocations and frees, in the default pool and in named ones. The rules of core.h apply. */
#ifndef TRACY_DECODE_POOLS_H
#define TRACY_DECODE_POOLS_H

#include "tracy/decode/names.h"
#include "tracy/decode/stacks.h"

typedef struct {
    Core *core;
    Names *names;
    Threads *threads;
    Stacks *stacks;
    Map by_name;      /* the address of a pool's name to its index */
    VEC(Map) unfreed; /* for each pool, 1 + a row by its address */
    uint64_t staged;  /* the name of the next event's pool */
} Pools;

void on_staged_pool(Pools *pools, const Event *event);
void on_alloc(Pools *pools, const Event *event);
void on_free(Pools *pools, const Event *event);
void on_discard(Pools *pools, const Event *event);

#endif
