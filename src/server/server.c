#include "server/server.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "server/listener.h"
#include "server/supervise/crash.h"
#include "server/supervise/pidfile.h"
#include "server/supervise/ping.h"
#include "server/supervise/sweeper.h"
#include "server/supervise/systemd.h"
#include "state/storage.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_TURN_PATIENCE (20 * NS_PER_S)
#define STOP_TURN_PATIENCE NS_PER_S
#define STOP_PATIENCE (7 * NS_PER_S)
/* Writing the captures that are only in memory may take much longer than the rest of a stop. */
#define KEEPING_PATIENCE (600 * NS_PER_S)
#define LONGEST_WATCH_PERIOD (10 * NS_PER_S)

/* The parts of a running server. Each is NULL, false or -1 until it has started. */
typedef struct {
    const Settings *settings;
    Server server;
    LocalServer self;
    Sweeper sweeper;
    bool sweeping;
    Http *http;
    int pid_file;
    atomic_bool is_keeping, closed;
} Daemon;

static void request_shutdown(void)
{
    kill(getpid(), SIGTERM);
}

/* Threads inherit the mask, so these signals reach only the main thread's wait. */
static sigset_t take_over_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a write past the file size limit then fails like a full disk */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* as nohup does */
        sigaddset(&stops, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    return stops;
}

static bool open_logs(const Settings *settings, Error *error)
{
    char log[PATH_MAX], crash_log[PATH_MAX];
    if (!path_join(log, settings->state_dir, "tracyd.log", error) ||
        !path_join(crash_log, settings->state_dir, "crash.log", error))
        return false;
    crash_handler_install(crash_log);
    return log_open(log, (size_t)(settings->log_limit_mb * MIB), error);
}

static bool start_serving(Daemon *daemon, Error *error)
{
    const Settings *settings = daemon->settings;
    Server *server = &daemon->server;
    Service *service = server->service = service_open(settings, true, error);
    daemon->sweeping = service && sweeper_start(&daemon->sweeper, service, &server->health, error);
    int listener = daemon->sweeping ? http_listen(&server->access.address, error) : -1;
    if (listener < 0)
        return false;

    Address *address = &server->access.address;
    daemon->self = (LocalServer){address_to_reach(address), getpid()};
    snprintf(service->url, sizeof service->url, "http://%s",
             address_format(&daemon->self.address).text);
    service->request_shutdown = request_shutdown;
    daemon->http = http_start(server, listener, error);
    if (daemon->http)
        daemon->pid_file = pidfile_publish(settings->state_dir, &daemon->self.address, error);
    if (daemon->http && daemon->pid_file < 0 && error->code == ERROR_DISK_FULL) {
        storage_free_disk(service->storage);
        daemon->pid_file = pidfile_publish(settings->state_dir, &daemon->self.address, error);
    }
    if (daemon->pid_file < 0)
        return false;

    if (settings->port && settings->port != address_port(address))
        log_line("port %d is taken, so this server uses another", (int)settings->port);
    log_line("tracyd %s listening on http://%s (MCP at /mcp), state in %s", PACKAGE_VERSION,
             address_format(address).text, settings->state_dir);
    systemd_notify("READY=1");
    return true;
}

/* A server that hung and was replaced can be found again once its replacement has gone. */
static void reclaim_state_folder(Daemon *daemon)
{
    const char *folder = daemon->settings->state_dir;
    int turn = pidfile_take_turn(folder, 0);
    if (turn < 0)
        return;
    LocalServer recorded;
    Error unused;
    int fd = pidfile_read(folder, &recorded.pid, &recorded.address)
                 ? -1
                 : pidfile_publish(folder, &daemon->self.address, &unused);
    if (fd >= 0) {
        close(daemon->pid_file);
        daemon->pid_file = fd;
        log_line("no other server has the state folder, so this one is recorded there again");
    }
    close(turn);
}

static void ping_self(Daemon *daemon)
{
    Error error;
    bool healthy = ping_for_status(&daemon->self, &error);
    daemon->server.health.self_ping_failed = !healthy;
    if (healthy) {
        systemd_notify("WATCHDOG=1");
        reclaim_state_folder(daemon);
    } else {
        log_line("self-ping failed: %s", error.message);
    }
}

