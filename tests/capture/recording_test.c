/* Recordings of real clients, whole and damaged. Each of data/streams/NAME.tracy is what the
 * tracy-capture of that release made of the very same stream. */
#include "capture/record_format.h"
#include "capture/recording.h"
#include "store/table_write.h"
#include "support/capture_files.h"
#include "support/sql_support.h"
#include "support/trace_text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char *stream_path(const char *name, uint32_t protocol, const char *suffix)
{
    char file[64];
    snprintf(file, sizeof file, "streams/%s-%u%s", name, protocol, suffix);
    return data_path(file);
}

/* Tracy 0.12 stores a fiber's turns without their start. */
static void forget_fiber_turns(Trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++)
        if (trace->threads.items[i].is_fiber)
            table_drop_before(
                trace->tables.items[thread_table_id(&trace->threads.items[i], TABLE_SWITCHES)],
                INT64_MAX);
}

static void assert_same_as_tracy(const char *name, uint32_t protocol, const char *suffix)
{
    char recording[32], file[32];
    snprintf(recording, sizeof recording, "%s" RECORDING_SUFFIX, suffix);
    snprintf(file, sizeof file, "%s.tracy", suffix);
    Trace *replayed = must_load(stream_path(name, protocol, recording));
    ck_assert(!replayed->partial && replayed->processes.items[0].protocol == protocol);
    /* Saving leaves out what that release's files cannot hold. */
    Trace *ours = save_and_load(replayed, SAVE_DEFAULTS, NULL);
    Trace *theirs = must_load(stream_path(name, protocol, file));

    /* Tracy's files have no anchor or ending, and their last time ignores some kinds of event. */
    const Process *process = theirs->processes.items;
    ck_assert_int_ge(ours->processes.items[0].last_time, process->last_time);
    ours->processes.items[0].last_time = process->last_time;
    ours->processes.items[0].anchor = process->anchor;
    ours->processes.items[0].end_reason = process->end_reason;
    ours->processes.items[0].exit = process->exit;
    if (protocol == 74) {
        forget_fiber_turns(ours);
        forget_fiber_turns(theirs);
    }
    assert_same_trace(ours, theirs);
    trace_release(theirs);
    trace_release(ours);
    trace_release(replayed);
}

START_TEST(every_protocol_decodes_as_in_tracy)
{
    if (!protocols[_i].is_released)
        return;
    assert_same_as_tracy("game", protocols[_i].number, "");
    assert_same_as_tracy("rare", protocols[_i].number, "");
}
END_TEST

/* Each pair is one program, built with a commit between releases and with a release. */
START_TEST(a_protocol_between_releases_decodes_as_a_released_one)
{
    static const uint32_t pairs[][2] = {{65, 66}, {68, 69}, {72, 74}, {73, 74}, {75, 74},
                                        {77, 74}, {78, 74}, {79, 74}, {80, 74}, {81, 74}};
    static const char *const questions[] = {
        "SELECT name, text FROM zones ORDER BY 1",
        "SELECT text, severity FROM messages WHERE source = 'user' ORDER BY ts",
        "SELECT pool, address, size, free_ts IS NULL FROM allocations ORDER BY ts",
        "SELECT name, depth, dur IS NULL FROM gpu_zones ORDER BY cpu_ts",
        "SELECT name, kind FROM lock_events ORDER BY ts",
        "SELECT count(DISTINCT tid), count(DISTINCT ts), max(ts) < 5e9 FROM samples",
        "SELECT count(*) FROM switch_samples",
        "SELECT cpu FROM context_switches ORDER BY 1",
        "SELECT end_reason, (SELECT total(count) FROM oddities) FROM processes",
    };
    Trace *between = must_load(stream_path("rare", pairs[_i][0], RECORDING_SUFFIX));
    Trace *released = must_load(stream_path("rare", pairs[_i][1], RECORDING_SUFFIX));
    ck_assert_uint_eq(between->processes.items[0].protocol, pairs[_i][0]);
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        ck_assert_str_ne(answer(released, questions[i]), "");
        ck_assert_str_eq(answer(between, questions[i]), answer(released, questions[i]));
    }
    trace_release(between);
    trace_release(released);
}
END_TEST

/* Only a thread with many zones takes the decoder's fast loop. */
START_TEST(a_long_run_of_zones_decodes_as_in_tracy)
{
    assert_same_as_tracy("flood", 76, "");
}
END_TEST

START_TEST(an_on_demand_stream_decodes_as_in_tracy)
{
    assert_same_as_tracy("on-demand", 82, "-1");
}
END_TEST

/* This release does not announce a context again to a profiler that connects later. */
START_TEST(a_real_clients_unannounced_gpu_context_keeps_its_zones)
{
    Trace *trace = must_load(stream_path("on-demand", 69, RECORDING_SUFFIX));
    ck_assert_uint_eq(trace->processes.items[0].oddities[ODDITY_UNKNOWN_GPU_CONTEXT], 1);
    ck_assert_str_eq(
        answer(trace, "SELECT name, depth, dur, count(*) FROM gpu_zones GROUP BY 1, 2, 3"),
        "[\"gpu frame\",0,200000,11],[\"shadows\",1,50000,11]");
    trace_release(trace);
}
END_TEST

