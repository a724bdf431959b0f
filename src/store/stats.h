/* Totals and a histogram of durations for each site. A trace keeps one set up to date as zones
 * arrive, and an analysis fills its own for a part of the trace. No locking. */
#ifndef STORE_STATS_H
#define STORE_STATS_H

#include "base/vec.h"

/* Each octave, or doubling of the duration, is cut into 32 buckets, and a percentile is its
 * bucket's middle: off by at most 1/64 of its value, and exact below 64 ns. */
enum { BUCKET_BITS = 5, OCTAVE_BUCKETS = 1 << BUCKET_BITS, OCTAVES = 64 - BUCKET_BITS };
#define PERCENTILE_ERROR (1.0 / (2 * OCTAVE_BUCKETS))

typedef struct {
    int64_t count, open_count;
    int64_t total_ns, self_ns;
    int64_t non_reentrant_count, non_reentrant_ns;
    int64_t min_ns, max_ns; /* when count > 0 */
    /* 0 while all durations are equal, since no histogram is needed then. Otherwise 1 + a place in
     * `buckets`, where each octave has one item: the distance to its counters, or 0 for none. */
    size_t histogram;
} SiteStats;

/* Counters have 32 bits, which halves the size of histograms. Each time that one wraps around, its
 * place in `buckets` is listed here. That is enough for 2^38 zones. */
typedef struct {
    size_t count, places[64];
} CounterWraps;

typedef struct {
    VEC(SiteStats) sites; /* extended by the owner */
    VEC(uint32_t) buckets;
    CounterWraps wraps;
} ZoneStats;

/* Adds a finished zone; `dur` is not negative. When out of memory, adds nothing. */
bool zone_stats_add(Budget *budget, ZoneStats *stats, size_t index, int64_t dur, int64_t self,
                    bool reentrant);

/* A `dur` is ABSENT for an open zone, and `reentrant` is 0 or 1. */
typedef struct {
    const int64_t *site, *dur, *self, *reentrant;
} ZoneColumns;

/* Faster than one by one. Returns how many it added, which is fewer when out of memory. */
size_t zone_stats_add_many(Budget *budget, ZoneStats *stats, ZoneColumns zones, size_t count);

/* Both leave histograms as they are, so percentiles no longer hold after them. */
void zone_stats_add_totals(ZoneStats *stats, ZoneColumns zones, size_t count);
void site_stats_add(SiteStats *site, const SiteStats *more);

/* Adds one site of another set to a site of this one. */
bool zone_stats_merge(Budget *budget, ZoneStats *stats, size_t index, const ZoneStats *source,
                      size_t source_index);
/* Appends all sites of another set. */
bool zone_stats_append(Budget *budget, ZoneStats *stats, const ZoneStats *source);

/* The nearest-rank percentile, for a `fraction` from 0 to 1, of a site with count > 0. */
int64_t zone_stats_percentile(const ZoneStats *stats, size_t index, double fraction);

void zone_stats_free(ZoneStats *stats);

#endif
