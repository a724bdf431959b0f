/* Visits every zone in a scope, a span of one track at a time, on several cores when there are
 * many. Each worker has a state of its own, so visitors need no lock.
 *
 * A zone is in the scope if it begins in the range. For a GPU zone that is its start on the GPU,
 * and the thread that counts is the one that launched it. */
#ifndef ANALYSIS_ZONES_SCAN_H
#define ANALYSIS_ZONES_SCAN_H

#include "analysis/scope.h"
#include "analysis/zones/track.h"

enum { MAX_SCAN_WORKERS = 8 };

/* Returns false when out of memory. */
typedef bool ZoneVisit(void *state, const Track *track, Span span);

/* How many workers the scope is worth: from 1 to MAX_SCAN_WORKERS. */
size_t zone_scan_workers(const Scope *scope, TableKind kind);

/* `states` is an array of `workers` items. A worker sees what it gets of each track in order. */
bool zone_scan(const Scope *scope, TableKind kind, ZoneVisit *visit, void *states,
               size_t state_size, size_t workers);

/* For visitors that follow the nesting. A worker's spans can have gaps between them, in which the
 * ancestors of the next span may lie. A zeroed ScanGap is ready for the first span. */
typedef struct {
    const Table *zones;
    uint64_t next_row;
    bool is_new_track;       /* so nothing seen before encloses this span */
    VEC(uint64_t) ancestors; /* of the span's first zone, those not yet seen; innermost first */
} ScanGap;

/* Call it for every span. Returns false when out of memory. */
bool scan_gap_before(Budget *budget, ScanGap *gap, const Track *track, Span span);

/* A value for each depth, about the zone at that depth that encloses the one at hand. */
typedef struct {
    ScanGap gap;
    VEC(int64_t) by_depth; /* 0 where a window has dropped that zone */
} Enclosing;

/* Finds the gap, and makes room for the span's depths and one more. The caller then enters the
 * gap's ancestors and the span's zones. Returns false when out of memory. */
bool enclosing_prepare(Budget *budget, Enclosing *enclosing, const Track *track, Span span);

#endif
