/* Saving .tracy files: round trips, time ranges, groups, and saves that fail. */
#include "store/builder.h"
#include "store/cut.h"
#include "store/view.h"
#include "support/capture_files.h"
#include "support/random_trace.h"
#include "support/sql_support.h"
#include "support/trace_text.h"
#include "tracy/file/format.h"

#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Every layout, released or not. */
static const uint32_t versions[] = {
    TRACYFILE_OLDEST_WRITTEN, SINCE_GROUP_HINT,         SINCE_CPU_DIE,   SINCE_WAKEUP_CPU,
    TRACY_VERSION(0, 12, 0),  SINCE_NO_DELAY,           SINCE_GPU_NOTES, TRACY_VERSION(0, 13, 0),
    SINCE_SEVERITY,           SINCE_SECTION_CATEGORIES, SINCE_SECTIONS,  TRACYFILE_NEWEST,
};

START_TEST(random_traces_survive_in_every_version)
{
    for (uint64_t seed = 0; seed < 5; seed++) {
        Trace *trace = random_trace((uint64_t)_i * 100 + seed, versions[_i], seed ? 40 : 2500);
        SaveOptions options = SAVE_DEFAULTS;
        options.compression =
            (Compression){random_below(2), 1 + (int)random_below(6), 1 + (int)random_below(7)};
        options.image_dictionary = random_below(4) == 0;
        SaveReport report;
        Trace *saved = save_and_load(trace, options, &report);
        for (Change change = 0; change < CHANGE_COUNT; change++)
            ck_assert_msg(!report.changes[change], "%s", save_changes[change].name);
        ck_assert_uint_eq(report.compressed_bytes, file_bytes(scratch_path("saved.tracy")).size);
        const Process *process = saved->processes.items;
        ck_assert_uint_eq(process->tracy_version, versions[_i]);
        ck_assert_int_eq(process->delay,
                         versions[_i] < SINCE_NO_DELAY ? trace->processes.items[0].delay : 0);
        ck_assert_str_eq(saved->warning, "");
        assert_same_trace(saved, trace);
        trace_release(saved);
        trace_release(trace);
    }
}
END_TEST

START_TEST(an_older_version_loses_just_what_it_reports)
{
    static const uint32_t needs[CHANGE_COUNT] = {
        [CHANGE_GROUP_HINTS] = SINCE_GROUP_HINT, [CHANGE_CPU_DIES] = SINCE_CPU_DIE,
        [CHANGE_WAKEUP_CPUS] = SINCE_WAKEUP_CPU, [CHANGE_GPU_NOTES] = SINCE_GPU_NOTES,
        [CHANGE_SEVERITIES] = SINCE_SEVERITY,    [CHANGE_SECTIONS] = SINCE_SECTIONS};
    SaveOptions options = SAVE_DEFAULTS;
    options.version = versions[_i];
    Trace *trace = random_trace(7, TRACYFILE_NEWEST, 50);
    Trace *wanted = random_trace(7, options.version, 50);
    SaveReport report;
    Trace *saved = save_and_load(trace, options, &report);
    assert_same_trace(saved, wanted);
    for (Change change = 0; change < CHANGE_COUNT; change++) {
        bool is_lost = change == CHANGE_CATEGORIES ? options.version == SINCE_SECTIONS
                                                   : options.version < needs[change];
        ck_assert_msg((report.changes[change] > 0) == is_lost, "%s", save_changes[change].name);
    }
    ck_assert_uint_eq(report.changes[CHANGE_SECTIONS], options.version < SINCE_SECTIONS ? 50 : 0);
    trace_release(saved);
    trace_release(wanted);
    trace_release(trace);
}
END_TEST

