#include "tracy/file/block_workers.h"

#include "base/thread.h"

#include <sys/param.h>

enum { MOST_HELPERS = 16 };

typedef struct {
    uint64_t next; /* its first block that is not done */
    bool busy;
} Lane;

struct Crew {
    CrewPlan plan;
    pthread_t helpers[MOST_HELPERS];
    size_t helper_count;
    Lane *callers_lane;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t offered;
    bool stopped;
    Lane lanes[]; /* one for each stream */
};

static bool has_work(const Crew *crew, const Lane *lane)
{
    return !lane->busy && lane->next < crew->offered;
}

/* A thread stays with its stream while it can: that one's tables are in its core's cache. */
static Lane *choose_lane(Crew *crew, Lane *last)
{
    if (last && has_work(crew, last))
        return last;
    Lane *oldest = NULL;
    for (Lane *lane = crew->lanes; lane < crew->lanes + crew->plan.streams; lane++)
        if (has_work(crew, lane) && (!oldest || lane->next < oldest->next))
            oldest = lane;
    return oldest;
}

/* With the lock held. Returns the lane that the thread has now last worked on. */
static Lane *work_or_wait(Crew *crew, Lane *last)
{
    Lane *lane = choose_lane(crew, last);
    if (!lane) {
        pthread_cond_wait(&crew->changed, &crew->lock);
        return last;
    }
    uint64_t block = lane->next;
    lane->busy = true;
    pthread_mutex_unlock(&crew->lock);
    crew->plan.work(crew->plan.context, (size_t)(lane - crew->lanes), block);
    pthread_mutex_lock(&crew->lock);
    *lane = (Lane){.next = block + crew->plan.streams};
    pthread_cond_broadcast(&crew->changed);
    return lane;
}

static void help(void *context)
{
    Crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    for (Lane *last = NULL; !crew->stopped;)
        last = work_or_wait(crew, last);
    pthread_mutex_unlock(&crew->lock);
}

Crew *crew_start(CrewPlan plan, Budget *budget)
{
    Crew *crew = mem_zeroed(budget, 1, sizeof *crew + plan.streams * sizeof(Lane));
    if (!crew)
        return NULL;
    crew->plan = plan;
    for (size_t i = 0; i < plan.streams; i++)
        crew->lanes[i].next = i;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
    size_t other_cores = thread_core_count() - 1;
    size_t helpers = MIN(MIN(other_cores, plan.streams), MIN(plan.most_helpers, MOST_HELPERS));
    /* Without helpers the caller does it all. */
    while (crew->helper_count < helpers &&
           thread_start(&crew->helpers[crew->helper_count], plan.name, help, crew, &(Error){0}))
        crew->helper_count++;
    return crew;
}

void crew_offer(Crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->offered++;
    pthread_cond_signal(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

void crew_await(Crew *crew, uint64_t block)
{
    pthread_mutex_lock(&crew->lock);
    while (crew->lanes[block % crew->plan.streams].next <= block)
        crew->callers_lane = work_or_wait(crew, crew->callers_lane);
    pthread_mutex_unlock(&crew->lock);
}

void crew_stop(Crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopped = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->helper_count; i++)
        pthread_join(crew->helpers[i], NULL);
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
}
