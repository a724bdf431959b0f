#include "history/steps.h"

#include <math.h>
#include <string.h>

/* With fewer readings, their spread and a freak among them cannot be told from a step. */
enum { FEWEST_FOR_NOISE = 6 };
enum { FEWEST_IN_A_LEVEL = 3 };
/* So many readings on each side of a step decide it. More would add time and no certainty. */
enum { MOST_JUDGED = 100 };
/* A place must stand out by sqrt(NOISE_FACTOR * (log(n) + NOISE_MARGIN)) standard errors. The best
 * of n places reaches about sqrt(2 log n) by chance, and the margin is for thousands of series. */
#define NOISE_FACTOR 2.4
#define NOISE_MARGIN 9.0
/* For normal noise, the standard deviation over the median difference between neighbours. */
#define DEVIATION_PER_MEDIAN_DIFFERENCE 1.048

typedef struct {
    const double *sums; /* of the first so many smoothed logarithms */
    double least_shift, least_score;
} Search;

/* The small addend keeps a value of 0 finite. */
static double logarithm_of(Reading reading)
{
    return log(reading.value + 1e-3);
}

static double middle_of(double a, double b, double c)
{
    double low = a < b ? a : b, high = a < b ? b : a;
    return c < low ? low : c > high ? high : c;
}

/* The median of each value and its neighbours, which drops a freak run and leaves a step where it
 * is. The latest run stays as it is, since a step may have begun with it. */
static double smoothed(const double *values, size_t count, size_t at)
{
    if (count < FEWEST_FOR_NOISE || at + 1 == count)
        return values[at];
    const double *first = values + (at ? at - 1 : 0);
    return middle_of(first[0], first[1], first[2]);
}

/* Differences between neighbours show the noise, and few of them span a step. Overwrites `values`.
 */
static double noise_of(double *values, size_t count)
{
    if (count < FEWEST_FOR_NOISE)
        return 0;
    /* An even sample of them is enough for a median, and spares most of the sorting. */
    size_t stride = count / 2 / MOST_JUDGED + 1, taken = 0;
    for (size_t i = 0; i + 1 < count; i += stride)
        values[taken++] = fabs(values[i + 1] - values[i]);
    return DEVIATION_PER_MEDIAN_DIFFERENCE * median_of(values, taken);
}

static void try_stretch(const Search *search, size_t from, size_t to, double *best, size_t *place)
{
    const double *sums = search->sums;
    double size = (double)(to - from), mean = (sums[to] - sums[from]) / size;
    for (size_t at = from + 1; at < to; at++) {
        double left = (double)(at - from), sides = left * (size - left);
        double lead = fabs(sums[at] - sums[from] - left * mean) * size;
        /* The two sides' means differ by lead / sides. */
        if (lead * lead > *best * sides * size && lead > search->least_shift * sides) {
            *best = lead * lead / (sides * size);
            *place = at;
        }
    }
}

/* Tries the whole range and ever shorter stretches of it, which overlap, so that a change that was
 * soon undone is found too. Returns 0 if no place stands out. */
static size_t best_place(const Search *search, size_t from, size_t to)
{
    double best = search->least_score;
    size_t place = 0;
    for (size_t size = to - from; size >= 2; size /= size > 16 ? 4 : 2)
        for (size_t start = from;; start += (size + 1) / 2) {
            bool is_last = start + size >= to;
            try_stretch(search, is_last ? to - size : start, is_last ? to : start + size, &best,
                        &place);
            if (is_last)
                break;
        }
    return place;
}

/* Splits each range at its best place, earliest range first, so the steps come out in order. */
static bool propose(StepFinder *finder, const Search *search, size_t count)
{
    finder->pending.count = 0;
    size_t from = 0;
    bool going = vec_push(finder->budget, &finder->pending, count);
    while (going && finder->pending.count) {
        size_t place = best_place(search, from, *vec_last(&finder->pending));
        if (place) {
            going = vec_push(finder->budget, &finder->pending, place);
            continue;
        }
        from = finder->pending.items[--finder->pending.count];
        going = from == count || vec_push(finder->budget, &finder->steps, (Step){from});
    }
    return going;
}

static bool is_nearer(double value, double one, double other)
{
    return fabs(value - one) < fabs(value - other);
}

/* A freak run beside a step makes the smoothed values step one run early or late. The run that is
 * then on the wrong side shows that by its own value. */
