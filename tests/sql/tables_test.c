/* Push-down and joins, against SQLite's own answers on a plain copy of a random group. */
#include "export/database_sink.h"
#include "sql/export.h"
#include "sql/group_rewrite.h"
#include "store/view.h"
#include "store/zone_writer.h"
#include "store/zones.h"
#include "support/sql_support.h"

#include <sqlite3.h>
#include <stdio.h>

enum { THREADS = 4, SITES = 12, STACKS = 30, STEPS = 9000 };

static StringId random_name(Builder *builder)
{
    static const char *const names[] = {"update", "Update", "draw", "7", "7.0", "", "größe", NULL};
    const char *name = names[random_below(COUNT_OF(names))];
    return name ? builder_name(builder, name, strlen(name)) : 0;
}

static int64_t below(uint64_t bound)
{
    return (int64_t)random_below(bound);
}

static int64_t sometimes(int64_t value)
{
    return random_below(5) ? value : ABSENT;
}

static void add_things(Builder *builder)
{
    builder_add_process(builder, (Process){.pid = 7, .program = random_name(builder)});
    for (uint64_t i = 0; i < THREADS; i++) {
        int64_t thread = builder_thread(builder, 0, 100 + i);
        builder->trace->threads.items[thread].name = random_name(builder);
    }
    for (uint32_t i = 0; i < SITES; i++)
        builder_add_site(
            builder, (Site){random_name(builder), random_name(builder), random_name(builder), i});
    for (uint32_t i = 0; i < STACKS; i++) {
        StackFrame frames[] = {{random_name(builder), 0, i}, {random_name(builder), 0, 1}};
        builder_add_location(builder, 0, 0x1000 + i);
        if (i % 3)
            builder_resolve_location(builder, i, 0, frames, i % 3);
        uint32_t locations[] = {i, i / 2, i / 3};
        builder_add_callstack(builder, 0, locations, 1 + i % 3);
    }
    builder_add_frame_set(builder, (FrameSet){.continuous = true});
    builder_add_plot(builder, (Plot){.name = random_name(builder)});
    builder_add_pool(builder, (Pool){.is_default = true});
    builder_add_lock(builder, (Lock){.id = 3, .site = 1, .terminate_ts = ABSENT});
    builder_add_gpu_context(builder, (GpuContext){.id = 2});
    builder_add_gpu_track(builder, (GpuTrack){0});
}

static int64_t step_depth(Builder *builder)
{
    const Table *zones = builder_table(builder, builder->trace->gpu_tracks.items->zones);
    return zones->end ? below(2 + (uint64_t)table_peek(zones, zones->end - 1, GPU_DEPTH)) : 0;
}

/* `late` puts some tables out of order. */
static void add_events(Builder *builder, size_t thread, int64_t ts)
{
    const Trace *trace = builder->trace;
    int64_t late = ts - below(300), stack = below(STACKS + 1), who = (int64_t)thread;
    builder_add_row(builder, builder_thread_table(builder, thread, TABLE_SAMPLES), late, stack);
    builder_add_row(builder, builder_thread_table(builder, thread, TABLE_SWITCHES), ts,
                    sometimes(ts + 1), sometimes(below(9)), below(4), [SWITCH_FIBER_HOST] = ABSENT);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES), late,
                    sometimes(who), random_name(builder), 0, stack, 0, below(6));
    builder_add_row(builder, builder_table(builder, trace->frame_sets.items->frames), ts, ABSENT);
    builder_add_row(builder, builder_table(builder, trace->plots.items->points), late,
                    double_to_bits((double)below(9) / 2));
    builder_add_row(builder, builder_table(builder, trace->pools.items->allocations), ts,
                    sometimes(below(99)), (int64_t)(random_next() | 1), below(64), who, stack,
                    ABSENT);
    builder_add_row(builder, builder_table(builder, trace->locks.items->events), ts, who, below(6),
                    sometimes(below(SITES)));
    builder_add_row(builder, builder_table(builder, trace->gpu_tracks.items->zones), ts, ts + 2,
                    sometimes(late), sometimes(ts), below(SITES), step_depth(builder), who, stack);
}

