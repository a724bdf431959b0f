/* Reading the on-disk record of a live capture. Its writer holds an exclusive flock on the file
 * until it is done, which is how other servers know to leave it alone. No locking here. */
#ifndef CAPTURE_RECORDING_H
#define CAPTURE_RECORDING_H

#include "base/progress.h"
#include "store/trace.h"

#define RECORDING_SUFFIX ".tracyrec"

/* Whether a file that begins with these bytes is a recording. */
bool recording_probe(const uint8_t *head, size_t size);

/* Replays a stream up to its last whole record, or opens the window of a ring. `fd` stays the
 * caller's. NULL on failure. */
Trace *recording_load(int fd, Budget *parent, Progress *progress, Error *error);

/* Whether the file is a ring, and so holds no more than the window that it gives. */
bool recording_is_ring(const char *path);

typedef struct {
    char program[128], host[128];
    uint64_t pid;
    int64_t started_wall;
    EndReason end_reason; /* END_NONE if it is still being written, or was interrupted */
} RecordingSummary;

/* Reads only the two ends of the file. */
bool recording_summarize(int fd, RecordingSummary *summary, Error *error);

#endif
