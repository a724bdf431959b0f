#include "analysis/compare/readings.h"

#include "base/vec.h"

#include <math.h>

/* One run in this many is set aside at either end, so that a freak run decides nothing. */
enum { TRIM_ONE_IN = 5 };
/* With two or three runs in all, t would let no change through. */
#define GREATEST_T 6.0
/* A reading counts as undisturbed up to this share of its value. */
#define QUIET_EXCESS 0.01
/* How much of a gap between all runs of one side and all of the other can be chance. */
#define CHANCE_GAP 1.5

typedef struct {
    double value, excess;
    double below, above;     /* from the noise within the runs */
    double squares, degrees; /* of the spread between the runs */
    double least, most;      /* of the runs that were kept */
    double kept;             /* how many runs make up `value` */
} Side;

double student_99(double degrees)
{
    static const double table[] = {63.66, 9.925, 5.841, 4.604, 4.032,
                                   3.707, 3.499, 3.355, 3.250, 3.169};
    if (degrees >= 11)
        return NORMAL_99 + 4.92 / degrees + 10 / (degrees * degrees);
    return table[degrees >= 2 ? (size_t)degrees - 1 : 0];
}

static int compare_doubles(const void *left, const void *right)
{
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(count - 1) / 2];
}

static int compare_values(const void *left, const void *right)
{
    return ORDER_OF(((const Reading *)left)->value, ((const Reading *)right)->value);
}

/* Where two or more runs were not disturbed, the others only add doubt. */
static Readings prefer_quiet(Readings all)
{
    size_t quiet = 0;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].excess <= QUIET_EXCESS * all.items[i].value) {
            Reading first_disturbed = all.items[quiet];
            all.items[quiet++] = all.items[i];
            all.items[i] = first_disturbed;
        }
    return quiet >= 2 ? (Readings){all.items, quiet} : all;
}

/* Yuen's method: a trimmed mean, whose spread is that of the values with each end pulled in. */
static Side measure_side(Readings runs)
{
    qsort(runs.items, runs.count, sizeof *runs.items, compare_values);
    size_t first = runs.count / TRIM_ONE_IN, last = runs.count - 1 - first;
    Side side = {.kept = (double)(last - first + 1), .degrees = (double)(last - first)};
    double sum = 0;
    for (size_t i = first; i <= last; i++) {
        const Reading *run = &runs.items[i];
        sum += run->value;
        side.excess += run->excess / side.kept;
        side.below += run->below * run->below;
        side.above += run->above * run->above;
    }
    side.value = sum / side.kept;
    side.below = sqrt(side.below) / side.kept;
    side.above = sqrt(side.above) / side.kept;

    double least = side.least = runs.items[first].value, most = side.most = runs.items[last].value;
    double middle = (sum + (double)first * (least + most)) / (double)runs.count;
    for (size_t i = 0; i < runs.count; i++) {
        double deviation = fmin(fmax(runs.items[i].value, least), most) - middle;
        side.squares += deviation * deviation;
    }
    return side;
}

typedef struct {
    double below, above;
} Reach;

/* The ratio, on the side of `sign`, at which later - ratio * base is just what noise can explain
 * (Fieller's bound). It is infinite upwards if the base may be 0. */
static double bound_of_ratio(double later, double later_reach, double base, double base_reach,
                             int sign)
{
    double a = base * base - base_reach * base_reach, c = later * later - later_reach * later_reach;
    double b = later * base, root = sqrt(fmax(0, b * b - a * c));
    if (sign < 0)
        return c <= 0 ? 0 : c / (b + root);
    return a <= 0 ? INFINITY : (b + root) / a;
}

/* How far the new side's value may be off, once the base's noise is put on it. In a saving of 90%,
 * only a tenth of that noise counts. */
