/* The wire decoder on streams that are odd or broken, in every protocol. */
#include "base/clock.h"
#include "support/sql_support.h"
#include "support/stream.h"
#include "support/trace_text.h"
#include "tracy/wire/events.h"

#define assert_answer(trace, sql, wanted) ck_assert_str_eq(answer(trace, sql), wanted)

static uint64_t oddity(const Trace *trace, Oddity kind)
{
    return trace->processes.items[0].oddities[kind];
}

static void gpu_event(EventType type, int64_t delta, uint16_t query, uint8_t context)
{
    uint8_t fields[23] = {[8] = 1, [12] = (uint8_t)query, [14] = context, [15] = 9};
    memcpy(fields, &delta, sizeof delta);
    stream_event(type, fields);
}

START_TEST(a_gpu_context_that_was_never_announced_gets_a_placeholder)
{
    stream_open(protocols[_i].number, 0);
    stream_text("CUDA");
    STREAM(EVENT_GPU_CONTEXT_NAME, 4);
    gpu_event(EVENT_GPU_BEGIN_SERIAL, 100, 0, 5);
    gpu_event(EVENT_GPU_END_SERIAL, 10, 1, 5);
    STREAM(EVENT_GPU_TIME, 7000, 0 | 5 << 16);
    STREAM(EVENT_GPU_TIME, 250, 1 | 5 << 16);
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert_uint_eq(oddity(trace, ODDITY_UNKNOWN_GPU_CONTEXT), 2);
    assert_answer(trace, "SELECT id, name FROM gpu_contexts", "[0,\"CUDA\"],[1,null]");
    assert_answer(trace, "SELECT context_id, name, ts, dur FROM gpu_zones",
                  "[1,\"site 9\",100,250]");
    trace_release(trace);
}
END_TEST

START_TEST(unmatched_ends_and_frees_are_counted_and_the_capture_goes_on)
{
    stream_open(protocols[_i].number, 0);
    stream_end(10);
    STREAM(EVENT_FREE, 20, 1 | INT64_C(0x50) << 32);
    STREAM(EVENT_ALLOC, 5, 1 | INT64_C(0x50) << 32, INT64_C(64) << 32);
    STREAM(EVENT_FREE, 5, 1 | INT64_C(0x50) << 32);
    STREAM(EVENT_LOCK_RELEASE, 3);
    stream_begin(30, 1);
    stream_end(70);
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert_uint_eq(oddity(trace, ODDITY_END_WITHOUT_BEGIN), 1);
    ck_assert_uint_eq(oddity(trace, ODDITY_FREE_WITHOUT_ALLOCATION), 1);
    ck_assert_uint_eq(oddity(trace, ODDITY_UNKNOWN_LOCK), 1);
    assert_answer(trace, "SELECT name, ts, dur FROM zones", "[\"site 1\",30,40]");
    assert_answer(trace, "SELECT address, size, ts, free_ts FROM allocations", "[80,64,25,30]");
    trace_release(trace);
}
END_TEST

START_TEST(blocks_that_are_freed_much_later_get_their_own_lifetimes)
{
    enum { BLOCKS = 5000 };
    stream_open(protocols[0].number, 0);
    for (int64_t block = 1; block <= BLOCKS; block++)
        STREAM(EVENT_ALLOC, 10, 1 | block << 32, INT64_C(64) << 32);
    for (int64_t block = BLOCKS; block > 1; block--)
        STREAM(EVENT_FREE, 10, 1 | block << 32);
    STREAM(EVENT_FREE, 5 - 10 * (2 * BLOCKS - 1), 1 | INT64_C(1) << 32); /* before it began */
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT count(*) FROM allocations WHERE free_ts + ts = 100010", "[4999]");
    assert_answer(trace, "SELECT ts, free_ts FROM allocations WHERE address = 1", "[10,10]");
    ck_assert_uint_eq(oddity(trace, ODDITY_NEGATIVE_DURATION), 1);
    trace_release(trace);
}
END_TEST

START_TEST(an_open_zone_around_a_reentrant_one_leaves_no_outermost_call)
{
    stream_open(protocols[_i].number, 0);
    stream_begin(10, 1);
    stream_begin(20, 1);
    stream_end(50);
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT count, open_count, total_ns, non_reentrant_count FROM zone_stats",
                  "[1,1,30,0]");
    trace_release(trace);
}
END_TEST

START_TEST(times_go_beyond_48_bits_and_take_every_short_form)
{
    stream_open(protocols[_i].number, 0);
    int64_t ts = NS_PER_S * 3600 * 1000;
    const int64_t durations[] = {0, 65535, 65536, 4295032831, 4295032832};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        stream_begin(ts, 1);
        stream_end(ts += durations[i]);
    }
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT min(ts), group_concat(dur, ' ') FROM zones",
                  "[3600000000000000,\"0 65535 65536 4295032831 4295032832\"]");
    trace_release(trace);
}
END_TEST

