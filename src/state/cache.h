/* Makes the second load of a large file cheap, by keeping an image of its trace in the state
 * folder. Nothing here fails: without a usable image the file is simply read. Thread-safe, and
 * `storage` may be NULL. */
#ifndef STATE_CACHE_H
#define STATE_CACHE_H

#include "base/file.h"
#include "base/progress.h"
#include "state/storage.h"
#include "store/trace.h"

/* The trace that this very program once made of the same unchanged file, or NULL. */
Trace *cache_find(Storage *storage, const FileIdentity *file, Budget *parent, Progress *progress);

typedef struct CacheJob CacheJob;

/* Writes an image on a thread of its own. NULL if the trace does not deserve one. */
CacheJob *cache_job_start(Storage *storage, const FileIdentity *file, Trace *trace);
/* Gives up what is unfinished, so that the trace's memory can go at once. It allocates nothing,
 * and accepts NULL. */
void cache_job_end(CacheJob *job);

#endif
