#include "state/inventory.h"

#include "base/text.h"
#include "capture/recording.h"
#include "state/copy.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

StoredKind stored_kind(const char *path)
{
    static const char *const suffixes[] = {
        [STORED_RECORDING] = RECORDING_SUFFIX, [STORED_KEPT] = KEPT_SUFFIX,
        [STORED_UPLOAD] = UPLOAD_SUFFIX,       [STORED_MANIFEST] = MANIFEST_SUFFIX,
        [STORED_NOTE] = SAVED_NOTE_SUFFIX,     [STORED_EXACT_IMAGE] = IMAGE_SUFFIX};
    for (StoredKind kind = STORED_RECORDING; kind < COUNT_OF(suffixes); kind++)
        if (text_ends_with(path, suffixes[kind]))
            return kind;
    return STORED_OTHER;
}

static bool is_locked(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}

bool stored_is_being_written(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool locked = is_locked(fd);
    close(fd);
    return locked;
}

static void list_files(Inventory *inventory, DIR *folder, const char *path, bool is_cache,
                       bool belongs_to_other)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_MAX];
        struct stat status;
        Error unused;
        if (!path_join(file, path, entry->d_name, &unused) || lstat(file, &status) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        inventory->bytes += (uint64_t)status.st_size;
        Stored stored = {mem_string(inventory->budget, file), stored_kind(file), status.st_size,
                         file_identity(&status).modified_ns, belongs_to_other};
        if (is_cache)
            stored.kind = stored.kind == STORED_EXACT_IMAGE ? STORED_CACHE : STORED_OTHER;
        if (!stored.path || !vec_push(inventory->budget, &inventory->files, stored))
            break;
    }
}

static void list_server_folder(Inventory *inventory, const char *path, bool is_own)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    bool belongs_to_other = !is_own && is_locked(dirfd(folder));
    list_files(inventory, folder, path, false, belongs_to_other);
    if (!is_own && !belongs_to_other)
        rmdir(path); /* succeeds only if it is empty */
    closedir(folder);
}

static int compare_age(const void *left, const void *right)
{
    const Stored *a = left, *b = right;
    if (a->modified_ns != b->modified_ns)
        return ORDER_OF(a->modified_ns, b->modified_ns);
    return strcmp(a->path, b->path);
}

static DIR *open_part(const char *state_dir, const char *name, char path[PATH_MAX])
{
    Error unused;
    return path_join(path, state_dir, name, &unused) ? opendir(path) : NULL;
}

Inventory inventory_take(const char *state_dir, const char *own_folder)
{
    static const char *const catalog_files[] = {"catalog.db", "catalog.db-wal"};
    Inventory inventory = {budget_new(NULL, 0)};
    if (!inventory.budget)
        return inventory;
    char part[PATH_MAX], path[PATH_MAX];
    Error unused;
    for (size_t i = 0; i < COUNT_OF(catalog_files); i++) {
        struct stat status;
        if (path_join(path, state_dir, catalog_files[i], &unused) && stat(path, &status) == 0)
            inventory.bytes += (uint64_t)status.st_size;
    }
    DIR *folder = open_part(state_dir, IMAGES_FOLDER, part);
    if (folder) {
        list_files(&inventory, folder, part, true, false);
        closedir(folder);
    }
    folder = open_part(state_dir, RECORDINGS_FOLDER, part);
    if (folder) {
        for (const struct dirent *entry; (entry = readdir(folder));)
            if (entry->d_name[0] != '.' && path_join(path, part, entry->d_name, &unused))
                list_server_folder(&inventory, path, strcmp(path, own_folder) == 0);
        closedir(folder);
    }
    vec_sort(&inventory.files, compare_age);
    return inventory;
}
