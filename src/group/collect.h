/* Collections: groups that adopt every Tracy client that appears. Each member is captured and
 * recorded like any live instance. Thread-safe. */
#ifndef GROUP_COLLECT_H
#define GROUP_COLLECT_H

#include "capture/capture.h"
#include "discover/client_watcher.h"
#include "service/registry.h"
#include "service/service.h"

enum { MOST_PARALLEL = 4096 };

typedef struct {
    WatcherOptions where;
    /* For each member, without a target. The memory limit is that of all together, and
     * `start_after_ns` and `duration_ns` run for the whole collection. */
    CaptureOptions capture;
    size_t count; /* ends once this many have been captured; 0 for no limit */
    size_t max_parallel;
    const char *align_on;      /* read only during collect_start; may be NULL */
    char output_dir[PATH_MAX]; /* where each member is saved as it ends; or empty */
    /* Optional. For the caller's own children, whose status the kernel may forget. */
    ExitStatus (*find_exit)(pid_t pid);
    /* For the caller's own children, which wait for a profiler at their exit: one whose protocol is
     * unknown is let go. */
    bool releases_unreadable;
    bool keeps_arguments; /* see identity_of_process */
} CollectOptions;

/* Returns a reference to the new group instance. */
Instance *collect_start(Service *service, const CollectOptions *options, Claim *claim,
                        Error *error);

#endif
