#include "store/view.h"
#include "store/zone_run.h"
#include "store/zones.h"
#include "support/support.h"

#include <stdio.h>

enum { ROWS = 5000, ZONES = 6000, SITES = 300 };

static int64_t random_value(int column)
{
    if (column != 0 && random_below(9) == 0)
        return ABSENT;
    return (int64_t)(random_next() >> (column == ALLOC_ADDRESS ? 0 : 64 - 7 * (column + 1)));
}

static void assert_table_equals(const Table *table, int64_t model[][4], uint64_t end)
{
    ck_assert_uint_eq(table->end, end);
    int64_t values[CHUNK_ROWS];
    uint64_t wrong = 0;
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); scan_next(&scan, &span);) {
        for (int column = 0; column < 4; column++) {
            table_read(table, span, column, values);
            for (size_t i = 0; i < span.count; i++)
                wrong += values[i] != model[span.first + i][column] ||
                         table_get(table, span.first + i, column) != values[i];
        }
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(a_table_agrees_with_an_array_and_its_snapshots_hold_still)
{
    static int64_t model[ROWS][4], earlier[ROWS][4];
    random_seed((uint64_t)_i);
    Table *table = table_new(test_budget, TABLE_ALLOCATIONS), *snapshot = NULL;
    uint64_t snapshot_end = 1 + random_below(ROWS - 1);
    for (uint64_t row = 0; row < ROWS; row++) {
        int64_t values[TABLE_MAX_COLUMNS] = {0};
        for (int column = 0; column < 4; column++)
            values[column] = model[row][column] = random_value(column);
        table_append(test_budget, table, values);
        uint64_t changed = random_below(row + 1);
        int column = 1 + (int)random_below(3);
        model[changed][column] = random_value(column);
        table_set(test_budget, table, changed, column, model[changed][column]);
        if (random_below(1500) == 0)
            ck_assert(table_seal(test_budget, table));
        if (row + 1 == snapshot_end) {
            snapshot = table_share(test_budget, table, test_budget);
            memcpy(earlier, model, sizeof model);
        }
    }
    ck_assert(table_seal(test_budget, table) && snapshot);
    assert_table_equals(table, model, ROWS);
    table_free(table);
    assert_table_equals(snapshot, earlier, snapshot_end);
    table_free(snapshot);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}
END_TEST

START_TEST(values_of_every_width_come_back)
{
    static int64_t model[ROWS][4];
    random_seed((uint64_t)_i);
    Table *table = table_new(test_budget, TABLE_LOCK_EVENTS);
    uint64_t mask = UINT64_MAX >> (64 - _i), base = random_next();
    for (int64_t row = 0; row < CHUNK_ROWS + _i; row++) {
        int64_t value = (int64_t)(random_next() & mask);
        memcpy(model[row], (int64_t[]){row, value, (int64_t)base + value, row % 9 ? value : ABSENT},
               sizeof model[row]);
        table_append(test_budget, table, model[row]);
    }
    ck_assert(table_seal(test_budget, table));
    assert_table_equals(table, model, CHUNK_ROWS + (uint64_t)_i);
    table_free(table);
}
END_TEST

START_TEST(a_scan_visits_exactly_its_range)
{
    static int64_t times[ROWS];
    bool sorted = _i == 0;
    Table *table = table_new(test_budget, TABLE_SAMPLES);
    for (int64_t row = 0; row < ROWS; row++) {
        times[row] = row / 3 + (sorted ? 0 : (int64_t)random_below(400));
        table_append(test_budget, table, (int64_t[]){times[row], 0});
    }
    ck_assert(table_seal(test_budget, table) && table->sorted == sorted);
    for (int trial = 0; trial < 200; trial++) {
        TimeRange range = {(int64_t)random_below(2300) - 100};
        range.to = range.from + (int64_t)random_below(trial % 2 ? 5 : 1500);
        uint64_t expected = 0, visited = 0;
        for (uint64_t row = 0; row < ROWS; row++)
            expected += times[row] >= range.from && times[row] < range.to ? row * row + 1 : 0;
        Span span;
        for (Scan scan = table_scan(table, range); scan_next(&scan, &span);)
            for (uint64_t row = span.first; row < span.first + span.count; row++)
                visited += row * row + 1;
        ck_assert_uint_eq(visited, expected);
    }
}
END_TEST

typedef struct {
    int64_t ts, dur, self;
    uint64_t parent;
    uint32_t site;
    bool reentrant;
} ModelZone;

static ModelZone zones[ZONES];

static Builder *start_builder(const char *program)
{
    Builder *builder = builder_new(test_budget);
    if (!builder)
        return NULL;
    builder_add_process(builder,
                        (Process){.program = builder_name(builder, program, strlen(program))});
    for (int i = 0; i < SITES && !builder->failed; i++) {
        char name[32];
        int size = snprintf(name, sizeof name, "%s %d", program, i);
        builder_add_site(builder, (Site){.name = builder_name(builder, name, (size_t)size)});
    }
    if (!builder->failed)
        builder_thread(builder, 0, 7);
    return builder;
}

/* As decoders do: in a run, unless that declines. */
static bool begin_zone(ZoneWriter *writer, int64_t ts, uint32_t site)
{
    ZoneRun run;
    if (!zone_run_start(&run, writer, writer->reach) || !zone_run_begin(&run, ts, site, 0))
        return zone_writer_begin(writer, ts, site, 0);
    zone_run_finish(&run, ts);
    return true;
}

static void end_zone(ZoneWriter *writer, int64_t ts)
{
    ZoneRun run;
    if (zone_run_start(&run, writer, writer->reach) && zone_run_end(&run, ts))
        zone_run_finish(&run, ts);
    else
        zone_writer_end(writer, ts);
}

/* Writes random zones, each tenth with its row number as text, and notes them in `zones`. */
static void write_zones(Builder *builder)
{
    ZoneWriter *writer = builder->failed ? NULL : builder_zone_writer(builder, 0);
    uint64_t open = NO_ROW;
    int64_t now = 0;
    for (uint64_t row = 0; row < ZONES && writer && !builder->failed;) {
        now += (int64_t)random_below(random_below(50) ? 100 : 100000);
        if (open != NO_ROW && random_below(100) < 49) {
            end_zone(writer, now);
            zones[open].dur = now - zones[open].ts;
            zones[open].self += zones[open].dur;
            if (zones[open].parent != NO_ROW)
                zones[zones[open].parent].self -= zones[open].dur;
            open = zones[open].parent;
            continue;
        }
        zones[row] = (ModelZone){now, ABSENT, 0, open, (uint32_t)random_below(SITES)};
        for (uint64_t above = open; above != NO_ROW; above = zones[above].parent)
            zones[row].reentrant |= zones[above].site == zones[row].site;
        char text[24];
        if (begin_zone(writer, now, zones[row].site) && row % 10 == 0 &&
            zone_writer_add_text(writer, "row", 3))
            zone_writer_add_text(writer, text, (size_t)snprintf(text, sizeof text, "%d", (int)row));
        open = row++;
        if (row % 2500 == 0)
            trace_release(builder_snapshot(builder, test_budget));
    }
    if (builder->trace->processes.count)
        builder->trace->processes.items[0].last_time = now;
}

static void assert_zones_match(const Trace *trace, size_t thread, const char *program,
                               int64_t offset)
{
    const Table *table = trace_thread_table(trace, thread, TABLE_ZONES);
    ck_assert_uint_eq(table->end, ZONES);
    uint64_t wrong = 0;
    for (uint64_t row = table->first; row < table->end; row++) {
        const ModelZone *zone = &zones[row];
        char name[32], text[32];
        snprintf(name, sizeof name, "%s %u", program, zone->site);
        snprintf(text, sizeof text, "row\n%d", (int)row);
        ZoneExtra extra = zone_extra(trace, thread, table_get(table, row, ZONE_EXTRA));
        wrong += table_get(table, row, ZONE_TS) != zone->ts + offset ||
                 table_get(table, row, ZONE_DUR) != zone->dur ||
                 table_get(table, row, ZONE_SELF) != (zone->dur == ABSENT ? ABSENT : zone->self) ||
                 table_get(table, row, ZONE_REENTRANT) != zone->reentrant ||
                 zone_parent(table, row) != (zone->parent < table->first ? NO_ROW : zone->parent) ||
                 strcmp(trace_site_name(trace, table_get(table, row, ZONE_SITE)), name) != 0 ||
                 strcmp(trace_name(trace, extra.text), row % 10 ? UNKNOWN_NAME : text) != 0;
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(zones_and_their_statistics_agree_with_a_naive_model)
{
    random_seed((uint64_t)_i);
    Builder *builder = start_builder("one");
    write_zones(builder);
    Trace *snapshot = builder_snapshot(builder, test_budget), *trace = builder_finish(builder);
    builder_free(builder);
    assert_zones_match(trace, 0, "one", 0);
    trace_release(trace);
    assert_zones_match(snapshot, 0, "one", 0);

    for (uint32_t site = 0; site < SITES; site++) {
        SiteStats expected = {0};
        for (const ModelZone *zone = zones; zone < zones + ZONES; zone++) {
            bool counts = zone->site == site && zone->dur != ABSENT;
            expected.open_count += zone->site == site && !counts;
            expected.count += counts;
            expected.self_ns += counts ? zone->self : 0;
            expected.non_reentrant_ns += counts && !zone->reentrant ? zone->dur : 0;
        }
        const SiteStats *got = &trace_stats(snapshot)->sites.items[site];
        ck_assert(got->count == expected.count && got->open_count == expected.open_count &&
                  got->self_ns == expected.self_ns &&
                  got->non_reentrant_ns == expected.non_reentrant_ns);
    }
    trace_release(snapshot);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}
END_TEST

/* Long stretches at one depth put parents many chunks back, and in a window out of reach. */
START_TEST(parents_are_found_far_back)
{
    enum { MANY = 60 * CHUNK_ROWS, DEEPEST = 6 };
    static uint64_t parents[MANY];
    uint64_t latest[DEEPEST + 1] = {0}, wrong = 0;
    random_seed((uint64_t)_i);
    Table *table = table_new(test_budget, TABLE_ZONES);
    for (int64_t row = 0, depth = 0; row < MANY; row++) {
        if (row > 0 && random_below(1500) == 0)
            depth = depth < DEEPEST && random_below(3) ? depth + 1
                                                       : (int64_t)random_below((uint64_t)depth + 1);
        latest[depth] = (uint64_t)row;
        parents[row] = depth ? latest[depth - 1] : NO_ROW;
        table_append(test_budget, table, (int64_t[ZONE_COLUMNS]){row, [ZONE_DEPTH] = depth});
        if (_i % 2 && row == MANY / 2)
            table_drop_before(table, MANY / 3);
    }
    ck_assert(table_seal(test_budget, table));
    for (uint64_t row = table->first; row < MANY; row += 7)
        wrong += zone_parent(table, row) != (parents[row] < table->first ? NO_ROW : parents[row]);
    ck_assert_uint_eq(wrong, 0);
    table_free(table);
}
END_TEST

START_TEST(percentiles_keep_their_error_bound)
{
    ZoneStats halves = {0}, whole = {0};
    ck_assert(vec_extend(test_budget, &halves.sites, 2) &&
              vec_extend(test_budget, &whole.sites, 1));
    for (int64_t i = 1; i <= 1000; i++)
        zone_stats_add(test_budget, &halves, (size_t)i % 2, i * i * i, 0, false);
    ck_assert(zone_stats_merge(test_budget, &whole, 0, &halves, 0) &&
              zone_stats_merge(test_budget, &whole, 0, &halves, 1));
    for (int64_t i = 1; i <= 1000; i++) {
        int64_t exact = i * i * i, got = zone_stats_percentile(&whole, 0, (double)i / 1000);
        ck_assert_double_le((double)llabs(got - exact), (double)exact * PERCENTILE_ERROR);
    }
}
END_TEST

START_TEST(short_percentiles_are_exact_and_the_longest_have_a_place)
{
    ZoneStats stats = {0};
    ck_assert(vec_extend(test_budget, &stats.sites, 1));
    for (int64_t i = 0; i < 128; i++)
        ck_assert(
            zone_stats_add(test_budget, &stats, 0, i < 64 ? i : 2 * TIME_LIMIT - i, 0, false));
    for (int64_t i = 0; i < 64; i++)
        ck_assert_int_eq(zone_stats_percentile(&stats, 0, (double)(i + 1) / 128), i);
    ck_assert_double_eq_tol((double)zone_stats_percentile(&stats, 0, 0.75) / (double)TIME_LIMIT, 2,
                            2 * PERCENTILE_ERROR);
}
END_TEST

START_TEST(a_view_shifts_times_and_renumbers_things)
{
    Trace *traces[2];
    for (int i = 0; i < 2; i++) {
        random_seed(5);
        Builder *builder = start_builder(i ? "second" : "first");
        write_zones(builder);
        traces[i] = builder_finish(builder);
        builder_free(builder);
    }
    Trace *inner = view_join(test_budget, (ViewMember[]){{traces[0], 0}, {traces[1], -500}}, 2);
    Trace *outer = view_join(test_budget, (ViewMember[]){{traces[1], 9}, {inner, 30}}, 2);
    trace_release(traces[0]), trace_release(traces[1]), trace_release(inner);
    assert_zones_match(outer, 0, "second", 9);
    assert_zones_match(outer, 1, "first", 30);
    assert_zones_match(outer, 2, "second", -470);
    ck_assert_str_eq(trace_name(outer, outer->processes.items[1].program), "first");
    size_t thread;
    uint64_t row;
    ck_assert(zone_locate(outer, zone_id(outer, 2, 77), &thread, &row) && thread == 2 && row == 77);
    ck_assert(!zone_locate(outer, zone_id(outer, 2, ZONES), &thread, &row));
    trace_release(outer);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}
END_TEST

START_TEST(a_window_keeps_recent_zones_whole)
{
    Builder *builder = start_builder("one");
    write_zones(builder);
    size_t before = budget_used(test_budget);
    builder_drop_before(builder, zones[4001].ts);
    ck_assert_uint_lt(budget_used(test_budget), before);
    Trace *trace = builder_finish(builder);
    builder_free(builder);
    ck_assert_int_eq(zones[trace_thread_table(trace, 0, TABLE_ZONES)->first].ts, zones[4001].ts);
    assert_zones_match(trace, 0, "one", 0);
    trace_release(trace);
}
END_TEST

START_TEST(any_allocation_may_fail)
{
    for (uint64_t nth = 1, left = 0; left == 0; nth++) {
        random_seed(3);
        budget_fail_nth(nth);
        Builder *builder = start_builder("one");
        if (builder) {
            write_zones(builder);
            trace_release(builder_snapshot(builder, test_budget));
        }
        left = budget_fail_nth(0);
        Trace *trace = builder ? builder_finish(builder) : NULL;
        int64_t counted = 0;
        for (size_t i = 0; trace && i < trace->sites.count; i++)
            counted += trace_stats(trace)->sites.items[i].count +
                       trace_stats(trace)->sites.items[i].open_count;
        ck_assert(!builder || (trace && (uint64_t)counted == trace_count(trace, TABLE_ZONES)));
        builder_free(builder);
        trace_release(trace);
        ck_assert_uint_eq(budget_used(test_budget), 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_table_agrees_with_an_array_and_its_snapshots_hold_still, 0, 8);
    tcase_add_loop_test(tests, values_of_every_width_come_back, 1, 65);
    tcase_add_loop_test(tests, a_scan_visits_exactly_its_range, 0, 2);
    tcase_add_loop_test(tests, zones_and_their_statistics_agree_with_a_naive_model, 0, 4);
    tcase_add_loop_test(tests, parents_are_found_far_back, 0, 6);
    tcase_add_test(tests, percentiles_keep_their_error_bound);
    tcase_add_test(tests, short_percentiles_are_exact_and_the_longest_have_a_place);
    tcase_add_test(tests, a_view_shifts_times_and_renumbers_things);
    tcase_add_test(tests, a_window_keeps_recent_zones_whole);
    tcase_add_test(tests, any_allocation_may_fail);
}
