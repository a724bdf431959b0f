/* The parts of handling many processes: alignment, manifests, announcements and ports. */
#include "analysis/align.h"
#include "base/clock.h"
#include "capture/start_time_estimate.h"
#include "discover/announce.h"
#include "discover/local_process.h"
#include "group/manifest.h"
#include "store/builder.h"
#include "support/support.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#define NOON (1800000000 * NS_PER_S)
#define WEEK_OF_TICKS (INT64_C(7) * 86400 * 2 * NS_PER_S)

/* A process that ran for a second on a 2 GHz timer, and knows the wall clock to a millisecond. */
static AlignMember member(const char *boot_id, int64_t ticks, double timer_mul, int64_t wall_ns)
{
    Builder *builder = builder_new(test_budget);
    ClockAnchor anchor = {ticks != ABSENT, ticks, builder_name(builder, boot_id, strlen(boot_id)),
                          wall_ns, NS_PER_MS};
    builder_add_process(builder,
                        (Process){.last_time = NS_PER_S, .anchor = anchor, .timer_mul = timer_mul});
    AlignMember made = {builder_finish(builder), ABSENT, ABSENT};
    builder_free(builder);
    return made;
}

static void align(AlignMember *members, size_t count)
{
    ck_assert(align_members(members, count, test_budget));
    for (size_t i = 0; i < count; i++)
        trace_release((Trace *)members[i].trace);
}

static void expect(const AlignMember *aligned, AlignMethod method, size_t reference, int64_t offset)
{
    ck_assert_str_eq(align_method_name(aligned->result.method), align_method_name(method));
    ck_assert_uint_eq(aligned->result.reference, reference);
    ck_assert_int_eq(aligned->result.offset, offset);
}

START_TEST(ticks_align_exactly_after_a_week_of_uptime)
{
    AlignMember members[] = {member("a", WEEK_OF_TICKS, 0.5, NOON),
                             member("a", WEEK_OF_TICKS + 6000, 0.500005, NOON + NS_PER_MS),
                             member("a", WEEK_OF_TICKS - 800, 0.5, NOON)};
    align(members, COUNT_OF(members));
    expect(&members[0], ALIGN_REFERENCE, 0, 0);
    expect(&members[1], ALIGN_TICKS, 0, 3000);
    expect(&members[2], ALIGN_TICKS, 0, -400);
    /* Calibrations 10 ppm apart drift by 10 microseconds in the second. */
    ck_assert_double_eq_tol((double)members[1].result.error_ns, 10000, 5);
}
END_TEST

START_TEST(other_machines_go_by_the_wall_clock_and_take_their_neighbours_along)
{
    AlignMember members[] = {member("a", 1000, 0.5, NOON), member("b", 1000, 0.5, NOON + NS_PER_S),
                             member("b", 1000 + 2 * NS_PER_S, 0.5, NOON + 2 * NS_PER_S),
                             member("c", ABSENT, 0.5, 0)};
    align(members, COUNT_OF(members));
    expect(&members[1], ALIGN_WALL_CLOCK, 0, NS_PER_S);
    ck_assert_int_ge(members[1].result.error_ns, 2 * NS_PER_MS);
    expect(&members[2], ALIGN_TICKS, 1, 2 * NS_PER_S);
    ck_assert_int_lt(members[2].result.error_ns, 1000);
    ck_assert_int_eq(members[2].result.group_error_ns,
                     members[1].result.error_ns + members[2].result.error_ns);
    expect(&members[3], ALIGN_NONE, 3, 0);
    ck_assert_int_eq(members[3].result.group_error_ns, ABSENT);
    ck_assert_int_eq(members[3].result.error_ns, ABSENT);
}
END_TEST

START_TEST(an_offset_beats_a_marker_and_a_marker_beats_the_clocks)
{
    AlignMember members[] = {member("a", 0, 0.5, NOON), member("a", 200, 0.5, NOON),
                             member("a", 400, 0.5, NOON), member("a", 600, 0.5, NOON)};
    members[0].marker_ts = 5000;
    members[1].marker_ts = members[2].marker_ts = 7000;
    members[2].given_offset = 42;
    align(members, COUNT_OF(members));
    expect(&members[1], ALIGN_MARKER, 0, -2000);
    expect(&members[2], ALIGN_GIVEN, 2, 42);
    expect(&members[3], ALIGN_TICKS, 0, 300);
}
END_TEST

