/* A hash index on some columns of an SQL table, made during a query that keeps looking rows up by
 * them: SQLite makes none for virtual tables, so such a join would scan again for every row. It
 * holds row numbers only, in SQLite's memory, under the entered guard. */
#ifndef SQL_LOOKUP_H
#define SQL_LOOKUP_H

#include "sql/scan.h"

typedef struct {
    size_t part_count, bucket_count;
    uint32_t *part_starts;   /* rows are numbered through all parts; part_count + 1 of these */
    uint32_t *bucket_starts; /* in `rows`; bucket_count + 2 of these */
    uint32_t *rows;
} SqlLookup;

/* The memory that an index of so many rows needs. */
uint64_t sql_lookup_size(const SqlSource *source, uint64_t rows);

/* Both take conditions that each name one value, on the same columns. The first ignores the values,
 * and returns NULL if it is stopped. Free its result with sqlite3_free. */
SqlLookup *sql_lookup_build(const SqlSource *source, const SqlCondition *keys, size_t count);
/* A range of `rows` that holds every match, in the table's order, and a few others. */
SqlRowRange sql_lookup_find(const SqlLookup *lookup, const SqlCondition *keys, size_t count);

/* For other lists of rows: one whose buckets are empty and whose `rows` are still to be filled. */
SqlLookup *sql_lookup_new(const SqlSource *source, size_t bucket_count, uint64_t row_count);

static inline uint32_t sql_lookup_number(const SqlLookup *lookup, const SqlRow *row)
{
    return lookup->part_starts[row->part_index] + (uint32_t)(row->number - row->part.first);
}

/* Moves to one of `rows`. `row` has its source, and either its part or no rows in `part`. */
void sql_lookup_move(const SqlLookup *lookup, uint64_t at, SqlRow *row);

#endif
