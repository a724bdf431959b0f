#include "store/cut.h"

#include "store/table_write.h"

/* Whether rows can go from the middle: nothing refers to them, and they do not nest. */
static bool has_loose_rows(const Table *table)
{
    return table->kind != TABLE_ZONES && table->kind != TABLE_GPU_ZONES &&
           table->kind != TABLE_FRAMES;
}

static uint64_t count_within(const Table *table, TimeRange kept)
{
    uint64_t count = 0;
    Span span;
    for (Scan scan = table_scan(table, kept); scan_next(&scan, &span);)
        count += span.count;
    return count;
}

/* The first row also fills the part of its chunk that lies before `first`. */
static bool copy_rows(Budget *budget, Table *copy, uint64_t first, Scan scan)
{
    table_start_at(copy, first - first % CHUNK_ROWS);
    for (Span span; scan_next(&scan, &span);)
        for (uint64_t row = span.first; row < span.first + span.count; row++) {
            int64_t values[TABLE_MAX_COLUMNS];
            table_get_row(scan.table, row, values);
            do {
                if (!table_append(budget, copy, values))
                    return false;
            } while (copy->end <= first);
        }
    copy->first = first;
    return table_seal(budget, copy);
}

static bool cut_rows(Budget *budget, Table **table, TimeRange kept)
{
    table_drop_before(*table, kept.from);
    if (!table_drop_from(budget, *table, kept.to))
        return false;
    uint64_t count = has_loose_rows(*table) ? count_within(*table, kept) : table_count(*table);
    if (count == table_count(*table))
        return true;
    /* Numbered from the end, so that new rows keep their numbers as a window moves on. */
    Table *copy = table_new(budget, (*table)->kind);
    if (copy)
        copy->segments = (*table)->segments;
    bool done = copy && (count == 0 ||
                         copy_rows(budget, copy, (*table)->end - count, table_scan(*table, kept)));
    table_free(done ? *table : copy);
    if (done)
        *table = copy;
    return done;
}

/* The columns that an event's end fills in, the duration first. */
static const struct {
    int count, columns[3];
} endings[TABLE_KIND_COUNT] = {
    [TABLE_ZONES] = {2, {ZONE_DUR, ZONE_SELF}},
    [TABLE_SECTIONS] = {1, {SECTION_DUR}},
    [TABLE_CPU_SLICES] = {1, {SLICE_DUR}},
    [TABLE_FRAMES] = {1, {FRAME_DUR}},
    [TABLE_ALLOCATIONS] = {3, {ALLOC_LIFETIME, ALLOC_FREE_THREAD, ALLOC_FREE_CALLSTACK}},
};

static bool undo_end(Budget *budget, Table *table, uint64_t row)
{
    for (int i = 0; i < endings[table->kind].count; i++) {
        int column = endings[table->kind].columns[i];
        if (!table_set(budget, table, row, column,
                       column_absent_value(table->layout->types[column])))
            return false;
    }
    return true;
}

static bool undo_late_ends(Budget *budget, Table *table, int64_t to)
{
    if (to == INT64_MAX || endings[table->kind].count == 0)
        return true;
    int column = endings[table->kind].columns[0];
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); scan_next(&scan, &span);) {
        if (table_bounds(table, span.first, column).max <
            to - table_bounds(table, span.first, 0).max)
            continue;
        for (uint64_t row = span.first; row < span.first + span.count; row++)
            if (table_get(table, row, column) >= to - table_get(table, row, 0) &&
                !undo_end(budget, table, row))
                return false;
    }
    return table_seal(budget, table);
}

static void cut_process(Process *process, TimeRange kept)
{
    if (process->last_time >= kept.to)
        process->last_time = kept.to - 1;
    if (process->first_time < kept.from)
        process->first_time = kept.from;
    if (process->first_time > process->last_time)
        process->first_time = process->last_time;
}

bool trace_cut(Trace *trace, TimeRange kept)
{
    if (kept.from == INT64_MIN && kept.to == INT64_MAX)
        return true;
    trace->windowed = true;
    for (size_t i = 0; i < trace->processes.count; i++)
        cut_process(&trace->processes.items[i], kept);
    for (size_t i = 0; i < trace->tables.count; i++) {
        Table **table = &trace->tables.items[i];
        /* Extras and frame images are reached only through other rows, so they can stay. */
        if ((*table)->layout->types[0] != COLUMN_TIME || (*table)->kind == TABLE_EXTRAS ||
            (*table)->kind == TABLE_IMAGES)
            continue;
        if (!cut_rows(trace->budget, table, kept) ||
            !undo_late_ends(trace->budget, *table, kept.to))
            return false;
    }
    return true;
}
