/* Thread states, wakers and critical paths, on built traces whose answers are known. */
#include "analysis/untimed.h"
#include "analysis/waits/crowding.h"
#include "analysis/waits/path.h"
#include "analysis/waits/zone_walk.h"
#include "store/view.h"
#include "switch_model.h"

typedef struct {
    RunState state;
    WaitReason reason;
    SystemThreadId waker;
} Found;

static Found find(size_t thread, int64_t ts)
{
    StateWalk walk;
    state_walk_begin(&walk, &waits.schedule, thread);
    const StateSpan *span = state_at(&walk, ts);
    WaitReason reason = wait_reason(&waits, span, wait_callstack(&waits, span));
    return (Found){span->state, reason, wait_waker(&waits, span, reason)};
}

static Path follow(size_t thread, TimeRange range)
{
    static ZoneLabels labels;
    Labeller labeller;
    PathFinder finder;
    Path path = {.in_time_order = true, .most_steps = SIZE_MAX};
    assert_ok(labeller_open(&scope, LABEL_NAME, &labels, &labeller) &&
                  path_finder_open(&scope, &waits, &labeller, &finder) &&
                  lock_waits_find(&scope, range, &finder.lock_waits) &&
                  path_follow(&finder, thread, range, &path),
              &error);
    int64_t ts = range.from;
    for (size_t i = 0; i < path.steps.count; ts += path.steps.items[i++].dur)
        ck_assert_int_eq(path.steps.items[i].ts, ts);
    ck_assert_int_eq(ts, range.to);
    return path;
}

/* The model: what one thread does in each nanosecond. */
enum { MODEL_NS = 40000 };
static uint8_t state_of_ns[MODEL_NS], site_of_ns[MODEL_NS]; /* SITES outside zones */

static void model_states(int64_t from, int64_t to, RunState state)
{
    memset(state_of_ns + from, (int)state, (size_t)(to - from));
}

static void build_random_switches(void)
{
    model_states(0, MODEL_NS, UNTRACED);
    for (int64_t start = 50, wakeup = 50; start < MODEL_NS - 100;) {
        int64_t stop = start + (int64_t)random_below(12), ready = stop + (int64_t)random_below(12);
        int64_t again = ready + (int64_t)random_below(6);
        bool preempted = random_below(3) == 0;
        stay((Stay){0, 0, wakeup, start, stop,
                    .state = preempted ? LINUX_RUNNABLE : LINUX_SLEEPING});
        model_states(start, stop, ON_CPU);
        if (again < MODEL_NS - 100) {
            model_states(stop, ready, preempted ? RUNNABLE : BLOCKED);
            model_states(ready, again, RUNNABLE);
        }
        /* A wake-up can overtake the switch that it answers. */
        wakeup = preempted ? again : ready == stop && stop > start ? stop - 1 : ready;
        start = again;
    }
}

static void build_random_zones(void)
{
    ZoneWriter *writer = builder_zone_writer(builder, 0);
    uint8_t open[MODEL_NS + 1] = {SITES};
    size_t depth = 0;
    for (int64_t ts = 0; ts < MODEL_NS; ts++) {
        while (random_below(6) == 0) {
            if (depth < 20 && random_below(2))
                ck_assert(
                    zone_writer_begin(writer, ts, open[++depth] = (uint8_t)random_below(SITES), 0));
            else if (depth > 0)
                ck_assert(zone_writer_end(writer, ts) && depth--);
        }
        site_of_ns[ts] = open[depth];
    }
}

static TimeRange random_range(void)
{
    int64_t from = (int64_t)random_below(MODEL_NS);
    uint64_t room = (uint64_t)(MODEL_NS - from);
    return (TimeRange){from,
                       from + (int64_t)random_below(random_below(2) && room > 50 ? 50 : room)};
}