/* Mostly plain begins and ends, with all that can interrupt a run of them. */
static Trace *random_zones(uint32_t protocol, bool one_at_a_time)
{
    random_seed(protocol);
    stream_open(protocol, 0);
    int64_t ts = 1000;
    for (int event = 0, depth = 0; event < 12000; event++) {
        uint64_t kind = random_below(200);
        ts += kind == 0 ? -300 : kind == 1 ? 70000 : (int64_t)random_below(50);
        if (kind == 2) {
            STREAM(EVENT_ZONE_VALIDATION, event);
        } else if (kind == 3) {
            stream_text("note");
            STREAM(EVENT_ZONE_TEXT, 0);
        } else if (kind == 4 || (int)random_below(12) < depth) {
            stream_end(ts);
            depth -= depth > 0;
        } else {
            stream_begin(ts, 32 * (1 + random_below(20)));
            depth++;
        }
        if (one_at_a_time || event % 1000 == 0)
            stream_feed();
    }
    return stream_finish(ALL_TIME);
}

/* An event that is alone in its frame never reaches the hot loop. */
START_TEST(runs_of_zones_give_what_single_events_do)
{
    Trace *in_runs = random_zones(protocols[_i].number, false);
    Trace *singly = random_zones(protocols[_i].number, true);
    ck_assert_uint_gt(oddity(singly, ODDITY_NEGATIVE_DURATION), 0);
    assert_same_trace(in_runs, singly);
    const char *sql =
        "SELECT sum(ts * self_dur), sum(dur * depth), (SELECT group_concat(self_ns || ' '"
        " || non_reentrant_ns || ' ' || p90_ns) FROM zone_stats) FROM zones";
    char *wanted = mem_string(test_budget, answer(singly, sql));
    assert_answer(in_runs, sql, wanted);
    trace_release(in_runs);
    trace_release(singly);
}
END_TEST

START_TEST(a_time_out_of_range_breaks_a_run_of_zones)
{
    enum { PROTOCOL = 76, BEGIN = 15 }; /* the last whose hot loop takes times of 64 bits */
    Decoder *decoder = stream_open(PROTOCOL, 0);
    for (int64_t zone = 0; zone < 2000; zone++) {
        stream_begin(zone * 10, 1);
        stream_end(zone * 10 + 5);
    }
    stream_feed();
    uint8_t events[17 * 4] = {0};
    for (size_t i = 0; i < 4; i++) {
        events[17 * i] = BEGIN;
        memcpy(&events[17 * i + 1], &(int64_t[]){i == 1 ? TIME_LIMIT : 1, 1}, 16);
    }
    Error error;
    ck_assert(!decoder_feed_events(decoder, events, sizeof events, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "nine years"));
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT count(*), max(ts) FROM zones", "[2001,19996]");
    trace_release(trace);
}
END_TEST

START_TEST(a_crash_time_overwritten_by_the_thread_id_gives_way_to_the_latest_known)
{
    const int64_t high = INT64_C(3) << 32;
    stream_open(protocols[0].number, 0);
    stream_begin(high + 5000, 1);
    STREAM(EVENT_CRASH_REPORT, high + (_i ? 1 : 7000));
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert_int_eq(trace->processes.items[0].crash.ts, high + (_i ? 5000 : 7000));
    trace_release(trace);
}
END_TEST

START_TEST(sites_go_beyond_16_bits)
{
    stream_open(protocols[_i].number, 0);
    for (int64_t site = 1; site <= 70000; site++) {
        stream_begin(site * 10, (uint64_t)site);
        stream_end(site * 10 + 5);
    }
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT count(*) FROM zones WHERE name = 'site ' || (ts / 10)", "[70000]");
    trace_release(trace);
}
END_TEST

START_TEST(a_broken_stream_keeps_what_came_before)
{
    static const struct {
        uint8_t bytes[24];
        size_t size;
        const char *cause;
    } breaches[] = {
        {{250}, 1, "no event of type 250"},
        {{EVENT_ZONE_BEGIN, 1, 2}, 3, "middle of an event"},
        {{EVENT_STRING, [9] = 200}, 12, "200 bytes of data do not fit"},
        {{EVENT_ZONE_BEGIN_DYNAMIC}, 9, "lacks its source location"},
        {{EVENT_STAGED_SITE, [9] = 2}, 13, "lacks its function or file"},
        {{EVENT_FRAME_MARK, [8] = 0x7f}, 17, "nine years"},
    };
    for (size_t i = 0; i < COUNT_OF(breaches); i++) {
        Decoder *decoder = stream_open(protocols[0].number, 0);
        stream_begin(10, 1);
        stream_end(30);
        stream_feed();
        Error error;
        ck_assert(!decoder_feed_events(decoder, breaches[i].bytes, breaches[i].size, &error));
        ck_assert_msg(error.code == ERROR_DAMAGED && strstr(error.message, breaches[i].cause), "%s",
                      error.message);
        Trace *trace = stream_finish(ALL_TIME);
        assert_answer(trace, "SELECT name, dur FROM zones", "[\"site 1\",20]");
        trace_release(trace);
    }
}
END_TEST

