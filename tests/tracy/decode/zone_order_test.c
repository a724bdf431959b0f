/* Zones that end out of order, or on another thread. */
#include "support/capture_files.h"
#include "support/sql_support.h"
#include "support/stream.h"

#define assert_answer(trace, sql, wanted) ck_assert_str_eq(answer(trace, sql), wanted)

#define ZONES "SELECT name, tid, ts, dur, self_dur, depth, text FROM zones ORDER BY ts"
#define ODDITIES_SEEN "SELECT name, count FROM oddities WHERE count > 0 ORDER BY 1"

/* A zone's id is also its site. C++ zones have none, and are written with stream_begin. */
static void begin(int64_t ts, uint32_t id)
{
    STREAM(EVENT_ZONE_VALIDATION, id);
    stream_begin(ts, id);
}

static void end(int64_t ts, uint32_t id)
{
    STREAM(EVENT_ZONE_VALIDATION, id);
    stream_end(ts);
}

static void note(uint32_t id, const char *text)
{
    STREAM(EVENT_ZONE_VALIDATION, id);
    stream_text(text);
    STREAM(EVENT_ZONE_TEXT, 0);
}

static void assert_zones(TimeRange kept, const char *zones, const char *oddities)
{
    Trace *trace = stream_finish(kept),
          *both[] = {trace, save_and_load(trace, SAVE_DEFAULTS, NULL)};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        assert_answer(both[i], ZONES, zones);
        assert_answer(both[i], ODDITIES_SEEN, oddities);
        trace_release(both[i]);
    }
}

START_TEST(crossed_zones_keep_their_times_and_texts_and_no_time_counts_twice)
{
    stream_open(protocols[_i].number, 0);
    stream_begin(5, 9);
    begin(10, 1);
    begin(30, 2);
    note(2, "two");
    note(1, "one");
    note(1, "more");
    end(50, 1);
    begin(60, 3);
    end(70, 3);
    end(150, 2);
    stream_end(205);
    assert_zones(ALL_TIME,
                 "[\"site 9\",1,5,200,60,0,null],[\"site 1\",1,10,40,20,1,\"one\\nmore\"],"
                 "[\"site 2\",1,30,120,110,2,\"two\"],[\"site 3\",1,60,10,10,3,null]",
                 "[\"zone_end_out_of_order\",1]");
}
END_TEST

/* The threads' events arrive in either order, and a turn may end between an id and its event. */
START_TEST(a_zone_that_ends_on_another_thread_leaves_that_threads_own_alone)
{
    stream_open(protocols[0].number, 0);
    if (_i == 0)
        begin(10, 1);
    stream_thread(2);
    stream_begin(20, 9);
    STREAM(EVENT_ZONE_VALIDATION, 1);
    stream_thread(3);
    stream_thread(2);
    stream_end(30);
    stream_end(80);
    stream_thread(1);
    if (_i == 1)
        begin(10, 1);
    begin(12, 2);
    end(15, 2);
    begin(40, 3);
    end(45, 3);
    assert_zones(ALL_TIME,
                 "[\"site 1\",1,10,20,17,0,null],[\"site 2\",1,12,3,3,1,null],"
                 "[\"site 9\",2,20,60,60,0,null],[\"site 3\",1,40,5,5,0,null]",
                 "[\"zone_end_on_other_thread\",1]");
}
END_TEST

START_TEST(an_end_whose_begin_never_comes_ends_nothing)
{
    stream_open(protocols[0].number, 0);
    begin(10, 2);
    end(20, 1);
    end(30, 2);
    assert_zones(ALL_TIME, "[\"site 2\",1,10,20,20,0,null]", "[\"zone_end_without_begin\",1]");
}
END_TEST

START_TEST(a_snapshot_and_a_window_show_the_zone_that_has_ended)
{
    Decoder *decoder = stream_open(protocols[0].number, 0);
    begin(10, 1);
    begin(30, 2);
    end(50, 1);
    stream_feed();
    Trace *early = builder_snapshot(decoder_builder(decoder), test_budget);
    assert_answer(early, "SELECT dur FROM zones", "[40],[null]");
    trace_release(early);
    decoder_drop_before(decoder, 20);
    end(150, 2);
    stream_feed();
    ck_assert(!decoder_has_open_zones(decoder));
    Trace *trace = stream_finish((TimeRange){20, INT64_MAX});
    assert_answer(trace, "SELECT name, dur FROM zones", "[\"site 2\",120]");
    assert_answer(trace, "SELECT count(*) FROM zones WHERE dur IS NULL", "[0]");
    trace_release(trace);
}
END_TEST

enum { TASKS = 6000, MOST_RUNNING = 12, THREADS = 3 };

typedef struct {
    int64_t ts;
    uint32_t id, thread;
    bool is_end;
} Step;