START_TEST(a_recording_keeps_the_part_that_its_triggers_chose)
{
    Trace *trace = must_load(stream_path("triggers", 82, RECORDING_SUFFIX));
    ck_assert_int_eq(trace->processes.items[0].end_reason, END_STOPPED);
    ck_assert_str_eq(answer(trace, "SELECT min(number), max(number), count(dur) FROM frames "
                                   "WHERE frame_set = 'main'"),
                     "[4,8,4]");
    ck_assert_str_eq(answer(trace, "SELECT count(*) FROM zones WHERE name = 'update'"), "[4]");
    trace_release(trace);
}
END_TEST

START_TEST(a_recording_keeps_its_exit_status_and_its_measured_start)
{
    Trace *crash = must_load(stream_path("crash", 82, RECORDING_SUFFIX));
    ck_assert_str_eq(answer(crash, "SELECT end_reason, signal FROM processes"), "[\"crashed\",6]");
    Trace *remote = must_load(stream_path("remote", 76, RECORDING_SUFFIX));
    ck_assert_int_lt(remote->processes.items[0].anchor.wall_error_ns, 200000000);
    trace_release(remote);
    trace_release(crash);
}
END_TEST

static Trace *load_bytes(const Buffer *bytes, size_t size, Error *error)
{
    write_bytes(scratch_path("copy"), bytes->data, size);
    int fd = open(scratch_path("copy"), O_RDONLY);
    Trace *trace = recording_load(fd, test_budget, NULL, error);
    close(fd);
    return trace;
}

static uint64_t zones_in(Trace *trace)
{
    ck_assert(trace && trace->partial && strstr(trace->warning, "last whole record"));
    uint64_t zones = trace_count(trace, TABLE_ZONES);
    trace_release(trace);
    return zones;
}

START_TEST(a_cut_or_damaged_recording_opens_up_to_its_last_whole_record)
{
    Buffer bytes = file_bytes(stream_path("game", 82, RECORDING_SUFFIX));
    size_t greeting_end = sizeof(RecordingHeader) + sizeof(RecordHeader) + sizeof(Hello);
    uint64_t before = 0;
    Error error;
    for (size_t at = greeting_end; at < bytes.size; at += 13) {
        uint64_t zones = zones_in(load_bytes(&bytes, at, &error));
        ck_assert_uint_ge(zones, before);
        before = zones;
        bytes.data[at] ^= 4;
        ck_assert_uint_eq(zones_in(load_bytes(&bytes, bytes.size, &error)), zones);
        bytes.data[at] ^= 4;
    }
    ck_assert_uint_eq(before, 259);

    ck_assert(!load_bytes(&bytes, greeting_end - 1, &error) && error.code == ERROR_DAMAGED);
    bytes.data[strlen(RECORDING_MAGIC)] = 3;
    ck_assert(!load_bytes(&bytes, bytes.size, &error) && error.code == ERROR_UNSUPPORTED_VERSION);
}
END_TEST

START_TEST(each_refused_allocation_is_an_error_or_does_no_harm)
{
    const char *path = _i == 2 ? data_path("streams/ring-rare" RECORDING_SUFFIX)
                               : stream_path(_i ? "game" : "rare", 82, RECORDING_SUFFIX);
    Trace *whole = must_load(path);
    Budget *budget = budget_new(NULL, 0);
    int fd = open(path, O_RDONLY);
    uint64_t refusals = 0;
    for (uint64_t nth = 1, left = 0; left == 0; nth++) {
        Error error;
        budget_fail_nth(nth);
        Trace *trace = recording_load(fd, budget, NULL, &error);
        left = budget_fail_nth(0);
        if (trace)
            assert_same_trace(trace, whole);
        else
            ck_assert_msg(error.code == ERROR_OUT_OF_MEMORY, "%s", error.message);
        refusals += !trace;
        trace_release(trace);
        ck_assert_uint_eq(budget_used(budget), 0);
    }
    ck_assert_uint_gt(refusals, 100);
    close(fd);
    budget_release(budget);
    trace_release(whole);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_protocol_between_releases_decodes_as_a_released_one, 0, 9);
    tcase_add_loop_test(tests, every_protocol_decodes_as_in_tracy, 0, PROTOCOL_COUNT);
    tcase_add_test(tests, a_long_run_of_zones_decodes_as_in_tracy);
    tcase_add_test(tests, an_on_demand_stream_decodes_as_in_tracy);
    tcase_add_test(tests, a_real_clients_unannounced_gpu_context_keeps_its_zones);
    tcase_add_test(tests, a_recording_keeps_the_part_that_its_triggers_chose);
    tcase_add_test(tests, a_recording_keeps_its_exit_status_and_its_measured_start);
    tcase_add_test(tests, a_cut_or_damaged_recording_opens_up_to_its_last_whole_record);
    tcase_add_loop_test(tests, each_refused_allocation_is_an_error_or_does_no_harm, 0, 3);
}