START_TEST(every_codec_level_and_number_of_streams_reads_back)
{
    static const Compression choices[] = {
        {true, 3, 1}, {true, 3, 255}, {false, 1, 255}, {false, 22, 2}};
    SaveOptions options = SAVE_DEFAULTS;
    options.compression = choices[_i];
    Trace *trace = random_trace(3, TRACYFILE_NEWEST, 400);
    Trace *saved = save_and_load(trace, options, NULL);
    assert_same_trace(saved, trace);
    const uint8_t *head = (uint8_t *)file_bytes(scratch_path("saved.tracy")).data;
    ck_assert(head[MAGIC_SIZE] == !choices[_i].lz4 && head[MAGIC_SIZE + 1] == choices[_i].streams);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

/* The reader finds a thread's messages in one way when threads are few, and in another when they
 * are many. And there are enough texts for the writer's index of them to grow. */
START_TEST(messages_keep_their_threads_and_equal_texts_are_listed_once)
{
    enum { MESSAGES = 6000, TEXTS = 3001 };
    const uint64_t threads = _i ? 300 : 3;
    Builder *builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.timer_mul = 1, .last_time = MESSAGES});
    for (int64_t i = 0; i < MESSAGES; i++) {
        char text[64];
        int size = snprintf(text, sizeof text, "%048" PRId64, i % TEXTS);
        int64_t thread = builder_thread(builder, 0, 1 + (uint64_t)i % threads);
        builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES),
                        [MESSAGE_TS] = i, [MESSAGE_THREAD] = thread,
                        [MESSAGE_TEXT] = builder_text(builder, text, (size_t)size, i));
    }
    Trace *trace = builder_finish(builder), *saved = save_and_load(trace, SAVE_DEFAULTS, NULL);
    const Table *messages = trace_process_table(saved, 0, TABLE_MESSAGES);
    ck_assert_uint_eq(table_count(messages), MESSAGES);
    size_t wrong = 0;
    for (uint64_t i = 0; i < MESSAGES; i++) {
        StringId text = table_get(messages, i, MESSAGE_TEXT);
        wrong +=
            saved->threads.items[table_get(messages, i, MESSAGE_THREAD)].tid != 1 + i % threads;
        wrong += strtoull(trace_string(saved, text), NULL, 10) != i % TEXTS;
        wrong += text != table_get(messages, i % TEXTS, MESSAGE_TEXT);
    }
    ck_assert_uint_eq(wrong, 0);
    builder_free(builder);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

/* Threads deliver their messages late: here by up to 0, 5, 700 or 5000 places. The colour tells
 * which message it is, and two share each time. */
START_TEST(messages_of_a_range_are_saved_in_order_of_time)
{
    enum { MESSAGES = 5000, FROM = 600, TO = 2300 };
    const uint64_t lateness = (uint64_t[]){0, 5, 700, MESSAGES}[_i];
    int64_t numbers[MESSAGES], arrivals[MESSAGES];
    for (int64_t i = 0; i < MESSAGES; i++) {
        int64_t other = i - (int64_t)random_below(MIN((uint64_t)i, lateness) + 1);
        numbers[i] = other < i ? numbers[other] : i;
        numbers[other] = i;
    }
    Builder *builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.timer_mul = 1, .last_time = MESSAGES});
    for (int64_t i = 0; i < MESSAGES; i++) {
        char text[32];
        int64_t number = numbers[i], thread = builder_thread(builder, 0, 1 + (uint64_t)number % 3);
        int size = snprintf(text, sizeof text, "%" PRId64, number);
        arrivals[number] = i;
        builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES),
                        [MESSAGE_TS] = number / 2, [MESSAGE_THREAD] = thread,
                        [MESSAGE_TEXT] = builder_text(builder, text, (size_t)size, number / 2),
                        [MESSAGE_COLOR] = number);
    }
    SaveOptions options = SAVE_DEFAULTS;
    options.range = (TimeRange){FROM, TO};
    Trace *trace = builder_finish(builder), *saved = save_and_load(trace, options, NULL);
    const Table *messages = trace_process_table(saved, 0, TABLE_MESSAGES);
    ck_assert_int_eq(table_count(messages), 2 * (int64_t)(TO - FROM));
    size_t wrong = 0;
    for (uint64_t row = 0; row < table_count(messages); row++) {
        int64_t values[TABLE_MAX_COLUMNS], ts = FROM + (int64_t)row / 2;
        int64_t number = 2 * ts + (((int64_t)row % 2) ^ (arrivals[2 * ts] > arrivals[2 * ts + 1]));
        table_get_row(messages, row, values);
        wrong += values[MESSAGE_TS] != ts || values[MESSAGE_COLOR] != number;
        wrong += strtoll(trace_string(saved, values[MESSAGE_TEXT]), NULL, 10) != number;
        wrong += saved->threads.items[values[MESSAGE_THREAD]].tid != 1 + (uint64_t)number % 3;
    }
    ck_assert_uint_eq(wrong, 0);
    builder_free(builder);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

