/* The section of messages, and the lists of them that threads have. A message's key is 1 + its
 * place in the section. */
#include "tracy/file/write.h"

#define CRASH_ROW UINT64_MAX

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
            writer->messages.crashes++;
        }
    }
    sort_entries(writer, messages);
}

static int64_t message_value(const Writer *writer, const Entry *entry, int column)
{
    if (entry->row != CRASH_ROW)
        return table_get(trace_process_table(writer->trace, entry->owner, TABLE_MESSAGES),
                         entry->row, column);
    const Crash *crash = &writer->trace->processes.items[entry->owner].crash;
    const int64_t values[TABLE_MAX_COLUMNS] = {
        [MESSAGE_TS] = crash->ts,           [MESSAGE_THREAD] = crash->thread,
        [MESSAGE_TEXT] = crash->message,    [MESSAGE_COLOR] = 0xFF4444FF,
        [MESSAGE_SOURCE] = SOURCE_PROFILER, [MESSAGE_CALLSTACK] = crash->callstack,
        [MESSAGE_SEVERITY] = SEVERITY_FATAL};
    return values[column];
}

static void plan_messages(Writer *writer, Messages *messages)
{
    const Trace *trace = writer->trace;
    const Table *only =
        trace->processes.count == 1 ? trace_process_table(trace, 0, TABLE_MESSAGES) : NULL;
    if (only && only->sorted) {
        messages->table = only;
        messages->rows = rows_in_range(writer, only);
    } else {
        gather_messages(writer, &messages->entries);
        messages->rows = (Rows){0, messages->entries.count};
    }
}

static void read_column(const Writer *writer, Span span, int column, int64_t out[CHUNK_ROWS])
{
    const Messages *messages = &writer->messages;
    if (messages->table) {
        table_read(messages->table, span, column, out);
        return;
    }
    for (size_t i = 0; i < span.count; i++)
        out[i] = message_value(writer, &messages->entries.items[span.first + i], column);
}

/* No compression goes on beside the rehearsal, so it does only what cannot wait. */
static void rehearse_messages(Writer *writer, Messages *messages)
{
    plan_messages(writer, messages);
    uint64_t count = messages->rows.end - messages->rows.first;
    messages->keys =
        writer_zeroed(writer, writer->trace->threads.count + 1, sizeof *messages->keys);
    int64_t values[CHUNK_ROWS];
    uint32_t unused[CHUNK_ROWS];
    for (Rows left = messages->rows; left.first < left.end;) {
        Span span = take_span(&left);
        read_column(writer, span, MESSAGE_TEXT, values);
        file_string_numbers(writer, values, span.count, unused);
        writer_poll(writer);
    }
    if (count) {
        read_column(writer, (Span){messages->rows.end - 1, 1}, MESSAGE_TS, values);
        file_time(writer, values[0]); /* it may be the latest */
    }
    writer->expected_bytes += count * (sizeof(FileMessage) + sizeof(uint64_t));
}

/* The first thread gets the messages that have none. */
static void list_in_thread(Writer *writer, int64_t thread, uint64_t key)
{
    count_change(writer, CHANGE_MESSAGE_THREADS, thread == ABSENT && writer->trace->threads.count);
    KeyList *keys = &writer->messages.keys[thread == ABSENT ? 0 : thread];
    need(writer, vec_push(writer->scratch, keys, key));
}

static void put_messages(Writer *writer, Span span, int64_t *clock)
{
    int64_t columns[MESSAGE_COLUMNS][CHUNK_ROWS];
    for (int column = 0; column < MESSAGE_COLUMNS; column++)
        read_column(writer, span, column, columns[column]);
    uint32_t texts[CHUNK_ROWS];
    file_string_numbers(writer, columns[MESSAGE_TEXT], span.count, texts);
    for (size_t i = 0; i < span.count; i++) {
        uint64_t place = span.first + i - writer->messages.rows.first;
        list_in_thread(writer, columns[MESSAGE_THREAD][i], place + 1);
        PUT(writer, FileMessage, place + 1,
            delta_to(clock, file_time(writer, columns[MESSAGE_TS][i])),
            texts[i] ? file_ref_to(texts[i]) : file_ref(writer, plain_text(UNKNOWN_NAME)),
            (uint32_t)columns[MESSAGE_COLOR][i],
            file_callstack(writer, columns[MESSAGE_CALLSTACK][i]));
        const uint8_t kind[] = {(uint8_t)columns[MESSAGE_SOURCE][i],
                                (uint8_t)columns[MESSAGE_SEVERITY][i]};
        if (writer->options.version >= SINCE_SEVERITY)
            put(writer, kind, sizeof kind);
        else
            count_change(writer, CHANGE_SEVERITIES,
                         kind[0] != SOURCE_USER || kind[1] != SEVERITY_INFO);
    }
}

void write_messages(Writer *writer)
{
    Messages *messages = &writer->messages;
    if (writer->rehearsing) {
        rehearse_messages(writer, messages);
        return;
    }
    count_change(writer, CHANGE_CRASHES, messages->crashes);
    PUT(writer, uint64_t, messages->rows.end - messages->rows.first);
    int64_t clock = 0;
    for (Rows left = messages->rows; left.first < left.end;)
        put_messages(writer, take_span(&left), &clock);
}

void write_thread_messages(Writer *writer, size_t thread)
{
    const KeyList *keys = &writer->messages.keys[thread];
    PUT(writer, uint64_t, keys->count);
    if (keys->count)
        put(writer, keys->items, keys->count * sizeof *keys->items);
}
