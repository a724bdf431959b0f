/* Grouping by every key, against sums over a plain list of the zones. */
#include "analysis/zones/groups.h"
#include "analysis/zones/texts.h"
#include "store/view.h"
#include "support/zone_model.h"

#include <math.h>
#include <stdio.h>

enum { LOCATIONS = 6 };

static ZoneGroups grouped(const Scope *scope, GroupQuery query, const char *keys)
{
    ZoneGroups groups;
    query.most = query.most ? query.most : SIZE_MAX;
    query.with_percentiles = true;
    assert_ok(grouping_parse(&query.by, keys, scope->error) && zone_groups(scope, &query, &groups),
              scope->error);
    return groups;
}

/* The groups in order of their keys, as in "parent/name:text@frame=count". */
static const char *described(const Scope *scope, const char *keys, const char *name)
{
    ZonePick pick;
    if (name)
        assert_ok(zone_pick_open(scope, TABLE_ZONES, name, &pick), scope->error);
    ZoneGroups groups = grouped(scope, (GroupQuery){.pick = name ? &pick : NULL, SORT_KEYS}, keys);
    Buffer out = {.budget = test_budget};
    for (size_t i = 0; i < groups.rows.count; i++) {
        uint64_t code = groups.rows.items[i].code;
        const char *parent = zone_key_parent(&groups.keys, code),
                   *own = zone_key_name(&groups.keys, code);
        const char *text = zone_key_label(&groups.keys, code, BY_TEXT)->name;
        int64_t frame = zone_key_value(&groups.keys, code, BY_FRAME);
        buffer_printf(&out, "%s%s%s%s%s%s", i ? " " : "", parent ? parent : "", parent ? "/" : "",
                      own ? own : "", text ? ":" : "", text ? text : "");
        if (frame != ABSENT)
            buffer_printf(&out, "@%d", (int)frame);
        buffer_printf(&out, "=%d", (int)groups.rows.items[i].stats.count);
    }
    return buffer_text(&out);
}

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

static int64_t model_key(const Model *model, const ModelZone *zone, ZoneKey key, int64_t bucket_ns)
{
    if (key == BY_PARENT)
        return zone->parent < 0 ? ABSENT
                                : (int64_t)model->zones.items[zone->parent].site % LOCATIONS;
    return key == BY_THREAD ? (int64_t)zone->thread
           : key == BY_TIME ? zone->ts - zone->ts % bucket_ns
                            : zone->site % LOCATIONS;
}