/* The columns of each kind of event that mean the same in a part of a trace and in a group. */
static const char *const events[] = {
    "ts, dur, name, line, hex(text), hex(custom_name) FROM zones",
    "ts, hex(text), severity FROM messages",
    "ts, value FROM plots",
    "ts, address, size, free_ts FROM allocations",
    "ts, dur, name, cpu_ts FROM gpu_zones",
    "ts, dur, hex(text) FROM sections",
    ("ts, (SELECT group_concat(function) FROM callstack_frames f"
     "     WHERE f.callstack_id = s.callstack_id) FROM samples s"),
};

/* `original` is asked about the saved range, and `saved` about all that it has. */
static void assert_same_rows(const Trace *saved, const Trace *original, TimeRange range,
                             const char *columns)
{
    char sql[512];
    snprintf(sql, sizeof sql, "SELECT %s ORDER BY 1, 2", columns);
    if (strstr(columns, "FROM zones"))
        snprintf(sql, sizeof sql, "SELECT %s ORDER BY 1, 2, 3, 4, 5, 6", columns);
    SqlRequest request = request_for(original, sql);
    request.filter.range = range;
    Error error;
    char *wanted = try_request(&request, &error), *got = answer(saved, sql);
    assert_ok(wanted, &error);
    ck_assert_msg(*wanted && strcmp(got, wanted) == 0, "%s:\n%.300s\n%.300s", sql, got, wanted);
}

/* Tracy counts on each hold having a wait before it, and each release a hold. */
static void assert_locks_are_whole(const Trace *trace)
{
    ck_assert_str_eq(answer(trace,
                            "SELECT count(*) FROM (SELECT kind, lag(kind, 1, 'release') OVER "
                            "(PARTITION BY lock_id, tid ORDER BY ts) AS before FROM lock_events) "
                            "WHERE substr(before, 1, 4) || substr(kind, 1, 4) "
                            "NOT IN ('relewait', 'waitobta', 'obtarele')"),
                     "[0]");
}

START_TEST(a_range_holds_what_begins_in_it)
{
    Trace *trace = random_trace((uint64_t)_i, TRACYFILE_NEWEST, _i ? 100 : 3000);
    SaveOptions options = SAVE_DEFAULTS;
    options.range.from = 10000000 + (int64_t)random_below(30000000);
    options.range.to = options.range.from + 40000000;
    Trace *saved = save_and_load(trace, options, NULL);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (!strstr(events[i], "gpu_zones"))
            assert_same_rows(saved, trace, options.range, events[i]);
    char sql[256];
    snprintf(sql, sizeof sql,
             "ts, dur, name, cpu_ts FROM gpu_zones WHERE cpu_ts >= %" PRId64
             " AND cpu_ts < %" PRId64,
             options.range.from, options.range.to);
    assert_same_rows(saved, trace, ALL_TIME, sql);
    snprintf(sql, sizeof sql, "ts, number FROM frames WHERE frame_set = 'main' AND ts > %" PRId64,
             options.range.from);
    assert_same_rows(saved, trace, options.range, sql);
    assert_locks_are_whole(saved);
    ck_assert_int_eq(trace_extent(saved).from, options.range.from);
    ck_assert_str_eq(answer(saved, "SELECT count(*) FROM zones c JOIN zones p ON p.id = "
                                   "c.parent_id WHERE c.ts < p.ts OR c.ts + c.dur > p.ts + p.dur"),
                     "[0]");
    trace_release(saved);
    trace_release(trace);
}
END_TEST

