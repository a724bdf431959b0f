#include "analysis/compare/compare.h"
#include "analysis/compare/peers.h"
#include "analysis/sites.h"
#include "store/view.h"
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

static ZoneChange change_in(const char *name, Program before, Program after, double threshold)
{
    Scope base = run(before), later = run(after);
    Comparison result;
    assert_ok(compare_scopes(&base, &later, threshold, &result), later.error);
    size_t i = 0;
    while (strcmp(result.zones.items[i].name, name) != 0)
        ck_assert_uint_lt(++i, result.zones.count);
    return result.zones.items[i];
}

START_TEST(a_slower_call_is_held_to_the_threshold)
{
    Program slow = usual;
    slow.work_ns = 140 * US;
    ZoneChange work = change_in("work", usual, slow, 0.25);
    ck_assert_int_eq(work.verdict, VERDICT_SLOWER);
    ck_assert(work.change.low < 0.4 && 0.4 < work.change.high && work.change.low > 0.35);
    ck_assert_int_eq(change_in("work", usual, slow, 0.5).verdict, VERDICT_UNCHANGED);
    ck_assert_int_eq(change_in("work", slow, usual, 0.25).verdict, VERDICT_FASTER);
    ck_assert_int_eq(change_in("steady", usual, slow, 0.1).verdict, VERDICT_UNCHANGED);
}

START_TEST(progress_spans_both_sides_and_can_stop_them)
{
    Scope base = run(usual), later = run(usual);
    Progress progress = {0};
    base.progress = later.progress = &progress;
    Comparison result;
    assert_ok(compare_scopes(&base, &later, 0.1, &result), later.error);
    /* Each side is one piece, which is reported before it is read. */
    ck_assert_double_eq(progress.fraction, 0.5);
    progress_cancel(&progress);
    ck_assert(!compare_scopes(&base, &later, 0.1, &result) && base.error->code == ERROR_CANCELLED);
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
    ck_assert_int_eq(change_in("work", stalls, slow, 0.1).change.measure, MEASURE_MEDIAN);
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
    ZoneChange work = change_in("work", usual, busier, 0.1);
    ck_assert(work.verdict == VERDICT_SLOWER && work.change.measure == MEASURE_CALLS);
    ck_assert_double_eq(work.change.change, 1);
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
        ZoneChange work = change_in("work", usual, usual, 1000);
        missed += work.change.low > 0 || work.change.high < 0;
        ck_assert_double_lt(work.change.high - work.change.low, 0.05);
    }
    ck_assert_int_le(missed, 9); /* 3 are expected */
}

/* Rank 2 straggles on frame 20, rank 1 retries on frame 30, and rank 3 ends after frame 44. */
static Peers cluster(size_t ranks)
{
    ViewMember members[4] = {0};
    Scope scope;
    for (size_t rank = 0; rank < ranks; rank++) {
        Model *model = model_new();
        uint32_t retry = model_site(model, "retry", 1), solve = model_site(model, "solve", 2);
        uint32_t exchange = model_site(model, "exchange", (uint32_t)rank);
        for (int frame = 0; frame < (rank == 3 ? 45 : 50); frame++) {
            model_frame(model);
            model_zone(model, exchange, MS);
            model_zone(model, solve,
                       rank == 2 && frame == 20 ? 60 * MS : 2 * MS + 10 * (int64_t)rank);
            if (rank == 1 && frame == 30)
                model_zone(model, retry, 100 * (int64_t)US);
        }
        scope = model_finish(model);
        members[rank] = (ViewMember){model->trace, -7 * (int64_t)rank * MS};
    }
    scope.trace = release_with_test(view_join(test_budget, members, ranks));
    const FrameSet **sets = mem_zeroed(test_budget, ranks, sizeof(FrameSet *));
    for (size_t rank = 0; rank < ranks; rank++)
        sets[rank] = &scope.trace->frame_sets.items[rank];
    return (Peers){scope, sites_canonical(scope.trace, SAME_FUNCTION, test_budget), sets};
}

START_TEST(the_straggler_is_named)
{
    Peers peers = cluster(4);
    Stragglers found;
    assert_ok(peers_find_stragglers(&peers, true, 2, &found), peers.scope.error);
    const Straggler *worst = &found.items[0], *next = &found.items[1];
    ck_assert(found.count == 2 && worst->process == 2 && worst->frame == 20 && worst->peers == 3);
    ck_assert_str_eq(trace_site_name(peers.scope.trace, worst->site), "solve");
    ck_assert(worst->self_ns == 60 * (int64_t)MS && worst->peer_median_ns == 2 * MS + 10);
    ck_assert(next->process == 1 && next->frame == 30 && next->peer_median_ns == 0);

    peers.scope.filter.processes = (const bool[]){true, true, true, false};
    assert_ok(peers_find_stragglers(&peers, false, 1, &found), peers.scope.error);
    ck_assert(found.items[0].process == 2 && found.items[0].frame == ABSENT);
    ck_assert_int_eq(found.items[0].peer_median_ns, 100 * MS + 250);
}

START_TEST(divergences_come_in_order_of_time)
{
    Peers peers = cluster(4);
    const Trace *trace = peers.scope.trace;
    Divergences found;
    assert_ok(peers_find_divergences(&peers, &found), peers.scope.error);
    ck_assert_uint_eq(found.count, 2);
    const Divergence *retry = &found.items[0], *end = &found.items[1];
    ck_assert(retry->thread == 1 && retry->frame == 30 && retry->row == 62 && retry->agreeing == 3);
    ck_assert_str_eq(trace_site_name(trace, retry->expected_site), "exchange");
    ck_assert(end->thread == 3 && end->row == ABSENT && end->frame == 44 && end->agreeing == 2);

    peers = cluster(2);
    assert_ok(peers_find_divergences(&peers, &found), peers.scope.error);
    ck_assert(found.count == 1 && found.items[0].thread == 1);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_slower_call_is_held_to_the_threshold);
    tcase_add_test(tests, progress_spans_both_sides_and_can_stop_them);
    tcase_add_test(tests, a_tiny_zone_does_not_matter);
    tcase_add_test(tests, one_stall_is_uncertain_but_regular_ones_are_not);
    tcase_add_test(tests, calls_count_for_each_frame);
    tcase_add_test(tests, a_new_zone_regresses_only_if_it_is_new_work);
    tcase_add_test(tests, a_single_call_needs_a_gross_change);
    tcase_add_test(tests, the_interval_covers_no_change_in_reruns);
    tcase_add_test(tests, the_straggler_is_named);
    tcase_add_test(tests, divergences_come_in_order_of_time);
}
