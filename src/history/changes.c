#include "history/changes.h"

/* A zone that comes or goes counts from this share of the time in zones. */
#define LEAST_SHARE 0.01

typedef struct {
    History *history;
    const Trends *trends;
    SeriesChanges *changes;
    StepFinder finder;
    Reading *readings; /* room for every run */

    /* The series and lane at hand. */
    const Series *series;
    const Lane *lane;
    const TrendPoint *points;
    size_t count;
} Search;

static const TrendPlace *place_of(const Search *search, const TrendPoint *point)
{
    return &search->trends->places.items[point->place];
}

static double share_of(const Search *search, const TrendPoint *point)
{
    Subject subject = search->series->subject;
    return search->trends->list->is_part
               ? NAN
               : point_weight(point, subject) / place_of(search, point)->totals[subject];
}

static Measure level_measure(const Search *search)
{
    return item_steadiest_measure(&(RunItem){search->series->subject}, search->lane->clock);
}

static bool add_change(Search *search, SeriesChange change, size_t previous_place, size_t place)
{
    change.series = search->series;
    change.lane = search->lane;
    change.previous = search->trends->places.items[previous_place].run;
    change.run = search->trends->places.items[place].run;
    return vec_push(search->history->budget, search->changes, change);
}

static bool is_amount(Measure measure)
{
    return measure == MEASURE_CALLS || measure == MEASURE_ALLOCATIONS || measure == MEASURE_SAMPLES;
}

static Reading reading_of(const Search *search, const TrendPoint *point, Measure measure)
{
    const RunSummary *run = &place_of(search, point)->run->summary;
    Reading reading = {point->value, point->below, point->above, point->excess};
    if (measure == MEASURE_CALLS || measure == MEASURE_ALLOCATIONS)
        reading = item_reading(run, &(RunItem){.count = point->count}, WALL_CLOCK, measure);
    if (!is_amount(measure) || !search->lane->has_frames)
        return reading;
    return (Reading){reading.value / run->frames, reading.below / run->frames,
                     reading.above / run->frames, reading.excess / run->frames};
}

static double mean_count(const TrendPoint *points, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += points[i].count;
    return sum / (double)count;
}

/* What happens a fixed number of times, as at start-up, changes for each frame whenever the runs
 * get longer or shorter. So the amount in a whole run must have moved the same way. */
static bool moved_in_total(const Search *search, const Step *step)
{
    const TrendPoint *at = search->points + step->at;
    double change = mean_count(at, step->after) / mean_count(at - step->before, step->before) - 1;
    double least = search->finder.threshold / 2;
    return difference_change(&step->difference) > 0 ? change_is_above(change, least)
                                                    : change_is_below(change, least);
}

static bool find_steps(Search *search, Measure measure)
{
    for (size_t i = 0; i < search->count; i++)
        search->readings[i] = reading_of(search, &search->points[i], measure);
    if (!steps_find(&search->finder, search->readings, search->count))
        return false;
    for (size_t i = 0; i < search->finder.steps.count; i++) {
        const Step *step = &search->finder.steps.items[i];
        if (is_amount(measure) && search->lane->has_frames && !moved_in_total(search, step))
            continue;
        /* It is measured against the larger side, so that a fall counts like the rise it undoes. */
        const TrendPoint *at = &search->points[step->at];
        double base = step->difference.base, later = step->difference.later;
        double impact =
            share_of(search, later > base ? at : at - 1) * (later - base) / fmax(base, later);
        SeriesChange change = {.measure = measure, .step = *step, .impact = impact};
        if (measure == MEASURE_ALLOCATIONS)
            change.impact = NAN;
        if (!add_change(search, change, at[-1].place, at->place))
            return false;
    }
    return true;
}

static bool add_coming_or_going(Search *search, SeriesEvent event, const TrendPoint *edge)
{
    double share = share_of(search, edge);
    bool came = event == SERIES_ADDED;
    size_t place = edge->place + !came, before = place - search->lane->first;
    Difference difference = {came ? NAN : edge->value, came ? edge->value : NAN, NAN, NAN};
    Step step = {0, came ? before : search->count, search->lane->count - before, difference};
    SeriesChange change = {.event = event, level_measure(search), step, came ? share : -share};
    if (came)
        change.step.after = search->count;
    return share < LEAST_SHARE || add_change(search, change, place - 1, place);
}

/* A zone that only some runs happen to have neither comes nor goes. So it must be in every run from
 * its first to its last, which are at least two unless it is new in the latest. */
static bool find_coming_and_going(Search *search)
{
    const TrendPoint *first = search->points, *last = first + search->count - 1;
    bool is_in_latest = last->place + 1 == search->lane->first + search->lane->count;
    if (last->place - first->place + 1 != search->count || (search->count < 2 && !is_in_latest))
        return true;
    return (first->place == search->lane->first ||
            add_coming_or_going(search, SERIES_ADDED, first)) &&
           (is_in_latest || add_coming_or_going(search, SERIES_REMOVED, last));
}

static bool search_lane(Search *search)
{
    if (!find_steps(search, level_measure(search)))
        return false;
    switch (search->series->subject) {
    case SUBJECT_ZONES:
    case SUBJECT_GPU_ZONES:
        return find_steps(search, MEASURE_CALLS) && find_coming_and_going(search);
    case SUBJECT_MEMORY:
        return find_steps(search, MEASURE_ALLOCATIONS);
    default:
        return true;
    }
}

static bool search_series(Search *search, const Trend *trend)
{
    for (size_t first = 0, end = 0; first < trend->count; first = end) {
        search->points = trend->items + first;
        const Lane *lane = search->lane =
            &search->trends->lanes.items[place_of(search, search->points)->lane];
        while (end < trend->count && trend->items[end].place < lane->first + lane->count)
            end++;
        search->count = end - first;
        if (!search_lane(search))
            return history_out_of_memory(search->history);
    }
    return true;
}

static double size_of(const SeriesChange *change)
{
    return isnan(change->impact) ? -1 : fabs(change->impact);
}

static int by_impact(const void *left, const void *right)
{
    const SeriesChange *a = left, *b = right;
    if (size_of(a) != size_of(b))
        return ORDER_OF(size_of(b), size_of(a));
    if (a->run != b->run)
        return ORDER_OF(b->run, a->run);
    return a->series != b->series ? ORDER_OF(a->series, b->series)
                                  : ORDER_OF(a->measure, b->measure);
}

bool changes_find(History *history, const Trends *trends, double threshold, SeriesChanges *changes)
{
    *changes = (SeriesChanges){0};
    Search search = {history,
                     trends,
                     changes,
                     {history->budget, threshold},
                     mem_zeroed(history->budget, trends->places.count, sizeof(Reading))};
    if (!search.readings)
        return history_out_of_memory(history);
    for (size_t i = 0; i < trends->list->all.count; i++) {
        search.series = &trends->list->all.items[i];
        if (!progress_check(history->progress, history->error) ||
            !search_series(&search, &trends->of_series[i]))
            return false;
    }
    vec_sort(changes, by_impact);
    return true;
}
