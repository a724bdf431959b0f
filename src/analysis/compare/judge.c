#include "analysis/compare/judge.h"
#include "analysis/name_match.h"

#include <math.h>

/* A smaller change in memory does not matter. */
#define LEAST_BYTES 65536.0
/* A function that the base never sampled needs this many samples to be more than chance. */
enum { FEWEST_NEW_SAMPLES = 20 };
/* A gross change in time is also at least this long. */
#define GROSS_NS 1e7
/* A zone's longest call is judged by itself if it is this many times the 10th percentile. */
#define DWARFS_FEW_CALLS 10.0
#define DWARFS_MANY_CALLS 100.0

#define LOAD_RISE 0.15
/* Other threads count from this share of the busiest one's time. */
#define OTHER_THREADS_SHARE 0.1
/* Without context switches, a zone is taken for plain work if it is steady, or shorter than this.
 */
#define SHORTEST_WAIT_NS 2.5e5
/* Work has a tail of long calls, so what fills up the rest of a frame has one of short calls. */
#define FILLER_MEAN_RATIO 0.975

/* Measuring */

static bool has_few_calls(const Case *one)
{
    return one->base->count < FEWEST_CALLS || one->later->count < FEWEST_CALLS;
}

static bool is_amount(Measure measure)
{
    return measure >= MEASURE_CALLS;
}

/* A run that lacks the item has none of an amount, and no time of a call. */
static Difference differ(const Case *one, Measure measure, bool for_equal_work)
{
    const Matching *matching = one->judge->matching;
    Readings sides[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        sides[side] = (Readings){one->judge->readings[side]};
        for (size_t run = 0; run < matching->sides[side].count; run++) {
            const RunItem *item = one->match->of_run[side][run];
            if (!item && !is_amount(measure))
                continue;
            Reading got = {0};
            if (item)
                got = item_reading(&matching->sides[side].items[run], item, one->judge->clock,
                                   measure);
            double work = for_equal_work ? matching->work[side][run] : 1;
            sides[side].items[sides[side].count++] =
                (Reading){got.value / work, got.below / work, got.above / work, got.excess};
        }
    }
    return readings_differ(sides[BASE_SIDE], sides[NEW_SIDE]);
}

/* Something may happen once for each unit of work, as in a frame, or a fixed number of times, as at
 * start-up. Any amount between the two is as expected. */
static Difference differ_in_amount(const Case *one, Measure measure)
{
    Difference fixed = differ(one, measure, false), scaled = differ(one, measure, true);
    double as_fixed = fixed.later - fixed.base, as_scaled = scaled.later - scaled.base;
    Difference nearer = fabs(as_fixed) < fabs(as_scaled) ? fixed : scaled;
    if (as_fixed * as_scaled < 0)
        nearer.base = nearer.later;
    return nearer;
}

/* What one unit of the measure adds to the run. */
static double weight_of(const Case *one, Measure measure)
{
    if (measure == MEASURE_CALLS)
        return one->base->quiet_mean_ns;
    return is_amount(measure) || measure == MEASURE_LONGEST ? 1 : one->later->count;
}

double case_mean_field(const Case *one, Side side, size_t offset)
{
    size_t runs = one->judge->matching->sides[side].count;
    double sum = 0;
    for (size_t run = 0; run < runs; run++) {
        const RunItem *item = one->match->of_run[side][run];
        sum += item ? *(const double *)((const char *)item + offset) : 0;
    }
    return sum / (double)runs;
}

/* Judging one measure */

static bool is_beyond(double change, double threshold)
{
    return change_is_above(change, threshold) || change_is_below(change, threshold);
}

static bool matters(const Case *one, Measure measure, double impact)
{
    bool is_bytes = measure == MEASURE_PEAK || measure == MEASURE_GROWTH;
    return fabs(impact) >= fmax(LEAST_IMPACT * one->reference, is_bytes ? LEAST_BYTES : 0);
}