START_TEST(any_stretch_is_split_as_the_model_says)
{
    random_seed(1 + (uint64_t)_i);
    begin(1, FIRST_TID);
    build_random_switches();
    analyse(built(MODEL_NS));
    StateClock clock;
    assert_ok(state_clock_open(&scope, &waits.schedule, 0, &clock), &error);
    for (int i = 0; i < 300; i++) {
        TimeRange range = random_range();
        StateTimes want = {0}, once = state_times(&waits.schedule, 0, range);
        StateTimes by_clock = state_clock_between(&clock, range);
        for (int64_t ts = range.from; ts < range.to; ts++)
            want.ns[state_of_ns[ts]]++;
        ck_assert_mem_eq(&once, &want, sizeof want);
        ck_assert_mem_eq(&by_clock, &want, sizeof want);
    }
    state_clock_close(&clock);
    SpanCache cache = {0};
    for (uint64_t i = 0; i < trace_count(scope.trace, TABLE_SWITCHES) * SPANS_OF_A_SWITCH; i++) {
        StateSpan span = cached_span(&cache, &waits.schedule, 0, i);
        ck_assert(span.ts == span.end ||
                  (state_of_ns[span.ts] == span.state && state_of_ns[span.end - 1] == span.state));
    }
    end();
}

START_TEST(self_time_is_split_as_the_model_says)
{
    random_seed(11 + (uint64_t)_i);
    begin(1, FIRST_TID);
    build_random_switches();
    build_random_zones();
    analyse(built(MODEL_NS));
    WaitReport report;
    for (int i = 0; i < 20; i++) {
        TimeRange range = scope.filter.range = random_range();
        StateTimes want[SITES + 1] = {0};
        for (int64_t ts = range.from; ts < range.to; ts++)
            want[site_of_ns[ts]].ns[state_of_ns[ts]]++;
        assert_ok(wait_report_build(&scope, &waits, (WaitOptions){0}, &report), &error);
        ck_assert_int_eq(state_times_known(&report.total) + report.total.ns[UNTRACED],
                         range.to - range.from);
        for (size_t j = 0; j < report.rows.count; j++) {
            const WaitRow *row = &report.rows.items[j];
            int64_t site = row->label == NO_LABEL ? SITES : report.labels.items[row->label].site;
            ck_assert_mem_eq(&row->times, &want[site], sizeof(StateTimes));
        }
    }
    ZoneWalk walk;
    zone_walk_begin(&walk, &scope, &report.labeller, 0);
    for (int64_t i = 0, ts = 0; i < 3000; i++) {
        ts = (ts + (int64_t)random_below(UINT64_C(1) << random_below(17))) % MODEL_NS;
        uint32_t label = zone_at(&walk, ts)->label;
        ck_assert_int_eq(label == NO_LABEL ? SITES : report.labels.items[label].site,
                         site_of_ns[ts]);
    }
    end();
}

static int64_t any_time(void)
{
    return random_below(10) ? (int64_t)random_below(MODEL_NS) : ABSENT;
}

START_TEST(disordered_switches_still_add_up)
{
    enum { THREADS = 4 };
    random_seed(21 + (uint64_t)_i);
    begin(THREADS, FIRST_TID);
    builder->trace->threads.items[THREADS - 1].is_fiber = true;
    build_random_zones();
    for (int i = 0; i < 6000; i++) {
        int64_t ts = random_below(20) ? i * (int64_t)6 : (int64_t)random_below(MODEL_NS);
        int64_t start = random_below(20) ? ts + 1 : any_time(),
                dur = random_below(20) ? 9 : any_time();
        int64_t thread = (int64_t)random_below(THREADS), cpu = (int64_t)random_below(2);
        builder_add_row(builder, builder_thread_table(builder, (size_t)thread, TABLE_SWITCHES), ts,
                        start, dur, cpu, (int64_t)random_below(2), (int64_t)random_below(256) - 128,
                        LINUX_UNINTERRUPTIBLE + (int64_t)random_below(9),
                        (int64_t)random_below(THREADS));
        slice(FIRST_TID + thread, (int)cpu, ts, ts + 10);
    }
    analyse(built(MODEL_NS));
    for (int i = 0; i < 20; i++) {
        TimeRange range = random_range();
        size_t thread = random_below(THREADS);
        StateTimes times = state_times(&waits.schedule, thread, range);
        for (RunState state = 0; state < RUN_STATE_COUNT; state++)
            ck_assert_int_ge(times.ns[state], 0);
        ck_assert_int_eq(state_times_known(&times) + times.ns[UNTRACED], range.to - range.from);
        follow(thread, range);
    }
    WaitReport report;
    Crowding crowding;
    assert_ok(wait_report_build(&scope, &waits, (WaitOptions){0}, &report) &&
                  crowding_measure(&scope, &report, &crowding),
              &error);
    end();
}

