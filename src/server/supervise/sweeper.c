#include "server/supervise/sweeper.h"

#include "base/clock.h"
#include "base/thread.h"

static void schedule(Sweeper *sweeper)
{
    int64_t interval = seconds_to_ns(sweeper->service->settings.sweep_interval_s);
    sweeper->health->sweep_due = clock_now() + interval;
}

static bool wait_until_due(Sweeper *sweeper)
{
    pthread_mutex_lock(&sweeper->lock);
    while (!sweeper->stopping &&
           clock_wait(&sweeper->wake, &sweeper->lock, sweeper->health->sweep_due)) {
    }
    bool due = !sweeper->stopping;
    pthread_mutex_unlock(&sweeper->lock);
    return due;
}

static void keep_sweeping(void *context)
{
    Sweeper *sweeper = context;
    while (wait_until_due(sweeper)) {
        service_sweep(sweeper->service, clock_now());
        schedule(sweeper);
        health_log_heartbeat(sweeper->health, sweeper->service);
    }
}

bool sweeper_start(Sweeper *sweeper, Service *service, Health *health, Error *error)
{
    *sweeper = (Sweeper){service, health, .lock = PTHREAD_MUTEX_INITIALIZER,
                         .wake = PTHREAD_COND_INITIALIZER};
    schedule(sweeper);
    return thread_start(&sweeper->thread, "sweeper", keep_sweeping, sweeper, error);
}

void sweeper_stop(Sweeper *sweeper)
{
    pthread_mutex_lock(&sweeper->lock);
    sweeper->stopping = true;
    pthread_cond_signal(&sweeper->wake);
    pthread_mutex_unlock(&sweeper->lock);
    pthread_join(sweeper->thread, NULL);
}
