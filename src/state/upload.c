#include "state/upload.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { COMPARED_BYTES = 32768 };

/* The name without its extension, and without anything that means something in a path or pattern.
 * The format is told by content, and the file's own extension says that it is an upload. */
static bool make_stem(const char *name, char stem[LONGEST_UPLOAD_NAME + 1], Error *error)
{
    if (!name[strspn(name, ".")] || strpbrk(name, "/\\") || strlen(name) > LONGEST_UPLOAD_NAME)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "\"%.100s\" is not a file name. Give one of up to %d bytes without a folder, "
                    "as in PUT /captures/game.tracy",
                    name, LONGEST_UPLOAD_NAME);
    const char *dot = strrchr(name, '.');
    size_t size = dot && dot != name ? (size_t)(dot - name) : strlen(name);
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(name + at, size - at);
        bool is_plain =
            length > 1 ? !utf8_is_control(name + at)
                       : isalnum((unsigned char)name[at]) || (at > 0 && strchr("-.@", name[at]));
        length += !length;
        if (is_plain)
            memcpy(stem + at, name + at, length);
        else
            memset(stem + at, '_', length);
    }
    stem[size] = '\0';
    return true;
}

static bool reserve_up_to(Upload *upload, uint64_t size, Error *error)
{
    if (size > upload->limit)
        return fail(
            error, ERROR_TOO_LARGE,
            "the upload is over %.10g MiB, the server's TRACYD_UPLOAD_LIMIT_MB. Raise that, "
            "or copy the file to the server's host and load it by its path",
            (double)upload->limit / MIB);
    if (size <= upload->reserved)
        return true;
    if (!storage_reserve(upload->storage, upload->reserved, size - upload->reserved, error))
        return false;
    upload->reserved = size;
    return true;
}

bool upload_begin(Upload *upload, Storage *storage, const char *name, uint64_t expected,
                  uint64_t limit, Error *error)
{
    static atomic_uint count;
    *upload = (Upload){storage, limit};
    if (!storage)
        return fail(error, ERROR_DISK_FULL, "there is no state folder to keep an upload in");
    if (!make_stem(name, upload->stem, error) || !reserve_up_to(upload, expected, error))
        return false;
    char file[NAME_MAX + 1], path[PATH_MAX];
    snprintf(file, sizeof file, "%s-%u" UPLOAD_SUFFIX, upload->stem, ++count);
    if (path_join(path, storage_recordings_dir(storage), file, error) &&
        atomic_file_open(&upload->file, path, false, error))
        return true;
    storage_unreserve(storage, upload->reserved);
    return false;
}

bool upload_add(Upload *upload, const void *data, size_t size, Error *error)
{
    upload->size += size;
    return reserve_up_to(upload, upload->size, error) &&
           (write_all(upload->file.fd, data, size) ||
            fail_errno(error, errno, "cannot store the upload"));
}

void upload_discard(Upload *upload)
{
    atomic_file_discard(&upload->file);
    storage_unreserve(upload->storage, upload->reserved);
}

static bool has_same_bytes(const Upload *upload, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    char ours[COMPARED_BYTES], theirs[COMPARED_BYTES];
    uint64_t at = 0;
    for (ssize_t size; (size = read_at(upload->file.fd, ours, sizeof ours, at)) > 0 &&
                       read_at(fd, theirs, sizeof theirs, at) == size &&
                       memcmp(ours, theirs, (size_t)size) == 0;)
        at += (uint64_t)size;
    close(fd);
    return at == upload->size;
}

/* A twin that has been saved elsewhere does not count, as the quota may delete it. */
static bool is_twin(const Upload *upload, const Stored *stored)
{
    const char *rest = text_after(path_base_name(stored->path), upload->stem);
    Copy saved;
    return stored->kind == STORED_UPLOAD && (uint64_t)stored->size == upload->size && rest &&
           *rest == '-' && strcmp(rest + 1 + strspn(rest + 1, "0123456789"), UPLOAD_SUFFIX) == 0 &&
           !copy_read_note(stored->path, &saved) && has_same_bytes(upload, stored->path);
}

static bool find_twin(const Upload *upload, char path[PATH_MAX])
{
    Inventory inventory = storage_inventory(upload->storage);
    bool found = false;
    for (size_t i = 0; i < inventory.files.count && !found; i++)
        found = is_twin(upload, &inventory.files.items[i]) &&
                text_copy(path, PATH_MAX, inventory.files.items[i].path);
    budget_release(inventory.budget);
    return found;
}

bool upload_commit(Upload *upload, char path[PATH_MAX], Error *error)
{
    if (find_twin(upload, path)) {
        upload_discard(upload);
        return true;
    }
    text_copy(path, PATH_MAX, upload->file.path);
    bool done = atomic_file_commit(&upload->file, error);
    if (done) {
        storage_count_file(upload->storage, path);
        log_line("stored the upload %s (%llu bytes)", path, (unsigned long long)upload->size);
    }
    storage_unreserve(upload->storage, upload->reserved);
    return done;
}
