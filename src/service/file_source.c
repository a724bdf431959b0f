#include "service/file_source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"
#include "import/open/open_trace.h"
#include "service/running_calls.h"
#include "state/catalog.h"

#include <unistd.h>

typedef struct {
    Service *service;
    char path[PATH_MAX];
    char first_id[INSTANCE_ID_SIZE];
    FileIdentity identity;  /* when the load was asked for */
    _Atomic uint64_t stamp; /* when it was read */
    Budget *budget;         /* holds the trace, and this struct */
    Progress progress;
    atomic_size_t owners; /* instances */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic InstanceState state;
    bool thread_runs, abandoned; /* under the lock; whoever changes the second of them frees it */
    Trace *trace;                /* once LOADED */
    CacheJob *cache_job;         /* likewise, or NULL */
    Error error;                 /* once FAILED */
} FileSource;

static _Thread_local const FileSource *loading_here;

/* Finding and adding are one step, so that two callers do not both load a file. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

size_t load_bytes_still_needed(void)
{
    double done = loading_here ? loading_here->progress.fraction : 0;
    if (!loading_here || done < 0.01)
        return 0;
    /* Sections differ in density, so only two thirds of the straight-line forecast is counted. */
    double used = (double)budget_used(loading_here->budget), forecast = used / done / 1.5;
    return forecast > used ? (size_t)(forecast - used) : 0;
}

static void free_source(FileSource *source)
{
    cache_job_end(source->cache_job);
    trace_release(source->trace);
    pthread_cond_destroy(&source->changed);
    pthread_mutex_destroy(&source->lock);
    budget_release(source->budget);
}

static void publish(FileSource *source, Trace *trace)
{
    pthread_mutex_lock(&source->lock);
    source->trace = trace;
    source->state = trace ? STATE_LOADED : STATE_FAILED;
    source->thread_runs = false;
    bool abandoned = source->abandoned;
    pthread_cond_broadcast(&source->changed);
    pthread_mutex_unlock(&source->lock);
    if (abandoned)
        free_source(source);
}

static void load(void *context)
{
    FileSource *source = context;
    Service *service = source->service;
    thread_set_activity("load_capture", source->path);
    int64_t start = clock_now();
    loading_here = source;
    OpenedTrace opened = open_trace(service->storage, source->path, source->budget,
                                    &source->progress, &source->error);
    loading_here = NULL;
    Trace *trace = opened.trace;
    source->stamp = opened.stamp;
    source->cache_job = opened.cache_job;
    /* Otherwise a load is cancelled only when nobody waits for it, or the server stops. */
    if (!trace && source->error.code == ERROR_CANCELLED && source->owners && !service->stopping)
        explain_giving_way(&source->error);
    if (trace) {
        log_line("loaded %s in %s%s", source->path, format_duration(clock_now() - start).text,
                 trace->cache_file ? ", from its cached image" : "");
        catalog_note_file(service->catalog, source->first_id, source->path,
                          (uint64_t)source->identity.size, trace);
    } else {
        log_line("%s", source->error.message);
    }
    publish(source, trace);
    registry_settle(service->registry);
    if (!trace)
        mem_trim();
    registry_leave_background(service->registry);
}

static void file_status(void *context, SourceStatus *status)
{
    const FileSource *source = context;
    status->state = source->state;
    status->gives_way = status->state == STATE_LOADING;
    status->memory_bytes = budget_resident(source->budget);
    status->spilled_bytes = budget_spilled(source->budget);
    status->progress = source->progress.fraction;
    status->modified_ns = source->identity.modified_ns;
    status->stamp = source->stamp;
    text_copy(status->path, sizeof status->path, source->path);
    if (status->state == STATE_LOADED && source->trace->processes.count == 1)
        status->end_reason = source->trace->processes.items[0].end_reason;
}

static Trace *file_snapshot(void *context, Budget *parent, Error *error)
{
    (void)parent;
    FileSource *source = context;
    InstanceState state = source->state;
    if (state == STATE_LOADED)
        return trace_check(source->trace, error) ? trace_retain(source->trace) : NULL;
    if (state == STATE_FAILED)
        *error = source->error;
    else
        error_set(error, ERROR_NOT_READY,
                  "%s is still loading (%.0f%%). Call load_capture again to wait for it",
                  source->path, 100 * source->progress.fraction);
    return NULL;
}

static void file_stop(void *context)
{
    progress_cancel(&((FileSource *)context)->progress);
}

