/* The tables of a history, which are the same in every engine. This is a stored format, described
 * in docs/history.md: a change to it needs a new HISTORY_VERSION and a way up from the last one.
 * Constant data only. */
#ifndef HISTORY_TABLES_H
#define HISTORY_TABLES_H

#include "analysis/compare/summary.h"
#include "base/row_sink.h"

#include <math.h>

enum { HISTORY_VERSION = 1, MOST_STORED_COLUMNS = 40 };

typedef struct {
    const char *name;
    const Column *columns;
    size_t column_count;
    size_t required_count;  /* the first so many are never null */
    const char *sqlite_key; /* NULL for a table that only ClickHouse has */
    const char *clickhouse_order, *shard_key;
} StoredTable;

extern const StoredTable run_log_table, names_table, levels_table, figures_table, zone_rows_table;
extern const StoredTable *const stored_tables[]; /* ends with NULL */

typedef enum { RUN_KEPT, RUN_BEING_DELETED, RUN_DELETED } RunState;

/* The positions of columns. */
enum {
    LOG_PROJECT_KEY,
    LOG_RUN_KEY,
    LOG_REVISION,
    LOG_STATE,
    LOG_BATCH,
    LOG_ZONES_BATCH,
    LOG_CAPTURED_NS,
    LOG_ARCHIVED_NS,
    LOG_DURATION_NS,
    LOG_PARTIAL,
    LOG_SIZE_BYTES,
    LOG_RUN_ID,
    LOG_PROJECT,
    LOG_LABELS,
    LOG_PROGRAM,
    LOG_HOST,
    LOG_MACHINE,
    LOG_FILE,
    LOG_CHECKSUM,
    LOG_FIRST_FIGURE /* then RUN_FIELDS */
};

enum { NAME_PROJECT_KEY, NAME_SERIES, NAME_SUBJECT, NAME_NAME, NAME_FUNCTION, NAME_TEXT };

/* Both `levels` and `figures` begin with these. In `levels`, a Reading for each clock follows; in
 * `figures`, ITEM_FIELDS, CALL_TIME_FIELDS for each clock, and the histogram. */
enum { ITEM_PROJECT_KEY, ITEM_BATCH, ITEM_SERIES, ITEM_FIRST_FIGURE };
enum { LEVEL_COUNT = ITEM_FIRST_FIGURE, LEVEL_FIRST_READING, READING_COLUMNS = 4 };

/* In each of the two, a batch's last row has this series, to show that the batch is there. */
enum { END_MARK = 0 };

enum { ZONE_ROW_BATCH, ZONE_ROW_RUN_ID, ZONE_ROW_FIRST_COPIED };

static inline Cell integer_cell(int64_t value)
{
    return (Cell){CELL_INTEGER, .integer = value};
}

static inline Cell real_or_null(double value)
{
    return isnan(value) ? (Cell){CELL_NULL} : (Cell){CELL_REAL, .real = value};
}

static inline Cell text_or_null(const char *text)
{
    return (Cell){text ? CELL_TEXT : CELL_NULL, .text = text};
}

static inline double real_or_nan(Cell cell)
{
    return cell.type == CELL_REAL ? cell.real : NAN;
}

#endif
