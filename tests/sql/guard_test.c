/* The limits around a query, its functions and its error messages. */
#include "base/thread.h"
#include "sql/functions.h"
#include "support/sql_support.h"
#include "tracy/file/reader.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#define COUNTING "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
/* Not by printf's %.*c, which near the limit reallocates for each byte: minutes under ASan. */
#define LONG_TEXT "replace(printf('%900000s', ''), ' ', 'a')"

static Trace *game;

static void load_game(void)
{
    Error error;
    int fd = open(data_path("game-0.14.0.tracy"), O_RDONLY | O_CLOEXEC);
    game = tracyfile_load(fd, NULL, NULL, &error);
    assert_ok(game, &error);
    close(fd);
}

static void release_game(void)
{
    trace_release(game);
}

static void check_fails(const SqlRequest *request, ErrorCode code, const char *part)
{
    Error error;
    ck_assert_msg(!try_request(request, &error), "%s ran", request->sql);
    ck_assert_msg(error.code == code && strstr(error.message, part), "%s: %s", request->sql,
                  error.message);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}

static const char *const refusals[][2] = {
    {"DELETE FROM zones", "only SELECT"},
    {"UPDATE zones SET ts = 0", "only SELECT"},
    {"CREATE TEMP TABLE t AS SELECT 1", "only SELECT"},
    {"CREATE VIEW v AS SELECT 1", "only SELECT"},
    {"UPDATE sqlite_master SET name = 'x'", "only SELECT"},
    {"BEGIN", "only SELECT"},
    {"PRAGMA writable_schema = ON", "schema tool"},
    {"SELECT name FROM sqlite_master", "schema tool"},
    {"SELECT count(*) FROM sqlite_schema", "schema tool"},
    {"SELECT * FROM pragma_table_info('zones')", "schema tool"},
    {"SELECT * FROM dbstat", "no such table"},
    {"SELECT load_extension('x')", "function"},
    {"SELECT fts3_tokenizer('simple')", "function"},
    {"SELECT 1; SELECT 2", "one statement"},
    {"SELECT 1; nonsense", "one statement"},
    {" -- nothing", "no statement"},
    {"SELECT * FROM zones WHERE tid = ?", "parameters"},
    {"SELECT nme FROM zones", "column 8: `SELECT >>>nme FROM zones`. Did you mean \"name\""},
    {"SELECT 1\nFROM zones z\nWHERE z.durr > 1", "line 3, column 7"},
    {"SELECT 1 FROM zones WHERE name = \"fib\"", "'single' quotes"},
    {"SELECT 'é', 1 FROM zone", "column 20: `SELECT 'é', 1 FROM >>>zone`. Did you mean \"zones\""},
    {"SELECT 'a\u00a0b',\u00a0ts FROM zones", "special space, at line 1, column 14"},
    {"SELECT 1 FROM zones WHERE name = \u2018fib\u2019", "curly quote"},
    {"SELECT mediann(1)", "Did you mean \"median\""},
    {"SELECT 1 FORM zones", ">>>zones"},
    {"SELECT (1", "(1>>>`"},
    {"SELECT sum(9223372036854775807) FROM threads", "total()"},
    {"SELECT percentile(ts, 101) FROM zones", "0 to 100"},
    {"SELECT percentile(ts, depth) FROM zones", "one p"},
    {"SELECT median(name) FROM zones", "take numbers"},
    {"SELECT 'a' REGEXP '('", "bad regular expression"},
    {"SELECT printf('%.*c', 2000000000, 'a')", "too long"},
    {"SELECT printf('%d%%%.2000000000c', 1, 'a')", "too long"},
    {"SELECT printf('%.*c', 1 << 32 | 2000000000, 'a')", "too long"},
    {"SELECT printf('%2000000s', 'a')", "a value 1000000"},
    {"SELECT instr(" LONG_TEXT ", printf('%.*cb', 400000, 'a'))", "too long"},
    {"SELECT replace(" LONG_TEXT ", printf('%.*cb', 400000, 'a'), '')", "too long"},
    {"SELECT trim(" LONG_TEXT ", printf('%.*ca', 400000, 'b'))", "too long"},
    {"SELECT " LONG_TEXT " LIKE printf('%%%.*cb', 1000, 'a')", "too long"},
    {"SELECT " LONG_TEXT " GLOB printf('*%.*cb', 1000, 'a')", "too long"},
    {"SELECT " LONG_TEXT " || " LONG_TEXT, "a value 1000000"},
    {"SELECT concat(" LONG_TEXT ", " LONG_TEXT ")", "a value 1000000"},
};

START_TEST(refusals_name_the_cause)
{
    SqlRequest request = request_for(game, refusals[_i][0]);
    check_fails(&request, ERROR_SQL, refusals[_i][1]);
}
END_TEST

