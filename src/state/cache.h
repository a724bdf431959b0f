/* Makes the second load of a large file cheap, by keeping a cache file of its trace in the state
 * folder. Nothing here fails: without a usable cache file the original is simply read. Thread-safe,
 * and `storage` may be NULL. */
#ifndef STATE_CACHE_H
#define STATE_CACHE_H

#include "base/file.h"
#include "base/progress.h"
#include "state/storage.h"
#include "store/trace.h"

/* The trace that this very build once made of the same unchanged file, or NULL. */
Trace *cache_find(Storage *storage, const char *path, const FileIdentity *file, Budget *parent,
                  Progress *progress);
/* Deletes the cache file of a file that is about to be deleted. */
void cache_forget(Storage *storage, const char *path);

/* For a kept capture that the .tracy format had to adapt: puts a cache file beside it, which the
 * quota leaves alone, so that this build loads it exactly as it was. Allocates from no budget. */
void cache_write_exact(Storage *storage, const char *kept, const Trace *trace);

typedef struct CacheJob CacheJob;

/* Writes a cache file on a thread of its own. NULL if the trace does not deserve one. */
CacheJob *cache_job_start(Storage *storage, const FileIdentity *file, Trace *trace);
/* Gives up what is unfinished, so that the trace's memory can go at once. It allocates nothing,
 * and accepts NULL. */
void cache_job_end(CacheJob *job);

#endif
