/* Growth, churn and a pool's plot, on programs of 200 steps of 10 ms. */
#include "analysis/memory/trends.h"
#include "analysis/plots.h"
#include "support/zone_model.h"

enum { STEPS = 200 };
#define STEP (10 * NS_PER_MS)
#define EXIT (STEPS * STEP)

static Model *model;
static Scope scope;

static void begin(void)
{
    model = model_new();
    builder_add_pool(model->builder, (Pool){.is_default = true});
    uint32_t site = model_site(model, "step", 1);
    for (int i = 0; i < STEPS; i++)
        model_zone(model, site, STEP);
}

static void allocate(int64_t ts, int64_t freed, int64_t size)
{
    Builder *builder = model->builder;
    builder_add_row(builder, builder_table(builder, builder->trace->pools.items[0].allocations), ts,
                    freed == ABSENT ? ABSENT : freed - ts, 0, size, 0, 0, ABSENT);
}

static MemoryTrendReport measure(void)
{
    MemoryTrendReport report;
    scope = model_finish(model);
    assert_ok(memory_trends(&scope, NULL, &report), scope.error);
    return report;
}

START_TEST(slow_growth_shows_beside_set_up_and_large_temporaries)
{
    begin();
    allocate(0, ABSENT, 100 << 20);
    for (int64_t ts = 0; ts < EXIT; ts += STEP) {
        allocate(ts, ts + STEP / 2, 1 << 20);
        allocate(ts + STEP / 2, EXIT, 1000);
    }
    MemoryTrendReport report = measure();
    ck_assert_uint_eq(report.growing.count, 1);
    ck_assert_double_eq_tol(report.growing.items[0].bytes_per_second, 100000, 1000);
    ck_assert_int_eq(report.growing.items[0].held_bytes, (100 << 20) + STEPS * 1000);
}

START_TEST(a_buffer_that_doubles_grows)
{
    begin();
    for (int64_t size = 1; size < STEPS; size *= 2)
        allocate(size * STEP, size * 2 < STEPS ? size * 2 * STEP + 1 : EXIT, size * 2000);
    ck_assert_uint_eq(measure().growing.count, 1);
}

START_TEST(a_buffer_that_is_replaced_by_a_larger_one_grows)
{
    begin();
    for (int64_t i = 0; i < STEPS; i++)
        allocate(i * STEP, (i + 1) * STEP, (i + 1) * 1000);
    MemoryTrendReport report = measure();
    ck_assert_uint_eq(report.growing.count, 1);
    ck_assert_double_eq_tol(report.growing.items[0].bytes_per_second, 100000, 1000);
}

START_TEST(what_levels_off_does_not_grow)
{
    enum { RING, WARM_UP, BATCHES };
    begin();
    for (int64_t ts = 0; ts < (_i == WARM_UP ? EXIT / 3 : EXIT); ts += STEP)
        allocate(ts,
                 _i == RING      ? ts + 30 * STEP
                 : _i == BATCHES ? (ts / (50 * STEP) + 1) * 50 * STEP
                                 : ABSENT,
                 1000);
    ck_assert_uint_eq(measure().growing.count, 0);
}

START_TEST(random_use_does_not_grow)
{
    random_seed(1);
    for (int round = 0; round < 100; round++) {
        begin();
        for (int64_t ts = 0; ts < EXIT; ts += STEP)
            allocate(ts, ts + (int64_t)random_below(40 * STEP), (int64_t)random_below(10000));
        ck_assert_uint_eq(measure().growing.count, 0);
    }
}

START_TEST(churn_counts_only_the_short_lived)
{
    begin();
    allocate(0, EXIT, 5);
    for (int64_t ts = 0; ts < EXIT; ts += STEP / 10)
        allocate(ts, ts + 70, 80);
    MemoryTrendReport report = measure();
    const MemoryTrend *trend = report.churning.items;
    ck_assert(report.churning.count == 1 && trend->short_count == 2000);
    ck_assert(trend->short_bytes == 160000 && trend->short_lifetimes_ns == 140000);
    ck_assert_double_eq_tol(trend_churn_per_second(trend), 1000, 1);
}

START_TEST(a_pools_plot_is_the_bytes_in_use)
{
    enum { COUNT = 1500, FROM = 4000, TO = 30000 };
    int64_t starts[COUNT], ends[COUNT];
    random_seed(2);
    begin();
    /* They arrive out of order. Starts are even and ends odd, and no two are the same. */
    for (int64_t i = 0; i < COUNT; i++) {
        starts[i] = i * 7 % COUNT * 2 + (int64_t)random_below(5) * 2 * COUNT;
        ends[i] = i % 10 ? starts[i] + 1 + (int64_t)random_below(9) * 2 * COUNT : ABSENT;
        allocate(starts[i], ends[i], i);
    }
    scope = model_finish(model);
    scope.filter.range = (TimeRange){FROM, TO};
    PlotStats stats;
    Points points;
    assert_ok(plot_measure(&scope, 0, &stats) && plot_thin(&scope, 0, &stats, 100000, &points),
              scope.error);
    size_t events = 0;
    for (size_t i = 0; i < COUNT; i++)
        events += (starts[i] >= FROM) + (ends[i] >= FROM && ends[i] < TO);
    ck_assert_uint_eq(points.count, events);
    for (size_t i = 0; i < points.count; i++) {
        int64_t ts = points.items[i].ts, in_use = 0;
        for (int64_t j = 0; j < COUNT; j++)
            in_use += starts[j] <= ts && (ends[j] == ABSENT || ends[j] > ts) ? j : 0;
        ck_assert_int_eq((int64_t)points.items[i].value, in_use);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, slow_growth_shows_beside_set_up_and_large_temporaries);
    tcase_add_test(tests, a_buffer_that_doubles_grows);
    tcase_add_test(tests, a_buffer_that_is_replaced_by_a_larger_one_grows);
    tcase_add_loop_test(tests, what_levels_off_does_not_grow, 0, 3);
    tcase_add_test(tests, random_use_does_not_grow);
    tcase_add_test(tests, churn_counts_only_the_short_lived);
    tcase_add_test(tests, a_pools_plot_is_the_bytes_in_use);
}
