#include "state/storage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/recording.h"
#include "state/copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CACHE_LIFE (NS_PER_S * 7 * 24 * 3600)
/* A cached image or a spill file must not take the last of the disk from a recording. */
#define SPARE_DISK (1024 * MIB)
#define LEAST_SPARE_DISK (64 * MIB)
#define LEAST_DISK_TO_RECORD MIB
#define LARGEST_RESERVE (256 * MIB)

struct Storage {
    char state_dir[PATH_MAX], root[PATH_MAX], own_folder[PATH_MAX], images[PATH_MAX];
    uint64_t quota;
    int64_t most_age_ns;
    /* The bytes in use are the sum of these two. Writers only add to `written`, and each inventory
     * sets `correction`, so that neither waits for the other. */
    _Atomic uint64_t written, correction;
    _Atomic uint64_t reserved; /* for uploads under way, on top of those */
    _Atomic uint64_t spilled;  /* counted apart from all of the above */
    atomic_bool has_inventory;
    pthread_mutex_t tidying; /* held from an inventory to the last deletion that it leads to */
    pthread_mutex_t lock;    /* guards own_fd */
    int own_fd;
};

Storage *storage_new(const char *state_dir, uint64_t quota, int64_t most_age_ns)
{
    Storage *storage = calloc(1, sizeof *storage);
    char name[64];
    snprintf(name, sizeof name, "%lld-%d", (long long)(clock_wall() / NS_PER_MS), getpid());
    Error unused;
    if (!storage || !realpath(state_dir, storage->state_dir) ||
        !path_join(storage->root, storage->state_dir, RECORDINGS_FOLDER, &unused) ||
        !path_join(storage->images, storage->state_dir, IMAGES_FOLDER, &unused) ||
        !path_join(storage->own_folder, storage->root, name, &unused)) {
        free(storage);
        return NULL;
    }
    storage->quota = quota;
    storage->most_age_ns = most_age_ns;
    storage->own_fd = -1;
    pthread_mutex_init(&storage->tidying, NULL);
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
    pthread_mutex_destroy(&storage->tidying);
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

const char *storage_cache_dir(const Storage *storage)
{
    return storage->images;
}

uint64_t storage_used_bytes(const Storage *storage)
{
    return storage ? storage->written + storage->correction + storage->reserved : 0;
}

Inventory storage_inventory(const Storage *storage)
{
    return inventory_take(storage->state_dir, storage->own_folder);
}

StoredKind storage_kind_of(const Storage *storage, const char *path)
{
    const char *rest = storage ? text_after(path, storage->root) : NULL;
    return rest && *rest == '/' ? stored_kind(path) : STORED_OTHER;
}

/* What may be deleted */

/* Whether a manifest names any file that exists, and any that tracyd stores. */
static void survey_members(const Storage *storage, const char *manifest, bool *any, bool *stored)
{
    FILE *file = fopen(manifest, "re");
    *any = *stored = !file;
    char *word = NULL;
    size_t capacity = 0;
    while (file && !*stored && getdelim(&word, &capacity, ' ', file) > 0) {
        if (!text_after(word, "path="))
            continue;
        char *path = word + strlen("path=");
        path[strcspn(path, " \r\n")] = '\0';
        text_percent_decode(path);
        Copy copy;
        bool exists = copy_find(path, 0, &copy);
        *any |= exists || path[0] != '/';
        *stored = exists && storage_kind_of(storage, copy.path) != STORED_OTHER;
    }
    free(word);
    if (file)
        fclose(file);
}

static const char *why_manifest_may_go(const Storage *storage, const Stored *stored)
{
    bool any, any_stored;
    Copy note;
    survey_members(storage, stored->path, &any, &any_stored);
    if (!any)
        return "none of its members is left";
    return !any_stored && copy_read_note(stored->path, &note)
               ? "its group was unloaded, and its members are the user's own files"
               : NULL;
}

/* A note or an exact image is named after the file that it belongs to. */
static bool is_orphan(const Stored *stored)
{
    char owner[PATH_MAX];
    text_copy(owner, (size_t)(strrchr(stored->path, '.') - stored->path) + 1, stored->path);
    return stored->kind == STORED_NOTE ? !copy_find(owner, 0, NULL) : !path_stamp(owner);
}

/* The reason, for the log; or NULL if the file stays. */
static const char *why_it_may_go(const Storage *storage, const Stored *stored, bool needs_room)
{
    int64_t age = clock_wall() - stored->modified_ns;
    if (stored->kind == STORED_CACHE)
        return age > CACHE_LIFE ? "it was unused for a week"
               : needs_room     ? "TRACYD_DISK_QUOTA_MB needs the room"
                                : NULL;
    if (stored->belongs_to_other || stored->kind == STORED_OTHER)
        return NULL;
    if (stored->kind == STORED_NOTE || stored->kind == STORED_EXACT_IMAGE)
        return is_orphan(stored) ? "its capture has gone" : NULL;
    if (storage->most_age_ns && age > storage->most_age_ns &&
        !stored_is_being_written(stored->path))
        return "it is older than TRACYD_DELETE_AFTER_DAYS";
    if (!needs_room)
        return NULL;
    if (stored->kind == STORED_MANIFEST)
        return why_manifest_may_go(storage, stored);
    Copy saved;
    return copy_read_note(stored->path, &saved) && copy_find(saved.path, saved.stamp, NULL)
               ? "TRACYD_DISK_QUOTA_MB needs the room, and its saved file is there unchanged"
               : NULL;
}

/* Deletes what may go until `most` bytes are left, and returns whether that was reached. Cached
 * images go first, as they are the easiest to get back. */
static bool tidy(Storage *storage, uint64_t most)
{
    pthread_mutex_lock(&storage->tidying);
    uint64_t written = storage->written, reserved = storage->reserved;
    Inventory inventory = storage_inventory(storage);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < inventory.files.count; i++) {
            const Stored *stored = &inventory.files.items[i];
            bool is_cache = stored->kind == STORED_CACHE;
            const char *why =
                is_cache == (pass == 0)
                    ? why_it_may_go(storage, stored, inventory.bytes + reserved > most)
                    : NULL;
            if (!why || (unlink(stored->path) != 0 && errno != ENOENT))
                continue;
            log_line("deleted %s%s (%lld bytes): %s", is_cache ? "the cached image " : "",
                     stored->path, (long long)stored->size, why);
            inventory.bytes -= (uint64_t)stored->size;
        }
    }
    storage->correction = inventory.bytes - written;
    storage->has_inventory = true;
    budget_release(inventory.budget);
    pthread_mutex_unlock(&storage->tidying);
    return inventory.bytes + reserved <= most;
}

