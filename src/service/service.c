#include "service/service.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "base/thread.h"
#include "service/custody.h"
#include "service/file_source.h"
#include "service/live_source.h"
#include "service/running_calls.h"
#include "service/tasks.h"

#include <sys/param.h>

#define MOST_ROOM_FOR_CALLS (256 * MIB)
#define WAIT_FOR_IDLE (20 * NS_PER_MS)
#define URGENT_WAIT_FOR_IDLE (500 * NS_PER_MS)
#define ROUND_PATIENCE (5 * NS_PER_S)
#define GIVING_WAY_PATIENCE (3 * NS_PER_S)
#define CAPTURE_END_PATIENCE (5 * NS_PER_S)

static bool gives_way(const Instance *instance, const void *only_spilled)
{
    SourceStatus status;
    instance_status(instance, &status);
    return status.gives_way && (status.spilled_bytes || !*(const bool *)only_spilled);
}

static bool cancel_a_load(const Service *service, bool only_spilled)
{
    Instance *load = registry_search(service->registry, gives_way, &only_spilled);
    if (!load)
        return false;
    load->kind->stop(load->source);
    bool ended = load->kind->wait(load->source, clock_now() + GIVING_WAY_PATIENCE);
    instance_release(load);
    return ended;
}

/* An instance that seems to be in use may only be on a list that is being read, or be held by a
 * task that has yet to begin. So one that would help is waited for, briefly. */
static bool free_instance_or_call(const Service *service, size_t needed, bool only_ended)
{
    bool is_urgent = budget_is_urgent();
    int64_t deadline = clock_now() + (is_urgent ? URGENT_WAIT_FOR_IDLE : WAIT_FOR_IDLE);
    for (;; clock_sleep(NS_PER_MS)) {
        Relief relief = registry_free_memory(service->registry, needed, only_ended);
        if (relief == RELIEF_DONE ||
            (is_urgent && running_calls_give_way(service->running_calls, only_ended)))
            return true;
        if (relief == RELIEF_NONE || clock_now() > deadline)
            return false;
    }
}

/* Things give way in the order of how easily they come back: task results, idle instances, and
 * for a live capture also running calls and loads. */
static bool relieve_pressure(void *context, size_t shortfall)
{
    const Service *service = context;
    /* Counting what a load still needs spares the instances if it cannot fit anyway. */
    return tasks_drop_result(service->tasks) ||
           free_instance_or_call(service, shortfall + load_bytes_still_needed(), false) ||
           (budget_is_urgent() && cancel_a_load(service, false));
}

/* Loaded files take nothing from this budget, but they may hold the room in the spill files. */
static bool relieve_live_pressure(void *context, size_t shortfall)
{
    return free_instance_or_call(context, shortfall, true) ||
           (budget_is_urgent() && cancel_a_load(context, true));
}

/* Moving data to disk loses nothing, so it comes before all of the above. */
static bool spill_any(void *context, size_t shortfall, Error *problem)
{
    const Service *service = context;
    return segments_spill(service->budget, shortfall, &service->spill_place, problem);
}

static bool spill_live(void *context, size_t shortfall, Error *problem)
{
    const Service *service = context;
    return segments_spill(service->live_budget, shortfall, &service->spill_place, problem);
}

static bool take_spill_room(void *storage, uint64_t size, Error *error)
{
    return storage_take_spill_room(storage, size, budget_is_urgent(), error);
}

static void return_spill_room(void *storage, uint64_t size)
{
    storage_return_spill_room(storage, size);
}

/* Without a state folder it is /var/tmp, because /tmp is often in memory. */
static const char *spill_folder(const Service *service)
{
    const char *temporary = getenv("TMPDIR");
    return service->storage          ? service->settings.state_dir
           : temporary && *temporary ? temporary
                                     : "/var/tmp";
}

static bool open_state(Service *service, Error *error)
{
    const Settings *settings = &service->settings;
    if (!make_folders(settings->state_dir, 0700, error))
        return false;
    service->catalog = service->is_command ? NULL : catalog_new(settings->state_dir);
    service->storage = storage_new(settings->state_dir, (uint64_t)(settings->disk_quota_mb * MIB),
                                   (int64_t)(settings->delete_after_days * 24 * 3600 * NS_PER_S));
    return (service->storage && (service->catalog || service->is_command)) ||
           fail_memory(error, NULL);
}

static bool open_parts(Service *service, Error *error)
{
    size_t all = (size_t)(service->settings.memory_limit_mb * MIB);
    service->budget = budget_new(NULL, all);
    /* One capture stops a little short of all together, so that a flood does not end the others. */
    size_t room = MIN(all / 4, MOST_ROOM_FOR_CALLS);
    service->capture_ceiling = all - room;
    service->live_budget = budget_new(service->budget, all - room + room / 4);
    service->registry = registry_new(&service->settings, service->storage);
    service->running_calls = running_calls_new();
    service->tasks = tasks_new(service->budget);
    if (!service->budget || !service->live_budget || !service->registry ||
        !service->running_calls || !service->tasks)
        return fail_memory(error, NULL);
    budget_on_pressure(service->budget, relieve_pressure, service);
    budget_on_pressure(service->live_budget, relieve_live_pressure, service);
    service->spill_place =
        (SpillPlace){spill_folder(service), take_spill_room, return_spill_room, service->storage};
    budget_on_spill(service->budget, spill_any);
    budget_on_spill(service->live_budget, spill_live);
    budget_set_disk(service->budget, spill_place_disk(&service->spill_place));
    return true;
}

