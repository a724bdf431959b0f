#include "store/stats.h"

#include "base/hot.h"
#include "store/columns.h"

#include <float.h>
#include <math.h>

enum { DIGIT_BITS = DBL_MANT_DIG - 1, EXPONENT_BIAS = DBL_MAX_EXP - 1 };
enum { BATCH = 128, FETCH_DISTANCE = 16, CACHED_COUNTERS = 1 << 18 };

typedef struct {
    size_t octave, step;
} Bucket;

/* A double's exponent and leading digits are an octave and a step. The sum doubles a duration,
 * except that it puts the shortest ones, a step each, in the octave below. */
static inline Bucket bucket_of(int64_t dur)
{
    double exact = (double)dur, key = exact + (exact > OCTAVE_BUCKETS ? exact : OCTAVE_BUCKETS);
    uint64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return (Bucket){(bits >> DIGIT_BITS) - (EXPONENT_BIAS + BUCKET_BITS),
                    (bits >> (DIGIT_BITS - BUCKET_BITS)) % OCTAVE_BUCKETS};
}

static uint32_t *counter_of(Budget *budget, ZoneStats *stats, size_t histogram, Bucket bucket)
{
    size_t directory = histogram - 1;
    if (!stats->buckets.items[directory + bucket.octave]) {
        size_t distance = stats->buckets.count - directory;
        if (distance > UINT32_MAX || !vec_extend(budget, &stats->buckets, OCTAVE_BUCKETS))
            return NULL;
        stats->buckets.items[directory + bucket.octave] = (uint32_t)distance;
    }
    uint32_t *start = stats->buckets.items + directory;
    return start + start[bucket.octave] + bucket.step;
}

static void note_wrap(ZoneStats *stats, const uint32_t *counter)
{
    if (stats->wraps.count < COUNT_OF(stats->wraps.places))
        stats->wraps.places[stats->wraps.count++] = (size_t)(counter - stats->buckets.items);
}

static inline void add_to_counter(ZoneStats *stats, uint32_t *counter, int64_t count)
{
    uint64_t sum = *counter + (uint64_t)count;
    *counter = (uint32_t)sum;
    for (uint64_t wraps = sum >> 32; RARELY(wraps); wraps--)
        note_wrap(stats, counter);
}

/* The sum of `count` counters from a place in `buckets` on. */
static inline int64_t counters_total(const ZoneStats *stats, size_t first, size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += stats->buckets.items[first + i];
    for (size_t i = 0; i < stats->wraps.count; i++)
        total += (int64_t)(stats->wraps.places[i] - first < count) << 32;
    return total;
}

static bool start_histogram(Budget *budget, ZoneStats *stats, SiteStats *site)
{
    if (site->histogram)
        return true;
    size_t histogram = stats->buckets.count + 1;
    if (!vec_extend(budget, &stats->buckets, OCTAVES))
        return false;
    if (site->count) {
        uint32_t *counter = counter_of(budget, stats, histogram, bucket_of(site->min_ns));
        if (!counter)
            return false;
        add_to_counter(stats, counter, site->count);
    }
    site->histogram = histogram;
    return true;
}

static bool count_equal_durations(Budget *budget, ZoneStats *stats, SiteStats *site, int64_t dur,
                                  int64_t count)
{
    if (site->count == 0)
        site->min_ns = site->max_ns = dur;
    if (!site->histogram && dur == site->min_ns)
        return true;
    uint32_t *counter = start_histogram(budget, stats, site)
                            ? counter_of(budget, stats, site->histogram, bucket_of(dur))
                            : NULL;
    if (counter)
        add_to_counter(stats, counter, count);
    return counter != NULL;
}

/* Where the octave's counters are in `buckets`; 0 if the site has no durations in it. */
static inline size_t octave_start(const ZoneStats *stats, const SiteStats *site, size_t octave)
{
    size_t directory = site->histogram - 1, distance = stats->buckets.items[directory + octave];
    return distance ? directory + distance : 0;
}

static inline void add_to_totals(SiteStats *site, int64_t dur, int64_t self, bool reentrant)
{
    site->count++;
    site->total_ns += dur;
    site->self_ns += self;
    if (RARELY(reentrant))
        return;
    site->non_reentrant_count++;
    site->non_reentrant_ns += dur;
}

bool zone_stats_add(Budget *budget, ZoneStats *stats, size_t index, int64_t dur, int64_t self,
                    bool reentrant)
{
    SiteStats *site = &stats->sites.items[index];
    Bucket bucket = bucket_of(dur);
    size_t start = site->histogram ? octave_start(stats, site, bucket.octave) : 0;
    if (start)
        add_to_counter(stats, &stats->buckets.items[start + bucket.step], 1);
    else if (!count_equal_durations(budget, stats, site, dur, 1))
        return false;
    add_to_totals(site, dur, self, reentrant);
    site->min_ns = dur < site->min_ns ? dur : site->min_ns;
    site->max_ns = dur > site->max_ns ? dur : site->max_ns;
    return true;
}