static Difference without_noise(Difference difference)
{
    difference.below = difference.above = 0;
    return difference;
}

static bool machine_may_hide_a_change(const Case *one, const Change *change)
{
    Difference range = without_noise(change->difference);
    double threshold = one->judge->threshold;
    return (change_is_above(difference_high(&range), threshold) ||
            change_is_below(difference_low(&range), threshold)) &&
           matters(one, change->measure,
                   (range.base_excess + range.later_excess) * weight_of(one, change->measure));
}

/* Timing can make a pool's peak higher, but cannot make the program allocate more. */
static bool allocates_accordingly(const Case *one, const Change *change)
{
    double base = MEAN_OF(one, BASE_SIDE, allocated_bytes) * one->judge->matching->work_ratio;
    return (MEAN_OF(one, NEW_SIDE, allocated_bytes) - base) / change->impact >= 0.5;
}

static bool needs_no_interval(const Case *one, const Change *change)
{
    const Judge *judge = one->judge;
    Difference range = without_noise(change->difference);
    bool is_gross = (change_is_above(difference_low(&range), GROSS_RATIO - 1) ||
                     change_is_below(difference_high(&range), GROSS_RATIO - 1)) &&
                    fabs(change->impact) >= GROSS_IMPACT * one->reference;
    if (change->measure == MEASURE_PEAK)
        return allocates_accordingly(one, change) ||
               (is_gross && !judge->is_disturbed[change->impact > 0 ? NEW_SIDE : BASE_SIDE]);
    return is_gross && change->measure != MEASURE_MEAN && fabs(change->impact) >= GROSS_NS;
}

static Why doubt_about(const Case *one, const Change *change)
{
    Difference range = without_noise(change->difference);
    if (!difference_direction(&range, one->judge->threshold))
        return WHY_MACHINE;
    return isnan(change->difference.below) ? WHY_ONE_RUN : WHY_NOISE;
}

static Change weigh(const Case *one, Measure measure)
{
    double threshold = one->judge->threshold;
    Change change = {VERDICT_UNCERTAIN, WHY_UNTOLD, measure,
                     is_amount(measure) ? differ_in_amount(one, measure)
                                        : differ(one, measure, false)};
    const Difference *difference = &change.difference;
    change.impact = (difference->later - difference->base) * weight_of(one, measure);
    bool is_large = is_beyond(difference_change(difference), threshold);
    if (!is_large || !matters(one, measure, change.impact)) {
        if (machine_may_hide_a_change(one, &change))
            change.why = WHY_MACHINE;
        else
            change.verdict = is_large ? VERDICT_NEGLIGIBLE : VERDICT_UNCHANGED;
    } else if (difference_direction(difference, threshold) ||
               (isnan(difference->below) && needs_no_interval(one, &change))) {
        change.verdict = change.impact > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
    } else {
        change.why = doubt_about(one, &change);
    }
    return change;
}

/* Setting a measure against the item's other figures */

static Why which_time_changed(const Case *one, const Change *change)
{
    if (one->subject != SUBJECT_ZONES || one->judge->clock != CPU_CLOCK)
        return WHY_UNTOLD;
    double blocked = MEAN_OF(one, NEW_SIDE, blocked_ns), all = one->later->total_ns;
    if (!is_amount(change->measure)) {
        double scale = one->later->count / one->base->count;
        blocked -= MEAN_OF(one, BASE_SIDE, blocked_ns) * scale;
        all -= one->base->total_ns * scale;
    }
    double sign = is_amount(change->measure) || change->impact > 0 ? 1 : -1;
    /* The sums may have changed less than the typical call, or not at all. */
    return sign * blocked > fmax(sign * (all - blocked), fabs(change->impact) / 4) ? WHY_BLOCKED
                                                                                   : WHY_CPU;
}

static bool varies_widely(const Case *one, Side side)
{
    return MEAN_OF(one, side, times[CPU_CLOCK].p90) >
           GROSS_RATIO * MEAN_OF(one, side, times[CPU_CLOCK].p10);
}