static Reach reach_within_runs(const Side *base, const Side *later)
{
    Reach reach = {hypot(later->below, base->above), hypot(later->above, base->below)};
    double from = base->value, to = later->value;
    if (from <= 0 || !isfinite(reach.below + reach.above))
        return reach;
    return (Reach){to - from * bound_of_ratio(to, later->below, from, base->above, -1),
                   from * bound_of_ratio(to, later->above, from, base->below, 1) - to};
}

/* The variance of a side's value. A single run is taken to vary as the other
 * side's runs do. */
static double variance_of(const Side *side, const Side *other, bool is_relative)
{
    const Side *known = side->degrees > 0 ? side : other;
    double unit = is_relative ? known->value : 1;
    return known->squares / known->degrees / side->kept / (unit * unit);
}

/* Welch's interval. Runs differ by factors, so it is for the logarithm of the ratio, if there is
 * one. */
static Reach reach_between_runs(const Side *base, const Side *later)
{
    bool is_ratio = base->value > 0 && later->value > 0;
    double a = variance_of(base, later, is_ratio), b = variance_of(later, base, is_ratio);
    double degrees = base->degrees + later->degrees;
    if (a + b > 0 && base->degrees > 0 && later->degrees > 0)
        degrees = (a + b) * (a + b) / (a * a / base->degrees + b * b / later->degrees);
    double reach = fmin(student_99(degrees), GREATEST_T) * sqrt(a + b);
    if (!is_ratio)
        return (Reach){reach, reach};
    double ratio = later->value / base->value, low = ratio * exp(-reach), high = ratio * exp(reach);
    /* One odd run among few widens that interval beyond any use. */
    if (base->kept >= SEVERAL_RUNS && later->kept >= SEVERAL_RUNS) {
        low = fmax(low, later->least / base->most / CHANCE_GAP);
        high = fmin(high, later->most / base->least * CHANCE_GAP);
    }
    return (Reach){later->value - low * base->value, high * base->value - later->value};
}

static double excess_share(const Side *side)
{
    return side->value > 0 ? side->excess / side->value : 0;
}

/* Leaves to the more disturbed side only what the other did not have. */
static void cancel_common_load(Side *base, Side *later)
{
    double common = fmin(excess_share(base), excess_share(later));
    if (common >= 1)
        return;
    base->excess = base->value * (excess_share(base) - common) / (1 - common);
    later->excess = later->value * (excess_share(later) - common) / (1 - common);
}

Difference readings_differ(Readings base_runs, Readings later_runs)
{
    base_runs = prefer_quiet(base_runs);
    later_runs = prefer_quiet(later_runs);
    Side base = measure_side(base_runs), later = measure_side(later_runs);
    if (base_runs.count >= SEVERAL_RUNS && later_runs.count >= SEVERAL_RUNS)
        cancel_common_load(&base, &later);
    Reach reach = reach_within_runs(&base, &later);
    if (base.degrees + later.degrees > 0) {
        /* The spread between runs includes the noise within them, so the wider one counts. */
        Reach between = reach_between_runs(&base, &later);
        reach = (Reach){fmax(reach.below, between.below), fmax(reach.above, between.above)};
    }
    return (Difference){base.value,  later.value, reach.below,
                        reach.above, base.excess, later.excess};
}

double difference_change(const Difference *difference)
{
    return difference->later / difference->base - 1;
}

double difference_low(const Difference *difference)
{
    double least = difference->later - difference->later_excess - difference->below;
    return least < 0 ? -1 : least / difference->base - 1;
}

double difference_high(const Difference *difference)
{
    double base = fmax(0, difference->base - difference->base_excess);
    return (difference->later + difference->above) / base - 1;
}

int difference_direction(const Difference *difference, double threshold)
{
    double change = difference_change(difference);
    if (change_is_above(change, threshold))
        return change_is_above(difference_low(difference), threshold / 2);
    return -(change_is_below(change, threshold) &&
             change_is_below(difference_high(difference), threshold / 2));
}
