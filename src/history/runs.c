#include "history/runs.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { ID_DIGITS = RUN_ID_SIZE - 1 };

void run_make_id(Run *run)
{
    uint64_t hash = XXH3_64bits_withSeed(run->digest.checksum, strlen(run->digest.checksum),
                                         (uint64_t)project_key(run->project));
    snprintf(run->id, sizeof run->id, "%016" PRIx64, hash >> 1);
}

int64_t run_key(const char *id)
{
    return (int64_t)strtoull(id, NULL, 16);
}

/* An id, with or without a file's extension. */
static bool is_run_name(const char *name)
{
    const char *rest = name + strspn(name, "0123456789abcdef");
    return rest - name == ID_DIGITS &&
           (!*rest || strcmp(rest, TRACY_EXTENSION) == 0 || strcmp(rest, OTHER_EXTENSION) == 0);
}

bool run_id_in_path(const HistorySettings *settings, const char *path, char id[RUN_ID_SIZE])
{
    const char *name = text_after(path, RUN_SCHEME);
    if (!name && is_run_name(path_base_name(path)) && captures_own_path(settings, path))
        name = path_base_name(path);
    text_copy(id, RUN_ID_SIZE, name && is_run_name(name) ? name : "");
    return name != NULL;
}

void run_testbed(const Run *run, char testbed[LABEL_SIZE])
{
    if (!labels_find(run->labels, "testbed", testbed))
        text_copy(testbed, LABEL_SIZE, run->machine);
}

static bool add_run(History *history, const Run *run)
{
    Cell cells[MOST_STORED_COLUMNS] = {
        [LOG_PROJECT_KEY] = integer_cell(project_key(run->project)),
        [LOG_RUN_KEY] = integer_cell(run_key(run->id)),
        [LOG_REVISION] = integer_cell(run->revision),
        [LOG_STATE] = integer_cell(run->state),
        [LOG_BATCH] = integer_cell(run->batch),
        [LOG_ZONES_BATCH] = integer_cell(run->zones_batch),
        [LOG_CAPTURED_NS] = integer_cell(run->captured_ns),
        [LOG_ARCHIVED_NS] = integer_cell(run->archived_ns),
        [LOG_DURATION_NS] = integer_cell(run->duration_ns),
        [LOG_PARTIAL] = integer_cell(run->is_partial),
        [LOG_SIZE_BYTES] = integer_cell((int64_t)run->digest.size),
        [LOG_RUN_ID] = text_or_null(run->id),
        [LOG_PROJECT] = text_or_null(run->project),
        [LOG_LABELS] = text_or_null(run->labels),
        [LOG_PROGRAM] = text_or_null(run->program),
        [LOG_HOST] = text_or_null(run->host),
        [LOG_MACHINE] = text_or_null(run->machine),
        [LOG_FILE] = text_or_null(run->file),
        [LOG_CHECKSUM] = text_or_null(run->digest.checksum),
    };
    Cell *next = cells + LOG_FIRST_FIGURE;
#define X(field) *next++ = real_or_null(run->summary.field);
    RUN_FIELDS(X)
#undef X
    return history_add_row(history, cells);
}

bool runs_append(History *history, Run *runs, size_t count)
{
    bool going = history_begin_rows(history, &run_log_table);
    for (Run *run = runs; going && run < runs + count; run++) {
        /* The host that wrote the last revision may have a clock that is ahead of ours. */
        int64_t now = new_batch();
        run->revision = now > run->revision ? now : run->revision + 1;
        going = add_run(history, run);
    }
    return going && history_end_rows(history);
}

typedef struct {
    History *history;
    Runs *runs;
} RunReader;

static bool take_run(void *context, const Cell *cells, Error *error)
{
    const RunReader *reader = context;
    History *history = reader->history;
    Run run = {.state = (RunState)cells[LOG_STATE].integer,
               .revision = cells[LOG_REVISION].integer,
               .batch = cells[LOG_BATCH].integer,
               .zones_batch = cells[LOG_ZONES_BATCH].integer,
               .captured_ns = cells[LOG_CAPTURED_NS].integer,
               .archived_ns = cells[LOG_ARCHIVED_NS].integer,
               .duration_ns = cells[LOG_DURATION_NS].integer,
               .is_partial = cells[LOG_PARTIAL].integer,
               .digest.size = (uint64_t)cells[LOG_SIZE_BYTES].integer};
    /* The file's name goes into paths and URLs, and others can write to a shared history. */
    if (!is_run_name(cells[LOG_FILE].text) || !is_run_name(cells[LOG_RUN_ID].text))
        return fail(error, ERROR_DAMAGED, "the history's run_log has a row with a bad id or file");
    text_copy(run.id, sizeof run.id, cells[LOG_RUN_ID].text);
    text_copy(run.digest.checksum, CHECKSUM_SIZE, cells[LOG_CHECKSUM].text);
    const Cell *next = cells + LOG_FIRST_FIGURE;
#define X(field) run.summary.field = real_or_nan(*next++);
    RUN_FIELDS(X)
#undef X
    return history_keep_text(history, cells[LOG_PROJECT], &run.project) &&
           history_keep_text(history, cells[LOG_LABELS], &run.labels) &&
           history_keep_text(history, cells[LOG_PROGRAM], &run.program) &&
           history_keep_text(history, cells[LOG_HOST], &run.host) &&
           history_keep_text(history, cells[LOG_MACHINE], &run.machine) &&
           history_keep_text(history, cells[LOG_FILE], &run.file) &&
           (vec_push(history->budget, reader->runs, run) || history_out_of_memory(history));
}