START_TEST(a_range_that_begins_during_start_up_keeps_frames_as_they_are)
{
    const char *sql = "SELECT number, ts FROM frames WHERE frame_set = 'main'";
    Trace *trace = must_load(data_path("game-0.14.0.tracy"));
    const Table *frames = trace_table(trace, trace->frame_sets.items[0].frames);
    SaveOptions options = SAVE_DEFAULTS;
    options.range.from = table_get(frames, 1, FRAME_TS) + _i;
    Trace *saved = save_and_load(trace, options, NULL);
    ck_assert_str_eq(answer(saved, sql), answer(trace, sql));
    ck_assert(!saved->processes.items[0].on_demand);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

START_TEST(a_saved_window_has_no_frames_but_its_own)
{
    const char *sql = "SELECT number, ts, dur FROM frames WHERE frame_set = 'main'";
    Trace *window = must_load(data_path(_i ? "on-demand.tracy" : "game-0.14.0.tracy"));
    const Table *frames = trace_table(window, window->frame_sets.items[0].frames);
    ck_assert(trace_cut(window, (TimeRange){table_get(frames, 5, FRAME_TS) - 1, INT64_MAX}));
    Trace *saved = save_and_load(window, SAVE_DEFAULTS, NULL);
    Trace *again = save_and_load(saved, SAVE_DEFAULTS, NULL);
    ck_assert_str_eq(answer(saved, sql), answer(window, sql));
    ck_assert_str_eq(answer(again, sql), answer(window, sql));
    trace_release(again);
    trace_release(saved);
    trace_release(window);
}
END_TEST

/* All random traces have the same thread ids, and the same addresses with other names. */
START_TEST(a_saved_group_loads_as_its_processes)
{
    ViewMember members[3];
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i] = (ViewMember){random_trace((uint64_t)_i * 9 + i, TRACYFILE_NEWEST, 60),
                                  (int64_t)random_below(50000000)};
    Trace *group = view_join(test_budget, members, COUNT_OF(members));
    SaveReport report;
    Trace *saved = save_and_load(group, SAVE_DEFAULTS, &report);
    ck_assert_uint_eq(report.changes[CHANGE_PROCESSES_MERGED], 3);
    ck_assert_uint_eq(report.changes[CHANGE_THREAD_IDS], 8);
    ck_assert_uint_eq(saved->threads.count, 12);

    uint64_t crashes = 0;
    ck_assert_uint_eq(saved->processes.count, 3);
    for (size_t i = 0; i < group->processes.count; i++) {
        crashes += group->processes.items[i].crash.happened;
        crashes -= saved->processes.items[i].crash.happened;
    }
    ck_assert_uint_eq(report.changes[CHANGE_CRASHES], crashes);
    ck_assert_uint_eq(trace_count(saved, TABLE_FRAMES), trace_count(group, TABLE_FRAMES));
    ck_assert_uint_eq(trace_count(saved, TABLE_MESSAGES), 180 + report.changes[CHANGE_CRASHES]);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (!strstr(events[i], "messages") || !report.changes[CHANGE_CRASHES])
            assert_same_rows(saved, group, ALL_TIME, events[i]);
    assert_same_rows(saved, group, ALL_TIME, "ts, kind FROM lock_events");
    assert_same_rows(saved, group, ALL_TIME, "ts, dur, cpu FROM context_switches");
    ck_assert_str_eq(answer(saved, "SELECT count(DISTINCT lock_id) FROM lock_events"), "[6]");
    static const char *const owned[] = {
        "process_id, tid, name FROM threads",
        "process_id, tid, ts, text, custom_name FROM zones",
        "process_id, frame_set, number, ts, dur FROM frames",
        "process_id, name, ts, value FROM plots",
        "process_id, pool, ts, address FROM allocations",
        "process_id, name, ts, tid FROM lock_events",
        "process_id, ts, dur, category, text FROM sections",
    };
    for (size_t i = 0; i < COUNT_OF(owned); i++) {
        char sql[256];
        snprintf(sql, sizeof sql, "SELECT %s ORDER BY 1, 2, 3", owned[i]);
        const char *got = answer(saved, sql), *wanted = answer(group, sql);
        ck_assert_msg(strcmp(got, wanted) == 0, "%s:\n%.1000s\n%.1000s", sql, got, wanted);
    }
    trace_release(saved);
    trace_release(group);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        trace_release(members[i].trace);
}
END_TEST

