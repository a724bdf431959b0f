/* Everything that tools work on, for the life of a server or of a one-shot command. The fields are
 * set before the first call and then read-only. All functions but open and close are thread-safe.
 */
#ifndef SERVICE_SERVICE_H
#define SERVICE_SERVICE_H

#include "service/settings.h"

#include <stdatomic.h>

typedef struct Service {
    Settings settings;
    Budget *budget; /* the root: one limit for all instances and calls */
    struct Registry *registry;
    struct Tasks *tasks;
    struct Catalog *catalog; /* NULL without a state folder */
    struct Storage *storage; /* likewise */
    int64_t started;
    char url[128]; /* set by the server, such as http://127.0.0.1:47380; else empty */
    /* Set by the server, and called by the shutdown_server tool. It must return at once. */
    void (*request_shutdown)(void);
    _Atomic uint64_t calls, failed_calls;
    atomic_bool stopping;
    uint64_t noted_evictions; /* under the catalog's lock */
} Service;

/* Without `keeps_state` nothing is read from the state folder or written to it. */
Service *service_open(const Settings *settings, bool keeps_state, Error *error);
/* Cancels loads and tasks and asks captures to stop, so that running calls end soon. */
void service_interrupt(Service *service);
/* Once no call runs any more. Waits for captures to finish their recordings. */
void service_close(Service *service);

/* Evicts what has been idle too long by `now`, a clock_now time, and keeps to the disk quota. */
void service_sweep(Service *service, int64_t now);

/* Brings the catalog up to date with the instances and the recordings. */
void service_update_catalog(Service *service);

typedef struct {
    size_t instances, connected, loading, tasks;
    size_t memory_bytes, memory_limit;
    uint64_t evictions, calls, failed_calls;
    uint64_t disk_bytes; /* as of the last sweep */
} ServiceStatus;

/* Returns false if the registry stays locked for `patience_ns`, which means that it is stuck. */
bool service_status(Service *service, int64_t patience_ns, ServiceStatus *status);

#endif