START_TEST(a_path_follows_wakers_and_ends_at_a_sleep)
{
    begin(4, FIRST_TID);
    uint32_t signal = stack("futex_wait", "pthread_cond_wait"), sleep = stack("do_nanosleep", "f");
    stay((Stay){0, 0, 0, 0, 10, .callstack = signal});
    stay((Stay){1, 1, 0, 0, 5, 1, .callstack = signal});
    stay((Stay){2, 2, 0, 0, 20, 2, .callstack = sleep});
    stay((Stay){3, 3, 0, 0, 100, 3}); /* the timer interrupts this one */
    stay((Stay){2, 2, 50, 52, 62, 3});
    stay((Stay){1, 1, 60, 63, 90, 2});
    stay((Stay){0, 0, 80, 85, 100, 1});
    analyse(built(100));
    static const struct {
        uint32_t thread;
        RunState state;
        int64_t dur;
    } want[] = {{0, ON_CPU, 10},  {2, ON_CPU, 10},  {2, BLOCKED, 30},
                {2, RUNNABLE, 2}, {2, ON_CPU, 8},   {1, RUNNABLE, 3},
                {1, ON_CPU, 17},  {0, RUNNABLE, 5}, {0, ON_CPU, 15}};
    Path path = follow(0, (TimeRange){0, 100});
    ck_assert_int_eq(path.steps.count, COUNT_OF(want));
    for (size_t i = 0; i < COUNT_OF(want); i++) {
        const PathStep *step = &path.steps.items[i];
        ck_assert(step->thread == want[i].thread && step->state == want[i].state &&
                  step->dur == want[i].dur);
    }
    ck_assert(path.steps.items[2].reason == WAIT_SLEEP && path.steps.items[2].awaited_by == 1);
    ck_assert_int_eq(find(0, 50).reason, WAIT_CONDITION);
    end();
}

START_TEST(a_timeout_has_no_waker)
{
    enum { BUSY_BYSTANDER, PREEMPTED_BYSTANDER, OTHER_PROGRAM, ODD_LENGTH, OTHER_CPU, LOCK };
    begin(2, FIRST_TID);
    int cpu = _i == OTHER_CPU;
    int64_t wakeup = MS + (_i == ODD_LENGTH || _i == PREEMPTED_BYSTANDER ? 2400 : 2055) * US;
    stay((Stay){0, 0, 0, 0, MS, 1,
                .callstack = stack("futex_wait", _i == LOCK ? "__lll_lock_wait" : "f")});
    if (_i == OTHER_PROGRAM)
        slice(STRANGER, 0, MS, 9 * MS);
    else
        stay((Stay){1, cpu, MS, MS, _i == PREEMPTED_BYSTANDER ? wakeup + 5 * US : 9 * MS,
                    .state = LINUX_RUNNABLE,
                    .callstack = stack("asm_sysvec_apic_timer_interrupt", "f")});
    stay((Stay){0, 2, wakeup, wakeup + US, 10 * MS, cpu});
    analyse(built(10 * MS));
    ck_assert_int_eq(find(0, 2 * MS).waker.tid, _i >= ODD_LENGTH ? FIRST_TID + 1 : ABSENT);
    end();
}

START_TEST(old_clients_tell_no_wakers)
{
    begin(2, FIRST_TID);
    stay((Stay){0, 0, 0, 0, 10, 0});
    stay((Stay){1, 1, 0, 0, 60, 1});
    stay((Stay){0, 1, 50, 60, 70, 1});
    analyse(built(70));
    ck_assert(find(0, 30).state == BLOCKED && find(0, 30).waker.tid == ABSENT);
    end();
}

START_TEST(windows_states_and_reasons_are_read)
{
    enum { DELAY_EXECUTION = 4, QUANTUM_END = 30, ALERT_BY_THREAD_ID = 37 };
    begin(2, FIRST_TID);
    stay((Stay){1, 1, 0, 0, 100, 1, WINDOWS_TERMINATED});
    stay((Stay){0, 0, 0, 0, 10, 0, WINDOWS_READY, .reason = QUANTUM_END});
    stay((Stay){0, 0, 20, 20, 30, 0, WINDOWS_WAITING, .reason = DELAY_EXECUTION});
    stay((Stay){0, 0, 40, 45, 50, 1, WINDOWS_WAITING, .reason = ALERT_BY_THREAD_ID});
    stay((Stay){0, 0, 60, 65, 200, 1, WINDOWS_WAITING});
    builder_add_row(builder, builder_thread_table(builder, 0, TABLE_SWITCH_SAMPLES), 65,
                    stack("KiSwapContext", "RtlAcquireSRWLockExclusive"));
    analyse(built(200));
    ck_assert(find(0, 15).state == RUNNABLE && find(0, 15).reason == WAIT_PREEMPTED);
    ck_assert(find(0, 35).reason == WAIT_SLEEP && find(0, 35).waker.tid == ABSENT);
    ck_assert(find(0, 55).reason == WAIT_LOCK && find(0, 55).waker.thread == 1);
    ck_assert_int_eq(find(1, 150).state, UNTRACED);
    ck_assert_str_eq(switch_reason_name(QUANTUM_END), "time slice ended");
    ck_assert_str_eq(switch_state_name(LINUX_UNINTERRUPTIBLE), "uninterruptible");
    end();
}

