/* Access, connections, the pid file, a stuck registry and the crash handler. */
#include "base/clock.h"
#include "base/file.h"
#include "base/peer_owner.h"
#include "base/thread.h"
#include "server/http/access.h"
#include "server/http/connections.h"
#include "server/listener.h"
#include "server/supervise/crash.h"
#include "server/supervise/health.h"
#include "server/supervise/pidfile.h"
#include "service/registry.h"
#include "support/support.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCAL "127.0.0.1"

static const struct {
    const char *bind, *token;
    Caller caller;
    unsigned status, open_status;
} visits[] = {
    {LOCAL, NULL, {"localhost:80", .from_owner = true}, 200, 200},
    {LOCAL, NULL, {"[::1]:80", "http://LOCALHOST:80", .from_owner = true}, 200, 200},
    {LOCAL, NULL, {NULL, NULL, "Bearer any", true}, 200, 200},
    {LOCAL, NULL, {LOCAL}, 403, 200},
    {LOCAL, NULL, {LOCAL, NULL, "Bearer "}, 403, 200},
    {LOCAL, NULL, {"localhost.example", .from_owner = true}, 403, 403},
    {LOCAL, NULL, {"127.0.0.1:80@example", .from_owner = true}, 403, 403},
    {LOCAL, NULL, {"localhost:80", "http://localhost:81", .from_owner = true}, 403, 403},
    {LOCAL, NULL, {"localhost:80", "null", .from_owner = true}, 403, 403},
    {LOCAL, "key", {LOCAL, .from_owner = true}, 200, 200},
    {LOCAL, "key", {LOCAL}, 401, 200},
    {LOCAL, "key", {LOCAL, NULL, "bearer key"}, 200, 200},
    {LOCAL, "key", {LOCAL, NULL, "Bearer ke"}, 401, 200},
    {LOCAL, "key", {LOCAL, NULL, "Bearer keys", true}, 401, 200},
    {"::", "key", {"box.example", "https://box.example", "Bearer key"}, 200, 200},
    {"::", "key", {"box.example", "http://other.example", "Bearer key"}, 403, 403},
    {"::", "key", {"rebound.example", "http://rebound.example", NULL, true}, 401, 200},
};

static unsigned status_for(const Access *access, const Caller *caller, bool open)
{
    Error error;
    return access_check(access, caller, open, &error) ? 200 : error_http_status(error.code);
}

START_TEST(callers_are_admitted_or_refused)
{
    Access access;
    Error error;
    Settings settings = {.bind = visits[_i].bind, .token = visits[_i].token};
    assert_ok(access_init(&access, &settings, &error), &error);
    ck_assert_uint_eq(status_for(&access, &visits[_i].caller, false), visits[_i].status);
    ck_assert_uint_eq(status_for(&access, &visits[_i].caller, true), visits[_i].open_status);
}

START_TEST(bad_access_settings_are_refused)
{
    Access access;
    Error error;
    ck_assert(!access_init(&access, &(Settings){.bind = "0.0.0.0"}, &error));
    ck_assert(!access_init(&access, &(Settings){.bind = "example.com", .token = "a"}, &error));
    ck_assert(!access_init(&access, &(Settings){.bind = LOCAL, .token_file = "/dev/null"}, &error));
    ck_assert(!access_init(&access, &(Settings){.bind = LOCAL, .token = "two secrets"}, &error));
    ck_assert_ptr_null(strstr(error.message, "secrets"));
}

START_TEST(the_owner_of_a_connection_is_known_until_it_closes)
{
    Address local, peer;
    Error error;
    ck_assert(address_parse_with_port(&local, LOCAL));
    int listener = http_listen(&local, &error), client = socket(AF_INET, SOCK_STREAM, 0);
    assert_ok(listener >= 0, &error);
    ck_assert_int_eq(connect(client, &local.any, address_size(&local)), 0);
    ck_assert_int_eq(fcntl(listener, F_SETFL, 0), 0);
    int accepted = accept(listener, &peer.any, &(socklen_t){sizeof peer});

    uid_t asked = 12345, listed = 12345;
    ck_assert(socket_peer_owner(accepted, &asked));
    ck_assert(socket_peer_owner_from_proc(&local, &peer, &listed));
    ck_assert(asked == geteuid() && listed == geteuid());
    close(client);
    ck_assert(!socket_peer_owner(accepted, &asked));
    ck_assert(!socket_peer_owner_from_proc(&local, &peer, &listed));
}

static bool was_hung_up_on(int socket)
{
    return recv(socket, &(char){0}, 1, MSG_DONTWAIT) == 0;
}

START_TEST(the_longest_waiting_connection_makes_room)
{
    enum { WORKING, OLDEST, RECENT, NEWCOMER, COUNT };
    Connections all;
    Connection *connections[COUNT];
    int ends[COUNT][2];
    connections_init(&all, COUNT - 1);
    for (int i = 0; i < COUNT; i++) {
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i]), 0);
        connections[i] = connections_add(&all, ends[i][0]);
        connections[i]->waiting_since = i;
        connection_set_working(connections[WORKING], true);
    }
    for (int i = 0; i < COUNT; i++)
        ck_assert(was_hung_up_on(ends[i][1]) == (i == OLDEST));
    connections_drop_older(&all, NEWCOMER);
    for (int i = 0; i < COUNT; i++) {
        ck_assert(was_hung_up_on(ends[i][1]) == (i == OLDEST || i == RECENT));
        connections_remove(&all, connections[i]);
    }
    ck_assert_uint_eq(all.count, 0);
}

