#include "import/open/open_trace.h"

#include "import/open/formats.h"

#include <unistd.h>

OpenedTrace open_trace(Storage *storage, const char *path, Budget *parent, Progress *progress,
                       Error *error)
{
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return (OpenedTrace){0};
    FileIdentity identity = file_identity(&status);
    OpenedTrace opened = {cache_find(storage, path, &identity, parent, progress),
                          file_stamp(&identity)};
    if (!opened.trace) {
        opened.trace = load_any_format(fd, path, parent, progress, error);
        if (opened.trace && path_stamp(path) == opened.stamp)
            opened.cache_job = cache_job_start(storage, &identity, opened.trace);
    }
    close(fd);
    return opened;
}