/* The program began at noon, and we shake hands a minute later. */
static StartTimeEstimate connect_late(void)
{
    return start_time_estimate_new(
        &(Greeting){.wall_ns = NOON + 60001 * NS_PER_MS, .round_trip_ns = 2 * NS_PER_MS});
}

static bool arrive(StartTimeEstimate *start_estimate, int64_t at_ms, int64_t newest_ms, size_t size)
{
    return start_time_estimate_add(start_estimate, NOON + at_ms * NS_PER_MS, newest_ms * NS_PER_MS,
                                   size);
}

START_TEST(the_start_is_bounded_once_the_backlog_has_drained)
{
    StartTimeEstimate start_estimate = connect_late();
    StartTime start;
    for (int i = 1; i <= 5; i++)
        ck_assert(!arrive(&start_estimate, 60002 + i, i * INT64_C(10000), FRAME_LIMIT - 10));
    ck_assert(!arrive(&start_estimate, 60010, 60005, 100));
    ck_assert(!start_time_estimate_find(&start_estimate, &start));
    ck_assert(!arrive(&start_estimate, 60020, 60018, 100));
    ck_assert(!arrive(&start_estimate, 60030, 60025, 100));
    ck_assert(arrive(&start_estimate, 61500, 61400, 100));
    ck_assert(start_time_estimate_find(&start_estimate, &start));
    ck_assert_int_eq(start.wall_ns, NOON + 2 * NS_PER_MS);
    ck_assert_int_eq(start.error_ns, 27 * NS_PER_MS);
}
END_TEST

START_TEST(a_finished_program_or_a_replay_bounds_nothing)
{
    StartTimeEstimate finished = connect_late(), replay = connect_late();
    StartTime start;
    for (int i = 1; i <= 5; i++) {
        arrive(&finished, 60002 + i, 300, 100);
        arrive(&replay, 60002 + i, i * INT64_C(1000), 100);
    }
    ck_assert(!start_time_estimate_find(&finished, &start));
    ck_assert(!start_time_estimate_find(&replay, &start));
}
END_TEST

START_TEST(a_measured_start_overrules_a_wrong_clock)
{
    AlignMember members[] = {member("a", 0, 0.5, NOON), member("b", 0, 0.5, NOON + 300 * NS_PER_S),
                             member("b", 0, 0.5, NOON)};
    Process *told = members[1].trace->processes.items,
            *measured = members[2].trace->processes.items;
    told->anchor.wall_error_ns = NS_PER_S;
    told->capture_time = measured->capture_time = NOON / NS_PER_S + 300;
    align(members, COUNT_OF(members));
    expect(&members[1], ALIGN_WALL_CLOCK, 0, 0);
    expect(&members[2], ALIGN_TICKS, 1, 0);
}
END_TEST

static bool read_manifest(const char *text, GroupPlan *plan, Error *error)
{
    const char *path = scratch_path("a" MANIFEST_SUFFIX);
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    ck_assert(manifest_probe(path));
    FileIdentity identity;
    *plan = (GroupPlan){0};
    return manifest_read(path, test_budget, plan, &identity, error);
}

START_TEST(a_manifest_keeps_any_path)
{
    PlannedMember written = {.path = "/a b/100%41\nmember path=größe",
                             .outcome = {END_CRASHED, {EXIT_BY_SIGNAL, 11}},
                             .given_offset = -5};
    Buffer text = {.budget = test_budget};
    manifest_add_header(&text, "message:x = 1");
    manifest_add_member(&text, &written);
    GroupPlan plan;
    Error error;
    assert_ok(read_manifest(text.data, &plan, &error), &error);
    ck_assert_str_eq(plan.align_on, "message:x = 1");
    ck_assert_uint_eq(plan.members.count, 1);
    const PlannedMember *read = plan.members.items;
    ck_assert_str_eq(read->path, written.path);
    ck_assert_int_eq(read->outcome.end_reason, END_CRASHED);
    ck_assert_int_eq(exit_number(read->outcome.exit, EXIT_BY_SIGNAL), 11);
    ck_assert_int_eq(read->given_offset, -5);
}
END_TEST

