/* Files: whole reads and writes, folders, and output that appears complete or not at all.
 * No locking. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Both retry short transfers and leave errno set on failure. read_at returns less than `size`
 * only at the end of the file. */
bool write_all(int fd, const void *data, size_t size);
ssize_t read_at(int fd, void *data, size_t size, uint64_t offset);

/* For a large file that is written from its start on, and now has `size` bytes: hands them to the
 * disk as they come, so that little is left for a sync. `*handed` starts at 0. With `uncache`,
 * older pages then leave the system's cache, which spares other programs' and makes the next ones
 * cheaper. */
void write_behind(int fd, uint64_t size, uint64_t *handed, bool uncache);

/* Reads the start of a file, such as one in /proc, as a string. On failure that is empty, and errno
 * is set. */
bool read_short_file(const char *path, char *text, size_t capacity);

/* Opens a regular file to read, without blocking on a FIFO. Returns -1 on failure. */
int file_open_regular(const char *path, struct stat *status, Error *error);

/* Equal for as long as a file is the same one, unchanged. It has no padding. */
typedef struct {
    uint64_t device, inode;
    int64_t size, modified_ns, changed_ns;
} FileIdentity;

FileIdentity file_identity(const struct stat *status);

/* A digest of the identity that also holds across a reboot. It is never 0. */
uint64_t file_stamp(const FileIdentity *identity);
/* That of the file at `path` now; 0 if there is none. */
uint64_t path_stamp(const char *path);

bool path_join(char out[PATH_MAX], const char *folder, const char *name, Error *error);
const char *path_base_name(const char *path);
/* Creates the folder and its missing parents. */
bool make_folders(const char *path, mode_t mode, Error *error);

/* A file that takes its name only when complete: until then, any earlier file stays whole. */
typedef struct {
    int fd; /* open to read and write */
    bool overwrite;
    bool skips_sync; /* may be set, for a file that need not survive a power cut */
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty while the file has no name at all */
} AtomicFile;

/* Fails early, with `already_exists`, if the file is there and `overwrite` is not set. */
bool atomic_file_open(AtomicFile *file, const char *path, bool overwrite, Error *error);
/* The same, for a library that opens `temporary` by name. A kill leaves that file behind. */
bool atomic_file_open_named(AtomicFile *file, const char *path, bool overwrite, Error *error);
/* One of these ends every opened AtomicFile. */
bool atomic_file_commit(AtomicFile *file, Error *error);
void atomic_file_discard(AtomicFile *file);

/* Makes `data` the whole of the file at `path`, through an AtomicFile. */
bool file_replace(const char *path, const void *data, size_t size, Error *error);
/* Makes the name of a new file survive a power cut. */
void sync_folder_of(const char *path);

#endif
