#include "store/zones.h"

bool zone_locate(const Trace *trace, int64_t id, size_t *thread, uint64_t *row)
{
    uint64_t number = (uint64_t)id >> ZONE_ROW_BITS;
    *thread = number;
    if (number >= trace->threads.count || trace->threads.items[number].number != number)
        for (*thread = 0; *thread < trace->threads.count; ++*thread)
            if (trace->threads.items[*thread].number == number)
                break;
    if (*thread == trace->threads.count)
        return false;
    const Table *zones = trace_thread_table(trace, *thread, TABLE_ZONES);
    *row = zones->first + ((uint64_t)id - zones->first) % (UINT64_C(1) << ZONE_ROW_BITS);
    return *row < zones->end;
}

static const Table *extras_of(const Trace *trace, size_t thread)
{
    return trace_process_table(trace, trace->threads.items[thread].process, TABLE_EXTRAS);
}

static inline int64_t extra_value(const Table *table, int64_t extra, int column)
{
    return (uint64_t)extra > table->first ? table_get(table, (uint64_t)extra - 1, column) : 0;
}

ZoneExtra zone_extra(const Trace *trace, size_t thread, int64_t extra)
{
    const Table *table = extras_of(trace, thread);
    return (ZoneExtra){extra_value(table, extra, EXTRA_TEXT), extra_value(table, extra, EXTRA_NAME),
                       (uint32_t)extra_value(table, extra, EXTRA_CALLSTACK),
                       (uint32_t)extra_value(table, extra, EXTRA_COLOR)};
}

void zone_extras_read(const Trace *trace, size_t thread, const int64_t *extras, size_t count,
                      int column, int64_t *restrict out)
{
    const Table *table = extras_of(trace, thread);
    for (size_t i = 0; i < count;) {
        /* The extras of one thread's zones mostly follow each other. */
        Span run = {(uint64_t)extras[i] - 1, 1};
        while ((uint64_t)extras[i] > table->first && i + run.count < count &&
               extras[i + run.count] == extras[i] + (int64_t)run.count &&
               (run.first + run.count) % CHUNK_ROWS != 0)
            run.count++;
        if (run.count > 1)
            table_read(table, run, column, out + i);
        else
            out[i] = extra_value(table, extras[i], column);
        i += run.count;
    }
}

uint64_t zone_parent(const Table *zones, uint64_t row)
{
    int column = table_depth_column(zones);
    int64_t depth = table_get(zones, row, column);
    while (depth > 0 && row > zones->first) {
        row--;
        if (table_bounds(zones, row, column).min >= depth) {
            uint64_t number = row / CHUNK_ROWS;
            uint64_t back = directory_at(&zones->chunks, number)->to_shallower;
            row = back ? (number - back + 1) * CHUNK_ROWS : 0;
        } else if (table_get(zones, row, column) < depth) {
            return row;
        }
    }
    return NO_ROW;
}

uint64_t zone_subtree_end(const Table *zones, uint64_t row)
{
    int column = table_depth_column(zones);
    int64_t depth = table_get(zones, row, column);
    for (row++; row < zones->end; row++) {
        if (table_bounds(zones, row, column).min > depth)
            row += CHUNK_ROWS - 1 - row % CHUNK_ROWS;
        else if (table_get(zones, row, column) <= depth)
            return row;
    }
    return zones->end;
}

uint64_t zone_open_at(const Table *zones, int64_t ts)
{
    uint64_t row = table_seek(zones, ts);
    for (row = row > zones->first ? row - 1 : NO_ROW; row != NO_ROW;
         row = zone_parent(zones, row)) {
        int64_t dur = table_get(zones, row, ZONE_DUR);
        if (dur == ABSENT || table_get(zones, row, ZONE_TS) + dur > ts)
            break;
    }
    return row;
}
