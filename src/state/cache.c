#include "state/cache.h"

#include "base/log.h"
#include "base/thread.h"
#include "store/cache_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

/* Anything smaller is read in a few milliseconds anyway. */
#define SMALLEST_TRACE MIB

typedef struct {
    char path[PATH_MAX];
    uint64_t key;
} Entry;

struct CacheJob {
    Storage *storage;
    Entry entry;
    Trace *trace;
    Progress progress;
    pthread_t thread;
};

/* The name stays when the file changes, so that a new image replaces the old. The key covers the
 * program too, as another build may read the same file differently. */
static bool find_entry(const Storage *storage, const FileIdentity *file, Entry *entry)
{
    struct stat program;
    if (!storage || stat("/proc/self/exe", &program) != 0)
        return false;
    FileIdentity sources[] = {*file, file_identity(&program)};
    sources[1].changed_ns = 0; /* a new hard link to the program moves it */
    entry->key = XXH3_64bits(sources, sizeof sources);
    char name[64];
    snprintf(name, sizeof name, "%" PRIx64 "-%" PRIx64 IMAGE_SUFFIX, file->device, file->inode);
    Error unused;
    return path_join(entry->path, storage_cache_dir(storage), name, &unused);
}

Trace *cache_find(Storage *storage, const FileIdentity *file, Budget *parent, Progress *progress)
{
    Entry entry;
    if (!find_entry(storage, file, &entry) || access(entry.path, F_OK) != 0)
        return NULL;
    Error error;
    Trace *trace = cache_file_map(entry.path, entry.key, parent, progress, &error);
    if (trace)
        utimensat(AT_FDCWD, entry.path, NULL, 0); /* the least recently used go first */
    else
        log_line("ignored the cached image %s: %s", entry.path, error.message);
    return trace;
}

static bool write_image(CacheJob *job, Error *error)
{
    AtomicFile file;
    if (!storage_make_room_for_cache(job->storage, cache_file_size(job->trace), error) ||
        !atomic_file_open(&file, job->entry.path, true, error))
        return false;
    file.skips_sync = true;
    if (cache_file_write(job->trace, job->entry.key, file.fd, &job->progress, error))
        return atomic_file_commit(&file, error);
    atomic_file_discard(&file);
    return false;
}

static void run(void *context)
{
    CacheJob *job = context;
    thread_set_activity("cache", job->entry.path);
    Error error;
    if (!write_image(job, &error) && error.code != ERROR_CANCELLED)
        log_line("cached no image: %s", error.message);
}

static bool deserves_image(const Trace *trace)
{
    /* The next reading of a partial one may give more, as may that of a window cut for want of
     * memory, which comes with a warning. */
    return !trace->image && !trace->partial && !(trace->windowed && trace->warning[0]) &&
           budget_used(trace->budget) >= SMALLEST_TRACE;
}

CacheJob *cache_job_start(Storage *storage, const FileIdentity *file, Trace *trace)
{
    CacheJob *job = storage && deserves_image(trace) ? calloc(1, sizeof *job) : NULL;
    if (!job)
        return NULL;
    job->storage = storage;
    job->trace = trace_retain(trace);
    Error unused;
    if (find_entry(storage, file, &job->entry) &&
        thread_start(&job->thread, "cache", run, job, &unused))
        return job;
    trace_release(trace);
    free(job);
    return NULL;
}

void cache_job_end(CacheJob *job)
{
    if (!job)
        return;
    progress_cancel(&job->progress);
    pthread_join(job->thread, NULL);
    trace_release(job->trace);
    free(job);
}
