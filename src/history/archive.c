#include "history/archive.h"

#include "base/clock.h"
#include "history/summaries.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Puts a run's batch and id in front of the columns that `zone_rows` takes from `zones`. */
typedef struct {
    RowSink sink;
    History *history;
    Cell cells[MOST_STORED_COLUMNS];
    size_t sources[MOST_STORED_COLUMNS];
} ZoneSink;

static bool begin_zones(RowSink *sink, const char *table, const Column *columns, size_t count,
                        Error *error)
{
    ZoneSink *self = (ZoneSink *)sink;
    for (size_t i = ZONE_ROW_FIRST_COPIED; i < zone_rows_table.column_count; i++) {
        const Column *wanted = &zone_rows_table.columns[i];
        size_t at = 0;
        while (at < count && strcmp(columns[at].name, wanted->name) != 0)
            at++;
        if (at == count || columns[at].type != wanted->type)
            return fail(error, ERROR_INTERNAL, "%s has no column %s", table, wanted->name);
        self->sources[i] = at;
    }
    return history_begin_rows(self->history, &zone_rows_table);
}

static bool add_zone(RowSink *sink, const Cell *cells, Error *error)
{
    (void)error;
    ZoneSink *self = (ZoneSink *)sink;
    for (size_t i = ZONE_ROW_FIRST_COPIED; i < zone_rows_table.column_count; i++)
        self->cells[i] = cells[self->sources[i]];
    return history_add_row(self->history, self->cells);
}

static bool end_zones(RowSink *sink, Error *error)
{
    (void)error;
    return history_end_rows(((ZoneSink *)sink)->history);
}

static bool write_zones(History *history, Run *run, const RunContent *content)
{
    run->zones_batch = new_batch();
    ZoneSink zones = {{begin_zones, add_zone, end_zones},
                      history,
                      {integer_cell(run->zones_batch), text_or_null(run->id)}};
    return content->zones(content->context, &zones.sink, history->error);
}

static bool name_run(History *history, Run *run, const RunContent *content)
{
    if (!captures_digest(&history->captures, content->capture->fd, &run->digest, history->error))
        return false;
    run_make_id(run);
    Buffer file = {.budget = history->budget};
    buffer_printf(&file, "%s%s", run->id, content->extension);
    run->file = file.data;
    return !file.failed || history_out_of_memory(history);
}

static bool check_may_follow(History *history, const Run *earlier, const Run *run)
{
    if (earlier->state == RUN_BEING_DELETED)
        return fail(history->error, ERROR_NOT_READY,
                    "this capture's run is half deleted: call delete_capture on " RUN_SCHEME
                    "%s to finish that, then archive it again",
                    run->id);
    return earlier->state != RUN_KEPT ||
           strcmp(earlier->digest.checksum, run->digest.checksum) == 0 ||
           fail(history->error, ERROR_ALREADY_EXISTS,
                "another capture has the id %s; archive this one under another project", run->id);
}

bool archive_add(History *history, Run *run, const RunContent *content, bool *was_there)
{
    Run earlier;
    /* The capture is stored even for a run that is there, which mends one that lost it. */
    if (!name_run(history, run, content) || !runs_find(history, run->id, &earlier) ||
        !check_may_follow(history, &earlier, run) ||
        !captures_put(&history->captures, content->capture, run->file, run->digest.size,
                      history->error))
        return false;
    *was_there = earlier.state == RUN_KEPT;
    bool is_changed = !*was_there;
    if (*was_there) {
        const char *given = run->labels;
        *run = earlier;
        if (!labels_merge(history->budget, &run->labels, given, history->error))
            return false;
        is_changed = strcmp(run->labels, earlier.labels) != 0;
    } else {
        run->revision = earlier.revision;
        run->archived_ns = clock_wall();
        if (!summaries_write(history, run, 1))
            return false;
    }
    if (content->zones && !run->zones_batch) {
        is_changed = true;
        if (!write_zones(history, run, content))
            return false;
    }
    return !is_changed || runs_append(history, run, 1);
}

