#include "base/file.h"
#include "base/text.h"
#include "history/archive.h"
#include "state/storage.h"
#include "tools/call.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_NEAR_ENTRIES = 10000, FARTHEST_NEAR_ENTRY = 4 };

static bool decode_file_url(const char *url, char path[PATH_MAX], Error *error)
{
    const char *at = url + strlen("file://");
    if (text_after(at, "localhost/"))
        at += strlen("localhost");
    if (*at != '/')
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "%.200s names another host; a local file is written file:///path", url);
    text_copy(path, PATH_MAX, at);
    size_t size = text_percent_decode(path);
    return size == strlen(path) ||
           fail(error, ERROR_INVALID_ARGUMENT, "%.200s holds %%00, which no path can", url);
}

/* Copying a path out of a file manager or a log often brings these along. */
static bool check_not_wrapped(const char *typed, Error *error)
{
    size_t wrapping = strspn(typed, " \t\r\n\"'");
    return !wrapping || !(typed[wrapping] == '/' || typed[wrapping] == '~') ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "the path <%.200s> begins with a space or a quote: give it without", typed);
}

static bool is_url(const char *typed)
{
    size_t scheme = strspn(typed, "abcdefghijklmnopqrstuvwxyz0123456789");
    return scheme > 1 && text_after(typed + scheme, "://");
}

bool path_make_absolute(const char *base, const char *typed, char path[PATH_MAX], Error *error)
{
    if (!text_copy(path, PATH_MAX, typed))
        return fail_errno(error, ENAMETOOLONG, "cannot use %.200s", typed);
    if (text_after(typed, "file://"))
        return decode_file_url(typed, path, error);
    if (typed[0] == '/')
        return true;
    if (is_url(typed))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "%.200s is a URL, and tracyd uses only local files: give a path", typed);
    if (isalpha((unsigned char)typed[0]) && typed[1] == ':' && typed[2] == '\\')
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "%.200s is a Windows path; give the path as this server sees it", typed);
    if (typed[0] == '~' && (typed[1] == '/' || !typed[1])) {
        const char *home = getenv("HOME");
        return home ? path_join(path, home, typed + 1, error)
                    : fail(error, ERROR_INVALID_ARGUMENT, "the server has no HOME to put for ~");
    }
    return check_not_wrapped(typed, error) && path_join(path, base ? base : ".", typed, error);
}

/* Resolves the longest part of the path that exists. Returns how many names were left over. */
static int resolve_existing(char path[PATH_MAX], char resolved[PATH_MAX])
{
    int missing = 0;
    for (char *slash; !realpath(*path ? path : "/", resolved); missing++) {
        if (!(slash = strrchr(path, '/')))
            return -1;
        *slash = '\0';
    }
    return missing;
}

static bool is_inside(const char *path, const char *folder)
{
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return false;
    size_t size = strcmp(real, "/") == 0 ? 0 : strlen(real);
    return strncmp(path, real, size) == 0 && (path[size] == '/' || !path[size]);
}

bool path_is_in_any(const char *path, const char *folders)
{
    char folder[PATH_MAX];
    for (const char *at = folders; *at; at += *at == ':') {
        size_t size = strcspn(at, ":");
        text_copy(folder, size < sizeof folder ? size + 1 : 1, at);
        if (is_inside(path, folder))
            return true;
        at += size;
    }
    return false;
}

static bool is_allowed(const Call *call, const char *path)
{
    const Settings *settings = &call->service->settings;
    char folder[PATH_MAX];
    /* Whatever the list says, the server's own recordings can be loaded again. */
    Error unused;
    return !settings->allowed_dirs || path_is_in_any(path, settings->allowed_dirs) ||
           (call->tool->flags & TOOL_OPENS_CAPTURES &&
            path_join(folder, settings->state_dir, RECORDINGS_FOLDER, &unused) &&
            is_inside(path, folder));
}

static bool has_accents(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text;
}

