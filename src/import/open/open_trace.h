/* The one way from a path to a trace, for load_capture, a group's members and the relay: from the
 * cache if it has the file, else by reading it. Thread-safe. */
#ifndef IMPORT_OPEN_OPEN_TRACE_H
#define IMPORT_OPEN_OPEN_TRACE_H

#include "state/cache.h"

typedef struct {
    Trace *trace;        /* a reference; NULL on failure */
    uint64_t stamp;      /* of the file when its reading began */
    CacheJob *cache_job; /* which writes a cache file for the next time; or NULL */
} OpenedTrace;

/* `storage` may be NULL. The caller releases the trace, and ends the job when it does. */
OpenedTrace open_trace(Storage *storage, const char *path, Budget *parent, Progress *progress,
                       Error *error);

#endif
