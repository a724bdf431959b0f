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

/* The key covers the program too, as another build may read the same file differently. */
static bool make_key(const FileIdentity *file, uint64_t *key)
{
    struct stat program;
    if (stat("/proc/self/exe", &program) != 0)
        return false;
    FileIdentity build = file_identity(&program);
    build.changed_ns = 0; /* a new hard link to the program moves it */
    uint64_t stamps[] = {file_stamp(file), file_stamp(&build)};
    *key = XXH3_64bits(stamps, sizeof stamps);
    return true;
}

/* The name stays when the file changes, so that a new cache file replaces the old. */
static bool find_entry(const Storage *storage, const FileIdentity *file, Entry *entry)
{
    char name[64];
    snprintf(name, sizeof name, "%" PRIx64 "-%" PRIx64 IMAGE_SUFFIX, file->device, file->inode);
    Error unused;
    return storage && make_key(file, &entry->key) &&
           path_join(entry->path, storage_cache_dir(storage), name, &unused);
}

/* A cache file is trusted like memory, so only one in the state folder is ever mapped. */
static bool find_exact_entry(const Storage *storage, const char *path, const FileIdentity *file,
                             Entry *entry)
{
    return storage_kind_of(storage, path) == STORED_KEPT && make_key(file, &entry->key) &&
           snprintf(entry->path, sizeof entry->path, "%s" IMAGE_SUFFIX, path) < PATH_MAX;
}

Trace *cache_find(Storage *storage, const char *path, const FileIdentity *file, Budget *parent,
                  Progress *progress)
{
    Entry entry;
    bool is_exact = find_exact_entry(storage, path, file, &entry) && access(entry.path, F_OK) == 0;
    if (!is_exact && (!find_entry(storage, file, &entry) || access(entry.path, F_OK) != 0))
        return NULL;
    Error error;
    Trace *trace = cache_file_map(entry.path, entry.key, parent, progress, &error);
    if (trace) {
        utimensat(AT_FDCWD, entry.path, NULL, 0); /* the least recently used go first */
        return trace;
    }
    log_line("ignored the cached image %s: %s", entry.path, error.message);
    if (is_exact && error.code != ERROR_OUT_OF_MEMORY && error.code != ERROR_CANCELLED)
        unlink(entry.path);
    return NULL;
}

static bool write_entry(const Entry *entry, const Trace *trace, Progress *progress, Error *error)
{
    AtomicFile file;
    if (!atomic_file_open(&file, entry->path, true, error))
        return false;
    file.skips_sync = true;
    if (cache_file_write(trace, entry->key, file.fd, progress, error))
        return atomic_file_commit(&file, error);
    atomic_file_discard(&file);
    return false;
}

static bool identify(const char *path, FileIdentity *identity)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *identity = file_identity(&status);
    return true;
}

void cache_write_exact(Storage *storage, const char *kept, const Trace *trace)
{
    FileIdentity file;
    Entry entry;
    Error error;
    if (!identify(kept, &file) || !find_exact_entry(storage, kept, &file, &entry))
        return;
    if (write_entry(&entry, trace, NULL, &error))
        storage_count_file(storage, entry.path);
    else
        log_line("kept no exact image: %s", error.message);
}

void cache_forget(Storage *storage, const char *path)
{
    FileIdentity file;
    Entry entry;
    if (identify(path, &file) && find_entry(storage, &file, &entry))
        unlink(entry.path);
}

static bool write_cache_file(CacheJob *job, Error *error)
{
    return storage_make_room_for_cache(job->storage, cache_file_size(job->trace), error) &&
           write_entry(&job->entry, job->trace, &job->progress, error);
}

static void run(void *context)
{
    CacheJob *job = context;
    thread_set_activity("cache", job->entry.path);
    Error error;
    if (!write_cache_file(job, &error) && error.code != ERROR_CANCELLED)
        log_line("cached no image: %s", error.message);
}

static bool deserves_cache_file(const Trace *trace)
{
    /* Reading the file again may give more than a partial trace has, or than a window has that was
     * cut for want of memory. Such a window is told by its warning. A cache file is
     * charged whole, so that of a trace that had to spill would not fit in memory. */
    return !trace->cache_file && !trace->partial && !(trace->windowed && trace->warning[0]) &&
           budget_used(trace->budget) >= SMALLEST_TRACE && !budget_spilled(trace->budget);
}

CacheJob *cache_job_start(Storage *storage, const FileIdentity *file, Trace *trace)
{
    CacheJob *job = storage && deserves_cache_file(trace) ? calloc(1, sizeof *job) : NULL;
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
