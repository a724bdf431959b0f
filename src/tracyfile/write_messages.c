/* The section of messages, and the lists of them that threads have. A message's key is 1 + its
 * place in the section. */
#include "tracyfile/write.h"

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
            in_saved_range(writer, process->crash.ts))
            add_entry(writer, messages, (Entry){0, process->crash.ts, i, CRASH_ROW});
    }
    sort_entries(messages);
}

static int64_t message_value(const Writer *writer, const Entry *entry, int column)
{
    if (entry->row != CRASH_ROW)
        return table_get(trace_process_table(writer->trace, entry->owner, TABLE_MESSAGES),
                         entry->row, column);
    const Crash *crash = &writer->trace->processes.items[entry->owner].crash;
    const int64_t values[TABLE_MAX_COLUMNS] = {
        [MESSAGE_THREAD] = crash->thread,       [MESSAGE_TEXT] = crash->message,
        [MESSAGE_COLOR] = 0xFF4444FF,           [MESSAGE_SOURCE] = SOURCE_PROFILER,
        [MESSAGE_CALLSTACK] = crash->callstack, [MESSAGE_SEVERITY] = SEVERITY_FATAL};
    return values[column];
}

static void number_texts(Writer *writer, Messages *messages)
{
    messages->texts = writer_zeroed(writer, messages->entries.count, sizeof *messages->texts);
    for (Rows left = {0, messages->entries.count}; left.first < left.end;) {
        Span span = take_span(&left);
        StringId ids[CHUNK_ROWS];
        for (size_t i = 0; i < span.count; i++)
            ids[i] = message_value(writer, &messages->entries.items[span.first + i], MESSAGE_TEXT);
        number_strings(writer, ids, span.count, messages->texts + span.first);
        writer_poll(writer);
    }
}

/* A counting sort. The first thread gets the messages that have none. */
static void list_by_thread(Writer *writer, Messages *messages)
{
    size_t threads = writer->trace->threads.count, count = messages->entries.count;
    size_t *next = writer_zeroed(writer, threads + 3, sizeof *next);
    messages->keys = writer_zeroed(writer, count, sizeof *messages->keys);
    for (size_t i = 0; i < count; i++) {
        Entry *entry = &messages->entries.items[i];
        int64_t thread = message_value(writer, entry, MESSAGE_THREAD);
        messages->without_thread += thread == ABSENT;
        entry->group = thread == ABSENT ? 0 : (uint64_t)thread;
        next[entry->group + 2]++;
    }
    for (size_t thread = 1; thread <= threads; thread++)
        next[thread + 1] += next[thread];
    for (size_t i = 0; i < count; i++)
        messages->keys[next[messages->entries.items[i].group + 1]++] = i + 1;
    messages->first_keys = next;
}

static void put_message(Writer *writer, size_t place, int64_t *clock)
{
    const Entry *entry = &writer->messages.entries.items[place];
    uint32_t text = writer->messages.texts[place];
    count_change(writer, CHANGE_CRASHES, entry->row == CRASH_ROW);
    PUT(writer, FileMessage, place + 1, delta_to(clock, file_time(writer, entry->order)),
        text ? file_ref_to(text) : file_ref(writer, plain_text(UNKNOWN_NAME)),
        (uint32_t)message_value(writer, entry, MESSAGE_COLOR),
        file_callstack(writer, message_value(writer, entry, MESSAGE_CALLSTACK)));
    const uint8_t kind[] = {(uint8_t)message_value(writer, entry, MESSAGE_SOURCE),
                            (uint8_t)message_value(writer, entry, MESSAGE_SEVERITY)};
    if (writer->options.version >= SINCE_SEVERITY)
        put(writer, kind, sizeof kind);
    else
        count_change(writer, CHANGE_SEVERITIES, kind[0] != SOURCE_USER || kind[1] != SEVERITY_INFO);
}

void write_messages(Writer *writer)
{
    Messages *messages = &writer->messages;
    if (writer->rehearsing) {
        gather_messages(writer, &messages->entries);
        number_texts(writer, messages);
        list_by_thread(writer, messages);
        if (messages->entries.count)
            file_time(writer, vec_last(&messages->entries)->order); /* it may be the latest */
        writer->expected_bytes += messages->entries.count * sizeof(FileMessage);
        return;
    }
    if (writer->trace->threads.count)
        count_change(writer, CHANGE_MESSAGE_THREADS, messages->without_thread);
    PUT(writer, uint64_t, messages->entries.count);
    int64_t clock = 0;
    for (size_t i = 0; i < messages->entries.count; i++)
        put_message(writer, i, &clock);
}

void write_thread_messages(Writer *writer, size_t thread)
{
    const Messages *messages = &writer->messages;
    size_t first = messages->first_keys[thread], count = messages->first_keys[thread + 1] - first;
    PUT(writer, uint64_t, count);
    put(writer, messages->keys + first, count * sizeof *messages->keys);
}
