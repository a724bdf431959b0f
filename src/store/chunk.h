/* Up to CHUNK_ROWS rows, packed column by column to the bits that each needs. A chunk never
 * changes and holds no pointers, so any thread may read it and it can lie in a mapped file. It
 * belongs to the entries of directories that point to it. */
#ifndef STORE_CHUNK_H
#define STORE_CHUNK_H

#include "store/columns.h"
#include "store/directory.h"

enum { CHUNK_ROWS = 1024 };

/* A value is stored as its distance from `min`. With `has_absent`, one more than that, and 0
 * stands for the absent value, which `min` and `max` leave out (min > max if all are absent). */
typedef struct {
    int64_t min, max;
    uint32_t offset; /* of the packed bits, from the start of the chunk */
    uint8_t bits;    /* 0 to 56, or 64 */
    bool has_absent;
    bool sorted; /* it never decreases */
} PackedColumn;

typedef struct {
    atomic_uint references; /* see DirectoryEntry */
    uint32_t rows;
    uint32_t size; /* in bytes, all included; a multiple of 8 */
    PackedColumn columns[];
} Chunk;

static inline int64_t column_absent_value(ColumnType type)
{
    return type >= COLUMN_STRING ? 0 : ABSENT;
}

/* In `values` each column begins `stride` after the one before. `rows` is at least 1. The chunk
 * goes into the empty `entry`, as by entry_alloc. NULL when out of memory. */
const Chunk *chunk_pack(Budget *budget, Segments *segments, const TableLayout *layout,
                        const int64_t *values, size_t stride, size_t rows, DirectoryEntry *entry);
void chunk_unpack(const Chunk *chunk, const TableLayout *layout, size_t rows, int64_t *values,
                  size_t stride);

static inline uint64_t chunk_code(const Chunk *chunk, const PackedColumn *column, size_t row)
{
    size_t bit = row * column->bits;
    uint64_t word;
    memcpy(&word, (const char *)chunk + column->offset + bit / 8, sizeof word);
    uint64_t mask = column->bits == 64 ? UINT64_MAX : (UINT64_C(1) << column->bits) - 1;
    return word >> bit % 8 & mask;
}

/* Both add `bias` to the values that are not absent. */
static inline int64_t chunk_get(const Chunk *chunk, int column, size_t row, ColumnType type,
                                int64_t bias)
{
    const PackedColumn *packed = &chunk->columns[column];
    uint64_t code = chunk_code(chunk, packed, row);
    if (packed->has_absent && code == 0)
        return column_absent_value(type);
    return (int64_t)((uint64_t)packed->min + code - packed->has_absent + (uint64_t)bias);
}

void chunk_read(const Chunk *chunk, int column, size_t first, size_t count, ColumnType type,
                int64_t bias, int64_t *out);

#endif
