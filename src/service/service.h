/* Everything that tools work on, for the life of a server or of a one-shot command. The fields are
 * set before the first call and then read-only. All functions but open and close are thread-safe.
 */
#ifndef SERVICE_SERVICE_H
#define SERVICE_SERVICE_H

#include "service/settings.h"
#include "store/segment.h"

#include <stdatomic.h>

typedef struct Service {
    Settings settings;
    Budget *budget; /* the root: one limit for all instances and calls */
    /* For the events of all live captures. Its lower limit leaves room to query and save them. */
    Budget *live_budget;
    size_t capture_ceiling; /* the most for one of them */
    struct Registry *registry;
    struct RunningCalls *running_calls;
    struct Tasks *tasks;
    struct Catalog *catalog; /* NULL without a state folder, and for a command */
    struct Storage *storage; /* NULL without a state folder */
    SpillPlace spill_place;
    bool is_command; /* it serves one command, which writes a file of its own in the end */
    int64_t started;
    char url[128]; /* set by the server, such as http://127.0.0.1:47380; else empty */
    /* Set by the server, and called by the shutdown_server tool. It must return at once. */
    void (*request_shutdown)(void);
    _Atomic uint64_t calls, failed_calls;
    atomic_bool stopping;
    _Atomic uint64_t noted_evictions; /* the number of the last that the catalog was told of */
} Service;

/* Without `keeps_state` nothing is read from the state folder or written to it. */
Service *service_open(const Settings *settings, bool keeps_state, Error *error);
/* For a command that captures: it records in the state folder if it can, so that a kill loses
 * nothing. It keeps no catalog, and is never refused for want of disk. */
Service *service_open_for_command(const Settings *settings, Error *error);
/* Fails with `disk_full` if a new live capture could not be recorded. */
bool service_admit_capture(Service *service, Error *error);
/* Cancels loads and tasks and asks captures to stop, so that running calls end soon. */
void service_interrupt(Service *service);
/* Writes every only copy to the state folder, as a stop needs. For a capture that is still
 * connected it only tries whether that would work. False if the disk cannot take one. */
bool service_keep_only_copies(Service *service, Error *error);
/* After service_interrupt: waits for the captures to end, and then does the above. */
void service_secure_for_stop(Service *service);
/* Once no call runs any more. Waits for captures to finish their recordings. */
void service_close(Service *service);

/* Evicts what has been idle too long by `now`, a clock_now time, and keeps to the disk quota. */
void service_sweep(Service *service, int64_t now);

/* Tells the catalog where each id's data is now. It costs nothing when there is no news. */
void service_note_instances(Service *service);
/* Brings the catalog up to date with the instances and the recordings. */
void service_update_catalog(Service *service);

typedef struct {
    size_t instances, connected, loading, tasks;
    size_t only_copies, unkeepable; /* as in RegistryCounts */
    size_t memory_bytes, memory_limit, spilled_bytes;
    uint64_t evictions, calls, failed_calls;
    uint64_t disk_bytes;
} ServiceStatus;

/* Returns false if the registry stays locked for `patience_ns`, which means that it is stuck. */
bool service_status(Service *service, int64_t patience_ns, ServiceStatus *status);

#endif
