#include "history/series.h"

#include "analysis/name_match.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

/* Together these keep a statement below ClickHouse's usual limit of 256 KiB. */
enum { RUNS_IN_A_STATEMENT = 10000, SERIES_IN_A_STATEMENT = 500 };

int64_t series_key(int64_t project, const RunItem *item)
{
    uint64_t hash = (uint64_t)project + item->subject;
    const char *const texts[] = {item->name, item->function, item->text};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], texts[i] ? strlen(texts[i]) + 1 : 0, hash);
    return (int64_t)(hash >> 1 | 1); /* never END_MARK */
}

typedef struct {
    History *history;
    SeriesList *list;
} NameReader;

static bool take_name(void *context, const Cell *cells, Error *error)
{
    const NameReader *reader = context;
    History *history = reader->history;
    SeriesList *list = reader->list;
    Series series = {cells[NAME_SERIES].integer, (Subject)cells[NAME_SUBJECT].integer};
    if ((uint64_t)cells[NAME_SUBJECT].integer >= SUBJECT_COUNT)
        return fail(error, ERROR_DAMAGED, "the history's names has a row with a bad subject");
    /* Two hosts may have added the same name at once. */
    if (map_find(&list->places, (uint64_t)series.key))
        return true;
    return history_keep_text(history, cells[NAME_NAME], &series.name) &&
           history_keep_text(history, cells[NAME_FUNCTION], &series.function) &&
           history_keep_text(history, cells[NAME_TEXT], &series.text) &&
           ((map_put(history->budget, &list->places, (uint64_t)series.key, 0) &&
             vec_push(history->budget, &list->all, series)) ||
            history_out_of_memory(history));
}

static int by_name(const void *left, const void *right)
{
    const Series *a = left, *b = right;
    int order =
        a->subject != b->subject ? ORDER_OF(a->subject, b->subject) : strcmp(a->name, b->name);
    return order ? order : ORDER_OF(a->key, b->key);
}

static bool index_series(History *history, SeriesList *list)
{
    map_free(&list->places);
    for (size_t i = 0; i < list->all.count; i++)
        if (!map_put(history->budget, &list->places, (uint64_t)list->all.items[i].key, i))
            return history_out_of_memory(history);
    return true;
}

bool series_read(History *history, const char *project, SeriesList *list)
{
    *list = (SeriesList){project_key(project)};
    if (!history_select(history,
                        (Selection){&names_table, .take = take_name, &(NameReader){history, list}},
                        "project_key = %" PRId64, list->project_key))
        return false;
    vec_sort(&list->all, by_name);
    return index_series(history, list);
}

bool series_keep_named(History *history, SeriesList *list, const char *name)
{
    NameMatch match = {.near.wanted = name};
    for (size_t i = 0; i < list->all.count; i++)
        name_offer(&match, list->all.items[i].name);
    if (!name_was_found(&match, "zone, frame set, pool or function", history->error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < list->all.count; i++)
        if (name_compare(name, list->all.items[i].name) == match.best)
            list->all.items[kept++] = list->all.items[i];
    list->all.count = kept;
    list->is_part = true;
    return index_series(history, list);
}

static bool add_name(History *history, SeriesList *known, const RunItem *item)
{
    int64_t key = series_key(known->project_key, item);
    if (map_find(&known->places, (uint64_t)key))
        return true;
    const Cell cells[] = {
        integer_cell(known->project_key), integer_cell(key),
        integer_cell(item->subject),      text_or_null(item->name ? item->name : ""),
        text_or_null(item->function),     text_or_null(item->text)};
    return (map_put(history->budget, &known->places, (uint64_t)key, 0) ||
            history_out_of_memory(history)) &&
           history_add_row(history, cells);
}

bool series_add(History *history, const Run *runs, size_t count)
{
    SeriesList known;
    bool going =
        series_read(history, runs->project, &known) && history_begin_rows(history, &names_table);
    for (const Run *run = runs; going && run < runs + count; run++)
        for (size_t i = 0; going && i < run->summary.items.count; i++)
            going = add_name(history, &known, &run->summary.items.items[i]);
    return going && history_end_rows(history);
}

typedef struct {
    const SeriesList *list;
    Map runs; /* their places, by batch */
    bool *is_whole;
    ItemTaker *take;
    void *context;
} ItemReader;

static bool take_item(void *context, const Cell *cells, Error *error)
{
    ItemReader *reader = context;
    const uint64_t *run = map_find(&reader->runs, (uint64_t)cells[ITEM_BATCH].integer);
    const uint64_t *series = map_find(&reader->list->places, (uint64_t)cells[ITEM_SERIES].integer);
    if (run && series)
        return reader->take(reader->context, *run, *series, cells);
    if (run && cells[ITEM_SERIES].integer == END_MARK) {
        reader->is_whole[*run] = true;
        return true;
    }
    return reader->list->is_part ||
           fail(error, ERROR_IO,
                "the history has figures whose names are missing. A replica may lag: try again");
}

static bool select_some(History *history, const SeriesList *list, const Run *runs, size_t count,
                        Selection rows)
{
    Buffer condition = {.budget = history->budget};
    buffer_printf(&condition, "project_key = %" PRId64 " AND batch IN (", list->project_key);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&condition, "%s%" PRId64, i ? "," : "", runs[i].batch);
    if (list->is_part && list->all.count <= SERIES_IN_A_STATEMENT) {
        buffer_printf(&condition, ") AND series IN (%d", END_MARK);
        for (size_t i = 0; i < list->all.count; i++)
            buffer_printf(&condition, ",%" PRId64, list->all.items[i].key);
    }
    bool done = condition.failed ? history_out_of_memory(history)
                                 : history_select(history, rows, "%s)", condition.data);
    buffer_free(&condition);
    return done;
}

bool series_select(History *history, const SeriesList *list, const Run *runs, size_t run_count,
                   Selection rows, ItemTaker *take, void *context)
{
    ItemReader reader = {
        list, {0}, mem_zeroed(history->budget, run_count, sizeof(bool)), take, context};
    bool going = reader.is_whole != NULL;
    for (size_t i = 0; going && i < run_count; i++)
        going = map_put(history->budget, &reader.runs, (uint64_t)runs[i].batch, i);
    if (!going)
        return history_out_of_memory(history);
    rows.take = take_item;
    rows.context = &reader;
    for (size_t first = 0; going && first < run_count; first += RUNS_IN_A_STATEMENT) {
        size_t left = run_count - first;
        going = select_some(history, list, runs + first,
                            left < RUNS_IN_A_STATEMENT ? left : RUNS_IN_A_STATEMENT, rows);
    }
    for (size_t i = 0; going && i < run_count; i++)
        going = reader.is_whole[i] ||
                fail(history->error, ERROR_IO,
                     "the figures of the run %s are missing. It may just have been deleted, or a "
                     "replica may lag: try again",
                     runs[i].id);
    map_free(&reader.runs);
    mem_free(reader.is_whole);
    return going;
}
