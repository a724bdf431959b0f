/* glob(3) would read folders that the access rules close, so patterns are walked here. */
#include "tools/path_patterns.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#define CAPTURE_NAMES "*.tracy?(rec)"

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_path(Call *call, const char *path, Paths *paths)
{
    char *copy = mem_string(call->budget, path);
    return (copy && vec_push(call->budget, paths, copy)) || call_out_of_memory(call);
}

static bool add_matches(Call *call, const char *folder, const char *pattern, bool wants_folders,
                        Paths *paths)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return fail_errno(call->error, errno, "cannot list %s", folder);
    bool done = progress_check(call->progress, call->error);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char path[PATH_MAX], resolved[PATH_MAX];
        if (done && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            fnmatch(pattern, name, FNM_PERIOD | FNM_EXTMATCH) == 0)
            done = path_join(path, folder, name, call->error) && call_path(call, path, resolved) &&
                   (is_folder(resolved) != wants_folders || add_path(call, resolved, paths));
        free(entries[i]);
    }
    free((void *)entries);
    return done;
}

static bool walk(Call *call, const char *start, char *pattern, Paths *paths)
{
    Paths folders = {0};
    bool done = add_path(call, start, &folders);
    while (done && pattern) {
        const char *name = strsep(&pattern, "/");
        Paths inner = {0};
        for (size_t i = 0; done && i < folders.count; i++)
            done = add_matches(call, folders.items[i], *name ? name : CAPTURE_NAMES,
                               pattern != NULL, pattern ? &inner : paths);
        folders = inner;
    }
    return done;
}

bool call_expand_path(Call *call, const char *typed, Paths *paths)
{
    char start[PATH_MAX], pattern[PATH_MAX] = "";
    const char *wildcard = strpbrk(typed, "*?[");
    bool is_resolved = call_path(call, typed, start);
    if (!is_resolved && !wildcard)
        return false;
    if (wildcard && !(is_resolved && access(start, F_OK) == 0)) {
        const char *slash = memrchr(typed, '/', (size_t)(wildcard - typed));
        Buffer folder = {.budget = call->budget};
        buffer_printf(&folder, "%.*s.", slash ? (int)(slash + 1 - typed) : 0, typed);
        text_copy(pattern, sizeof pattern, slash ? slash + 1 : typed);
        if (folder.failed ? !call_out_of_memory(call) : !call_path(call, folder.data, start))
            return false;
    } else if (!is_folder(start)) {
        return access(start, F_OK) == 0 ? add_path(call, start, paths)
                                        : fail_errno(call->error, errno, "cannot read %s", start);
    }
    size_t before = paths->count;
    return walk(call, start, pattern, paths) &&
           (paths->count > before ||
            fail(call->error, ERROR_NOT_FOUND,
                 "there is no capture at %.500s. A folder stands for its .tracy and .tracyrec "
                 "files; for others write a pattern, such as FOLDER/*.json",
                 typed));
}
