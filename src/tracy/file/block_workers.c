#include "tracy/file/block_workers.h"

#include "base/thread.h"

#include <sys/param.h>

typedef struct {
    uint64_t next; /* its first block that is not done */
    bool busy;
} Lane;

struct BlockWorkers {
    BlockPlan plan;
    HelperThreads helpers;
    Lane *callers_lane;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t offered;
    bool stopped;
    Lane lanes[]; /* one for each stream */
};

static bool has_work(const BlockWorkers *workers, const Lane *lane)
{
    return !lane->busy && lane->next < workers->offered;
}

/* A thread stays with its stream while it can: that one's tables are in its core's cache. */
static Lane *choose_lane(BlockWorkers *workers, Lane *last)
{
    if (last && has_work(workers, last))
        return last;
    Lane *oldest = NULL;
    for (Lane *lane = workers->lanes; lane < workers->lanes + workers->plan.streams; lane++)
        if (has_work(workers, lane) && (!oldest || lane->next < oldest->next))
            oldest = lane;
    return oldest;
}

/* With the lock held. Returns the lane that the thread has now last worked on. */
static Lane *work_or_wait(BlockWorkers *workers, Lane *last)
{
    Lane *lane = choose_lane(workers, last);
    if (!lane) {
        pthread_cond_wait(&workers->changed, &workers->lock);
        return last;
    }
    uint64_t block = lane->next;
    lane->busy = true;
    pthread_mutex_unlock(&workers->lock);
    workers->plan.work(workers->plan.context, (size_t)(lane - workers->lanes), block);
    pthread_mutex_lock(&workers->lock);
    *lane = (Lane){.next = block + workers->plan.streams};
    pthread_cond_broadcast(&workers->changed);
    return lane;
}

static void help(void *context)
{
    BlockWorkers *workers = context;
    pthread_mutex_lock(&workers->lock);
    for (Lane *last = NULL; !workers->stopped;)
        last = work_or_wait(workers, last);
    pthread_mutex_unlock(&workers->lock);
}

BlockWorkers *block_workers_start(BlockPlan plan, Budget *budget)
{
    BlockWorkers *workers = mem_zeroed(budget, 1, sizeof *workers + plan.streams * sizeof(Lane));
    if (!workers)
        return NULL;
    workers->plan = plan;
    for (size_t i = 0; i < plan.streams; i++)
        workers->lanes[i].next = i;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    size_t other_cores = thread_core_count() - 1;
    helper_threads_start(&workers->helpers, plan.name,
                         MIN(other_cores, MIN(plan.streams, plan.most_helpers)), help, workers, 0);
    return workers;
}

void block_workers_offer(BlockWorkers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->offered++;
    pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
}

void block_workers_await(BlockWorkers *workers, uint64_t block)
{
    pthread_mutex_lock(&workers->lock);
    while (workers->lanes[block % workers->plan.streams].next <= block)
        workers->callers_lane = work_or_wait(workers, workers->callers_lane);
    pthread_mutex_unlock(&workers->lock);
}

void block_workers_stop(BlockWorkers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopped = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    helper_threads_join(&workers->helpers);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
}