static Service *open_service(const Settings *settings, bool keeps_state, bool is_command,
                             Error *error)
{
    Service *service = calloc(1, sizeof *service);
    if (!service) {
        budget_explain(NULL, error);
        return NULL;
    }
    service->settings = *settings;
    service->started = clock_now();
    service->is_command = is_command;
    if ((!keeps_state || open_state(service, error)) && open_parts(service, error))
        return service;
    service_close(service);
    return NULL;
}

Service *service_open(const Settings *settings, bool keeps_state, Error *error)
{
    return open_service(settings, keeps_state, !keeps_state, error);
}

Service *service_open_for_command(const Settings *settings, Error *error)
{
    Service *service = open_service(settings, true, true, error);
    return service ? service : open_service(settings, false, true, error);
}

bool service_admit_capture(Service *service, Error *error)
{
    return service->is_command || storage_admit_recording(service->storage, error);
}

void service_interrupt(Service *service)
{
    service->stopping = true;
    tasks_wind_down(service->tasks);
    InstanceList list;
    registry_list(service->registry, &list);
    for (size_t i = 0; i < list.count; i++)
        list.items[i]->kind->stop(list.items[i]->source);
    instance_list_release(&list);
}

/* A connected capture goes on growing, so what is written is only a trial, and is deleted again. */
static bool could_keep(const Service *service, Instance *instance, Error *error)
{
    if (!state_is_connected(instance_state(instance)) || custody_find_copy(instance, NULL))
        return true;
    Trace *trace = instance->kind->snapshot(instance->source, NULL, error);
    Copy copy;
    bool kept =
        trace && custody_keep_trace(service->storage, trace, instance->id, NULL, &copy, error);
    trace_release(trace);
    return kept && storage_delete(service->storage, copy.path, &(uint64_t){0}, error);
}

bool service_keep_only_copies(Service *service, Error *error)
{
    InstanceList list;
    bool all_kept = registry_list(service->registry, &list) || fail_memory(error, NULL);
    for (size_t i = 0; i < list.count; i++) {
        Instance *instance = list.items[i];
        Copy copy;
        Error why;
        bool kept = state_is_final(instance_state(instance))
                        ? custody_secure(service->storage, instance, &copy, &why)
                        : could_keep(service, instance, &why);
        if (!kept && service->stopping)
            log_line("lost %s, which had no other copy: %s", instance->id, why.message);
        if (!kept && all_kept)
            error_set(error, ERROR_DISK_FULL,
                      "\"%s\" is only in memory, and the state folder cannot take it: %s",
                      instance->id, why.message);
        all_kept &= kept;
    }
    instance_list_release(&list);
    service_note_instances(service);
    return all_kept;
}

void service_secure_for_stop(Service *service)
{
    int64_t deadline = clock_now() + CAPTURE_END_PATIENCE;
    InstanceList list;
    registry_list(service->registry, &list);
    for (size_t i = 0; i < list.count; i++) {
        Instance *instance = list.items[i];
        /* One with a whole recording loses nothing if the server leaves without it. */
        SourceStatus status;
        instance_status(instance, &status);
        bool must_end = state_is_connected(status.state) && status.only_in_memory;
        instance->kind->wait(instance->source, must_end ? INT64_MAX : deadline);
    }
    instance_list_release(&list);
    Error unused;
    service_keep_only_copies(service, &unused);
}

void service_close(Service *service)
{
    /* The tasks stay until the instances have gone, as an allocation may ask them for memory. */
    if (service->tasks)
        tasks_finish(service->tasks);
    if (service->registry) {
        service_update_catalog(service);
        registry_free(service->registry);
    }
    tasks_free(service->tasks);
    running_calls_free(service->running_calls);
    storage_free(service->storage);
    catalog_free(service->catalog);
    budget_release(service->live_budget);
    budget_release(service->budget);
    free(service);
}

/* tracyd's own files need no stamp, and a running collection's manifest keeps changing. */
static void note_copy(Service *service, const char *id, const Copy *copy)
{
    bool is_own = storage_kind_of(service->storage, copy->path) != STORED_OTHER;
    catalog_note_copy(service->catalog, id, copy->path, is_own ? 0 : copy->stamp);
}

