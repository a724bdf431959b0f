/* Visits every zone in a scope, a span at a time, on several cores when there are many. Each worker
 * has a state of its own, so visitors need no lock. */
#ifndef ANALYSIS_ZONES_SCAN_H
#define ANALYSIS_ZONES_SCAN_H

#include "analysis/scope.h"

enum { MAX_SCAN_WORKERS = 8 };

/* Returns false when out of memory. */
typedef bool ZoneVisit(void *state, size_t thread, const Table *zones, Span span);

/* How many workers the scope is worth: from 1 to MAX_SCAN_WORKERS. */
size_t zone_scan_workers(const Scope *scope);

/* `states` is an array of `workers` items. A worker sees what it gets of each thread's zones in
 * order. */
bool zone_scan(const Scope *scope, ZoneVisit *visit, void *states, size_t state_size,
               size_t workers);

#endif
