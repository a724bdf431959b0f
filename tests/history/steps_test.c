#include "history/steps.h"
#include "support/support.h"

#include <math.h>

enum { MOST_RUNS = 1000 };

static double uniform(void)
{
    return ((double)random_below(1 << 30) + 0.5) / (1 << 30);
}

/* Runs of a level of 1000 that vary by `noise`. One in 30 is a freak, except among the last two. */
static void fill(Reading *readings, size_t count, double noise)
{
    for (size_t i = 0; i < count; i++) {
        double normal = sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());
        bool is_freak = i % 30 == 7 && i + 2 < count;
        readings[i] =
            (Reading){1000 * exp(noise * normal) * (is_freak ? 1 + 2 * uniform() : 1), 5, 5};
    }
}

static void scale(Reading *readings, size_t from, size_t to, double factor)
{
    for (size_t i = from; i < to; i++)
        readings[i].value *= factor;
}

static StepFinder find(const Reading *readings, size_t count)
{
    StepFinder finder = {test_budget, 0.1};
    ck_assert(steps_find(&finder, readings, count));
    return finder;
}

START_TEST(noise_and_freak_runs_are_no_steps)
{
    static Reading readings[MOST_RUNS];
    size_t found = 0;
    for (int trial = 0; trial < 2000; trial++) {
        size_t count = 20 + random_below(trial % 10 ? 80 : MOST_RUNS - 20);
        fill(readings, count, 0.2 * uniform());
        found += find(readings, count).steps.count > 0;
    }
    ck_assert_uint_le(found, 4);
}
END_TEST

START_TEST(a_step_is_found_at_its_run)
{
    static Reading readings[MOST_RUNS];
    for (int trial = 0; trial < 300; trial++) {
        /* Next to a freak run, a step's place is ambiguous. */
        size_t count = 40 + random_below(MOST_RUNS - 40),
               at = random_below(count / 30) * 30 + 10 + random_below(18);
        double factor = trial % 2 ? 1.25 : 0.8;
        fill(readings, count, 0.02);
        scale(readings, at, count, factor);
        StepFinder finder = find(readings, count);
        ck_assert_uint_eq(finder.steps.count, 1);
        ck_assert_uint_eq(finder.steps.items->at, at);
        ck_assert_uint_eq(finder.steps.items->after, count - at);
        ck_assert_double_eq_tol(difference_change(&finder.steps.items->difference), factor - 1,
                                0.06);
    }
}
END_TEST

START_TEST(a_change_that_was_soon_undone_is_two_steps)
{
    static Reading readings[MOST_RUNS];
    for (size_t at = 15; at < 950; at += 30) {
        fill(readings, MOST_RUNS, 0.02);
        scale(readings, at, at + 4, 1.3);
        StepFinder finder = find(readings, MOST_RUNS);
        ck_assert_uint_eq(finder.steps.count, 2);
        ck_assert_uint_eq(finder.steps.items[0].at, at);
        ck_assert_uint_eq(finder.steps.items[1].at, at + 4);
    }
}
END_TEST

START_TEST(the_latest_run_counts_unless_the_machine_explains_it)
{
    for (size_t count = 2; count < 50; count++) {
        Reading readings[50];
        fill(readings, count, 0.01);
        scale(readings, count - 1, count, 4);
        StepFinder finder = find(readings, count);
        ck_assert_uint_eq(finder.steps.count, 1);
        ck_assert_uint_eq(finder.steps.items->at, count - 1);
        readings[count - 1].excess = readings[count - 1].value - 1000;
        ck_assert_uint_eq(find(readings, count).steps.count, 0);
    }
}
END_TEST

START_TEST(freaks_in_a_row_or_like_earlier_ones_are_no_steps)
{
    Reading readings[90];
    fill(readings, 90, 0.01);
    scale(readings, 50, 52, 2);
    scale(readings, 89, 90, 1.5);
    ck_assert_uint_eq(find(readings, 90).steps.count, 0);
    scale(readings, 88, 89, 1.5);
    ck_assert_uint_eq(find(readings, 90).steps.count, 1);
}
END_TEST

START_TEST(a_step_below_the_threshold_is_none)
{
    Reading readings[200];
    fill(readings, 200, 0.005);
    scale(readings, 100, 200, 1.07);
    ck_assert_uint_eq(find(readings, 200).steps.count, 0);
    ck_assert_uint_eq(find(readings, 1).steps.count, 0);
    ck_assert_uint_eq(find(readings, 0).steps.count, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, noise_and_freak_runs_are_no_steps);
    tcase_add_test(tests, a_step_is_found_at_its_run);
    tcase_add_test(tests, a_change_that_was_soon_undone_is_two_steps);
    tcase_add_test(tests, the_latest_run_counts_unless_the_machine_explains_it);
    tcase_add_test(tests, freaks_in_a_row_or_like_earlier_ones_are_no_steps);
    tcase_add_test(tests, a_step_below_the_threshold_is_none);
}
