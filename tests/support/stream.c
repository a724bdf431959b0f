#include "support/stream.h"

#include "base/instructions.h"
#include "support/support.h"

#include <inttypes.h>
#include <stdio.h>

static Decoder *decoder;
static uint32_t version;
static Opcode opcodes[OPCODE_COUNT];
static Buffer events;
static int64_t thread_clock;
static bool withholds_answers;
static StreamAnswerer *own_answerer;

void stream_thread(uint32_t tid)
{
    STREAM(EVENT_THREAD_CONTEXT, tid);
    thread_clock = 0;
}

Decoder *stream_open(uint32_t protocol, size_t limit)
{
    return stream_open_with(protocol, limit, 0);
}

Decoder *stream_open_with(uint32_t protocol, size_t limit, uint8_t welcome_flags)
{
    Error error;
    Budget *budget = budget_new(test_budget, limit);
    Greeting greeting = {protocol, .welcome = {.timer_mul = 1, .pid = 1, .program = "test"}};
    greeting.welcome.flags = welcome_flags;
    greeting.welcome.executable_time = 1;
    greeting.welcome.cpu_architecture = CPU_X64;
    decoder = decoder_new(&greeting, budget, &error);
    budget_release(budget);
    assert_ok(decoder, &error);
    version = protocol;
    protocol_opcodes(protocol, opcodes);
    buffer_free(&events);
    events = (Buffer){.budget = test_budget};
    stream_thread(1);
    return decoder;
}

void stream_event(EventType type, const void *fields)
{
    uint8_t number = 0;
    while (opcodes[number].type != type)
        if (++number == 0)
            ck_abort_msg("this protocol has no such event");
    buffer_add(&events, &number, 1);
    buffer_add(&events, fields, opcodes[number].size);
}

/* The 32-bit and 16-bit forms of a type follow it. */
static void add_zone_event(EventType type, int64_t ts, uint64_t site)
{
    int64_t delta = ts - thread_clock;
    thread_clock = ts;
    uint8_t fields[16];
    size_t size = 8;
    if (version >= SINCE_SHORT_TIMES && delta >= 0x100010000) {
        delta -= 0x100010000;
    } else if (version >= SINCE_SHORT_TIMES && delta >= 0x10000) {
        delta -= 0x10000;
        size = 4;
    } else if (version >= SINCE_SHORT_TIMES && delta >= 0) {
        size = 2;
    }
    memcpy(fields, &delta, size);
    memcpy(fields + size, &site, sizeof site);
    stream_event(type + (size < 8) + (size < 4), fields);
}

void stream_begin(int64_t ts, uint64_t site)
{
    add_zone_event(EVENT_ZONE_BEGIN, ts, site);
}

void stream_end(int64_t ts)
{
    add_zone_event(EVENT_ZONE_END, ts, 0);
}

void stream_answer(EventType type, uint64_t key, const void *data, uint32_t size)
{
    STREAM(type, (int64_t)key);
    buffer_add(&events, &size, sizeof size);
    buffer_add(&events, data, size);
}

static void add_data(const char *text, size_t width)
{
    size_t size = strlen(text);
    buffer_add(&events, &size, width);
    buffer_add_text(&events, text);
}

void stream_text(const char *text)
{
    STREAM(version >= SINCE_SHORT_TEXTS ? EVENT_STAGED_TEXT_8 : EVENT_STAGED_TEXT, 0);
    add_data(text, version >= SINCE_SHORT_TEXTS ? 1 : 2);
}

void stream_second_text(const char *text)
{
    bool is_short = version >= SINCE_SHORT_TEXTS;
    STREAM(is_short ? EVENT_STAGED_SECOND_TEXT_8 : EVENT_STAGED_SECOND_TEXT, 0);
    add_data(text, is_short ? 1 : 2);
}

void stream_staged(EventType type, const void *data, size_t size)
{
    STREAM(type, 0);
    buffer_add(&events, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
    buffer_add(&events, data, size);
}

void stream_stack(const uint64_t *addresses, size_t count)
{
    stream_staged(EVENT_STAGED_STACK, addresses, count * sizeof *addresses);
}

void stream_message(int64_t ts, const char *text)
{
    stream_text(text);
    STREAM(EVENT_MESSAGE, ts, SEVERITY_INFO << 4);
}

void stream_frame(int64_t ts)
{
    STREAM(EVENT_FRAME_MARK, ts);
}

static void answer(Query query)
{
    char name[48];
    if (own_answerer && own_answerer(query))
        return;
    if (query.number == QUERY_SITE) {
        STREAM(EVENT_SITE, (int64_t)query.key, (int64_t)query.key, (int64_t)query.key, 1);
        return;
    }
    bool is_thread = query.number == QUERY_THREAD_NAME, is_plot = query.number == QUERY_PLOT_NAME;
    if (is_plot || query.number == QUERY_FIBER_NAME) {
        STREAM(is_plot ? EVENT_PLOT_NAME : EVENT_FIBER_NAME, (int64_t)query.key);
        add_data(is_plot ? "plot" : "fiber", 2);
        return;
    }
    if (!is_thread && query.number != QUERY_STRING) {
        STREAM(EVENT_ACK, 0);
        return;
    }
    snprintf(name, sizeof name, "%s %" PRIu64, is_thread ? "thread" : "site", query.key);
    STREAM(is_thread ? EVENT_THREAD_NAME : EVENT_STRING, (int64_t)query.key);
    add_data(name, 2);
}

void stream_answer_with(StreamAnswerer *answerer)
{
    own_answerer = answerer;
}

void stream_withhold_answers(bool withholds)
{
    withholds_answers = withholds;
}

static bool try_feed(Error *error)
{
    while (events.size > 0) {
        bool is_valid = decoder_feed_events(decoder, events.data, events.size, error);
        buffer_truncate(&events, 0);
        if (!is_valid || withholds_answers)
            return is_valid;
        Query queries[256];
        size_t count = decoder_take_queries(decoder, queries, COUNT_OF(queries));
        decoder_note_sent(decoder, queries, count);
        for (size_t i = 0; i < count; i++)
            answer(queries[i]);
    }
    return true;
}

void stream_feed(void)
{
    Error error;
    if (!try_feed(&error))
        ck_abort_msg("%s", error.message);
}

Trace *stream_finish(TimeRange kept)
{
    Error error;
    stream_feed();
    ck_assert_uint_eq(decoder_status(decoder)->awaited, 0);
    Trace *trace = decoder_finish(decoder, kept, END_EXITED, &error);
    assert_ok(trace, &error);
    decoder_free(decoder);
    return trace;
}
