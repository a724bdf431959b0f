#include "analysis/compare/call_times.h"

#include "analysis/compare/disturbance.h"

#include <math.h>

/* Neighbouring calls share caches, clock speed and load, so they are not independent. The mean's
 * variance therefore comes from batches of consecutive calls. A percentile's interval credits the
 * first calls in full, and from there grows with the square root of their number. */
#define INDEPENDENT_CALLS 100.0
#define MOST_CREDITED_CALLS 1000.0
#define NORMAL_95 1.96
#define OUTLIER_RATIO 3.0

#define UNKNOWN_FIELD(name) .name = NAN,
static const CallTimes unknown_times = {CALL_TIME_FIELDS(UNKNOWN_FIELD)};

RunItem run_item_unknown(Subject subject)
{
    return (RunItem){subject, ITEM_FIELDS(UNKNOWN_FIELD).times = {unknown_times, unknown_times}};
}

bool call_meter_add(CallMeter *meter, size_t kind, int64_t ns)
{
    size_t known = meter->batches.count;
    if (kind >= known && (!vec_extend(meter->budget, &meter->stats.sites, kind + 1 - known) ||
                          !vec_extend(meter->budget, &meter->batches, kind + 1 - known)))
        return false;
    Batches *batches = &meter->batches.items[kind];
    int64_t earlier_calls = meter->stats.sites.items[kind].count;
    if (earlier_calls >> batches->size_bits == MOST_BATCHES) {
        for (size_t i = 0; i < MOST_BATCHES; i++)
            batches->sums[i] =
                i < MOST_BATCHES / 2 ? batches->sums[2 * i] + batches->sums[2 * i + 1] : 0;
        batches->size_bits++;
    }
    batches->sums[earlier_calls >> batches->size_bits] += ns;
    return zone_stats_add(meter->budget, &meter->stats, kind, ns, ns, false);
}

/* The last batch may be short, so this is the variance of a ratio of sums. */
static double reach_of_mean(const SiteStats *stats, const Batches *batches)
{
    int64_t size = INT64_C(1) << batches->size_bits, used = 0;
    double calls = (double)stats->count, mean = (double)stats->self_ns / calls, squares = 0;
    for (int64_t left = stats->count; left > 0; left -= size) {
        double deviation =
            (double)batches->sums[used++] - mean * (double)(left < size ? left : size);
        squares += deviation * deviation;
    }
    double degrees = (double)(used - 1);
    return used > 1 ? student_99(degrees) * sqrt(squares * (double)used / degrees) / calls : NAN;
}

typedef struct {
    double value, low, high;
} Percentile;

static Percentile find_percentile(const ZoneStats *stats, size_t kind, double fraction)
{
    Percentile found = {(double)zone_stats_percentile(stats, kind, fraction), NAN, NAN};
    double count = (double)stats->sites.items[kind].count;
    double calls = fmin(count, fmin(sqrt(INDEPENDENT_CALLS * count), MOST_CREDITED_CALLS));
    if (calls < FEWEST_CALLS)
        return found;
    double reach = NORMAL_95 * sqrt(fraction * (1 - fraction) / calls) + 0.5 / calls;
    /* Among few calls the shortest is no bound for a low percentile, so the other bound widens. */
    double low = fmax(0, fraction - reach), high = fmax(fraction + reach, FEWEST_CALLS / calls);
    found.low = (double)zone_stats_percentile(stats, kind, low) * (1 - PERCENTILE_ERROR);
    found.high = (double)zone_stats_percentile(stats, kind, fmin(1, high)) * (1 + PERCENTILE_ERROR);
    return found;
}

/* To within one call in a thousand. */
static double share_above(const ZoneStats *stats, size_t kind, double ns)
{
    enum { HALVINGS = 10 };
    if ((double)stats->sites.items[kind].max_ns <= ns)
        return 0;
    double share = 0;
    for (int i = 1; i <= HALVINGS; i++) {
        double more = share + ldexp(1, -i);
        share = (double)zone_stats_percentile(stats, kind, 1 - more) > ns ? more : share;
    }
    return share;
}

CallTimes call_meter_times(const CallMeter *meter, size_t kind)
{
    if (!call_meter_count(meter, kind))
        return unknown_times;
    const SiteStats *stats = &meter->stats.sites.items[kind];
    Percentile median = find_percentile(&meter->stats, kind, 0.5);
    Percentile p10 = find_percentile(&meter->stats, kind, 0.1);
    return (CallTimes){.total = (double)stats->self_ns,
                       .longest = (double)stats->max_ns,
                       .mean_reach = reach_of_mean(stats, &meter->batches.items[kind]),
                       .median = median.value,
                       .median_low = median.low,
                       .median_high = median.high,
                       .p10 = p10.value,
                       .p10_low = p10.low,
                       .p10_high = p10.high,
                       .p2 = (double)zone_stats_percentile(&meter->stats, kind, 0.02),
                       .p90 = (double)zone_stats_percentile(&meter->stats, kind, 0.9),
                       .outliers = share_above(&meter->stats, kind, OUTLIER_RATIO * median.value)};
}

void call_meter_free(CallMeter *meter)
{
    zone_stats_free(&meter->stats);
    vec_free(&meter->batches);
}
