/* The thread that sees one process of a collection through: it connects, adds the member, waits for
 * its end, finds out how it ended and saves it. The collection's worker owns the struct, and reads
 * the results once `done` is set. */
#ifndef GROUP_MEMBER_CAPTURE_H
#define GROUP_MEMBER_CAPTURE_H

#include "group/collect.h"
#include "group/state.h"

typedef struct {
    Group *group;
    const CollectOptions *options;
    CaptureOptions capture;
    Sighting sighting;
    pthread_t thread;

    _Atomic uint32_t protocol; /* set as soon as it has connected */
    atomic_bool done;
    int64_t member; /* its index; or -1, with `error` set */
    Error error;
    uint64_t pid;
    EndReason end_reason;
    size_t saved_bytes; /* the memory that it holds, if it has been saved; else 0 */
} MemberCapture;

/* The thread's function, given a MemberCapture. */
void member_capture_run(void *context);

#endif
