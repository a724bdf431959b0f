#include "sql/lookup.h"

#include "base/map.h"

#include <sqlite3.h>
#include <sys/param.h>

static size_t buckets_for(uint64_t rows)
{
    return MIN(rows + 1, (size_t)1 << 22);
}

static uint64_t size_of(const SqlSource *source, size_t buckets, uint64_t rows)
{
    return sizeof(SqlLookup) + (source->part_count + buckets + rows + 3) * sizeof(uint32_t);
}

uint64_t sql_lookup_size(const SqlSource *source, uint64_t rows)
{
    return size_of(source, buckets_for(rows), rows);
}

static uint64_t mix(uint64_t hash, Cell value)
{
    uint64_t next = value.type == CELL_TEXT      ? hash_bytes(value.text, strlen(value.text))
                    : value.type == CELL_INTEGER ? (uint64_t)value.integer
                                                 : 0;
    hash = (hash ^ next) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static size_t bucket_of_hash(const SqlLookup *lookup, uint64_t hash)
{
    return (hash >> 32) * lookup->bucket_count >> 32;
}

/* The first pass counts into each bucket's next but one start, and the second moves the next. */
static bool pass_over_rows(SqlLookup *lookup, const SqlSource *source, const SqlCondition *keys,
                           size_t count, bool placing)
{
    SqlScan scan;
    SqlStep step;
    Error stopped;
    sql_scan_begin(&scan, source, NULL, 0);
    while ((step = sql_scan_next(&scan, &stopped)) == SQL_ROW) {
        SqlRow *row = &scan.row;
        uint64_t hash = 0;
        for (size_t i = 0; i < count; i++)
            hash = mix(hash, sql_row_value(row, keys[i].column));
        uint32_t *next_start = &lookup->bucket_starts[bucket_of_hash(lookup, hash) + 1];
        if (placing)
            lookup->rows[(*next_start)++] = sql_lookup_number(lookup, row);
        else
            next_start[1]++;
    }
    return step == SQL_DONE;
}

static uint64_t rows_of_part(const SqlSource *source, size_t index)
{
    SqlPart part = source->table->part(source, index);
    return part.end - part.first;
}

SqlLookup *sql_lookup_new(const SqlSource *source, size_t bucket_count, uint64_t row_count)
{
    SqlLookup *lookup = sqlite3_malloc64(size_of(source, bucket_count, row_count));
    if (!lookup)
        return NULL;
    *lookup = (SqlLookup){source->part_count, bucket_count, (uint32_t *)(lookup + 1)};
    lookup->bucket_starts = lookup->part_starts + lookup->part_count + 1;
    lookup->rows = lookup->bucket_starts + lookup->bucket_count + 2;
    memset(lookup->part_starts, 0, (size_t)(lookup->rows - lookup->part_starts) * sizeof(uint32_t));
    for (size_t i = 0; i < lookup->part_count; i++) {
        if (__builtin_add_overflow(lookup->part_starts[i], rows_of_part(source, i),
                                   &lookup->part_starts[i + 1])) {
            sqlite3_free(lookup);
            return NULL;
        }
    }
    return lookup;
}

SqlLookup *sql_lookup_build(const SqlSource *source, const SqlCondition *keys, size_t count)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < source->part_count; i++)
        rows += rows_of_part(source, i);
    SqlLookup *lookup = sql_lookup_new(source, buckets_for(rows), rows);
    if (lookup && pass_over_rows(lookup, source, keys, count, false)) {
        for (size_t i = 1; i <= lookup->bucket_count; i++)
            lookup->bucket_starts[i] += lookup->bucket_starts[i - 1];
        if (pass_over_rows(lookup, source, keys, count, true))
            return lookup;
    }
    sqlite3_free(lookup);
    return NULL;
}

SqlRowRange sql_lookup_find(const SqlLookup *lookup, const SqlCondition *keys, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash =
            mix(hash, keys[i].test == SQL_IS_TEXT ? (Cell){CELL_TEXT, .text = keys[i].text}
                                                  : (Cell){CELL_INTEGER, .integer = keys[i].min});
    const uint32_t *start = &lookup->bucket_starts[bucket_of_hash(lookup, hash)];
    return (SqlRowRange){start[0], start[1]};
}

static size_t part_of(const SqlLookup *lookup, uint32_t number)
{
    size_t part = 0, end = lookup->part_count;
    while (end - part > 1) {
        size_t middle = (part + end) / 2;
        if (lookup->part_starts[middle] <= number)
            part = middle;
        else
            end = middle;
    }
    return part;
}

void sql_lookup_move(const SqlLookup *lookup, uint64_t at, SqlRow *row)
{
    uint32_t number = lookup->rows[at];
    if (number - lookup->part_starts[row->part_index] >= row->part.end - row->part.first) {
        size_t part = part_of(lookup, number);
        *row = (SqlRow){row->source, part, row->source->table->part(row->source, part)};
    }
    row->number = row->part.first + number - lookup->part_starts[row->part_index];
}