/* Thread 0 nests deeply, and thread 1 keeps one zone open over all its others. */
static void add_zone_event(Builder *builder, size_t thread, int64_t ts)
{
    ZoneWriter *writer = builder_zone_writer(builder, thread);
    if (writer->open.count > (thread == 1) && below(100) < (thread == 0 ? 40 : 60)) {
        zone_writer_end(writer, ts);
        return;
    }
    zone_writer_begin(writer, ts, (uint32_t)below(SITES), 0);
    if (below(8) == 0)
        zone_writer_add_text(writer, "draw", 4);
    if (below(8) == 0)
        zone_writer_set(writer, EXTRA_CALLSTACK, 1 + below(STACKS));
}

static Trace *random_trace(bool windowed)
{
    Builder *builder = builder_new(test_budget);
    add_things(builder);
    for (int64_t step = 0, ts = 0; step < STEPS; step++, ts += below(3)) {
        add_zone_event(builder, random_below(2) ? random_below(2) : random_below(THREADS), ts);
        if (step % 4 == 0)
            add_events(builder, random_below(THREADS), ts);
    }
    if (windowed)
        builder_drop_before(builder, STEPS / 3);
    ck_assert(!builder->failed);
    Trace *trace = builder_finish(builder);
    builder_free(builder);
    return trace;
}

static Trace *random_group(void)
{
    ViewMember members[] = {{random_trace(false), -2000}, {random_trace(true), 500}};
    Trace *group = view_join(test_budget, members, COUNT_OF(members));
    trace_release(members[0].trace);
    trace_release(members[1].trace);
    return group;
}

static sqlite3 *plain_copy(const SqlRequest *request, const char *name)
{
    AtomicFile file;
    SqlExport result = {0};
    DatabaseSink database;
    Error error;
    assert_ok(atomic_file_open_named(&file, scratch_path(name), false, &error) &&
                  database_sink_open(&database, request->budget, &file, &error) &&
                  sql_export_tables(request, sql_tables, sql_table_count, &database.sink, &result,
                                    &error),
              &error);
    database_sink_close(&database);
    assert_ok(atomic_file_commit(&file, &error), &error);
    sqlite3 *db;
    ck_assert_int_eq(sqlite3_open(scratch_path(name), &db), SQLITE_OK);
    return db;
}

/* `sql` gives one value, which is text. */
static char *plain_text(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement;
    ck_assert_msg(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK, "%s: %s", sql,
                  sqlite3_errmsg(db));
    bool found = sqlite3_step(statement) == SQLITE_ROW;
    char *text =
        mem_string(test_budget, found ? (const char *)sqlite3_column_text(statement, 0) : "0");
    sqlite3_finalize(statement);
    return text;
}

static char *formatted(const char *format, ...) PRINTF_LIKE(1, 2);
static char *formatted(const char *format, ...)
{
    Buffer text = {.budget = test_budget};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    return text.data;
}

/* Returns whether there were any rows. */
static bool check_same(const Trace *trace, sqlite3 *db, const char *summed, const char *from)
{
    char *sql = formatted("SELECT count(*) || ' ' || total(%s %% 1009) FROM %s", summed, from);
    char *want = formatted("[\"%s\"]", plain_text(db, sql)), *got = answer(trace, sql);
    ck_assert_msg(strcmp(got, want) == 0, "%s: got %s, want %s", sql, got, want);
    return got[2] != '0';
}

