/* GPU zones through the analyses of zones. */
#include "analysis/trees/call_tree.h"
#include "analysis/zones/groups.h"
#include "analysis/zones/search.h"
#include "analysis/zones/timeline_summary.h"
#include "support/zone_model.h"

static Table *add_queue(Builder *builder)
{
    int64_t context = builder_add_gpu_context(builder, (GpuContext){0});
    builder_add_gpu_track(builder, (GpuTrack){(uint32_t)context});
    return builder_table(builder, vec_last(&builder->trace->gpu_tracks)->zones);
}

static ZoneGroups grouped(const Scope *scope, TableKind kind, Grouping by)
{
    ZoneGroups groups;
    GroupQuery query = {kind, by, .sort = SORT_KEYS, .most = SIZE_MAX, .with_percentiles = true};
    assert_ok(zone_groups(scope, &query, &groups), scope->error);
    return groups;
}

/* Each thread's zones are copied to a queue, where the store has no self time or reentrancy. */
START_TEST(a_queue_gives_what_a_thread_with_the_same_zones_does)
{
    Model *model = model_random(_i ? 600000 : 5000, 6, _i ? 9 : 3000);
    for (size_t thread = 0; thread < 2; thread++) {
        Table *zones = add_queue(model->builder);
        for (const ModelZone *zone = model->zones.items; zone <= vec_last(&model->zones); zone++)
            if (zone->thread == thread)
                builder_add_row(
                    model->builder, zones, 0, 0, zone->ts,
                    zone->dur == ABSENT ? ABSENT : zone->ts + zone->dur, zone->site,
                    zone->parent < 0
                        ? 0
                        : 1 + table_peek(zones, model->zones.items[zone->parent].row, GPU_DEPTH),
                    (int64_t)thread);
    }
    Scope whole = model_finish(model);
    for (int round = 0; round < 3; round++) {
        Scope scope = round ? model_random_scope(model, whole) : whole;
        Grouping by = {{BY_SITE, BY_PARENT, BY_THREAD}, 3};
        ZoneGroups cpu = grouped(&scope, TABLE_ZONES, by),
                   gpu = grouped(&scope, TABLE_GPU_ZONES, by);
        ck_assert(cpu.rows.count > 6 && cpu.rows.count == gpu.rows.count);
        for (size_t i = 0; i < cpu.rows.count; i++) {
            int64_t want[ZONE_GROUP_FIGURES], got[ZONE_GROUP_FIGURES];
            zone_group_figures(&cpu.rows.items[i], want);
            zone_group_figures(&gpu.rows.items[i], got);
            ck_assert_mem_eq(got, want, sizeof want);
        }

        CallTree trees[2];
        FoundZones found[2];
        for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
            TreeOptions options = {
                .name = "zone 2", .max_nodes = 20, .max_depth = 4, .gpu = on_gpu};
            ZoneSearch search = {"zone 1", .order = FIND_MOST_SELF, .most = 20,
                                 tree_track_kind(&options)};
            assert_ok(call_tree_build(&scope, &options, &trees[on_gpu]) &&
                          zones_find(&scope, &search, &found[on_gpu]),
                      scope.error);
        }
        ck_assert(trees[1].nodes.count == 20 && found[1].zones.count == 20);
        for (size_t i = 0; i < 20; i++) {
            ck_assert_int_eq(trees[1].nodes.items[i].total, trees[0].nodes.items[i].total);
            ck_assert_uint_eq(found[1].zones.items[i].row, found[0].zones.items[i].row);
        }
    }
}

/* Out of order, one with no launch or site, and one that the GPU never timed. */
static Scope untidy_queue(void)
{
    Model *model = model_new();
    Builder *builder = model->builder;
    int64_t pass = model_site(model, "pass", 1), draw = model_site(model, "draw", 2);
    Table *zones = add_queue(builder);
    builder_add_row(builder, zones, 10, 50, 1000, 1100, pass, 0);
    builder_add_row(builder, zones, 20, 30, 1010, 1012, draw, 1);
    builder_add_row(builder, zones, 22, 28, 1011, 1012, draw, 2);
    builder_add_row(builder, zones, 40, 45, ABSENT, ABSENT, draw, 1);
    builder_add_row(builder, zones, 500, ABSENT, 500, 600, ABSENT, 0, ABSENT);
    return model_finish(model);
}

START_TEST(a_range_goes_by_the_start_on_the_gpu)
{
    Scope scope = untidy_queue();
    Grouping by = {{BY_NAME}, 1};
    ZoneGroups groups = grouped(&scope, TABLE_GPU_ZONES, by);
    ck_assert(groups.all.count == 4 && groups.all.open_count == 1 && groups.all.self_ns == 200);
    ck_assert_str_eq(zone_key_name(&groups.keys, groups.rows.items[0].code), UNKNOWN_NAME);
    scope.filter.range = (TimeRange){INT64_MIN, 1005};
    groups = grouped(&scope, TABLE_GPU_ZONES, by);
    ck_assert(groups.all.count == 2 && groups.all.open_count == 0 && groups.all.self_ns == 198);
    scope.filter.threads = (const bool[]){true};
    ck_assert_int_eq(grouped(&scope, TABLE_GPU_ZONES, by).all.count, 1);
}

START_TEST(an_id_leads_back_to_its_zone)
{
    Scope scope = untidy_queue();
    Track queue = track_at(scope.trace, TABLE_GPU_ZONES, 0), found;
    uint64_t row;
    ck_assert(track_locate(scope.trace, track_zone_id(&queue, 3), &found, &row));
    ck_assert(found.is_gpu && row == 3);
    ck_assert(!track_locate(scope.trace, track_zone_id(&queue, 5), &found, &row));
    ck_assert(!track_locate(scope.trace, INT64_MIN, &found, &row));
}

START_TEST(the_timeline_puts_a_queue_in_order)
{
    Track queue = track_at(untidy_queue().trace, TABLE_GPU_ZONES, 0);
    TimelineSummary summary;
    ck_assert(timeline_summary_build(test_budget, &queue, &(Filter){{550, 2000}}, 50, 9, &summary));
    const Piece want[] = {{500, 100, 4, 1, 0}, {1000, 100, 0, 1, 0}, {1010, 2, 1, 2, 1}};
    ck_assert_uint_eq(summary.pieces.count, COUNT_OF(want));
    for (size_t i = 0; i < COUNT_OF(want); i++) {
        Piece got = summary.pieces.items[i];
        ck_assert(got.ts == want[i].ts && got.dur == want[i].dur && got.row == want[i].row &&
                  got.count == want[i].count && got.depth == want[i].depth);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_queue_gives_what_a_thread_with_the_same_zones_does, 0, 2);
    tcase_add_test(tests, a_range_goes_by_the_start_on_the_gpu);
    tcase_add_test(tests, an_id_leads_back_to_its_zone);
    tcase_add_test(tests, the_timeline_puts_a_queue_in_order);
}
