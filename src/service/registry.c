#include "service/registry.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/custody.h"

#define GRACE_AT_MEMORY_LIMIT (5 * NS_PER_S)
#define WAIT_FOR_OTHERS_EVICTION (2 * NS_PER_S)

struct Registry {
    const Settings *settings;
    Storage *storage;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t background_ended, examined;
    Instance **instances; /* oldest first, with room for the reserved ones */
    Claim *claims;        /* one for each of those */
    size_t count, reserved, background;
    size_t examiners; /* of all instances, and until they have freed what they evicted */
    uint64_t evictions;
    EvictionLog eviction_log;
};

Registry *registry_new(const Settings *settings, Storage *storage)
{
    Registry *registry = calloc(1, sizeof *registry);
    if (!registry)
        return NULL;
    registry->settings = settings;
    registry->storage = storage;
    pthread_mutex_init(&registry->lock, NULL);
    pthread_cond_init(&registry->background_ended, NULL);
    pthread_cond_init(&registry->examined, NULL);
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
    pthread_cond_destroy(&registry->examined);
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

static bool is_pinned(const Instance *instance, const SourceStatus *status)
{
    return !state_is_final(status->state) || instance->cannot_be_kept;
}

static bool is_in_use(const Instance *instance)
{
    return instance->references > 1 + instance->examiners;
}

static size_t index_of(const Registry *registry, const Instance *instance)
{
    size_t index = 0;
    while (index < registry->count && registry->instances[index] != instance)
        index++;
    return index;
}

/* Places and aliases */

static bool check_alias(const Claim *claim, const Instance *holder, const SourceStatus *status,
                        Error *error)
{
    if (!claim->alias || strcmp(holder->id, claim->alias) != 0 || status->state == STATE_FAILED)
        return true;
    bool is_same =
        holder->origin == claim->origin || (claim->path && strcmp(claim->path, status->path) == 0);
    if ((is_same || claim->replace) && !is_pinned(holder, status))
        return true;
    char what[512];
    instance_describe(holder, what, sizeof what);
    if (!is_pinned(holder, status))
        return fail(error, ERROR_ALIAS_IN_USE,
                    "the alias \"%s\" names another capture, %s, which another agent may be using. "
                    "Choose another alias, or pass replace=true",
                    claim->alias, what);
    return fail(error, ERROR_ALIAS_IN_USE,
                "the alias \"%s\" names %s, which is %s and so is never replaced. Choose another "
                "alias, or call unload_capture on it",
                claim->alias, what,
                holder->cannot_be_kept ? "only in memory" : instance_state_name(status->state));
}

static bool check_room(Registry *registry, const Claim *claim, Error *error)
{
    for (const Claim *other = registry->claims; other; other = other->next)
        if (claim->alias && other->alias && strcmp(claim->alias, other->alias) == 0 &&
            claim->origin != other->origin)
            return fail(error, ERROR_ALIAS_IN_USE,
                        "another call is opening a capture under the alias \"%s\". Choose another",
                        claim->alias);
    size_t pinned = registry->reserved;
    for (size_t i = 0; i < registry->count; i++) {
        SourceStatus status;
        instance_status(registry->instances[i], &status);
        if (!check_alias(claim, registry->instances[i], &status, error))
            return false;
        pinned += is_pinned(registry->instances[i], &status);
    }
    return pinned < (size_t)registry->settings->max_instances ||
           fail(error, ERROR_AT_CAPACITY,
                "all %zu places (TRACY_MCP_MAX_INSTANCES) hold instances that are connected, "
                "loading, or only in memory for want of disk space, and those are never evicted. "
                "Call stop_capture, save_trace or unload_capture on one; list_instances shows them",
                (size_t)registry->settings->max_instances);
}

bool registry_reserve(Registry *registry, Claim *claim, Error *error)
{
    pthread_mutex_lock(&registry->lock);
    bool done = check_room(registry, claim, error);
    if (done) {
        Instance **grown = reallocarray(
            registry->instances, registry->count + registry->reserved + 1, sizeof(Instance *));
        done = grown || fail_memory(error, NULL);
        registry->instances = grown ? grown : registry->instances;
    }
    if (done) {
        registry->reserved++;
        claim->next = registry->claims;
        registry->claims = claim;
    }
    pthread_mutex_unlock(&registry->lock);
    return done;
}

static void drop_claim(Registry *registry, const Claim *claim)
{
    Claim **link = &registry->claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    registry->reserved--;
}

void registry_unreserve(Registry *registry, Claim *claim)
{
    pthread_mutex_lock(&registry->lock);
    drop_claim(registry, claim);
    pthread_mutex_unlock(&registry->lock);
}

void registry_add(Registry *registry, Claim *claim, Instance *instance)
{
    pthread_mutex_lock(&registry->lock);
    drop_claim(registry, claim);
    instance->origin = claim->origin;
    registry->instances[registry->count++] = instance_retain(instance);
    pthread_mutex_unlock(&registry->lock);
}

/* Eviction */

typedef struct {
    Instance *instance; /* NULL if none has to go */
    GoneReason reason;
} Victim;

/* Runs under the lock. `mine` is the instance that this thread has just examined, or NULL. */
typedef Victim Chooser(Registry *registry, const Instance *mine, const void *context);

static void end_examination(Registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->examiners--;
    pthread_cond_broadcast(&registry->examined);
    pthread_mutex_unlock(&registry->lock);
}

/* Returns whether other threads were evicting, and have finished. */
static bool await_others_evictions(Registry *registry)
{
    int64_t deadline = clock_now() + WAIT_FOR_OTHERS_EVICTION;
    pthread_mutex_lock(&registry->lock);
    bool any = registry->examiners > 0;
    while (registry->examiners && clock_wait(&registry->examined, &registry->lock, deadline)) {
    }
    bool finished = any && !registry->examiners;
    pthread_mutex_unlock(&registry->lock);
    return finished;
}

/* The lock is given up while the victim's copy is looked for or written. Meanwhile the victim may
 * be used or taken out, so it goes only if it is chosen again. Returns whether one went. */
static bool evict_one(Registry *registry, Chooser *choose, const void *context)
{
    Instance *examined = NULL;
    bool is_safe = false;
    Copy copy;
    for (;;) {
        pthread_mutex_lock(&registry->lock);
        Victim victim = choose(registry, examined, context);
        if (examined)
            examined->examiners--;
        bool goes = is_safe && victim.instance == examined;
        bool has_data = goes && instance_state(examined) != STATE_FAILED;
        if (has_data) {
            eviction_log_add(&registry->eviction_log, examined->id, victim.reason, &copy);
            registry->evictions++;
        }
        if (goes) {
            take_out(registry, index_of(registry, examined));
        } else if (victim.instance) {
            instance_retain(victim.instance)->examiners++;
            registry->examiners++;
        }
        pthread_mutex_unlock(&registry->lock);

        if (has_data)
            eviction_write_log_line(examined->id, victim.reason, &copy);
        instance_release(examined);
        if (goes)
            instance_release(victim.instance);
        if (examined)
            end_examination(registry);
        if (goes || !victim.instance)
            return goes;
        Error unused;
        examined = victim.instance;
        is_safe = custody_secure(registry->storage, examined, &copy, &unused);
    }
}

/* Whether another thread is at work on its eviction, and may be held up by the disk. */
static bool is_leaving(const Instance *instance, const Instance *mine)
{
    return instance->examiners > (instance == mine);
}

static Instance *find_replaced(Registry *registry, const Instance *mine)
{
    for (size_t older = 0; older < registry->count; older++) {
        Instance *instance = registry->instances[older];
        for (size_t newer = older + 1; newer < registry->count; newer++) {
            if (!registry->instances[newer]->settled ||
                strcmp(instance->id, registry->instances[newer]->id) != 0)
                continue;
            /* One that is pinned stays, hidden by the newer one, until it no longer is. */
            SourceStatus status;
            instance_status(instance, &status);
            if (!is_pinned(instance, &status) && !is_leaving(instance, mine))
                return instance;
        }
    }
    return NULL;
}

static Instance *less_recently_used(Instance *so_far, Instance *other)
{
    return !so_far || other->last_used < so_far->last_used ? other : so_far;
}

static Victim choose_for_newcomers(Registry *registry, const Instance *mine, const void *unused)
{
    (void)unused;
    size_t staying = 0;
    Instance *oldest = NULL;
    for (size_t i = 0; i < registry->count; i++) {
        Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        if (!instance->settled && status.state != STATE_LOADING && status.state != STATE_FAILED) {
            instance->settled = true;
            instance_touch(instance);
        }
        if (!instance->settled || is_leaving(instance, mine))
            continue;
        staying++;
        /* The newest stays even if the others turn out to be pinned: its caller is waiting. */
        if (!is_pinned(instance, &status) && i + 1 < registry->count)
            oldest = less_recently_used(oldest, instance);
    }
    Instance *replaced = find_replaced(registry, mine);
    if (replaced)
        return (Victim){replaced, GONE_REPLACED};
    return (Victim){staying > (size_t)registry->settings->max_instances ? oldest : NULL,
                    GONE_CAPACITY};
}

void registry_settle(Registry *registry)
{
    while (evict_one(registry, choose_for_newcomers, NULL)) {
    }
    /* The caller reports what made room, which another thread may be just about to take out. */
    await_others_evictions(registry);
}

typedef struct {
    size_t bytes;
    bool only_ended;
    size_t *evictable_bytes; /* in use or not */
} Need;

/* Captures that fill the memory together all end and stay. Otherwise the first to be refused would
 * be evicted at once, before its caller had seen it end, to give another flood a moment more. */
static bool has_just_hit_limit(const Instance *instance, const SourceStatus *status)
{
    return status->end_reason == END_MEMORY_LIMIT && instance->last_used < status->ended_at &&
           clock_now() - status->ended_at < GRACE_AT_MEMORY_LIMIT;
}

static size_t bytes_freed_by(const Instance *instance, const SourceStatus *status, bool only_ended)
{
    if (!instance->settled || is_pinned(instance, status) ||
        (only_ended && has_just_hit_limit(instance, status)))
        return 0;
    return instance_bytes_to_free(status, only_ended);
}

/* One that is leaving is chosen too, since the allocation has to wait for its memory. */
static Victim choose_for_memory(Registry *registry, const Instance *mine, const void *context)
{
    (void)mine;
    const Need *need = context;
    size_t idle_bytes = *need->evictable_bytes = 0;
    Instance *oldest = NULL;
    for (size_t i = 0; i < registry->count; i++) {
        Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        size_t bytes = bytes_freed_by(instance, &status, need->only_ended);
        *need->evictable_bytes += bytes;
        if (!bytes || is_in_use(instance))
            continue;
        idle_bytes += bytes;
        oldest = less_recently_used(oldest, instance);
    }
    return (Victim){idle_bytes >= need->bytes ? oldest : NULL, GONE_MEMORY};
}

Relief registry_free_memory(Registry *registry, size_t needed, bool only_ended)
{
    size_t evictable;
    if (evict_one(registry, choose_for_memory, &(Need){needed, only_ended, &evictable}) ||
        await_others_evictions(registry))
        return RELIEF_DONE;
    return evictable >= needed ? RELIEF_IN_USE : RELIEF_NONE;
}

int64_t registry_expiry(const Registry *registry, const Instance *instance,
                        const SourceStatus *status)
{
    bool ended = status->state == STATE_ENDED;
    double ttl_s =
        ended ? registry->settings->disconnected_ttl_s : registry->settings->file_idle_ttl_s;
    if (is_pinned(instance, status))
        return INT64_MAX;
    int64_t since = instance->last_used;
    return (ended && status->ended_at > since ? status->ended_at : since) + seconds_to_ns(ttl_s);
}

static Victim choose_expired(Registry *registry, const Instance *mine, const void *now)
{
    for (size_t i = 0; i < registry->count; i++) {
        Instance *instance = registry->instances[i];
        SourceStatus status;
        instance_status(instance, &status);
        bool just_loaded = !instance->settled && status.state != STATE_FAILED;
        if (!is_in_use(instance) && !is_leaving(instance, mine) && !just_loaded &&
            registry_expiry(registry, instance, &status) <= *(const int64_t *)now)
            return (Victim){instance,
                            status.state == STATE_ENDED ? GONE_DISCONNECTED_IDLE : GONE_FILE_IDLE};
    }
    return (Victim){0};
}

void registry_expire(Registry *registry, int64_t now)
{
    while (evict_one(registry, choose_expired, &now)) {
    }
}

static bool remove_instance(Registry *registry, Instance *instance, const Copy *remains)
{
    pthread_mutex_lock(&registry->lock);
    size_t index = index_of(registry, instance);
    Instance *removed = index < registry->count ? take_out(registry, index) : NULL;
    bool is_noted = removed && remains && instance_state(instance) != STATE_FAILED;
    if (is_noted)
        eviction_log_add(&registry->eviction_log, instance->id, GONE_UNLOADED, remains);
    pthread_mutex_unlock(&registry->lock);
    instance_release(removed);
    return is_noted;
}

void registry_unload(Registry *registry, Instance *instance, const Copy *copy)
{
    if (remove_instance(registry, instance, copy))
        eviction_write_log_line(instance->id, GONE_UNLOADED, copy);
}

void registry_withdraw(Registry *registry, Instance *instance)
{
    remove_instance(registry, instance, NULL);
}

/* Finding */

static void explain_unknown(const Registry *registry, const char *id, Error *error)
{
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
    Eviction eviction;
    pthread_mutex_lock(&registry->lock);
    /* The newest of that name counts, but a failed load hides nothing. */
    for (size_t i = 0; i < registry->count; i++)
        if (strcmp(registry->instances[i]->id, id) == 0 &&
            (!found || instance_state(registry->instances[i]) != STATE_FAILED))
            found = registry->instances[i];
    bool went = !found && eviction_log_find(&registry->eviction_log, id, &eviction);
    if (found)
        instance_retain(found);
    else if (!went)
        explain_unknown(registry, id, error);
    pthread_mutex_unlock(&registry->lock);
    if (went)
        eviction_explain(&eviction, error);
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
        counts->only_copies += registry->instances[i]->lacks_copy;
        counts->unkeepable += registry->instances[i]->cannot_be_kept;
        counts->loading += status.state == STATE_LOADING;
    }
    pthread_mutex_unlock(&registry->lock);
    return true;
}
