/* The analyses of memory, locks, plots and messages, against known answers and naive models. */
#include "analysis/memory/memory.h"
#include "analysis/messages.h"
#include "analysis/plots.h"
#include "analysis/waits/locks.h"
#include "store/builder.h"
#include "support/support.h"

#include <math.h>

enum { THREADS = 4, A = 0, B = 1, C = 2 };

static Builder *builder;
static Error error;

static void begin(int64_t last_time)
{
    builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.last_time = last_time});
    for (uint64_t tid = 1; tid <= THREADS; tid++)
        builder_thread(builder, 0, tid);
}

static Scope finish(void)
{
    Trace *trace = builder_finish(builder);
    ck_assert(trace && !builder->failed);
    builder_free(builder);
    return (Scope){trace, NO_FILTER, test_budget, NULL, &error};
}

static void end(Scope *scope)
{
    trace_release((Trace *)scope->trace);
}

static int64_t below(int64_t bound)
{
    return (int64_t)random_below((uint64_t)bound);
}

typedef struct {
    int64_t ts, lifetime, size, thread, callstack;
} Allocation;

enum { ALLOCATIONS = 3000, STACKS = 3 };

static void add_allocations(Allocation *made, bool shuffled)
{
    for (int i = 0; i < STACKS; i++)
        builder_add_callstack(builder, 0, &(uint32_t){builder_add_location(builder, 0, i)}, 1);
    builder_add_pool(builder, (Pool){.is_default = true});
    Table *table = builder_table(builder, builder->trace->pools.items[0].allocations);
    for (int64_t i = 0; i < ALLOCATIONS; i++) {
        int64_t lifetime = below(50) == 0 ? ABSENT : 1 + below(below(4) ? 20 : 4000);
        Allocation *a = &made[i];
        *a = (Allocation){shuffled ? below(ALLOCATIONS) : i - i % 2, lifetime, 1 + below(1000),
                          below(THREADS), 1 + below(STACKS)};
        builder_add_row(builder, table, a->ts, a->lifetime, i, a->size, a->thread, a->callstack,
                        ABSENT);
    }
}

static bool is_in(const Filter *filter, const Allocation *a)
{
    return a->ts >= filter->range.from && a->ts < filter->range.to &&
           filter_has_thread(filter, a->thread);
}

static int64_t in_use_at(const Filter *filter, const Allocation *made, int64_t ts)
{
    int64_t bytes = 0;
    for (const Allocation *a = made; a < made + ALLOCATIONS; a++)
        if (is_in(filter, a) && a->ts <= ts && (a->lifetime == ABSENT || a->ts + a->lifetime > ts))
            bytes += a->size;
    return bytes;
}

START_TEST(memory_agrees_with_a_naive_model)
{
    static Allocation made[ALLOCATIONS];
    static const bool some_threads[THREADS] = {true, false, true};
    random_seed((uint64_t)_i);
    begin(ALLOCATIONS);
    add_allocations(made, _i % 2);
    Scope scope = finish();
    if (_i >= 2)
        scope.filter = (Filter){{500, 2500}, NULL, some_threads};

    int64_t peak = 0, peak_ts = 0, unfreed[1 + STACKS] = {0}, total = 0;
    for (int64_t i = 0; i < ALLOCATIONS; i++) {
        int64_t bytes = in_use_at(&scope.filter, made, i);
        peak_ts = bytes > peak ? i : peak_ts;
        peak = bytes > peak ? bytes : peak;
        total += is_in(&scope.filter, &made[i]) ? made[i].size : 0;
        if (is_in(&scope.filter, &made[i]) && made[i].lifetime == ABSENT)
            unfreed[made[i].callstack] += made[i].size;
    }
    MemoryReport report;
    assert_ok(memory_measure(&scope, &(MemoryQuestion){0}, &report), &error);
    ck_assert_int_eq(report.pools.items[0].peak_bytes, peak);
    ck_assert_int_eq(report.pools.items[0].peak_ts, peak_ts);
    ck_assert_int_eq(report.pools.items[0].bytes, total);
    ck_assert_int_eq(report.pools.items[0].unfreed_bytes, unfreed[1] + unfreed[2] + unfreed[3]);
    ck_assert_uint_eq(report.groups.count, STACKS);
    for (size_t i = 0; i < STACKS; i++)
        ck_assert_int_eq(report.groups.items[i].bytes, unfreed[report.groups.items[i].callstack]);

    assert_ok(memory_measure(&scope, &(MemoryQuestion){.grouped = GROUP_AT_PEAK}, &report), &error);
    for (size_t i = 0; i < report.groups.count; i++)
        peak -= report.groups.items[i].bytes;
    ck_assert_int_eq(peak, 0);
    end(&scope);
}

