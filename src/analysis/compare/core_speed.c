/* On a busy machine, code that has a CPU still shares its core and caches, which can slow it by up
 * to about SLOWEST_CORE. How much depends on the code, and changes from moment to moment. More work
 * differs in that it slows all calls of a zone alike, and leaves the other zones as they were. */
#include "analysis/compare/judge.h"
#include "analysis/name_match.h"

#include <math.h>

#define SLOWEST_CORE 2.5
#define FAIRLY_STEADY_RATIO 1.2
/* With fewer, chance alone moves a function's time by more than the cores' speed. */
enum { FEWEST_SAMPLES = 100, FEWEST_OUTLIERS = 3 };
/* A shared core stalls at other instructions, which moves samples between small functions. */
#define LEAST_SAMPLED_IMPACT 0.05

static Side other_than(Side side)
{
    return side == NEW_SIDE ? BASE_SIDE : NEW_SIDE;
}

/* The figures of a zone's calls, as the mean over a side's runs. */
static CallTimes calls_of(const Case *one, Side side)
{
    RunClock clock = one->judge->clock;
#define X(field) .field = MEAN_OF(one, side, times[clock].field),
    return (CallTimes){CALL_TIME_FIELDS(X)};
#undef X
}

/* Whether waiting for a CPU may be part of a percentile on the wall clock. */
static bool may_be_preempted(const Case *one, Measure measure)
{
    for (Side side = 0; side < SIDE_COUNT && one->judge->clock == WALL_CLOCK; side++) {
        const RunSummaries *runs = &one->judge->matching->sides[side];
        for (size_t run = 0; run < runs->count; run++) {
            const RunItem *item = one->match->of_run[side][run];
            if (item && item_reading(&runs->items[run], item, WALL_CLOCK, measure).excess > 0)
                return true;
        }
    }
    return false;
}

static bool is_plain_work(const Case *one)
{
    if (one->judge->clock == WALL_CLOCK)
        return !name_suggests_wait(one->match->item->name) && !may_be_preempted(one, MEASURE_P10);
    return 2 * MEAN_OF(one, BASE_SIDE, blocked_ns) < calls_of(one, BASE_SIDE).total;
}

/* The time of the same work on the new side, as a multiple of the base's. NaN if it is unknown. */
static double slowness(const Case *one)
{
    const Matching *matching = one->judge->matching;
    const RunItem *item = one->match->item;
    double count = fmin(MEAN_OF(one, BASE_SIDE, count), MEAN_OF(one, NEW_SIDE, count));
    if (item->subject == SUBJECT_FUNCTIONS && count >= FEWEST_SAMPLES)
        return match_mean_amount(matching, one->match, NEW_SIDE) /
               match_mean_amount(matching, one->match, BASE_SIDE) / matching->work_ratio;
    if (item->subject != SUBJECT_ZONES || count < FEWEST_CALLS || !is_plain_work(one))
        return NAN;
    CallTimes base = calls_of(one, BASE_SIDE), later = calls_of(one, NEW_SIDE);
    return one->judge->clock == CPU_CLOCK ? later.median / base.median : later.p10 / base.p10;
}

/* No sharing of a core makes a call take three times as long. */
static bool stalls_more_often(const Case *one, Side worse)
{
    double share = calls_of(one, worse).outliers;
    return one->judge->clock == CPU_CLOCK &&
           share * MEAN_OF(one, worse, count) >= FEWEST_OUTLIERS &&
           share >= 2 * calls_of(one, other_than(worse)).outliers;
}

/* Whether some calls hardly slowed, though the whole did by `ratio`. Calls far shorter than the
 * median do other work, and tell nothing. */
static bool is_uneven(const Case *one, Side worse, double ratio)
{
    CallTimes slow = calls_of(one, worse), fast = calls_of(one, other_than(worse));
    const double pairs[][2] = {
        {slow.p2, fast.p2}, {slow.p10, fast.p10}, {slow.median, fast.median}};
    double least = 1 + fmin(one->judge->threshold, (ratio - 1) / 2);
    size_t count = may_be_preempted(one, MEASURE_MEDIAN) ? COUNT_OF(pairs) - 1 : COUNT_OF(pairs);
    for (size_t i = 0; i < count; i++)
        if (pairs[i][0] * SLOWEST_CORE > slow.median && pairs[i][0] < least * pairs[i][1])
            return true;
    return false;
}

/* Whether each side's median is within this ratio of its 10th percentile. */
static bool is_within(const Case *one, double ratio)
{
    CallTimes base = calls_of(one, BASE_SIDE), later = calls_of(one, NEW_SIDE);
    return base.median <= ratio * base.p10 && later.median <= ratio * later.p10;
}