START_TEST(a_replaced_server_leaves_its_successor_recorded)
{
    const char *folder = scratch_path("");
    Address old, fresh, found;
    pid_t pid;
    Error error;
    ck_assert(address_parse_with_port(&old, "127.0.0.1:1") &&
              address_parse_with_port(&fresh, "[::1]:2"));
    int first = pidfile_publish(folder, &old, &error);
    int second = pidfile_publish(folder, &fresh, &error);
    pidfile_withdraw(folder, first);
    ck_assert(pidfile_read(folder, &pid, &found));
    ck_assert_int_eq(pid, getpid());
    ck_assert_str_eq(address_format(&found).text, "[::1]:2");

    /* As after kill -9 and the reuse of its pid: the process exists, but holds no lock. */
    close(second);
    ck_assert(!pidfile_read(folder, &pid, &found));
}

static Service *stuck_service;
static bool stuck_health;
static Error stuck_error;

static void check_health(void *unused)
{
    (void)unused;
    ServiceStatus status;
    stuck_health = health_check(&(Health){0}, stuck_service, 0, &status, &stuck_error);
}

/* The registry calls this under its lock. */
static bool check_health_meanwhile(const Instance *instance, const void *unused)
{
    (void)instance, (void)unused;
    pthread_t thread;
    Error error;
    assert_ok(thread_start(&thread, "health", check_health, NULL, &error), &error);
    pthread_join(thread, NULL);
    return false;
}

START_TEST(a_stuck_registry_is_unhealthy)
{
    Settings settings;
    Error error;
    settings_init(&settings);
    assert_ok(settings_finish(&settings, &error), &error);
    assert_ok(stuck_service = service_open(&settings, false, &error), &error);
    cJSON *args = cJSON_CreateObject();
    cJSON_AddStringToObject(args, "path", data_path("deep.tracy"));
    Reply reply;
    assert_ok(tool_invoke(stuck_service, &(Invocation){&load_capture_tool, args}, &reply, &error),
              &error);
    reply_free(&reply);
    cJSON_Delete(args);

    registry_search(stuck_service->registry, check_health_meanwhile, NULL);
    ck_assert(!stuck_health && strstr(stuck_error.message, "registry"));
    check_health(NULL);
    ck_assert(stuck_health);
    service_close(stuck_service);
}

static sem_t bystander_ready;

static __attribute__((noinline)) void stand_by(void *unused)
{
    (void)unused;
    thread_set_activity("zone_stats", "other");
    sem_post(&bystander_ready);
    for (;;)
        pause();
}

/* NOLINTNEXTLINE(misc-no-recursion): the overflow is the point */
static __attribute__((noinline)) int overflow_the_stack(volatile const int *outer)
{
    volatile int frame[64] = {*outer + 1};
    return frame[0] == 0 ? 0 : overflow_the_stack(frame) + frame[1];
}

static void run_away(void *unused)
{
    (void)unused;
    thread_set_activity("call_tree", "game");
    _exit(overflow_the_stack(&(int){0}));
}

static void abort_without_descriptors(void *unused)
{
    (void)unused;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (dup(STDERR_FILENO) >= 0) {
    }
    abort();
}

/* Returns the report of a process in which a thread runs `crash`. */
static const char *report_of(void (*crash)(void *), int expected_signal)
{
    const char *path = scratch_path("crash.log");
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        Error error;
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        crash_handler_install(path);
        sem_init(&bystander_ready, 0, 0);
        if (thread_start(&thread, "bystander", stand_by, NULL, &error) &&
            sem_wait(&bystander_ready) == 0 && thread_start(&thread, "doomed", crash, NULL, &error))
            pthread_join(thread, NULL);
        _exit(EXIT_FAILURE);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == expected_signal, "status %d", status);
    static char report[65536];
    ck_assert_int_gt(read_at(open(path, O_RDONLY), report, sizeof report - 1, 0), 0);
    return report;
}

#define assert_has(report, part) ck_assert_msg(strstr(report, part), "%.3000s", report)

START_TEST(a_stack_overflow_is_reported_with_every_thread)
{
    const char *report = report_of(run_away, SIGSEGV);
    assert_has(report, "SIGSEGV at address");
    assert_has(report, "\"doomed\" got the signal, running call_tree game");
    assert_has(report, "#20 overflow_the_stack");
    assert_has(report, "\"bystander\", running zone_stats other");
    assert_has(report, " stand_by (");
    assert_has(report, " main (");
}

START_TEST(a_report_needs_no_free_descriptor)
{
    const char *report = report_of(abort_without_descriptors, SIGABRT);
    assert_has(report, "SIGABRT");
    assert_has(report, " abort_without_descriptors");
    assert_has(report, " stand_by (");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, callers_are_admitted_or_refused, 0, COUNT_OF(visits));
    tcase_add_test(tests, bad_access_settings_are_refused);
    tcase_add_test(tests, the_owner_of_a_connection_is_known_until_it_closes);
    tcase_add_test(tests, the_longest_waiting_connection_makes_room);
    tcase_add_test(tests, a_replaced_server_leaves_its_successor_recorded);
    tcase_add_test(tests, a_stuck_registry_is_unhealthy);
    tcase_add_test(tests, a_stack_overflow_is_reported_with_every_thread);
    tcase_add_test(tests, a_report_needs_no_free_descriptor);
}
