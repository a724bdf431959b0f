/* The memory of which instances went, when and why, so that a late call can be told. Part of the
 * registry, whose lock guards it. A zeroed one is empty. */
#ifndef SERVICE_EVICTION_LOG_H
#define SERVICE_EVICTION_LOG_H

#include "service/instance.h"

typedef enum {
    GONE_CAPACITY,
    GONE_MEMORY,
    GONE_REPLACED,
    GONE_FILE_IDLE,
    GONE_DISCONNECTED_IDLE,
    GONE_UNLOADED
} GoneReason;

typedef struct {
    uint64_t number; /* from 1, in order */
    int64_t wall;
    GoneReason reason;
    char id[INSTANCE_ID_SIZE];
    char path[PATH_MAX]; /* last, because a stored departure ends where its path does */
} Eviction;

enum { REMEMBERED_EVICTIONS = 1024 };

typedef struct {
    void *latest[REMEMBERED_EVICTIONS];
    uint64_t count;
} EvictionLog;

void eviction_log_add(EvictionLog *evictions, const char *id, GoneReason reason, const char *path);
/* The first remembered one after `number`, and the latest for an id. */
bool eviction_log_after(const EvictionLog *evictions, uint64_t number, Eviction *eviction);
bool eviction_log_find(const EvictionLog *evictions, const char *id, Eviction *eviction);
void eviction_log_free(EvictionLog *evictions);

const char *gone_reason_name(GoneReason reason);

/* The error for a call on an instance that went. */
void eviction_explain(const Eviction *eviction, Error *error);
/* Ends such an error with the way to get the capture back from `path`, if there is one. */
void explain_way_back(const char *id, const char *path, Error *error);

#endif
