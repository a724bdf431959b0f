/* The command that runs a program and captures its instrumented descendants.
 *
 * Those wait for a profiler at their exit, so they must never be left without one. The command is
 * therefore two processes: the one that the user started only passes on signals, and its child does
 * the work. If either is killed, the other carries on until the descendants have ended. */
#include "base/clock.h"
#include "cli/children.h"
#include "cli/collection.h"
#include "discover/local_process.h"
#include "group/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* As env, timeout and the shells have them. */
enum { EXIT_OURS = 125, EXIT_CANNOT_RUN = 126, EXIT_NO_COMMAND = 127, EXIT_SIGNAL_BASE = 128 };

/* A client would try only 20 ports, and then run unseen. It cuts this number to 16 bits, and 0 asks
 * the kernel for any free port. */
#define ANY_PORT "65536"

typedef struct {
    Service *service;
    Instance *collection;
    GroupStatus status;
    bool fetches_source, keeps_arguments;
} Watch;

typedef struct {
    const CommandLine *line;
    int64_t linger_ns;
    /* Children wait for a profiler at their exit. So if `capturing` reaches its memory limit,
     * `releasing` takes over, and stores nothing. */
    Watch capturing, releasing;
    pid_t command;
    ExitStatus exit;
    bool is_saved;
    int passed_on; /* the pipe that brings PassedSignals; or -1 */
    /* A signal to the whole process group comes both ways, and counts once. */
    int direct_signals, passed_signals;
    int signals, last_signal;
} Session;

typedef struct {
    int number;
    bool from_terminal;
} PassedSignal;

static bool watch_start(Watch *watch, const Settings *settings, TriggerKind start_on, Error *error)
{
    watch->service = collection_open_service(*settings, start_on == TRIGGER_NONE, error);
    if (!watch->service)
        return false;
    CollectOptions options = {
        .where = {.local = true, .ports = ALL_PORTS, .ancestor = getpid()},
        /* The rest is for joining the members. */
        .capture = {.memory_limit = budget_limit(watch->service->budget) / 4 * 3,
                    .fetch_source = watch->fetches_source,
                    .start_on.kind = start_on},
        .max_parallel = MOST_PARALLEL,
        .find_exit = children_find_exit,
        .releases_unreadable = true,
        .keeps_arguments = watch->keeps_arguments,
    };
    watch->collection = collect_start(watch->service, &options, &(Claim){0}, error);
    return watch->collection != NULL;
}

static void watch_stop(Watch *watch)
{
    Instance *collection = watch->collection;
    if (!collection)
        return;
    collection->kind->stop(collection->source);
    while (!collection->kind->wait(collection->source, clock_now() + NS_PER_S)) {
    }
    collection_follow(collection, &watch->status);
}

static void watch_free(Watch *watch, bool is_saved)
{
    instance_release(watch->collection);
    collection_close_service(watch->service, is_saved);
}

static void start_releasing(Session *session)
{
    Settings settings = session->line->settings;
    settings.memory_limit_mb = 0;
    Error error;
    if (!watch_start(&session->releasing, &settings, TRIGGER_MANUAL, &error))
        report_error(&error, 0);
}

/* Returns how many processes are connected. */
static size_t follow(Session *session)
{
    Watch *capturing = &session->capturing, *releasing = &session->releasing;
    if (capturing->collection)
        collection_follow(capturing->collection, &capturing->status);
    if (capturing->status.detail[0] && !releasing->service) {
        collection_tell(
            "the memory limit is reached, so the rest is not captured; --memory-limit-mb raises "
            "it");
        start_releasing(session);
    }
    if (releasing->collection)
        group_status(releasing->collection, &releasing->status);
    return capturing->status.running + releasing->status.running;
}

static void count_signal(Session *session, int *count, PassedSignal signal)
{
    if (++*count <= session->signals)
        return;
    session->signals = *count;
    session->last_signal = signal.number;
    if (!signal.from_terminal) /* The terminal signals the whole process group itself. */
        process_signal_descendants(signal.number);
}

static void take_signal(Session *session)
{
    PassedSignal signal = {0};
    signal.number = await_stop_signal(&signal.from_terminal);
    if (signal.number)
        count_signal(session, &session->direct_signals, signal);
    if (session->passed_on >= 0 &&
        read(session->passed_on, &signal, sizeof signal) == sizeof signal)
        count_signal(session, &session->passed_signals, signal);
}

/* Returns whether it leaves descendants running. */
static bool await_descendants(Session *session)
{
    int64_t last_needed = clock_now();
    for (bool told = false;; take_signal(session)) {
        bool any_runs = children_reap(session->command, &session->exit);
        size_t connected = follow(session);
        if ((!any_runs && !connected) || session->signals > 1)
            return any_runs;
        bool command_runs = session->exit.kind == EXIT_UNKNOWN;
        if (command_runs || (connected && (!session->signals || !any_runs)))
            last_needed = clock_now();
        else if (clock_now() - last_needed > session->linger_ns)
            return any_runs;
        if (!command_runs && any_runs && connected && !told && !session->signals) {
            collection_tell(
                "the command has ended; waiting for the instrumented processes that it left");
            told = true;
        }
    }
}

static int exit_status(const Session *session)
{
    if (session->exit.kind == EXIT_UNKNOWN)
        return EXIT_SIGNAL_BASE + session->last_signal;
    return (session->exit.kind == EXIT_BY_SIGNAL ? EXIT_SIGNAL_BASE : 0) + session->exit.number;
}