START_TEST(a_long_statement_gets_short_values)
{
    Buffer sql = {.budget = budget_new(NULL, 0)};
    buffer_add_text(&sql, "WITH t(x) AS MATERIALIZED (SELECT " LONG_TEXT ") SELECT 1");
    for (int i = 0; i < 1500; i++)
        buffer_add_text(&sql, ", length(x) + length(x) + length(x)");
    buffer_add_text(&sql, " FROM t");
    SqlRequest request = request_for(game, sql.data);
    check_fails(&request, ERROR_SQL, "too big");
    budget_release(sql.budget);
}
END_TEST

START_TEST(no_file_is_touched)
{
    const char *path = scratch_path("outside.db");
    static const char *const starts[] = {"ATTACH", "VACUUM INTO"}, *const ends[] = {"AS x", ""};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        char sql[PATH_MAX + 32];
        snprintf(sql, sizeof sql, "%s '%s' %s", starts[i], path, ends[i]);
        SqlRequest request = request_for(game, sql);
        check_fails(&request, ERROR_SQL, "only SELECT");
        ck_assert_int_ne(access(path, F_OK), 0);
    }
}
END_TEST

static const char *const answers[][2] = {
    {"SELECT 9223372036854775807, 0.1, 1e999, x'4142', x'', NULL; -- done\n;",
     "[9223372036854775807,0.1,null,\"AB\",\"\",null]"},
    {COUNTING " LIMIT 101) SELECT median(i), percentile(i * 7 % 101, 99.5), percentile(i, 0), "
              "percentile(i, 100), median(i % 2), median(nullif(i, 1)) FROM n",
     "[51,99.5,1,101,1,51.5]"},
    {"SELECT median(1), stddev(1), median(NULL), (SELECT median(ts) FROM zones WHERE 0)",
     "[1,null,null,null]"},
    {"SELECT stddev(value) FROM json_each('[1000000001, 1000000004, null, 1000000007]')", "[3]"},
    {"SELECT round(stddev(value) OVER (ROWS 2 PRECEDING), 6) FROM json_each('[5, 5, 5, 8, 11]')",
     "[null],[0],[0],[1.732051],[3]"},
    {"SELECT concat('a', NULL, 1), concat(NULL), concat_ws(', ', '', NULL, 2), concat_ws(NULL, 1)",
     "[\"a1\",\"\",\", 2\",null]"},
    {"SELECT 'script 12' REGEXP '^script \\d+$', 'Größe' REGEXP '(?i)^gr.ße', 'a' REGEXP 'b', "
     "NULL REGEXP 'a', CAST(x'ff61' AS TEXT) REGEXP 'a'",
     "[1,1,0,null,1]"},
    {"SELECT 'Abc' LIKE 'a_%', 'a%' LIKE 'a\\%' ESCAPE '\\', 'ab' LIKE 'a\\%' ESCAPE '\\', "
     "'Abc' GLOB 'a*', 'abc' GLOB '[a-c]*', NULL LIKE 'a'",
     "[1,1,0,0,1,null]"},
    {"SELECT printf('%5.1f|%x|%s', 2.25, 255, 'é'), printf('%%'), ifnull(printf(''), ''), "
     "printf(NULL), "
     "instr('größe', 'e'), replace('aba', 'a', 'cc'), trim('xax', 'x'), trim(' a '), instr(NULL, "
     "1)",
     "[\"  2.3|ff|é\",\"%\",\"\",null,5,\"ccbcc\",\"a\",\"a\",null]"},
    {COUNTING " LIMIT 200000) SELECT count(*), sum(k) FROM (SELECT i * 7919 % 100003 AS k, "
              "max(printf('%40d', i)) FROM n GROUP BY 1)",
     "[100003,5000250003]"},
};

START_TEST(functions_give_these_answers)
{
    ck_assert_str_eq(answer(game, answers[_i][0]), answers[_i][1]);
}
END_TEST

/* Else an error would suggest a function that fails in turn. */
START_TEST(every_allowed_function_exists)
{
    for (const char *const *name = sql_allowed_functions; *name; name++) {
        char sql[64];
        snprintf(sql, sizeof sql, "SELECT \"%s\"(1)", *name);
        Error error;
        SqlRequest request = request_for(game, sql);
        char *rows = try_request(&request, &error);
        ck_assert_msg(rows || !strstr(error.message, "no such function"), "%s", error.message);
        mem_free(rows);
    }
}
END_TEST

/* None of these ends by itself within the test's own time limit. */
static const char *const endless[] = {
    COUNTING ") SELECT count(*) FROM n",
    COUNTING ") SELECT i FROM n ORDER BY -i",
    COUNTING ") SELECT sum(instr(" LONG_TEXT ", 'aaaaaaaab' || i)) FROM n",
    "SELECT count(*) FROM zones a, zones b, zones c WHERE c.self_dur > a.ts + b.ts",
    "SELECT " LONG_TEXT " || '!' REGEXP '[a-z]*[ab]{2}[0-9]'",
};

