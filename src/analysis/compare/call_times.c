#include "analysis/compare/call_times.h"

#include "analysis/zones/scan.h"

#include <math.h>

/* Neighbouring calls share caches, clock speed and load, so they are not independent. The mean's
 * variance therefore comes from batches of consecutive calls, and the median's interval credits
 * no more than INDEPENDENT_CALLS. */
enum { MOST_BATCHES = 32, INDEPENDENT_CALLS = 100 };
#define NORMAL_95 1.96

/* Whenever all are full, neighbours merge into batches of twice the size. */
typedef struct {
    unsigned size_bits;
    int64_t sums[MOST_BATCHES];
} Batches;

typedef struct {
    Budget *budget;
    const Labeller *labeller;
    ZoneStats stats; /* of self times */
    Batches *batches;
    int64_t *thread_ns;
} Meter;

static inline void add_to_batch(Batches *batches, int64_t earlier_calls, int64_t self)
{
    if (earlier_calls >> batches->size_bits == MOST_BATCHES) {
        for (size_t i = 0; i < MOST_BATCHES; i++)
            batches->sums[i] =
                i < MOST_BATCHES / 2 ? batches->sums[2 * i] + batches->sums[2 * i + 1] : 0;
        batches->size_bits++;
    }
    batches->sums[earlier_calls >> batches->size_bits] += self;
}

static bool measure_span(void *state, const Track *track, Span span)
{
    Meter *meter = state;
    int64_t kinds[CHUNK_ROWS], self[CHUNK_ROWS], sum = 0;
    labeller_read(meter->labeller, track, span, kinds);
    track_read(track, span, ZONE_SELF, self);
    for (size_t i = 0; i < span.count; i++) {
        if (self[i] == ABSENT)
            continue;
        size_t kind = (size_t)kinds[i];
        add_to_batch(&meter->batches[kind], meter->stats.sites.items[kind].count, self[i]);
        if (!zone_stats_add(meter->budget, &meter->stats, kind, self[i], self[i], false))
            return false;
        sum += self[i];
    }
    meter->thread_ns[track->index] += sum;
    return true;
}

/* The last batch may be short, so this is the variance of a ratio of sums. */
static void estimate_mean(CallTimes *times, const Batches *batches)
{
    int64_t size = INT64_C(1) << batches->size_bits, used = 0;
    double calls = (double)times->count, squares = 0;
    times->mean = (double)times->self_ns / calls;
    for (int64_t left = times->count; left > 0; left -= size) {
        double deviation =
            (double)batches->sums[used++] - times->mean * (double)(left < size ? left : size);
        squares += deviation * deviation;
    }
    times->degrees_of_freedom = (double)(used - 1);
    if (used > 1)
        times->mean_variance = squares * (double)used / (double)(used - 1) / (calls * calls);
}

static void estimate_median(CallTimes *times, const ZoneStats *stats, size_t kind)
{
    double calls = fmin((double)times->count, INDEPENDENT_CALLS);
    double reach = fmin(0.5, NORMAL_95 / (2 * sqrt(calls)) + 0.5 / calls);
    times->median = (double)zone_stats_percentile(stats, kind, 0.5);
    times->median_low =
        (double)zone_stats_percentile(stats, kind, 0.5 - reach) * (1 - PERCENTILE_ERROR);
    times->median_high =
        (double)zone_stats_percentile(stats, kind, 0.5 + reach) * (1 + PERCENTILE_ERROR);
}

bool call_times_measure(const Scope *scope, TableKind tracks, const Labeller *labeller,
                        size_t kind_count, CallTimesByKind *times)
{
    size_t threads = track_count(scope->trace, tracks);
    Meter meter = {
        .budget = scope->budget,
        .labeller = labeller,
        .batches = mem_zeroed(scope->budget, kind_count, sizeof(Batches)),
        .thread_ns = mem_zeroed(scope->budget, threads, sizeof(int64_t)),
    };
    *times = (CallTimesByKind){mem_zeroed(scope->budget, kind_count, sizeof(CallTimes))};
    if (!meter.batches || !meter.thread_ns || !times->kinds ||
        !vec_extend(scope->budget, &meter.stats.sites, kind_count))
        return scope_out_of_memory(scope);
    if (!zone_scan(scope, tracks, measure_span, &meter, sizeof meter, 1))
        return false;

    for (size_t kind = 0; kind < kind_count; kind++) {
        const SiteStats *stats = &meter.stats.sites.items[kind];
        times->kinds[kind] = (CallTimes){stats->count, stats->self_ns};
        if (stats->count) {
            estimate_mean(&times->kinds[kind], &meter.batches[kind]);
            estimate_median(&times->kinds[kind], &meter.stats, kind);
        }
    }
    for (size_t i = 0; i < threads; i++)
        if (meter.thread_ns[i] > times->busiest_thread_ns)
            times->busiest_thread_ns = meter.thread_ns[i];
    zone_stats_free(&meter.stats);
    mem_free(meter.batches);
    return true;
}