static void note_evictions(Service *service)
{
    uint64_t noted = service->noted_evictions;
    Eviction gone;
    while (registry_eviction_after(service->registry, noted, &gone)) {
        /* Whichever thread moves the count notes that eviction. */
        if (!atomic_compare_exchange_strong(&service->noted_evictions, &noted, gone.number))
            continue;
        noted = gone.number;
        if (gone.reason != GONE_UNLOADED)
            catalog_note_eviction(service->catalog,
                                  &(CatalogEviction){gone.wall, gone.id,
                                                     gone_reason_name(gone.reason),
                                                     gone.copy.path});
        Error unused;
        Instance *successor = registry_find(service->registry, gone.id, &unused);
        if (successor)
            successor->noted = 0;
        else
            note_copy(service, gone.id, &gone.copy);
        instance_release(successor);
    }
}

void service_note_instances(Service *service)
{
    if (!service->catalog)
        return;
    note_evictions(service);
    InstanceList list;
    registry_list(service->registry, &list);
    for (size_t i = 0; i < list.count; i++) {
        Instance *instance = list.items[i];
        SourceStatus status;
        instance_status(instance, &status);
        if (status.state == STATE_LOADING || status.state == STATE_FAILED)
            continue;
        Copy copy;
        custody_last_known(instance, &status, &copy);
        uint64_t digest = hash_bytes(copy.path, strlen(copy.path)) ^ copy.stamp;
        if (atomic_exchange(&instance->noted, digest) != digest)
            note_copy(service, instance->id, &copy);
    }
    instance_list_release(&list);
}

void service_update_catalog(Service *service)
{
    if (!service->catalog)
        return;
    service_note_instances(service);
    InstanceList list;
    registry_list(service->registry, &list);
    catalog_begin(service->catalog);
    for (size_t i = 0; i < list.count; i++)
        if (instance_has(list.items[i], SOURCE_IS_CAPTURE))
            live_instance_note(service, list.items[i]);
    storage_update_catalog(service->storage, service->catalog);
    catalog_forget_old_rows(service->catalog);
    catalog_commit(service->catalog);
    instance_list_release(&list);
}

typedef struct {
    Service *service;
    int64_t now;
    atomic_int holders; /* the sweeper and the thread */
} Round;

/* Takes up an instance that neither this round has seen nor an earlier one is still held up by. */
static bool take_for_round(const Instance *instance, const void *context)
{
    const Round *round = context;
    return !instance->is_being_swept && instance->swept_at < round->now &&
           !atomic_exchange(&((Instance *)instance)->is_being_swept, true);
}

static void leave_round(Round *round)
{
    if (atomic_fetch_sub(&round->holders, 1) == 1)
        free(round);
}

static void sweep_instances(void *context)
{
    Round *round = context;
    Service *service = round->service;
    Registry *registry = service->registry;
    registry_expire(registry, round->now);
    for (Instance *instance; (instance = registry_search(registry, take_for_round, round));) {
        instance->swept_at = round->now;
        Copy copy;
        Error unused;
        if (instance->cannot_be_kept) /* The disk may have room by now. */
            custody_secure(service->storage, instance, &copy, &unused);
        else
            custody_find_copy(instance, NULL);
        if (instance_has(instance, SOURCE_IS_CAPTURE))
            live_instance_cache(service, instance);
        instance->is_being_swept = false;
        instance_release(instance);
    }
    registry_settle(registry);
    leave_round(round);
    registry_leave_background(registry);
}

/* This looks at users' files and may write large ones. It has a thread of its own, since a sweep
 * that waited for either would get the server restarted as stuck. */
static void start_round(Service *service, int64_t now)
{
    Round *round = malloc(sizeof *round);
    if (!round)
        return;
    *round = (Round){service, now, 2};
    pthread_t thread;
    Error unused;
    registry_enter_background(service->registry);
    if (!thread_start(&thread, "custody", sweep_instances, round, &unused)) {
        registry_leave_background(service->registry);
        free(round);
        return;
    }
    pthread_detach(thread);
    for (int64_t deadline = clock_now() + ROUND_PATIENCE;
         round->holders > 1 && !service->stopping && clock_now() < deadline;)
        clock_sleep(NS_PER_MS);
    leave_round(round);
}

void service_sweep(Service *service, int64_t now)
{
    tasks_expire(service->tasks, now);
    storage_enforce_quota(service->storage);
    start_round(service, now);
    service_update_catalog(service);
    segments_trim();
    mem_trim();
}

bool service_status(Service *service, int64_t patience_ns, ServiceStatus *status)
{
    RegistryCounts counts = {0};
    bool responsive = registry_count(service->registry, patience_ns, &counts);
    *status = (ServiceStatus){
        .instances = counts.instances,
        .connected = counts.connected,
        .loading = counts.loading,
        .only_copies = counts.only_copies,
        .unkeepable = counts.unkeepable,
        .tasks = tasks_running(service->tasks),
        .memory_bytes = budget_used(service->budget),
        .spilled_bytes = budget_spilled(service->budget),
        .memory_limit = budget_limit(service->budget),
        .evictions = counts.evictions,
        .calls = service->calls,
        .failed_calls = service->failed_calls,
        .disk_bytes = storage_used_bytes(service->storage),
    };
    return responsive;
}
