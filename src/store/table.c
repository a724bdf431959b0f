#include "store/table.h"

void table_get_row(const Table *table, uint64_t row, int64_t values[TABLE_MAX_COLUMNS])
{
    for (int column = 0; column < table->layout->count; column++)
        values[column] = table_get(table, row, column);
}

void table_read(const Table *table, Span span, int column, int64_t out[CHUNK_ROWS])
{
    chunk_read(table_chunk(table, span.first), column, span.first % CHUNK_ROWS, span.count,
               table->layout->types[column], table->bias[column], out);
}

Bounds table_bounds(const Table *table, uint64_t row, int column)
{
    const PackedColumn *packed = &table_chunk(table, row)->columns[column];
    int64_t bias = packed->min <= packed->max ? table->bias[column] : 0;
    return (Bounds){packed->min + bias, packed->max + bias, packed->has_absent};
}

static uint64_t chunk_end(uint64_t row, uint64_t end)
{
    uint64_t boundary = (row / CHUNK_ROWS + 1) * CHUNK_ROWS;
    return boundary < end ? boundary : end;
}

uint64_t table_seek(const Table *table, int64_t ts)
{
    uint64_t low = table->chunks.first, high = table->chunks.end;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (directory_at(&table->chunks, middle)->reach + table->bias[0] < ts)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t row = low * CHUNK_ROWS;
    if (row < table->first)
        row = table->first;
    for (uint64_t step = CHUNK_ROWS / 2; table->sorted && step > 1; step /= 2)
        if (row + step < table->end && table_get(table, row + step, 0) < ts)
            row += step;
    while (row < table->end && table_get(table, row, 0) < ts)
        row++;
    return row < table->end ? row : table->end;
}

Scan table_scan(const Table *table, TimeRange range)
{
    Scan scan = {table, range, table->first, table->end};
    if (range.from != INT64_MIN)
        scan.next = table_seek(table, range.from);
    if (range.to != INT64_MAX && table->sorted)
        scan.end = table_seek(table, range.to);
    return scan;
}

static bool in_range(const Scan *scan, uint64_t row)
{
    int64_t ts = table_get(scan->table, row, 0);
    return ts >= scan->range.from && ts < scan->range.to;
}

bool scan_next(Scan *scan, Span *span)
{
    bool takes_all = scan->range.from == INT64_MIN && scan->range.to == INT64_MAX;
    while (scan->next < scan->end) {
        uint64_t first = scan->next, end = chunk_end(first, scan->end), stop = end;
        Bounds bounds = table_bounds(scan->table, first, 0);
        if (!takes_all && (bounds.max < scan->range.from || bounds.min >= scan->range.to)) {
            first = end;
        } else if (!takes_all && (bounds.min < scan->range.from || bounds.max >= scan->range.to)) {
            while (first < end && !in_range(scan, first))
                first++;
            for (stop = first; stop < end && in_range(scan, stop);)
                stop++;
        }
        scan->next = stop;
        if (first < stop) {
            *span = (Span){first, (size_t)(stop - first)};
            return true;
        }
    }
    return false;
}

typedef struct {
    int64_t key;
    uint64_t index;
} Keyed;

static int compare_keyed(const void *left, const void *right)
{
    const Keyed *a = left, *b = right;
    if (a->key != b->key)
        return ORDER_OF(a->key, b->key);
    return ORDER_OF(a->index, b->index);
}

bool table_order(const Table *table, Budget *budget, uint64_t **order)
{
    *order = NULL;
    if (table->sorted)
        return true;
    size_t count = table_count(table);
    Keyed *keyed = mem_zeroed(budget, count, sizeof *keyed);
    *order = keyed ? mem_zeroed(budget, count, sizeof **order) : NULL;
    if (*order) {
        for (size_t i = 0; i < count; i++)
            keyed[i] = (Keyed){table_get(table, table->first + i, 0), i};
        qsort(keyed, count, sizeof *keyed, compare_keyed);
        for (size_t i = 0; i < count; i++)
            (*order)[i] = keyed[i].index;
    }
    mem_free(keyed);
    return *order != NULL;
}

void table_read_ordered(const Table *table, const uint64_t *order, Span span, int column,
                        int64_t out[CHUNK_ROWS])
{
    if (!order)
        table_read(table, span, column, out);
    for (size_t i = 0; order && i < span.count; i++)
        out[i] = table_get(table, table->first + order[span.first - table->first + i], column);
}
