/* Triggers, timers and the window, on a clock that the test turns; and the cut that they rely on.
 */
#include "base/clock.h"
#include "capture/window.h"
#include "store/cut.h"
#include "support/random_trace.h"
#include "support/sql_support.h"
#include "support/stream.h"

#include <inttypes.h>
#include <stdio.h>

enum { FRAME_NS = 1000, FRAMES = 100 };
#define FRAME_WALL (100 * NS_PER_MS)

/* Frame N runs from N * 1000. It has "site 1" at +100 for 500, around a message, and frames 30 and
 * 60 also have "site 2" at +700 for 100. */
static void play_frame(int64_t number)
{
    char text[32];
    snprintf(text, sizeof text, "step %" PRId64 " done", number);
    int64_t ts = number * FRAME_NS;
    stream_frame(ts);
    stream_begin(ts + 100, 1);
    stream_message(ts + 200, text);
    stream_end(ts + 600);
    if (number == 30 || number == 60) {
        stream_begin(ts + 700, 2);
        stream_end(ts + 800);
    }
    stream_feed();
}

static const struct {
    const char *start_on, *stop_on;
    KeepRules timers;
    int64_t start_by_hand; /* after that frame */
    const char *zones;     /* their count, the first's start, the last's, and how many ended */
} cases[] = {
    {"zone:site 2", NULL, .zones = "[71,30700,99100,71]"},
    {NULL, "zone:site 2", .zones = "[30,2100,30700,30]"},
    {"zone:site 2", "zone:site 2", .zones = "[1,30700,30700,1]"},
    {"frame:40", "zone:site 2", .zones = "[22,40100,60700,22]"},
    {"frame:10", "frame:19", .zones = "[10,10100,19100,10]"},
    {"message:step 5 ", "message:step 8 ", .zones = "[3,6100,8100,2]"},
    {"zone:never", NULL, .zones = "[0,null,null,0]"},
    {"manual", NULL, .start_by_hand = 89, .zones = "[10,90100,99100,10]"},
    {NULL,
     NULL,
     {.start_after_ns = 70 * FRAME_WALL, .duration_ns = 5 * FRAME_WALL},
     .zones = "[5,71100,75100,5]"},
    {"zone:site 2", NULL, {.start_after_ns = 40 * FRAME_WALL}, .zones = "[40,60700,99100,40]"},
    {"frame:5", NULL, {.start_after_ns = 96 * FRAME_WALL}, .zones = "[3,97100,99100,3]"},
    {NULL, NULL, {.keep_last_ns = INT64_C(10) * FRAME_NS}, .zones = "[10,90100,99100,10]"},
    {NULL, "frame:49", {.keep_last_ns = INT64_C(5) * FRAME_NS}, .zones = "[5,45100,49100,5]"},
    {NULL, "frame:49", {.keep_last_ns = FRAME_NS / 10}, .zones = "[1,49100,49100,1]"},
};

static void set_trigger(const char *text, Trigger *trigger)
{
    Error error;
    assert_ok(!text || trigger_parse("it", text, trigger, &error), &error);
}

START_TEST(exactly_the_chosen_part_is_kept)
{
    KeepRules rules = cases[_i].timers;
    set_trigger(cases[_i].start_on, &rules.start_on);
    set_trigger(cases[_i].stop_on, &rules.stop_on);
    Window window = window_new(&rules, stream_open(protocols[0].number, 0), 0);
    for (int64_t frame = 2; frame < FRAMES && !window.done; frame++) {
        play_frame(frame);
        window_look(&window, frame * FRAME_WALL, false, test_budget);
        if (frame == cases[_i].start_by_hand)
            window_start(&window, frame * FRAME_WALL);
    }
    ck_assert(window.done == (cases[_i].stop_on || rules.duration_ns));
    Trace *trace = stream_finish(window_kept(&window));
    ck_assert_str_eq(answer(trace, "SELECT count(*), min(ts), max(ts), count(dur) FROM zones"),
                     cases[_i].zones);
    trace_release(trace);
}
END_TEST

static Window window_with(const char *start_on, const char *stop_on, KeepRules rules)
{
    set_trigger(start_on, &rules.start_on);
    set_trigger(stop_on, &rules.stop_on);
    return window_new(&rules, stream_open(protocols[0].number, 0), 0);
}

static void assert_kept(const Window *window, const char *zones)
{
    Trace *trace = stream_finish(window_kept(window));
    ck_assert_str_eq(answer(trace, "SELECT count(*), min(ts), max(ts), count(dur) FROM zones"),
                     zones);
    trace_release(trace);
}

