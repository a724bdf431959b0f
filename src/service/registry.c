#include "service/registry.h"

#include "base/clock.h"
#include "base/text.h"

struct Registry {
    const Settings *settings;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t background_ended;
    Instance **instances; /* oldest first, with room for the reserved ones */
    size_t count, reserved, background;
    uint64_t evictions;
    EvictionLog eviction_log;
};

Registry *registry_new(const Settings *settings)
{
    Registry *registry = calloc(1, sizeof *registry);
    if (!registry)
        return NULL;
    registry->settings = settings;
    pthread_mutex_init(&registry->lock, NULL);
    pthread_cond_init(&registry->background_ended, NULL);
    return registry;
}

/* Returns the registry's reference, to be released once the lock is. */
static Instance *take_out(Registry *registry, size_t index)
{
    Instance *instance = registry->instances[index];
    for (registry->count--; index < registry->count; index++)
        registry->instances[index] = registry->instances[index + 1];
    return instance;
}

void registry_free(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    while (registry->count) {
        Instance *instance = take_out(registry, registry->count - 1);
        pthread_mutex_unlock(&registry->lock);
        instance_release(instance);
        pthread_mutex_lock(&registry->lock);
    }
    while (registry->background)
        pthread_cond_wait(&registry->background_ended, &registry->lock);
    pthread_mutex_unlock(&registry->lock);
    eviction_log_free(&registry->eviction_log);
    pthread_cond_destroy(&registry->background_ended);
    pthread_mutex_destroy(&registry->lock);
    free(registry->instances);
    free(registry);
}

void registry_enter_background(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->background++;
    pthread_mutex_unlock(&registry->lock);
}

void registry_leave_background(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->background--;
    pthread_cond_broadcast(&registry->background_ended);
    pthread_mutex_unlock(&registry->lock);
}

static bool is_pinned(const SourceStatus *status)
{
    return status->state == STATE_LOADING || state_is_connected(status->state) ||
           status->only_in_memory;
}

static bool is_in_use(const Instance *instance)
{
    return instance->references > 1;
}

static Instance *evict(Registry *registry, size_t index, GoneReason reason)
{
    SourceStatus status;
    instance_status(registry->instances[index], &status);
    if (status.state != STATE_FAILED) {
        eviction_log_add(&registry->eviction_log, registry->instances[index]->id, reason,
                         status.path);
        registry->evictions += reason != GONE_UNLOADED;
    }
    return take_out(registry, index);
}

static bool check_room(Registry *registry, const char *alias, Error *error)
{
    size_t pinned = registry->reserved;
    for (size_t i = 0; i < registry->count; i++) {
        SourceStatus status;
        instance_status(registry->instances[i], &status);
        if (!is_pinned(&status))
            continue;
        pinned++;
        if (alias && strcmp(registry->instances[i]->id, alias) == 0)
            return fail(error, ERROR_ALREADY_EXISTS,
                        "the alias \"%s\" names an instance that is %s, which is never replaced. "
                        "Choose another alias, or call unload_capture on it",
                        alias,
                        status.state == STATE_ENDED ? "only in memory"
                                                    : instance_state_name(status.state));
    }
    return pinned < (size_t)registry->settings->max_instances ||
           fail(error, ERROR_AT_CAPACITY,
                "all %zu places (TRACY_MCP_MAX_INSTANCES) hold instances that are connected, "
                "loading or only in memory, and those are never evicted. Call stop_capture or "
                "unload_capture on one; list_instances shows them",
                (size_t)registry->settings->max_instances);
}

bool registry_reserve(Registry *registry, const char *alias, Error *error)
{
    pthread_mutex_lock(&registry->lock);
    bool done = check_room(registry, alias, error);
    if (done) {
        Instance **grown = reallocarray(
            registry->instances, registry->count + registry->reserved + 1, sizeof(Instance *));
        done = grown || fail_memory(error, NULL);
        registry->instances = grown ? grown : registry->instances;
        registry->reserved += done;
    }
    pthread_mutex_unlock(&registry->lock);
    return done;
}

void registry_unreserve(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->reserved--;
    pthread_mutex_unlock(&registry->lock);
}

void registry_add(Registry *registry, Instance *instance)
{
    pthread_mutex_lock(&registry->lock);
    registry->reserved--;
    registry->instances[registry->count++] = instance_retain(instance);
    pthread_mutex_unlock(&registry->lock);
    registry_settle(registry);
}

