#include "state/storage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/recording.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define IMAGE_LIFE (NS_PER_S * 7 * 24 * 3600)
/* An image must not take the last of the disk from a recording. */
#define SPARE_DISK (1024 * MIB)

struct Storage {
    char root[PATH_MAX], own_folder[PATH_MAX], images[PATH_MAX];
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

typedef VEC(Stored) StoredFiles;

typedef struct {
    Budget *budget;
    StoredFiles recordings, images;
} Inventory;

Storage *storage_new(const char *state_dir, uint64_t quota)
{
    Storage *storage = calloc(1, sizeof *storage);
    char real[PATH_MAX], name[64];
    snprintf(name, sizeof name, "%lld-%d", (long long)(clock_wall() / NS_PER_MS), getpid());
    Error unused;
    if (!storage || !realpath(state_dir, real) ||
        !path_join(storage->root, real, RECORDINGS_FOLDER, &unused) ||
        !path_join(storage->images, real, "images", &unused) ||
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

static void list_files(DIR *folder, const char *path, const char *suffix, bool belongs_to_other,
                       Budget *budget, StoredFiles *files)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_MAX];
        struct stat status;
        Error unused;
        if (!text_ends_with(entry->d_name, suffix) ||
            !path_join(file, path, entry->d_name, &unused) || lstat(file, &status) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        Stored stored = {mem_string(budget, file), status.st_size,
                         file_identity(&status).modified_ns, belongs_to_other};
        if (!stored.path || !vec_push(budget, files, stored))
            break;
    }
}

static void list_folder(const Storage *storage, const char *path, Inventory *inventory)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    bool is_own = strcmp(path, storage->own_folder) == 0;
    bool belongs_to_other = !is_own && is_locked(dirfd(folder));
    list_files(folder, path, RECORDING_SUFFIX, belongs_to_other, inventory->budget,
               &inventory->recordings);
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
    DIR *images = inventory.budget ? opendir(storage->images) : NULL;
    if (images) {
        list_files(images, storage->images, IMAGE_SUFFIX, false, inventory.budget,
                   &inventory.images);
        closedir(images);
        vec_sort(&inventory.images, compare_age);
    }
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
    vec_sort(&inventory.recordings, compare_age);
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

static uint64_t total_size(const StoredFiles *files)
{
    uint64_t total = 0;
    for (size_t i = 0; i < files->count; i++)
        total += (uint64_t)files->items[i].size;
    return total;
}

/* Returns the bytes that are stored afterwards, `coming` ones included. */
static uint64_t trim_images(const Storage *storage, const Inventory *inventory, uint64_t coming)
{
    uint64_t used = total_size(&inventory->recordings) + total_size(&inventory->images) + coming;
    for (size_t i = 0; i < inventory->images.count; i++) {
        const Stored *image = &inventory->images.items[i];
        bool is_old = clock_wall() - image->modified_ns > IMAGE_LIFE;
        if ((!is_old && used <= storage->quota) || (unlink(image->path) != 0 && errno != ENOENT))
            continue;
        log_line("deleted the cached image %s (%lld bytes), %s", image->path,
                 (long long)image->size,
                 is_old ? "unused for a week" : "to keep to TRACYD_DISK_QUOTA_MB");
        used -= (uint64_t)image->size;
    }
    return used;
}

const char *storage_cache_dir(const Storage *storage)
{
    return storage->images;
}

bool storage_make_room_for_cache(Storage *storage, uint64_t size, Error *error)
{
    struct statvfs disk;
    if (!make_folders(storage->images, 0700, error))
        return false;
    if (statvfs(storage->images, &disk) == 0 &&
        (uint64_t)disk.f_bavail * disk.f_frsize < size + SPARE_DISK)
        return fail(error, ERROR_AT_CAPACITY, "the disk is nearly full");
    Inventory inventory = take_inventory(storage);
    bool fits = total_size(&inventory.recordings) + size <= storage->quota &&
                trim_images(storage, &inventory, size) <= storage->quota;
    budget_release(inventory.budget);
    return fits ||
           fail(error, ERROR_AT_CAPACITY, "TRACYD_DISK_QUOTA_MB leaves no room for its %llu bytes",
                (unsigned long long)size);
}

void storage_enforce_quota(Storage *storage)
{
    if (!storage)
        return;
    Inventory inventory = take_inventory(storage);
    uint64_t used = trim_images(storage, &inventory, 0);
    for (size_t i = 0; i < inventory.recordings.count && used > storage->quota; i++) {
        const Stored *stored = &inventory.recordings.items[i];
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
    for (size_t i = 0; i < inventory.recordings.count; i++) {
        const Stored *stored = &inventory.recordings.items[i];
        if (!catalog_is_current(catalog, stored->path, stored->size))
            note_recording(stored, catalog);
    }
    catalog_mark_deleted(catalog);
    budget_release(inventory.budget);
}
