/* Saving what the .tracy format has no room for: it is adapted, and the report says how. */
#include "base/clock.h"
#include "store/zone_writer.h"
#include "support/capture_files.h"
#include "support/sql_support.h"
#include "tracy/file/format.h"

#include <stdio.h>

#define HOUR (3600 * NS_PER_S)
#define LONGEST_TIME ((INT64_C(1) << 47) - 1)

static Builder *builder;
static SaveReport report;

static StringId name(const char *text)
{
    return builder_name(builder, text, strlen(text));
}

static Process *begin(void)
{
    builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.last_time = NS_PER_S, .timer_mul = 0.5});
    builder_thread(builder, 0, 1);
    builder_add_site(builder, (Site){name("first")});
    return builder->trace->processes.items;
}

static void add_zone(uint32_t site, int64_t ts, int64_t dur)
{
    ZoneWriter *zone_writer = builder_zone_writer(builder, 0);
    zone_writer_begin(zone_writer, ts, site, 0);
    zone_writer_end(zone_writer, ts + dur);
}

/* Fills `report`, and checks the answer to a query on the saved file. */
static Process save(SaveOptions options, const char *sql, const char *rows)
{
    ck_assert(!builder->failed);
    Trace *trace = builder_finish(builder), *saved = save_and_load(trace, options, &report);
    ck_assert_str_eq(answer(saved, sql), rows);
    Process process = saved->processes.items[0];
    trace_release(saved);
    trace_release(trace);
    builder_free(builder);
    return process;
}

/* Site i has zones of i + 1 ns; from `rare` on it has one of them, and before that two. */
static void add_sites(uint32_t count, uint32_t rare, bool is_dynamic)
{
    for (uint32_t i = 0; i < count; i++) {
        char text[16];
        snprintf(text, sizeof text, "site %u", i);
        int64_t site = builder_add_site(builder, (Site){name(text), .is_dynamic = is_dynamic});
        for (int zone = 0; zone < (i < rare ? 2 : 1); zone++)
            add_zone((uint32_t)site, 0, i + 1);
    }
}

START_TEST(sites_past_32767_of_one_kind_use_the_room_of_the_other)
{
    begin();
    add_sites(40000, 0, _i);
    save(SAVE_DEFAULTS,
         "SELECT count(DISTINCT name), sum(name = 'site ' || (dur - 1)), count(custom_name) "
         "FROM zones",
         "[40000,40000,0]");
    ck_assert_uint_eq(report.changes[CHANGE_SITES_MOVED], _i ? 40000 - 32767 : 40001 - 32766);
    ck_assert_uint_eq(report.changes[CHANGE_SITES_FOLDED], 0);
}
END_TEST

START_TEST(the_least_used_sites_share_one_and_their_zones_keep_the_name)
{
    begin();
    add_sites(70000, 60000, true);
    save(SAVE_DEFAULTS,
         "SELECT count(*), sum(coalesce(custom_name, name) = 'site ' || (dur - 1)), "
         "sum(name = '(other sites)'), min(dur) FILTER (WHERE custom_name NOT NULL) > 60000 "
         "FROM zones",
         "[130000,130000,4468,1]");
    ck_assert_uint_eq(report.changes[CHANGE_SITES_FOLDED], 70000 - 65532);
}
END_TEST

START_TEST(a_late_capture_is_shifted_and_its_anchor_with_it)
{
    Process *process = begin();
    process->first_time = 50 * HOUR;
    process->last_time = 51 * HOUR;
    process->anchor = (ClockAnchor){true, 1000, .wall_ns = 7};
    add_zone(0, 50 * HOUR + 5, 20);
    Process saved = save(SAVE_DEFAULTS, "SELECT ts, dur FROM zones", "[5,20]");
    ck_assert_int_eq(report.time_shift, -50 * HOUR);
    ck_assert_uint_eq(report.changes[CHANGE_TIMES_SHIFTED], 50 * HOUR);
    ck_assert_uint_eq(report.changes[CHANGE_TIME_CUT], 0);
    ck_assert_int_eq(saved.last_time, HOUR);
    ck_assert_int_eq(saved.anchor.ticks, 1000 + 100 * HOUR);
    ck_assert_int_eq(saved.anchor.wall_ns, 7 + 50 * HOUR);
}
END_TEST

