/* The threads that compress or decompress a file's blocks. Blocks are numbered from 0 and dealt to
 * the streams in turn. Those of one stream are worked on in order, by one thread at a time. Helpers
 * do the work, and the one thread that calls joins in when it would otherwise wait. */
#ifndef TRACY_FILE_BLOCK_WORKERS_H
#define TRACY_FILE_BLOCK_WORKERS_H

#include "base/budget.h"

/* How many blocks may be offered and not yet awaited. More let a thread stay longer with one
 * stream, which is faster, so the larger number is used where memory is plentiful. */
enum { WORKERS_LEAST_BLOCKS = 16, WORKERS_MOST_BLOCKS = 64 };

static inline size_t block_workers_blocks(const Budget *budget)
{
    return budget_room(budget) >= 64 * MIB ? WORKERS_MOST_BLOCKS : WORKERS_LEAST_BLOCKS;
}

typedef struct BlockWorkers BlockWorkers;

typedef struct {
    const char *name; /* of the threads */
    size_t streams, most_helpers;
    /* Runs without a lock. It sees what the caller wrote before offering the block, and the caller
     * sees what it wrote after awaiting it. */
    void (*work)(void *context, size_t stream, uint64_t block);
    void *context;
} BlockPlan;

/* NULL if `budget` refuses. The memory belongs to that, and goes when it does. */
BlockWorkers *block_workers_start(BlockPlan plan, Budget *budget);
void block_workers_offer(BlockWorkers *workers); /* the next block */
/* Returns once the block, which is on offer, has been worked on. */
void block_workers_await(BlockWorkers *workers, uint64_t block);
/* Waits for the work that has begun, and leaves the rest undone. */
void block_workers_stop(BlockWorkers *workers);

#endif
