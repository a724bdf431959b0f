/* A project's series: each zone, frame set, pool or function that any of its runs has. Rows refer
 * to one by a hash of its names, so hosts agree on it without asking each other. See history.h for
 * ownership. */
#ifndef HISTORY_SERIES_H
#define HISTORY_SERIES_H

#include "base/map.h"
#include "history/runs.h"

typedef struct {
    int64_t key;
    Subject subject;
    const char *name, *function, *text; /* the last two may be NULL */
} Series;

typedef struct {
    int64_t project_key;
    VEC(Series) all;
    Map places;   /* in `all`, by key */
    bool is_part; /* some of the project's series were left out */
} SeriesList;

int64_t series_key(int64_t project, const RunItem *item);

/* In the order of subject and name. */
bool series_read(History *history, const char *project, SeriesList *list);
/* Keeps those that a typed name means (see name_match.h), and fails if there are none. */
bool series_keep_named(History *history, SeriesList *list, const char *name);
/* Stores the names of the runs' items that the project does not have yet. */
bool series_add(History *history, const Run *runs, size_t count);

/* Gets one row of `levels` or `figures`, with the places of its run and its series. */
typedef bool ItemTaker(void *context, size_t run, size_t series, const Cell *cells);

/* Reads the rows that those runs have for those series. It fails if any run's rows are missing, as
 * they may be on a replica that lags. `rows` gives the table and the columns. */
bool series_select(History *history, const SeriesList *list, const Run *runs, size_t run_count,
                   Selection rows, ItemTaker *take, void *context);

#endif
