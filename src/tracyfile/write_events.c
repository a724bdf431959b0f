/* The sections of messages, plots and allocations. */
#include "tracyfile/write.h"

#define CRASH_ROW UINT64_MAX
#define LARGEST_ALLOCATION ((UINT64_C(1) << 47) - 1)

static void gather_messages(Writer *writer, Entries *messages)
{
    const Trace *trace = writer->trace;
    const Process *crashed = first_crashed(writer);
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        const Table *table = trace_process_table(trace, i, TABLE_MESSAGES);
        Span span;
        for (Scan scan = table_scan(table, writer->options.range); scan_next(&scan, &span);)
            for (uint64_t row = span.first; row < span.first + span.count; row++)
                add_entry(writer, messages, (Entry){0, table_get(table, row, MESSAGE_TS), i, row});
        const Process *process = &trace->processes.items[i];
        if (process != crashed && process->crash.happened &&
            in_saved_range(writer, process->crash.ts)) {
            add_entry(writer, messages, (Entry){0, process->crash.ts, i, CRASH_ROW});
            count_change(writer, CHANGE_CRASHES, 1);
        }
    }
    sort_entries(messages);
}

static void get_message(const Writer *writer, const Entry *entry,
                        int64_t message[TABLE_MAX_COLUMNS])
{
    if (entry->row != CRASH_ROW) {
        table_get_row(trace_process_table(writer->trace, entry->owner, TABLE_MESSAGES), entry->row,
                      message);
        return;
    }
    const Crash *crash = &writer->trace->processes.items[entry->owner].crash;
    const int64_t values[TABLE_MAX_COLUMNS] = {
        [MESSAGE_TS] = crash->ts,           [MESSAGE_THREAD] = crash->thread,
        [MESSAGE_TEXT] = crash->message,    [MESSAGE_COLOR] = 0xFF4444FF,
        [MESSAGE_SOURCE] = SOURCE_PROFILER, [MESSAGE_CALLSTACK] = crash->callstack,
        [MESSAGE_SEVERITY] = SEVERITY_FATAL};
    memcpy(message, values, sizeof values);
}

void write_messages(Writer *writer)
{
    Entries messages = {0};
    gather_messages(writer, &messages);
    PUT(writer, uint64_t, messages.count);
    int64_t clock = 0;
    for (size_t i = 0; i < messages.count; i++) {
        int64_t message[TABLE_MAX_COLUMNS];
        get_message(writer, &messages.items[i], message);
        Text text = stored_text(writer, message[MESSAGE_TEXT]);
        PUT(writer, FileMessage, i + 1, delta_to(&clock, file_time(writer, message[MESSAGE_TS])),
            file_ref(writer, text.text ? text : plain_text(UNKNOWN_NAME)),
            (uint32_t)message[MESSAGE_COLOR], file_callstack(writer, message[MESSAGE_CALLSTACK]));
        if (writer->options.version >= SINCE_SEVERITY) {
            PUT(writer, uint8_t, (uint8_t)message[MESSAGE_SOURCE]);
            PUT(writer, uint8_t, (uint8_t)message[MESSAGE_SEVERITY]);
        } else {
            count_change(writer, CHANGE_SEVERITIES,
                         message[MESSAGE_SOURCE] != SOURCE_USER ||
                             message[MESSAGE_SEVERITY] != SEVERITY_INFO);
        }
        bool has_thread = message[MESSAGE_THREAD] != ABSENT;
        count_change(writer, CHANGE_MESSAGE_THREADS, !has_thread && writer->trace->threads.count);
        messages.items[i] =
            (Entry){has_thread ? (uint64_t)message[MESSAGE_THREAD] : 0, .row = i + 1};
    }
    sort_entries(&messages);
    vec_free(&writer->messages_by_thread);
    writer->messages_by_thread = messages;
}

static void put_plot(Writer *writer, size_t index)
{
    const Plot *plot = &writer->trace->plots.items[index];
    const Table *points = trace_table(writer->trace, plot->points);
    FilePlot header = {(uint8_t)plot->kind, plot->format, plot->steps, plot->fill, plot->color};
    if (plot->name || plot->kind != PLOT_CPU_USAGE || writer->is_group)
        header.name = file_name(
            writer, labelled(writer, plot->process, trace_plot_name(writer->trace, index)), index);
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
    for (Walk walk = walk_table(writer, points); walk_next(&walk);) {
        PUT(writer, int64_t, delta_to(&clock, file_time(writer, walk.values[POINT_TS])));
        PUT(writer, int64_t, walk.values[POINT_VALUE]);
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

/* `allocations` may be NULL. */
static void put_pool(Writer *writer, const Table *allocations, uint64_t name, size_t total)
{
    PUT(writer, uint64_t, name);
    size_t count = put_count(writer), active = put_count(writer), freed = put_count(writer);
    FilePoolEnd end = {.low = UINT64_MAX, .name = name};
    int64_t clock = 0;
    for (Walk walk = allocations ? walk_table(writer, allocations) : (Walk){0}; walk_next(&walk);) {
        const int64_t *row = walk.values;
        uint64_t address = (uint64_t)row[ALLOC_ADDRESS], size = (uint64_t)row[ALLOC_SIZE];
        count_change(writer, CHANGE_SIZES_CLAMPED, size > LARGEST_ALLOCATION);
        size = size < LARGEST_ALLOCATION ? size : LARGEST_ALLOCATION;
        int64_t time = file_time(writer, row[ALLOC_TS]);
        int64_t free_time = file_end(writer, row[ALLOC_TS], row[ALLOC_LIFETIME]);
        PUT(writer, FileAllocation, address, size, file_callstack(writer, row[ALLOC_CALLSTACK]),
            file_callstack(writer, row[ALLOC_FREE_CALLSTACK]), delta_to(&clock, time),
            free_time < time ? NEVER : free_time - time, file_thread(row[ALLOC_THREAD]),
            file_thread(row[ALLOC_FREE_THREAD]));
        add_to_count(writer, total, 1);
        add_to_count(writer, count, 1);
        add_to_count(writer, free_time < time ? active : freed, 1);
        end.low = address < end.low ? address : end.low;
        end.high = address + size > end.high ? address + size : end.high;
        end.usage += free_time < time ? size : 0;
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
            name = file_name(writer, labelled(writer, pool->process, trace_pool_name(trace, i)), i);
        has_default |= name == 0;
        add_to_count(writer, pools, 1);
        put_pool(writer, allocations, name, total);
    }
    if (!has_default) {
        add_to_count(writer, pools, 1);
        put_pool(writer, NULL, 0, total);
    }
}