/* The second never ends. */
START_TEST(a_stop_that_outlasts_the_window_is_kept_whole)
{
    Window window =
        window_with(NULL, "zone:site 3", (KeepRules){.keep_last_ns = INT64_C(2) * FRAME_NS});
    for (int64_t frame = 2; frame < 200 && !window.done; frame++) {
        if (frame == 10)
            stream_begin(frame * FRAME_NS, 3);
        if (frame == 20 && _i == 0)
            stream_end(frame * FRAME_NS);
        play_frame(frame);
        window_look(&window, frame * FRAME_WALL, false, test_budget);
    }
    ck_assert(window.done);
    assert_kept(&window, _i == 0 ? "[11,10000,19100,11]" : "[104,10000,110100,103]");
}
END_TEST

static const struct {
    const char *start_on, *stop_on;
    KeepRules timers;
    const char *zones;
} backlogs[] = {
    {"zone:site 3", NULL, .zones = "[31,70000,99100,31]"},
    {"zone:site 3", NULL, {.duration_ns = INT64_C(3) * FRAME_NS}, "[4,70000,72100,4]"},
    {NULL, NULL, {.duration_ns = 5 * FRAME_WALL}, "[99,2100,99100,99]"},
    {NULL, "message:quiet", .zones = "[89,2100,89100,89]"},
    {NULL, "zone:site 3", {.keep_last_ns = INT64_C(5) * FRAME_NS}, "[6,65100,70000,6]"},
};

/* A quiet thread is in the present from the first, while a busy one takes seconds to catch up. */
START_TEST(a_thread_that_is_behind_loses_nothing)
{
    Window window = window_with(backlogs[_i].start_on, backlogs[_i].stop_on, backlogs[_i].timers);
    stream_thread(2);
    stream_message(INT64_C(90) * FRAME_NS, "quiet");
    stream_message(INT64_C(2) * FRAMES * FRAME_NS, "the present");
    for (int64_t turn = 2; turn < FRAMES && !window.done; turn++) {
        stream_thread(1);
        if (turn == 70) {
            stream_begin(turn * FRAME_NS, 3);
            stream_end(turn * FRAME_NS + 50);
        }
        stream_begin(turn * FRAME_NS + 100, 1);
        stream_end(turn * FRAME_NS + 600);
        stream_feed();
        window_look(&window, turn * FRAME_WALL, false, test_budget);
    }
    ck_assert(window.done == (window.chosen.to < (int64_t)FRAMES * FRAME_NS));
    assert_kept(&window, backlogs[_i].zones);
}
END_TEST

/* Answers queue behind the events. In the second run they stay away, which must not hold it up. */
START_TEST(a_backlog_is_waited_for_while_its_names_are_on_their_way)
{
    Window window = window_with(NULL, "frame:59", (KeepRules){0});
    for (int64_t frame = 2; frame < FRAMES; frame++)
        stream_frame(frame * FRAME_NS);
    for (int64_t turn = 2; turn < FRAMES && !window.done; turn++) {
        stream_withhold_answers(_i == 1 || turn < 50);
        stream_begin(turn * FRAME_NS + 100, 1);
        stream_end(turn * FRAME_NS + 600);
        stream_feed();
        window_look(&window, turn * FRAME_WALL, false, test_budget);
    }
    ck_assert(window.done);
    stream_withhold_answers(false);
    play_frame(FRAMES);
    assert_kept(&window, "[58,2100,59100,58]");
}
END_TEST

START_TEST(a_long_turn_of_the_shared_queue_is_waited_out)
{
    Window window = window_with(NULL, "frame:5", (KeepRules){0});
    int64_t now = 0;
    for (int64_t frame = 2; now < 5 * NS_PER_S; now += FRAME_WALL) {
        for (int i = 0; i < 10000; i++)
            stream_frame(frame++ * FRAME_NS);
        stream_feed();
        window_look(&window, now, false, test_budget);
        ck_assert(!window.done);
    }
    for (int64_t frame = 2; frame < FRAMES && !window.done; frame++) {
        stream_begin(frame * FRAME_NS + 100, 1);
        stream_end(frame * FRAME_NS + 600);
        stream_feed();
        window_look(&window, now += FRAME_WALL, false, test_budget);
    }
    ck_assert(window.done);
    assert_kept(&window, "[4,2100,5100,4]");
}
END_TEST