/* Tasks begin and end at random, in stretches of order and of disorder. `durations` is indexed by
 * the time of the begin. */
static size_t plan_tasks(Step *steps, int64_t *durations, bool hops)
{
    Step running[MOST_RUNNING];
    size_t count = 0, open = 0;
    for (uint32_t id = 1; id <= TASKS || open > 0; count++) {
        int64_t ts = 1 + (int64_t)count;
        if (id <= TASKS && open < MOST_RUNNING && (open == 0 || random_below(5) < 3)) {
            steps[count] = running[open++] = (Step){ts, id++, (uint32_t)random_below(THREADS)};
            continue;
        }
        bool is_orderly = count / 500 % 2;
        size_t which = is_orderly ? open - 1 : random_below(open);
        Step task = running[which];
        memmove(&running[which], &running[which + 1], (--open - which) * sizeof task);
        durations[task.ts] = ts - task.ts;
        bool does_hop = hops && !is_orderly && random_below(4) == 0;
        steps[count] = (Step){ts, task.id, (task.thread + does_hop) % THREADS, true};
    }
    return count;
}

/* Each thread's events come in turns of any length, as a client sends them. */
static void send_steps(const Step *steps, size_t count)
{
    size_t next[THREADS] = {0};
    for (size_t left = count; left > 0;) {
        uint32_t thread = (uint32_t)random_below(THREADS);
        stream_thread(1 + thread);
        for (uint64_t turn = random_below(300); turn > 0 && next[thread] < count; turn--) {
            const Step *step = &steps[next[thread]++];
            if (step->thread != thread)
                continue;
            STREAM(EVENT_ZONE_VALIDATION, step->id);
            if (step->is_end)
                stream_end(step->ts);
            else
                stream_begin(step->ts, UINT64_C(32) * (1 + step->id % 5));
            left--;
        }
    }
}

START_TEST(any_order_gives_true_durations_and_the_same_after_a_save)
{
    static Step steps[2 * TASKS];
    static int64_t durations[2 * TASKS + 1];
    bool hops = _i % 2;
    random_seed((uint64_t)_i);
    stream_open(protocols[_i / 2 % 2 ? PROTOCOL_COUNT - 1 : 0].number, 0);
    send_steps(steps, plan_tasks(steps, durations, hops));
    Trace *trace = stream_finish(ALL_TIME), *saved = save_and_load(trace, SAVE_DEFAULTS, NULL);
    ck_assert_uint_eq(trace_count(trace, TABLE_ZONES), TASKS);
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
        for (uint64_t row = 0; row < zones->end; row++) {
            ck_assert_int_eq(table_get(zones, row, ZONE_DUR),
                             durations[table_get(zones, row, ZONE_TS)]);
            ck_assert_int_lt(table_get(zones, row, ZONE_DEPTH), 100);
        }
    }
    ck_assert_uint_eq(trace->processes.items[0].oddities[ODDITY_END_WITHOUT_BEGIN], 0);
    assert_answer(trace,
                  "SELECT (SELECT sum(self_ns) FROM zone_stats) = sum(self_dur), "
                  "(SELECT sum(open_count) FROM zone_stats) FROM zones",
                  "[1,0]");
    const char *sql = hops ? "SELECT sum(ts * dur), sum(ts * depth) FROM zones"
                           : "SELECT sum(ts * dur), sum(ts * depth), sum(ts * self_dur), "
                             "(SELECT sum(non_reentrant_ns) FROM zone_stats) FROM zones";
    const char *wanted = mem_string(test_budget, answer(trace, sql));
    assert_answer(saved, sql, wanted);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

START_TEST(zones_that_always_overlap_do_not_nest_ever_deeper)
{
    stream_open(protocols[0].number, 0);
    for (uint32_t id = 1; id <= 5000; id++) {
        STREAM(EVENT_ZONE_VALIDATION, id);
        stream_begin(10 * (int64_t)id, 1);
        if (id > 1)
            end(10 * (int64_t)id + 5, id - 1);
    }
    Trace *trace = stream_finish(ALL_TIME);
    assert_answer(trace, "SELECT max(depth) < 20, min(dur), max(dur), count(dur) FROM zones",
                  "[1,15,15,4999]");
    trace_release(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, crossed_zones_keep_their_times_and_texts_and_no_time_counts_twice, 0,
                        PROTOCOL_COUNT);
    tcase_add_loop_test(tests, a_zone_that_ends_on_another_thread_leaves_that_threads_own_alone, 0,
                        2);
    tcase_add_test(tests, an_end_whose_begin_never_comes_ends_nothing);
    tcase_add_test(tests, a_snapshot_and_a_window_show_the_zone_that_has_ended);
    tcase_add_loop_test(tests, any_order_gives_true_durations_and_the_same_after_a_save, 0, 8);
    tcase_add_test(tests, zones_that_always_overlap_do_not_nest_ever_deeper);
}
