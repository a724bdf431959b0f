/* What a relay sends, read back by a capture in each protocol. */
#include "base/address.h"
#include "base/clock.h"
#include "base/thread.h"
#include "capture/capture.h"
#include "relay/sender.h"
#include "support/capture_files.h"
#include "support/sql_support.h"
#include "support/stream.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { OFFSET = 1000 };

typedef struct {
    int listener;
    Trace *snapshots[2]; /* the first may be NULL */
} Sending;

static void send_traces(void *context)
{
    Sending *sending = context;
    poll(&(struct pollfd){sending->listener, POLLIN}, 1, -1);
    int fd = accept4(sending->listener, NULL, NULL, SOCK_NONBLOCK);
    RelayWire *wire = relay_wire_greet(fd, "relay", test_budget, NULL);
    Sender *sender = wire ? sender_new(wire, OFFSET, test_budget) : NULL;
    if (!sender)
        abort();
    if (sending->snapshots[0])
        sender_send(sender, sending->snapshots[0]);
    sender_finish(sender, sending->snapshots[1]);
    relay_wire_finish(wire);
    sender_free(sender);
    close(fd);
}

static Trace *read_back(Trace *earlier, Trace *final, uint32_t protocol)
{
    Address address;
    ck_assert(address_parse_with_port(&address, "127.0.0.1"));
    Sending sending = {address_listen(&address), {earlier, final}};
    getsockname(sending.listener, &address.any, &(socklen_t){sizeof address});
    pthread_t thread;
    Error error;
    assert_ok(thread_start(&thread, "sender", send_traces, &sending, &error), &error);

    CaptureOptions options = {"127.0.0.1", (uint16_t)address_port(&address),
                              .protocol_hint = protocol};
    Capture *capture = capture_connect(&options, test_budget, NULL, &error);
    assert_ok(capture, &error);
    ck_assert(capture_wait(capture, clock_now() + 250 * NS_PER_S));
    Trace *trace = capture_snapshot(capture, test_budget, &error);
    assert_ok(trace, &error);
    ck_assert_uint_eq(trace->processes.items[0].protocol, protocol);
    ck_assert_int_eq(trace->processes.items[0].end_reason, END_EXITED);
    capture_free(capture);
    pthread_join(thread, NULL);
    close(sending.listener);
    return trace;
}

/* Each follows a table `given` of the offset and the label that its trace has. */
static const char *const questions[] = {
    "SELECT ts - shift, dur, depth, z.name, function, file, line, custom_name, z.text, "
    "replace(t.name, label, '') FROM given, zones z JOIN threads t USING (tid) ORDER BY 1, 3, 10",
    "SELECT text FROM zones WHERE text IS NOT NULL ORDER BY 1",
    "SELECT ts - shift, text FROM given, messages WHERE text NOT LIKE '% ended: exited' ORDER BY 1",
    "SELECT replace(name, label, ''), ts - shift, value FROM given, plots ORDER BY 1, 2",
    "SELECT replace(frame_set, label, ''), ts - shift, dur FROM given, frames "
    "WHERE frame_set != 'main' OR number > 1 ORDER BY 1, 2",
};

static char *ask(const Trace *trace, const char *question, int shift, const char *label)
{
    Buffer sql = {.budget = test_budget};
    buffer_printf(&sql, "WITH given(shift, label) AS (SELECT %d, '%s') %s", shift, label, question);
    return answer(trace, sql.data);
}

/* A profiler's frame graph shows only the set that has no name. */
static void assert_main_frames(const Trace *got, const Trace *sent)
{
    ck_assert_uint_eq(table_count(trace_table(got, got->frame_sets.items[0].frames)),
                      table_count(trace_table(sent, sent->frame_sets.items[0].frames)));
}

START_TEST(a_viewer_of_any_version_gets_the_same_events)
{
    static const char *const names[] = {"streams/game-82.tracyrec", "streams/rare-82.tracyrec"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Trace *sent = must_load(data_path(names[i]));
        Trace *got = read_back(NULL, sent, protocols[_i].number);
        char label[64];
        snprintf(label, sizeof label,
                 "%s (%d): ", trace_name(sent, sent->processes.items[0].program),
                 (int)sent->processes.items[0].pid);
        assert_main_frames(got, sent);
        /* The second has zones out of order, which a relay must move. */
        for (size_t k = i; k < COUNT_OF(questions); k++) {
            const char *wanted = ask(sent, questions[k], 0, label);
            const char *answered = ask(got, questions[k], OFFSET, label);
            ck_assert_msg(*wanted && strcmp(answered, wanted) == 0, "got %.400s, not %.400s",
                          answered, wanted);
        }
        trace_release(got);
        trace_release(sent);
    }
}
END_TEST

START_TEST(a_growing_trace_is_sent_once_and_ends_with_its_outcome)
{
    Decoder *decoder = stream_open(protocols[0].number, 0);
    stream_begin(10, 1);
    stream_begin(20, 2);
    stream_feed();
    Trace *earlier = builder_snapshot(decoder_builder(decoder), test_budget);
    stream_end(100000);
    stream_begin(5000000000, 2);
    stream_end(5000000007);
    Trace *final = stream_finish(ALL_TIME);
    final->processes.items[0].end_reason = END_CRASHED;
    final->processes.items[0].exit = (ExitStatus){EXIT_BY_SIGNAL, 11};

    Trace *got = read_back(earlier, final, protocols[0].number);
    ck_assert_str_eq(answer(got, "SELECT name, ts, dur, depth, text FROM zones"),
                     "[\"site 1\",1010,4999999997,0,\"(its end is not known)\"],"
                     "[\"site 2\",1020,99980,1,null],[\"site 2\",5000001000,7,1,null]");
    ck_assert_str_eq(answer(got, "SELECT text, severity FROM messages"),
                     "[\"test (1) ended: crashed, signal 11\",\"error\"]");
    trace_release(got);
    trace_release(final);
    trace_release(earlier);
}
END_TEST

START_TEST(sites_beyond_a_viewers_limit_keep_their_names)
{
    stream_open(protocols[0].number, 0);
    for (int64_t site = 1; site <= 33000; site++) {
        stream_begin(site * 10, (uint64_t)site);
        stream_end(site * 10 + 5);
    }
    Trace *sent = stream_finish(ALL_TIME), *got = read_back(NULL, sent, protocols[0].number);
    ck_assert_uint_le(got->sites.count, INT16_MAX);
    ck_assert_str_eq(answer(got, "SELECT count(*) FROM zones WHERE coalesce(custom_name, name) = "
                                 "'site ' || ((ts - 1000) / 10)"),
                     "[33000]");
    trace_release(got);
    trace_release(sent);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_viewer_of_any_version_gets_the_same_events, 0, PROTOCOL_COUNT);
    tcase_add_test(tests, a_growing_trace_is_sent_once_and_ends_with_its_outcome);
    tcase_add_test(tests, sites_beyond_a_viewers_limit_keep_their_names);
}
