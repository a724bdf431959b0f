/* Triggers with a duration, and the bursts of save_on, on a clock that the test turns. */
#include "capture/window.h"
#include "support/sql_support.h"
#include "support/stream.h"

#define MS NS_PER_MS

static Trigger parsed(const char *text)
{
    Error error;
    Trigger trigger;
    assert_ok(trigger_parse("it", text, &trigger, &error), &error);
    return trigger;
}

static const struct {
    const char *typed;
    TriggerKind kind;
    const char *text;
    int64_t least_ns;
} spellings[] = {
    {"zone:update>5ms", TRIGGER_ZONE, "update", 5 * MS + 1},
    {"zone:draw all > 1.5 s ", TRIGGER_ZONE, "draw all", 1500 * MS + 1},
    {"zone:a>=20µs", TRIGGER_ZONE, "a", 20000},
    {"zone:vector<int>", TRIGGER_ZONE, "vector<int>", 0},
    {"zone:array<3>>7ns", TRIGGER_ZONE, "array<3>", 8},
    {"zone:a->b", TRIGGER_ZONE, "a->b", 0},
    {"zone:operator<", TRIGGER_ZONE, "operator<", 0},
    {"frame>50ms", TRIGGER_SLOW_FRAME, "", 50 * MS + 1},
    {"frame: > 1s", TRIGGER_SLOW_FRAME, "", 1000 * MS + 1},
    {"message:took >5ms", TRIGGER_MESSAGE, "took >5ms", 0},
};

START_TEST(a_duration_is_told_from_a_name)
{
    Trigger trigger = parsed(spellings[_i].typed);
    ck_assert_int_eq(trigger.kind, spellings[_i].kind);
    ck_assert_str_eq(trigger.text, spellings[_i].text);
    ck_assert_int_eq(trigger.least_ns, spellings[_i].least_ns);
}
END_TEST

START_TEST(a_bad_duration_is_refused)
{
    const char *const texts[] = {"zone:a>5",  "zone:a>5 parsecs", "zone:a<5ms", "zone:a>-1ms",
                                 "zone:>5ms", "frame>",           "frame>fast", "frame:3>5ms",
                                 "frame:",    "zone:a>1e999s"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!trigger_parse("it", texts[i], &(Trigger){0}, &(Error){0}), "%s", texts[i]);
}
END_TEST

static int64_t now;
static VEC(Burst) bursts;

static Window begin_with(KeepRules rules)
{
    now = 1000 * MS;
    memset(&bursts, 0, sizeof bursts);
    return window_new(&rules, stream_open(protocols[0].number, 0), now);
}

/* Frames of `ms`, each filled by "site 1". Another thread ticks every 10 ms meanwhile. */
static void play(Window *window, int frames, int ms)
{
    for (int frame = 0; frame < frames && !window->done; frame++) {
        stream_frame(now);
        stream_thread(1);
        stream_begin(now, 1);
        for (int passed = 0; passed < ms; passed += 10) {
            stream_thread(2);
            stream_begin(now, 2);
            stream_end(now + 1);
            stream_feed();
            window_look(window, now, false, test_budget);
            now += 10 * MS;
            if (!window->bursts.is_due)
                continue;
            Burst burst = burst_take(&window->bursts, now);
            ck_assert(vec_push(test_budget, &bursts, burst));
            const Trace *trace = decoder_builder(window->decoder)->trace;
            ck_assert_int_le(trace->processes.items[0].first_time, burst.range.from);
        }
        stream_thread(1);
        stream_end(now);
    }
}

static void assert_burst(size_t index, uint64_t count, int64_t from_ms, int64_t to_ms)
{
    ck_assert_uint_eq(bursts.items[index].hits.count, count);
    ck_assert_int_eq(bursts.items[index].range.from, from_ms * MS);
    ck_assert_int_eq(bursts.items[index].range.to, to_ms * MS + 1);
}