static int64_t watch_period(const Settings *settings)
{
    int64_t period = seconds_to_ns(settings->sweep_interval_s), watchdog = systemd_watchdog_ns();
    if (watchdog && watchdog / 3 < period)
        period = watchdog / 3;
    return period < LONGEST_WATCH_PERIOD ? period : LONGEST_WATCH_PERIOD;
}

/* This is apart from the sweeper, so that one that is stuck is noticed. */
static void watch_until_signal(Daemon *daemon, const sigset_t *stops)
{
    int64_t period = watch_period(daemon->settings);
    struct timespec pause = {period / NS_PER_S, period % NS_PER_S};
    int number;
    do {
        http_drop_slow_clients(daemon->http, clock_now());
        ping_self(daemon);
    } while ((number = sigtimedwait(stops, NULL, &pause)) < 0);
    log_line("stopping: %s", strsignal(number));
}

static void secure_captures(Daemon *daemon)
{
    Service *service = daemon->server.service;
    if (!service)
        return;
    service_interrupt(service);
    daemon->is_keeping = true;
    service_secure_for_stop(service);
    daemon->is_keeping = false;
}

static void close_parts(void *context)
{
    Daemon *daemon = context;
    Service *service = daemon->server.service;
    daemon->server.health.stopping = true;
    secure_captures(daemon);
    if (daemon->sweeping)
        sweeper_stop(&daemon->sweeper);
    if (daemon->http)
        http_stop(daemon->http);
    secure_captures(daemon); /* again, as a call that was under way may have added one */
    if (service)
        service_close(service);
    daemon->closed = true;
}

/* Closes on another thread, so that work that does not end cannot keep the process alive. */
static bool close_in_time(Daemon *daemon)
{
    pthread_t thread;
    Error unused;
    if (!thread_start(&thread, "closer", close_parts, daemon, &unused)) {
        close_parts(daemon);
        return true;
    }
    int64_t began = clock_now(), deadline = began + STOP_PATIENCE;
    for (; !daemon->closed; clock_sleep(NS_PER_MS)) {
        int64_t now = clock_now();
        if (daemon->is_keeping && now - began < KEEPING_PATIENCE && deadline - now < NS_PER_S) {
            deadline = now + STOP_PATIENCE;
            systemd_notify("EXTEND_TIMEOUT_USEC=20000000");
        }
        if (now > deadline)
            return false;
    }
    pthread_join(thread, NULL);
    return true;
}

/* It holds the start-up lock meanwhile, so that a successor waits and then gets the same port. */
static void stop(Daemon *daemon)
{
    const char *folder = daemon->settings->state_dir;
    systemd_notify("STOPPING=1");
    int turn = pidfile_take_turn(folder, STOP_TURN_PATIENCE);
    bool closed = close_in_time(daemon);
    if (daemon->pid_file >= 0)
        pidfile_withdraw(folder, daemon->pid_file);
    if (!closed) {
        log_line("stopped without waiting for work that did not end");
        _exit(EXIT_FAILURE);
    }
    if (daemon->pid_file >= 0)
        log_line("stopped");
    log_close();
    if (turn >= 0)
        close(turn);
}

bool server_run(const Settings *settings, Error *error)
{
    Daemon daemon = {settings, .pid_file = -1};
    if (!access_init(&daemon.server.access, settings, error) ||
        !make_folders(settings->state_dir, 0700, error))
        return false;

    int turn = pidfile_take_turn(settings->state_dir, START_TURN_PATIENCE);
    LocalServer other;
    Error finding;
    ServerState state =
        ping_recorded_server(settings->state_dir, ping_for_status, &other, &finding);
    sigset_t stops = take_over_signals();
    bool started = state != SERVER_HEALTHY && open_logs(settings, error);
    if (started && state == SERVER_HUNG)
        log_line("%s. Starting a fresh one; end the other with: kill -KILL %d", finding.message,
                 other.pid);
    started = started && start_serving(&daemon, error);
    if (turn >= 0)
        close(turn);

    if (state == SERVER_HEALTHY) {
        printf("tracyd is already running with pid %d at http://%s\n", other.pid,
               address_format(&other.address).text);
        return true;
    }
    if (started)
        watch_until_signal(&daemon, &stops);
    stop(&daemon);
    return started;
}
