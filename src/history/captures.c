#include "history/captures.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { PIECE_BYTES = 1 << 20 };
#define MOST_FETCHED_BYTES (INT64_C(2) << 30)

#define FETCHED "fetched"
/* The SQLite and the ClickHouse history each have a folder, so that deleting a run in one takes
 * nothing from the other. */
#define OF_SQLITE "captures"
#define OF_CLICKHOUSE "clickhouse-captures"

CaptureStore captures_open(const HistorySettings *settings, Budget *budget, Progress *progress)
{
    return (CaptureStore){
        settings, budget, progress, {settings, budget, {settings->ca_file, progress}}};
}

void captures_close(CaptureStore *store)
{
    http_client_close(&store->s3.client);
}

static const char *kept_folder(const HistorySettings *settings)
{
    return settings->url ? OF_CLICKHOUSE : OF_SQLITE;
}

static bool path_in(const CaptureStore *store, const char *folder, const char *name,
                    char path[PATH_MAX], Error *error)
{
    char parent[PATH_MAX];
    return path_join(parent, store->settings->dir, folder, error) &&
           path_join(path, parent, name, error);
}

bool captures_stage(CaptureStore *store, AtomicFile *staged, Error *error)
{
    const char *folder = store->settings->store_url ? FETCHED : kept_folder(store->settings);
    char path[PATH_MAX];
    return path_in(store, folder, "", path, error) && make_folders(path, 0700, error) &&
           path_in(store, folder, "new capture", path, error) &&
           atomic_file_open(staged, path, true, error);
}

typedef bool PieceTaker(void *context, const void *data, size_t size, Error *error);

static bool read_pieces(CaptureStore *store, int fd, PieceTaker *take, void *context, Error *error)
{
    void *piece = mem_alloc(store->budget, PIECE_BYTES);
    bool going = piece || fail_memory(error, store->budget);
    ssize_t got = 0;
    for (uint64_t at = 0; going && (got = read_at(fd, piece, PIECE_BYTES, at)) > 0; at += got)
        going = take(context, piece, (size_t)got, error) && progress_check(store->progress, error);
    going = going && (got == 0 || fail_errno(error, errno, "cannot read the capture"));
    mem_free(piece);
    return going;
}

static bool write_piece(void *context, const void *data, size_t size, Error *error)
{
    const AtomicFile *staged = context;
    return write_all(staged->fd, data, size) ||
           fail_errno(error, errno, "cannot write %s", staged->path);
}

bool captures_copy_in(CaptureStore *store, int fd, AtomicFile *staged, Error *error)
{
    return read_pieces(store, fd, write_piece, staged, error);
}

static bool hash_piece(void *context, const void *data, size_t size, Error *error)
{
    (void)error;
    return XXH3_128bits_update(context, data, size) == XXH_OK;
}

bool captures_digest(CaptureStore *store, int fd, CaptureDigest *digest, Error *error)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return fail_memory(error, NULL);
    XXH3_128bits_reset(state);
    struct stat status;
    bool done = read_pieces(store, fd, hash_piece, state, error) &&
                (fstat(fd, &status) == 0 || fail_errno(error, errno, "cannot read the capture"));
    XXH128_hash_t hash = XXH3_128bits_digest(state);
    XXH3_freeState(state);
    digest->size = done ? (uint64_t)status.st_size : 0;
    snprintf(digest->checksum, CHECKSUM_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return done;
}

bool captures_put(CaptureStore *store, AtomicFile *staged, const char *name, uint64_t size,
                  Error *error)
{
    if (store->settings->store_url)
        return s3_put(&store->s3, name, staged->fd, size, error);
    return path_in(store, kept_folder(store->settings), name, staged->path, error) &&
           atomic_file_commit(staged, error);
}

typedef struct {
    int64_t fetched_ns, size;
    char name[64];
} Fetched;

static int newest_first(const void *left, const void *right)
{
    return ORDER_OF(((const Fetched *)right)->fetched_ns, ((const Fetched *)left)->fetched_ns);
}

/* Deletes the captures that were fetched first, since they can be fetched again. Those of the last
 * minutes stay, as a call may be about to open them. */
static void trim_fetched(CaptureStore *store)
{
    char path[PATH_MAX];
    Error unused;
    DIR *folder = path_in(store, FETCHED, "", path, &unused) ? opendir(path) : NULL;
    if (!folder)
        return;
    VEC(Fetched) files = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        Fetched file = {file_identity(&status).modified_ns, status.st_size};
        if (text_copy(file.name, sizeof file.name, entry->d_name) &&
            !vec_push(store->budget, &files, file))
            break;
    }
    vec_sort(&files, newest_first);
    int64_t total = 0, recent = clock_wall() - 600 * NS_PER_S;
    for (size_t i = 0; i < files.count; i++)
        if ((total += files.items[i].size) > MOST_FETCHED_BYTES &&
            files.items[i].fetched_ns < recent)
            unlinkat(dirfd(folder), files.items[i].name, 0);
    vec_free(&files);
    closedir(folder);
}

static bool fetch(CaptureStore *store, const char *name, const CaptureDigest *digest, Error *error)
{
    AtomicFile file;
    CaptureDigest got;
    if (!captures_stage(store, &file, error))
        return false;
    bool done =
        path_in(store, FETCHED, name, file.path, error) &&
        s3_get(&store->s3, name, file.fd, error) && captures_digest(store, file.fd, &got, error) &&
        (strcmp(got.checksum, digest->checksum) == 0 ||
         fail(error, ERROR_DAMAGED,
              "%s in the store is not the capture that was archived: archive it again", name)) &&
        atomic_file_commit(&file, error);
    atomic_file_discard(&file);
    trim_fetched(store);
    return done;
}

bool captures_find_local(const CaptureStore *store, const char *name, char path[PATH_MAX])
{
    const char *const folders[] = {kept_folder(store->settings), FETCHED};
    char joined[PATH_MAX];
    Error unused;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (path_in(store, folders[i], name, joined, &unused) && realpath(joined, path))
            return true;
    path[0] = '\0';
    return false;
}

bool captures_get(CaptureStore *store, const char *name, const CaptureDigest *digest,
                  char path[PATH_MAX], Error *error)
{
    if (captures_find_local(store, name, path))
        return true;
    if (store->settings->store_url && !fetch(store, name, digest, error))
        return false;
    return captures_find_local(store, name, path) ||
           fail(error, ERROR_NOT_FOUND,
                "the run's capture, %s, is not under %s. If it was archived on another host or to "
                "S3, both need TRACYD_STORE_URL",
                name, store->settings->dir);
}

static bool remove_from(const CaptureStore *store, const char *folder, const char *name,
                        Error *error)
{
    char path[PATH_MAX];
    return path_in(store, folder, name, path, error) &&
           (unlink(path) == 0 || errno == ENOENT ||
            fail_errno(error, errno, "cannot delete %s", path));
}

bool captures_remove(CaptureStore *store, const char *name, Error *error)
{
    return (!store->settings->store_url || s3_remove(&store->s3, name, error)) &&
           remove_from(store, FETCHED, name, error) &&
           remove_from(store, kept_folder(store->settings), name, error);
}

static bool is_in_folder(const char *path, const char *history, const char *folder)
{
    const char *rest = text_after(text_after(text_after(path, history), "/"), folder);
    return rest && *rest == '/' && !strchr(rest + 1, '/');
}

bool captures_own_path(const HistorySettings *settings, const char *path)
{
    char real[PATH_MAX];
    return realpath(settings->dir, real) &&
           (is_in_folder(path, real, FETCHED) || is_in_folder(path, real, kept_folder(settings)));
}
