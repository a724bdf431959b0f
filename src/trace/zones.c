#include "trace/zones.h"

bool zone_locate(const Trace *trace, int64_t id, size_t *thread, uint64_t *row)
{
    uint64_t number = (uint64_t)id >> ZONE_ROW_BITS;
    *row = (uint64_t)id % (UINT64_C(1) << ZONE_ROW_BITS);
    *thread = number;
    if (number >= trace->threads.count || trace->threads.items[number].number != number)
        for (*thread = 0; *thread < trace->threads.count; ++*thread)
            if (trace->threads.items[*thread].number == number)
                break;
    if (*thread == trace->threads.count)
        return false;
    const Table *zones = trace_thread_table(trace, *thread, TABLE_ZONES);
    return *row >= zones->first && *row < zones->end;
}

ZoneExtra zone_extra(const Trace *trace, size_t thread, int64_t extra)
{
    const Table *extras =
        trace_process_table(trace, trace->threads.items[thread].process, TABLE_EXTRAS);
    if ((uint64_t)extra <= extras->first)
        return (ZoneExtra){0};
    uint64_t row = (uint64_t)extra - 1;
    return (ZoneExtra){table_get(extras, row, EXTRA_TEXT), table_get(extras, row, EXTRA_NAME),
                       (uint32_t)table_get(extras, row, EXTRA_CALLSTACK),
                       (uint32_t)table_get(extras, row, EXTRA_COLOR)};
}

uint64_t zone_parent(const Table *zones, uint64_t row)
{
    int column = table_depth_column(zones);
    int64_t depth = table_get(zones, row, column);
    while (depth > 0 && row > zones->first) {
        row--;
        if (table_bounds(zones, row, column).min >= depth) {
            uint64_t number = row / CHUNK_ROWS;
            uint64_t back = zones->chunks.items[number - zones->dropped_chunks].to_shallower;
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
