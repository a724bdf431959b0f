#include "service/instance.h"

#include "base/clock.h"
#include "base/text.h"
#include "state/cache.h"

#include <stdio.h>
#include <xxhash.h>

Instance *instance_new(const char *id, const SourceKind *kind, void *source, Error *error)
{
    Instance *instance = calloc(1, sizeof *instance);
    if (!instance) {
        kind->destroy(source);
        budget_explain(NULL, error);
        return NULL;
    }
    text_copy(instance->id, sizeof instance->id, id);
    instance->kind = kind;
    instance->source = source;
    atomic_init(&instance->references, 1);
    pthread_mutex_init(&instance->keeping, NULL);
    pthread_mutex_init(&instance->copy_lock, NULL);
    instance_touch(instance);
    return instance;
}

Instance *instance_retain(Instance *instance)
{
    atomic_fetch_add(&instance->references, 1);
    return instance;
}

void instance_release(Instance *instance)
{
    if (!instance || atomic_fetch_sub(&instance->references, 1) != 1)
        return;
    cache_job_end(instance->cache_job);
    instance->kind->destroy(instance->source);
    pthread_mutex_destroy(&instance->keeping);
    pthread_mutex_destroy(&instance->copy_lock);
    free(instance);
    mem_trim();
}

void instance_status(const Instance *instance, SourceStatus *status)
{
    memset(status, 0, offsetof(SourceStatus, path) + 1);
    instance->kind->status(instance->source, status);
}

InstanceState instance_state(const Instance *instance)
{
    SourceStatus status;
    instance_status(instance, &status);
    return status.state;
}

void instance_touch(Instance *instance)
{
    instance->last_used = clock_now();
}

bool instance_awaits_start(const Instance *instance)
{
    return instance->kind->awaits_start ? instance->kind->awaits_start(instance->source)
                                        : instance_state(instance) == STATE_WAITING;
}

void instance_describe(const Instance *instance, char *text, size_t capacity)
{
    if (instance->kind->describe) {
        instance->kind->describe(instance->source, text, capacity);
        return;
    }
    SourceStatus status;
    instance_status(instance, &status);
    text_copy(text, capacity, status.path);
}

void instance_make_id(char id[INSTANCE_ID_SIZE], const char *name, const void *distinction,
                      size_t size)
{
    char printable[48];
    text_printable(printable, sizeof printable, name);
    snprintf(id, INSTANCE_ID_SIZE, "%s@%06x", printable,
             (unsigned)(XXH3_64bits(distinction, size) & 0xffffff));
}

const char *instance_state_name(InstanceState state)
{
    static const char *const names[] = {"loading",   "loaded", "waiting",
                                        "recording", "ended",  "failed"};
    return names[state];
}