static char *random_value(sqlite3 *db, const SqlTable *table, const SqlColumn *column)
{
    static const char *const odd[] = {"NULL",
                                      "0",
                                      "-1",
                                      "7",
                                      "7.0",
                                      "'7'",
                                      "' 7 '",
                                      "'7x'",
                                      "''",
                                      "x'37'",
                                      "'UPDATE'",
                                      "1e999",
                                      "-1e999",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "9223372036854775808.0",
                                      "-9223372036854775808.0",
                                      "-9.3e18",
                                      "0.5",
                                      "-0.5",
                                      "'UPDATE' COLLATE NOCASE",
                                      "CAST(7 AS INTEGER)",
                                      "CAST(7 AS TEXT)"};
    static const char *const changes[] = {"", "", "", " + 0.5", " - 0.5", " + 0.0", " || ''"};
    if (below(3) == 0)
        return formatted("%s", odd[random_below(COUNT_OF(odd))]);
    char *value =
        plain_text(db, formatted("SELECT quote(%s) FROM %s WHERE rowid = 1 + %d %% "
                                 "(SELECT max(rowid) FROM %s)",
                                 column->name, table->name, (int)below(1 << 20), table->name));
    return formatted("%s%s", value, changes[random_below(COUNT_OF(changes))]);
}

static char *random_term(sqlite3 *db, const SqlTable *table, const SqlColumn *column)
{
    static const char *const operators[] = {"=", "=", "IS", "<", "<=", ">", ">=", "IS NOT"};
    char *value = random_value(db, table, column);
    switch (below(8)) {
    case 0:
        return formatted("%s BETWEEN %s AND %s", column->name, value,
                         random_value(db, table, column));
    case 1:
        return formatted("%s IN (%s, %s)", column->name, value, random_value(db, table, column));
    case 2:
        return formatted("%s %s", column->name, below(2) ? "IS NULL" : "IS NOT NULL");
    default:
        return formatted("%s %s %s", column->name, operators[random_below(COUNT_OF(operators))],
                         value);
    }
}

START_TEST(every_column_filters_as_a_plain_scan_does)
{
    random_seed(1 + (uint64_t)_i);
    Trace *trace = random_group();
    SqlRequest all = request_for(trace, NULL);
    sqlite3 *db = plain_copy(&all, "copy.db");
    size_t tried = 0, with_rows = 0;
    for (size_t t = 0; t < sql_table_count; t++) {
        const SqlTable *table = sql_tables[t];
        size_t count = sql_column_count(table);
        ck_assert_uint_le(count, SQL_MAX_COLUMNS);
        if (!check_same(trace, db, "process_id", table->name))
            continue;
        for (size_t trial = 0; trial < 12 * count; trial++, tried++) {
            char *where = random_term(db, table, &table->columns[trial % count]);
            while (below(3) == 0)
                where = formatted("%s %s %s", where, below(4) ? "AND" : "OR",
                                  random_term(db, table, &table->columns[random_below(count)]));
            with_rows += check_same(trace, db, table->columns[random_below(count)].name,
                                    formatted("%s WHERE %s", table->name, where));
        }
    }
    ck_assert_uint_gt(with_rows, tried / 3);
    sqlite3_close(db);
    trace_release(trace);
}
END_TEST

START_TEST(joins_match_those_on_a_plain_copy)
{
    static const char *const joins[] = {
        "zones a JOIN zones b ON b.id = a.parent_id",
        "zones a CROSS JOIN zones b ON b.parent_id = a.id",
        "zones a JOIN zones b ON b.id = a.parent_id AND b.name = a.parent_name",
        "gpu_zones a JOIN gpu_zones b ON b.id = a.parent_id AND b.name = a.parent_name",
        "gpu_zones a CROSS JOIN gpu_zones b ON b.parent_id = a.id",
        "zones a LEFT JOIN zones b ON b.parent_id = a.id WHERE b.id IS NULL",
        ("zones a CROSS JOIN zones b ON b.dur = a.self_dur AND b.name = a.name AND b.depth = "
         "a.depth"),
        "zones a CROSS JOIN samples b ON b.ts = a.ts + 0.0 AND b.tid = a.tid",
        "zones a CROSS JOIN threads b USING (process_id, tid)",
        "zones a JOIN sites b ON b.id = a.site_id AND b.process_id = a.process_id",
        "samples a JOIN callstack_frames b USING (callstack_id)",
        "callstack_frames b CROSS JOIN zones a USING (callstack_id)",
        "callstack_frames b CROSS JOIN allocations a ON a.callstack_id IS b.callstack_id",
        "messages a CROSS JOIN callstack_frames b ON b.function = a.text AND b.line = a.ts % 30",
        "allocations a CROSS JOIN allocations b ON b.address = a.address",
        ("allocations a CROSS JOIN context_switches b ON b.dur IS a.free_ts - a.ts AND b.ts = a.ts "
         "+ 1"),
        "frames a CROSS JOIN sites b ON b.name = a.dur + 4 WHERE a.ts < 0",
        ("frames a CROSS JOIN zones b ON b.ts >= a.ts AND b.ts < a.ts + a.dur WHERE a.number % 16 "
         "= "
         "0"),
        ("gpu_zones a WHERE ts < 0 AND EXISTS (SELECT 1 FROM messages m WHERE m.ts = a.ts AND "
         "m.text = a.name)"),
        "zones a WHERE callstack_id IN (SELECT callstack_id FROM callstack_frames WHERE line > 9)"};
    Trace *trace = random_group();
    SqlRequest all = request_for(trace, NULL);
    sqlite3 *db = plain_copy(&all, "copy.db");
    for (size_t i = 0; i < COUNT_OF(joins); i++)
        ck_assert_msg(check_same(trace, db, "a.ts", joins[i]), "no rows: %s", joins[i]);
    sqlite3_close(db);
    trace_release(trace);
}
END_TEST

