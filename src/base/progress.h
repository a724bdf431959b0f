/* How far long work has come, and the way to stop it. The worker reports; any thread may read or
 * cancel. A zeroed Progress is ready to use, and every function accepts NULL. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct Progress Progress;

struct Progress {
    _Atomic double fraction; /* 0 to 1 */
    atomic_bool cancelled;
    /* Optional. Called by a working thread, never by two at once and at most every 50 ms, to pass
     * progress on and to look for a caller that has gone. Returning false cancels. */
    bool (*poll)(Progress *progress);
    void *context;
    _Atomic int64_t next_poll;
    double phase_from, phase_to; /* the worker's; both 0 if the work has no phases */
};

/* Both return false, with a `cancelled` error, when the work should stop. They cost a clock
 * reading: call them once a block or chunk, not once an event. */
bool progress_report(Progress *progress, uint64_t done, uint64_t total, Error *error);
bool progress_check(Progress *progress, Error *error);

/* Begins a phase: the reports that follow cover this share of what earlier phases left. */
void progress_phase(Progress *progress, double share);

void progress_cancel(Progress *progress);

#endif
