#include "import/gzip_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool gzip_open(GzipReader *reader, int fd, Progress *progress, Error *error)
{
    struct stat status;
    int copy =
        fstat(fd, &status) == 0 && lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return fail_errno(error, errno, "cannot read the file");
    *reader = (GzipReader){gzdopen(copy, "rb"), (uint64_t)status.st_size, progress};
    if (reader->file)
        return true;
    close(copy);
    return fail_errno(error, ENOMEM, "cannot read the file");
}

void gzip_close(GzipReader *reader)
{
    gzclose_r(reader->file);
}

bool gzip_is_packed(GzipReader *reader)
{
    return !gzdirect(reader->file);
}

ssize_t gzip_read(GzipReader *reader, void *out, unsigned size, Error *error)
{
    int got = gzread(reader->file, out, size), number = errno, status;
    gzerror(reader->file, &status);
    if (status == Z_ERRNO || status == Z_MEM_ERROR) {
        error_set_errno(error, status == Z_ERRNO ? number : ENOMEM, "cannot read the file");
        return -1;
    }
    reader->is_corrupt |= status != Z_OK && status != Z_BUF_ERROR;
    if (status != Z_OK)
        reader->fault =
            reader->is_corrupt ? "the gzip stream is corrupt" : "the gzip stream is cut short";
    uint64_t done = (uint64_t)gzoffset(reader->file);
    if (!progress_report(reader->progress, done * 4, reader->file_size * 5, error))
        return -1;
    return got < 0 ? 0 : got;
}
