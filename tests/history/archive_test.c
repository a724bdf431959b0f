/* Each allocation fails in turn, which stops the work at every step that it has. */
#include "history/archive.h"
#include "history/changes.h"
#include "history/summaries.h"
#include "support/support.h"

static HistorySettings settings;
static Error error;

static bool open_history(History *history)
{
    if (!settings.dir_setting)
        settings.dir_setting = scratch_path("history");
    return history_settings_finish(&settings, "", &error) &&
           history_open(history, &(EngineOptions){&settings, true, test_budget}, &error);
}

static bool add_run(int night, double ns)
{
    RunItem item = {SUBJECT_ZONES, "parse", .count = 100};
    item.times[WALL_CLOCK] = (CallTimes){.p10 = ns, .p10_low = ns, .p10_high = ns};
    Run run = {.captured_ns = night,
               .project = "p",
               .labels = "",
               .program = "",
               .host = "",
               .machine = "",
               .summary.items = {&item, 1}};
    History history;
    AtomicFile staged;
    bool was_there;
    if (!open_history(&history))
        return false;
    assert_ok(captures_stage(&history.captures, &staged, &error), &error);
    ck_assert(write_all(staged.fd, &night, sizeof night));
    bool done = archive_add(&history, &run, &(RunContent){&staged, OTHER_EXTENSION}, &was_there);
    atomic_file_discard(&staged);
    history_close(&history);
    return done;
}

static bool read_all(Runs *runs, SeriesChanges *changes)
{
    History history;
    SeriesList list;
    Trends trends;
    if (!open_history(&history))
        return false;
    bool done = runs_list(&history, "p", runs) && series_read(&history, "p", &list) &&
                trends_read(&history, &list, runs, &trends) &&
                changes_find(&history, &trends, 0.1, changes) &&
                summaries_read(&history, &list, runs->items, runs->count);
    history_close(&history);
    return done;
}

START_TEST(an_archive_that_fails_shows_nothing)
{
    assert_ok(add_run(1, 1000), &error);
    bool done = false;
    uint64_t n = 1;
    for (; !done; n++) {
        budget_fail_nth(n);
        done = add_run(2, 2000);
        budget_fail_nth(0);
        ck_assert(done || error.code == ERROR_OUT_OF_MEMORY);
        Runs runs;
        SeriesChanges changes;
        assert_ok(read_all(&runs, &changes), &error);
        ck_assert_uint_eq(runs.count, 1 + done);
        ck_assert_uint_eq(vec_last(&runs)->summary.items.count, 1);
    }
    ck_assert_uint_gt(n, 10);
}
END_TEST

START_TEST(a_question_gives_all_or_an_error)
{
    for (int night = 1; night <= 8; night++)
        assert_ok(add_run(night, night <= 4 ? 1000 : 2000), &error);
    for (uint64_t n = 1, left = 0; !left; n++) {
        Runs runs;
        SeriesChanges changes;
        budget_fail_nth(n);
        bool done = read_all(&runs, &changes);
        left = budget_fail_nth(0);
        if (!done) {
            ck_assert(!left && error.code == ERROR_OUT_OF_MEMORY);
            continue;
        }
        ck_assert_uint_eq(changes.count, 1);
        ck_assert_int_eq(changes.items->run->captured_ns, 5);
        ck_assert_double_eq(vec_last(&runs)->summary.items.items->times[WALL_CLOCK].p10, 2000);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_archive_that_fails_shows_nothing);
    tcase_add_test(tests, a_question_gives_all_or_an_error);
}