static char *random_order(const SqlTable *table, size_t count, bool with_directions)
{
    char *terms = "";
    do
        terms = formatted("%s%s%s%s", terms, *terms ? ", " : "",
                          table->columns[random_below(count)].name,
                          with_directions && below(2) ? " DESC" : "");
    while (below(3) == 0);
    return terms;
}

START_TEST(groups_and_orders_match_those_of_a_plain_copy)
{
    static const char *const tables[] = {"zones", "messages", "lock_events", "samples"};
    Trace *trace = random_group();
    SqlRequest all = request_for(trace, NULL);
    sqlite3 *db = plain_copy(&all, "copy.db");
    for (size_t trial = 0; trial < 200; trial++) {
        Error error;
        const SqlTable *table = sql_find_table(tables[trial % COUNT_OF(tables)], &error);
        size_t count = sql_column_count(table);
        char *where = below(2) ? "1" : random_term(db, table, &table->columns[random_below(count)]);
        char *terms = random_order(table, count, trial % 3 == 0);
        char *rows =
            trial % 3 == 0
                ? formatted("ts AS t FROM %s WHERE %s ORDER BY %s", table->name, where, terms)
                : formatted("sum(ts) AS t FROM %s WHERE %s GROUP BY %s%s%s%s", table->name, where,
                            terms, trial % 3 == 1 ? "" : " ORDER BY ", trial % 3 == 1 ? "" : terms,
                            trial % 3 == 1 ? "" : " DESC");
        /* IN changes the order in which ties come. */
        if (!strstr(where, " IN "))
            check_same(
                trace, db, "(t * place)",
                formatted("(SELECT t, row_number() OVER () AS place FROM (SELECT %s LIMIT 99999))",
                          rows));
    }
    check_same(trace, db, "n",
               "(SELECT count(*) AS n FROM zones WHERE depth IN (1, 2) GROUP BY name)");
    sqlite3_close(db);
    trace_release(trace);
}
END_TEST

static void check_same_rows(const SqlRequest *request, sqlite3 *db)
{
    SqlQuery query;
    Error error;
    sqlite3_stmt *plain;
    assert_ok(sql_query_open(&query, request, &error), &error);
    ck_assert_int_eq(sqlite3_prepare_v2(db, request->sql, -1, &plain, NULL), SQLITE_OK);
    size_t rows = 0;
    for (; sqlite3_step(plain) == SQLITE_ROW; rows++) {
        ck_assert_msg(sql_query_next(&query, &error) == SQL_ROW, "%s: too few rows", request->sql);
        for (int i = 0; i < (int)query.column_count; i++) {
            Cell got = query.values[i];
            int type = sqlite3_column_type(plain, i);
            bool is_same =
                got.type == CELL_TEXT
                    ? type == SQLITE_TEXT &&
                          !strcmp(got.text, (const char *)sqlite3_column_text(plain, i))
                : got.type == CELL_INTEGER
                    ? type == SQLITE_INTEGER && got.integer == sqlite3_column_int64(plain, i)
                : got.type == CELL_REAL
                    ? type == SQLITE_FLOAT && got.real == sqlite3_column_double(plain, i)
                    : type == SQLITE_NULL;
            if (!is_same || strcmp(query.columns[i].name, sqlite3_column_name(plain, i)) != 0)
                ck_abort_msg("%s: row %zu, column %d differs", request->sql, rows, i);
        }
    }
    ck_assert(rows > 0 && sql_query_next(&query, &error) == SQL_DONE);
    sqlite3_finalize(plain);
    sql_query_close(&query);
}

