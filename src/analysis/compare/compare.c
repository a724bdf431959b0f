#include "analysis/compare/compare.h"

#include <math.h>

enum { FEWEST_FRAMES = 10 };
#define NORMAL_99 2.576
/* With too few calls to know the noise, only a gross change counts. */
#define GROSS_RATIO 2.0
#define GROSS_IMPACT 0.1
#define GROSS_NS 1e7

typedef struct {
    const Comparison *result;
    double threshold;
    double growth_ns; /* of all self time, beyond what the amount of work explains */
} Judge;

/* Student's t for a two-sided 99% interval. */
static double student_99(double degrees)
{
    static const double table[] = {63.66, 9.925, 5.841, 4.604, 4.032,
                                   3.707, 3.499, 3.355, 3.250, 3.169};
    if (degrees >= 11)
        return NORMAL_99 + 4.92 / degrees + 10 / (degrees * degrees);
    return table[degrees >= 2 ? (size_t)degrees - 1 : 0];
}

/* Welch's interval. */
static Change change_of_mean(const CallTimes *base, const CallTimes *later)
{
    double difference = later->mean - base->mean, reach = NAN;
    double a = base->mean_variance, b = later->mean_variance;
    if (base->count > 1 && later->count > 1) {
        double spread = a * a / base->degrees_of_freedom + b * b / later->degrees_of_freedom;
        reach = spread > 0 ? student_99((a + b) * (a + b) / spread) * sqrt(a + b) : 0;
    }
    double low = (difference - reach) / base->mean;
    return (Change){MEASURE_MEAN, difference / base->mean, low < -1 ? -1 : low,
                    (difference + reach) / base->mean, difference * (double)later->count};
}

static bool has_few_calls(const CallTimes *base, const CallTimes *later)
{
    return base->count < FEWEST_CALLS_FOR_MEDIAN || later->count < FEWEST_CALLS_FOR_MEDIAN;
}

static Change change_of_median(const CallTimes *base, const CallTimes *later)
{
    double difference = later->median - base->median;
    bool few = has_few_calls(base, later);
    return (Change){MEASURE_MEDIAN, difference / base->median,
                    few ? NAN : later->median_low / base->median_high - 1,
                    few ? NAN : later->median_high / base->median_low - 1,
                    difference * (double)later->count};
}

/* A zone may run once for each unit of work, as in a frame, or a fixed number of times, as at
 * start-up. Any count between the two is as expected. */
static double expected_calls(const Comparison *result, const ZoneChange *zone)
{
    double fixed = (double)zone->base->count, scaled = fixed * result->work_ratio;
    return fmin(fmax((double)zone->later->count, fmin(fixed, scaled)), fmax(fixed, scaled));
}

/* The interval for a ratio of Poisson counts. */
static Change change_of_calls(const Comparison *result, const ZoneChange *zone)
{
    double expected = expected_calls(result, zone), calls = (double)zone->later->count;
    double ratio = calls / expected;
    double reach = exp(NORMAL_99 * sqrt(1 / calls + 1 / (double)zone->base->count));
    return (Change){MEASURE_CALLS, ratio - 1, ratio / reach - 1, ratio * reach - 1,
                    (calls - expected) * zone->base->mean};
}

/* Going from 1.25 to 1 is as large a change as going from 1 to 1.25. */
static bool is_above(double change, double threshold)
{
    return change > threshold;
}

static bool is_below(double change, double threshold)
{
    return 1 + change < 1 / (1 + threshold);
}

static Verdict weigh(const Judge *judge, const Change *change)
{
    double threshold = judge->threshold;
    bool rose = is_above(change->change, threshold);
    if (!rose && !is_below(change->change, threshold))
        return VERDICT_UNCHANGED;
    if (fabs(change->impact_ns) < LEAST_IMPACT * judge->result->reference_ns)
        return VERDICT_NEGLIGIBLE;
    if (rose)
        return is_above(change->low, threshold / 2) ? VERDICT_SLOWER : VERDICT_UNCERTAIN;
    return is_below(change->high, threshold / 2) ? VERDICT_FASTER : VERDICT_UNCERTAIN;
}

static bool is_gross(const Judge *judge, const Change *change)
{
    return (is_above(change->change, GROSS_RATIO - 1) ||
            is_below(change->change, GROSS_RATIO - 1)) &&
           fabs(change->impact_ns) >= fmax(GROSS_NS, GROSS_IMPACT * judge->result->reference_ns);
}

/* Whether other figures show that the time only moved: into fewer and longer calls, between the
 * typical call and the rare one, or from one zone to another. */
static bool is_offset(const Judge *judge, const ZoneChange *zone, const Change *change)
{
    bool rose = change->impact_ns > 0;
    if (change->measure == MEASURE_CALLS && judge->growth_ns / change->impact_ns < 0.5)
        return true;
    Change mean = change_of_mean(zone->base, zone->later);
    if (change->measure == MEASURE_MEDIAN && (rose ? mean.high < 0 : mean.low > 0))
        return true;
    double per_call = change->measure == MEASURE_MEDIAN ? change->change : mean.change;
    double in_total = (1 + per_call) * (1 + change_of_calls(judge->result, zone).change) - 1;
    return (rose ? is_below : is_above)(in_total, judge->threshold);
}

static void judge_matched(const Judge *judge, ZoneChange *zone)
{
    const Change changes[] = {change_of_mean(zone->base, zone->later),
                              change_of_median(zone->base, zone->later),
                              change_of_calls(judge->result, zone)};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const Change *change = &changes[i];
        Verdict verdict = weigh(judge, change);
        if (verdict == VERDICT_UNCERTAIN && change->measure == MEASURE_MEDIAN &&
            has_few_calls(zone->base, zone->later) && is_gross(judge, change))
            verdict = change->impact_ns > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
        if (verdict <= VERDICT_FASTER && is_offset(judge, zone, change))
            verdict = VERDICT_UNCERTAIN;
        if (i == 0 || verdict < zone->verdict) {
            zone->verdict = verdict;
            zone->change = *change;
        }
    }
}

