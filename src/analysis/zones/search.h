/* Finds single zones by name, text or duration, and sums up the children of one. Results are in the
 * scope's budget. No locking. */
#ifndef ANALYSIS_ZONES_SEARCH_H
#define ANALYSIS_ZONES_SEARCH_H

#include "analysis/scope.h"
#include "analysis/zones/track.h"

typedef enum { FIND_SLOWEST, FIND_MOST_SELF, FIND_FIRST, FIND_LAST } FindOrder;
#define FIND_ORDER_CHOICES "slowest|self|first|last"

typedef struct {
    const char *name;   /* of the site or given at run time, as in pick.h; NULL for any */
    const char *text;   /* a part of the zone's text, in any case; NULL for any */
    int64_t min_dur_ns; /* above 0, it leaves out the zones that never ended */
    FindOrder order;    /* by duration, zones that never ended come last */
    uint64_t most;
    TableKind kind;
} ZoneSearch;

typedef struct {
    int64_t rank; /* greater is earlier in the order */
    size_t track; /* of the search's kind */
    uint64_t row;
} FoundZone;

typedef struct {
    VEC(FoundZone) zones; /* in order */
    uint64_t matches;     /* with those past `most` */
} FoundZones;

/* A name that no zone in the trace has is an error. */
bool zones_find(const Scope *scope, const ZoneSearch *search, FoundZones *found);

/* The direct children of a zone that share a source location. */
typedef struct {
    const char *name;
    int64_t count, total_ns; /* `count` includes those that never ended */
    int64_t max_ns;          /* ABSENT if none ended */
    uint64_t slowest_row;
} ChildGroup;

typedef VEC(ChildGroup) ChildGroups;

/* Greatest total first. The scope's filter is not used. */
bool track_children(const Scope *scope, const Track *track, uint64_t row, ChildGroups *groups);

#endif