START_TEST(a_rewritten_grouping_gives_the_same_rows)
{
    static const struct {
        bool is_rewritten;
        const char *sql;
    } cases[] = {
        {true, "SELECT name, count(*), count(dur), sum(dur), avg(dur), min(dur), max(dur), "
               "total(self_dur) FROM zones GROUP BY name;"},
        {true,
         "select z.file, line, round(avg(z.self_dur)/1e3, 2) AS count from Zones z group by 1, 2 "
         "having count >= 0 order by count desc, 1, 2 limit 9"},
        {true, "SELECT ts/7*7 AS t, count(), sum(dur), avg(dur), min(dur) FROM zones GROUP BY t"},
        {true, "SELECT process_id, tid, thread_name, count(1) FROM zones WHERE dur IS NOT NULL "
               "GROUP BY 1, 2, 3"},
        {true, "SELECT parent_name, function || 'it''s', sum(self_dur) FROM zones GROUP BY 1, 2"},
        {true, "SELECT p.name, c.name, count(*), sum(c.dur) FROM zones c JOIN zones p ON "
               "c.parent_id = p.id GROUP BY p.name, c.name"},
        {true, "SELECT c.name, count(*) FROM zones AS p INNER JOIN zones AS c ON p.id = "
               "c.parent_id GROUP BY 1"},
        {false,
         "SELECT p.name, sum(p.dur) FROM zones c JOIN zones p ON c.parent_id = p.id GROUP BY 1"},
        {false,
         "SELECT p.name, count(*) FROM zones c LEFT JOIN zones p ON c.parent_id = p.id GROUP BY 1"},
        {false, "SELECT 3*ts/7, count(*) FROM zones GROUP BY 1"},
        {false, "SELECT ts/7.0, count(*) FROM zones GROUP BY 1"},
        {false, "SELECT ts/70, ts/7, count(*) FROM zones GROUP BY 1, 2"},
        {false, "SELECT name, count(name), sum(line), sum(1) FROM zones GROUP BY 1"},
        {false, "SELECT name, count(DISTINCT tid), sum(dur + 1) FROM zones GROUP BY 1"},
        {false, "SELECT name, count(*) OVER () FROM zones GROUP BY 1"},
        {false, "SELECT name, count(*) FILTER (WHERE tid = 101) FROM zones GROUP BY 1"},
        {true, "SELECT name, count(*) FROM zones WHERE depth = 1 AND dur<=9 GROUP BY 1"},
        {true,
         "SELECT ts/100, count(*) FROM zones WHERE ts BETWEEN 3050 AND 7001 AND self_dur > 1 AND "
         "name = 'draw' AND tid <> 100 AND file IS NOT NULL GROUP BY 1"},
        {true, "SELECT p.name, sum(c.dur) FROM zones c JOIN zones p ON c.parent_id = p.id "
               "WHERE c.ts >= 8000 AND p.name LIKE 'u%' GROUP BY 1"},
        {false, "SELECT name, count(*) FROM zones WHERE depth = 1 OR depth = 2 GROUP BY 1"},
        {false, "SELECT name, count(*) FROM zones WHERE dur > 1 + 2 GROUP BY 1"},
        {false, "SELECT name, count(*) FROM zones WHERE dur > 1.5 GROUP BY 1"},
        {false, "SELECT name, count(*) FROM zones WHERE dur IS NULL GROUP BY 1"},
        {false, "SELECT name AS depth, count(*) FROM zones GROUP BY depth, name"},
    };
    ViewMember members[] = {{random_trace(false)}, {random_trace(true), 500}};
    Trace *trace = view_join(test_budget, members, COUNT_OF(members));
    SqlRequest request = request_for(trace, NULL);
    sqlite3 *db = plain_copy(&request, "copy.db");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ZoneLimits limits;
        Buffer rewritten = {.budget = test_budget};
        request.sql = cases[i].sql;
        ck_assert_msg(sql_rewrite_grouping(trace, &request.filter, request.sql, &rewritten,
                                           &limits) == cases[i].is_rewritten,
                      "%s", request.sql);
        check_same_rows(&request, db);
        /* A rewritten statement that SQLite refused would be passed over in silence. */
        if (cases[i].is_rewritten)
            ck_assert_int_eq(answer(trace, rewritten.data)[0], '[');
    }
    sqlite3_close(db);
    trace_release(members[0].trace);
    trace_release(members[1].trace);
    trace_release(trace);
}
END_TEST

