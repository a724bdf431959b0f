/* Totals and a histogram of durations for each site. A trace keeps one set up to date as zones
 * arrive, and an analysis fills its own for a part of the trace. No locking. */
#ifndef TRACE_STATS_H
#define TRACE_STATS_H

#include "base/vec.h"

/* Each doubling of the duration is cut into 32 buckets, and a percentile is its bucket's middle:
 * off by at most 1/64 of its value, and exact below 64 ns. */
enum { BUCKET_BITS = 5, OCTAVE_BUCKETS = 1 << BUCKET_BITS, OCTAVES = 64 - BUCKET_BITS };
#define PERCENTILE_ERROR (1.0 / (2 * OCTAVE_BUCKETS))

typedef struct {
    int64_t count, open_count;
    int64_t total_ns, self_ns;
    int64_t non_reentrant_count, non_reentrant_ns;
    int64_t min_ns, max_ns; /* when count > 0 */
    /* 0 while all durations are equal. Else 1 + the place in `buckets` of a directory that gives,
     * for each octave in use, the distance from the directory to its counters. */
    size_t histogram;
} SiteStats;

typedef struct {
    VEC(SiteStats) sites; /* extended by the owner */
    VEC(uint32_t) buckets;
} ZoneStats;

typedef struct {
    unsigned octave, step;
} Bucket;

static inline Bucket bucket_of(int64_t dur)
{
    unsigned octave = 63 - BUCKET_BITS - (unsigned)__builtin_clzll((uint64_t)dur | OCTAVE_BUCKETS);
    unsigned scaled = (unsigned)(dur >> octave);
    return (Bucket){octave + (scaled >> BUCKET_BITS), scaled % OCTAVE_BUCKETS};
}

bool zone_stats_count_slowly(Budget *budget, ZoneStats *stats, SiteStats *site, int64_t dur);

/* Adds a finished zone; `dur` is not negative. When out of memory, adds nothing. */
static inline bool zone_stats_add(Budget *budget, ZoneStats *stats, size_t index, int64_t dur,
                                  int64_t self, bool reentrant)
{
    SiteStats *site = &stats->sites.items[index];
    Bucket bucket = bucket_of(dur);
    uint32_t *directory = site->histogram ? stats->buckets.items + site->histogram - 1 : NULL;
    if (directory && directory[bucket.octave])
        directory[directory[bucket.octave] + bucket.step]++;
    else if (!zone_stats_count_slowly(budget, stats, site, dur))
        return false;
    site->count++;
    site->total_ns += dur;
    site->self_ns += self;
    site->non_reentrant_count += !reentrant;
    site->non_reentrant_ns += reentrant ? 0 : dur;
    site->min_ns = dur < site->min_ns ? dur : site->min_ns;
    site->max_ns = dur > site->max_ns ? dur : site->max_ns;
    return true;
}

/* Adds one site of another set to a site of this one. */
bool zone_stats_merge(Budget *budget, ZoneStats *stats, size_t index, const ZoneStats *source,
                      size_t source_index);
/* Appends all sites of another set. */
bool zone_stats_append(Budget *budget, ZoneStats *stats, const ZoneStats *source);

/* The nearest-rank percentile, for a `fraction` from 0 to 1, of a site with count > 0. */
int64_t zone_stats_percentile(const ZoneStats *stats, size_t index, double fraction);

void zone_stats_free(ZoneStats *stats);

#endif