static void correct_places(StepFinder *finder, const double *sums, const Reading *readings,
                           size_t count)
{
    Step *steps = finder->steps.items;
    for (size_t i = 0; i < finder->steps.count; i++) {
        size_t at = steps[i].at, from = i ? steps[i - 1].at : 0;
        size_t to = i + 1 < finder->steps.count ? steps[i + 1].at : count;
        double before = sums[at] - sums[at - 1], after = sums[at + 1] - sums[at];
        if (at + 1 < to && is_nearer(logarithm_of(readings[at]), before, after))
            steps[i].at++;
        else if (at - 1 > from && is_nearer(logarithm_of(readings[at - 1]), after, before))
            steps[i].at--;
    }
}

/* Whether a run of the earlier level went as far as the one run after it. */
static bool has_precedent(const Step *step, const Reading *readings)
{
    double value = readings[step->at].value;
    bool rose = value > step->difference.base;
    for (const Reading *run = readings + step->at - step->before; run < readings + step->at; run++)
        if (rose ? run->value - run->excess >= value : run->value <= value)
            return true;
    return false;
}

/* Among thousands of series, some always have a freak in the latest run, or two in a row. */
static bool may_be_freaks(const Step *step, const Reading *readings, size_t count)
{
    if (count < FEWEST_FOR_NOISE)
        return false;
    if (step->before < FEWEST_IN_A_LEVEL)
        return true;
    if (step->at + step->after < count)
        return step->after < FEWEST_IN_A_LEVEL;
    return step->after == 1 && has_precedent(step, readings);
}

static void judge(StepFinder *finder, size_t index, const Reading *readings, size_t count)
{
    Step *step = &finder->steps.items[index];
    step->before = step->at - (index ? step[-1].at : 0);
    step->after = (index + 1 < finder->steps.count ? step[1].at : count) - step->at;
    Reading earlier[MOST_JUDGED], later[MOST_JUDGED];
    Readings base = {earlier, step->before < MOST_JUDGED ? step->before : MOST_JUDGED};
    Readings next = {later, step->after < MOST_JUDGED ? step->after : MOST_JUDGED};
    memcpy(earlier, readings + step->at - base.count, base.count * sizeof *earlier);
    memcpy(later, readings + step->at, next.count * sizeof *later);
    step->difference = readings_differ(base, next);
    step->is_real = difference_direction(&step->difference, finder->threshold) != 0 &&
                    !may_be_freaks(step, readings, count);
}

/* A short level that barely differs from its neighbour is the weakest. */
static double strength(const Step *step)
{
    double before = (double)step->before, after = (double)step->after;
    double shift = log((step->difference.later + 1) / (step->difference.base + 1));
    return shift * shift * before * after / (before + after);
}

/* Drops the weakest step that is not real, and judges its neighbours again, until all are real. */
static void keep_real(StepFinder *finder, const Reading *readings, size_t count)
{
    Step *steps = finder->steps.items;
    for (size_t i = 0; i < finder->steps.count; i++)
        judge(finder, i, readings, count);
    for (;;) {
        size_t weakest = SIZE_MAX;
        double least = INFINITY;
        for (size_t i = 0; i < finder->steps.count; i++)
            if (!steps[i].is_real && (weakest == SIZE_MAX || strength(&steps[i]) < least)) {
                weakest = i;
                least = strength(&steps[i]);
            }
        if (weakest == SIZE_MAX)
            return;
        memmove(steps + weakest, steps + weakest + 1,
                (--finder->steps.count - weakest) * sizeof *steps);
        if (weakest > 0)
            judge(finder, weakest - 1, readings, count);
        if (weakest < finder->steps.count)
            judge(finder, weakest, readings, count);
    }
}

static bool spans_threshold(const Reading *readings, size_t count, double threshold)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = readings[i].value < least ? readings[i].value : least;
        most = readings[i].value > most ? readings[i].value : most;
    }
    return most > least * (1 + threshold);
}

bool steps_find(StepFinder *finder, const Reading *readings, size_t count)
{
    finder->steps.count = finder->numbers.count = 0;
    if (!spans_threshold(readings, count, finder->threshold))
        return true;
    if (!vec_extend(finder->budget, &finder->numbers, 2 * count + 1))
        return false;
    double *logarithms = finder->numbers.items, *sums = logarithms + count;
    for (size_t i = 0; i < count; i++)
        logarithms[i] = logarithm_of(readings[i]);
    for (size_t i = 0; i < count; i++)
        sums[i + 1] = sums[i] + smoothed(logarithms, count, i);
    double noise = noise_of(logarithms, count);
    Search search = {sums, log1p(finder->threshold) / 2 + 1e-9,
                     noise * noise * NOISE_FACTOR * (log((double)count) + NOISE_MARGIN)};
    if (!propose(finder, &search, count))
        return false;
    correct_places(finder, sums, readings, count);
    keep_real(finder, readings, count);
    return true;
}