/* Such a zone also grows when less time is lost to preemption. On the wall clock, only its name and
 * the shape of its times hint that it waits. */
static bool may_fill_frames(const Case *one, const Change *change)
{
    if (one->subject != SUBJECT_ZONES)
        return false;
    if (one->judge->clock == CPU_CLOCK)
        return change->why == WHY_BLOCKED && one->judge->matching->work_is_frames &&
               name_suggests_wait(one->match->item->name) &&
               (varies_widely(one, BASE_SIDE) || varies_widely(one, NEW_SIDE));
    for (Side side = 0; side < SIDE_COUNT; side++) {
        double mean = MEAN_OF(one, side, times[WALL_CLOCK].total) / MEAN_OF(one, side, count);
        if (!has_few_calls(one) &&
            mean < FILLER_MEAN_RATIO * MEAN_OF(one, side, times[WALL_CLOCK].median))
            return true;
    }
    return name_suggests_wait(one->match->item->name);
}

static bool may_wait_for_threads(const Case *one)
{
    if (MEAN_OF(one, BASE_SIDE, times[WALL_CLOCK].median) >= SHORTEST_WAIT_NS)
        for (Side side = 0; side < SIDE_COUNT; side++)
            if (MEAN_OF(one, side, times[WALL_CLOCK].median) >
                STEADY_RATIO * MEAN_OF(one, side, times[WALL_CLOCK].p10))
                return true;
    return name_suggests_wait(one->match->item->name);
}

/* A thread that finds no free CPU starts late, and no zone of its own shows a stall. Whoever waits
 * for it can lose as much as its whole work. Threads that share a CPU also preempt each other, and
 * only some zones see that. */
static bool crowding_may_explain(const Case *one, const Change *change)
{
    const Judge *judge = one->judge;
    const RunSummaries *sides = judge->matching->sides;
    Side worse = change->impact > 0 ? NEW_SIDE : BASE_SIDE,
         better = worse == NEW_SIDE ? BASE_SIDE : NEW_SIDE;
    if (judge->clock != WALL_CLOCK || !subject_is_exposed(one->subject, WALL_CLOCK) ||
        is_amount(change->measure) ||
        judge->other_threads_ns < OTHER_THREADS_SHARE * judge->reference_ns[SUBJECT_ZONES] ||
        fabs(change->impact) > judge->other_threads_ns)
        return false;
    bool is_crowded = judge->load[worse] >= CROWDED_LOAD;
    if (change->measure == MEASURE_MEAN && is_crowded &&
        !is_beyond(difference_change(&change->difference), GROSS_RATIO - 1))
        return true;
    bool load_cancels = judge->is_disturbed[better] && sides[BASE_SIDE].count >= SEVERAL_RUNS &&
                        sides[NEW_SIDE].count >= SEVERAL_RUNS;
    bool had_more_load = (judge->is_disturbed[worse] && !load_cancels) ||
                         (is_crowded && judge->load[worse] - judge->load[better] >= LOAD_RISE);
    return had_more_load && may_wait_for_threads(one);
}

/* A program that waits longer amid its work idles that much less, so the sum need not grow. */
static bool is_wait_amid_work(const Case *one, const Change *change)
{
    double before = MEAN_OF(one, BASE_SIDE, not_idle_ns) * one->later->count / one->base->count;
    return !is_amount(change->measure) && change->why == WHY_BLOCKED &&
           (MEAN_OF(one, NEW_SIDE, not_idle_ns) - before) / change->impact >= 0.5;
}

/* How much of a frame is left to wait out depends on how much preemption took. */
static bool fills_disturbed_frames(const Case *one, const Change *change)
{
    const Judge *judge = one->judge;
    return judge->clock == CPU_CLOCK && may_fill_frames(one, change) &&
           !is_wait_amid_work(one, change) &&
           (judge->is_disturbed[BASE_SIDE] || judge->is_disturbed[NEW_SIDE]);
}

