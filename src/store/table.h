/* A table of rows in packed chunks, and how to read it. Every kind of event is stored this way.
 *
 * A row's number never changes. Rows run from `first` to before `end`, and `first` is above 0 only
 * after a window has dropped old rows. A table belongs to its trace. The tables of a finished trace
 * or a snapshot never change, so any number of threads may read them without a lock, whether their
 * chunks are in memory or on disk. Writing is in table_write.h. */
#ifndef STORE_TABLE_H
#define STORE_TABLE_H

#include "base/vec.h"
#include "store/chunk.h"

/* Includes `from` and excludes `to`. */
typedef struct {
    int64_t from, to;
} TimeRange;

#define ALL_TIME ((TimeRange){INT64_MIN, INT64_MAX})

typedef struct {
    uint64_t row_and_column;
    int64_t value;
} Patch;

typedef struct {
    TableKind kind;
    bool sorted; /* column 0 never decreases */
    const TableLayout *layout;
    uint64_t first, end;
    Directory chunks;                /* row N is in chunk N / CHUNK_ROWS */
    int64_t bias[TABLE_MAX_COLUMNS]; /* added to stored values, in a view of several traces */

    /* The writer's own: rows from `packed_end` on, and changes to the rows before them. */
    Segments *segments; /* where new chunks go; NULL for the heap */
    uint64_t packed_end;
    int64_t *tail;
    size_t tail_capacity;
    VEC(Patch) patches;
    uint64_t first_patched; /* the lowest row that has one */
} Table;

static inline uint64_t table_count(const Table *table)
{
    return table->end - table->first;
}

/* -1 for a table whose rows do not nest. */
static inline int table_depth_column(const Table *table)
{
    return table->kind == TABLE_ZONES       ? ZONE_DEPTH
           : table->kind == TABLE_GPU_ZONES ? GPU_DEPTH
                                            : -1;
}

static inline const Chunk *table_chunk(const Table *table, uint64_t row)
{
    return directory_at(&table->chunks, row / CHUNK_ROWS)->data;
}

static inline int64_t table_get(const Table *table, uint64_t row, int column)
{
    return chunk_get(table_chunk(table, row), column, row % CHUNK_ROWS,
                     table->layout->types[column], table->bias[column]);
}

/* The greatest value in column 0 of a table that has rows. Dropped rows may count. */
static inline int64_t table_reach(const Table *table)
{
    return directory_at(&table->chunks, table->chunks.end - 1)->reach + table->bias[0];
}

void table_get_row(const Table *table, uint64_t row, int64_t values[TABLE_MAX_COLUMNS]);

/* Rows of one chunk. Reading a column of a span is several times faster than table_get. */
typedef struct {
    uint64_t first;
    size_t count;
} Span;

void table_read(const Table *table, Span span, int column, int64_t out[CHUNK_ROWS]);

/* Bounds on a column in the chunk that holds `row`, absent values aside: for skipping chunks. */
typedef struct {
    int64_t min, max; /* min > max if all are absent */
    bool has_absent;
} Bounds;

Bounds table_bounds(const Table *table, uint64_t row, int column);

/* The first row whose column 0 is at least `ts`, or `end`. Takes logarithmic time. */
uint64_t table_seek(const Table *table, int64_t ts);

/* Visits exactly the rows whose column 0 lies in a range, in row order:
 *
 *     Span span;
 *     for (Scan scan = table_scan(table, range); scan_next(&scan, &span);)
 *
 * Both `next` and `end` may be narrowed by hand, such as to share a table between threads. */
typedef struct {
    const Table *table;
    TimeRange range;
    uint64_t next, end;
} Scan;

Scan table_scan(const Table *table, TimeRange range);
bool scan_next(Scan *scan, Span *span);

/* The rows in order of column 0, ties in row order, as distances from `first`. Sets `*order` to
 * NULL if that is the order they are in. */
bool table_order(const Table *table, Budget *budget, uint64_t **order);

static inline uint64_t table_ordered_row(const Table *table, const uint64_t *order, uint64_t index)
{
    return table->first + (order ? order[index] : index);
}

/* As table_read, but the span counts rows in that order. */
void table_read_ordered(const Table *table, const uint64_t *order, Span span, int column,
                        int64_t out[CHUNK_ROWS]);

#endif