/* Where a finished zone is counted in `buckets`; 0 if there is no counter for it yet. */
static inline size_t find_counter(const ZoneStats *stats, const SiteStats *site, int64_t dur)
{
    if (RARELY(dur == ABSENT || !site->histogram))
        return 0;
    Bucket bucket = bucket_of(dur);
    size_t start = octave_start(stats, site, bucket.octave);
    return RARELY(!start) ? 0 : start + bucket.step;
}

/* The hot loop, for at most BATCH zones. It stops at one that is open, is its site's shortest or
 * longest yet, or has no counter, and returns which that is. */
PER_PROCESSOR static size_t add_usual(ZoneStats *stats, ZoneColumns zones, size_t first, size_t end)
{
    SiteStats *sites = stats->sites.items;
    uint32_t *buckets = stats->buckets.items, *counters[BATCH];
    size_t i = first;
    for (; i < end; i++) {
        SiteStats *site = &sites[zones.site[i]];
        int64_t dur = zones.dur[i];
        if (RARELY(dur < site->min_ns) || RARELY(dur > site->max_ns) || RARELY(!site->histogram))
            break;
        Bucket bucket = bucket_of(dur);
        uint32_t *directory = buckets + site->histogram - 1;
        if (RARELY(!directory[bucket.octave]))
            break;
        counters[i - first] = directory + directory[bucket.octave] + bucket.step;
        add_to_totals(site, dur, zones.self[i], zones.reentrant[i]);
    }
    /* Finding a counter takes a chain of loads, and a processor may hold later loads back until it
     * knows where a store goes. So all finding comes before any counting. */
#pragma GCC unroll 4
    for (size_t found = 0; found < i - first; found++)
        if (RARELY(++*counters[found] == 0))
            note_wrap(stats, counters[found]);
    return i;
}

/* With many sites, each of the three steps to a counter misses the cache. These loops let the
 * misses overlap. GCC drops the call to a function that only prefetches, so it must be inlined. */
ALWAYS_INLINE void fetch_ahead(const ZoneStats *stats, ZoneColumns zones, size_t first, size_t end)
{
    const SiteStats *sites = stats->sites.items;
    for (size_t i = first; i < end; i++) {
        __builtin_prefetch(&sites[zones.site[i]].count);
        __builtin_prefetch(&sites[zones.site[i]].histogram);
    }
    for (size_t i = first; i < end; i++)
        if (sites[zones.site[i]].histogram && zones.dur[i] != ABSENT)
            __builtin_prefetch(&stats->buckets.items[sites[zones.site[i]].histogram - 1 +
                                                     bucket_of(zones.dur[i]).octave]);
    for (size_t i = first; i < end; i++)
        __builtin_prefetch(
            &stats->buckets.items[find_counter(stats, &sites[zones.site[i]], zones.dur[i])]);
}

size_t zone_stats_add_many(Budget *budget, ZoneStats *stats, ZoneColumns zones, size_t count)
{
    for (size_t first = 0; first < count; first += BATCH) {
        size_t end = count - first > BATCH ? first + BATCH : count;
        if (stats->buckets.count > CACHED_COUNTERS)
            fetch_ahead(stats, zones, first, end);
        for (size_t i = first; (i = add_usual(stats, zones, i, end)) < end; i++) {
            size_t site = (size_t)zones.site[i];
            if (zones.dur[i] == ABSENT)
                stats->sites.items[site].open_count++;
            else if (!zone_stats_add(budget, stats, site, zones.dur[i], zones.self[i],
                                     zones.reentrant[i]))
                return i;
        }
    }
    return count;
}

static void add_octave(uint32_t *restrict counters, const uint32_t *restrict more)
{
    for (unsigned step = 0; step < OCTAVE_BUCKETS; step++)
        counters[step] += more[step];
}

static bool merge_histogram(Budget *budget, ZoneStats *stats, SiteStats *site,
                            const ZoneStats *source, const SiteStats *from)
{
    if (!from->histogram)
        return count_equal_durations(budget, stats, site, from->min_ns, from->count);
    if (!start_histogram(budget, stats, site))
        return false;
    for (unsigned octave = 0; octave < OCTAVES; octave++) {
        size_t start = octave_start(source, from, octave);
        if (!start)
            continue;
        uint32_t *counters = counter_of(budget, stats, site->histogram, (Bucket){octave});
        if (!counters)
            return false;
        if (site->count + from->count <= UINT32_MAX)
            add_octave(counters, &source->buckets.items[start]);
        else
            for (unsigned step = 0; step < OCTAVE_BUCKETS; step++)
                add_to_counter(stats, &counters[step], counters_total(source, start + step, 1));
    }
    return true;
}

