#include "analysis/compare/compare.h"
#include "analysis/compare/summarise.h"
#include "support/zone_model.h"

#define US INT64_C(1000)
#define MS (1000 * US)

/* A program's frame: `calls` of "work", and one each of "steady", "tiny" and "extra". */
typedef struct {
    int frames, calls;
    int64_t work_ns, steady_ns, tiny_ns, extra_ns;
    int64_t spike_ns; /* added to every `spike_every`th call of "work" */
    int spike_every;
} Program;

static const Program usual = {200, 4, 100 * US, 500 * US, 120, 0, 0, 1};

static int64_t noisy(int64_t ns)
{
    return ns * (int64_t)(80 + random_below(41)) / 100;
}

static Scope run(Program program)
{
    Model *model = model_new();
    uint32_t line = (uint32_t)random_below(1000);
    uint32_t work = model_site(model, "work", line), steady = model_site(model, "steady", line);
    uint32_t tiny = model_site(model, "tiny", line), extra = model_site(model, "extra", line);
    for (int frame = 0, call = 1; frame < program.frames; frame++) {
        model_frame(model);
        for (int i = 0; i < program.calls; i++, call++)
            model_zone(model, work,
                       noisy(program.work_ns) +
                           (call % program.spike_every ? 0 : program.spike_ns));
        model_zone(model, steady, noisy(program.steady_ns));
        model_zone(model, tiny, noisy(program.tiny_ns));
        if (program.extra_ns)
            model_zone(model, extra, noisy(program.extra_ns));
    }
    return model_finish(model);
}

static void summarise(Scope scope, RunSummaries *runs)
{
    assert_ok(runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, runs), scope.error);
}

static Change find_change(const char *name, const CompareQuestion *question)
{
    Comparison result;
    ck_assert(compare_runs(test_budget, question, &result));
    size_t i = 0;
    while (strcmp(result.changes.items[i].item->name, name) != 0)
        ck_assert_uint_lt(++i, result.changes.count);
    return result.changes.items[i].change;
}

static Change change_in(const char *name, Program before, Program after, double threshold)
{
    CompareQuestion question = {.threshold = threshold};
    summarise(run(before), &question.base);
    summarise(run(after), &question.later);
    return find_change(name, &question);
}

START_TEST(a_slower_call_is_held_to_the_threshold)
{
    Program slow = usual;
    slow.work_ns = 140 * US;
    Change work = change_in("work", usual, slow, 0.25);
    ck_assert_int_eq(work.verdict, VERDICT_SLOWER);
    ck_assert(difference_low(&work.difference) < 0.4 && 0.4 < difference_high(&work.difference) &&
              difference_low(&work.difference) > 0.35);
    ck_assert_int_eq(change_in("work", usual, slow, 0.5).verdict, VERDICT_UNCHANGED);
    ck_assert_int_eq(change_in("work", slow, usual, 0.25).verdict, VERDICT_FASTER);
    ck_assert_int_eq(change_in("steady", usual, slow, 0.1).verdict, VERDICT_UNCHANGED);
}

START_TEST(summarising_can_be_stopped)
{
    Scope scope = run(usual);
    scope.progress = &(Progress){0};
    progress_cancel(scope.progress);
    ck_assert(!runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, &(RunSummaries){0}));
    ck_assert_int_eq(scope.error->code, ERROR_CANCELLED);
}

START_TEST(a_tiny_zone_does_not_matter)
{
    Program other = usual;
    other.tiny_ns = 310;
    ck_assert_int_eq(change_in("tiny", usual, other, 0.1).verdict, VERDICT_NEGLIGIBLE);
}

START_TEST(one_stall_is_uncertain_but_regular_ones_are_not)
{
    Program stalls = usual;
    stalls.spike_ns = 80 * MS;
    stalls.spike_every = 500;
    ck_assert_int_eq(change_in("work", usual, stalls, 0.1).verdict, VERDICT_UNCERTAIN);
    /* Nor does a stall in the base hide a slower typical call. */
    Program slow = usual;
    slow.work_ns = 150 * US;
    ck_assert_int_eq(change_in("work", stalls, slow, 0.1).measure, MEASURE_MEDIAN);
    ck_assert_int_eq(change_in("work", stalls, slow, 0.1).verdict, VERDICT_SLOWER);
    stalls.spike_ns = MS;
    stalls.spike_every = 10;
    ck_assert_int_eq(change_in("work", usual, stalls, 0.1).verdict, VERDICT_SLOWER);
}

START_TEST(calls_count_for_each_frame)
{
    Program longer = usual, busier = usual, batched = usual;
    longer.frames = 700;
    busier.calls = 8;
    batched.calls = 1;
    batched.work_ns = 200 * US;
    ck_assert_int_eq(change_in("work", usual, longer, 0.1).verdict, VERDICT_UNCHANGED);
    Change work = change_in("work", usual, busier, 0.1);
    ck_assert(work.verdict == VERDICT_SLOWER && work.measure == MEASURE_CALLS);
    ck_assert_double_eq(difference_change(&work.difference), 1);
    ck_assert_int_eq(change_in("work", usual, batched, 0.1).verdict, VERDICT_FASTER);
}

START_TEST(a_new_zone_regresses_only_if_it_is_new_work)
{
    Program more = usual;
    more.extra_ns = 300 * US;
    ck_assert_int_eq(change_in("extra", usual, more, 0.1).verdict, VERDICT_SLOWER);
    ck_assert_int_eq(change_in("extra", usual, more, 0.5).verdict, VERDICT_ADDED);
    ck_assert_int_eq(change_in("extra", more, usual, 0.1).verdict, VERDICT_REMOVED);
    more.steady_ns -= more.extra_ns;
    ck_assert_int_eq(change_in("extra", usual, more, 0.1).verdict, VERDICT_ADDED);
}

START_TEST(a_single_call_needs_a_gross_change)
{
    Program once = {1, 1, 100 * (int64_t)MS, MS, 0, 0, 0, 1}, slow = once;
    slow.work_ns = once.work_ns * 4;
    ck_assert_int_eq(change_in("work", once, slow, 0.1).verdict, VERDICT_SLOWER);
    ck_assert_int_eq(change_in("tiny", once, slow, 0.1).verdict, VERDICT_UNCHANGED);
    slow.work_ns = once.work_ns * 13 / 10;
    ck_assert_int_ge(change_in("work", once, slow, 0.1).verdict, VERDICT_UNCERTAIN);
}

START_TEST(the_interval_covers_no_change_in_reruns)
{
    int missed = 0;
    for (int i = 0; i < 300; i++) {
        Change work = change_in("work", usual, usual, 1000);
        missed += difference_low(&work.difference) > 0 || difference_high(&work.difference) < 0;
        ck_assert_double_lt(difference_high(&work.difference) - difference_low(&work.difference),
                            0.05);
    }
    ck_assert_int_le(missed, 9); /* 3 are expected */
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_slower_call_is_held_to_the_threshold);
    tcase_add_test(tests, summarising_can_be_stopped);
    tcase_add_test(tests, a_tiny_zone_does_not_matter);
    tcase_add_test(tests, one_stall_is_uncertain_but_regular_ones_are_not);
    tcase_add_test(tests, calls_count_for_each_frame);
    tcase_add_test(tests, a_new_zone_regresses_only_if_it_is_new_work);
    tcase_add_test(tests, a_single_call_needs_a_gross_change);
    tcase_add_test(tests, the_interval_covers_no_change_in_reruns);
}