static bool find_run(History *history, const char *id, RunState latest_state, Run *run)
{
    if (!*id)
        return fail(history->error, ERROR_INVALID_ARGUMENT,
                    "a run's path is " RUN_SCHEME " and its run_id of 16 hexadecimal digits");
    return runs_find(history, id, run) &&
           (run->state <= latest_state ||
            fail(history->error, ERROR_NOT_FOUND, "the run %s %s; history lists the runs", id,
                 run->revision ? "was deleted" : "is not in the history"));
}

bool archive_open(History *history, const char *id, char path[PATH_MAX])
{
    Run run;
    return find_run(history, id, RUN_KEPT, &run) &&
           captures_get(&history->captures, run.file, &run.digest, path, history->error);
}

bool archive_find_local(const History *history, const char *id, char path[PATH_MAX])
{
    char tracy[2 * RUN_ID_SIZE], other[2 * RUN_ID_SIZE];
    snprintf(tracy, sizeof tracy, "%s" TRACY_EXTENSION, id);
    snprintf(other, sizeof other, "%s" OTHER_EXTENSION, id);
    return captures_find_local(&history->captures, tracy, path) ||
           captures_find_local(&history->captures, other, path);
}

static bool erase_run(History *history, const Run *run)
{
    /* By id, the zones of attempts that failed go too. Later batches belong to a later archive. */
    return captures_remove(&history->captures, run->file, history->error) &&
           history_erase(history, &levels_table, "batch = %" PRId64, run->batch) &&
           history_erase(history, &figures_table, "batch = %" PRId64, run->batch) &&
           history_erase(history, &zone_rows_table, "run_id = '%s' AND batch <= %" PRId64, run->id,
                         run->revision) &&
           history_erase(history, &run_log_table,
                         "project_key = %" PRId64 " AND run_key = %" PRId64
                         " AND revision < %" PRId64,
                         project_key(run->project), run_key(run->id), run->revision);
}

bool archive_delete(History *history, const char *id, Run *run)
{
    if (!find_run(history, id, RUN_BEING_DELETED, run))
        return false;
    Run mark = *run;
    mark.state = RUN_BEING_DELETED;
    mark.labels = mark.program = mark.host = mark.machine = "";
    if (!runs_append(history, &mark, 1))
        return false;
    mark.state = RUN_DELETED;
    if (erase_run(history, &mark) && runs_append(history, &mark, 1))
        return true;
    error_append(history->error, ". The run is out of view; delete it again to free its space");
    return false;
}

static bool copy_capture(History *source, History *target, const Run *run)
{
    char path[PATH_MAX];
    struct stat status;
    AtomicFile staged;
    Error *error = target->error;
    if (!captures_get(&source->captures, run->file, &run->digest, path, error))
        return false;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return false;
    bool done = captures_stage(&target->captures, &staged, error);
    if (done) {
        done = captures_copy_in(&target->captures, fd, &staged, error) &&
               captures_put(&target->captures, &staged, run->file, (uint64_t)status.st_size, error);
        atomic_file_discard(&staged);
    }
    close(fd);
    return done;
}

static bool copy_run(History *source, History *target, Run run, CopyReport *report)
{
    Run there;
    SeriesList list;
    if (!runs_find(target, run.id, &there))
        return false;
    if (there.revision) {
        ++*(there.state == RUN_KEPT ? &report->already_there : &report->deleted_there);
        return true;
    }
    bool done = copy_capture(source, target, &run) && series_read(source, run.project, &list) &&
                summaries_read(source, &list, &run, 1) && summaries_write(target, &run, 1) &&
                runs_append(target, &run, 1);
    report->copied += done;
    return done;
}

bool archive_copy(History *source, History *target, const char *project, CopyReport *report)
{
    *report = (CopyReport){0};
    Runs runs;
    const char *unused;
    bool going = project ? runs_choose(source, &(RunChoice){project, ""}, &runs, &unused)
                         : runs_list(source, NULL, &runs);
    for (size_t i = 0; going && i < runs.count; i++) {
        /* Each run has a budget of its own, so that memory does not grow with their number. */
        History from = *source, to = *target;
        from.budget = to.budget = budget_new(source->budget, 0);
        going = (from.budget || history_out_of_memory(source)) &&
                progress_report(source->progress, i, runs.count, source->error) &&
                copy_run(&from, &to, runs.items[i], report);
        source->captures = from.captures;
        target->captures = to.captures;
        budget_release(from.budget);
    }
    return going;
}