/* Whether the time only moved: into fewer and longer calls, between the typical call and the rare
 * one, or from one item to another. A wait for the display grows when the work before it shrinks.
 */
static bool has_only_moved(const Case *one, const Change *change)
{
    const Judge *judge = one->judge;
    bool rose = change->impact > 0;
    if (is_wait_amid_work(one, change))
        return false;
    if ((is_amount(change->measure) || change->why == WHY_BLOCKED) &&
        judge->growth_ns[one->subject] / change->impact < 0.5)
        return true;
    if (may_fill_frames(one, change) && judge->raw_growth_ns[one->subject] / change->impact < 0.5)
        return true;
    if (one->subject == SUBJECT_FUNCTIONS || change->measure == MEASURE_LONGEST)
        return false;
    Difference mean = differ(one, MEASURE_MEAN, false);
    if (!is_amount(change->measure) &&
        (rose ? difference_high(&mean) < 0 : difference_low(&mean) > 0))
        return true;
    if (one->subject == SUBJECT_FRAMES)
        return false;
    Difference calls = differ_in_amount(one, MEASURE_CALLS);
    double per_call = is_amount(change->measure)
                          ? one->later->quiet_mean_ns / one->base->quiet_mean_ns
                          : 1 + difference_change(&change->difference);
    double in_total = per_call * (1 + difference_change(&calls)) - 1;
    return (rose ? change_is_below : change_is_above)(in_total, judge->threshold);
}

static Change judge_time(const Case *one, Measure measure)
{
    const Judge *judge = one->judge;
    Change change = weigh(one, measure);
    if (change.verdict > VERDICT_FASTER)
        return change;
    change.why = which_time_changed(one, &change);
    double shift = fabs(change.difference.later - change.difference.base);
    if (measure == MEASURE_P10 && shift < judge->threshold / 2 * one->base->quiet_mean_ns) {
        /* Only the shortest calls are known to have changed, and they are little of the time. */
        change.verdict = VERDICT_NEGLIGIBLE;
        change.why = WHY_UNTOLD;
    } else if (has_only_moved(one, &change)) {
        change.verdict = VERDICT_UNCERTAIN;
        change.why = WHY_MOVED;
    } else if (crowding_may_explain(one, &change) || fills_disturbed_frames(one, &change)) {
        change.verdict = VERDICT_UNCERTAIN;
        change.why = WHY_MACHINE;
    } else if (core_speed_may_explain(one, &change)) {
        change.verdict = VERDICT_UNCERTAIN;
        change.why = WHY_CORE_SPEED;
    } else if (measure == MEASURE_MEAN && subject_is_exposed(one->subject, judge->clock) &&
               judge->is_disturbed[change.impact > 0 ? NEW_SIDE : BASE_SIDE]) {
        /* Zones that wake threads or take locks draw far more than their share of preemption. */
        change.verdict = VERDICT_UNCERTAIN;
        change.why = WHY_UNTOLD;
    }
    return change;
}

/* Judging an item */

/* Whether the side's time lies in a call or two that are nothing like the rest. */
static bool is_uneven(const Case *one, Side side)
{
    RunClock clock = item_clock(one->match->item, one->judge->clock);
    double longest = MEAN_OF(one, side, times[clock].longest);
    double p10 = MEAN_OF(one, side, times[clock].p10);
    if (has_few_calls(one))
        return longest >= DWARFS_FEW_CALLS * p10;
    return longest >= DWARFS_MANY_CALLS * p10 &&
           longest >= MEAN_OF(one, side, times[clock].total) / 2;
}

static void keep_stronger(Change *kept, Change other)
{
    if (other.verdict < kept->verdict)
        *kept = other;
}

/* Where calls differ widely, the median is known better than a low percentile. It counts in a
 * disturbed run if few calls can have been preempted, and the short calls changed too. Neighbours
 * also slow it through shared caches, so its whole interval must be beyond the threshold. */