START_TEST(a_capture_of_over_39_hours_is_saved_in_parts)
{
    begin()->last_time = 60 * HOUR;
    add_zone(0, 5, 20);
    add_zone(0, LONGEST_TIME - 10, 30);
    add_zone(0, 59 * HOUR, 40);
    SaveOptions options = SAVE_DEFAULTS;
    options.range.from = _i ? LONGEST_TIME : 0;
    save(options, "SELECT dur FROM zones", _i ? "[40]" : "[20],[10]");
    ck_assert_uint_eq(report.changes[CHANGE_TIME_CUT], _i ? 0 : 60 * HOUR + 1 - LONGEST_TIME);
    ck_assert_uint_eq(report.changes[CHANGE_TIMES_CLAMPED], !_i);
}
END_TEST

START_TEST(a_lock_is_split_for_each_64_threads)
{
    uint64_t threads = _i ? 150 : 64;
    begin();
    builder_add_lock(builder,
                     (Lock){.name = name("busy"), .announced = true, .terminate_ts = ABSENT});
    Table *events = builder_table(builder, builder->trace->locks.items[0].events);
    for (int64_t ts = 0; ts < (int64_t)threads * 6; ts++)
        builder_add_row(builder, events, ts,
                        builder_thread(builder, 0, 1 + (uint64_t)ts / 3 % threads), ts % 3, ABSENT);
    save(SAVE_DEFAULTS,
         _i ? "SELECT name, count(DISTINCT tid), sum(tid = 1 + ts / 3 % 150) FROM lock_events "
              "GROUP BY lock_id"
            : "SELECT name, count(DISTINCT tid), count(*) FROM lock_events GROUP BY lock_id",
         _i ? "[\"busy\",64,384],[\"busy\",64,384],[\"busy\",22,132]" : "[\"busy\",64,384]");
    ck_assert_uint_eq(report.changes[CHANGE_LOCKS_SPLIT], (uint64_t)_i);
}
END_TEST

START_TEST(threads_past_16_bits_keep_their_zones_and_messages)
{
    begin();
    for (uint64_t tid = 2; tid <= 65540; tid++)
        builder_thread(builder, 0, tid);
    builder_add_pool(builder, (Pool){.is_default = true});
    Table *allocations = builder_table(builder, builder->trace->pools.items[0].allocations);
    for (int64_t thread = 65534; thread <= 65535; thread++)
        builder_add_row(builder, allocations, thread, ABSENT, thread, 1, thread, 0, ABSENT);
    zone_writer_begin(builder_zone_writer(builder, 65539), 5, 0, 0);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES), 5, 65538,
                    name("m"));
    save(SAVE_DEFAULTS,
         "SELECT tid FROM zones UNION ALL SELECT tid FROM messages UNION ALL "
         "SELECT tid FROM allocations",
         "[65540],[65539],[65535],[null]");
    ck_assert_uint_eq(report.changes[CHANGE_THREADS_UNNUMBERED], 5);
}
END_TEST

/* Of all real data this takes the most memory for its size in a file. */
START_TEST(many_threads_that_are_all_alike_are_no_compression_bomb)
{
    enum { THREADS = 400000 };
    begin();
    for (uint64_t tid = 1; tid <= THREADS; tid++) {
        ZoneWriter *zones = builder_zone_writer(builder, (size_t)builder_thread(builder, 0, tid));
        zone_writer_begin(zones, 0, 0, 0);
        zone_writer_end(zones, 5);
    }
    save(SAVE_DEFAULTS, "SELECT count(*) FROM threads", "[400000]");
}
END_TEST

START_TEST(smaller_limits_are_met_and_counted)
{
    char long_name[2001] = {0};
    for (size_t i = 0; i < 2000; i += 2)
        memcpy(long_name + i, "\xc3\xa9", 3);
    Process *process = begin();
    process->program = name(long_name);
    process->tracy_version = TRACYFILE_NEWEST;
    builder_add_pool(builder, (Pool){.is_default = true});
    builder_add_row(builder, builder_table(builder, builder->trace->pools.items[0].allocations), 1,
                    ABSENT, 16, INT64_MAX, 0, 0, ABSENT);
    builder_add_row(builder, builder_thread_table(builder, 0, TABLE_SAMPLES), 1, 0);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES), 1, ABSENT,
                    name("stray"));
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_CPU_SLICES), 1, 1, 256, 1);
    builder_add_gpu_context(builder, (GpuContext){.type = 8});
    SaveOptions options = SAVE_DEFAULTS;
    options.version = TRACYFILE_OLDEST_WRITTEN;
    save(options,
         "SELECT length(program), size, messages.tid, (SELECT count(*) FROM samples) "
         "FROM processes, allocations, messages",
         "[511,140737488355327,1,0]");
    const Change changes[] = {CHANGE_HEADER_TEXTS,    CHANGE_SIZES_CLAMPED, CHANGE_SAMPLES,
                              CHANGE_MESSAGE_THREADS, CHANGE_CPU_SLICES,    CHANGE_GPU_TYPES};
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        ck_assert_msg(report.changes[changes[i]] == 1, "%s", save_changes[changes[i]].name);
}
END_TEST

