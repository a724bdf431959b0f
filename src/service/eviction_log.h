/* The latest evictions: which instance went, when, why and where to, so that a later call on it can
 * be told. The registry's lock guards the log, and a zeroed one is empty. */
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
    Copy copy; /* last, because the log stores an eviction only up to the end of its path */
} Eviction;

enum { REMEMBERED_EVICTIONS = 1024 };

typedef struct {
    void *latest[REMEMBERED_EVICTIONS];
    uint64_t count;
} EvictionLog;

void eviction_log_add(EvictionLog *evictions, const char *id, GoneReason reason, const Copy *copy);
/* The first remembered one after `number`, and the latest for an id. */
bool eviction_log_after(const EvictionLog *evictions, uint64_t number, Eviction *eviction);
bool eviction_log_find(const EvictionLog *evictions, const char *id, Eviction *eviction);
void eviction_log_free(EvictionLog *evictions);

const char *gone_reason_name(GoneReason reason);

/* The rest touch the disk, so they are called without the lock. */

void eviction_write_log_line(const char *id, GoneReason reason, const Copy *copy);
/* The error for a call on an instance that went. */
void eviction_explain(const Eviction *eviction, Error *error);
/* Ends such an error with the way to get the capture back, if `copy` still holds it. */
void explain_way_back(const char *id, const Copy *copy, Error *error);

#endif
