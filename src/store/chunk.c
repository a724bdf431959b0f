#include "store/chunk.h"

#include "base/hot.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tracyd, like Tracy's formats, needs a little-endian machine"
#endif

/* Loops over this many values at once are ones that the compiler turns into vector code. */
enum { LANES = 8, SORTED_STEP = 64 };

ALWAYS_INLINE bool never_decreases(const int64_t *values, size_t rows)
{
    size_t row = 1;
    for (int64_t falls = 0; rows - row >= SORTED_STEP; row += SORTED_STEP) {
#pragma GCC unroll 16
        for (size_t i = 0; i < SORTED_STEP; i++)
            falls |= -(int64_t)(values[row + i] < values[row + i - 1]);
        if (falls)
            return false;
    }
    for (; row < rows; row++)
        if (values[row] < values[row - 1])
            return false;
    return true;
}

ALWAYS_INLINE void find_extremes(PackedColumn *column, const int64_t *values, size_t rows)
{
    int64_t min[LANES], max[LANES];
    for (size_t i = 0; i < LANES; i++)
        min[i] = max[i] = values[0];
    size_t row = 0;
    for (; rows - row >= LANES; row += LANES) {
#pragma GCC unroll 2
        for (size_t i = 0; i < LANES; i++) {
            min[i] = values[row + i] < min[i] ? values[row + i] : min[i];
            max[i] = values[row + i] > max[i] ? values[row + i] : max[i];
        }
    }
    column->min = column->max = values[0];
    for (size_t i = 0; i < LANES; i++) {
        column->min = min[i] < column->min ? min[i] : column->min;
        column->max = max[i] > column->max ? max[i] : column->max;
    }
    for (; row < rows; row++) {
        column->min = values[row] < column->min ? values[row] : column->min;
        column->max = values[row] > column->max ? values[row] : column->max;
    }
}

PER_PROCESSOR static PackedColumn measure(const int64_t *values, size_t rows, int64_t absent)
{
    PackedColumn column = {values[0], values[rows - 1]};
    column.sorted = column.min <= column.max && never_decreases(values, rows);
    if (!column.sorted)
        find_extremes(&column, values, rows);
    /* The absent value is the least that a column can hold. */
    column.has_absent = column.min == absent;
    if (column.has_absent && column.max == absent)
        return (PackedColumn){INT64_MAX, INT64_MIN, .has_absent = true, .sorted = true};
    if (column.has_absent) {
        /* Counted from just above the absent value, that one wraps around to the greatest. */
        uint64_t least = UINT64_MAX, origin = (uint64_t)absent + 1;
        for (size_t row = 0; row < rows; row++)
            least = (uint64_t)values[row] - origin < least ? (uint64_t)values[row] - origin : least;
        column.min = (int64_t)(least + origin);
    }
    uint64_t largest = (uint64_t)column.max - (uint64_t)column.min + column.has_absent;
    int bits = largest ? 64 - __builtin_clzll(largest) : 0;
    /* Up to 56 bits at any bit position fit in one 8-byte load. */
    column.bits = (uint8_t)(bits > 56 ? 64 : bits);
    return column;
}

typedef struct {
    char *next;
    uint64_t pending;
    unsigned filled;
} BitWriter;

static inline void put_bits(BitWriter *writer, uint64_t code, unsigned bits)
{
    writer->pending |= code << writer->filled;
    memcpy(writer->next, &writer->pending, sizeof writer->pending);
    writer->filled += bits;
    writer->next += writer->filled / 8;
    writer->pending >>= writer->filled & 56;
    writer->filled %= 8;
}

/* Joins `group` values at a time, a constant, into at most 56 bits. Returns the rows it took. */
ALWAYS_INLINE size_t put_groups(BitWriter *writer, PackedColumn column, const int64_t *values,
                                size_t rows, int group)
{
    uint64_t bases = 0;
    for (int i = 0; i < group; i++)
        bases = (bases << column.bits) + (uint64_t)column.min;
    size_t row = 0;
    for (; rows - row >= (size_t)group; row += (size_t)group) {
        uint64_t joined = 0;
#pragma GCC unroll 8
        for (int i = group - 1; i >= 0; i--)
            joined = (joined << column.bits) + (uint64_t)values[row + (size_t)i];
        put_bits(writer, joined - bases, column.bits * (unsigned)group);
    }
    return row;
}

