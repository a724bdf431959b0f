#include "import/open/formats.h"

#include "base/file.h"
#include "capture/recording.h"
#include "import/chrome/import.h"
#include "tracy/file/reader.h"

#include <errno.h>

typedef struct {
    bool (*probe)(const uint8_t *head, size_t size);
    Trace *(*load)(int fd, Budget *parent, Progress *progress, Error *error);
} Format;

/* Formats with a magic number come before those that are guessed. */
static const Format formats[] = {
    {tracyfile_probe, tracyfile_load},
    {recording_probe, recording_load},
    {chrome_probe, chrome_load},
    {NULL, NULL},
};

static const Format *detect(int fd, const char *path, Error *error)
{
    uint8_t head[4096];
    ssize_t size = read_at(fd, head, sizeof head, 0);
    if (size < 0) {
        error_set_errno(error, errno, "cannot read %s", path);
        return NULL;
    }
    for (const Format *format = formats; format->probe; format++)
        if (format->probe(head, (size_t)size))
            return format;

    static const char lfs[] = "version https://git-lfs";
    const char *problem = "is not a capture";
    if (size == 0)
        problem = "is empty";
    else if ((size_t)size >= strlen(lfs) && memcmp(head, lfs, strlen(lfs)) == 0)
        problem = "is a Git LFS pointer; run git lfs pull to get the capture";
    error_set(error, ERROR_NOT_A_CAPTURE,
              "%s %s. tracyd reads .tracy files, its own recordings, and Chrome trace JSON", path,
              problem);
    return NULL;
}

Trace *load_any_format(int fd, const char *path, Budget *parent, Progress *progress, Error *error)
{
    const Format *format = detect(fd, path, error);
    if (!format)
        return NULL;
    Error cause;
    Trace *trace = format->load(fd, parent, progress, &cause);
    if (!trace)
        error_set(error, cause.code, "cannot load %s: %s", path, cause.message);
    return trace;
}
