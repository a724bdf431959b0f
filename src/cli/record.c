/* The command that runs a program and captures its instrumented descendants. */
#include "base/clock.h"
#include "cli/children.h"
#include "cli/collection.h"
#include "discover/local_process.h"
#include "group/collect.h"

#include <math.h>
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
} Watch;

typedef struct {
    const CommandLine *line;
    int64_t linger_ns;
    /* Children wait for a profiler at their exit. So if `capturing` reaches its memory limit,
     * `releasing` takes over, and stores nothing. */
    Watch capturing, releasing;
    pid_t command;
    ExitStatus exit;
    int signals, last_signal;
} Recorder;

static bool watch_start(Watch *watch, const Settings *settings, TriggerKind start_on, Error *error)
{
    watch->service = collection_open_service(*settings, error);
    if (!watch->service)
        return false;
    CollectOptions options = {
        .where = {.local = true, .ports = ALL_PORTS, .ancestor = getpid()},
        /* The rest is for joining the members. */
        .capture = {.memory_limit = budget_limit(watch->service->budget) / 4 * 3,
                    .start_on.kind = start_on},
        .max_parallel = MOST_PARALLEL,
        .find_exit = children_find_exit,
    };
    watch->collection = collect_start(watch->service, &options, NULL, error);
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

static void watch_free(Watch *watch)
{
    instance_release(watch->collection);
    if (watch->service)
        service_close(watch->service);
}

/* Returns how many processes are connected. */
static size_t follow(Recorder *recorder)
{
    Watch *capturing = &recorder->capturing, *releasing = &recorder->releasing;
    collection_follow(capturing->collection, &capturing->status);
    if (capturing->status.detail[0] && !releasing->service) {
        collection_tell(
            "the memory limit is reached, so the rest is not captured; --memory-limit-mb raises "
            "it");
        Settings settings = recorder->line->settings;
        settings.memory_limit_mb = 0;
        Error error;
        if (!watch_start(releasing, &settings, TRIGGER_MANUAL, &error))
            report_error(&error, 0);
    }
    if (releasing->collection)
        group_status(releasing->collection, &releasing->status);
    return capturing->status.running + releasing->status.running;
}

static void take_signal(Recorder *recorder)
{
    bool from_terminal;
    int number = await_stop_signal(&from_terminal);
    if (!number)
        return;
    recorder->signals++;
    recorder->last_signal = number;
    if (!from_terminal) /* which tells them itself */
        process_signal_descendants(number);
}

/* Returns whether it leaves descendants running. */
static bool await_descendants(Recorder *recorder)
{
    int64_t last_needed = clock_now();
    for (bool told = false;; take_signal(recorder)) {
        bool any_runs = children_reap(recorder->command, &recorder->exit);
        size_t connected = follow(recorder);
        if ((!any_runs && !connected) || recorder->signals > 1)
            return any_runs;
        bool command_runs = recorder->exit.kind == EXIT_UNKNOWN;
        if (command_runs || (connected && (!recorder->signals || !any_runs)))
            last_needed = clock_now();
        else if (clock_now() - last_needed > recorder->linger_ns)
            return any_runs;
        if (!command_runs && any_runs && connected && !told && !recorder->signals) {
            collection_tell(
                "the command has ended; waiting for the instrumented processes that it left");
            told = true;
        }
    }
}

static int exit_status(const Recorder *recorder)
{
    if (recorder->exit.kind == EXIT_UNKNOWN)
        return EXIT_SIGNAL_BASE + recorder->last_signal;
    return (recorder->exit.kind == EXIT_BY_SIGNAL ? EXIT_SIGNAL_BASE : 0) + recorder->exit.number;
}

static int record(Recorder *recorder, const sigset_t *mask, Budget *budget)
{
    const CommandLine *line = recorder->line;
    Watch *capturing = &recorder->capturing;
    Error error;
    if (!watch_start(capturing, &line->settings, TRIGGER_NONE, &error))
        return report_error(&error, EXIT_OURS);
    recorder->command = children_start(line->words, mask, budget, &error);
    if (!recorder->command)
        return report_error(&error,
                            error.code == ERROR_NOT_FOUND ? EXIT_NO_COMMAND : EXIT_CANNOT_RUN);
    bool leaves_some = await_descendants(recorder);
    watch_stop(capturing);
    watch_stop(&recorder->releasing);
    if (leaves_some)
        collection_tell(
            "some of the command's processes still run. If they start an instrumented program, it "
            "will wait for a profiler at its exit; --linger waits longer for them");

    int status = exit_status(recorder);
    if (!capturing->status.members)
        collection_tell(
            "no instrumented process was captured, so %s was not written. Build the program with "
            "TRACY_ENABLE, and run it in this network namespace",
            flag_value(line, "output"));
    else if (!collection_save(line, capturing->service, capturing->collection, &error))
        return report_error(&error, status ? status : EXIT_OURS);
    return status;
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
    Recorder recorder = {line, seconds_to_ns(linger_s)};
    int status = record(&recorder, &mask, budget);
    watch_free(&recorder.capturing);
    watch_free(&recorder.releasing);
    budget_release(budget);
    return status;
}

const Command record_command = {
    .name = "record",
    .usage = "-o FILE [OPTION...] -- COMMAND...",
    .summary = "Run a command, and capture its instrumented descendants in one file",
    .details = "Needs no server. The command runs with TRACY_NO_EXIT=1, and its exit status is\n"
               "passed on. Ctrl-C ends the command and still writes the file.",
    .flags = (const Flag[]){{"output", 'o', "FILE", "The .tracy file to write"},
                            FLAG_OVERWRITE,
                            {"linger", 0, "SECONDS",
                             "How long to wait for what the command leaves running, while none of "
                             "it is instrumented (default 2)"},
                            {0}},
    .settings = "memory-limit-mb",
    .min_words = 1,
    .max_words = -1,
    .words_end_flags = true,
    .run = run_record,
};