static Change judge_disturbed_median(const Case *one, const Change *p10)
{
    double threshold = one->judge->threshold;
    Change median = judge_time(one, MEASURE_MEDIAN);
    const Difference *difference = &median.difference;
    if (difference->base_excess > 0 || difference->later_excess > 0 ||
        median.impact * p10->impact <= 0 ||
        !is_beyond(difference_change(&p10->difference), threshold / 2)) {
        median.verdict = VERDICT_UNCHANGED;
    } else if (median.verdict <= VERDICT_FASTER &&
               !change_is_above(difference_low(difference), threshold) &&
               !change_is_below(difference_high(difference), threshold)) {
        median.verdict = VERDICT_UNCERTAIN;
        median.why = WHY_NOISE;
    }
    return median;
}

Change judge_calls(const Case *one)
{
    const Judge *judge = one->judge;
    bool is_disturbed = subject_is_exposed(one->subject, judge->clock) &&
                        (judge->is_disturbed[BASE_SIDE] || judge->is_disturbed[NEW_SIDE]);
    bool base_is_uneven = is_uneven(one, BASE_SIDE), new_is_uneven = is_uneven(one, NEW_SIDE);
    bool by_longest = has_few_calls(one) ? base_is_uneven || new_is_uneven
                                         : base_is_uneven && new_is_uneven && !is_disturbed;
    Change mean = judge_time(one, MEASURE_MEAN);
    Change typical = judge_time(one, is_disturbed ? MEASURE_P10 : MEASURE_MEDIAN);
    Change kept = by_longest ? judge_time(one, MEASURE_LONGEST) : is_disturbed ? typical : mean;
    keep_stronger(&kept, typical);
    if (is_disturbed)
        keep_stronger(&kept, judge_disturbed_median(one, &typical));
    /* Where the mean is not to be trusted, it is shown only if it stands out all the same. */
    bool stands_out = mean.verdict == VERDICT_UNCERTAIN && mean.why == WHY_UNTOLD;
    if (stands_out)
        mean.why = WHY_MACHINE;
    if (stands_out || mean.verdict <= VERDICT_FASTER)
        keep_stronger(&kept, mean);
    if (one->subject != SUBJECT_FRAMES)
        keep_stronger(&kept, judge_time(one, MEASURE_CALLS));
    return kept;
}

Change judge_samples(const Case *one)
{
    return judge_time(one, MEASURE_SAMPLES);
}

Change judge_memory(const Case *one, Measure measure)
{
    return weigh(one, measure);
}

/* A new zone is often old work, newly marked: then the sum of all time does not grow. */
Change judge_unmatched(const Case *one, size_t matched)
{
    const Judge *judge = one->judge;
    const Matching *matching = judge->matching;
    double impact = quiet_total(one->later) - quiet_total(one->base);
    Change change = {one->later->count > 0 ? VERDICT_ADDED : VERDICT_REMOVED,
                     WHY_UNTOLD,
                     one->subject == SUBJECT_FUNCTIONS ? MEASURE_SAMPLES : MEASURE_CALLS,
                     {NAN, NAN, NAN, NAN},
                     impact};
    /* That one run has no sample of a rare function says nothing. */
    if (one->subject == SUBJECT_FUNCTIONS &&
        one->base->count + one->later->count < FEWEST_NEW_SAMPLES)
        change.verdict = VERDICT_NEGLIGIBLE;
    else if (matched && one->subject != SUBJECT_FRAMES &&
             2 * one->match->runs[NEW_SIDE] > matching->sides[NEW_SIDE].count &&
             impact > fmax(LEAST_IMPACT * one->reference,
                           judge->threshold * (one->reference - impact)) &&
             judge->growth_ns[one->subject] >= impact / 2) {
        change.verdict = VERDICT_SLOWER;
        change.why = which_time_changed(one, &change);
    }
    return change;
}