START_TEST(a_fiber_has_the_states_of_its_host)
{
    begin(2, FIRST_TID);
    builder->trace->threads.items[1].is_fiber = true;
    stay((Stay){0, 0, 0, 0, 30, .state = LINUX_RUNNABLE});
    stay((Stay){0, 0, 40, 40, 100});
    Table *turns = builder_thread_table(builder, 1, TABLE_SWITCHES);
    builder_add_row(builder, turns, 20, 20, 30, [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = 0);
    builder_add_row(builder, turns, 75, 75, 5, [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = 0);
    analyse(built(100));
    StateTimes times = state_times(&waits.schedule, 1, (TimeRange){20, 80});
    ck_assert(times.ns[ON_CPU] == 25 && times.ns[RUNNABLE] == 10 && times.ns[BLOCKED] == 25);
    ck_assert_int_eq(find(1, 60).reason, WAIT_FIBER);
    end();
}

START_TEST(a_waker_may_be_in_another_process)
{
    begin(1, FIRST_TID);
    builder_thread(builder, 0, STRANGER); /* the parent's copy of its child */
    stay((Stay){0, 0, 0, 0, 10, .callstack = stack("pipe_read", "read")});
    stay((Stay){1, 1, 5, 5, 60, 1});
    stay((Stay){0, 0, 50, 55, 70, 1});
    Trace *parent = built(70);
    begin(1, STRANGER);
    stay((Stay){0, 1, 0, 0, 55, 1});
    zone(0, 0, 0, 55);
    Trace *child = built(55);
    analyse(view_join(test_budget, (ViewMember[]){{parent}, {child, 5}}, 2));
    trace_release(parent);
    trace_release(child);
    ck_assert(find(0, 30).reason == WAIT_PIPE && find(0, 30).waker.thread == 2);
    Path path = follow(0, (TimeRange){0, 70});
    ck_assert(path.steps.items[1].process == 1 && path.steps.items[1].dur == 40 &&
              path.steps.items[1].zone == 0);
    WaitReport report;
    assert_ok(wait_report_build(&scope, &waits, (WaitOptions){.by_thread = true}, &report), &error);
    ck_assert_int_eq(report.total.ns[ON_CPU], 25 + 55);
    end();
}

START_TEST(without_switches_a_path_follows_locks)
{
    begin(2, FIRST_TID);
    for (int64_t i = 0; i < 2; i++) {
        builder_add_lock(builder, (Lock){.site = ABSENT});
        Table *events = builder_table(builder, builder->trace->locks.items[i].events);
        builder_add_row(builder, events, 1, 1 - i, LOCK_OBTAIN, ABSENT);
        builder_add_row(builder, events, i ? 60 : 20, i, LOCK_WAIT, ABSENT);
    }
    analyse(built(100));
    Path path = follow(0, (TimeRange){10, 100});
    const PathStep *steps = path.steps.items;
    ck_assert_int_eq(path.steps.count, 3);
    ck_assert(steps[0].thread == 0 && steps[0].state == UNTRACED && steps[0].dur == 10);
    ck_assert(steps[1].thread == 1 && steps[1].lock == 0 && steps[1].dur == 40);
    ck_assert(steps[2].thread == 1 && steps[2].lock == 1 && steps[2].state == BLOCKED);
    ck_assert_int_eq(follow(0, (TimeRange){30, 40}).steps.items[0].thread, 1);
    end();
}

START_TEST(switches_without_times_are_unknown)
{
    begin(1, FIRST_TID);
    for (int i = 0; i < 3; i++)
        stay((Stay){0, 0, -_i * MS, -_i * MS, -_i * MS});
    Trace *trace = built(MS);
    analyse(view_join(test_budget, &(ViewMember){trace, 5 * MS}, 1));
    trace_release(trace);
    ck_assert(process_is_untimed(scope.trace, 0, TABLE_SWITCHES) && !waits.schedule.is_known);
    ck_assert(!process_is_untimed(scope.trace, 0, TABLE_SAMPLES));
    ck_assert_int_eq(state_times(&waits.schedule, 0, (TimeRange){0, 9 * MS}).ns[UNTRACED], 9 * MS);
    end();
}

START_TEST(a_queue_is_blamed_on_whoever_had_the_cpu)
{
    enum { TURNS = 90 };
    int threads = _i ? 1 : 3;
    begin(threads, FIRST_TID);
    for (int64_t turn = 0; turn < TURNS; turn++)
        if (turn % 3 < threads)
            stay((Stay){(size_t)turn % 3, 0, turn * MS, turn * MS, (turn + 1) * MS,
                        .state = LINUX_RUNNABLE});
        else
            slice(STRANGER, 0, turn * MS, (turn + 1) * MS);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SYSTEM_THREADS), STRANGER,
                    STRANGER, name("backup"));
    analyse(built(TURNS * MS));
    WaitReport report;
    Crowding crowding;
    assert_ok(wait_report_build(&scope, &waits, (WaitOptions){0}, &report) &&
                  crowding_measure(&scope, &report, &crowding),
              &error);
    ck_assert_int_eq(crowding.taken[_i ? TAKEN_BY_OTHER : TAKEN_BY_OWN], crowding.moments);
    ck_assert_int_gt(crowding.moments, 100);
    if (_i)
        ck_assert_str_eq(crowding.program, "backup");
    else
        ck_assert(crowding.wanting == 3 && crowding.cpus == 1);
    end();
}