static int by_id_and_latest_revision(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order : ORDER_OF(b->revision, a->revision);
}

static int by_capture(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    if (a->captured_ns != b->captured_ns)
        return ORDER_OF(a->captured_ns, b->captured_ns);
    return a->archived_ns != b->archived_ns ? ORDER_OF(a->archived_ns, b->archived_ns)
                                            : strcmp(a->id, b->id);
}

static bool read_log(History *history, const char *column, int64_t key, Runs *runs)
{
    *runs = (Runs){0};
    Selection selection = {&run_log_table, .take = take_run, &(RunReader){history, runs}};
    if (!(column ? history_select(history, selection, "%s = %" PRId64, column, key)
                 : history_select(history, selection, "1")))
        return false;
    vec_sort(runs, by_id_and_latest_revision);
    return true;
}

bool runs_find(History *history, const char *id, Run *run)
{
    Runs revisions;
    if (!read_log(history, "run_key", run_key(id), &revisions))
        return false;
    *run = revisions.count ? revisions.items[0] : (Run){.state = RUN_DELETED};
    return true;
}

bool runs_list(History *history, const char *project, Runs *runs)
{
    if (!read_log(history, project ? "project_key" : NULL, project ? project_key(project) : 0,
                  runs))
        return false;
    size_t kept = 0;
    int64_t previous = -1;
    for (size_t i = 0; i < runs->count; i++) {
        const Run *run = &runs->items[i];
        int64_t key = run_key(run->id);
        if (key != previous && run->state == RUN_KEPT)
            runs->items[kept++] = *run;
        previous = key;
    }
    runs->count = kept;
    vec_sort(runs, by_capture);
    return true;
}

static bool explain_missing_project(History *history, const char *project)
{
    Runs all;
    if (!runs_list(history, NULL, &all))
        return false;
    NearMatches near = {.wanted = project};
    for (size_t i = 0; i < all.count; i++)
        near_consider(&near, all.items[i].project);
    const HistorySettings *settings = history->captures.settings;
    error_set(history->error, ERROR_NOT_FOUND,
              "the history at %s has no run of the project \"%.200s\"; archive adds one.",
              settings->url ? "TRACYD_HISTORY_URL" : settings->dir, project);
    near_suggest(&near, history->error);
    return false;
}

static bool keep_labelled(History *history, Runs *runs, char label[LABEL_SIZE])
{
    char *wanted = strchr(label, '='), value[LABEL_SIZE];
    *wanted++ = '\0';
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (strcmp(label, "testbed") == 0)
            run_testbed(&runs->items[i], value);
        else
            labels_find(runs->items[i].labels, label, value);
        if (strcmp(value, wanted) == 0)
            runs->items[kept++] = runs->items[i];
    }
    runs->count = kept;
    return kept || fail(history->error, ERROR_NOT_FOUND,
                        "no run of the project has all those labels: none is left with "
                        "%.200s=%.200s%s%.200s%s",
                        label, wanted, *value ? " (the latest has " : "", value, *value ? ")" : "");
}

static int by_label(const void *left, const void *right, void *key)
{
    char a[LABEL_SIZE], b[LABEL_SIZE];
    labels_find(((const Run *)left)->labels, key, a);
    labels_find(((const Run *)right)->labels, key, b);
    int order = strverscmp(a, b);
    return order ? order : by_capture(left, right);
}

bool runs_choose(History *history, const RunChoice *choice, Runs *runs, const char **ordered_by)
{
    if (!runs_list(history, choice->project, runs))
        return false;
    if (!runs->count)
        return explain_missing_project(history, choice->project);
    char label[LABEL_SIZE];
    for (const char *at = choice->labels; labels_next(&at, label);)
        if (!keep_labelled(history, runs, label))
            return false;

    *ordered_by = NULL;
    const char *key = choice->order_by ? choice->order_by : ORDER_LABEL;
    for (size_t i = 0; i < runs->count; i++)
        if (!labels_find(runs->items[i].labels, key, label))
            return !choice->order_by ||
                   fail(history->error, ERROR_INVALID_ARGUMENT,
                        "the run %s has no label \"%.200s\" to order by", runs->items[i].id, key);
    qsort_r(runs->items, runs->count, sizeof *runs->items, by_label, (void *)key);
    *ordered_by = key;
    return true;
}

void runs_keep_last(Runs *runs, size_t count)
{
    if (runs->count <= count)
        return;
    memmove(runs->items, runs->items + runs->count - count, count * sizeof *runs->items);
    runs->count = count;
}