static void begin_lock(int64_t last_time)
{
    begin(last_time);
    builder_add_lock(builder, (Lock){.site = ABSENT});
}

static void happen(int64_t ts, int64_t thread, LockEventKind kind)
{
    builder_add_row(builder, builder_table(builder, builder->trace->locks.items[0].events), ts,
                    thread, kind, ABSENT);
}

static LockReport measure_lock(TimeRange range)
{
    Scope scope = finish();
    scope.filter.range = range;
    LockReport report;
    assert_ok(locks_measure(&scope, NULL, &report), &error);
    ck_assert_uint_eq(report.locks.count, 1);
    end(&scope);
    return report;
}

static int64_t blocked(const LockReport *report, size_t waiter, size_t holder)
{
    for (size_t i = 0; i < report->blockings.count; i++)
        if (report->blockings.items[i].waiter == waiter &&
            report->blockings.items[i].holder == holder)
            return report->blockings.items[i].blocked_ns;
    return 0;
}

START_TEST(recursion_is_one_hold_and_blocks_nobody_else)
{
    begin_lock(1000);
    happen(10, A, LOCK_OBTAIN);
    happen(20, A, LOCK_WAIT);
    happen(22, A, LOCK_OBTAIN);
    happen(25, B, LOCK_WAIT);
    happen(30, A, LOCK_RELEASE);
    happen(100, A, LOCK_RELEASE);
    happen(105, B, LOCK_OBTAIN);
    happen(110, B, LOCK_RELEASE);
    LockReport report = measure_lock(ALL_TIME);
    const LockStats *stats = report.locks.items;
    ck_assert_int_eq(stats->acquisitions, 3);
    ck_assert_int_eq(stats->contended, 1);
    ck_assert_int_eq(stats->wait_ns, 82);
    ck_assert_int_eq(stats->blocked_ns, 80);
    ck_assert_int_eq(stats->hold_ns, 95);
    ck_assert_int_eq(stats->longest_hold.ts, 10);
    ck_assert_uint_eq(report.blockings.count, 1);
    ck_assert_int_eq(blocked(&report, B, A), 75);
}

START_TEST(a_release_that_is_reported_late_belongs_to_the_earlier_owner)
{
    begin_lock(1000);
    happen(10, A, LOCK_OBTAIN);
    happen(20, B, LOCK_WAIT);
    happen(50, B, LOCK_OBTAIN);
    happen(51, B, LOCK_RELEASE);
    happen(60, C, LOCK_WAIT);
    happen(200, B, LOCK_RELEASE);
    happen(201, C, LOCK_OBTAIN);
    happen(202, C, LOCK_RELEASE);
    LockReport report = measure_lock(ALL_TIME);
    ck_assert_int_eq(report.locks.items[0].hold_ns, 40 + 150 + 1);
    ck_assert_int_eq(blocked(&report, B, A), 30);
    ck_assert_int_eq(blocked(&report, C, B), 140);
}

