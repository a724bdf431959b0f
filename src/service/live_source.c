#include "service/live_source.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "state/cache.h"
#include "state/storage.h"

#include <arpa/inet.h>
#include <netdb.h>

static void live_status(void *source, SourceStatus *status)
{
    static const InstanceState states[] = {[CAPTURE_WAITING] = STATE_WAITING,
                                           [CAPTURE_RECORDING] = STATE_RECORDING,
                                           [CAPTURE_ENDED] = STATE_ENDED};
    CaptureStatus capture;
    capture_status(source, &capture);
    status->state = states[capture.state];
    status->end_reason = capture.end_reason;
    status->ended_at = capture.ended_at;
    status->memory_bytes = capture.memory_bytes;
    status->spilled_bytes = capture.spilled_bytes;
    status->stamp = capture.recording_stamp;
    text_copy(status->path, sizeof status->path, capture.recording);
    status->only_in_memory = !capture.recording[0] || capture.recording_problem[0];
}

static void live_describe(void *source, char *text, size_t capacity)
{
    CaptureStatus capture;
    capture_status(source, &capture);
    snprintf(text, capacity, "%s, pid %llu, live from %s", capture.program,
             (unsigned long long)capture.pid, format_wall(capture.started_wall).text);
}

static Trace *live_snapshot(void *source, Budget *parent, Error *error)
{
    Trace *trace = capture_snapshot(source, parent, error);
    if (!trace || trace_check(trace, error))
        return trace;
    trace_release(trace);
    return NULL;
}

static void live_stop(void *source)
{
    capture_stop(source);
}

static bool live_wait(void *source, int64_t deadline)
{
    return capture_wait(source, deadline);
}

static void live_destroy(void *source)
{
    capture_free(source);
}

static void live_start(void *source)
{
    capture_start(source);
}

static bool means_this_host(const char *address)
{
    return !*address || strcmp(address, "127.0.0.1") == 0 || strcmp(address, "::1") == 0;
}

static bool live_records(void *source, const char *address, uint16_t port)
{
    CaptureStatus capture;
    capture_status(source, &capture);
    return !capture.has_hung_up && capture.port == port &&
           (strcmp(capture.address, address) == 0 ||
            (means_this_host(capture.address) && means_this_host(address)));
}

static const SourceKind live_kind = {
    .name = "live",
    .flags = SOURCE_IS_CAPTURE,
    .status = live_status,
    .snapshot = live_snapshot,
    .stop = live_stop,
    .wait = live_wait,
    .destroy = live_destroy,
    .describe = live_describe,
    .start = live_start,
    .records = live_records,
};

Instance *live_instance_new(const char *id, Capture *capture, Error *error)
{
    return instance_new(id, &live_kind, capture, error);
}

static bool grow_recording(void *storage, uint64_t size, uint64_t more)
{
    return storage_grow_recording(storage, size, more);
}

void live_set_server_options(Service *service, CaptureOptions *options)
{
    options->recording = (RecordingPlace){storage_recordings_dir(service->storage), grow_recording,
                                          service->storage};
    options->memory_ceiling = service->capture_ceiling;
}

void live_instance_note(Service *service, const Instance *instance)
{
    CaptureStatus capture;
    capture_status(instance->source, &capture);
    /* A recording's status and size are read from the file itself. */
    bool recorded = capture.recording[0];
    const char *status = capture.state == CAPTURE_ENDED ? "finished" : "recording";
    catalog_note(service->catalog,
                 &(CatalogEntry){recorded ? "recording" : "live", recorded ? NULL : status,
                                 capture.recording, instance->id, capture.program, capture.host,
                                 end_reason_name(capture.end_reason), (int64_t)capture.pid,
                                 capture.started_wall});
}

void live_instance_cache(Service *service, Instance *instance)
{
    CaptureStatus capture;
    capture_status(instance->source, &capture);
    struct stat file;
    if (instance->cache_job || capture.state != CAPTURE_ENDED || capture.recording_problem[0] ||
        stat(capture.recording, &file) != 0)
        return;
    FileIdentity identity = file_identity(&file);
    if (file_stamp(&identity) != capture.recording_stamp)
        return;
    Error unused;
    Trace *trace = live_snapshot(instance->source, service->budget, &unused);
    /* A recording may hold more than the part that triggers chose. */
    if (trace && !trace->windowed)
        instance->cache_job = cache_job_start(service->storage, &identity, trace);
    trace_release(trace);
}

/* Captures know their targets by number, so a name is looked up first. */
static Instance *find_recorder(Registry *registry, const CaptureOptions *options)
{
    Instance *found = registry_find_recorder(registry, options->address, options->port);
    struct addrinfo *all = NULL;
    if (found || !options->address[0] ||
        getaddrinfo(options->address, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all))
        return found;
    for (const struct addrinfo *one = all; one && !found; one = one->ai_next) {
        char number[INET6_ADDRSTRLEN + 16];
        if (!getnameinfo(one->ai_addr, one->ai_addrlen, number, sizeof number, NULL, 0,
                         NI_NUMERICHOST))
            found = registry_find_recorder(registry, number, options->port);
    }
    freeaddrinfo(all);
    return found;
}

static Instance *connect_instance(Service *service, const CaptureOptions *options,
                                  const char *alias, Progress *progress, Error *error)
{
    Capture *capture = capture_connect(options, service->budget, progress, error);
    if (!capture)
        return NULL;
    CaptureStatus status;
    capture_status(capture, &status);
    char id[INSTANCE_ID_SIZE];
    int64_t now = clock_wall();
    instance_make_id(id, status.program, &now, sizeof now);
    log_line("connected %s: %s, pid %llu, at %s port %u, protocol %u; recording=%s",
             alias ? alias : id, status.program, (unsigned long long)status.pid, status.address,
             status.port, status.protocol, status.recording[0] ? status.recording : "none");
    return live_instance_new(alias ? alias : id, capture, error);
}

Instance *live_instance_open(Service *service, CaptureOptions options, Claim *claim,
                             Progress *progress, bool *reused, Error *error)
{
    Instance *instance = find_recorder(service->registry, &options);
    *reused = instance != NULL;
    const char *host = means_this_host(options.address) ? "" : options.address;
    claim->origin = hash_bytes(host, strlen(host)) + options.port;
    if (instance || !registry_reserve(service->registry, claim, error))
        return instance;

    live_set_server_options(service, &options);
    options.data_parent = service->live_budget;
    if (service_admit_capture(service, error))
        instance = connect_instance(service, &options, claim->alias, progress, error);
    if (instance) {
        registry_add(service->registry, claim, instance);
        live_instance_note(service, instance);
        registry_settle(service->registry);
        return instance;
    }
    registry_unreserve(service->registry, claim);
    /* The profiler that got there first may be another call of ours. */
    if (error->code == ERROR_TARGET_BUSY)
        instance = find_recorder(service->registry, &options);
    *reused = instance != NULL;
    return instance;
}
