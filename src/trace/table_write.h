/* Writing a table. New rows wait unpacked in its tail, where most late values (a zone's end, a
 * free) still find them. Later ones become patches, applied in batches by packing the chunk anew.
 *
 * One thread writes. The functions of table.h work on a table once it is sealed or shared. Where
 * memory is refused, a function returns false or NULL and leaves the table whole. */
#ifndef TRACE_TABLE_WRITE_H
#define TRACE_TABLE_WRITE_H

#include "trace/table.h"

Table *table_new(Budget *budget, TableKind kind);
void table_free(Table *table);

bool table_make_room(Budget *budget, Table *table); /* for table_append */

/* Adds row number `end`, whose every column the caller must fill at once. */
static inline int64_t *table_append(Budget *budget, Table *table)
{
    if (table->end - table->packed_end == table->tail_capacity && !table_make_room(budget, table))
        return NULL;
    return table->tail + (table->end++ - table->packed_end) * (size_t)table->layout->count;
}

/* For changes to packed rows that must not fail halfway: reserve them all, then add them. */
bool table_reserve_patches(Budget *budget, Table *table, size_t count);
void table_add_patch(Table *table, uint64_t row, int column, int64_t value);

/* Changes a value in any column but the first. A row that was dropped is ignored. */
static inline bool table_set(Budget *budget, Table *table, uint64_t row, int column, int64_t value)
{
    size_t columns = (size_t)table->layout->count;
    if (row >= table->packed_end)
        table->tail[(row - table->packed_end) * columns + (size_t)column] = value;
    else if (table_reserve_patches(budget, table, 1))
        table_add_patch(table, row, column, value);
    else
        return false;
    return true;
}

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