/* A new zone is often old work, newly marked: then the sum of all self time does not grow. */
static void judge_unmatched(const Judge *judge, ZoneChange *zone)
{
    double impact = (double)zone->later->self_ns - (double)zone->base->self_ns;
    zone->change = (Change){MEASURE_CALLS, NAN, NAN, NAN, impact};
    zone->verdict = zone->later->count ? VERDICT_ADDED : VERDICT_REMOVED;
    double reference = judge->result->reference_ns, rest = reference - impact;
    if (judge->result->matched &&
        impact > fmax(LEAST_IMPACT * reference, judge->threshold * rest) &&
        judge->growth_ns >= impact / 2)
        zone->verdict = VERDICT_SLOWER;
}

static double count_frames(const Scope *scope)
{
    uint64_t count = 0;
    for (size_t i = 0; i < scope->trace->frame_sets.count; i++) {
        const FrameSet *set = &scope->trace->frame_sets.items[i];
        if (set->name || !filter_has_process(&scope->filter, set->process))
            continue;
        const Table *frames = trace_table(scope->trace, set->frames);
        uint64_t marks = 0;
        Span span;
        for (Scan scan = table_scan(frames, scope->filter.range); scan_next(&scan, &span);)
            marks += span.count;
        count += marks >= FEWEST_FRAMES ? marks : 0;
    }
    return (double)count;
}

static int compare_doubles(const void *left, const void *right)
{
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

static bool find_work_ratio(const Scope *base, const Scope *later, Comparison *result)
{
    VEC(double) ratios = {0};
    for (size_t i = 0; i < result->zones.count; i++) {
        const ZoneChange *zone = &result->zones.items[i];
        if (zone->base->count && zone->later->count &&
            !vec_push(later->budget, &ratios,
                      (double)zone->later->count / (double)zone->base->count))
            return false;
    }
    vec_sort(&ratios, compare_doubles);
    result->matched = ratios.count;
    double base_frames = count_frames(base), new_frames = count_frames(later);
    result->work_is_frames = base_frames > 0 && new_frames > 0;
    if (result->work_is_frames)
        result->work_ratio = new_frames / base_frames;
    else if (ratios.count)
        result->work_ratio = ratios.items[(ratios.count - 1) / 2];
    return true;
}

static bool measure_both(const Scope *base, const Scope *later, Comparison *result)
{
    ZoneLabels labels = {0};
    Labeller of_base, of_later;
    if (!labeller_open(base, LABEL_FUNCTION, &labels, &of_base) ||
        !labeller_open(later, LABEL_FUNCTION, &labels, &of_later))
        return false;
    size_t count = labels.count;
    if (!vec_reserve(later->budget, &result->zones, count))
        return scope_out_of_memory(later);
    CallTimesByKind before, after;
    progress_phase(base->progress, 0.5);
    if (!call_times_measure(base, TABLE_ZONES, &of_base, count, &before))
        return false;
    progress_phase(later->progress, 1);
    if (!call_times_measure(later, TABLE_ZONES, &of_later, count, &after))
        return false;

    result->reference_ns =
        (double)(after.busiest_thread_ns ? after.busiest_thread_ns : before.busiest_thread_ns);
    for (size_t i = 0; i < count; i++) {
        ZoneChange zone = {labels.items[i].name, labels.items[i].function};
        zone.base = &before.kinds[i];
        zone.later = &after.kinds[i];
        result->base_self_ns += zone.base->self_ns;
        result->new_self_ns += zone.later->self_ns;
        if (zone.base->count || zone.later->count)
            result->zones.items[result->zones.count++] = zone;
    }
    return true;
}

static double unexplained_growth(const Comparison *result)
{
    double growth = (double)result->new_self_ns;
    for (size_t i = 0; i < result->zones.count; i++) {
        const ZoneChange *zone = &result->zones.items[i];
        growth -= zone->later->count ? expected_calls(result, zone) * zone->base->mean
                                     : (double)zone->base->self_ns * result->work_ratio;
    }
    return growth;
}

static int compare_changes(const void *left, const void *right)
{
    const ZoneChange *a = left, *b = right;
    if (a->verdict != b->verdict)
        return ORDER_OF(a->verdict, b->verdict);
    int order = ORDER_OF(fabs(b->change.impact_ns), fabs(a->change.impact_ns));
    return order ? order : ORDER_OF(a->base, b->base);
}

bool compare_scopes(const Scope *base, const Scope *later, double threshold, Comparison *result)
{
    *result = (Comparison){.work_ratio = 1};
    if (!measure_both(base, later, result))
        return false;
    if (!find_work_ratio(base, later, result))
        return scope_out_of_memory(later);
    Judge judge = {result, threshold, unexplained_growth(result)};
    for (size_t i = 0; i < result->zones.count; i++) {
        ZoneChange *zone = &result->zones.items[i];
        (zone->base->count && zone->later->count ? judge_matched : judge_unmatched)(&judge, zone);
        result->verdicts[zone->verdict]++;
    }
    vec_sort(&result->zones, compare_changes);
    return true;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {"slower",    "faster",     "added",    "removed",
                                        "uncertain", "negligible", "unchanged"};
    return names[verdict];
}

const char *measure_name(Measure measure)
{
    static const char *const names[] = {"mean", "median", "calls"};
    return names[measure];
}