START_TEST(twins_in_a_group_are_told_apart_and_a_negative_offset_is_shifted_away)
{
    Trace *trace = must_load(data_path("crash.tracy"));
    const ViewMember members[] = {{trace, 0}, {trace, -5000}};
    Trace *group = view_join(test_budget, members, COUNT_OF(members));
    SaveReport report;
    Trace *saved = save_and_load(group, SAVE_DEFAULTS, &report);
    ck_assert_int_eq(report.time_shift, 5000);
    ck_assert_str_eq(answer(saved, "SELECT process_id, tid, ts FROM zones "
                                   "WHERE name = 'fine' ORDER BY 1"),
                     "[0,20884,419554888],[1,20884,419549888]");
    ck_assert_int_eq(saved->processes.items[0].anchor.wall_ns,
                     trace->processes.items[0].anchor.wall_ns - 5000);
    trace_release(saved);
    trace_release(group);
    trace_release(trace);
}
END_TEST

START_TEST(the_system_threads_of_a_saved_group_go_with_its_cpu_slices)
{
    Trace *first = must_load(data_path("runs/base-07.tracy"));
    Trace *second = must_load(data_path("runs/rerun-07.tracy"));
    Trace *group = view_join(test_budget, (ViewMember[]){{first}, {second}}, 2);
    Trace *saved = save_and_load(group, SAVE_DEFAULTS, NULL);
    const char *sql = "SELECT tid, running_ns, slices FROM system_threads WHERE process_id = 0 AND "
                      "tid IN (SELECT tid FROM cpu_slices WHERE process_id = 0) ORDER BY 1";
    ck_assert_str_ne(answer(first, sql), "");
    ck_assert_str_eq(answer(saved, sql), answer(first, sql));
    trace_release(saved);
    trace_release(group);
    trace_release(second);
    trace_release(first);
}
END_TEST

static const char *earlier_file(void)
{
    const char *path = scratch_path("earlier.tracy");
    write_bytes(path, "earlier", 7);
    return path;
}

static void assert_only_the_earlier_file_is_there(const char *path)
{
    Buffer bytes = file_bytes(path);
    ck_assert_str_eq(bytes.data, "earlier");
    buffer_free(&bytes);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    DIR *listing = opendir(folder);
    ck_assert_ptr_nonnull(listing);
    int entries = 0;
    while (readdir(listing))
        entries++;
    closedir(listing);
    ck_assert_int_eq(entries, 3); /* with . and .. */
}

static bool replace(const Trace *trace, const char *path, Progress *progress, Error *error)
{
    SaveOptions options = SAVE_DEFAULTS;
    options.overwrite = options.image_dictionary = true;
    return tracyfile_save(trace, path, &options, test_budget, progress, &(SaveReport){0}, error);
}