START_TEST(a_filter_narrows_every_table)
{
    Trace *trace = random_group();
    bool processes[2] = {false, true}, threads[2 * THREADS] = {[THREADS + 1] = true};
    SqlRequest all = request_for(trace, NULL), some = all;
    some.filter = (Filter){{4000, 7000}, processes, threads};
    sqlite3 *whole = plain_copy(&all, "whole.db"), *part = plain_copy(&some, "part.db");
    static const char *const tables[] = {"zones", "messages", "gpu_zones", "context_switches"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        char *sql = formatted("SELECT count(*) || ' ' || sum(ts) FROM %s", tables[i]);
        const char *where = "WHERE process_id = 1 AND tid = 101 AND ts >= 4000 AND ts < 7000";
        ck_assert_str_eq(plain_text(part, sql), plain_text(whole, formatted("%s %s", sql, where)));
    }
    ck_assert_str_eq(plain_text(part, "SELECT count(*) || ' ' || sum(tid) FROM threads"), "1 101");
    ck_assert_str_eq(plain_text(part, "SELECT sum(count) || ' ' || sum(self_ns) FROM zone_stats"),
                     plain_text(part, "SELECT count(dur) || ' ' || sum(self_dur) FROM zones"));
    ck_assert_str_eq(
        plain_text(part,
                   "SELECT sum(count + open_count) || ' ' || sum(self_ns) FROM gpu_zone_stats"),
        plain_text(part, "SELECT count(*) || ' ' || sum(self_dur) FROM gpu_zones"));
    sqlite3_close(whole);
    sqlite3_close(part);
    trace_release(trace);
}
END_TEST

static SqlSource open_zones(const Trace *trace)
{
    Error error;
    SqlSource source = {sql_find_table("zones", &error), trace, NO_FILTER, test_budget};
    assert_ok(sql_source_open(&source, &error), &error);
    return source;
}

static const SqlColumn *column_named(const SqlSource *source, const char *name)
{
    const SqlColumn *column = source->table->columns;
    while (strcmp(column->name, name) != 0)
        column++;
    return column;
}

START_TEST(parents_are_right_in_any_order)
{
    Trace *trace = random_group();
    SqlSource source = open_zones(trace);
    for (uint64_t i = 0; i < 40000; i++) {
        size_t thread = i < 20000 ? i / 2500 : random_below(trace->threads.count);
        SqlRow row = {&source, thread, source.table->part(&source, thread)};
        const Table *zones = row.part.events;
        row.number = zones->first + (i < 20000 ? i % 2500 : random_next()) % table_count(zones);
        uint64_t after = row.number;
        while (after > zones->first &&
               table_get(zones, after - 1, ZONE_DEPTH) >= table_get(zones, row.number, ZONE_DEPTH))
            after--;
        Cell parent = sql_row_value(&row, column_named(&source, "parent_id"));
        if (after == zones->first ? parent.type != CELL_NULL
                                  : parent.integer != zone_id(trace, thread, after - 1))
            ck_abort_msg("wrong parent for row %d of thread %zu", (int)row.number, thread);
    }
    trace_release(trace);
}
END_TEST

