/* The sections of plots and allocations. */
#include "tracy/file/write.h"

#define LARGEST_ALLOCATION ((UINT64_C(1) << 47) - 1)

static void put_plot(Writer *writer, size_t index)
{
    const Plot *plot = &writer->trace->plots.items[index];
    const Table *points = trace_table(writer->trace, plot->points);
    FilePlot header = {(uint8_t)plot->kind, plot->format, plot->steps, plot->fill, plot->color};
    if (plot->name || plot->kind != PLOT_CPU_USAGE || writer->is_group)
        header.name = file_name(
            writer, writer_labelled(writer, plot->process, trace_plot_name(writer->trace, index)),
            index);
    uint64_t count = 0;
    Span span;
    for (Scan scan = table_scan(points, writer->options.range); scan_next(&scan, &span);) {
        int64_t values[CHUNK_ROWS];
        table_read(points, span, POINT_VALUE, values);
        for (size_t i = 0; i < span.count; i++, count++) {
            double value = bits_to_double(values[i]);
            header.min = count == 0 || value < header.min ? value : header.min;
            header.max = count == 0 || value > header.max ? value : header.max;
            header.sum += value;
        }
    }
    put(writer, &header, sizeof header);
    PUT(writer, uint64_t, count);
    int64_t clock = 0;
    Walk walk;
    for (walk_start(&walk, writer, points); walk_next(&walk);) {
        int64_t records[CHUNK_ROWS][2];
        for (size_t i = 0; i < walk.count; i++) {
            records[i][0] = delta_to(&clock, file_time(writer, walk.columns[POINT_TS][i]));
            records[i][1] = walk.columns[POINT_VALUE][i];
        }
        put(writer, records, walk.count * sizeof *records);
    }
}

/* Tracy draws its memory plots anew from the allocations. */
void write_plots(Writer *writer)
{
    size_t plots = put_count(writer);
    for (size_t i = 0; i < writer->trace->plots.count; i++) {
        if (writer->trace->plots.items[i].kind == PLOT_MEMORY)
            continue;
        add_to_count(writer, plots, 1);
        put_plot(writer, i);
    }
}

/* Returns how many of them were never freed. */
static size_t put_allocations(Writer *writer, const Walk *walk, int64_t *clock, FilePoolEnd *end)
{
    const int64_t(*columns)[CHUNK_ROWS] = walk->columns;
    size_t active = 0;
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t address = (uint64_t)columns[ALLOC_ADDRESS][i];
        uint64_t size = (uint64_t)columns[ALLOC_SIZE][i];
        count_change(writer, CHANGE_SIZES_CLAMPED, size > LARGEST_ALLOCATION);
        size = size < LARGEST_ALLOCATION ? size : LARGEST_ALLOCATION;
        int64_t time = file_time(writer, columns[ALLOC_TS][i]);
        int64_t free_time = file_end(writer, columns[ALLOC_TS][i], columns[ALLOC_LIFETIME][i]);
        if (!writer->rehearsing)
            PUT(writer, FileAllocation, address, size,
                file_callstack(writer, columns[ALLOC_CALLSTACK][i]),
                file_callstack(writer, columns[ALLOC_FREE_CALLSTACK][i]), delta_to(clock, time),
                free_time < time ? NEVER : free_time - time, file_thread(columns[ALLOC_THREAD][i]),
                file_thread(columns[ALLOC_FREE_THREAD][i]));
        active += free_time < time;
        end->low = address < end->low ? address : end->low;
        end->high = address + size > end->high ? address + size : end->high;
        end->usage += free_time < time ? size : 0;
    }
    writer->expected_bytes += writer->rehearsing ? walk->count * sizeof(FileAllocation) : 0;
    return active;
}

/* `allocations` may be NULL. */
static void put_pool(Writer *writer, const Table *allocations, uint64_t name, size_t total)
{
    PUT(writer, uint64_t, name);
    size_t count = put_count(writer), active = put_count(writer), freed = put_count(writer);
    FilePoolEnd end = {.low = UINT64_MAX, .name = name};
    int64_t clock = 0;
    Walk walk;
    for (walk_start(&walk, writer, allocations); walk_next(&walk);) {
        size_t never_freed = put_allocations(writer, &walk, &clock, &end);
        add_to_count(writer, total, walk.count);
        add_to_count(writer, count, walk.count);
        add_to_count(writer, active, never_freed);
        add_to_count(writer, freed, walk.count - never_freed);
        writer_poll(writer);
    }
    put(writer, &end, sizeof end);
}

/* Tracy needs a default pool. A group's is empty, as each process has its own addresses. */
void write_memory(Writer *writer)
{
    const Trace *trace = writer->trace;
    size_t pools = put_count(writer), total = put_count(writer);
    bool has_default = false;
    for (size_t i = 0; i < trace->pools.count; i++) {
        const Pool *pool = &trace->pools.items[i];
        const Table *allocations = trace_table(trace, pool->allocations);
        Scan scan = table_scan(allocations, writer->options.range);
        if (!scan_next(&scan, &(Span){0}))
            continue;
        uint64_t name = 0;
        if (!pool->is_default || writer->is_group || has_default)
            name = file_name(writer,
                             writer_labelled(writer, pool->process, trace_pool_name(trace, i)), i);
        has_default |= name == 0;
        add_to_count(writer, pools, 1);
        put_pool(writer, allocations, name, total);
    }
    if (!has_default) {
        add_to_count(writer, pools, 1);
        put_pool(writer, NULL, 0, total);
    }
}