static bool file_wait(void *context, int64_t deadline)
{
    FileSource *source = context;
    pthread_mutex_lock(&source->lock);
    while (source->state == STATE_LOADING &&
           clock_wait(&source->changed, &source->lock, deadline)) {
    }
    pthread_mutex_unlock(&source->lock);
    return source->state != STATE_LOADING;
}

static void file_destroy(void *context)
{
    FileSource *source = context;
    if (atomic_fetch_sub(&source->owners, 1) != 1)
        return;
    file_stop(source);
    pthread_mutex_lock(&source->lock);
    source->abandoned = true;
    bool thread_runs = source->thread_runs;
    pthread_mutex_unlock(&source->lock);
    if (!thread_runs)
        free_source(source);
}

static void file_describe(void *context, char *text, size_t capacity)
{
    const FileSource *source = context;
    snprintf(text, capacity, "%s of %s", source->path,
             format_wall(source->identity.modified_ns).text);
}

static const SourceKind file_kind = {
    .name = "file",
    .flags = SOURCE_IS_SHARED_FILE,
    .status = file_status,
    .snapshot = file_snapshot,
    .stop = file_stop,
    .wait = file_wait,
    .destroy = file_destroy,
    .describe = file_describe,
};

typedef struct {
    const char *path;
    Claim *claim;
    FileIdentity identity;
    char id[INSTANCE_ID_SIZE];
} Request;

static bool has_same_file(const Instance *instance, const void *context)
{
    const Request *request = context;
    const FileSource *source = instance->source;
    return instance_has(instance, SOURCE_IS_SHARED_FILE) && source->state != STATE_FAILED &&
           memcmp(&source->identity, &request->identity, sizeof source->identity) == 0;
}

static bool answers_request(const Instance *instance, const void *context)
{
    const Request *request = context;
    return has_same_file(instance, request) &&
           (!request->claim->alias || strcmp(instance->id, request->claim->alias) == 0);
}

static FileSource *start_load(Service *service, Request *request, Error *error)
{
    Budget *budget;
    FileSource *source = mem_with_own_budget(service->budget, sizeof *source, &budget, error);
    if (!source)
        return NULL;
    *source = (FileSource){.service = service,
                           .identity = request->identity,
                           .budget = budget,
                           .owners = 1,
                           .thread_runs = true};
    text_copy(source->path, sizeof source->path, request->path);
    text_copy(source->first_id, sizeof source->first_id, request->id);
    pthread_mutex_init(&source->lock, NULL);
    pthread_cond_init(&source->changed, NULL);

    pthread_t thread;
    registry_enter_background(service->registry);
    if (!thread_start(&thread, "load", load, source, error)) {
        registry_leave_background(service->registry);
        free_source(source);
        return NULL;
    }
    pthread_detach(thread);
    return source;
}

static Instance *add_instance(Service *service, Request *request, bool *reused, Error *error)
{
    if (!registry_reserve(service->registry, request->claim, error))
        return NULL;
    Instance *twin = registry_search(service->registry, has_same_file, request);
    FileSource *source = twin ? twin->source : start_load(service, request, error);
    *reused = twin != NULL;
    if (twin)
        atomic_fetch_add(&source->owners, 1);
    instance_release(twin);

    Instance *instance = source ? instance_new(request->id, &file_kind, source, error) : NULL;
    if (instance)
        registry_add(service->registry, request->claim, instance);
    else
        registry_unreserve(service->registry, request->claim);
    return instance;
}

Instance *file_instance_open(Service *service, const char *path, Claim *claim, bool *reused,
                             Error *error)
{
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return NULL;
    close(fd);
    Request request = {path, claim, file_identity(&status)};
    claim->origin = hash_bytes(path, strlen(path));
    claim->path = path;
    if (claim->alias) {
        text_copy(request.id, sizeof request.id, claim->alias);
    } else {
        char stem[INSTANCE_ID_SIZE];
        text_copy(stem, sizeof stem, path_base_name(path));
        char *dot = strrchr(stem, '.');
        if (dot && dot != stem)
            *dot = '\0';
        instance_make_id(request.id, stem, &request.identity, sizeof request.identity);
    }

    pthread_mutex_lock(&opening);
    Instance *instance = registry_search(service->registry, answers_request, &request);
    *reused = instance != NULL;
    if (!instance)
        instance = add_instance(service, &request, reused, error);
    pthread_mutex_unlock(&opening);
    registry_settle(service->registry);
    return instance;
}
