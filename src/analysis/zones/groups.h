/* Statistics of the zones in a scope, grouped by any keys. Results are in the scope's budget. No
 * locking. */
#ifndef ANALYSIS_ZONES_GROUPS_H
#define ANALYSIS_ZONES_GROUPS_H

#include "analysis/zones/keys.h"
#include "analysis/zones/pick.h"

/* Greatest first, except that SORT_KEYS ascends as in zone_keys_compare. That also breaks ties. */
typedef enum {
    SORT_SELF,
    SORT_TOTAL,
    SORT_COUNT,
    SORT_MEAN,
    SORT_MAX,
    SORT_P50,
    SORT_P90,
    SORT_P99,
    SORT_KEYS,
    SORT_NOTHING
} ZoneSort;

#define ZONE_SORT_CHOICES "self|total|count|mean|max|p50|p90|p99|name"

/* Only zones whose ZONE_ column lies from `min` to `max`, which are above ABSENT. */
typedef struct {
    int column;
    int64_t min, max;
} ZoneLimit;

enum { MOST_ZONE_LIMITS = 8 };

typedef struct {
    ZoneLimit items[MOST_ZONE_LIMITS];
    size_t count;
} ZoneLimits;

typedef struct {
    TableKind kind;
    Grouping by;
    const ZonePick *pick; /* NULL for all zones */
    ZoneSort sort;
    size_t most; /* rows; SIZE_MAX for all */
    bool with_percentiles;
    ZoneLimits limits;
} GroupQuery;

typedef struct {
    uint64_t code; /* see keys.h */
    SiteStats stats;
    /* These, min_ns and max_ns are ABSENT if no zone ended. See PERCENTILE_ERROR. */
    int64_t mean_ns, p50_ns, p90_ns, p99_ns;
} ZoneGroup;

/* In the order of replies: count, open_count, total, self, the two non-reentrant figures, min, max,
 * mean and the percentiles. */
enum { ZONE_GROUP_FIGURES = 12 };
void zone_group_figures(const ZoneGroup *group, int64_t figures[ZONE_GROUP_FIGURES]);

typedef struct {
    ZoneKeys keys;
    VEC(ZoneGroup) rows; /* the first `most` */
    size_t group_count;
    SiteStats all; /* the totals of every group */
} ZoneGroups;

/* All the CPU zones of a trace cost no scan if their sites decide their groups. */
bool zone_groups(const Scope *whole, const GroupQuery *query, ZoneGroups *groups);

#endif
