#include "trace/chunk.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tracyd, like Tracy's formats, needs a little-endian machine"
#endif

static PackedColumn measure(const int64_t *values, size_t stride, size_t rows, int64_t absent)
{
    PackedColumn column = {.min = INT64_MAX, .max = INT64_MIN};
    for (size_t row = 0; row < rows; row++) {
        int64_t value = values[row * stride];
        column.min = value < column.min ? value : column.min;
        column.max = value > column.max ? value : column.max;
    }
    /* The absent value is the least that a column can hold. */
    column.has_absent = column.min == absent;
    if (column.has_absent && column.max == absent)
        return (PackedColumn){.min = INT64_MAX, .max = INT64_MIN, .has_absent = true};
    if (column.has_absent) {
        column.min = column.max;
        for (size_t row = 0; row < rows; row++) {
            int64_t value = values[row * stride];
            column.min = value != absent && value < column.min ? value : column.min;
        }
    }
    uint64_t largest = (uint64_t)column.max - (uint64_t)column.min + column.has_absent;
    int bits = largest ? 64 - __builtin_clzll(largest) : 0;
    /* Up to 56 bits at any bit position fit in one 8-byte load. */
    column.bits = (uint8_t)(bits > 56 ? 64 : bits);
    return column;
}

static void pack(char *out, PackedColumn column, const int64_t *values, size_t stride, size_t rows,
                 int64_t absent)
{
    uint64_t base = (uint64_t)column.min - column.has_absent, pending = 0;
    unsigned filled = 0;
    for (size_t row = 0; row < rows; row++) {
        int64_t value = values[row * stride];
        uint64_t code = column.has_absent && value == absent ? 0 : (uint64_t)value - base;
        pending |= code << filled;
        memcpy(out, &pending, sizeof pending);
        filled += column.bits;
        out += filled / 8;
        pending = column.bits == 64 ? 0 : pending >> (filled & 56);
        filled %= 8;
    }
}

Chunk *chunk_pack(Budget *budget, const TableLayout *layout, const int64_t *values, size_t rows)
{
    PackedColumn columns[TABLE_MAX_COLUMNS];
    size_t stride = (size_t)layout->count;
    size_t size = sizeof(Chunk) + stride * sizeof(PackedColumn);
    for (size_t i = 0; i < stride; i++) {
        columns[i] = measure(values + i, stride, rows, column_absent_value(layout->types[i]));
        columns[i].offset = (uint32_t)size;
        size += (rows * columns[i].bits + 7) / 8;
    }
    /* Loads and stores are 8 bytes wide, even at the very end. */
    size_t data_end = size;
    size = (size + 15) / 8 * 8;

    Chunk *chunk = mem_alloc(budget, size);
    if (!chunk)
        return NULL;
    memset(chunk, 0, sizeof *chunk);
    atomic_init(&chunk->references, 1);
    chunk->rows = (uint32_t)rows;
    chunk->size = (uint32_t)size;
    memset((char *)chunk + data_end, 0, size - data_end);
    for (size_t i = 0; i < stride; i++) {
        chunk->columns[i] = columns[i];
        if (columns[i].bits)
            pack((char *)chunk + columns[i].offset, columns[i], values + i, stride, rows,
                 column_absent_value(layout->types[i]));
    }
    return chunk;
}

void chunk_unpack(const Chunk *chunk, const TableLayout *layout, int64_t *values)
{
    size_t stride = (size_t)layout->count;
    for (int column = 0; column < layout->count; column++)
        for (size_t row = 0; row < chunk->rows; row++)
            values[row * stride + (size_t)column] =
                chunk_get(chunk, column, row, layout->types[column], 0);
}

void chunk_read(const Chunk *chunk, int column, size_t first, size_t count, ColumnType type,
                int64_t bias, int64_t *out)
{
    const PackedColumn packed = chunk->columns[column];
    uint64_t base = (uint64_t)packed.min - packed.has_absent + (uint64_t)bias;
    if (!packed.has_absent) {
        for (size_t i = 0; i < count; i++)
            out[i] = (int64_t)(base + chunk_code(chunk, &packed, first + i));
        return;
    }
    int64_t absent = column_absent_value(type);
    for (size_t i = 0; i < count; i++) {
        uint64_t code = chunk_code(chunk, &packed, first + i);
        out[i] = code ? (int64_t)(base + code) : absent;
    }
}

Chunk *chunk_retain(Chunk *chunk)
{
    if (chunk->references)
        atomic_fetch_add(&chunk->references, 1);
    return chunk;
}

void chunk_release(Chunk *chunk)
{
    if (chunk->references && atomic_fetch_sub(&chunk->references, 1) == 1)
        mem_free(chunk);
}