PER_PROCESSOR void zone_stats_add_totals(ZoneStats *stats, ZoneColumns zones, size_t count)
{
    SiteStats *sites = stats->sites.items;
    for (size_t i = 0; i < count; i++) {
        if (i + FETCH_DISTANCE < count) {
            __builtin_prefetch(&sites[zones.site[i + FETCH_DISTANCE]].count);
            __builtin_prefetch(&sites[zones.site[i + FETCH_DISTANCE]].max_ns);
        }
        SiteStats *site = &sites[zones.site[i]];
        int64_t dur = zones.dur[i];
        if (RARELY(dur == ABSENT)) {
            site->open_count++;
            continue;
        }
        if (RARELY(site->count == 0))
            site->min_ns = site->max_ns = dur;
        site->min_ns = dur < site->min_ns ? dur : site->min_ns;
        site->max_ns = dur > site->max_ns ? dur : site->max_ns;
        add_to_totals(site, dur, zones.self[i], zones.reentrant[i]);
    }
}

void site_stats_add(SiteStats *site, const SiteStats *more)
{
    site->open_count += more->open_count;
    if (more->count == 0)
        return;
    if (site->count == 0 || more->min_ns < site->min_ns)
        site->min_ns = more->min_ns;
    if (site->count == 0 || more->max_ns > site->max_ns)
        site->max_ns = more->max_ns;
    site->count += more->count;
    site->total_ns += more->total_ns;
    site->self_ns += more->self_ns;
    site->non_reentrant_count += more->non_reentrant_count;
    site->non_reentrant_ns += more->non_reentrant_ns;
}

bool zone_stats_merge(Budget *budget, ZoneStats *stats, size_t index, const ZoneStats *source,
                      size_t source_index)
{
    SiteStats *site = &stats->sites.items[index];
    const SiteStats *from = &source->sites.items[source_index];
    if (from->count && !merge_histogram(budget, stats, site, source, from))
        return false;
    site_stats_add(site, from);
    return true;
}

bool zone_stats_append(Budget *budget, ZoneStats *stats, const ZoneStats *source)
{
    size_t first_site = stats->sites.count, first_bucket = stats->buckets.count;
    if (!vec_append(budget, &stats->buckets, source->buckets.items, source->buckets.count) ||
        !vec_append(budget, &stats->sites, source->sites.items, source->sites.count))
        return false;
    for (size_t i = first_site; i < stats->sites.count; i++)
        if (stats->sites.items[i].histogram)
            stats->sites.items[i].histogram += first_bucket;
    for (size_t i = 0; i < source->wraps.count; i++)
        note_wrap(stats, &stats->buckets.items[first_bucket + source->wraps.places[i]]);
    return true;
}

static int64_t bucket_middle(size_t octave, unsigned step)
{
    if (octave == 0)
        return step;
    int64_t width = INT64_C(1) << (octave - 1);
    return (int64_t)(OCTAVE_BUCKETS + step) * width + width / 2;
}

int64_t zone_stats_percentile(const ZoneStats *stats, size_t index, double fraction)
{
    const SiteStats *site = &stats->sites.items[index];
    int64_t rank = (int64_t)ceil(fraction * (double)site->count - 1e-9);
    if (!site->histogram || rank <= 1)
        return site->min_ns;
    if (rank >= site->count)
        return site->max_ns;
    size_t lowest = bucket_of(site->min_ns).octave, highest = bucket_of(site->max_ns).octave;
    for (size_t octave = lowest; octave <= highest; octave++) {
        const uint32_t *counters = &stats->buckets.items[octave_start(stats, site, octave)];
        __builtin_prefetch(counters);
        __builtin_prefetch(counters + OCTAVE_BUCKETS / 2);
        __builtin_prefetch(counters + OCTAVE_BUCKETS - 1);
    }
    for (size_t octave = lowest; octave <= highest; octave++) {
        size_t start = octave_start(stats, site, octave);
        int64_t total = start ? counters_total(stats, start, OCTAVE_BUCKETS) : 0;
        if (total < rank) {
            rank -= total;
            continue;
        }
        unsigned step = 0;
        while ((rank -= counters_total(stats, start + step, 1)) > 0)
            step++;
        int64_t middle = bucket_middle(octave, step);
        return middle < site->min_ns ? site->min_ns : middle > site->max_ns ? site->max_ns : middle;
    }
    return site->max_ns;
}

void zone_stats_free(ZoneStats *stats)
{
    vec_free(&stats->sites);
    vec_free(&stats->buckets);
    stats->wraps.count = 0;
}
