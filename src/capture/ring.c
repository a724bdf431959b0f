#include "capture/ring.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

/* With the time that an update takes, this keeps what a kill loses under a second. */
#define UPDATE_INTERVAL (400 * NS_PER_MS)

struct Ring {
    Budget *budget;
    RingWriter *writer;
    const char *path;
    RingStateTaker *take_state;
    void *context;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t asked;
    bool is_hurried, is_stopping;
    char problem[256];
};

static void update(Ring *ring, RingState state, bool is_last)
{
    ring_writer_update(ring->writer, state, is_last);
    const char *problem = ring_writer_problem(ring->writer);
    if (problem[0] && !ring->problem[0])
        log_line("%s: %s", ring->path, problem);
    pthread_mutex_lock(&ring->lock);
    text_copy(ring->problem, sizeof ring->problem, problem);
    pthread_mutex_unlock(&ring->lock);
}

/* Returns false once the ring is to stop. */
static bool wait_until(Ring *ring, int64_t deadline)
{
    pthread_mutex_lock(&ring->lock);
    while (!ring->is_hurried && !ring->is_stopping &&
           clock_wait(&ring->asked, &ring->lock, deadline))
        continue;
    ring->is_hurried = false;
    bool goes_on = !ring->is_stopping;
    pthread_mutex_unlock(&ring->lock);
    return goes_on;
}

static void run(void *context)
{
    Ring *ring = context;
    budget_set_urgent(true);
    thread_set_activity("ring", "");
    for (int64_t next = 0; wait_until(ring, next);) {
        next = clock_now() + UPDATE_INTERVAL;
        RingState state;
        if (ring->take_state(ring->context, &state))
            update(ring, state, false);
    }
}

static void destroy(Ring *ring)
{
    ring_writer_free(ring->writer);
    pthread_mutex_destroy(&ring->lock);
    pthread_cond_destroy(&ring->asked);
    budget_release(ring->budget);
}

Ring *ring_start(const Recorder *recorder, RingStateTaker *take_state, void *context,
                 Budget *parent, Error *error)
{
    Budget *budget;
    Ring *ring = mem_with_own_budget(parent, sizeof *ring, &budget, error);
    if (!ring)
        return NULL;
    *ring = (Ring){budget, ring_writer_new(recorder->fd, &recorder->place, budget, error),
                   recorder->path, take_state, context};
    pthread_mutex_init(&ring->lock, NULL);
    pthread_cond_init(&ring->asked, NULL);
    if (ring->writer && thread_start(&ring->thread, "ring", run, ring, error))
        return ring;
    destroy(ring);
    return NULL;
}

static void ask(Ring *ring, bool *flag)
{
    pthread_mutex_lock(&ring->lock);
    *flag = true;
    pthread_cond_signal(&ring->asked);
    pthread_mutex_unlock(&ring->lock);
}

void ring_hurry(Ring *ring)
{
    ask(ring, &ring->is_hurried);
}

void ring_problem(Ring *ring, char *problem, size_t capacity)
{
    pthread_mutex_lock(&ring->lock);
    text_copy(problem, capacity, ring->problem);
    pthread_mutex_unlock(&ring->lock);
}

void ring_stop(Ring *ring)
{
    ask(ring, &ring->is_stopping);
    pthread_join(ring->thread, NULL);
}

void ring_close(Ring *ring, RingState last, char *problem, size_t capacity)
{
    if (last.snapshot)
        update(ring, last, true);
    text_copy(problem, capacity,
              last.snapshot ? ring->problem
                            : "there was no memory to record the window's end with");
    destroy(ring);
}
