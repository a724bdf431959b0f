#include "server/supervise/pidfile.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PID_FILE "tracyd.pid"
#define PORT_FILE "tracyd.port"
#define URL_FILE "tracyd.url"
#define RESERVE_FILE "tracyd.reserve"
#define SCHEME "http://"

enum { LINE_SIZE = 128, RESERVE_BYTES = 64 * 1024 };

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    Error unused;
    return path_join(path, folder, name, &unused) ? open(path, flags | O_CLOEXEC, 0600) : -1;
}

int pidfile_take_turn(const char *folder, int64_t patience_ns)
{
    int fd = open_in(folder, "tracyd.lock", O_RDWR | O_CREAT);
    int64_t deadline = clock_now() + patience_ns;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now() >= deadline) {
            close(fd);
            return -1;
        }
        clock_sleep(5 * NS_PER_MS);
    }
    return fd;
}

/* Puts a locked file in place whole, and returns it open. */
static int replace(const char *folder, const char *name, const char *line, Error *error)
{
    char path[PATH_MAX];
    AtomicFile file;
    if (!path_join(path, folder, name, error) || !atomic_file_open(&file, path, true, error))
        return -1;
    file.skips_sync = true;
    fcntl(file.fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    int fd = dprintf(file.fd, "%s\n", line) > 0 ? fcntl(file.fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0) {
        error_set_errno(error, errno, "cannot write %s", path);
        atomic_file_discard(&file);
    } else if (!atomic_file_commit(&file, error)) {
        close(fd);
        fd = -1;
    }
    return fd;
}

/* Disk space that is set aside between starts, so that a server can write these files on a disk
 * that recordings have filled. As much is taken as there is. */
static void set_reserve(const char *folder, size_t size)
{
    static char filler[RESERVE_BYTES];
    int fd = open_in(folder, RESERVE_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return;
    write_all(fd, filler, size);
    close(fd);
}

int pidfile_publish(const char *folder, const Address *address, Error *error)
{
    char url[LINE_SIZE], port[LINE_SIZE], pid[LINE_SIZE];
    snprintf(url, sizeof url, SCHEME "%s", address_format(address).text);
    snprintf(port, sizeof port, "%u", address_port(address));
    snprintf(pid, sizeof pid, "%d", getpid());
    set_reserve(folder, 0);
    /* The pid goes last: whoever sees it finds the rest. */
    int fd = replace(folder, URL_FILE, url, error);
    if (fd >= 0 && close(fd) == 0)
        fd = replace(folder, PORT_FILE, port, error);
    if (fd >= 0 && close(fd) == 0)
        fd = replace(folder, PID_FILE, pid, error);
    set_reserve(folder, RESERVE_BYTES);
    return fd;
}

void pidfile_withdraw(const char *folder, int fd)
{
    static const char *const names[] = {PID_FILE, PORT_FILE, URL_FILE};
    struct stat ours;
    bool still_named = fstat(fd, &ours) == 0 && ours.st_nlink > 0;
    char path[PATH_MAX];
    Error unused;
    for (size_t i = 0; still_named && i < COUNT_OF(names); i++)
        if (path_join(path, folder, names[i], &unused))
            unlink(path);
    close(fd);
    if (still_named)
        set_reserve(folder, RESERVE_BYTES);
}

static void read_line(int fd, char line[LINE_SIZE])
{
    ssize_t size = read_at(fd, line, LINE_SIZE - 1, 0);
    line[size > 0 ? size : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
}

bool pidfile_read(const char *folder, pid_t *pid, Address *address)
{
    char line[LINE_SIZE];
    int fd = open_in(folder, PID_FILE, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return false;
    read_line(fd, line);
    *pid = (pid_t)strtol(line, NULL, 10);
    struct flock lock = {.l_type = F_RDLCK};
    /* Where the file system has no locks, the pid has to do. */
    bool alive = *pid > 0 &&
                 (fcntl(fd, F_OFD_GETLK, &lock) == 0 ? lock.l_type != F_UNLCK : kill(*pid, 0) == 0);
    close(fd);

    fd = alive ? open_in(folder, URL_FILE, O_RDONLY | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    read_line(fd, line);
    close(fd);
    const char *authority = text_after(line, SCHEME);
    return authority && address_parse_with_port(address, authority);
}
