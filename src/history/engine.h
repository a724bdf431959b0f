/* The SQL engine that holds a history's tables: SQLite or ClickHouse, behind the same functions.
 *
 * No statement ever holds a user's text. Conditions compare numbers, and text travels as bound
 * values or as binary rows. An engine belongs to one call's thread, and its memory is left in that
 * call's budget. */
#ifndef HISTORY_ENGINE_H
#define HISTORY_ENGINE_H

#include "base/progress.h"
#include "base/row_sink.h"
#include "history/settings.h"
#include "history/tables.h"

typedef struct {
    const StoredTable *table;
    const char *condition; /* SQL that both engines understand */
    const uint8_t *picks;  /* the columns to read, by position; NULL for all */
    size_t pick_count;
    /* Gets each row, in no particular order, with its cells by position in the table. Those that
     * were not picked are null. Texts last until it returns. */
    bool (*take)(void *context, const Cell *cells, Error *error);
    void *context;
} Selection;

typedef struct Engine Engine;
struct Engine {
    /* Appends to the stored table of that name, whose columns it must be given. The rows are
     * durable once `end` has returned. After a failure, some of them may have been stored. */
    RowSink writer;
    /* Hands over every row that matches, or fails. */
    bool (*select)(Engine *engine, const Selection *selection, Error *error);
    /* The rows may go some time after it returns. */
    bool (*erase)(Engine *engine, const StoredTable *table, const char *condition, Error *error);
    void (*close)(Engine *engine);
};

typedef struct {
    const HistorySettings *settings;
    bool creates; /* else a history that does not exist yet reads as empty */
    Budget *budget;
    Progress *progress;
} EngineOptions;

/* Both return NULL on failure, and refuse a history of a later version. */
Engine *sqlite_engine_open(const EngineOptions *options, Error *error);
Engine *clickhouse_engine_open(const EngineOptions *options, Error *error);

/* For the engines. */
size_t selection_width(const Selection *selection);
size_t selection_column(const Selection *selection, size_t index);
/* Appends the names of the picked columns, with commas. */
void selection_add_names(const Selection *selection, Buffer *sql);
bool engine_check_version(int64_t version, Error *error);

#endif
