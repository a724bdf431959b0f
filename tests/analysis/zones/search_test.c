#include "analysis/zones/search.h"
#include "support/zone_model.h"

enum { LOCATIONS = 6 };

static int compare_times(const void *left, const void *right)
{
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

/* The second size is split over cores. */
static const size_t sizes[] = {5000, 700000};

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
    Track track = track_at(scope.trace, TABLE_ZONES, 0);
    assert_ok(track_children(&scope, &track, 0, &groups), scope.error);
    ck_assert(groups.count == 2 && groups.items[1].total_ns == 5);
    ChildGroup most = groups.items[0];
    ck_assert(strcmp(most.name, "b") == 0 && most.count == 2000 && most.total_ns == 2008 &&
              most.max_ns == 9);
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
    tcase_add_test(tests, names_match_exactly_or_else_in_part);
    tcase_add_loop_test(tests, the_search_matches_the_model, 0, COUNT_OF(sizes));
    tcase_add_test(tests, children_are_summed_by_location);
    tcase_add_test(tests, a_scan_can_be_cancelled);
}