START_TEST(at_the_memory_limit_storing_stops_and_names_still_come)
{
    Decoder *decoder = stream_open(protocols[_i].number, MIB);
    random_seed(1);
    int64_t ts = 0;
    for (int i = 0; i < 400000; i++) {
        stream_begin(ts += (int64_t)random_below(100000), 1 + random_below(50));
        stream_end(ts += (int64_t)random_below(100000));
    }
    stream_feed();
    ck_assert(decoder_status(decoder)->out_of_memory);
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(
        trace,
        "SELECT count(*) BETWEEN 10000 AND 200000, count(DISTINCT name), sum(name LIKE '?%') "
        "FROM zones",
        "[1,50,0]");
    trace_release(trace);
}
END_TEST

START_TEST(snapshots_of_a_zone_that_keeps_getting_text_stay_small)
{
    Decoder *decoder = stream_open(protocols[0].number, 4 * MIB);
    stream_begin(10, 1);
    for (int i = 0; i < 5000; i++) {
        stream_text("nineteen characters");
        STREAM(EVENT_ZONE_TEXT, 0);
        stream_feed();
        trace_release(builder_snapshot(decoder_builder(decoder), test_budget));
    }
    ck_assert(!decoder_status(decoder)->out_of_memory);
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT length(text) FROM zones", "[99999]");
    trace_release(trace);
}
END_TEST

START_TEST(an_allocation_in_a_fiber_belongs_to_the_fiber)
{
    stream_open(protocols[_i].number, 0);
    stream_event(EVENT_FIBER_ENTER, &(WireFiberEnter){10, .fiber = 7, .tid = 1});
    stream_event(EVENT_ALLOC, &(WireMemory){20, 1, .address = 80, .size_low = 64});
    stream_event(EVENT_FIBER_LEAVE, &(WireFiberLeave){20, 1});
    stream_event(EVENT_FREE, &(WireMemory){20, 1, .address = 80});
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT tid, free_tid FROM allocations", "[4294967296,1]");
    trace_release(trace);
}
END_TEST

/* A program gives 0xRRGGBB, and Tracy's GUI draws a file's color as 0xBBGGRR. */
START_TEST(a_plots_color_is_stored_as_all_others_are)
{
    stream_open(protocols[0].number, 0);
    STREAM(EVENT_PLOT_CONFIG, 5, INT64_C(0x112233) << 24);
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert_uint_eq(trace->plots.items[0].color, 0x332211);
    trace_release(trace);
}
END_TEST

START_TEST(a_fork_that_kept_a_released_number_is_named_as_the_likely_cause)
{
    Decoder *decoder = stream_open(66, 0);
    Error error;
    ck_assert(!decoder_feed_events(decoder, (uint8_t[]){250}, 1, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "likely cause is a fork"));
    trace_release(stream_finish(ALL_TIME));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_allocation_in_a_fiber_belongs_to_the_fiber, 0, PROTOCOL_COUNT);
    tcase_add_test(tests, a_plots_color_is_stored_as_all_others_are);
    tcase_add_test(tests, a_fork_that_kept_a_released_number_is_named_as_the_likely_cause);
    tcase_add_test(tests, snapshots_of_a_zone_that_keeps_getting_text_stay_small);
    tcase_add_loop_test(tests, a_gpu_context_that_was_never_announced_gets_a_placeholder, 0,
                        PROTOCOL_COUNT);
    tcase_add_loop_test(tests, unmatched_ends_and_frees_are_counted_and_the_capture_goes_on, 0,
                        PROTOCOL_COUNT);
    tcase_add_loop_test(tests, an_open_zone_around_a_reentrant_one_leaves_no_outermost_call, 0,
                        PROTOCOL_COUNT);
    tcase_add_loop_test(tests, times_go_beyond_48_bits_and_take_every_short_form, 0,
                        PROTOCOL_COUNT);
    tcase_add_loop_test(
        tests, a_crash_time_overwritten_by_the_thread_id_gives_way_to_the_latest_known, 0, 2);
    tcase_add_loop_test(tests, runs_of_zones_give_what_single_events_do, 0, PROTOCOL_COUNT);
    tcase_add_test(tests, blocks_that_are_freed_much_later_get_their_own_lifetimes);
    tcase_add_test(tests, a_time_out_of_range_breaks_a_run_of_zones);
    tcase_add_loop_test(tests, sites_go_beyond_16_bits, 0, 2);
    tcase_add_test(tests, a_broken_stream_keeps_what_came_before);
    tcase_add_loop_test(tests, at_the_memory_limit_storing_stops_and_names_still_come, 0, 2);
}