START_TEST(lookups_do_not_scan)
{
    enum { PAIRS = 100000 };
    Builder *builder = builder_new(test_budget);
    add_things(builder);
    ZoneWriter *writer = builder_zone_writer(builder, 0);
    for (int64_t i = 0; i < PAIRS; i++) {
        zone_writer_begin(writer, 10 * i, 0, 0);
        zone_writer_begin(writer, 10 * i + 1, 1, 0);
        zone_writer_end(writer, 10 * i + 2);
        zone_writer_end(writer, 10 * i + (i == PAIRS / 2 ? 9 : 3));
    }
    Trace *trace = builder_finish(builder);
    builder_free(builder);

    SqlSource source = open_zones(trace);
    const struct {
        const char *column;
        int64_t min, max;
        uint64_t rows, most_work;
    } lookups[] = {{"id", 150000, 150000, 1, 10},
                   {"id", 150000, 150009, 10, 20},
                   {"parent_id", 150000, 150000, 1, 10},
                   {"ts", 700000, 700019, 4, 20},
                   {"tid", 101, 101, 0, 10},
                   {"process_id", 1, 1, 0, 10},
                   {"dur", 9, INT64_MAX, 1, 2000}};
    for (size_t i = 0; i < COUNT_OF(lookups); i++) {
        SqlCondition condition = {column_named(&source, lookups[i].column), SQL_IS_BETWEEN,
                                  lookups[i].min, lookups[i].max};
        SqlScan scan;
        Error error;
        uint64_t rows = 0;
        for (sql_scan_begin(&scan, &source, &condition, 1);
             sql_scan_next(&scan, &error) == SQL_ROW;)
            rows++;
        ck_assert_uint_eq(rows, lookups[i].rows);
        ck_assert_uint_le(scan.work, lookups[i].most_work);
    }
    /* Without an index, this would test 40 billion rows. */
    ck_assert_str_eq(answer(trace, "SELECT count(*) FROM zones a CROSS JOIN zones b "
                                   "ON b.callstack_id = a.id"),
                     "[0]");
    trace_release(trace);
}
END_TEST

START_TEST(groups_that_outgrow_memory_are_left_to_sqlite)
{
    Builder *builder = builder_new(test_budget);
    add_things(builder);
    ZoneWriter *writer = builder_zone_writer(builder, 0);
    for (int64_t i = 0; i < 300000; i++) {
        zone_writer_begin(writer, 2 * i, 0, 0);
        zone_writer_end(writer, 2 * i + 1);
    }
    Trace *trace = builder_finish(builder);
    builder_free(builder);
    static const char *const statements[] = {
        "SELECT max(ts) FROM zone_groups('time', 2)",
        "SELECT ts/2, count(*) FROM zones GROUP BY 1 ORDER BY 1 DESC LIMIT 1"};
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        SqlRequest request = request_for(trace, statements[i]);
        request.memory_limit = 32 * MIB;
        SqlQuery query;
        Error error;
        assert_ok(sql_query_open(&query, &request, &error), &error);
        SqlStep step = sql_query_next(&query, &error);
        ck_assert(i ? step == SQL_ROW && query.values[0].integer == 299999
                    : step == SQL_FAILED && error.code == ERROR_OUT_OF_MEMORY);
        sql_query_close(&query);
    }
    trace_release(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_column_filters_as_a_plain_scan_does, 0, 2);
    tcase_add_test(tests, joins_match_those_on_a_plain_copy);
    tcase_add_test(tests, groups_and_orders_match_those_of_a_plain_copy);
    tcase_add_test(tests, a_rewritten_grouping_gives_the_same_rows);
    tcase_add_test(tests, groups_that_outgrow_memory_are_left_to_sqlite);
    tcase_add_test(tests, a_filter_narrows_every_table);
    tcase_add_test(tests, parents_are_right_in_any_order);
    tcase_add_test(tests, lookups_do_not_scan);
}
