/* The section of messages, and the lists of them that threads have. */
#include "tracy/file/read.h"

/* A thread lists its messages in the section's order, so looking ahead from the last one finds the
 * next far sooner than a large map does. But every thread goes through them all, so after this
 * many steps for each message, or at one that is out of order, a map takes over. */
enum { STEPS_PER_MESSAGE = 64 };

/* A message's thread is set later, by the thread that lists it. */
void read_messages(Reader *reader)
{
    Table *messages = reader_table(reader, TABLE_MESSAGES);
    int64_t clock = 0;
    FOR_LIST (reader, left) {
        FileMessage message = READ(reader, FileMessage);
        uint8_t source = SOURCE_USER, severity = SEVERITY_INFO;
        if (reader->version >= SINCE_SEVERITY) {
            source = READ(reader, uint8_t);
            severity = READ(reader, uint8_t);
        }
        must(reader, vec_push(reader->scratch, &reader->messages.keys, message.key));
        ADD_ROW(reader, messages, [MESSAGE_TS] = advance(reader, &clock, message.delta),
                [MESSAGE_THREAD] = ABSENT, [MESSAGE_TEXT] = to_referred(reader, message.text),
                [MESSAGE_COLOR] = message.color,
                [MESSAGE_CALLSTACK] = to_callstack(reader, message.callstack),
                [MESSAGE_SOURCE] = source == SOURCE_PROFILER ? SOURCE_PROFILER : SOURCE_USER,
                [MESSAGE_SEVERITY] = severity_name(severity) ? severity : SEVERITY_INFO);
    }
}

static size_t find_message(Reader *reader, uint64_t key, size_t from)
{
    MessageKeys *known = &reader->messages;
    const uint64_t *keys = known->keys.items;
    size_t count = known->keys.count;
    if (known->rows.count == 0) {
        size_t row = known->steps / STEPS_PER_MESSAGE < count ? from : count;
        while (row < count && keys[row] != key)
            row++;
        known->steps += row - from;
        if (row < count)
            return row;
        for (row = 0; row < count; row++)
            must(reader, map_put(reader->scratch, &known->rows, keys[row], row));
    }
    const uint64_t *row = map_find(&known->rows, key);
    if (!row)
        reader_damaged(reader, "a thread lists a message that is not defined");
    return (size_t)*row;
}

void read_thread_messages(Reader *reader, uint32_t thread)
{
    Table *messages = reader_table(reader, TABLE_MESSAGES);
    size_t row = 0;
    FOR_LIST (reader, left) {
        row = find_message(reader, READ(reader, uint64_t), row);
        must(reader, builder_set(reader->builder, messages, row, MESSAGE_THREAD, thread));
    }
}

void forget_message_keys(Reader *reader)
{
    vec_free(&reader->messages.keys);
    map_free(&reader->messages.rows);
}