static void check_row(const Model *model, const Scope *scope, const ZoneKeys *keys,
                      const ZoneGroup *row)
{
    int64_t values[ZONE_KEY_COUNT];
    for (size_t k = 0; k < keys->by.count; k++) {
        ZoneKey key = keys->by.keys[k];
        values[k] = key == BY_THREAD || key == BY_TIME ? zone_key_value(keys, row->code, key)
                                                       : zone_key_label(keys, row->code, key)->site;
    }
    SiteStats want = {0};
    int64_t *durs = mem_zeroed(test_budget, model->zones.count, sizeof *durs);
    for (size_t i = 0; i < model->zones.count; i++) {
        const ModelZone *zone = &model->zones.items[i];
        bool belongs = model_in_scope(zone, scope);
        for (size_t k = 0; belongs && k < keys->by.count; k++)
            belongs = model_key(model, zone, keys->by.keys[k], keys->by.bucket_ns) == values[k];
        want.open_count += belongs && zone->dur == ABSENT;
        if (!belongs || zone->dur == ABSENT)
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
    mem_free(durs);
}

/* The second size is split over cores, and has too many groups by time for their histograms. */
static const size_t sizes[] = {5000, 700000};

START_TEST(statistics_match_the_model)
{
    static const char *const key_lists[] = {"site",        "name", "parent,name",
                                            "thread,site", "time", "name,time,parent"};
    Model *model = model_random(sizes[_i], LOCATIONS, 9);
    Scope whole = model_finish(model);
    for (size_t round = 0; round < 2 * COUNT_OF(key_lists); round++) {
        Scope scope = round % 2 ? model_random_scope(model, whole) : whole;
        GroupQuery query = {.by.bucket_ns = 20000, .sort = SORT_TOTAL, .most = 4};
        ZoneGroups first = grouped(&scope, query, key_lists[round / 2]);
        query.most = SIZE_MAX;
        ZoneGroups all = grouped(&scope, query, key_lists[round / 2]);
        ck_assert(first.rows.count == 4 && first.group_count == all.rows.count);
        for (size_t i = 0; i < first.rows.count; i++) {
            check_row(model, &scope, &first.keys, &first.rows.items[i]);
            ck_assert_uint_eq(first.rows.items[i].code, all.rows.items[i].code);
        }
        int64_t left = 0;
        for (size_t i = 0; i < model->zones.count; i++)
            left += model_in_scope(&model->zones.items[i], &scope);
        for (const ZoneGroup *row = all.rows.items; row < all.rows.items + all.rows.count; row++) {
            left -= row->stats.count + row->stats.open_count;
            if (row > all.rows.items && row[-1].stats.total_ns < row->stats.total_ns)
                ck_abort_msg("out of order");
        }
        ck_assert_int_eq(left, 0);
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
    ZoneGroups groups = grouped(&scope, (GroupQuery){0}, "site");
    ck_assert_int_lt(groups.all.count, 5000);
    ck_assert_int_eq(groups.all.count, trace_count(scope.trace, TABLE_ZONES));
}

START_TEST(a_group_has_one_row_for_each_location)
{
    Model *model = model_new();
    model_zone(model, model_site(model, "work", 1), 10);
    model_zone(model, model_site(model, "work", 2), 7);
    Scope scope = model_finish(model);
    ViewMember members[] = {{model->trace, -500}, {model->trace, 0}, {model->trace, 500}};
    scope.trace = release_with_test(view_join(test_budget, members, 3));
    ck_assert_str_eq(described(&scope, "site", NULL), "work=3 work=3");
    ck_assert_str_eq(described(&scope, "name,process", NULL), "work=2 work=2 work=2");
    ZoneGroups times =
        grouped(&scope, (GroupQuery){.by.bucket_ns = 300, .sort = SORT_KEYS}, "time");
    ck_assert_int_eq(zone_key_value(&times.keys, times.rows.items[0].code, BY_TIME), -600);
    scope.filter.processes = (const bool[]){true, false, true};
    scope.filter.range.to = 0;
    ck_assert_str_eq(described(&scope, "site", NULL), "work=1 work=1");
}

START_TEST(fields_and_numbers_fold_out_of_names)
{
    static const char *const cases[][2] = {
        {"load{id=7}", "load"},
        {"load {id=7 path={a}}", "load"},
        {"ProfilerStep#6", "ProfilerStep"},
        {"pass #12", "pass"},
        {"run#step=3,on=1#", "run"},
        {"job#2{id=1}", "job"},
        {"f()::{lambda()#1}", "f()::{lambda()#1}"},
        {"Optimizer.step#Adam.step", "Optimizer.step#Adam.step"},
        {"conv2", "conv2"},
        {"C#", "C#"},
        {"#7", "#7"},
        {"{id=7}", "{id=7}"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(name_folded_size(cases[i][0]) == strlen(cases[i][1]), "%s", cases[i][0]);
}

static void begin_noted(Model *model, uint32_t site, const char *name, const char *text)
{
    ZoneWriter *writer = builder_zone_writer(model->builder, model->thread);
    model_begin(model, site);
    ck_assert(!name || zone_writer_set_name(writer, name, strlen(name)));
    ck_assert(!text || zone_writer_add_text(writer, text, strlen(text)));
}

START_TEST(very_many_numbered_names_are_one)
{
    Model *model = model_new();
    uint32_t site = model_site(model, "serve", 1);
    for (int i = 0; i < FEWEST_NUMBERED_NAMES + 2; i++) {
        char name[32];
        snprintf(name, sizeof name, i < 2 ? "layer %d" : "GET /v2/users/%d", i);
        begin_noted(model, site, name, NULL);
        model->now += 1 + (i == 0);
        model_end(model);
    }
    Scope scope = model_finish(model);
    ck_assert_str_eq(described(&scope, "name", NULL), "GET /v#/users/#=100 layer 0=1 layer 1=1");
    ck_assert_str_eq(described(&scope, "name", "GET /v#/users/#"), "GET /v#/users/#=100");
}

START_TEST(names_texts_parents_and_frames_make_groups)
{
    Model *model = model_new();
    uint32_t call = model_site(model, "call", 1), reload = model_site(model, "reload", 2);
    model_zone(model, reload, 5);
    for (int i = 0; i < 2; i++) {
        model_frame(model);
        begin_noted(model, call, i ? "step#1" : "step#0", NULL);
        model_zone(model, model_site(model, i ? "load{id=1}" : "load{id=0}", 3), 5);
        begin_noted(model, call, i ? "load" : NULL, "a.h");
        model_end(model);
        model->now += 5;
        model_end(model);
    }
    Scope scope = model_finish(model);
    ck_assert_str_eq(described(&scope, "site", NULL), "call=4 load{id=0}=1 load{id=1}=1 reload=1");
    ck_assert_str_eq(described(&scope, "name", NULL), "call=1 load=3 reload=1 step=2");
    ck_assert_str_eq(described(&scope, "parent,name", NULL),
                     "reload=1 step=2 step/call=1 step/load=3");
    ck_assert_str_eq(described(&scope, "name,text", "load"), "load=2 load:a.h=1");
    ck_assert_str_eq(described(&scope, "name", "step#1"), "step=1");
    ck_assert_str_eq(described(&scope, "name", "call"), "call=1 load=1 step=2");
    ck_assert_str_eq(described(&scope, "frame", NULL), "=1 @0=3 @1=3");
    ck_assert(!grouping_parse(&(Grouping){0}, "name,nam", scope.error));
}

START_TEST(a_heavy_text_is_found_among_very_many)
{
    Model *model = model_new();
    uint32_t site = model_site(model, "parse", 1);
    for (int i = 0; i < 4 * EXACT_TEXTS; i++) {
        char text[32];
        snprintf(text, sizeof text, "%d.h", i > 2 * EXACT_TEXTS && i % 64 == 0 ? 0 : i + 1);
        begin_noted(model, site, NULL, text);
        model->now += 10;
        model_end(model);
    }
    Scope scope = model_finish(model);
    ZoneGroups groups = grouped(&scope, (GroupQuery){0}, "name");
    HeavyTexts texts;
    assert_ok(zone_heavy_texts(&scope, &groups.keys.labellers[LABEL_NAME],
                               (uint32_t)groups.rows.items[0].code, &texts),
              scope.error);
    ck_assert_str_eq(texts.items[0].text, "0.h");
    ck_assert_int_eq(texts.items[0].self_ns, INT64_C(10) * (2 * EXACT_TEXTS / 64 - 1));
    ck_assert_uint_le(texts.count, EXACT_TEXTS);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, statistics_match_the_model, 0, COUNT_OF(sizes));
    tcase_add_test(tests, a_window_counts_only_what_it_holds);
    tcase_add_test(tests, a_group_has_one_row_for_each_location);
    tcase_add_test(tests, fields_and_numbers_fold_out_of_names);
    tcase_add_test(tests, very_many_numbered_names_are_one);
    tcase_add_test(tests, names_texts_parents_and_frames_make_groups);
    tcase_add_test(tests, a_heavy_text_is_found_among_very_many);
}