START_TEST(a_refused_or_cancelled_save_changes_nothing)
{
    Trace *trace = random_trace(1, TRACYFILE_NEWEST, 10);
    const char *path = earlier_file();
    static const struct {
        SaveOptions options;
        const char *message;
    } refusals[] = {
        {{.range = {0, 5000}}, "already exists; pass overwrite=true"},
        {{.range = {0, 5000}, .version = TRACY_VERSION(0, 10, 0), .overwrite = true},
         "0.10.0 cannot be written. Choose one from 0.11 to 0.14"},
        {{.range = {5000, 5000}, .overwrite = true}, "from_ns must be less than to_ns"},
        {{.range = {TIME_LIMIT, INT64_MAX}, .overwrite = true}, "the range holds nothing"},
    };
    Error error;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        ck_assert(!tracyfile_save(trace, path, &refusals[i].options, test_budget, NULL,
                                  &(SaveReport){0}, &error));
        ck_assert_msg(strstr(error.message, refusals[i].message), "%s", error.message);
    }
    Progress progress = {0};
    progress_cancel(&progress);
    ck_assert(!replace(trace, path, &progress, &error) && error.code == ERROR_CANCELLED);
    assert_only_the_earlier_file_is_there(path);
    trace_release(trace);
}
END_TEST

/* Past a limit on the size of files a write fails as on a full disk, or its signal kills. */
START_TEST(a_full_disk_or_a_kill_leaves_the_earlier_file_whole)
{
    bool kills = _i;
    Trace *trace = random_trace(1, TRACYFILE_NEWEST, 3000);
    const char *path = earlier_file();
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, kills ? SIG_DFL : SIG_IGN);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000});
        Error error;
        _exit(!replace(trace, path, NULL, &error) && strstr(error.message, "earlier file is whole")
                  ? 0
                  : 1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(kills ? WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ : status == 0);
    assert_only_the_earlier_file_is_there(path);
    trace_release(trace);
}
END_TEST

START_TEST(each_allocation_of_a_save_may_fail)
{
    const ViewMember members[] = {{random_trace(1, TRACYFILE_NEWEST, 8)},
                                  {random_trace(2, TRACYFILE_NEWEST, 8)}};
    Trace *trace = view_join(test_budget, members, 1 + (size_t)_i);
    const char *path = earlier_file();
    size_t used = budget_used(test_budget);
    uint64_t nth = 1;
    for (;; nth++) {
        Error error;
        budget_fail_nth(nth);
        bool saved = replace(trace, path, NULL, &error);
        ck_assert_msg(saved == (budget_fail_nth(0) > 0), "allocation %" PRIu64, nth);
        ck_assert_uint_eq(budget_used(test_budget), used);
        if (saved)
            break;
        ck_assert_msg(error.code == ERROR_OUT_OF_MEMORY, "%s", error.message);
        assert_only_the_earlier_file_is_there(path);
    }
    ck_assert_uint_gt(nth, 100);
    trace_release(trace);
    trace_release(members[0].trace);
    trace_release(members[1].trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_saved_window_has_no_frames_but_its_own, 0, 2);
    tcase_add_loop_test(tests, random_traces_survive_in_every_version, 0, COUNT_OF(versions));
    tcase_add_loop_test(tests, an_older_version_loses_just_what_it_reports, 0, COUNT_OF(versions));
    tcase_add_loop_test(tests, every_codec_level_and_number_of_streams_reads_back, 0, 4);
    tcase_add_loop_test(tests, messages_keep_their_threads_and_equal_texts_are_listed_once, 0, 2);
    tcase_add_loop_test(tests, messages_of_a_range_are_saved_in_order_of_time, 0, 4);
    tcase_add_loop_test(tests, a_range_holds_what_begins_in_it, 0, 12);
    tcase_add_loop_test(tests, a_range_that_begins_during_start_up_keeps_frames_as_they_are, 0, 2);
    tcase_add_loop_test(tests, a_saved_group_loads_as_its_processes, 0, 8);
    tcase_add_test(tests, the_system_threads_of_a_saved_group_go_with_its_cpu_slices);
    tcase_add_test(tests, twins_in_a_group_are_told_apart_and_a_negative_offset_is_shifted_away);
    tcase_add_test(tests, a_refused_or_cancelled_save_changes_nothing);
    tcase_add_loop_test(tests, a_full_disk_or_a_kill_leaves_the_earlier_file_whole, 0, 2);
    tcase_add_loop_test(tests, each_allocation_of_a_save_may_fail, 0, 2);
}
