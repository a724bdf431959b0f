#include "analysis/zones/search.h"
#include "analysis/zones/stats.h"
#include "store/view.h"
#include "support/zone_model.h"

#include <math.h>

enum { LOCATIONS = 6 };

static int compare_times(const void *left, const void *right)
{
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

static bool is_reentrant(const Model *model, const ModelZone *zone)
{
    for (int64_t i = zone->parent; i >= 0; i = model->zones.items[i].parent)
        if (model->zones.items[i].site == zone->site)
            return true;
    return false;
}

static void check_row(const Model *model, const Scope *scope, const ZoneRow *row)
{
    SiteStats want = {0};
    int64_t *durs = mem_zeroed(test_budget, model->zones.count, sizeof *durs);
    for (size_t i = 0; i < model->zones.count; i++) {
        const ModelZone *zone = &model->zones.items[i];
        if (zone->site % LOCATIONS != row->site || !model_in_scope(zone, scope))
            continue;
        want.open_count += zone->dur == ABSENT;
        if (zone->dur == ABSENT)
            continue;
        durs[want.count++] = zone->dur;
        want.total_ns += zone->dur;
        want.self_ns += zone->self;
        want.non_reentrant_count += !is_reentrant(model, zone);
        want.non_reentrant_ns += is_reentrant(model, zone) ? 0 : zone->dur;
    }
    qsort(durs, (size_t)want.count, sizeof *durs, compare_times);
    want.min_ns = durs[0];
    want.max_ns = durs[want.count - 1];
    ck_assert(memcmp(&row->stats, &want, offsetof(SiteStats, histogram)) == 0);
    const int64_t percents[] = {50, 90, 99}, got[] = {row->p50_ns, row->p90_ns, row->p99_ns};
    for (size_t i = 0; i < COUNT_OF(got); i++) {
        int64_t rank = (want.count * percents[i] + 99) / 100;
        double exact = (double)durs[rank - 1];
        ck_assert_double_le(fabs((double)got[i] - exact), exact * PERCENTILE_ERROR);
    }
}

/* The second size is split over cores. */
static const size_t sizes[] = {5000, 700000};

START_TEST(statistics_match_the_model)
{
    Model *model = model_random(sizes[_i], LOCATIONS, 9);
    Scope whole = model_finish(model);
    for (int round = 0; round < 3; round++) {
        Scope scope = round ? model_random_scope(model, whole) : whole;
        ZoneRows rows;
        assert_ok(zone_rows(&scope, TABLE_ZONES, NULL, &rows), scope.error);
        ck_assert_uint_eq(rows.count, LOCATIONS);
        zone_rows_sort(scope.trace, &rows, SORT_TOTAL);
        for (size_t i = 0; i < rows.count; i++) {
            check_row(model, &scope, &rows.items[i]);
            ck_assert(i == 0 || rows.items[i - 1].stats.total_ns >= rows.items[i].stats.total_ns);
        }
    }
}

START_TEST(a_window_counts_only_what_it_holds)
{
    Model *model = model_new();
    uint32_t site = model_site(model, "tick", 1);
    for (int i = 0; i < 5000; i++)
        model_zone(model, site, 10);
    builder_drop_before(model->builder, 30000);
    Scope scope = model_finish(model);
    ZoneRows rows;
    assert_ok(zone_rows(&scope, TABLE_ZONES, NULL, &rows), scope.error);
    ck_assert_int_lt(rows.items[0].stats.count, 5000);
    ck_assert_int_eq(rows.items[0].stats.count, trace_count(scope.trace, TABLE_ZONES));
}

START_TEST(a_group_has_one_row_for_each_location)
{
    Model *model = model_new();
    model_zone(model, model_site(model, "work", 1), 10);
    model_zone(model, model_site(model, "work", 2), 7);
    Scope scope = model_finish(model);
    ViewMember members[] = {{model->trace, -500}, {model->trace, 0}, {model->trace, 500}};
    scope.trace = release_with_test(view_join(test_budget, members, 3));
    ZoneRows rows;
    assert_ok(zone_rows(&scope, TABLE_ZONES, NULL, &rows), scope.error);
    ck_assert(rows.count == 2 && rows.items[0].stats.total_ns == 30);
    scope.filter.processes = (const bool[]){true, false, true};
    scope.filter.range.to = 0;
    assert_ok(zone_rows(&scope, TABLE_ZONES, NULL, &rows), scope.error);
    ck_assert(rows.count == 2 && rows.items[1].stats.total_ns == 7);
}

START_TEST(gpu_zones_nest)
{
    Model *model = model_new();
    Builder *builder = model->builder;
    int64_t pass = model_site(model, "pass", 1), draw = model_site(model, "draw", 2);
    builder_add_gpu_context(builder, (GpuContext){0});
    builder_add_gpu_track(builder, (GpuTrack){0});
    Table *zones = builder_table(builder, builder->trace->gpu_tracks.items[0].zones);
    builder_add_row(builder, zones, 10, 50, 1000, 1100, pass, 0);
    builder_add_row(builder, zones, 20, 30, 1010, 1040, pass, 1);
    builder_add_row(builder, zones, 22, 28, 1020, 1025, draw, 2);
    builder_add_row(builder, zones, 40, 45, 1050, ABSENT, draw, 1);
    Scope scope = model_finish(model);
    ZoneRows rows;
    assert_ok(zone_rows(&scope, TABLE_GPU_ZONES, NULL, &rows), scope.error);
    ck_assert_mem_eq(&rows.items[0].stats, (&(SiteStats){2, 0, 130, 95, 1, 100, 30, 100}),
                     offsetof(SiteStats, histogram));
    ck_assert(rows.items[1].stats.count == 1 && rows.items[1].stats.open_count == 1);
    scope.filter.range = (TimeRange){20, 21};
    assert_ok(zone_rows(&scope, TABLE_GPU_ZONES, NULL, &rows), scope.error);
    ck_assert_uint_eq(rows.count, 1);
    ck_assert_mem_eq(&rows.items[0].stats, (&(SiteStats){1, 0, 30, 25, 0, 0, 30, 30}),
                     offsetof(SiteStats, histogram));
}

static int64_t count_named(const Scope *scope, const char *name, const char *text)
{
    FoundZones found;
    ZoneSearch search = {.name = name, .text = text, .most = 1};
    return zones_find(scope, &search, &found) ? (int64_t)found.matches : -1;
}

START_TEST(names_match_exactly_or_else_in_part)
{
    Model *model = model_new();
    model_site(model, "loa", 9); /* has no zones */
    model_zone(model, model_site(model, "load", 1), 1);
    model_zone(model, model_site(model, "Load level", 2), 1);
    model_begin(model, model_site(model, "script", 3));
    zone_writer_set_name(builder_zone_writer(model->builder, 0), "unload.lua", 10);
    zone_writer_add_text(builder_zone_writer(model->builder, 0), "Level 7", 7);
    Scope scope = model_finish(model);
    ck_assert_int_eq(count_named(&scope, "load", NULL), 1);
    ck_assert_int_eq(count_named(&scope, "loa", NULL), 3);
    ck_assert_int_eq(count_named(&scope, "unload.lua", NULL), 1);
    ck_assert_int_eq(count_named(&scope, NULL, "level"), 1);
    ck_assert_int_eq(count_named(&scope, "load", "level"), 0);
    ck_assert_int_eq(count_named(&scope, "scirpt", NULL), -1);
    ck_assert_ptr_nonnull(strstr(scope.error->message, "Did you mean \"script\""));
}

START_TEST(the_search_matches_the_model)
{
    Model *model = model_random(sizes[_i], LOCATIONS, 9);
    Scope scope = model_random_scope(model, model_finish(model));
    int64_t *ranks = mem_zeroed(test_budget, model->zones.count, sizeof *ranks);
    for (FindOrder order = FIND_SLOWEST; order <= FIND_LAST; order++) {
        size_t count = 0;
        for (size_t i = 0; i < model->zones.count; i++) {
            const ModelZone *zone = &model->zones.items[i];
            if (zone->site % LOCATIONS == 1 && zone->dur >= 5 && model_in_scope(zone, &scope))
                ranks[count++] = (int64_t[]){zone->dur, zone->self, -zone->ts, zone->ts}[order];
        }
        qsort(ranks, count, sizeof *ranks, compare_times);
        FoundZones found;
        assert_ok(zones_find(&scope, &(ZoneSearch){"zone 1", NULL, 5, order, 30}, &found),
                  scope.error);
        ck_assert(found.matches == count && found.zones.count == 30);
        for (size_t i = 0; i < 30; i++)
            ck_assert_int_eq(found.zones.items[i].rank, ranks[count - 1 - i]);
    }
}

START_TEST(children_are_summed_by_location)
{
    Model *model = model_new();
    uint32_t a = model_site(model, "a", 1), b = model_site(model, "b", 2);
    model_begin(model, a);
    for (int i = 0; i < 2000; i++) {
        model_begin(model, b);
        model_zone(model, a, i == 1500 ? 9 : 1);
        model_end(model);
    }
    model_zone(model, a, 5);
    model_end(model);
    model_zone(model, b, 1000000);
    Scope scope = model_finish(model);
    ChildGroups groups;
    assert_ok(zone_children(&scope, 0, 0, &groups), scope.error);
    ck_assert(groups.count == 2 && groups.items[1].total_ns == 5);
    ChildGroup most = groups.items[0];
    ck_assert(most.site == b && most.count == 2000 && most.total_ns == 2008 && most.max_ns == 9);
    ck_assert_uint_eq(most.slowest_row, 3001);
}

START_TEST(a_scan_can_be_cancelled)
{
    Scope scope = model_finish(model_random(100, LOCATIONS, 3));
    scope.progress = &(Progress){.cancelled = true};
    ck_assert_int_eq(count_named(&scope, NULL, NULL), -1);
    ck_assert_int_eq(scope.error->code, ERROR_CANCELLED);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, statistics_match_the_model, 0, COUNT_OF(sizes));
    tcase_add_test(tests, a_window_counts_only_what_it_holds);
    tcase_add_test(tests, a_group_has_one_row_for_each_location);
    tcase_add_test(tests, gpu_zones_nest);
    tcase_add_test(tests, names_match_exactly_or_else_in_part);
    tcase_add_loop_test(tests, the_search_matches_the_model, 0, COUNT_OF(sizes));
    tcase_add_test(tests, children_are_summed_by_location);
    tcase_add_test(tests, a_scan_can_be_cancelled);
}
