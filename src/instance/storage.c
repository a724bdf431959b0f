#include "instance/storage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "live/recording.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

struct Storage {
    char root[PATH_MAX], own_folder[PATH_MAX];
    uint64_t quota;
    _Atomic uint64_t used;
    pthread_mutex_t lock; /* guards own_fd */
    int own_fd;
};

typedef struct {
    char *path;
    int64_t size, modified_ns;
    bool belongs_to_other; /* to a server that still runs */
} Stored;

typedef struct {
    Budget *budget;
    VEC(Stored) files;
} Inventory;

Storage *storage_new(const char *state_dir, uint64_t quota)
{
    Storage *storage = calloc(1, sizeof *storage);
    char real[PATH_MAX], name[64];
    snprintf(name, sizeof name, "%lld-%d", (long long)(clock_wall() / NS_PER_MS), getpid());
    Error unused;
    if (!storage || !realpath(state_dir, real) ||
        !path_join(storage->root, real, "recordings", &unused) ||
        !path_join(storage->own_folder, storage->root, name, &unused)) {
        free(storage);
        return NULL;
    }
    storage->quota = quota;
    storage->own_fd = -1;
    pthread_mutex_init(&storage->lock, NULL);
    return storage;
}

void storage_free(Storage *storage)
{
    if (!storage)
        return;
    if (storage->own_fd >= 0) {
        rmdir(storage->own_folder); /* succeeds only if it is empty */
        close(storage->own_fd);
    }
    pthread_mutex_destroy(&storage->lock);
    free(storage);
}

static bool holds_own_folder(const Storage *storage)
{
    struct stat status;
    return storage->own_fd >= 0 && fstat(storage->own_fd, &status) == 0 && status.st_nlink > 0;
}

const char *storage_recordings_dir(Storage *storage)
{
    if (!storage)
        return NULL;
    pthread_mutex_lock(&storage->lock);
    /* A user, or another server that found it empty and not yet locked, may have removed it. */
    for (int tries = 0; tries < 3 && !holds_own_folder(storage); tries++) {
        if (storage->own_fd >= 0)
            close(storage->own_fd);
        Error unused;
        make_folders(storage->own_folder, 0700, &unused);
        storage->own_fd = open(storage->own_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (storage->own_fd >= 0)
            flock(storage->own_fd, LOCK_EX);
    }
    pthread_mutex_unlock(&storage->lock);
    return storage->own_folder;
}

static bool is_locked(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}

static bool is_recording_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, RECORDING_SUFFIX) == 0;
}

static void list_folder(const Storage *storage, const char *path, Inventory *inventory)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    bool is_own = strcmp(path, storage->own_folder) == 0;
    bool belongs_to_other = !is_own && is_locked(dirfd(folder));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_MAX];
        struct stat status;
        Error unused;
        if (!is_recording_name(entry->d_name) || !path_join(file, path, entry->d_name, &unused) ||
            lstat(file, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        Stored stored = {mem_string(inventory->budget, file), status.st_size,
                         file_identity(&status).modified_ns, belongs_to_other};
        if (!stored.path || !vec_push(inventory->budget, &inventory->files, stored))
            break;
    }
    if (!is_own && !belongs_to_other)
        rmdir(path); /* succeeds only if it is empty */
    closedir(folder);
}

static int compare_age(const void *left, const void *right)
{
    const Stored *a = left, *b = right;
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns < b->modified_ns ? -1 : 1;
    return strcmp(a->path, b->path);
}

/* Oldest first. Its budget is a root: the disk must be looked after when memory is full, too. */
static Inventory take_inventory(const Storage *storage)
{
    Inventory inventory = {budget_new(NULL, 0)};
    DIR *root = inventory.budget ? opendir(storage->root) : NULL;
    if (!root)
        return inventory;
    for (const struct dirent *entry; (entry = readdir(root));) {
        char path[PATH_MAX];
        Error unused;
        if (entry->d_name[0] != '.' && path_join(path, storage->root, entry->d_name, &unused))
            list_folder(storage, path, &inventory);
    }
    closedir(root);
    vec_sort(&inventory.files, compare_age);
    return inventory;
}

static bool delete_if_finished(const Stored *stored)
{
    int fd = stored->belongs_to_other ? -1 : open(stored->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* An empty one has only just been created, and may not be locked yet. */
    bool deleted = stored->size > 0 && !is_locked(fd) && unlink(stored->path) == 0;
    close(fd);
    return deleted;
}

void storage_enforce_quota(Storage *storage)
{
    if (!storage)
        return;
    Inventory inventory = take_inventory(storage);
    uint64_t used = 0;
    for (size_t i = 0; i < inventory.files.count; i++)
        used += (uint64_t)inventory.files.items[i].size;
    for (size_t i = 0; i < inventory.files.count && used > storage->quota; i++) {
        const Stored *stored = &inventory.files.items[i];
        if (!delete_if_finished(stored))
            continue;
        log_line("disk quota: deleted %s (%lld bytes), as %llu bytes were stored and "
                 "TRACYD_DISK_QUOTA_MB allows %llu",
                 stored->path, (long long)stored->size, (unsigned long long)used,
                 (unsigned long long)storage->quota);
        used -= (uint64_t)stored->size;
    }
    storage->used = used;
    budget_release(inventory.budget);
}

uint64_t storage_used_bytes(const Storage *storage)
{
    return storage ? storage->used : 0;
}

static void note_recording(const Stored *stored, Catalog *catalog)
{
    int fd = open(stored->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    /* The lock is tested first, so that one that ends meanwhile is not taken for interrupted. */
    bool being_written = stored->size == 0 || is_locked(fd);
    RecordingSummary summary = {0};
    Error unused;
    bool readable = recording_summarize(fd, &summary, &unused);
    close(fd);
    const char *status = summary.end_reason != END_NONE ? "finished"
                         : being_written                ? "recording"
                         : readable                     ? "interrupted"
                                                        : "damaged";
    catalog_note(catalog,
                 &(CatalogEntry){"recording", status, stored->path, NULL, summary.program,
                                 summary.host, end_reason_name(summary.end_reason),
                                 (int64_t)summary.pid, summary.started_wall, stored->size});
}

void storage_update_catalog(Storage *storage, Catalog *catalog)
{
    if (!storage)
        return;
    Inventory inventory = take_inventory(storage);
    for (size_t i = 0; i < inventory.files.count; i++) {
        const Stored *stored = &inventory.files.items[i];
        if (!catalog_is_current(catalog, stored->path, stored->size))
            note_recording(stored, catalog);
    }
    catalog_mark_deleted(catalog);
    budget_release(inventory.budget);
}
