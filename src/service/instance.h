/* An instance: a name for a source of traces, which is a file, a live capture or a group.
 * Instances are shared by counting references, so one in use outlives its eviction. */
#ifndef SERVICE_INSTANCE_H
#define SERVICE_INSTANCE_H

#include "store/trace.h"

enum { INSTANCE_ID_SIZE = 128 };

typedef enum {
    STATE_LOADING,
    STATE_LOADED,
    STATE_WAITING,
    STATE_RECORDING,
    STATE_ENDED,
    STATE_FAILED
} InstanceState;

typedef struct {
    InstanceState state;
    EndReason end_reason;
    int64_t ended_at; /* by clock_now, once ENDED */
    size_t memory_bytes;
    bool only_in_memory; /* eviction would lose data */
    char path[PATH_MAX]; /* what load_capture takes to bring it back; or empty */
} SourceStatus;

/* All of these may be called from any thread. */
typedef struct {
    const char *name;
    /* Called under the registry's lock: quick, and allocates from no budget. Gets a zeroed status.
     */
    void (*status)(void *source, SourceStatus *status);
    /* A reference to the data so far, or NULL. */
    Trace *(*snapshot)(void *source, Budget *parent, Error *error);
    /* Only asks. Ends a capture and keeps its data, or cancels a load. */
    void (*stop)(void *source);
    /* Returns whether it has loaded, failed or ended by `deadline`, a clock_now time. */
    bool (*wait)(void *source, int64_t deadline);
    /* May run inside another's allocation, so it allocates nothing once the source has ended. */
    void (*destroy)(void *source);
    /* Optional. Releases a source that waits for its start trigger. */
    void (*start)(void *source);
    /* Optional, with the rules of `status`. Whether it is connected to that target. */
    bool (*records)(void *source, const char *address, uint16_t port);
} SourceKind;

typedef struct Instance {
    char id[INSTANCE_ID_SIZE];
    const SourceKind *kind;
    void *source;
    atomic_size_t references;
    _Atomic int64_t last_used;  /* by clock_now */
    struct CacheJob *cache_job; /* the sweeper's: see live_instance_cache */
    bool settled;               /* the registry's: room has been made for it */
} Instance;

/* Takes over the source, even on failure. */
Instance *instance_new(const char *id, const SourceKind *kind, void *source, Error *error);
Instance *instance_retain(Instance *instance);
void instance_release(Instance *instance); /* accepts NULL */

void instance_status(const Instance *instance, SourceStatus *status);
InstanceState instance_state(const Instance *instance);
void instance_touch(Instance *instance);

/* Makes an id such as game@3fa2c1, in which the suffix comes from `distinction`. */
void instance_make_id(char id[INSTANCE_ID_SIZE], const char *name, const void *distinction,
                      size_t size);

const char *instance_state_name(InstanceState state);

static inline bool state_is_connected(InstanceState state)
{
    return state == STATE_WAITING || state == STATE_RECORDING;
}

#endif
