/* Whether the server is fit to work, and its figures for the heartbeat and for Prometheus.
 * Any thread may use a Health. Times are those of clock_now. */
#ifndef SERVER_SUPERVISE_HEALTH_H
#define SERVER_SUPERVISE_HEALTH_H

#include "service/service.h"

typedef struct {
    _Atomic int64_t sweep_due;    /* when the current or next sweep should start */
    atomic_bool self_ping_failed; /* whether the server failed to answer its latest own ping */
    atomic_bool stopping;
} Health;

/* Fails, saying why, if the sweeper or the registry is stuck, or the server is stopping or
 * crashing. A server that is merely busy with calls counts as healthy. `status` is zeroed if the
 * registry does not answer. */
bool health_check(const Health *health, Service *service, int64_t now, ServiceStatus *status,
                  Error *error);

void health_log_heartbeat(const Health *health, Service *service);
void health_write_metrics(const Health *health, Service *service, Buffer *out);
/* Appends one metric in Prometheus's text format. A name that ends in _total is a counter, and any
 * other a gauge. */
void metric_write(Buffer *out, const char *name, const char *help, double value);

#endif
