#include "discover/local_process.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Two marks of every Tracy client: the name of its network thread, and its socket's backlog. */
#define CLIENT_THREAD "Tracy Profiler\n"
enum { CLIENT_BACKLOG = 4 };

/* Fields of /proc/PID/stat, counted from 1. */
enum { STAT_PARENT = 4, STAT_EXIT_CODE = 52 };

/* Leaves `text` empty on failure. */
static void read_proc(pid_t pid, const char *name, char *text, size_t capacity)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    read_short_file(path, text, capacity);
}

static DIR *open_proc_folder(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return opendir(path);
}

/* -1 if the process has gone. */
static long stat_field(pid_t pid, int number)
{
    char text[2048];
    read_proc(pid, "stat", text, sizeof text);
    const char *at = strrchr(text, ')'); /* field 2 is a name, which may hold anything */
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : -1;
}

static bool holds_socket(pid_t pid, uint64_t inode)
{
    char wanted[32];
    int size = snprintf(wanted, sizeof wanted, "socket:[%llu]", (unsigned long long)inode);
    DIR *folder = open_proc_folder(pid, "fd");
    bool holds = false;
    for (const struct dirent *entry; folder && !holds && (entry = readdir(folder));) {
        char target[sizeof wanted];
        holds = readlinkat(dirfd(folder), entry->d_name, target, sizeof target) == size &&
                memcmp(target, wanted, (size_t)size) == 0;
    }
    if (folder)
        closedir(folder);
    return holds;
}

static bool runs_client(pid_t pid)
{
    DIR *folder = open_proc_folder(pid, "task");
    bool runs = false;
    for (const struct dirent *entry; folder && !runs && (entry = readdir(folder));) {
        char path[NAME_MAX + 16], name[32];
        snprintf(path, sizeof path, "task/%s/comm", entry->d_name);
        read_proc(pid, path, name, sizeof name);
        runs = strcmp(name, CLIENT_THREAD) == 0;
    }
    if (folder)
        closedir(folder);
    return runs;
}

static int is_process_entry(const struct dirent *entry)
{
    return entry->d_name[0] >= '1' && entry->d_name[0] <= '9';
}

/* A new socket most likely belongs to a new process, so the highest pids come first. */
static pid_t find_holder(uint64_t inode)
{
    struct dirent **entries = NULL;
    pid_t holder = 0;
    for (int i = scandir("/proc", &entries, is_process_entry, NULL); i-- > 0;) {
        pid_t pid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        if (!holder && holds_socket(pid, inode))
            holder = pid;
        free(entries[i]);
    }
    free((void *)entries);
    return holder;
}

bool socket_may_be_tracy(const LocalSocket *socket)
{
    return socket->backlog < 0 || socket->backlog == CLIENT_BACKLOG;
}

Listener listener_identify(const LocalSocket *socket)
{
    Listener listener = {.pid = find_holder(socket->inode)};
    for (pid_t parent; listener.pid &&
                       (parent = (pid_t)stat_field(listener.pid, STAT_PARENT)) > 0 &&
                       holds_socket(parent, socket->inode);)
        listener.pid = parent;
    listener.is_tracy = socket_may_be_tracy(socket) && (!listener.pid || runs_client(listener.pid));

    char first_word[PATH_MAX];
    read_proc(listener.pid, "cmdline", first_word, sizeof first_word);
    text_copy(listener.program, sizeof listener.program, path_base_name(first_word));
    return listener;
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = (pid_t)stat_field(pid, STAT_PARENT);
    return pid == ancestor;
}

void process_signal_descendants(int number)
{
    struct dirent **entries = NULL;
    int count = scandir("/proc", &entries, is_process_entry, versionsort);
    /* Parents first, so that a shell does not start its next command when a child dies. */
    for (int i = 0; i < count; i++) {
        pid_t pid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        if (pid != getpid() && process_descends_from(pid, getpid()))
            kill(pid, number);
        free(entries[i]);
    }
    free((void *)entries);
}

ProcessWatch process_watch_client(uint64_t pid, uint16_t port, Budget *budget)
{
    ProcessWatch watch = {pid <= INT_MAX ? (pid_t)pid : 0};
    watch.fd = (int)syscall(SYS_pidfd_open, watch.pid, 0);
    LocalSockets sockets = {0};
    Error unused;
    bool listens = false;
    if (watch.fd >= 0 && local_sockets_list(SOCKETS_LISTENING, budget, &sockets, &unused))
        for (size_t i = 0; i < sockets.count && !listens; i++)
            listens =
                sockets.items[i].port == port && holds_socket(watch.pid, sockets.items[i].inode);
    vec_free(&sockets);
    if (!listens || !runs_client(watch.pid))
        process_watch_close(&watch);
    return watch;
}

bool process_watch_ended(const ProcessWatch *watch, int wait_ms)
{
    return watch->fd >= 0 && poll(&(struct pollfd){watch->fd, POLLIN}, 1, wait_ms) > 0;
}

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
} PidfdInfo;

#define GET_PIDFD_INFO _IOWR(0xFF, 11, PidfdInfo)
enum { PIDFD_HAS_EXIT = 1 << 3 };

ExitStatus process_watch_status(const ProcessWatch *watch)
{
    /* /proc shows 0 to those who may not look, and may by now speak of another process. So it
     * counts only for our own user, and if ours is still there to be signalled afterwards. */
    long zombie_status = stat_field(watch->pid, STAT_EXIT_CODE);
    if (zombie_status >= 0 && syscall(SYS_pidfd_send_signal, watch->fd, 0, NULL, 0) == 0)
        return exit_status_from_wait((int)zombie_status);
    PidfdInfo info = {.mask = PIDFD_HAS_EXIT};
    if (ioctl(watch->fd, GET_PIDFD_INFO, &info) == 0 && info.mask & PIDFD_HAS_EXIT)
        return exit_status_from_wait(info.wait_status);
    return (ExitStatus){0};
}

void process_watch_close(ProcessWatch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}

ExitStatus exit_status_from_wait(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return (ExitStatus){EXIT_BY_SIGNAL, (uint8_t)WTERMSIG(wait_status)};
    return (ExitStatus){EXIT_WITH_CODE, (uint8_t)WEXITSTATUS(wait_status)};
}

bool exit_is_crash(ExitStatus status)
{
    int64_t number = exit_number(status, EXIT_BY_SIGNAL);
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}
