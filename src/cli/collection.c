#include "cli/collection.h"

#include "base/clock.h"
#include "cli/progress_bar.h"
#include "state/storage.h"
#include "tracy/file/writer.h"

#define MOMENT (20 * NS_PER_MS)
enum { MOST_INSTANCES = 2 }; /* a collection, and the group of all its saved members */

static sigset_t awaited;

void block_stop_signals(sigset_t *earlier)
{
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    struct sigaction hangup; /* nohup ignores it */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&awaited, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &awaited, earlier);
    /* A reader of stderr that has gone must not cost the capture. */
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, NULL);
}

int await_stop_signal(bool *from_terminal)
{
    siginfo_t info;
    int number = sigtimedwait(&awaited, &info, &(struct timespec){.tv_nsec = MOMENT});
    if (number <= 0 || number == SIGCHLD)
        return 0;
    *from_terminal = info.si_code == SI_KERNEL;
    return number;
}

void collection_tell(const char *format, ...)
{
    Error note;
    va_list args;
    va_start(args, format);
    vsnprintf(note.message, sizeof note.message, format, args);
    va_end(args);
    report_error(&note, 0);
}

void collection_follow(const Instance *collection, GroupStatus *status)
{
    GroupStatus earlier = *status;
    group_status(collection, status);
    if (status->problem[0] && strcmp(status->problem, earlier.problem) != 0)
        collection_tell("%s", status->problem);
}

Service *collection_open_service(Settings settings, bool records, Error *error)
{
    settings.max_instances = MOST_INSTANCES;
    settings.allowed_dirs = NULL;
    settings.delete_after_days = 0;
    return records ? service_open_for_command(&settings, error)
                   : service_open(&settings, false, error);
}

void collection_close_service(Service *service, bool is_saved)
{
    if (!service)
        return;
    if (is_saved)
        storage_delete_own(service->storage);
    service_close(service);
}

bool collection_check_output(const CommandLine *line, Error *error)
{
    const char *path = flag_value(line, "output");
    AtomicFile file;
    if (atomic_file_open(&file, path, flag_value(line, "overwrite"), error)) {
        atomic_file_discard(&file);
        return true;
    }
    if (error->code == ERROR_ALREADY_EXISTS)
        error_set(error, ERROR_ALREADY_EXISTS, "%s already exists; --overwrite replaces it", path);
    return false;
}

static void tell_of_endings(const Trace *trace)
{
    enum { MOST_TOLD = 5 };
    size_t count = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Process *process = &trace->processes.items[i];
        if (process->end_reason == END_EXITED || process->end_reason == END_NONE ||
            count++ >= MOST_TOLD)
            continue;
        bool signalled = process->exit.kind == EXIT_BY_SIGNAL;
        collection_tell("%s, pid %llu: %s%s%s", trace_name(trace, process->program),
                        (unsigned long long)process->pid, end_reason_name(process->end_reason),
                        signalled ? "; " : "", signalled ? strsignal(process->exit.number) : "");
    }
    if (count > MOST_TOLD)
        collection_tell("%zu more were not captured up to a clean exit", count - MOST_TOLD);
}

static bool show_progress(Progress *progress)
{
    progress_bar_show(progress->context, progress->fraction);
    return true;
}

/* No memory limit holds here, as a refusal would lose the whole capture. */
static bool write_file(const Trace *trace, const char *path, bool overwrite, SaveReport *report,
                       Error *error)
{
    SaveOptions options = SAVE_DEFAULTS;
    options.overwrite = overwrite;
    ProgressBar bar = progress_bar_start("Writing", path_base_name(path));
    Progress progress = {.poll = show_progress, .context = &bar};
    bool done = tracyfile_save(trace, path, &options, NULL, &progress, report, error);
    progress_bar_end(&bar);
    return done;
}

/* The command may have removed the folder, or filled its disk. */
static void write_elsewhere(const Trace *trace, Error *error)
{
    const char *folder = getenv("TMPDIR");
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "tracyd-%lld.tracy", (long long)clock_wall());
    SaveReport report;
    Error unused;
    if (path_join(path, folder && *folder ? folder : "/tmp", name, &unused) &&
        write_file(trace, path, false, &report, &unused))
        error_append(error, ". The capture is in %s instead", path);
}

bool collection_save(const CommandLine *line, Service *service, const Instance *group, Error *error)
{
    const char *path = flag_value(line, "output");
    Trace *trace = group->kind->snapshot(group->source, service->budget, error);
    if (!trace)
        return false;
    SaveReport report;
    bool done = write_file(trace, path, flag_value(line, "overwrite"), &report, error);
    if (done) {
        tell_of_endings(trace);
        for (Change change = 0; change < CHANGE_COUNT; change++)
            if (report.changes[change] && save_changes[change].is_loss)
                collection_tell("not in the file (%llu): %s",
                                (unsigned long long)report.changes[change],
                                save_changes[change].meaning);
        collection_tell("wrote %s: %zu process%s, %llu zones", path, trace->processes.count,
                        trace->processes.count == 1 ? "" : "es",
                        (unsigned long long)trace_count(trace, TABLE_ZONES));
    } else {
        write_elsewhere(trace, error);
    }
    trace_release(trace);
    return done;
}
