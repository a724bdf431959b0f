/* The instances of a service, and the rules by which they go: the cap on their number, the two
 * idle times, and pressure on memory. One that is connected or loading never goes by itself, and
 * any other only once custody.h has made sure of another copy.
 *
 * Thread-safe. Under its lock no file is touched, and nothing is allocated from a budget or
 * destroyed. Every Instance that it returns is a reference for the caller to release. */
#ifndef SERVICE_REGISTRY_H
#define SERVICE_REGISTRY_H

#include "service/eviction_log.h"
#include "service/settings.h"
#include "state/storage.h"

typedef struct Registry Registry;

/* `storage` may be NULL: an only copy then stays in memory. */
Registry *registry_new(const Settings *settings, Storage *storage);
/* Releases every instance, and waits for background work. */
void registry_free(Registry *registry);

/* A request for a place and a name. The caller fills in the first two fields, and the code that
 * opens the instance the next two. */
typedef struct Claim {
    const char *alias; /* or NULL */
    bool replace;      /* the alias may be taken from another capture */
    uint64_t origin;  /* a digest of the file, target or members; the same origin always replaces */
    const char *path; /* so does the file that an instance is recorded in; may be NULL */
    struct Claim *next;
} Claim;

/* Holds a place and the alias for a new instance, before a connection is spent on it. The claim
 * must last until registry_add, or else registry_unreserve. registry_settle follows an add. */
bool registry_reserve(Registry *registry, Claim *claim, Error *error);
void registry_unreserve(Registry *registry, Claim *claim);
void registry_add(Registry *registry, Claim *claim, Instance *instance);

/* Evicts to make room for the instances that have finished loading. Waiting until then means that
 * a load which fails costs no other instance its place. */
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

/* Takes it out on a caller's request. `copy` is what remains of it on disk, and may be empty. */
void registry_unload(Registry *registry, Instance *instance, const Copy *copy);
/* Takes out one that failed to load, and leaves no record of it. */
void registry_withdraw(Registry *registry, Instance *instance);

/* When, by clock_now, it will have been idle too long; INT64_MAX for never. */
int64_t registry_expiry(const Registry *registry, const Instance *instance,
                        const SourceStatus *status);
void registry_expire(Registry *registry, int64_t now);

typedef enum { RELIEF_NONE, RELIEF_DONE, RELIEF_IN_USE /* it would, if they were idle */ } Relief;

/* Evicts the least recently used idle instance, unless all of them together hold less than
 * `needed` bytes. With `only_ended` it looks only at ended captures. */
Relief registry_free_memory(Registry *registry, size_t needed, bool only_ended);

/* The number of the latest eviction, and the first that is remembered after a given one. */
uint64_t registry_last_eviction(Registry *registry);
bool registry_eviction_after(Registry *registry, uint64_t number, Eviction *eviction);

/* Brackets a detached thread that uses the registry. */
void registry_enter_background(Registry *registry);
void registry_leave_background(Registry *registry);

typedef struct {
    size_t instances, connected, loading;
    size_t only_copies, unkeepable; /* of the former, those that could not be written */
    uint64_t evictions;
} RegistryCounts;

/* Gives up if the lock cannot be had for `patience_ns`. */
bool registry_count(Registry *registry, int64_t patience_ns, RegistryCounts *counts);

#endif
