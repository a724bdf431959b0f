/* What Linux tells of this machine's processes: who listens on a socket, and how they end.
 * No locking. */
#ifndef DISCOVER_LOCAL_PROCESS_H
#define DISCOVER_LOCAL_PROCESS_H

#include "discover/local_ports.h"
#include "store/trace.h"

#include <sys/types.h>

typedef struct {
    pid_t pid; /* 0 if it cannot be seen, as when it is another user's */
    bool is_tracy;
    char program[64];
} Listener;

/* A quick test that rules most other programs out. */
bool socket_may_be_tracy(const LocalSocket *socket);

/* Children inherit a client's socket; this names the process that runs the client. */
Listener listener_identify(const LocalSocket *socket);

bool process_descends_from(pid_t pid, pid_t ancestor);
/* Sends it to every descendant of this process. */
void process_signal_descendants(int number);

/* Follows a process that need not be our child, even if its pid is used again. */
typedef struct {
    pid_t pid;
    int fd; /* -1 if it is not followed: it then never seems to end */
} ProcessWatch;

/* Follows it only if it is the Tracy client on that local port. The pid that a client tells may be
 * of another pid namespace, or of another host whose port is forwarded. */
ProcessWatch process_watch_client(uint64_t pid, uint16_t port, Budget *budget);
/* Returns whether it has ended, waiting at most that long. */
bool process_watch_ended(const ProcessWatch *watch, int wait_ms);
/* Of one that has ended. Before Linux 6.15 it is known only until its parent has collected it. */
ExitStatus process_watch_status(const ProcessWatch *watch);
void process_watch_close(ProcessWatch *watch);

ExitStatus exit_status_from_wait(int wait_status);
/* Whether it was killed by a fault of its own, such as SIGSEGV or SIGABRT. */
bool exit_is_crash(ExitStatus status);

#endif
