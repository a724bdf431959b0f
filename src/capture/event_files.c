#include "capture/event_files.h"

#include "base/file.h"
#include "base/log.h"
#include "capture/output_file.h"
#include "store/cut.h"

#include <inttypes.h>

enum { LISTED_FILES = 10 };

typedef struct {
    char name[NAME_MAX + 1];
    Hits hits;
} SavedFile;

typedef struct {
    uint64_t reserved, saved, unsaved_events;
    SavedFile latest[LISTED_FILES]; /* file N is at N % LISTED_FILES */
    char problem[512];
} Account;

struct EventFiles {
    Budget *budget; /* its references are this object's */
    char folder[PATH_MAX];
    uint64_t most_files;
    atomic_uint_fast64_t numbered;
    pthread_mutex_t lock; /* guards the account; nothing is allocated under it */
    Account account;
};

EventFiles *event_files_new(Budget *parent, const char *folder, uint64_t most_files, Error *error)
{
    Budget *budget;
    EventFiles *files = mem_with_own_budget(parent, sizeof *files, &budget, error);
    if (!files)
        return NULL;
    files->budget = budget;
    files->most_files = most_files;
    files->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    text_copy(files->folder, sizeof files->folder, folder);
    return files;
}

EventFiles *event_files_retain(EventFiles *files)
{
    if (files)
        budget_retain(files->budget);
    return files;
}

void event_files_release(EventFiles *files)
{
    if (files)
        budget_release(files->budget);
}

bool event_files_reserve(EventFiles *files, const Burst *burst)
{
    Account *account = &files->account;
    pthread_mutex_lock(&files->lock);
    bool has_room = account->reserved < files->most_files;
    if (has_room) {
        account->reserved++;
    } else {
        account->unsaved_events += burst->hits.count;
        snprintf(account->problem, sizeof account->problem,
                 "max_saves, %" PRIu64 ", has been reached, so later events are only counted",
                 files->most_files);
    }
    pthread_mutex_unlock(&files->lock);
    return has_room;
}

void event_files_give_up(EventFiles *files, const Burst *burst, const char *cause)
{
    log_line("an event of save_on was not saved in %s: %s", files->folder, cause);
    pthread_mutex_lock(&files->lock);
    files->account.reserved--;
    files->account.unsaved_events += burst->hits.count;
    text_copy(files->account.problem, sizeof files->account.problem, cause);
    pthread_mutex_unlock(&files->lock);
}

static bool write_file(EventFiles *files, Trace *snapshot, const Burst *burst, char path[PATH_MAX],
                       Error *error)
{
    if (!trace_cut(snapshot, burst->range))
        return fail_memory(error, snapshot->budget);
    const Process *process = snapshot->processes.items;
    char ending[32];
    snprintf(ending, sizeof ending, "-event-%03" PRIuFAST64, ++files->numbered);
    int64_t wall_ns = process->anchor.wall_ns > 0 && process->anchor.wall_ns < INT64_MAX / 2
                          ? process->anchor.wall_ns + burst->hits.first.ts
                          : clock_wall();
    OutputName name = {files->folder, trace_name(snapshot, process->program), process->pid, wall_ns,
                       ending};
    /* One stream and a low level leave the cores to the capture and its program. */
    SaveOptions options = SAVE_DEFAULTS;
    options.compression = (Compression){.level = 1, .streams = 1};
    /* Over weeks, someone may have cleared the folder away. */
    return make_folders(files->folder, 0777, error) &&
           output_file_save(snapshot, name, &options, files->budget, path, &(SaveReport){0}, error);
}

void event_files_save(EventFiles *files, Trace *snapshot, const Burst *burst)
{
    char path[PATH_MAX];
    Error error;
    if (!write_file(files, snapshot, burst, path, &error)) {
        event_files_give_up(files, burst, error.message);
        return;
    }
    log_line("saved the time around an event of save_on as %s", path);
    pthread_mutex_lock(&files->lock);
    SavedFile *file = &files->account.latest[files->account.saved++ % LISTED_FILES];
    text_copy(file->name, sizeof file->name, path_base_name(path));
    file->hits = burst->hits;
    pthread_mutex_unlock(&files->lock);
}

void event_files_describe(EventFiles *files, Json *json)
{
    pthread_mutex_lock(&files->lock);
    Account account = files->account;
    pthread_mutex_unlock(&files->lock);
    json_object(json, "saves");
    json_int(json, "count", (int64_t)account.saved);
    json_int(json, "max_saves", (int64_t)files->most_files);
    json_string(json, "output_dir", files->folder);
    json_int(json, "events_not_saved", (int64_t)account.unsaved_events);
    if (account.problem[0])
        json_string(json, "problem", account.problem);
    json_array(json, "latest");
    for (uint64_t i = account.saved > LISTED_FILES ? account.saved - LISTED_FILES : 0;
         i < account.saved; i++) {
        const SavedFile *file = &account.latest[i % LISTED_FILES];
        json_object(json, NULL);
        json_printf(json, "path", "%s/%s", files->folder, file->name);
        json_int(json, "events", (int64_t)file->hits.count);
        json_int(json, "first_ns", file->hits.first.ts);
        json_int(json, "longest_ns", file->hits.longest_ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