/* Whether the calls vary much less within either side than between the two. */
static bool sides_are_apart(const Case *one, Side worse)
{
    CallTimes slow = calls_of(one, worse), fast = calls_of(one, other_than(worse));
    return is_within(one, STEADY_RATIO) ||
           (slow.p10 > fast.p90 && slow.p10 > STEADY_RATIO * fast.median);
}

/* Whether both sides have the same quick and the same slow calls, and only the mix differs. A
 * virtual machine sees that when its host gives a core's other half to another guest at times. */
static bool has_two_speeds(const Case *one, Side worse, double ratio)
{
    CallTimes slow = calls_of(one, worse), fast = calls_of(one, other_than(worse));
    double margin = 1 + one->judge->threshold;
    return slow.median > margin * fast.median && slow.median < margin * fast.p90 &&
           is_uneven(one, worse, ratio);
}

static bool is_slower_on(Side side, double ratio)
{
    return (side == NEW_SIDE ? ratio : 1 / ratio) > STEADY_RATIO;
}

void core_speed_measure(Judge *judge)
{
    for (size_t i = 0; i < judge->matching->matches.count; i++) {
        Case one = {judge, &judge->matching->matches.items[i]};
        Subject subject = one.match->item->subject;
        double ratio = slowness(&one);
        if (!isfinite(ratio))
            continue;
        Side worse = ratio > 1 ? NEW_SIDE : BASE_SIDE;
        judge->paces[subject].known++;
        judge->paces[subject].slower[worse] += is_slower_on(worse, ratio);
        ratio = fmax(ratio, 1 / ratio);
        double *greatest = judge->paces[subject].greatest[worse];
        greatest[1] = fmax(greatest[1], fmin(ratio, greatest[0]));
        greatest[0] = fmax(greatest[0], ratio);
        if (subject == SUBJECT_ZONES && ratio > STEADY_RATIO)
            judge->some_zone_is_uneven[worse] |= is_uneven(&one, worse, ratio);
    }
}

static bool many_others_are_slower(const Case *one, Subject subject, Side worse)
{
    Paces others = one->judge->paces[subject];
    if (subject == one->subject && isfinite(slowness(one))) {
        others.known--;
        others.slower[worse] -= is_slower_on(worse, slowness(one));
    }
    return others.known && 3 * others.slower[worse] >= others.known;
}

/* Other zones are slower too. A zone whose calls vary may simply suffer more from that than they
 * do. One whose calls do not is doubted only if all slowed alike, and some show that it was the
 * core. */
static bool goes_with_the_others(const Case *one, Side worse)
{
    const Judge *judge = one->judge;
    const double *greatest = judge->paces[SUBJECT_ZONES].greatest[worse];
    double ratio = worse == NEW_SIDE ? slowness(one) : 1 / slowness(one),
           margin = 1 + judge->threshold;
    bool stands_out = ratio > greatest[1] * margin;
    if (sides_are_apart(one, worse))
        return judge->some_zone_is_uneven[worse] && !stands_out && greatest[0] <= ratio * margin;
    return !stands_out || !is_within(one, FAIRLY_STEADY_RATIO);
}

bool core_speed_may_explain(const Case *one, const Change *change)
{
    const Judge *judge = one->judge;
    const RunSummaries *sides = judge->matching->sides;
    Side worse = change->impact > 0 ? NEW_SIDE : BASE_SIDE;
    double ratio = 1 + difference_change(&change->difference);
    ratio = fmax(ratio, 1 / ratio);
    double share = fabs(change->impact) / one->reference;
    bool is_busy = judge->is_disturbed[worse] || judge->load[worse] >= CROWDED_LOAD;
    if (!is_busy && one->subject != SUBJECT_ZONES)
        return false;
    if (one->subject == SUBJECT_FUNCTIONS && share < LEAST_SAMPLED_IMPACT)
        return true;
    if (sides[BASE_SIDE].count >= SEVERAL_RUNS && sides[NEW_SIDE].count >= SEVERAL_RUNS)
        return false;
    if (one->subject == SUBJECT_FUNCTIONS) {
        Subject witnesses = judge->paces[SUBJECT_ZONES].known >= 2 ? SUBJECT_ZONES : one->subject;
        return (ratio < SLOWEST_CORE || share < GROSS_IMPACT) &&
               (judge->some_zone_is_uneven[worse] || many_others_are_slower(one, witnesses, worse));
    }
    if (one->subject != SUBJECT_ZONES || ratio >= SLOWEST_CORE || change->why == WHY_BLOCKED ||
        change->measure == MEASURE_CALLS || stalls_more_often(one, worse))
        return false;
    if (!is_busy)
        return has_two_speeds(one, worse, ratio);
    return is_uneven(one, worse, ratio) ||
           (many_others_are_slower(one, SUBJECT_ZONES, worse) && goes_with_the_others(one, worse));
}