START_TEST(among_many_waits_wakers_are_estimated_by_time)
{
    random_seed(5);
    begin(3, FIRST_TID);
    int64_t ts = 0, blocked_ns = 0, by_first_ns = 0;
    for (int i = 0; i < 400000; i++) {
        /* The first waker ends a quarter of the waits, which are the long ones. */
        bool by_first = random_below(4) == 0;
        int64_t dur = 1 + (int64_t)random_below(by_first ? 900 : 100);
        ts += dur;
        blocked_ns += i ? dur : 0;
        by_first_ns += i && by_first ? dur : 0;
        stay((Stay){0, 0, ts, ts + 1, ts + 10, by_first ? 1 : 2});
        ts += 10;
    }
    stay((Stay){1, 1, 0, 0, ts, 1});
    stay((Stay){2, 2, 0, 0, ts, 2});
    analyse(built(ts));
    WaitReport report;
    WaitSummary summary;
    assert_ok(wait_report_build(&scope, &waits, (WaitOptions){0}, &report) &&
                  wait_row_summary(&scope, &report, report.rows.items, &summary),
              &error);
    ck_assert(report.is_estimate && report.waits.count < 100000 && summary.waker.thread == 1);
    ck_assert_int_eq(report.total.ns[BLOCKED], blocked_ns);
    ck_assert_int_lt(llabs(summary.waker_ns - by_first_ns), blocked_ns / 50);
    end();
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_stretch_is_split_as_the_model_says, 0, 3);
    tcase_add_loop_test(tests, self_time_is_split_as_the_model_says, 0, 3);
    tcase_add_loop_test(tests, disordered_switches_still_add_up, 0, 4);
    tcase_add_test(tests, a_path_follows_wakers_and_ends_at_a_sleep);
    tcase_add_loop_test(tests, a_timeout_has_no_waker, 0, 6);
    tcase_add_test(tests, old_clients_tell_no_wakers);
    tcase_add_test(tests, windows_states_and_reasons_are_read);
    tcase_add_test(tests, a_fiber_has_the_states_of_its_host);
    tcase_add_test(tests, a_waker_may_be_in_another_process);
    tcase_add_test(tests, without_switches_a_path_follows_locks);
    tcase_add_loop_test(tests, switches_without_times_are_unknown, 0, 2);
    tcase_add_loop_test(tests, a_queue_is_blamed_on_whoever_had_the_cpu, 0, 2);
    tcase_add_test(tests, among_many_waits_wakers_are_estimated_by_time);
}
