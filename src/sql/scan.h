/* Reading the rows of an SQL table that meet some conditions, straight from the store. Keys and
 * times are sought, chunks are skipped by their bounds, and the rest is tested a chunk at a time.
 * A scan borrows its source and owns nothing. No locking. */
#ifndef SQL_SCAN_H
#define SQL_SCAN_H

#include "sql/tables.h"

/* Makes a source ready to read. It needs no closing. */
bool sql_source_open(SqlSource *source, Error *error);
/* The number of rows that pass the source's filter. */
bool sql_source_count(const SqlSource *source, uint64_t *count, Error *error);

Cell sql_decode(const Trace *trace, const SqlDecoder *decoder, int64_t raw);
Cell sql_row_value(SqlRow *row, const SqlColumn *column);

static inline bool sql_is_part_wide(const SqlColumn *column)
{
    return column->origin < FROM_STORE;
}

/* Whether the store is in the order of this column, or nearly so. */
bool sql_is_seekable(const SqlColumn *column);

typedef enum { SQL_IS_BETWEEN, SQL_IS_TEXT, SQL_IS_NULL, SQL_IS_NOT_NULL } SqlTest;

typedef struct {
    const SqlColumn *column;
    SqlTest test;
    int64_t min, max; /* for SQL_IS_BETWEEN, on an integer column; both included */
    const char *text; /* for SQL_IS_TEXT, on a text column; borrowed */
} SqlCondition;

enum { SQL_MAX_CONDITIONS = 16 };

typedef struct {
    uint64_t next, end;
} SqlRowRange;

typedef struct {
    SqlRow row;
    uint64_t work;          /* roughly, the rows and parts looked at so far */
    uint64_t expected_work; /* set it to have progress reported */

    SqlCondition conditions[SQL_MAX_CONDITIONS + 1];
    size_t condition_count;
    size_t next_part, end_part;
    uint64_t first_row, end_row; /* limits in every part */
    uint64_t next_check;
    SqlRowRange rows; /* what is left of this part */
    uint64_t span_first;
    size_t picked_count, next_picked;
    uint16_t picked[CHUNK_ROWS]; /* the rows of the span that passed, from its first */
} SqlScan;

void sql_scan_begin(SqlScan *scan, const SqlSource *source, const SqlCondition *conditions,
                    size_t count);
/* Starts again with the same conditions, on one row only. */
void sql_scan_only(SqlScan *scan, size_t part, uint64_t row);
void sql_scan_stop(SqlScan *scan);

typedef enum { SQL_ROW, SQL_DONE, SQL_FAILED } SqlStep;

/* Moves `row` on. Fails only when the source's Progress is cancelled. */
SqlStep sql_scan_next(SqlScan *scan, Error *error);
/* Reads every column of the current row and of up to CHUNK_ROWS - 1 that follow, and moves to the
 * last. Returns how many rows it has put in `cells`, one after another. It is quicker than
 * sql_row_value, since it unpacks a column at a time. */
size_t sql_scan_read_rows(SqlScan *scan, Cell *cells);

#endif
