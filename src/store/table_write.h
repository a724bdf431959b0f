/* Writes a table. New rows wait unpacked in its tail. A value that arrives after its row, such as a
 * zone's end or the time of a free, is written there if the row has not been packed yet. Otherwise
 * it waits in a list of patches, which are applied in batches by packing their chunks anew.
 *
 * One thread writes. The functions of table.h work on a table once it is sealed or shared. Where
 * memory is refused, a function returns false or NULL and leaves the table whole. */
#ifndef STORE_TABLE_WRITE_H
#define STORE_TABLE_WRITE_H

#include "store/table.h"

/* A tail holds more rows than a chunk, so that a row is rarely packed before its late values come.
 * The last 8 rows keep its columns from falling on the same sets of the processor's cache. */
enum { TAIL_ROWS = CHUNK_ROWS + CHUNK_ROWS / 4 + 8 };

Table *table_new(Budget *budget, TableKind kind);
void table_free(Table *table);

/* Makes a new table's first row that number, which is a multiple of CHUNK_ROWS. */
static inline void table_start_at(Table *table, uint64_t row)
{
    table->first = table->end = table->packed_end = row;
    table->chunks.first = table->chunks.end = row / CHUNK_ROWS;
}

/* Drops every row and frees their memory. The next row is as for table_start_at. */
void table_clear(Table *table, uint64_t row);

/* The place of a value in the tail, which holds one column after another. */
static inline int64_t *table_cell(const Table *table, uint64_t row, int column)
{
    return table->tail + (size_t)column * table->tail_capacity + (row - table->packed_end);
}

static inline bool table_tail_is_full(const Table *table)
{
    return table->end - table->packed_end == table->tail_capacity;
}

/* Grows a full tail, or packs its first CHUNK_ROWS rows. */
bool table_make_room(Budget *budget, Table *table);

/* Adds row number `end`, given a value for every column. */
static inline bool table_append(Budget *budget, Table *table, const int64_t *values)
{
    if (table_tail_is_full(table) && !table_make_room(budget, table))
        return false;
    int64_t *cell = table_cell(table, table->end++, 0);
    size_t stride = table->tail_capacity, columns = (size_t)table->layout->count;
    for (size_t column = 0; column < columns; column++)
        cell[column * stride] = values[column];
    return true;
}

/* For changes to packed rows that must not fail halfway: reserve them all, then add them. */
bool table_reserve_patches(Budget *budget, Table *table, size_t count);
void table_add_patch(Table *table, uint64_t row, int column, int64_t value);

/* Changes a value in any column but the first. A row that was dropped is ignored. */
static inline bool table_set(Budget *budget, Table *table, uint64_t row, int column, int64_t value)
{
    if (row >= table->packed_end)
        *table_cell(table, row, column) = value;
    else if (table_reserve_patches(budget, table, 1))
        table_add_patch(table, row, column, value);
    else
        return false;
    return true;
}

/* Whether the row is packed, and no packed row has a later time than `ts` in column 0. */
static inline bool table_is_packed_before(const Table *table, uint64_t row, int64_t ts)
{
    return row >= table->first && row < table->packed_end && ts >= table_reach(table);
}

/* Sets a column of such a row to the time from its column 0 to `ts`. That spares looking up a row
 * that has long left the cache. */
bool table_patch_end(Budget *budget, Table *table, uint64_t row, int column, int64_t ts);

/* The writer's look at a row from `first` on. Only for columns that are never set afterwards. */
int64_t table_peek(const Table *table, uint64_t row, int column);

/* Packs everything and frees the tail. Writing may go on later. */
bool table_seal(Budget *budget, Table *table);

/* A sealed table, in `budget`, with the same rows as `table` has now. It shares the chunks, so the
 * writer's budget must outlive it. `writer_budget` is NULL if `table` is sealed for good. */
Table *table_share(Budget *budget, Table *table, Budget *writer_budget);

/* Drops the leading rows whose column 0 is below `ts`. */
void table_drop_before(Table *table, int64_t ts);
/* Drops the trailing rows whose column 0 is at least `ts`, from a sealed table. After a failure it
 * is good only for table_free. */
bool table_drop_from(Budget *budget, Table *table, int64_t ts);

#endif