static int record(Session *session, const sigset_t *mask)
{
    const CommandLine *line = session->line;
    Watch *capturing = &session->capturing;
    Error error;
    if (!watch_start(capturing, &line->settings, TRIGGER_NONE, &error))
        return report_error(&error, EXIT_OURS);
    session->command = children_start(line->words, mask, &error);
    if (!session->command)
        return report_error(&error,
                            error.code == ERROR_NOT_FOUND ? EXIT_NO_COMMAND : EXIT_CANNOT_RUN);
    bool leaves_some = await_descendants(session);
    watch_stop(capturing);
    watch_stop(&session->releasing);
    if (leaves_some)
        collection_tell(
            "some of the command's processes still run. If they start an instrumented program, it "
            "will wait for a profiler at its exit; --linger waits longer for them");

    int status = exit_status(session);
    if (!capturing->status.members)
        collection_tell(
            "no instrumented process was captured, so %s was not written. Build the program with "
            "TRACY_ENABLE, and run it in this network namespace",
            flag_value(line, "output"));
    else if (!collection_save(line, capturing->service, capturing->collection, &error))
        return report_error(&error, status ? status : EXIT_OURS);
    session->is_saved = true;
    return status;
}

/* Passes signals on to the worker until that ends. If it was killed, its descendants have become
 * ours, and are let go. */
static int supervise(Session *session, pid_t worker, int pipe)
{
    int status;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        PassedSignal passed = {0};
        passed.number = await_stop_signal(&passed.from_terminal);
        if (passed.number)
            write_all(pipe, &passed, sizeof passed);
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    collection_tell("the recording process died (%s). What it had captured is in %s/recordings, "
                    "and the rest of the command runs uncaptured",
                    strsignal(WTERMSIG(status)), session->line->settings.state_dir);
    start_releasing(session);
    session->linger_ns = INT64_MAX;
    await_descendants(session);
    watch_stop(&session->releasing);
    return EXIT_OURS;
}

static int record_in_child(Session *session, const sigset_t *mask, Budget *budget)
{
    int ends[2];
    children_adopt_orphans(budget);
    pid_t worker = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1;
    if (worker < 0) {
        Error error;
        error_set_errno(&error, errno, "cannot start a process");
        return report_error(&error, EXIT_OURS);
    }
    close(ends[worker ? 0 : 1]);
    if (worker)
        return supervise(session, worker, ends[1]);
    /* So that `pkill -9 tracyd` leaves one of the two. */
    prctl(PR_SET_NAME, "tracy-recorder");
    session->passed_on = ends[0];
    children_adopt_orphans(budget);
    return record(session, mask);
}

static int run_record(CommandLine *line)
{
    if (!flag_value(line, "output"))
        return usage_error(line->command, "name the file to write, as in: -o build.tracy");
    const char *linger = flag_value(line, "linger");
    char *end = "";
    double linger_s = linger ? strtod(linger, &end) : 2;
    if (*end || end == linger || !isfinite(linger_s) || linger_s < 0)
        return usage_error(line->command, "--linger must be a number of seconds, not %s", linger);
    Error error;
    if (!collection_check_output(line, &error))
        return report_error(&error, EXIT_OURS);
    const char *port = getenv("TRACY_PORT");
    if (port && strcmp(port, ANY_PORT) != 0)
        collection_tell(
            "TRACY_PORT is set, so of programs that run at once only one can be captured");
    Budget *budget = budget_new(NULL, 0);
    if (!budget || setenv("TRACY_NO_EXIT", "1", 1) != 0 || setenv("TRACY_PORT", ANY_PORT, 0) != 0) {
        budget_release(budget);
        budget_explain(NULL, &error);
        return report_error(&error, EXIT_OURS);
    }

    sigset_t mask;
    block_stop_signals(&mask);
    Session session = {line, seconds_to_ns(linger_s), .passed_on = -1};
    session.capturing.fetches_source = flag_value(line, "fetch-source") != NULL;
    session.capturing.keeps_arguments = flag_value(line, "keep-arguments") != NULL;
    int status = record_in_child(&session, &mask, budget);
    watch_free(&session.capturing, session.is_saved);
    watch_free(&session.releasing, false);
    budget_release(budget);
    return status;
}

const Command record_command = {
    .name = "record",
    .usage = "-o FILE [OPTION...] -- COMMAND...",
    .summary = "Run a command, and capture its instrumented descendants in one file",
    .details = "Needs no server. The command runs with TRACY_NO_EXIT=1, and its exit status is\n"
               "passed on. Ctrl-C ends the command and still writes the file.",
    .flags =
        (const Flag[]){
            {"output", 'o', "FILE", "The .tracy file to write"},
            FLAG_OVERWRITE,
            {"fetch-source",
             .help = "Ask the programs for their source files, and keep them in the output"},
            {"keep-arguments", .help = "Keep whole command lines, which may hold secrets, and not "
                                       "only the files in them"},
            {"linger", 0, "SECONDS",
             "How long to wait for what the command leaves running, while none of "
             "it is instrumented (default 2)"},
            {0}},
    .settings = "memory-limit-mb state-dir disk-quota-mb",
    .min_words = 1,
    .max_words = -1,
    .words_end_flags = true,
    .run = run_record,
};
