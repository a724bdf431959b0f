/* Frame statistics and causes, on built traces whose answers are known. */
#include "analysis/frames/cause.h"
#include "base/clock.h"
#include "store/zone_writer.h"
#include "support/support.h"
#include "tools/phrases.h"

#define MS NS_PER_MS

enum { LOOP, UPDATE, LOAD, DRAW, JOB, SITES };

static Builder *builder;
static ZoneWriter *main_thread;
static Error error;
static int64_t now;

static void mark(void)
{
    builder_add_row(builder, builder_table(builder, builder->trace->frame_sets.items[0].frames),
                    now, ABSENT);
}

static void begin(Process process)
{
    builder = builder_new(test_budget);
    builder_add_process(builder, process);
    builder_add_frame_set(builder, (FrameSet){.continuous = true});
    for (int i = 0; i < SITES; i++)
        builder_add_site(builder, (Site){0});
    main_thread = builder_zone_writer(builder, (size_t)builder_thread(builder, 0, 1));
    now = 0;
    mark();
}

static void pass_frame(int64_t dur)
{
    now += dur;
    mark();
}

static Scope finish(FrameStats *stats)
{
    Trace *trace = builder_finish(builder);
    ck_assert(trace && !builder->failed);
    builder_free(builder);
    Scope scope = {trace, NO_FILTER, test_budget, NULL, &error};
    assert_ok(frames_measure(&scope, 0, stats), &error);
    return scope;
}

START_TEST(startup_marks_and_the_last_frame_are_left_out)
{
    begin((Process){.protocol = 76, .on_demand = _i, .frame_offset = _i ? 500 : 0});
    for (int i = 0; i < 2 + _i; i++)
        pass_frame(9000 * MS);
    for (int64_t i = 0; i < 200; i++)
        pass_frame(1 + i * 7 % 200);
    FrameStats stats;
    Scope scope = finish(&stats);
    ck_assert_int_eq(stats.startup_marks, 2 + _i);
    ck_assert_int_eq(stats.unfinished, 1);
    ck_assert_int_eq(frames_count_whole(scope.trace, scope.trace->frame_sets.items), 200);
    ck_assert_int_eq(stats.total_ns, 200 * 201 / 2);
    ck_assert(stats.min_ns == 1 && stats.p50_ns == 100 && stats.p90_ns == 180);
    ck_assert(stats.p99_ns == 198 && stats.max_ns == 200);
    ck_assert_int_eq(frames_longer_than(&stats, 150), 50);
    ck_assert_int_eq(
        frame_number(scope.trace, scope.trace->frame_sets.items, stats.frames.items[0].row),
        _i ? 502 : 2);

    Frames frames;
    ck_assert(frames_by_duration(&scope, &stats, &frames) && frames.items[3].dur == 197);
    ck_assert(frames_thin(&scope, &stats, 20, &frames) && frames.count == 20);
    ck_assert(frames.items[0].dur == 64 && frames.items[2].dur == 197);
    ck_assert(frames_thin(&scope, &stats, 999, &frames) && frames.count == 200);
    trace_release((Trace *)scope.trace);
}

/* Frames alternate between `low` and `high`, but for one. */
static const struct {
    int64_t low, high, odd, hitches;
} rhythms[] = {
    {16 * MS, 17 * MS, 19 * MS, 0}, {16 * MS, 17 * MS, 33 * MS, 1}, {MS / 10, MS / 10, MS, 0},
    {MS / 10, MS / 10, 3 * MS, 1},  {10 * MS, 30 * MS, 35 * MS, 0},
};

START_TEST(a_hitch_stands_out_from_the_rhythm)
{
    begin((Process){0});
    for (int i = 0; i < 100; i++)
        pass_frame(i == 50 ? rhythms[_i].odd : i % 2 ? rhythms[_i].high : rhythms[_i].low);
    FrameStats stats;
    Scope scope = finish(&stats);
    ck_assert_int_eq(stats.startup_marks, 0);
    ck_assert_int_eq(frames_longer_than(&stats, stats.hitch_ns), rhythms[_i].hitches);
    trace_release((Trace *)scope.trace);
}

static void run_zone(uint32_t site, int64_t dur)
{
    zone_writer_begin(main_thread, now, site, 0);
    zone_writer_end(main_thread, now += dur);
}

enum { SLOW_CALL, MORE_CALLS, OUTSIDE_ZONES, ALL_SLOWER };

/* Frames of 8 ms, but frame 20 takes 60 ms more. A worker is busy all the while, and so gains as
 * much self time in that frame as the cause does. */
