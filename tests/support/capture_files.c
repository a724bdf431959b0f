#include "support/capture_files.h"

#include "base/file.h"
#include "capture/recording.h"
#include "support/support.h"
#include "tracy/file/reader.h"

#include <fcntl.h>
#include <unistd.h>

Trace *try_load(const char *path, Error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_msg(fd >= 0, "%s is missing", path);
    Trace *trace = (strstr(path, RECORDING_SUFFIX) ? recording_load
                                                   : tracyfile_load)(fd, test_budget, NULL, error);
    close(fd);
    return trace;
}

Trace *must_load(const char *path)
{
    Error error;
    Trace *trace = try_load(path, &error);
    assert_ok(trace, &error);
    return trace;
}

Trace *save_and_load(const Trace *trace, SaveOptions options, SaveReport *report)
{
    const char *path = scratch_path("saved.tracy");
    Error error;
    SaveReport unread;
    options.overwrite = true;
    assert_ok(
        tracyfile_save(trace, path, &options, test_budget, NULL, report ? report : &unread, &error),
        &error);
    return must_load(path);
}

Buffer file_bytes(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_msg(fd >= 0, "%s is missing", path);
    Buffer bytes = {.budget = test_budget};
    char piece[4096];
    for (ssize_t got; (got = read_at(fd, piece, sizeof piece, bytes.size)) > 0;)
        buffer_add(&bytes, piece, (size_t)got);
    close(fd);
    return bytes;
}

void write_bytes(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert(fd >= 0 && write_all(fd, data, size));
    close(fd);
}
