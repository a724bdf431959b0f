/* Statistics of the zones in a scope, one row for each source location. No locking. */
#ifndef ANALYSIS_ZONES_STATS_H
#define ANALYSIS_ZONES_STATS_H

#include "analysis/zones/groups.h"

typedef struct {
    uint32_t site; /* the first with this name, function, file and line */
    SiteStats stats;
    int64_t mean_ns, p50_ns, p90_ns, p99_ns; /* when stats.count > 0; see PERCENTILE_ERROR */
} ZoneRow;

typedef VEC(ZoneRow) ZoneRows;

/* Fills `rows`, in order of site, for the locations that have a zone in the scope. `kind` is
 * TABLE_ZONES or TABLE_GPU_ZONES. `sites` picks some by index, or is NULL for all. A GPU zone
 * belongs to the thread that issued it and the time at which it did, and lasts as long as the GPU
 * took. The CPU zones of a whole trace cost no scan. */
bool zone_rows(const Scope *scope, TableKind kind, const bool *sites, ZoneRows *rows);

/* Greatest first, but names in ascending order. */
void zone_rows_sort(const Trace *trace, ZoneRows *rows, ZoneSort sort);

#endif