START_TEST(a_bad_manifest_is_refused_and_a_richer_one_is_not)
{
    GroupPlan plan;
    Error error;
    ck_assert(!read_manifest("tracyd-group 2\n", &plan, &error));
    ck_assert_int_eq(error.code, ERROR_UNSUPPORTED_VERSION);
    ck_assert(!read_manifest("tracyd-group 1\nmember path=a\nmember signal=256\n", &plan, &error));
    ck_assert(error.code == ERROR_DAMAGED && strstr(error.message, "line 3"));
    ck_assert(
        !read_manifest("tracyd-group 1\nmember offset_ns=99999999999999999999", &plan, &error));
    assert_ok(read_manifest("tracyd-group 1\nlater a=b\nmember new=1 path=c\n", &plan, &error),
              &error);
    ck_assert_str_eq(plan.members.items[0].path, scratch_path("c"));
}
END_TEST

START_TEST(announcements_of_every_version_are_read)
{
#define DATAGRAM(bytes) bytes, sizeof(bytes)
    static const struct {
        const char *bytes;
        size_t size;
        uint16_t port;
        uint64_t pid;
    } samples[] = {
        {DATAGRAM("\0\0\0\0\x45\0\0\0\7\0\0\0game"), 8086, 0},
        {DATAGRAM("\1\0\0\0\x45\0\0\0\x97\x1f\0\0\7\0\0\0game"), 8087, 0},
        {DATAGRAM("\2\0\x98\x1f\x45\0\0\0\7\0\0\0game"), 8088, 0},
        {DATAGRAM("\3\0\x99\x1f\x45\0\0\0\x39\x30\0\0\0\0\0\0\7\0\0\0game"), 8089, 12345},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const uint8_t *bytes = (const uint8_t *)samples[i].bytes;
        Announcement heard;
        ck_assert(announcement_parse(bytes, samples[i].size, &heard));
        ck_assert_str_eq(heard.program, "game");
        ck_assert(heard.protocol == 69 && heard.active_s == 7);
        ck_assert(heard.port == samples[i].port && heard.pid == samples[i].pid);
        for (size_t size = 0; size < samples[i].size - sizeof "game"; size++)
            ck_assert(!announcement_parse(bytes, size, &heard));
    }
}
END_TEST

static LocalSocket find_socket(const LocalSockets *sockets, uint16_t port)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->items[i].port == port && strcmp(sockets->items[i].address, "127.0.0.1") == 0)
            return sockets->items[i];
    ck_abort_msg("port %u is not listed", port);
}

START_TEST(a_listener_is_found_both_ways_and_not_taken_for_a_client)
{
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct stat status;
    ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)&own, sizeof own) == 0 && listen(fd, 4) == 0);
    ck_assert(!getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) &&
              !fstat(fd, &status));
    uint16_t port = ntohs(own.sin_port);
    LocalSockets sockets = {0};
    Error error;
    assert_ok(local_sockets_from_proc(SOCKETS_LISTENING, test_budget, &sockets, &error), &error);
    ck_assert_uint_eq(find_socket(&sockets, port).inode, status.st_ino);
    assert_ok(local_sockets_list(SOCKETS_LISTENING, test_budget, &sockets, &error), &error);
    LocalSocket found = find_socket(&sockets, port);
    Listener listener = listener_identify(&found);
    ck_assert(listener.pid == getpid() && !listener.is_tracy);
    ck_assert_int_eq(process_watch_client((uint64_t)getpid(), port, test_budget).fd, -1);
    close(fd);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ticks_align_exactly_after_a_week_of_uptime);
    tcase_add_test(tests, other_machines_go_by_the_wall_clock_and_take_their_neighbours_along);
    tcase_add_test(tests, an_offset_beats_a_marker_and_a_marker_beats_the_clocks);
    tcase_add_test(tests, the_start_is_bounded_once_the_backlog_has_drained);
    tcase_add_test(tests, a_finished_program_or_a_replay_bounds_nothing);
    tcase_add_test(tests, a_measured_start_overrules_a_wrong_clock);
    tcase_add_test(tests, a_manifest_keeps_any_path);
    tcase_add_test(tests, a_bad_manifest_is_refused_and_a_richer_one_is_not);
    tcase_add_test(tests, a_listener_is_found_both_ways_and_not_taken_for_a_client);
    tcase_add_test(tests, announcements_of_every_version_are_read);
}
