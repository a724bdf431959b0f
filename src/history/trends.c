#include "history/trends.h"

#include <string.h>

typedef struct {
    const char *testbed, *branch;
    size_t run;
} LaneKey;

static int compare_lanes(const LaneKey *a, const LaneKey *b)
{
    int order = strcmp(a->testbed, b->testbed);
    return order ? order : strcmp(a->branch, b->branch);
}

static int by_lane(const void *left, const void *right)
{
    const LaneKey *a = left, *b = right;
    int order = compare_lanes(a, b);
    return order ? order : ORDER_OF(a->run, b->run);
}

static LaneKey *sort_by_lane(Budget *budget, const Runs *runs)
{
    LaneKey *keys = mem_zeroed(budget, runs->count, sizeof *keys);
    for (size_t i = 0; keys && i < runs->count; i++) {
        char testbed[LABEL_SIZE], branch[LABEL_SIZE];
        run_testbed(&runs->items[i], testbed);
        labels_find(runs->items[i].labels, "branch", branch);
        keys[i] = (LaneKey){mem_string(budget, testbed), mem_string(budget, branch), i};
        if (!keys[i].testbed || !keys[i].branch)
            return NULL;
    }
    if (keys)
        qsort(keys, runs->count, sizeof *keys, by_lane);
    return keys;
}

static bool make_lanes(Budget *budget, const Runs *runs, Trends *trends)
{
    const LaneKey *keys = sort_by_lane(budget, runs);
    trends->place_of_run = mem_zeroed(budget, runs->count, sizeof *trends->place_of_run);
    if (!keys || !trends->place_of_run || !vec_extend(budget, &trends->places, runs->count))
        return false;
    for (size_t i = 0; i < runs->count; i++) {
        if ((i == 0 || compare_lanes(&keys[i - 1], &keys[i]) != 0) &&
            !vec_push(budget, &trends->lanes,
                      (Lane){keys[i].testbed, keys[i].branch, i, 0, CPU_CLOCK, true}))
            return false;
        const Run *run = &runs->items[keys[i].run];
        Lane *lane = vec_last(&trends->lanes);
        lane->count++;
        lane->has_frames &= run->summary.frames > 0;
        if (!(run->summary.has_switches > 0))
            lane->clock = WALL_CLOCK;
        trends->places.items[i] = (TrendPlace){run, trends->lanes.count - 1};
        trends->place_of_run[keys[i].run] = i;
    }
    return true;
}

double point_weight(const TrendPoint *point, Subject subject)
{
    bool is_amount = subject == SUBJECT_FUNCTIONS || subject == SUBJECT_MEMORY;
    return is_amount ? point->value : (double)point->value * point->count;
}

typedef struct {
    History *history;
    Trends *trends;
} LevelReader;

static size_t first_column_of(RunClock clock)
{
    return LEVEL_FIRST_READING + (size_t)clock * READING_COLUMNS;
}

static bool take_level(void *context, size_t run, size_t series, const Cell *cells)
{
    const LevelReader *reader = context;
    Trends *trends = reader->trends;
    TrendPlace *place = &trends->places.items[trends->place_of_run[run]];
    const Cell *reading = cells + first_column_of(trends->lanes.items[place->lane].clock);
    TrendPoint point = {(uint32_t)trends->place_of_run[run], (float)real_or_nan(cells[LEVEL_COUNT]),
                        (float)real_or_nan(reading[0]),      (float)real_or_nan(reading[1]),
                        (float)real_or_nan(reading[2]),      (float)real_or_nan(reading[3])};
    if (!(point.value >= 0 && point.count > 0))
        return true;
    Subject subject = trends->list->all.items[series].subject;
    place->totals[subject] += point_weight(&point, subject);
    return vec_push(reader->history->budget, &trends->of_series[series], point) ||
           history_out_of_memory(reader->history);
}

static int by_place(const void *left, const void *right)
{
    return ORDER_OF(((const TrendPoint *)left)->place, ((const TrendPoint *)right)->place);
}

static bool is_in_order(const Trend *trend)
{
    for (size_t i = 1; i < trend->count; i++)
        if (trend->items[i - 1].place > trend->items[i].place)
            return false;
    return true;
}

static bool uses_clock(const Trends *trends, RunClock clock)
{
    for (size_t i = 0; i < trends->lanes.count; i++)
        if (trends->lanes.items[i].clock == clock)
            return true;
    return false;
}

bool trends_read(History *history, const SeriesList *list, const Runs *runs, Trends *trends)
{
    *trends =
        (Trends){list, .of_series = mem_zeroed(history->budget, list->all.count, sizeof(Trend))};
    if (!trends->of_series || !make_lanes(history->budget, runs, trends))
        return history_out_of_memory(history);
    uint8_t picks[MOST_STORED_COLUMNS] = {ITEM_BATCH, ITEM_SERIES, LEVEL_COUNT};
    Selection rows = {&levels_table, .picks = picks, .pick_count = 3};
    for (RunClock clock = 0; clock < RUN_CLOCK_COUNT; clock++)
        for (size_t i = 0; i < READING_COLUMNS && uses_clock(trends, clock); i++)
            picks[rows.pick_count++] = (uint8_t)(first_column_of(clock) + i);
    if (!series_select(history, list, runs->items, runs->count, rows, take_level,
                       &(LevelReader){history, trends}))
        return false;
    for (Trend *trend = trends->of_series; trend < trends->of_series + list->all.count; trend++)
        if (!is_in_order(trend))
            vec_sort(trend, by_place);
    return true;
}

bool trends_has(const Trends *trends, size_t series, size_t run)
{
    const Trend *trend = &trends->of_series[series];
    TrendPoint wanted = {(uint32_t)trends->place_of_run[run]};
    return trend->count && bsearch(&wanted, trend->items, trend->count, sizeof wanted, by_place);
}