START_TEST(a_start_whose_name_is_slow_to_come_is_not_missed)
{
    Window window = window_with("zone:site 2", NULL, (KeepRules){0});
    for (int64_t frame = 2; frame < FRAMES; frame++) {
        stream_withhold_answers(frame >= 30 && frame < 90);
        play_frame(frame);
        window_look(&window, frame * FRAME_WALL, false, test_budget);
    }
    assert_kept(&window, "[71,30700,99100,71]");
}
END_TEST

START_TEST(a_window_or_a_wait_holds_memory_still)
{
    static const KeepRules all_rules[] = {
        {.keep_last_ns = INT64_C(1000) * FRAME_NS},
        {.keep_last_ns = INT64_C(1000) * FRAME_NS, .stop_on = {TRIGGER_ZONE, "never"}},
        {.start_on = {TRIGGER_MANUAL}},
        {.start_on = {TRIGGER_ZONE, "never"}},
    };
    KeepRules rules = all_rules[_i];
    Decoder *decoder = stream_open(protocols[0].number, 2 * MIB);
    Window window = window_new(&rules, decoder, 0);
    for (int64_t frame = 2; frame < 200000; frame++) {
        play_frame(frame);
        if (frame % 100 == 0)
            window_look(&window, frame * NS_PER_MS, false, test_budget);
    }
    ck_assert(!decoder_status(decoder)->out_of_memory);
    decoder_free(decoder);
}
END_TEST

START_TEST(a_misspelt_trigger_is_refused)
{
    const char *const texts[] = {"", "update", "zone:", "frame:x", "frame:-1", "frame:3x"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Error error;
        ck_assert(!trigger_parse("stop_on", texts[i], &(Trigger){0}, &error));
        ck_assert_ptr_nonnull(strstr(error.message, "\"stop_on\""));
    }
}
END_TEST

/* SQL on the whole trace says what the cut one must hold. */
START_TEST(a_cut_keeps_what_began_in_its_range)
{
    static const char *const tables[][2] = {{"zones", "dur"},    {"allocations", "free_ts - ts"},
                                            {"sections", "dur"}, {"messages", "0"},
                                            {"plots", "0"},      {"samples", "0"},
                                            {"lock_events", "0"}};
    Trace *whole = random_trace((uint64_t)_i, TRACY_VERSION(0, 14, 0), 3000);
    Trace *cut = random_trace((uint64_t)_i, TRACY_VERSION(0, 14, 0), 3000);
    const Table *zones = trace_thread_table(whole, 0, TABLE_ZONES);
    TimeRange kept = {table_get(zones, random_below(zones->end / 2), ZONE_TS),
                      table_get(zones, zones->end - 1 - random_below(zones->end / 2), ZONE_TS)};
    ck_assert(trace_cut(cut, kept));
    ck_assert_uint_gt(trace_count(cut, TABLE_ZONES), 0);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        char got[256], wanted[256];
        snprintf(got, sizeof got, "SELECT count(*), total(ts), total(%s) FROM %s", tables[i][1],
                 tables[i][0]);
        snprintf(wanted, sizeof wanted,
                 "SELECT count(*), total(ts), total(iif(ts + (%s) < %" PRId64 ", %s, 0)) FROM %s "
                 "WHERE +ts >= %" PRId64 " AND +ts < %" PRId64,
                 tables[i][1], kept.to, tables[i][1], tables[i][0], kept.from, kept.to);
        ck_assert_str_eq(answer(cut, got), answer(whole, wanted));
    }
    trace_release(whole);
    trace_release(cut);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, exactly_the_chosen_part_is_kept, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, a_stop_that_outlasts_the_window_is_kept_whole, 0, 2);
    tcase_add_loop_test(tests, a_thread_that_is_behind_loses_nothing, 0, COUNT_OF(backlogs));
    tcase_add_loop_test(tests, a_backlog_is_waited_for_while_its_names_are_on_their_way, 0, 2);
    tcase_add_test(tests, a_long_turn_of_the_shared_queue_is_waited_out);
    tcase_add_test(tests, a_start_whose_name_is_slow_to_come_is_not_missed);
    tcase_add_loop_test(tests, a_window_or_a_wait_holds_memory_still, 0, 4);
    tcase_add_test(tests, a_misspelt_trigger_is_refused);
    tcase_add_loop_test(tests, a_cut_keeps_what_began_in_its_range, 1, 6);
}
