/* The thread that evicts idle instances and writes the heartbeat, once a sweep interval. It borrows
 * the service and the Health. Start and stop it from one thread. */
#ifndef SERVER_SUPERVISE_SWEEPER_H
#define SERVER_SUPERVISE_SWEEPER_H

#include "server/supervise/health.h"

#include <pthread.h>

typedef struct {
    Service *service;
    Health *health;
    pthread_t thread;
    pthread_mutex_t lock; /* guards `stopping` */
    pthread_cond_t wake;
    bool stopping;
} Sweeper;

bool sweeper_start(Sweeper *sweeper, Service *service, Health *health, Error *error);
void sweeper_stop(Sweeper *sweeper);

#endif