static const char *const slow[] = {"zone:site 1>50ms", "frame>50ms"};

START_TEST(each_burst_is_found_once_with_what_led_up_to_it)
{
    Window window = begin_with((KeepRules){.keep_last_ns = 1000 * MS, .save_on = parsed(slow[_i])});
    play(&window, 200, 10);
    play(&window, 1, 50);
    play(&window, 95, 10);
    play(&window, 1, 60); /* at 4 s */
    play(&window, 294, 10);
    play(&window, 3, 100); /* at 7 s */
    play(&window, 270, 10);
    play(&window, 1, 5000); /* at 10 s, and longer than the window */
    play(&window, 500, 10);
    play(&window, 1, 20000); /* at 20 s, and it hangs */
    play(&window, 500, 10);
    ck_assert_uint_eq(bursts.count, 4);
    assert_burst(0, 1, 3000, 4310);
    assert_burst(1, 3, 6000, 7550);
    assert_burst(2, 1, 9000, 15250);
    ck_assert_int_eq(bursts.items[3].hits.first.ts, 20000 * MS);
    ck_assert_int_eq(bursts.items[3].hits.first.dur, ABSENT);
    ck_assert_int_gt(decoder_builder(window.decoder)->trace->processes.items[0].first_time,
                     now - 3000 * MS);
    decoder_free(window.decoder);
}
END_TEST

START_TEST(events_without_pause_give_one_file_for_each_window)
{
    Window window = begin_with((KeepRules){.keep_last_ns = 1000 * MS, .save_on = parsed(slow[_i])});
    play(&window, 100, 100);
    play(&window, 300, 10);
    uint64_t events = 0;
    for (size_t i = 0; i < bursts.count; i++)
        events += bursts.items[i].hits.count;
    ck_assert_uint_eq(events, 100);
    ck_assert(bursts.count >= 5 && bursts.count <= 11);
    decoder_free(window.decoder);
}
END_TEST

/* The slow one outlasts both the window and what a waiting capture keeps. */
START_TEST(a_slow_event_starts_or_stops_a_capture)
{
    KeepRules rules = {.keep_last_ns = _i < 2 ? 0 : 100 * MS};
    *(_i < 2 ? &rules.start_on : &rules.stop_on) = parsed(slow[_i % 2]);
    Window window = begin_with(rules);
    play(&window, 100, 10);
    play(&window, 1, 5000);
    play(&window, 100, 10);
    Trace *trace = stream_finish(window_kept(&window));
    ck_assert_str_eq(answer(trace, "SELECT min(ts), max(dur) FROM zones WHERE name = 'site 1'"),
                     "[2000000000,5000000000]");
    ck_assert(window.done == (_i >= 2));
    trace_release(trace);
}
END_TEST

START_TEST(a_name_that_has_not_been_seen_is_reported_until_it_is)
{
    Window window = begin_with(
        (KeepRules){.stop_on = parsed("zone:site 1>1s"), .save_on = parsed("zone:site 3>1ms")});
    play(&window, 150, 10);
    ck_assert_str_eq(window.unseen.message, "save_on: no zone named \"site 3\" has been seen. Did "
                                            "you mean \"site 1\" or \"site 2\"?");
    stream_begin(now, 3);
    stream_end(now);
    play(&window, 150, 10);
    ck_assert_str_eq(window.unseen.message, "");
    decoder_free(window.decoder);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_duration_is_told_from_a_name, 0, COUNT_OF(spellings));
    tcase_add_test(tests, a_bad_duration_is_refused);
    tcase_add_loop_test(tests, each_burst_is_found_once_with_what_led_up_to_it, 0, 2);
    tcase_add_loop_test(tests, events_without_pause_give_one_file_for_each_window, 0, 2);
    tcase_add_loop_test(tests, a_slow_event_starts_or_stops_a_capture, 0, 4);
    tcase_add_test(tests, a_name_that_has_not_been_seen_is_reported_until_it_is);
}
