#include "service/service.h"

#include "base/clock.h"
#include "base/file.h"
#include "service/file_source.h"
#include "service/live_source.h"
#include "service/registry.h"
#include "service/tasks.h"
#include "state/catalog.h"
#include "state/storage.h"

/* A load that cannot fit anyway should not cost anyone an instance. */
static bool relieve_pressure(void *context, size_t shortfall)
{
    const Service *service = context;
    return registry_free_memory(service->registry, shortfall + load_bytes_still_needed());
}

static bool open_state(Service *service, Error *error)
{
    if (!make_folders(service->settings.state_dir, 0700, error))
        return false;
    service->catalog = catalog_new(service->settings.state_dir);
    service->storage =
        storage_new(service->settings.state_dir, (uint64_t)(service->settings.disk_quota_mb * MIB));
    return (service->catalog && service->storage) || fail_memory(error, NULL);
}

Service *service_open(const Settings *settings, bool keeps_state, Error *error)
{
    Service *service = calloc(1, sizeof *service);
    if (service) {
        service->settings = *settings;
        service->started = clock_now();
        service->budget = budget_new(NULL, (size_t)(settings->memory_limit_mb * MIB));
        service->registry = registry_new(&service->settings);
        service->tasks = tasks_new(service->budget);
    }
    bool opened = (service && service->budget && service->registry && service->tasks) ||
                  fail_memory(error, NULL);
    if (opened && (!keeps_state || open_state(service, error))) {
        budget_on_pressure(service->budget, relieve_pressure, service);
        return service;
    }
    if (service)
        service_close(service);
    return NULL;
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

void service_close(Service *service)
{
    if (service->tasks)
        tasks_free(service->tasks);
    if (service->registry) {
        service_update_catalog(service);
        registry_free(service->registry);
    }
    storage_free(service->storage);
    catalog_free(service->catalog);
    budget_release(service->budget);
    free(service);
}

void service_update_catalog(Service *service)
{
    if (!service->catalog)
        return;
    InstanceList list;
    registry_list(service->registry, &list);
    catalog_begin(service->catalog);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->kind == &live_source_kind)
            live_instance_note(service, list.items[i]);
    storage_update_catalog(service->storage, service->catalog);
    Eviction eviction;
    while (registry_eviction_after(service->registry, service->noted_evictions, &eviction)) {
        service->noted_evictions = eviction.number;
        if (eviction.reason != GONE_UNLOADED)
            catalog_note_eviction(service->catalog,
                                  &(CatalogEviction){eviction.wall, eviction.id,
                                                     gone_reason_name(eviction.reason),
                                                     eviction.path});
    }
    catalog_commit(service->catalog);
    instance_list_release(&list);
}

static void cache_ended_captures(Service *service)
{
    InstanceList list;
    registry_list(service->registry, &list);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->kind == &live_source_kind)
            live_instance_cache(service, list.items[i]);
    instance_list_release(&list);
}

void service_sweep(Service *service, int64_t now)
{
    registry_expire(service->registry, now);
    tasks_expire(service->tasks, now);
    storage_enforce_quota(service->storage);
    cache_ended_captures(service);
    service_update_catalog(service);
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
        .tasks = tasks_running(service->tasks),
        .memory_bytes = budget_used(service->budget),
        .memory_limit = budget_limit(service->budget),
        .evictions = counts.evictions,
        .calls = service->calls,
        .failed_calls = service->failed_calls,
        .disk_bytes = storage_used_bytes(service->storage),
    };
    return responsive;
}
