/* Which waits hold work up, and which are only idling. */
#include "analysis/frames/frame_thread.h"
#include "switch_model.h"

static Stalls find_stalls(void)
{
    static WaitReport report;
    ThreadRole *roles;
    Stalls stalls;
    assert_ok(wait_report_build(&scope, &waits, (WaitOptions){0}, &report) &&
                  thread_roles_find(&scope, &waits.schedule, &roles) &&
                  stalls_find(&scope, &report, roles, MS, 2, &stalls),
              &error);
    return stalls;
}

/* Thread 0 runs throughout, and wakes thread 1 every millisecond. */
START_TEST(only_a_wait_that_holds_work_up_is_a_stall)
{
    enum { IDLES, WAITS_AMID_WORK, WAITS_FOR_LOCK, ROUNDS = 50 };
    begin(2, FIRST_TID);
    uint32_t wait = stack("futex_wait", _i == WAITS_FOR_LOCK ? "__lll_lock_wait" : "sem_wait");
    stay((Stay){0, 0, 0, 0, ROUNDS * MS});
    for (int64_t ts = 0; ts < ROUNDS * MS; ts += MS) {
        stay((Stay){1, 1, ts, ts + 10 * US, ts + 300 * US, 0, .callstack = wait});
        zone(1, 0, ts + (_i == WAITS_AMID_WORK ? 100 : 295) * US, ts + MS + 20 * US);
    }
    analyse(built(ROUNDS * MS));
    Stalls stalls = find_stalls();
    ck_assert_int_eq(stalls.count, _i != IDLES);
    if (_i != IDLES) {
        const Stall *stall = stalls.items;
        ck_assert_int_eq(stall->kind, _i == WAITS_FOR_LOCK ? STALL_ON_LOCK : STALL_ON_THREAD);
        ck_assert_int_ge(stall->summary.total_ns, (ROUNDS - 1) * (700 * US));
        ck_assert(stall->causes[0].step.thread == 0 && stall->causes[0].step.state == ON_CPU);
    }
    end();
}

/* The first thread works for 600 us and then waits outside any zone, every millisecond. */
START_TEST(pacing_and_a_server_at_rest_are_no_stalls)
{
    enum { SLEEPS_IN_MID_FRAME, AWAITS_RESULT, SLEEPS_UNTIL_MARK, AWAITS_REQUEST, ROUNDS = 50 };
    bool sleeps = _i == SLEEPS_IN_MID_FRAME || _i == SLEEPS_UNTIL_MARK;
    begin(2, FIRST_TID);
    builder_add_frame_set(builder, (FrameSet){.continuous = true});
    Table *frames = builder_table(builder, builder->trace->frame_sets.items[0].frames);
    uint32_t wait = stack(sleeps                ? "do_nanosleep"
                          : _i == AWAITS_RESULT ? "futex_wait"
                                                : "pipe_read",
                          "f");
    for (int64_t ts = 0; ts < ROUNDS * MS; ts += MS) {
        stay((Stay){0, 0, ts, ts + US, ts + 600 * US, 1, .callstack = wait});
        stay((Stay){1, 1, ts + 700 * US, ts + 700 * US, ts + MS + US, 1});
        if (sleeps)
            builder_add_row(builder, frames, ts + (_i == SLEEPS_UNTIL_MARK ? 20 : 300) * US,
                            ABSENT);
    }
    analyse(built(ROUNDS * MS));
    ck_assert_int_eq(find_stalls().count, _i < SLEEPS_UNTIL_MARK);
    end();
}

/* Thread 1 sleeps in a zone every millisecond, while thread 0 runs throughout. */
START_TEST(a_sleep_is_a_stall_on_a_thread_that_is_given_work)
{
    enum { POLLS_IN_A_REQUEST, POLLS_FOR_WORK, PAUSES_AFTER_A_ROUND, ROUNDS = 50 };
    begin(2, FIRST_TID);
    uint32_t sleep = stack("do_nanosleep", "f"), idle = stack("futex_wait", "sem_wait");
    stay((Stay){0, 0, 0, 0, ROUNDS * MS});
    for (int64_t ts = 0; ts < ROUNDS * MS; ts += MS) {
        int64_t work_ns = (_i == PAUSES_AFTER_A_ROUND ? 100 : 5) * US;
        stay((Stay){1, 1, ts, ts + US, ts + work_ns, 0, .callstack = sleep});
        stay((Stay){1, 1, ts + 600 * US, ts + 600 * US, ts + 610 * US, 1,
                    .callstack = _i == POLLS_IN_A_REQUEST ? idle : sleep});
        zone(1, 0, ts + 2 * US, ts + 605 * US);
    }
    analyse(built(ROUNDS * MS));
    Stalls stalls = find_stalls();
    ck_assert_int_eq(stalls.count, _i == POLLS_IN_A_REQUEST);
    ck_assert(!stalls.count || stalls.items->summary.total_ns == ROUNDS * (595 * US));
    end();
}

/* Thread 0 wakes thread 1 twice a millisecond: at the start of zone "a", and in a second wait. */
START_TEST(a_worker_that_idles_further_out_waits_within_a_job)
{
    enum { ROUNDS = 50 };
    begin(2, FIRST_TID);
    uint32_t wait = stack("futex_wait", "__futex_abstimed_wait_common");
    stay((Stay){0, 0, 0, 0, ROUNDS * MS});
    for (int64_t ts = 0; ts < ROUNDS * MS; ts += MS) {
        stay((Stay){1, 1, ts, ts + US, ts + 5 * US, 0, .callstack = wait});
        stay((Stay){1, 1, ts + 600 * US, ts + 600 * US, ts + 610 * US, 0, .callstack = wait});
        zone(1, 0, ts + 2 * US, ts + 605 * US);
        if (_i)
            zone(1, 1, ts + 606 * US, ts + MS + US);
    }
    analyse(built(ROUNDS * MS));
    ck_assert_int_eq(find_stalls().count, !_i);
    end();
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_worker_that_idles_further_out_waits_within_a_job, 0, 2);
    tcase_add_loop_test(tests, only_a_wait_that_holds_work_up_is_a_stall, 0, 3);
    tcase_add_loop_test(tests, pacing_and_a_server_at_rest_are_no_stalls, 0, 4);
    tcase_add_loop_test(tests, a_sleep_is_a_stall_on_a_thread_that_is_given_work, 0, 3);
}
