#include "history/summaries.h"

#include "analysis/compare/disturbance.h"

/* Fills the cells from ITEM_FIRST_FIGURE on. */
typedef void ItemWriter(const Run *run, size_t index, Cell *next);

static void write_levels(const Run *run, size_t index, Cell *next)
{
    const RunItem *item = &run->summary.items.items[index];
    *next++ = real_or_null(item->count);
    for (RunClock clock = 0; clock < RUN_CLOCK_COUNT; clock++) {
        Reading reading = {NAN, NAN, NAN, NAN};
        if (clock == WALL_CLOCK || run->summary.has_switches > 0)
            reading = item_reading(&run->summary, item, clock, item_steadiest_measure(item, clock));
        *next++ = real_or_null(reading.value);
        *next++ = real_or_null(reading.below);
        *next++ = real_or_null(reading.above);
        *next++ = real_or_null(reading.excess);
    }
}

static void write_figures(const Run *run, size_t index, Cell *next)
{
    const RunItem *item = &run->summary.items.items[index];
#define X(field) *next++ = real_or_null(item->field);
    ITEM_FIELDS(X)
#undef X
    for (const CallTimes *times = item->times; times < item->times + RUN_CLOCK_COUNT; times++) {
#define X(field) *next++ = real_or_null(times->field);
        CALL_TIME_FIELDS(X)
#undef X
    }
    *next = text_or_null(run->histograms ? run->histograms[index] : NULL);
}

typedef struct {
    int64_t series;
    size_t index;
} KeyedItem;

static int by_series(const void *left, const void *right)
{
    return ORDER_OF(((const KeyedItem *)left)->series, ((const KeyedItem *)right)->series);
}

/* Rows in the order of their keys fill SQLite's pages, where any other would leave a third free. */
static bool write_run(History *history, const Run *run, ItemWriter *write)
{
    int64_t project = project_key(run->project);
    size_t count = run->summary.items.count;
    KeyedItem *items = mem_zeroed(history->budget, count, sizeof *items);
    if (!items)
        return history_out_of_memory(history);
    for (size_t i = 0; i < count; i++)
        items[i] = (KeyedItem){series_key(project, &run->summary.items.items[i]), i};
    qsort(items, count, sizeof *items, by_series);
    bool going = true;
    for (size_t i = 0; going && i <= count; i++) {
        Cell cells[MOST_STORED_COLUMNS] = {integer_cell(project), integer_cell(run->batch),
                                           integer_cell(i < count ? items[i].series : END_MARK)};
        if (i < count)
            write(run, items[i].index, cells + ITEM_FIRST_FIGURE);
        going = history_add_row(history, cells);
    }
    mem_free(items);
    return going;
}

static bool write_table(History *history, const StoredTable *table, const Run *runs, size_t count,
                        ItemWriter *write)
{
    bool going = history_begin_rows(history, table);
    for (size_t i = 0; going && i < count; i++)
        going = write_run(history, &runs[i], write);
    return going && history_end_rows(history);
}

bool summaries_write(History *history, Run *runs, size_t count)
{
    int64_t first_batch = new_batch();
    for (size_t i = 0; i < count; i++)
        runs[i].batch = first_batch + (int64_t)i;
    return series_add(history, runs, count) &&
           write_table(history, &figures_table, runs, count, write_figures) &&
           write_table(history, &levels_table, runs, count, write_levels);
}

typedef struct {
    size_t run, series;
    RunItem item;
    const char *histogram;
} ReadItem;

typedef struct {
    History *history;
    const SeriesList *list;
    VEC(ReadItem) items;
} FigureReader;

static bool take_figures(void *context, size_t run, size_t series, const Cell *cells)
{
    FigureReader *reader = context;
    const Series *names = &reader->list->all.items[series];
    ReadItem read = {run, series, {names->subject, names->name, names->function, names->text}};
    const Cell *next = cells + ITEM_FIRST_FIGURE;
#define X(field) read.item.field = real_or_nan(*next++);
    ITEM_FIELDS(X)
#undef X
    for (RunClock clock = 0; clock < RUN_CLOCK_COUNT; clock++) {
#define X(field) read.item.times[clock].field = real_or_nan(*next++);
        CALL_TIME_FIELDS(X)
#undef X
    }
    return history_keep_text(reader->history, *next, &read.histogram) &&
           (vec_push(reader->history->budget, &reader->items, read) ||
            history_out_of_memory(reader->history));
}

static int by_run_and_series(const void *left, const void *right)
{
    const ReadItem *a = left, *b = right;
    return a->run != b->run ? ORDER_OF(a->run, b->run) : ORDER_OF(a->series, b->series);
}

bool summaries_read(History *history, const SeriesList *list, Run *runs, size_t count)
{
    FigureReader reader = {history, list};
    if (!series_select(history, list, runs, count, (Selection){&figures_table}, take_figures,
                       &reader))
        return false;
    vec_sort(&reader.items, by_run_and_series);
    const char **histograms = mem_zeroed(history->budget, reader.items.count, sizeof(char *));
    bool going = histograms != NULL;
    for (size_t i = 0; going && i < reader.items.count; i++) {
        const ReadItem *read = &reader.items.items[i];
        Run *run = &runs[read->run];
        if (!run->summary.items.count)
            run->histograms = histograms + i;
        histograms[i] = read->histogram;
        going = vec_push(history->budget, &run->summary.items, read->item);
    }
    vec_free(&reader.items);
    return going || history_out_of_memory(history);
}
