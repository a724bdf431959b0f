#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "state/catalog.h"
#include "tools/rows.h"

#include <dirent.h>
#include <errno.h>

enum { EVICTIONS_SHOWN = 10 };

typedef struct {
    char *path;
    FileIdentity identity;
} Listed;

typedef struct {
    Call *call;
    VEC(Listed) files; /* of the captures folder */
    Rows rows;
} Listing;

static bool looks_like_capture(const char *name)
{
    static const char *const suffixes[] = {".tracy", ".tracyrec", ".json", ".json.gz"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            return true;
    return false;
}

static int compare_newest_first(const void *left, const void *right)
{
    const Listed *a = left, *b = right;
    if (a->identity.modified_ns != b->identity.modified_ns)
        return a->identity.modified_ns > b->identity.modified_ns ? -1 : 1;
    return strcmp(a->path, b->path);
}

static bool list_folder(Listing *listing, const char *typed)
{
    Call *call = listing->call;
    char real[PATH_MAX], path[PATH_MAX];
    DIR *folder = realpath(typed, real) ? opendir(real) : NULL;
    if (!folder) {
        error_set_errno(call->error, errno, "cannot list TRACY_CAPTURES_DIR, %s", typed);
        json_string(call->reply, "warning", call->error->message);
        return true;
    }
    bool done = true;
    for (const struct dirent *entry; done && (entry = readdir(folder));) {
        struct stat status;
        if (!looks_like_capture(entry->d_name) ||
            !path_join(path, real, entry->d_name, call->error) || stat(path, &status) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        Listed listed = {mem_string(call->budget, path), file_identity(&status)};
        done = listed.path && vec_push(call->budget, &listing->files, listed);
    }
    closedir(folder);
    vec_sort(&listing->files, compare_newest_first);
    return done || call_out_of_memory(call);
}

static void write_wall(Rows *rows, int64_t wall)
{
    rows_text(rows, wall ? format_wall(wall).text : NULL);
}

static bool write_capture(void *context, const CatalogEntry *entry)
{
    Listing *listing = context;
    Rows *rows = &listing->rows;
    if (!rows_next(rows))
        return !rows->truncated;
    rows_text(rows, entry->path);
    rows_text(rows, entry->kind);
    rows_text(rows, entry->status);
    rows_text(rows, entry->program);
    rows_int(rows, entry->pid ? entry->pid : ABSENT);
    rows_text(rows, entry->host);
    write_wall(rows, entry->started_wall);
    rows_text(rows, entry->end_reason);
    rows_int(rows, entry->size_bytes ? entry->size_bytes : ABSENT);
    rows_text(rows, entry->instance_id);
    return true;
}

static bool write_eviction(void *context, const CatalogEviction *eviction)
{
    Rows *rows = context;
    if (!rows_next(rows))
        return false;
    write_wall(rows, eviction->wall);
    rows_text(rows, eviction->instance_id);
    rows_text(rows, eviction->reason);
    rows_text(rows, eviction->path);
    return true;
}

static void write_files(Listing *listing)
{
    static const Column columns[] = {
        {"path", CELL_TEXT, UNIT_PATH},
        {"size_bytes", CELL_INTEGER, UNIT_BYTES},
        {"modified", CELL_TEXT},
    };
    Json *json = listing->call->reply;
    json_object(json, "files");
    Rows rows = rows_begin(listing->call, columns, COUNT_OF(columns));
    if (rows.byte_limit == DEFAULT_REPLY_BYTES)
        rows.byte_limit /= 2;
    for (size_t i = 0; i < listing->files.count && !rows.truncated; i++) {
        if (!rows_next(&rows))
            continue;
        rows_text(&rows, listing->files.items[i].path);
        rows_int(&rows, listing->files.items[i].identity.size);
        write_wall(&rows, listing->files.items[i].identity.modified_ns);
    }
    rows_end(&rows);
    json_end_object(json);
}

static bool write_catalog(Listing *listing)
{
    static const Column capture_columns[] = {
        {"path", CELL_TEXT, UNIT_PATH},
        {"kind", CELL_TEXT},
        {"status", CELL_TEXT},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"host", CELL_TEXT},
        {"started", CELL_TEXT},
        {"end_reason", CELL_TEXT},
        {"size_bytes", CELL_INTEGER, UNIT_BYTES},
        {"instance_id", CELL_TEXT},
    };
    static const Column eviction_columns[] = {
        {"at", CELL_TEXT},
        {"instance_id", CELL_TEXT},
        {"reason", CELL_TEXT},
        {"path", CELL_TEXT, UNIT_PATH},
    };
    Call *call = listing->call;
    json_object(call->reply, "evictions");
    Rows evictions = rows_begin(call, eviction_columns, COUNT_OF(eviction_columns));
    if (!arg_given(call, "limit"))
        evictions.limit = EVICTIONS_SHOWN;
    bool done =
        catalog_each_eviction(call->service->catalog, write_eviction, &evictions, call->error);
    rows_end(&evictions);
    json_end_object(call->reply);

    json_object(call->reply, "captures");
    listing->rows = rows_begin(call, capture_columns, COUNT_OF(capture_columns));
    done =
        done && catalog_each_capture(call->service->catalog, write_capture, listing, call->error);
    rows_end(&listing->rows);
    json_end_object(call->reply);
    return done;
}

static bool list_captures(Call *call)
{
    Listing listing = {call};
    const char *folder = call->service->settings.captures_dir;
    json_string(call->reply, "captures_dir", folder);
    if (folder && !list_folder(&listing, folder))
        return false;
    write_files(&listing);

    /* Damage that shows only now is mended by the next update. */
    Json mark = *call->reply;
    for (int tries = 0; tries < 2; tries++) {
        service_update_catalog(call->service);
        if (write_catalog(&listing))
            return true;
        json_rewind(call->reply, &mark);
    }
    json_string(call->reply, "catalog_problem", call->error->message);
    return true;
}

const Tool list_captures_tool = {
    "list_captures",
    "List captures on disk",
    "List what load_capture can open, newest first: the files in TRACY_CAPTURES_DIR, and the "
    "catalog of every capture this server has recorded or loaded (status \"interrupted\" if the "
    "server died meanwhile), with the latest evictions.",
    0,
    (const Arg[]){ARGS_PAGE, {0}},
    list_captures,
};
