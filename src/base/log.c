#include "base/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int log_fd = -1;
static char log_path[PATH_MAX];
static size_t log_limit;

static bool reopen(void)
{
    int fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (log_fd >= 0)
        close(log_fd);
    log_fd = fd;
    return true;
}

bool log_open(const char *path, size_t rotate_bytes, Error *error)
{
    pthread_mutex_lock(&lock);
    text_copy(log_path, sizeof log_path, path);
    log_limit = rotate_bytes;
    bool opened = reopen() || fail_errno(error, errno, "cannot open the log %s", path);
    pthread_mutex_unlock(&lock);
    return opened;
}

void log_close(void)
{
    pthread_mutex_lock(&lock);
    if (log_fd >= 0)
        close(log_fd);
    log_fd = -1;
    pthread_mutex_unlock(&lock);
}

/* Another server on the same state folder may have rotated the file already. */
static void rotate_if_due(void)
{
    struct stat ours, named;
    if (fstat(log_fd, &ours) != 0)
        return;
    if (stat(log_path, &named) != 0 || named.st_ino != ours.st_ino) {
        reopen();
    } else if ((size_t)ours.st_size >= log_limit) {
        char older[PATH_MAX + 2];
        snprintf(older, sizeof older, "%s.1", log_path);
        if (rename(log_path, older) == 0)
            reopen();
    }
}

/* A supervisor that stops reading stderr must not stop the server. */
static bool stderr_has_room(void)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&output, 1, 0) == 1 && output.revents == POLLOUT;
}

void log_line(const char *format, ...)
{
    char message[2048], line[PIPE_BUF];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t size =
        (size_t)snprintf(line, sizeof line, "%s [%d] ", format_wall(clock_wall()).text, getpid());
    text_printable(line + size, sizeof line - size, message);
    size = strlen(line);
    line[size++] = '\n';

    pthread_mutex_lock(&lock);
    if (log_fd >= 0) {
        rotate_if_due();
        write_all(log_fd, line, size);
        if (stderr_has_room())
            write_all(STDERR_FILENO, line, size);
    }
    pthread_mutex_unlock(&lock);
}