void storage_enforce_quota(Storage *storage)
{
    if (storage)
        tidy(storage, storage->quota);
}

void storage_free_disk(Storage *storage)
{
    if (storage)
        tidy(storage, 0);
}

/* Room for new bytes */

static bool make_room(Storage *storage, uint64_t size, uint64_t limit)
{
    return size <= limit &&
           ((storage->has_inventory && storage_used_bytes(storage) <= limit - size) ||
            tidy(storage, limit - size));
}

static uint64_t free_disk(const Storage *storage)
{
    struct statvfs disk;
    return statvfs(storage->state_dir, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize
                                                   : UINT64_MAX;
}

static bool make_disk_room(Storage *storage, uint64_t size)
{
    if (free_disk(storage) >= size)
        return true;
    storage_free_disk(storage);
    return free_disk(storage) >= size;
}

/* The end of the quota, which large recordings leave free so that others can still begin. */
static uint64_t reserve(const Storage *storage)
{
    return MIN(storage->quota / 4, LARGEST_RESERVE);
}

static uint64_t small_recording(const Storage *storage)
{
    return reserve(storage) / 4;
}

bool storage_grow_recording(Storage *storage, uint64_t size, uint64_t more)
{
    uint64_t left_free = size < small_recording(storage) ? 0 : reserve(storage);
    bool fits = make_room(storage, more, storage->quota - left_free);
    storage->written += fits ? more : 0;
    return fits;
}

static uint64_t spare_disk_for_spills(const Storage *storage)
{
    struct statvfs disk;
    uint64_t size =
        statvfs(storage->state_dir, &disk) == 0 ? (uint64_t)disk.f_blocks * disk.f_frsize : 0;
    return MAX(MIN(size / 20, SPARE_DISK), LEAST_SPARE_DISK);
}

/* The bytes are counted first, so that two threads cannot both take the last of the room. */
bool storage_take_spill_room(Storage *storage, uint64_t size, bool is_for_capture, Error *error)
{
    if (!storage)
        return true;
    uint64_t most = storage->quota * (is_for_capture ? 1 : 2);
    if (atomic_fetch_add(&storage->spilled, size) + size > most)
        error_set(error, ERROR_DISK_FULL,
                  "spill files have taken their share of TRACYD_DISK_QUOTA_MB, which is %.10g",
                  (double)storage->quota / MIB);
    else if (!make_disk_room(storage, size + spare_disk_for_spills(storage)))
        error_set(error, ERROR_DISK_FULL, "the disk of the state folder is nearly full");
    else
        return true;
    storage->spilled -= size;
    return false;
}

void storage_return_spill_room(Storage *storage, uint64_t size)
{
    if (storage)
        storage->spilled -= size;
}

void storage_count_file(Storage *storage, const char *path)
{
    struct stat status;
    if (storage && stat(path, &status) == 0)
        storage->written += (uint64_t)status.st_size;
}

static void name_captures_to_delete(const Storage *storage, Error *error)
{
    Inventory inventory = storage_inventory(storage);
    const Stored *oldest = NULL, *largest = NULL;
    for (size_t i = 0; i < inventory.files.count; i++) {
        const Stored *stored = &inventory.files.items[i];
        if (!stored_is_capture(stored->kind))
            continue;
        oldest = oldest ? oldest : stored;
        largest = largest && largest->size >= stored->size ? largest : stored;
    }
    if (oldest)
        error_append(error,
                     ". delete_capture frees room, and so does save_trace to another folder. The "
                     "largest capture is %s (%.1f MiB), and the oldest is %s (%s); "
                     "list_captures shows all",
                     largest->path, (double)largest->size / MIB, oldest->path,
                     format_wall(oldest->modified_ns).text);
    budget_release(inventory.budget);
}

bool storage_admit_recording(Storage *storage, Error *error)
{
    if (!storage)
        return true;
    if (!make_disk_room(storage, LEAST_DISK_TO_RECORD))
        error_set(error, ERROR_DISK_FULL,
                  "the program was not contacted, as the disk of the state folder is full");
    else if (!make_room(storage, small_recording(storage), storage->quota))
        error_set(error, ERROR_DISK_FULL,
                  "the program was not contacted, as there is no room to record it: %.1f MiB are "
                  "stored, and TRACYD_DISK_QUOTA_MB is %.10g",
                  (double)storage_used_bytes(storage) / MIB, (double)storage->quota / MIB);
    else
        return true;
    name_captures_to_delete(storage, error);
    return false;
}

/* Like a large recording, a large upload leaves the end of the quota free. The bytes are counted
 * first, so that two uploads cannot both take the last of the room. */
bool storage_reserve(Storage *storage, uint64_t size, uint64_t more, Error *error)
{
    uint64_t left_free = size + more < small_recording(storage) ? 0 : reserve(storage);
    storage->reserved += more;
    if (!make_disk_room(storage, more + LEAST_DISK_TO_RECORD))
        error_set(error, ERROR_DISK_FULL,
                  "the disk of the state folder has no room for the upload");
    else if (size + more > storage->quota - left_free ||
             !make_room(storage, 0, storage->quota - left_free))
        error_set(error, ERROR_DISK_FULL,
                  "there is no room for an upload of %.1f MiB: %.1f MiB are stored, and of "
                  "TRACYD_DISK_QUOTA_MB, which is %.10g, %.1f stay free for live captures",
                  (double)(size + more) / MIB,
                  (double)(storage_used_bytes(storage) - size - more) / MIB,
                  (double)storage->quota / MIB, (double)left_free / MIB);
    else
        return true;
    storage->reserved -= more;
    name_captures_to_delete(storage, error);
    return false;
}

void storage_unreserve(Storage *storage, uint64_t size)
{
    storage->reserved -= size;
}

/* Whether deleting every cached image would make that much room. */
static bool cache_could_hold(const Storage *storage, uint64_t size)
{
    if (storage->has_inventory && storage_used_bytes(storage) + size <= storage->quota)
        return true;
    Inventory inventory = storage_inventory(storage);
    for (size_t i = 0; i < inventory.files.count; i++)
        if (inventory.files.items[i].kind == STORED_CACHE)
            inventory.bytes -= (uint64_t)inventory.files.items[i].size;
    budget_release(inventory.budget);
    return inventory.bytes + storage->reserved + size <= storage->quota;
}

bool storage_make_room_for_cache(Storage *storage, uint64_t size, Error *error)
{
    if (!make_folders(storage->images, 0700, error))
        return false;
    if (free_disk(storage) < size + SPARE_DISK)
        return fail(error, ERROR_DISK_FULL, "the disk is nearly full");
    if (!cache_could_hold(storage, size) || !make_room(storage, size, storage->quota))
        return fail(error, ERROR_DISK_FULL,
                    "TRACYD_DISK_QUOTA_MB leaves no room for its %llu bytes",
                    (unsigned long long)size);
    storage->written += size;
    return true;
}

/* Deleting on request */

static void delete_companion(const char *path, const char *suffix, uint64_t *bytes)
{
    char companion[PATH_MAX];
    struct stat status;
    if (snprintf(companion, sizeof companion, "%s%s", path, suffix) < PATH_MAX &&
        lstat(companion, &status) == 0 && unlink(companion) == 0)
        *bytes += (uint64_t)status.st_size;
}

bool storage_delete(Storage *storage, const char *path, uint64_t *bytes, Error *error)
{
    StoredKind kind = storage_kind_of(storage, path);
    if (!stored_is_capture(kind) && kind != STORED_MANIFEST)
        return fail(error, ERROR_PERMISSION_DENIED,
                    "%s is not a capture that tracyd stores, so it is left alone. list_captures "
                    "shows those as recording, kept, upload or group",
                    path);
    if (stored_is_being_written(path))
        return fail(error, ERROR_NOT_READY, "%s is still being recorded; call stop_capture first",
                    path);
    struct stat status;
    if (lstat(path, &status) != 0 || unlink(path) != 0)
        return fail_errno(error, errno, "cannot delete %s", path);
    *bytes += (uint64_t)status.st_size;
    delete_companion(path, SAVED_NOTE_SUFFIX, bytes);
    delete_companion(path, IMAGE_SUFFIX, bytes);
    log_line("deleted %s (%lld bytes) on request", path, (long long)status.st_size);
    return true;
}

void storage_delete_own(Storage *storage)
{
    DIR *folder = storage ? opendir(storage->own_folder) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (stored_kind(entry->d_name) != STORED_OTHER)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* The catalog */

static void note_recording(const Stored *stored, Catalog *catalog)
{
    /* The lock is tested first, so that one that ends meanwhile is not taken for interrupted. An
     * empty file has only just been created, and may not be locked yet. */
    bool being_written = stored->size == 0 || stored_is_being_written(stored->path);
    int fd = open(stored->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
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
    Inventory inventory = storage_inventory(storage);
    for (size_t i = 0; i < inventory.files.count; i++) {
        const Stored *stored = &inventory.files.items[i];
        if (stored->kind == STORED_MANIFEST)
            catalog_note(catalog,
                         &(CatalogEntry){"group", NULL, stored->path, .size_bytes = stored->size});
        if (!stored_is_capture(stored->kind) ||
            catalog_is_current(catalog, stored->path, stored->size))
            continue;
        if (stored->kind == STORED_RECORDING)
            note_recording(stored, catalog);
        else
            catalog_note(catalog,
                         &(CatalogEntry){stored->kind == STORED_KEPT ? "kept" : "upload",
                                         "finished", stored->path, .size_bytes = stored->size});
    }
    catalog_mark_deleted(catalog);
    budget_release(inventory.budget);
}
