#include "service/custody.h"

#include "base/log.h"
#include "base/text.h"
#include "capture/recording.h"
#include "state/cache.h"

#include <ctype.h>

static void get_other_copy(Instance *instance, Copy *copy)
{
    pthread_mutex_lock(&instance->copy_lock);
    *copy = instance->other_copy;
    pthread_mutex_unlock(&instance->copy_lock);
}

static void set_other_copy(Instance *instance, const Copy *copy)
{
    pthread_mutex_lock(&instance->copy_lock);
    instance->other_copy = *copy;
    pthread_mutex_unlock(&instance->copy_lock);
    instance->lacks_copy = instance->cannot_be_kept = false;
}

static bool source_has_copy(const Instance *instance, const SourceStatus *status, Copy *copy)
{
    const SourceKind *kind = instance->kind;
    return !status->only_in_memory && copy_find(status->path, status->stamp, copy) &&
           (!kind->parts_have_copies || !state_is_final(status->state) ||
            kind->parts_have_copies(instance->source));
}

bool custody_find_copy(Instance *instance, Copy *copy)
{
    SourceStatus status;
    instance_status(instance, &status);
    Copy other;
    get_other_copy(instance, &other);
    bool in_source = source_has_copy(instance, &status, copy);
    bool found = in_source || copy_find(other.path, other.stamp, copy);
    instance->source_lacks_copy = !in_source;
    instance->lacks_copy = !found && state_is_final(status.state) && status.state != STATE_FAILED;
    if (found)
        instance->cannot_be_kept = false;
    return found;
}

void custody_last_known(Instance *instance, const SourceStatus *status, Copy *copy)
{
    get_other_copy(instance, copy);
    if (copy->path[0] && (instance->source_lacks_copy || status->only_in_memory))
        return;
    copy->stamp = status->stamp;
    text_copy(copy->path, sizeof copy->path, status->path);
}

static bool choose_path(Storage *storage, const char *name, char path[PATH_MAX], Error *error)
{
    static atomic_uint count;
    char stem[64], file[sizeof stem + 32];
    text_copy(stem, sizeof stem, name);
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    snprintf(file, sizeof file, "%s-kept-%u" KEPT_SUFFIX, stem, ++count);
    return path_join(path, storage_recordings_dir(storage), file, error);
}

static bool is_exact(const SaveReport *report)
{
    for (Change change = 0; change < CHANGE_COUNT; change++)
        if (report->changes[change])
            return false;
    return true;
}

bool custody_keep_trace(Storage *storage, const Trace *trace, const char *name, const char *earlier,
                        Copy *copy, Error *error)
{
    if (!storage)
        return fail(error, ERROR_DISK_FULL, "there is no state folder to keep it in");
    SaveOptions options = SAVE_DEFAULTS;
    options.compression.level = 1; /* a live capture may be waiting for the memory */
    SaveReport report;
    if (!trace_check(trace, error) || !choose_path(storage, name, copy->path, error))
        return false;
    bool saved = tracyfile_save(trace, copy->path, &options, NULL, NULL, &report, error);
    if (!saved && error->code == ERROR_DISK_FULL) {
        storage_free_disk(storage);
        saved = tracyfile_save(trace, copy->path, &options, NULL, NULL, &report, error);
    }
    if (!saved)
        return false;
    copy->stamp = 0;
    storage_count_file(storage, copy->path);
    if (!is_exact(&report) || trace->warning[0])
        cache_write_exact(storage, copy->path, trace);
    if (earlier && storage_kind_of(storage, earlier) == STORED_RECORDING &&
        !stored_is_being_written(earlier))
        copy_note_saved(earlier, copy);
    log_line("kept %s, which had no other copy, as %s", name, copy->path);
    return true;
}

static bool keep(Storage *storage, Instance *instance, Copy *copy, Error *error)
{
    const SourceKind *kind = instance->kind;
    if (kind->keep_parts)
        return kind->keep_parts(instance->source, error) &&
               (custody_find_copy(instance, copy) ||
                fail(error, ERROR_IO, "a member's file changed while the group was written"));
    Trace *trace = kind->snapshot(instance->source, NULL, error);
    SourceStatus status;
    instance_status(instance, &status);
    if (!trace) { /* Memory holds nothing that can be read, so there is nothing to lose. */
        custody_last_known(instance, &status, copy);
        return true;
    }
    bool kept = custody_keep_trace(storage, trace, instance->id,
                                   status.only_in_memory ? status.path : NULL, copy, error);
    trace_release(trace);
    if (kept)
        set_other_copy(instance, copy);
    return kept;
}

bool custody_secure(Storage *storage, Instance *instance, Copy *copy, Error *error)
{
    copy->path[0] = '\0';
    if (instance_state(instance) == STATE_FAILED)
        return true;
    pthread_mutex_lock(&instance->keeping);
    bool is_safe = custody_find_copy(instance, copy) || keep(storage, instance, copy, error);
    if (!is_safe && !instance->cannot_be_kept)
        log_line("%s has no other copy and stays in memory: %s", instance->id, error->message);
    instance->cannot_be_kept = !is_safe;
    pthread_mutex_unlock(&instance->keeping);
    return is_safe;
}

static bool loses_nothing(const SaveReport *report)
{
    for (Change change = 0; change < CHANGE_COUNT; change++)
        if (report->changes[change] && save_changes[change].is_loss)
            return false;
    return true;
}

static bool gives_same_answers(const Trace *trace, const SaveReport *report)
{
    return trace->processes.count == 1 && !report->time_shift && loses_nothing(report);
}

void custody_note_trace_save(Storage *storage, const char *stored, const Trace *trace,
                             const Copy *saved, const SaveReport *report)
{
    /* The recording of a stream holds more than the window that was cut from it. */
    if (gives_same_answers(trace, report) && (!trace->windowed || recording_is_ring(stored)) &&
        stored_is_capture(storage_kind_of(storage, stored)))
        copy_note_saved(stored, saved);
}

void custody_note_save(Storage *storage, Instance *instance, const Trace *trace, const char *path,
                       const SaveReport *report)
{
    Copy saved = {path_stamp(path)}, stored, other;
    text_copy(saved.path, sizeof saved.path, path);
    if (instance->kind->keep_parts || !gives_same_answers(trace, report)) {
        /* With the state folder full, a file that merges the processes is the best there can be. */
        if (instance->cannot_be_kept && loses_nothing(report))
            set_other_copy(instance, &saved);
        return;
    }
    SourceStatus status;
    instance_status(instance, &status);
    /* A recording that is still growing holds more than this save does. */
    if (copy_find(status.path, status.stamp, &stored) && !stored_is_being_written(stored.path)) {
        if (status.only_in_memory && storage_kind_of(storage, stored.path) == STORED_RECORDING)
            copy_note_saved(stored.path, &saved);
        else
            custody_note_trace_save(storage, stored.path, trace, &saved, report);
    }
    get_other_copy(instance, &other);
    if (storage_kind_of(storage, other.path) == STORED_KEPT)
        copy_note_saved(other.path, &saved);
    set_other_copy(instance, &saved);
}