/* Appends the entry of `folder` that is nearest to the first name in `rest`, if one is near. */
static void suggest_entry(const char *folder, const char *rest, Error *error)
{
    char wanted[NAME_MAX + 1], best[NAME_MAX + 1] = "";
    rest += strspn(rest, "/");
    snprintf(wanted, sizeof wanted, "%.*s", (int)strcspn(rest, "/"), rest);
    size_t least = FARTHEST_NEAR_ENTRY + 1;
    DIR *entries = opendir(folder);
    const struct dirent *entry;
    for (int seen = 0; entries && seen < MOST_NEAR_ENTRIES && (entry = readdir(entries)); seen++) {
        NearMatches near = {.wanted = wanted};
        near_consider(&near, entry->d_name);
        size_t distance = near.distances[0];
        bool nearer =
            distance < least || (distance == least && strlen(entry->d_name) < strlen(best));
        if (nearer && distance < strlen(wanted) && entry->d_name[0] != '.' &&
            strcmp(entry->d_name, wanted) != 0) {
            least = distance;
            text_copy(best, sizeof best, entry->d_name);
        }
    }
    if (entries)
        closedir(entries);
    if (*best)
        error_append(error, ". Did you mean \"%s\"?", best);
    if (has_accents(best) && has_accents(wanted))
        error_append(error, " Accents that look alike can be encoded differently: copy that name.");
}

bool call_path(Call *call, const char *typed, char resolved[PATH_MAX])
{
    const Settings *settings = &call->service->settings;
    char path[PATH_MAX], existing[PATH_MAX], real[PATH_MAX];
    const char *base = settings->captures_dir ? settings->captures_dir : call->directory;
    if (!path_make_absolute(base, typed, path, call->error))
        return false;
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/';)
        path[--size] = '\0';
    text_copy(existing, sizeof existing, path);
    int missing = resolve_existing(existing, real);

    /* This comes first, so that a refusal tells nothing about what exists elsewhere. */
    if (missing >= 0 && !is_allowed(call, real))
        return fail(call->error, ERROR_PERMISSION_DENIED,
                    "%.300s is outside the folders that this server may use (TRACYD_ALLOWED_DIRS: "
                    "%.500s)",
                    typed, settings->allowed_dirs);
    if (missing == 0)
        return text_copy(resolved, PATH_MAX, real);
    const char *name = path_base_name(path);
    if (missing == 1 && strcmp(name, "..") != 0)
        return path_join(resolved, strcmp(real, "/") == 0 ? "" : real, name, call->error);
    error_set_errno(call->error, access(path, F_OK) != 0 ? errno : ENOENT,
                    "cannot reach the folder of %.500s", path);
    if (missing > 0)
        suggest_entry(real, path + strlen(existing), call->error);
    return false;
}

/* An archived run is the server's own, so the list of allowed folders does not apply to it. */
static bool find_archived_run(Call *call, const char *id, char resolved[PATH_MAX])
{
    EngineOptions options = {&call->service->settings.history, false, call->budget, call->progress};
    History history;
    if (!history_open(&history, &options, call->error))
        return false;
    bool found = archive_open(&history, id, resolved);
    history_close(&history);
    return found;
}

bool call_existing_path(Call *call, const char *typed, char resolved[PATH_MAX])
{
    char run_id[RUN_ID_SIZE];
    if (run_id_in_path(&call->service->settings.history, typed, run_id))
        return find_archived_run(call, run_id, resolved);
    if (!call_path(call, typed, resolved))
        return false;
    if (access(resolved, F_OK) == 0 || errno != ENOENT)
        return true;
    error_set_errno(call->error, ENOENT, "cannot read %.500s", resolved);
    char folder[PATH_MAX];
    const char *name = path_base_name(resolved);
    text_copy(folder, (size_t)(name - resolved) + 1, resolved);
    suggest_entry(folder, name, call->error);
    return false;
}