/* Tracy's own files have such a time if the program uses fibers. */
START_TEST(a_crash_before_time_0_stays_there)
{
    begin()->crash = (Crash){true, 0, -500, name("fault")};
    save(SAVE_DEFAULTS, "SELECT ts FROM crashes", "[-500]");
    ck_assert_uint_eq(report.changes[CHANGE_TIMES_CLAMPED], 0);
}
END_TEST

/* An imported trace has no start-up marks, and its first frames must not be taken for them. */
START_TEST(frames_that_are_not_from_tracy_get_opening_marks_before_them)
{
    begin();
    builder_add_frame_set(builder, (FrameSet){.continuous = true});
    for (int64_t ts = 100; ts <= 400; ts += 100)
        builder_add_row(builder, builder_table(builder, builder->trace->frame_sets.items[0].frames),
                        ts, ABSENT);
    save(SAVE_DEFAULTS, "SELECT count, total_ns FROM frame_stats", "[3,300]");
    ck_assert_uint_eq(report.changes[CHANGE_FRAMES_ADDED], 2);
    ck_assert_uint_eq(report.version, TRACYFILE_OLDEST_WRITTEN);
}
END_TEST

START_TEST(a_window_is_saved_from_where_it_begins)
{
    begin()->tracy_version = TRACYFILE_NEWEST;
    builder_add_frame_set(builder, (FrameSet){.continuous = true});
    ZoneWriter *zone_writer = builder_zone_writer(builder, 0);
    zone_writer_begin(zone_writer, 0, 0, 0);
    for (int64_t ts = 0; ts < 50000; ts += 10) {
        builder_add_row(builder, builder_table(builder, builder->trace->frame_sets.items[0].frames),
                        ts, ABSENT);
        add_zone(0, ts, 5);
    }
    builder_drop_before(builder, 30000);
    Trace *window = builder_snapshot(builder, test_budget);
    Trace *saved = save_and_load(window, SAVE_DEFAULTS, &report);
    static const char *const queries[] = {
        "SELECT count(*), min(ts), sum(dur) FROM zones",
        "SELECT number FROM frames WHERE ts = 40000",
        "SELECT count, total_ns FROM frame_stats",
    };
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        ck_assert_str_eq(answer(saved, queries[i]), answer(window, queries[i]));
    ck_assert_int_eq(trace_extent(saved).from, 30000);
    trace_release(saved);
    trace_release(window);
    builder_free(builder);
}
END_TEST

START_TEST(the_default_version_is_one_that_the_users_tracy_opens)
{
    static const struct {
        uint32_t protocol, version, saved;
    } sources[] = {
        {63, TRACY_VERSION(0, 9, 1), TRACY_VERSION(0, 11, 0)},
        {69, TRACY_VERSION(0, 11, 1), TRACY_VERSION(0, 11, 1)},
        {72, TRACY_VERSION(0, 11, 2), TRACY_VERSION(0, 11, 2)},
        {0, TRACY_VERSION(0, 12, 2), TRACY_VERSION(0, 12, 2)},
    };
    Process *process = begin();
    process->protocol = sources[_i].protocol;
    process->tracy_version = sources[_i].version;
    ck_assert_uint_eq(save(SAVE_DEFAULTS, "SELECT count(*) FROM zones", "[0]").tracy_version,
                      sources[_i].saved);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, many_threads_that_are_all_alike_are_no_compression_bomb);
    tcase_add_loop_test(tests, sites_past_32767_of_one_kind_use_the_room_of_the_other, 0, 2);
    tcase_add_test(tests, the_least_used_sites_share_one_and_their_zones_keep_the_name);
    tcase_add_test(tests, a_late_capture_is_shifted_and_its_anchor_with_it);
    tcase_add_loop_test(tests, a_capture_of_over_39_hours_is_saved_in_parts, 0, 2);
    tcase_add_loop_test(tests, a_lock_is_split_for_each_64_threads, 0, 2);
    tcase_add_test(tests, threads_past_16_bits_keep_their_zones_and_messages);
    tcase_add_test(tests, smaller_limits_are_met_and_counted);
    tcase_add_test(tests, a_crash_before_time_0_stays_there);
    tcase_add_test(tests, frames_that_are_not_from_tracy_get_opening_marks_before_them);
    tcase_add_test(tests, a_window_is_saved_from_where_it_begins);
    tcase_add_loop_test(tests, the_default_version_is_one_that_the_users_tracy_opens, 0, 4);
}