START_TEST(a_wait_that_never_ends_lasts_to_the_last_event)
{
    begin_lock(1000);
    happen(1, C, LOCK_OBTAIN);
    happen(2, C, LOCK_RELEASE);
    happen(10, A, LOCK_OBTAIN);
    happen(400, B, LOCK_WAIT);
    LockReport report = measure_lock((TimeRange){300, 500});
    const LockStats *stats = report.locks.items;
    ck_assert_int_eq(stats->acquisitions, 0);
    ck_assert_int_eq(stats->hold_ns, 0);
    ck_assert_int_eq(stats->unfinished_waits, 1);
    ck_assert_int_eq(stats->longest_unfinished_wait.dur, 600);
    ck_assert_int_eq(stats->last_holder, A);
    ck_assert_int_eq(blocked(&report, B, A), 600);
}

typedef enum { IDLE, WANTS_TO_WRITE, WANTS_TO_READ, WRITES, READS } Doing;

static int count_doing(const Doing *doing, Doing what)
{
    int count = 0;
    for (int i = 0; i < THREADS; i++)
        count += doing[i] == what;
    return count;
}

static bool is_shut_out(const Doing *doing, int64_t thread)
{
    return (doing[thread] == WANTS_TO_READ && count_doing(doing, WRITES)) ||
           (doing[thread] == WANTS_TO_WRITE &&
            count_doing(doing, WRITES) + count_doing(doing, READS));
}

static void take_step(Doing *doing, int64_t thread, int64_t ts)
{
    static const LockEventKind event_on_leaving[] = {[WANTS_TO_WRITE] = LOCK_OBTAIN,
                                                     [WANTS_TO_READ] = LOCK_OBTAIN_SHARED,
                                                     [WRITES] = LOCK_RELEASE,
                                                     [READS] = LOCK_RELEASE_SHARED};
    if (doing[thread] == IDLE) {
        doing[thread] = below(2) ? WANTS_TO_WRITE : WANTS_TO_READ;
        happen(ts, thread, doing[thread] == WANTS_TO_WRITE ? LOCK_WAIT : LOCK_WAIT_SHARED);
    } else if (!is_shut_out(doing, thread)) {
        happen(ts, thread, event_on_leaving[doing[thread]]);
        doing[thread] = doing[thread] >= WRITES ? IDLE : doing[thread] + 2;
    }
}

/* Runs a reader-writer lock a nanosecond at a time, and counts what each thread is doing. */
START_TEST(locks_agree_with_a_simulation)
{
    enum { END = 20000 };
    random_seed((uint64_t)_i);
    begin_lock(END);
    Doing doing[THREADS] = {IDLE};
    int64_t waiting = 0, writing = 0, reading = 0, shut_out[THREADS] = {0};
    for (int64_t ts = 0; ts < END; ts++) {
        take_step(doing, below(THREADS), ts);
        waiting += count_doing(doing, WANTS_TO_WRITE) + count_doing(doing, WANTS_TO_READ);
        writing += count_doing(doing, WRITES);
        reading += count_doing(doing, READS);
        for (int thread = 0; thread < THREADS; thread++)
            shut_out[thread] += is_shut_out(doing, thread);
    }
    LockReport report = measure_lock(ALL_TIME);
    ck_assert_int_eq(report.locks.items[0].wait_ns, waiting);
    ck_assert_int_eq(report.locks.items[0].hold_ns, writing);
    ck_assert_int_eq(report.locks.items[0].shared_hold_ns, reading);
    for (size_t waiter = 0; waiter < THREADS; waiter++) {
        int64_t blamed = 0;
        for (size_t holder = 0; holder < THREADS; holder++)
            blamed += blocked(&report, waiter, holder);
        ck_assert_int_eq(blamed, shut_out[waiter]);
    }
}

START_TEST(any_order_of_lock_events_is_survived)
{
    begin_lock(5000);
    for (int i = 0; i < 20000; i++)
        happen(i / 4 + below(9), below(9) ? below(THREADS) : ABSENT, (LockEventKind)below(7));
    LockReport report = measure_lock(ALL_TIME);
    ck_assert_int_le(report.locks.items[0].hold_ns, 5010);
    ck_assert_int_le(report.locks.items[0].blocked_ns, report.locks.items[0].wait_ns);
}