/* Two callers may race for an alias; then the loser stays, hidden, for as long as it is pinned. */
static Instance *evict_replaced(Registry *registry)
{
    for (size_t older = 0; older < registry->count; older++) {
        for (size_t newer = older + 1; newer < registry->count; newer++) {
            if (!registry->instances[newer]->settled ||
                strcmp(registry->instances[older]->id, registry->instances[newer]->id) != 0)
                continue;
            SourceStatus status;
            instance_status(registry->instances[older], &status);
            if (!is_pinned(&status))
                return evict(registry, older, GONE_REPLACED);
        }
    }
    return NULL;
}

/* The index of the least recently used instance that may go, or `count`. */
static size_t least_recently_used(Registry *registry, bool must_be_idle, size_t *total_bytes)
{
    size_t found = registry->count;
    *total_bytes = 0;
    for (size_t i = 0; i < registry->count; i++) {
        const Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        if (!instance->settled || is_pinned(&status) || (must_be_idle && is_in_use(instance)))
            continue;
        *total_bytes += status.memory_bytes;
        if (found == registry->count || instance->last_used < registry->instances[found]->last_used)
            found = i;
    }
    return found;
}

static Instance *evict_for_newcomers(Registry *registry)
{
    size_t settled = 0, unused;
    for (size_t i = 0; i < registry->count; i++) {
        Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        if (!instance->settled && status.state != STATE_LOADING && status.state != STATE_FAILED) {
            instance->settled = true;
            instance_touch(instance);
        }
        settled += instance->settled;
    }
    Instance *replaced = evict_replaced(registry);
    if (replaced || settled <= (size_t)registry->settings->max_instances)
        return replaced;
    size_t index = least_recently_used(registry, false, &unused);
    return index < registry->count ? evict(registry, index, GONE_CAPACITY) : NULL;
}

void registry_settle(Registry *registry)
{
    for (bool more = true; more;) {
        pthread_mutex_lock(&registry->lock);
        Instance *evicted = evict_for_newcomers(registry);
        pthread_mutex_unlock(&registry->lock);
        more = evicted != NULL;
        instance_release(evicted);
    }
}

bool registry_free_memory(Registry *registry, size_t needed)
{
    pthread_mutex_lock(&registry->lock);
    size_t idle_bytes, index = least_recently_used(registry, true, &idle_bytes);
    bool helps = index < registry->count && idle_bytes >= needed;
    Instance *evicted = helps ? evict(registry, index, GONE_MEMORY) : NULL;
    pthread_mutex_unlock(&registry->lock);
    instance_release(evicted);
    return helps;
}

int64_t registry_expiry(const Registry *registry, const Instance *instance,
                        const SourceStatus *status)
{
    bool ended = status->state == STATE_ENDED;
    double ttl_s =
        ended ? registry->settings->disconnected_ttl_s : registry->settings->file_idle_ttl_s;
    if (is_pinned(status))
        return INT64_MAX;
    int64_t since = instance->last_used;
    return (ended && status->ended_at > since ? status->ended_at : since) + seconds_to_ns(ttl_s);
}

static Instance *evict_expired(Registry *registry, int64_t now)
{
    for (size_t i = 0; i < registry->count; i++) {
        const Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        bool just_loaded = !instance->settled && status.state != STATE_FAILED;
        if (!is_in_use(instance) && !just_loaded &&
            registry_expiry(registry, instance, &status) <= now)
            return evict(registry, i,
                         status.state == STATE_ENDED ? GONE_DISCONNECTED_IDLE : GONE_FILE_IDLE);
    }
    return NULL;
}

void registry_expire(Registry *registry, int64_t now)
{
    for (bool more = true; more;) {
        pthread_mutex_lock(&registry->lock);
        Instance *evicted = evict_expired(registry, now);
        pthread_mutex_unlock(&registry->lock);
        more = evicted != NULL;
        instance_release(evicted);
    }
}

static void remove_instance(Registry *registry, Instance *instance, bool remember)
{
    Instance *removed = NULL;
    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < registry->count && !removed; i++)
        if (registry->instances[i] == instance)
            removed = remember ? evict(registry, i, GONE_UNLOADED) : take_out(registry, i);
    pthread_mutex_unlock(&registry->lock);
    instance_release(removed);
}

