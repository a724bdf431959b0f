#include "base/file.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

bool write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

ssize_t read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

void write_behind(int fd, uint64_t size, uint64_t *handed, bool uncache)
{
    enum { STEP = 2 << 20, CACHED_BYTES = 4 * STEP };
    for (; size - *handed >= STEP; *handed += STEP) {
        sync_file_range(fd, (off_t)*handed, STEP, SYNC_FILE_RANGE_WRITE);
        if (uncache && *handed >= CACHED_BYTES)
            posix_fadvise(fd, (off_t)*handed - CACHED_BYTES, STEP, POSIX_FADV_DONTNEED);
    }
}

bool read_short_file(const char *path, char *text, size_t capacity)
{
    text[0] = '\0';
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t size = fread(text, 1, capacity - 1, file);
    bool failed = ferror(file);
    text[failed ? 0 : size] = '\0';
    fclose(file);
    return !failed;
}

static bool require_regular(const char *path, const struct stat *status, Error *error)
{
    if (S_ISDIR(status->st_mode))
        return fail(error, ERROR_INVALID_ARGUMENT, "%s is a folder; give the path of a file", path);
    if (S_ISFIFO(status->st_mode))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "%s is a FIFO (a pipe); give the path of a regular file", path);
    return S_ISREG(status->st_mode) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "%s is a device or socket; give the path of a regular file", path);
}

int file_open_regular(const char *path, struct stat *status, Error *error)
{
    /* Looking first spares a device the side effects of being opened. */
    if (stat(path, status) == 0 && !require_regular(path, status, error))
        return -1;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) != 0)
        error_set_errno(error, errno, "cannot read %s", path);
    else if (require_regular(path, status, error))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

FileIdentity file_identity(const struct stat *status)
{
    return (FileIdentity){status->st_dev, status->st_ino, status->st_size,
                          status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec,
                          status->st_ctim.tv_sec * NS_PER_S + status->st_ctim.tv_nsec};
}

uint64_t file_stamp(const FileIdentity *identity)
{
    FileIdentity lasting = *identity;
    lasting.device = 0; /* devices may be numbered differently after a reboot */
    return XXH3_64bits(&lasting, sizeof lasting) | 1;
}

uint64_t path_stamp(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    FileIdentity identity = file_identity(&status);
    return file_stamp(&identity);
}

bool path_join(char out[PATH_MAX], const char *folder, const char *name, Error *error)
{
    return snprintf(out, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           fail_errno(error, ENAMETOOLONG, "cannot use %.200s in %.200s", name, folder);
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool make_folders(const char *path, mode_t mode, Error *error)
{
    char partial[PATH_MAX];
    if (!path_join(partial, path, "", error))
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return fail_errno(error, errno, "cannot create the folder %s", partial);
        *slash = '/';
    }
    return access(partial, X_OK) == 0 || fail_errno(error, errno, "cannot use the folder %s", path);
}

static bool refuse_overwrite(const char *path, Error *error)
{
    return fail(error, ERROR_ALREADY_EXISTS,
                "%s already exists; pass overwrite=true to replace it, or choose another path",
                path);
}

static int open_folder_of(const char *path, int flags)
{
    char copy[PATH_MAX];
    text_copy(copy, sizeof copy, path);
    return open(dirname(copy), flags | O_CLOEXEC, 0666);
}

void sync_folder_of(const char *path)
{
    int folder = open_folder_of(path, O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static bool choose_temporary_name(AtomicFile *file)
{
    int folder_size = (int)(path_base_name(file->path) - file->path);
    if (snprintf(file->temporary, PATH_MAX, "%.*s.tracyd-%d-%" PRIx64 ".tmp", folder_size,
                 file->path, gettid(), clock_now()) < PATH_MAX)
        return true;
    file->temporary[0] = '\0';
    errno = ENAMETOOLONG;
    return false;
}

static bool open_atomic(AtomicFile *file, const char *path, bool overwrite, bool named,
                        Error *error)
{
    *file = (AtomicFile){.fd = -1, .overwrite = overwrite};
    if (!text_copy(file->path, sizeof file->path, path))
        return fail_errno(error, ENAMETOOLONG, "cannot write %.200s", path);
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (exists && !require_regular(path, &earlier, error))
        return false;
    if (exists && !overwrite)
        return refuse_overwrite(path, error);

    /* A file with no name leaves nothing behind after a kill. Naming it later needs /proc. */
    if (!named && access("/proc/self/fd", X_OK) == 0)
        file->fd = open_folder_of(path, O_TMPFILE | O_RDWR);
    if (file->fd < 0 && choose_temporary_name(file))
        file->fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return fail_errno(error, errno, "cannot write %s", path);
    if (exists)
        fchmod(file->fd, earlier.st_mode & 0777);
    return true;
}

bool atomic_file_open(AtomicFile *file, const char *path, bool overwrite, Error *error)
{
    return open_atomic(file, path, overwrite, false, error);
}

bool atomic_file_open_named(AtomicFile *file, const char *path, bool overwrite, Error *error)
{
    return open_atomic(file, path, overwrite, true, error);
}

static bool give_temporary_name(AtomicFile *file)
{
    char descriptor[32];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", file->fd);
    return choose_temporary_name(file) &&
           linkat(AT_FDCWD, descriptor, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0;
}

static bool give_final_name(const AtomicFile *file)
{
    if (file->overwrite)
        return rename(file->temporary, file->path) == 0;
    /* Not every file system has both ways of refusing to replace. */
    return renameat2(AT_FDCWD, file->temporary, AT_FDCWD, file->path, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(file->temporary, file->path) == 0);
}

bool atomic_file_commit(AtomicFile *file, Error *error)
{
    bool done = (file->skips_sync || fsync(file->fd) == 0) &&
                (file->temporary[0] || give_temporary_name(file)) && give_final_name(file);
    if (!done && errno == EEXIST)
        refuse_overwrite(file->path, error);
    else if (!done)
        error_set_errno(error, errno, "cannot write %s", file->path);
    atomic_file_discard(file);
    if (done && !file->skips_sync)
        sync_folder_of(file->path);
    return done;
}

void atomic_file_discard(AtomicFile *file)
{
    if (file->temporary[0])
        unlink(file->temporary);
    if (file->fd >= 0)
        close(file->fd);
    file->temporary[0] = '\0';
    file->fd = -1;
}

bool file_replace(const char *path, const void *data, size_t size, Error *error)
{
    AtomicFile file;
    if (!atomic_file_open(&file, path, true, error))
        return false;
    if (write_all(file.fd, data, size))
        return atomic_file_commit(&file, error);
    error_set_errno(error, errno, "cannot write %s", path);
    atomic_file_discard(&file);
    return false;
}
