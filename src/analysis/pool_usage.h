/* The bytes in use in a memory pool over time, from a replay of its allocations and frees. Of those
 * at one time the frees come first, except that none precedes its own allocation. It takes linear
 * time, and memory only for the frees that are pending. Read-only on the trace. */
#ifndef ANALYSIS_POOL_USAGE_H
#define ANALYSIS_POOL_USAGE_H

#include "analysis/scope.h"

typedef struct {
    int64_t ts, bytes;
} Usage;

enum { USAGES_AT_ONCE = 2 * CHUNK_ROWS };

/* Gets the use after each of up to USAGES_AT_ONCE events in the scope's range, in order of time. */
typedef void UsageVisit(void *context, const Usage *usages, size_t count);

typedef enum {
    USAGE_OF_POOL, /* all that is in use, also what was allocated before the scope's range */
    USAGE_OF_SCOPE /* only what was allocated in the scope's range, by its threads */
} UsageKind;

bool usage_replay(const Scope *scope, const Table *allocations, UsageKind kind, UsageVisit *visit,
                  void *context);

#endif