START_TEST(the_deadline_holds)
{
    SqlRequest request = request_for(game, endless[_i]);
    request.timeout_s = 0.05;
    check_fails(&request, ERROR_TIMEOUT, "timeout_s");
}
END_TEST

static bool caller_is_gone(Progress *progress)
{
    (void)progress;
    return false;
}

START_TEST(a_caller_that_goes_stops_the_work)
{
    Progress progress = {.poll = caller_is_gone};
    SqlRequest request = request_for(game, endless[_i]);
    request.progress = &progress;
    check_fails(&request, ERROR_CANCELLED, "cancelled");
}
END_TEST

START_TEST(memory_is_capped_and_charged)
{
    SqlRequest request = request_for(game, COUNTING ") SELECT median(i) FROM n");
    request.memory_limit = 2 * MIB;
    check_fails(&request, ERROR_OUT_OF_MEMORY, "memory_limit_mb");

    request.memory_limit = 256 * MIB;
    request.budget = budget_new(NULL, 2 * MIB);
    check_fails(&request, ERROR_OUT_OF_MEMORY, "TRACYD_MEMORY_LIMIT_MB");
    ck_assert_uint_eq(budget_used(request.budget), 0);
    budget_release(request.budget);
}
END_TEST

#define BUSY_QUERY \
    "SELECT count(*), median(z.depth) FROM zones z JOIN zone_stats s USING (name), lock_stats, " \
    "frame_stats, sites WHERE sites.id = z.site_id AND z.name REGEXP 'up.*' AND instr(z.name, " \
    "'d')"

START_TEST(any_allocation_may_fail)
{
    SqlRequest request = request_for(game, BUSY_QUERY);
    for (uint64_t n = 1;; n++) {
        Error error;
        budget_fail_nth(n);
        char *rows = try_request(&request, &error);
        bool was_reached = budget_fail_nth(0) == 0;
        ck_assert(rows ? strcmp(rows, "[480,0]") == 0 : error.code == ERROR_OUT_OF_MEMORY);
        mem_free(rows);
        ck_assert_uint_eq(budget_used(test_budget), 0);
        if (!was_reached)
            break;
    }
    /* These limits refuse allocations all through SQLite. */
    char *rows = NULL;
    for (request.memory_limit = 1000; !rows; request.memory_limit += 1500) {
        Error error;
        rows = try_request(&request, &error);
        ck_assert_msg(rows || error.code == ERROR_OUT_OF_MEMORY, "%s", error.message);
    }
    ck_assert_str_eq(rows, "[480,0]");
}
END_TEST

/* What an eviction does: it writes to the catalog, on the thread of the query that needs room. */
static bool use_sqlite(void *succeeded, size_t shortfall)
{
    (void)shortfall;
    sqlite3 *db = NULL;
    *(bool *)succeeded = sqlite3_open(":memory:", &db) == SQLITE_OK &&
                         sqlite3_exec(db, "CREATE TABLE t AS SELECT randomblob(9000000)", NULL,
                                      NULL, NULL) == SQLITE_OK;
    sqlite3_close(db);
    return false;
}

static void run_under_pressure(void *succeeded)
{
    Error error;
    SqlRequest request = request_for(game, COUNTING ") SELECT median(i) FROM n, zone_stats");
    request.memory_limit = 8 * MIB;
    request.budget = budget_new(NULL, MIB);
    budget_on_pressure(request.budget, use_sqlite, succeeded);
    if (try_request(&request, &error) || error.code != ERROR_OUT_OF_MEMORY)
        *(bool *)succeeded = false;
    budget_release(request.budget);
}

START_TEST(other_users_of_sqlite_are_not_limited)
{
    pthread_t threads[4];
    bool succeeded[COUNT_OF(threads)] = {false};
    Error error;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_ok(thread_start(&threads[i], "query", run_under_pressure, &succeeded[i], &error),
                  &error);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        ck_assert(succeeded[i]);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, load_game, release_game);
    tcase_add_loop_test(tests, refusals_name_the_cause, 0, COUNT_OF(refusals));
    tcase_add_test(tests, a_long_statement_gets_short_values);
    tcase_add_test(tests, no_file_is_touched);
    tcase_add_loop_test(tests, functions_give_these_answers, 0, COUNT_OF(answers));
    tcase_add_loop_test(tests, the_deadline_holds, 0, COUNT_OF(endless));
    tcase_add_loop_test(tests, a_caller_that_goes_stops_the_work, 0, COUNT_OF(endless));
    tcase_add_test(tests, every_allowed_function_exists);
    tcase_add_test(tests, memory_is_capped_and_charged);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, other_users_of_sqlite_are_not_limited);
}