void registry_unload(Registry *registry, Instance *instance)
{
    remove_instance(registry, instance, true);
}

void registry_withdraw(Registry *registry, Instance *instance)
{
    remove_instance(registry, instance, false);
}

static void explain_absence(Registry *registry, const char *id, Error *error)
{
    Eviction eviction;
    if (eviction_log_find(&registry->eviction_log, id, &eviction)) {
        eviction_explain(&eviction, error);
        return;
    }
    NearMatches near = {.wanted = id};
    for (size_t i = 0; i < registry->count; i++)
        near_consider(&near, registry->instances[i]->id);
    error_set(error, ERROR_NOT_FOUND, "there is no instance \"%.200s\".", id);
    if (strchr(id, '/') || strstr(id, ".tracy")) {
        error_append(error, " If that is a file, load_capture opens it and gives its instance_id.");
        return;
    }
    near_suggest(&near, error);
    error_append(error, registry->count
                            ? " list_instances shows them all."
                            : " None is loaded: call load_capture or live_connect first.");
}

Instance *registry_find(Registry *registry, const char *id, Error *error)
{
    Instance *found = NULL;
    pthread_mutex_lock(&registry->lock);
    /* The newest of that name counts, but a failed load hides nothing. */
    for (size_t i = 0; i < registry->count; i++) {
        if (strcmp(registry->instances[i]->id, id) != 0)
            continue;
        SourceStatus status;
        instance_status(registry->instances[i], &status);
        if (!found || status.state != STATE_FAILED)
            found = registry->instances[i];
    }
    if (found)
        instance_retain(found);
    else
        explain_absence(registry, id, error);
    pthread_mutex_unlock(&registry->lock);
    return found;
}

Instance *registry_search(Registry *registry, bool (*matches)(const Instance *, const void *),
                          const void *context)
{
    Instance *found = NULL;
    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < registry->count && !found; i++)
        if (matches(registry->instances[i], context))
            found = instance_retain(registry->instances[i]);
    pthread_mutex_unlock(&registry->lock);
    return found;
}

typedef struct {
    const char *address;
    uint16_t port;
} Target;

static bool records_target(const Instance *instance, const void *context)
{
    const Target *target = context;
    return instance->kind->records &&
           instance->kind->records(instance->source, target->address, target->port);
}

Instance *registry_find_recorder(Registry *registry, const char *address, uint16_t port)
{
    return registry_search(registry, records_target, &(Target){address, port});
}

bool registry_list(Registry *registry, InstanceList *list)
{
    pthread_mutex_lock(&registry->lock);
    *list = (InstanceList){calloc(registry->count + 1, sizeof(Instance *)), 0};
    for (; list->items && list->count < registry->count; list->count++)
        list->items[list->count] = instance_retain(registry->instances[list->count]);
    pthread_mutex_unlock(&registry->lock);
    return list->items != NULL;
}

void instance_list_release(InstanceList *list)
{
    for (size_t i = 0; i < list->count; i++)
        instance_release(list->items[i]);
    free(list->items);
}

uint64_t registry_last_eviction(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    uint64_t number = registry->eviction_log.count;
    pthread_mutex_unlock(&registry->lock);
    return number;
}

bool registry_eviction_after(Registry *registry, uint64_t number, Eviction *eviction)
{
    pthread_mutex_lock(&registry->lock);
    bool found = eviction_log_after(&registry->eviction_log, number, eviction);
    pthread_mutex_unlock(&registry->lock);
    return found;
}

bool registry_count(Registry *registry, int64_t patience_ns, RegistryCounts *counts)
{
    int64_t until = clock_wall() + patience_ns;
    struct timespec deadline = {.tv_sec = until / NS_PER_S, .tv_nsec = until % NS_PER_S};
    if (pthread_mutex_timedlock(&registry->lock, &deadline) != 0)
        return false;
    *counts = (RegistryCounts){.instances = registry->count, .evictions = registry->evictions};
    for (size_t i = 0; i < registry->count; i++) {
        SourceStatus status;
        instance_status(registry->instances[i], &status);
        counts->connected += state_is_connected(status.state);
        counts->loading += status.state == STATE_LOADING;
    }
    pthread_mutex_unlock(&registry->lock);
    return true;
}