PER_PROCESSOR static void pack(char *out, PackedColumn column, const int64_t *values, size_t rows,
                               int64_t absent)
{
    int64_t filled[CHUNK_ROWS];
    if (column.has_absent) {
        column.min--;
        for (size_t row = 0; row < rows; row++)
            filled[row] = values[row] + (-(int64_t)(values[row] == absent) & (column.min - absent));
        values = filled;
    }
    BitWriter writer = {out};
    size_t row = 0;
    if (column.bits <= 7)
        row = put_groups(&writer, column, values, rows, 8);
    else if (column.bits <= 14)
        row = put_groups(&writer, column, values, rows, 4);
    else if (column.bits <= 18)
        row = put_groups(&writer, column, values, rows, 3);
    else if (column.bits <= 28)
        row = put_groups(&writer, column, values, rows, 2);
    for (; row < rows; row++) {
        uint64_t code = (uint64_t)values[row] - (uint64_t)column.min;
        if (column.bits == 64)
            memcpy(out + row * sizeof code, &code, sizeof code);
        else
            put_bits(&writer, code, column.bits);
    }
}

const Chunk *chunk_pack(Budget *budget, Segments *segments, const TableLayout *layout,
                        const int64_t *values, size_t stride, size_t rows, DirectoryEntry *entry)
{
    PackedColumn columns[TABLE_MAX_COLUMNS];
    size_t count = (size_t)layout->count, size = sizeof(Chunk) + count * sizeof(PackedColumn);
    /* Absent values may yet be filled in, and the chunk then be replaced. */
    bool lasts = rows == CHUNK_ROWS && layout->types[0] == COLUMN_TIME;
    for (size_t i = 0; i < count; i++) {
        columns[i] = measure(values + i * stride, rows, column_absent_value(layout->types[i]));
        lasts &= !columns[i].has_absent || layout->types[i] >= COLUMN_STRING;
        columns[i].offset = (uint32_t)size;
        size += (rows * columns[i].bits + 7) / 8;
    }
    /* Loads and stores are 8 bytes wide, even at the very end. */
    size_t data_end = size;
    size = (size + 15) / 8 * 8;

    Chunk *chunk =
        entry_alloc(budget, segments, lasts ? SEGMENT_CHUNKS : SEGMENT_OPEN_CHUNKS, size, entry);
    if (!chunk)
        return NULL;
    memset(&chunk->rows, 0, sizeof *chunk - offsetof(Chunk, rows));
    chunk->rows = (uint32_t)rows;
    chunk->size = (uint32_t)size;
    memset((char *)chunk + data_end, 0, size - data_end);
    for (size_t i = 0; i < count; i++) {
        chunk->columns[i] = columns[i];
        if (columns[i].bits)
            pack((char *)chunk + columns[i].offset, columns[i], values + i * stride, rows,
                 column_absent_value(layout->types[i]));
    }
    return chunk;
}

void chunk_unpack(const Chunk *chunk, const TableLayout *layout, size_t rows, int64_t *values,
                  size_t stride)
{
    for (int column = 0; column < layout->count; column++)
        chunk_read(chunk, column, 0, rows, layout->types[column], 0,
                   values + (size_t)column * stride);
}

/* Takes `group` values, a constant, out of each load. Returns how many it read. */
ALWAYS_INLINE size_t get_groups(const char *data, size_t first, size_t count, unsigned bits,
                                uint64_t base, int64_t *out, size_t group)
{
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    size_t i = 0;
    for (size_t bit = first * bits; count - i >= group; i += group, bit += group * bits) {
        uint64_t word;
        memcpy(&word, data + bit / 8, sizeof word);
        word >>= bit % 8;
#pragma GCC unroll 8
        for (size_t j = 0; j < group; j++, word >>= bits)
            out[i + j] = (int64_t)(base + (word & mask));
    }
    return i;
}

PER_PROCESSOR void chunk_read(const Chunk *chunk, int column, size_t first, size_t count,
                              ColumnType type, int64_t bias, int64_t *out)
{
    const PackedColumn packed = chunk->columns[column];
    const char *data = (const char *)chunk + packed.offset;
    uint64_t base = (uint64_t)packed.min - packed.has_absent + (uint64_t)bias;
    /* A column is too short for the processor to learn that it should fetch ahead. */
    for (size_t at = first * packed.bits / 8; at < (first + count) * packed.bits / 8; at += 64)
        __builtin_prefetch(data + at);

    size_t i = 0;
    if (packed.bits <= 7)
        i = get_groups(data, first, count, packed.bits, base, out, 8);
    else if (packed.bits <= 14)
        i = get_groups(data, first, count, packed.bits, base, out, 4);
    else if (packed.bits <= 18)
        i = get_groups(data, first, count, packed.bits, base, out, 3);
    else if (packed.bits <= 28)
        i = get_groups(data, first, count, packed.bits, base, out, 2);
    for (; i < count; i++)
        out[i] = (int64_t)(base + chunk_code(chunk, &packed, first + i));

    int64_t absent = column_absent_value(type);
    for (i = 0; packed.has_absent && i < count; i++)
        out[i] += -(int64_t)(out[i] == (int64_t)base) & (absent - (int64_t)base);
}
