/* An instance: a name for a source of traces, which is a file, a live capture or a group.
 * Instances are shared by counting references, so one in use outlives its eviction. */
#ifndef SERVICE_INSTANCE_H
#define SERVICE_INSTANCE_H

#include "state/copy.h"
#include "store/trace.h"

#include <pthread.h>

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
    size_t memory_bytes, spilled_bytes;
    double progress;     /* of a load, from 0 to 1 */
    bool gives_way;      /* it is loading, and `stop` would cancel that and nothing else */
    int64_t modified_ns; /* of the file that it was loaded from; else 0 */
    bool only_in_memory; /* `path` is known never to have held all of it */
    uint64_t stamp;      /* of `path`; see state/copy.h */
    char path[PATH_MAX]; /* the file that it was loaded from, or is recorded in; or empty */
} SourceStatus;

typedef enum {
    SOURCE_IS_SHARED_FILE = 1 << 0, /* file_source.h applies */
    SOURCE_IS_CAPTURE = 1 << 1,     /* the source is a Capture, and live_source.h applies */
    SOURCE_HAS_MEMBERS = 1 << 2     /* group/group.h applies */
} SourceFlag;

/* All of these may be called from any thread. */
typedef struct {
    const char *name;
    unsigned flags;
    /* Fills in a zeroed status. It is called under the registry's lock, so it is quick, touches no
     * file and allocates from no budget. */
    void (*status)(void *source, SourceStatus *status);
    /* A reference to the data so far, or NULL. */
    Trace *(*snapshot)(void *source, Budget *parent, Error *error);
    /* Ends a capture and keeps its data, or cancels a load. It returns without waiting. */
    void (*stop)(void *source);
    /* Returns whether it has loaded, failed or ended by `deadline`, a clock_now time. */
    bool (*wait)(void *source, int64_t deadline);
    /* An allocation on any thread may evict an instance, and so call this. It therefore allocates
     * nothing once the source has ended. */
    void (*destroy)(void *source);

    /* The rest are optional. */

    /* A few words that tell a caller which capture this is. By default they are its path. */
    void (*describe)(void *source, char *text, size_t capacity);
    /* Releases a source that waits for its start trigger. */
    void (*start)(void *source);
    /* Whether `start` would release anything. By default, whether it is WAITING. */
    bool (*awaits_start)(void *source);
    /* Whether it is connected to that target. It has the rules of `status`. */
    bool (*records)(void *source, const char *address, uint16_t port);
    /* For a source whose `path` only names other files, once it has ended: whether each of those
     * has its data; and writing those that do not, and then `path` anew. See custody.h. */
    bool (*parts_have_copies)(void *source);
    bool (*keep_parts)(void *source, Error *error);
} SourceKind;

typedef struct Instance {
    char id[INSTANCE_ID_SIZE];
    const SourceKind *kind;
    void *source;
    atomic_size_t references;
    _Atomic int64_t last_used; /* by clock_now */
    _Atomic uint64_t noted;    /* a digest of what the catalog was last told of it */

    /* Under the registry's lock. */
    uint64_t origin;  /* see Claim */
    bool settled;     /* it has loaded or connected, and counts against the cap */
    size_t examiners; /* the references of threads that are about to evict it */

    /* For the sweep that has set `is_being_swept`. */
    atomic_bool is_being_swept;
    _Atomic int64_t swept_at;
    struct CacheJob *cache_job; /* see live_instance_cache */

    /* For custody.h. */
    pthread_mutex_t keeping;   /* held while it is written to the state folder */
    pthread_mutex_t copy_lock; /* guards `other_copy` */
    Copy other_copy;           /* where it was kept or saved whole; or empty */
    /* As of the latest look: the source's own file does not hold it, and nor does any other. */
    atomic_bool source_lacks_copy, lacks_copy;
    atomic_bool cannot_be_kept; /* the latest try to write it failed */
} Instance;

/* Takes over the source, even on failure. */
Instance *instance_new(const char *id, const SourceKind *kind, void *source, Error *error);
Instance *instance_retain(Instance *instance);
void instance_release(Instance *instance); /* accepts NULL */

void instance_status(const Instance *instance, SourceStatus *status);
InstanceState instance_state(const Instance *instance);
void instance_touch(Instance *instance);
bool instance_awaits_start(const Instance *instance);
void instance_describe(const Instance *instance, char *text, size_t capacity);

static inline bool instance_has(const Instance *instance, SourceFlag flag)
{
    return instance->kind->flags & flag;
}

/* Makes an id such as game@3fa2c1, in which the suffix comes from `distinction`. */
void instance_make_id(char id[INSTANCE_ID_SIZE], const char *name, const void *distinction,
                      size_t size);

const char *instance_state_name(InstanceState state);

static inline bool state_is_connected(InstanceState state)
{
    return state == STATE_WAITING || state == STATE_RECORDING;
}

/* Whether it has loaded, failed or ended, so that its data no longer changes. */
static inline bool state_is_final(InstanceState state)
{
    return state != STATE_LOADING && !state_is_connected(state);
}

/* What its going would make room for. Room in the spill files counts like memory, since other data
 * can then move there. With `only_ended`, memory counts only if it is that of an ended capture. */
static inline size_t instance_bytes_to_free(const SourceStatus *status, bool only_ended)
{
    return status->spilled_bytes +
           (!only_ended || status->state == STATE_ENDED ? status->memory_bytes : 0);
}

#endif
