/* The instances of a service, and the rules by which they go: the cap on their number, the two
 * idle times, and pressure on memory. One that is connected or loading, or whose data is only in
 * memory, never goes by itself.
 *
 * Thread-safe. Nothing is allocated from a budget or destroyed under its lock. Every Instance that
 * it returns is a reference for the caller to release. */
#ifndef SERVICE_REGISTRY_H
#define SERVICE_REGISTRY_H

#include "service/eviction_log.h"
#include "service/settings.h"

typedef struct Registry Registry;

Registry *registry_new(const Settings *settings);
/* Releases every instance, and waits for background work. */
void registry_free(Registry *registry);

/* Holds a place for a new instance, before a connection is spent on it. `alias` may be NULL.
 * Follow it with registry_add, or else registry_unreserve. */
bool registry_reserve(Registry *registry, const char *alias, Error *error);
void registry_unreserve(Registry *registry);
void registry_add(Registry *registry, Instance *instance);

/* Makes room for the instances that have finished loading: until then nothing goes for them. */
void registry_settle(Registry *registry);

/* The error says what became of the instance, or suggests near names. */
Instance *registry_find(Registry *registry, const char *id, Error *error);
/* The first for which `matches` holds, or NULL. It is called under the lock. */
Instance *registry_search(Registry *registry, bool (*matches)(const Instance *, const void *),
                          const void *context);
/* The instance that is connected to a target, or NULL. */
Instance *registry_find_recorder(Registry *registry, const char *address, uint16_t port);

typedef struct {
    Instance **items;
    size_t count;
} InstanceList;

bool registry_list(Registry *registry, InstanceList *list);
void instance_list_release(InstanceList *list);

/* Takes it out, if it is still in: the first as unloaded, the second as if it had never been. */
void registry_unload(Registry *registry, Instance *instance);
void registry_withdraw(Registry *registry, Instance *instance);

/* When, by clock_now, it will have been idle too long; INT64_MAX for never. */
int64_t registry_expiry(const Registry *registry, const Instance *instance,
                        const SourceStatus *status);
void registry_expire(Registry *registry, int64_t now);

/* Evicts the least recently used idle instance, unless all of them together hold less than
 * `needed` bytes. Returns whether it did. */
bool registry_free_memory(Registry *registry, size_t needed);

/* The number of the latest departure, and the first that is remembered after a given one. */
uint64_t registry_last_eviction(Registry *registry);
bool registry_eviction_after(Registry *registry, uint64_t number, Eviction *eviction);

/* Brackets a detached thread that uses the registry. */
void registry_enter_background(Registry *registry);
void registry_leave_background(Registry *registry);

typedef struct {
    size_t instances, connected, loading;
    uint64_t evictions;
} RegistryCounts;

/* Gives up if the lock cannot be had for `patience_ns`. */
bool registry_count(Registry *registry, int64_t patience_ns, RegistryCounts *counts);

#endif