static void build_game(int trouble)
{
    begin((Process){0});
    if (trouble != OUTSIDE_ZONES)
        zone_writer_begin(main_thread, 0, LOOP, 0);
    for (int frame = 0; frame < 40; frame++) {
        int kind = frame == 20 ? trouble : -1;
        int64_t extra = kind == ALL_SLOWER ? 20 * MS : 0;
        zone_writer_begin(main_thread, now, UPDATE, 0);
        now += MS + extra;
        run_zone(LOAD, (kind == SLOW_CALL ? 62 * MS : 2 * MS) + extra);
        for (int i = 0; i < (kind == MORE_CALLS ? 64 : 4); i++)
            run_zone(DRAW, MS + extra / 4);
        zone_writer_end(main_thread, now);
        pass_frame(kind == OUTSIDE_ZONES ? 61 * MS : MS);
    }
    ZoneWriter *worker = builder_zone_writer(builder, (size_t)builder_thread(builder, 0, 2));
    for (int64_t ts = 0; ts < now; ts += 3 * MS) {
        zone_writer_begin(worker, ts, JOB, 0);
        zone_writer_end(worker, ts + 3 * MS);
    }
}

START_TEST(the_cause_is_found_on_the_thread_that_makes_frames)
{
    static const CauseKind kinds[] = {CAUSE_ZONE, CAUSE_ZONE, CAUSE_NO_ZONE, CAUSE_SPREAD};
    build_game(_i);
    FrameStats stats;
    Scope scope = finish(&stats);
    Frame worst = frames_worst(&stats);
    FrameCause cause;
    assert_ok(frame_find_cause(&scope, &stats, worst, &cause), &error);
    ck_assert(worst.row == 20 && worst.dur == 68 * MS && cause.typical_frames == 15);
    ck_assert_int_eq(cause.kind, kinds[_i]);

    const FrameZone *first = cause.zones.items;
    if (_i == SLOW_CALL) {
        ck_assert(first->site == LOAD && first->self_ns == 62 * MS);
        ck_assert(first->typical_self_ns == 2 * MS && first->longest_row == 1 + 20 * 6 + 1);
        ck_assert(first[1].site == JOB && !first[1].in_step);
    } else if (_i == MORE_CALLS) {
        ck_assert(first->site == DRAW && first->count == 64 && first->typical_count == 4);
    }
    /* Zones that reach over the marks count for their part only. */
    int64_t covered[2] = {0};
    for (size_t i = 0; i < cause.zones.count; i++)
        covered[cause.zones.items[i].thread] += cause.zones.items[i].self_ns;
    ck_assert_int_eq(covered[0], _i == OUTSIDE_ZONES ? 7 * MS : worst.dur);
    ck_assert_int_eq(covered[1], worst.dur);
    trace_release((Trace *)scope.trace);
}

START_TEST(waiting_is_told_from_working)
{
    build_game(SLOW_CALL);
    int64_t start = 160 * MS;
    Table *switches = builder_thread_table(builder, 0, TABLE_SWITCHES);
    builder_add_row(builder, switches, 0, 0, start + 2 * MS);
    builder_add_row(builder, switches, start + 50 * MS, start + 52 * MS, 100 * MS);
    builder_add_lock(builder, (Lock){.site = ABSENT});
    Table *events = builder_table(builder, builder->trace->locks.items[0].events);
    builder_add_row(builder, events, start - MS, 1, LOCK_OBTAIN, ABSENT);
    builder_add_row(builder, events, start + 2 * MS, 0, LOCK_WAIT, ABSENT);
    builder_add_row(builder, events, start + 50 * MS, 1, LOCK_RELEASE, ABSENT);
    builder_add_row(builder, events, start + 52 * MS, 0, LOCK_OBTAIN, ABSENT);
    FrameStats stats;
    Scope scope = finish(&stats);
    FrameCause cause;
    assert_ok(frame_find_cause(&scope, &stats, frames_worst(&stats), &cause), &error);
    ck_assert_int_eq(cause.off_cpu_ns, 50 * MS);
    Buffer text = {.budget = test_budget};
    describe_frame_cause(&text, scope.trace, &cause);
    ck_assert_ptr_nonnull(
        strstr(text.data, "blocked thread 1 for 48.0 ms, held longest by thread 2"));

    /* The switches end before this frame does. */
    assert_ok(frame_find_cause(&scope, &stats, *vec_last(&stats.frames), &cause), &error);
    ck_assert(cause.kind == CAUSE_NONE && cause.off_cpu_ns == ABSENT);
    trace_release((Trace *)scope.trace);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, startup_marks_and_the_last_frame_are_left_out, 0, 2);
    tcase_add_test(tests, waiting_is_told_from_working);
    tcase_add_loop_test(tests, a_hitch_stands_out_from_the_rhythm, 0, COUNT_OF(rhythms));
    tcase_add_loop_test(tests, the_cause_is_found_on_the_thread_that_makes_frames, 0, 4);
}