START_TEST(thinning_keeps_the_extremes_of_a_plot)
{
    enum { POINTS = 5000 };
    begin(POINTS);
    builder_add_plot(builder, (Plot){0});
    Table *table = builder_table(builder, builder->trace->plots.items[0].points);
    for (int64_t i = 0; i < POINTS; i++) {
        int64_t ts = _i ? i * 7 % POINTS : i;
        double value = ts == 1234 ? 900 : ts == 3000 ? 500 : ts == 1235 ? -400 : (double)(ts % 2);
        builder_add_row(builder, table, ts, double_to_bits(ts == 10 ? NAN : value));
    }
    Scope scope = finish();
    PlotStats stats;
    Points points;
    assert_ok(plot_measure(&scope, 0, &stats) && plot_thin(&scope, 0, &stats, 21, &points), &error);
    ck_assert_int_eq(stats.count, POINTS - 1);
    ck_assert_int_eq(stats.not_finite, 1);
    ck_assert_double_eq_tol(stats.mean, (2499 + 1000.0) / (POINTS - 1), 1e-12);
    ck_assert(stats.max.ts == 1234 && stats.min.ts == 1235 && stats.last.ts == POINTS - 1);
    ck_assert_uint_eq(points.count, 20);
    int spikes = 0;
    for (size_t i = 0; i < points.count; i++) {
        spikes += fabs(points.items[i].value) > 1;
        ck_assert(i == 0 || points.items[i - 1].ts < points.items[i].ts);
    }
    ck_assert_int_eq(spikes, 3);

    scope.filter.range = (TimeRange){5, 15};
    assert_ok(plot_measure(&scope, 0, &stats) && plot_thin(&scope, 0, &stats, 9, &points), &error);
    ck_assert_uint_eq(points.count, 9);
    ck_assert_int_eq(points.items[5].ts, 11);
    end(&scope);
}

static void say(size_t process, int64_t ts, int64_t thread, Severity severity, const char *text)
{
    builder_add_row(builder, builder_process_table(builder, process, TABLE_MESSAGES), ts, thread,
                    builder_text(builder, text, strlen(text), ts), [MESSAGE_SEVERITY] = severity);
}

START_TEST(messages_come_in_order_of_time_across_processes)
{
    begin(100);
    builder_add_process(builder, (Process){0});
    say(0, 30, A, SEVERITY_ERROR, "Disk full");
    say(0, 10, B, SEVERITY_INFO, "disk ready");
    say(1, 20, ABSENT, SEVERITY_WARNING, "slow");
    Scope scope = finish();
    MessageRefs found;
    ck_assert(messages_find(&scope, NULL, SEVERITY_TRACE, &found) && found.count == 3);
    ck_assert(found.items[0].ts == 10 && found.items[1].process == 1 && found.items[2].ts == 30);
    ck_assert(messages_find(&scope, "DISK", SEVERITY_TRACE, &found) && found.count == 2);
    ck_assert(messages_find(&scope, NULL, SEVERITY_WARNING, &found) && found.count == 2);
    scope.filter.threads = (const bool[THREADS]){[B] = true};
    ck_assert(messages_find(&scope, NULL, SEVERITY_TRACE, &found) && found.count == 1);
    ck_assert_int_eq(message_get(scope.trace, found.items, MESSAGE_SEVERITY), SEVERITY_INFO);
    end(&scope);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, memory_agrees_with_a_naive_model, 0, 4);
    tcase_add_test(tests, recursion_is_one_hold_and_blocks_nobody_else);
    tcase_add_test(tests, a_release_that_is_reported_late_belongs_to_the_earlier_owner);
    tcase_add_test(tests, a_wait_that_never_ends_lasts_to_the_last_event);
    tcase_add_loop_test(tests, locks_agree_with_a_simulation, 0, 3);
    tcase_add_test(tests, any_order_of_lock_events_is_survived);
    tcase_add_loop_test(tests, thinning_keeps_the_extremes_of_a_plot, 0, 2);
    tcase_add_test(tests, messages_come_in_order_of_time_across_processes);
}
