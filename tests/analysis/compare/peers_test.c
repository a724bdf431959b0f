#include "analysis/compare/peers.h"
#include "store/view.h"
#include "support/zone_model.h"

#define US INT64_C(1000)
#define MS (1000 * US)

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
    return (Peers){scope, peers_find_kinds(&scope), sets};
}

START_TEST(the_straggler_is_named)
{
    Peers peers = cluster(4);
    Stragglers found = {0};
    assert_ok(peers_find_stragglers(&peers, true, 2, &found), peers.scope.error);
    const Straggler *worst = &found.items[0], *next = &found.items[1];
    ck_assert(found.count == 2 && worst->process == 2 && worst->frame == 20 && worst->peers == 3);
    ck_assert_str_eq(trace_site_name(peers.scope.trace, worst->site), "solve");
    ck_assert(worst->self_ns == 60 * (int64_t)MS && worst->peer_median_ns == 2 * MS + 10);
    ck_assert(next->process == 1 && next->frame == 30 && next->peer_median_ns == 0);

    found.count = 0;
    peers.scope.filter.processes = (const bool[]){true, true, true, false};
    assert_ok(peers_find_stragglers(&peers, false, 1, &found), peers.scope.error);
    ck_assert(found.items[0].process == 2 && found.items[0].frame == ABSENT);
    ck_assert_int_eq(found.items[0].peer_median_ns, 100 * MS + 250);
}

START_TEST(divergences_come_in_order_of_time)
{
    Peers peers = cluster(4);
    const Trace *trace = peers.scope.trace;
    Divergences found = {0};
    assert_ok(peers_find_divergences(&peers, &found), peers.scope.error);
    ck_assert_uint_eq(found.count, 2);
    const Divergence *retry = &found.items[0], *end = &found.items[1];
    ck_assert(retry->thread == 1 && retry->frame == 30 && retry->row == 62 && retry->agreeing == 3);
    ck_assert_str_eq(trace_site_name(trace, retry->expected_site), "exchange");
    ck_assert(end->thread == 3 && end->row == ABSENT && end->frame == 44 && end->agreeing == 2);

    peers = cluster(2);
    found.count = 0;
    assert_ok(peers_find_divergences(&peers, &found), peers.scope.error);
    ck_assert(found.count == 1 && found.items[0].thread == 1);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_straggler_is_named);
    tcase_add_test(tests, divergences_come_in_order_of_time);
}
