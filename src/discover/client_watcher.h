/* Keeps watch for Tracy clients to connect to, on this machine and on listed hosts, and remembers
 * which ones are not worth trying again yet. Local ports are read from the kernel. Other hosts'
 * ports are probed by opening a connection and closing it unused, which does not use up a
 * client's one connection.
 *
 * No function waits. One thread uses a ClientWatcher. */
#ifndef DISCOVER_CLIENT_WATCHER_H
#define DISCOVER_CLIENT_WATCHER_H

#include "discover/local_ports.h"

#include <sys/types.h>

enum { MAX_WATCHED_HOSTS = 256, MAX_WATCHED_PORTS = 16384 };

typedef struct {
    char name[256];
    uint16_t port; /* 0 for the whole range */
} WatchedHost;

typedef struct {
    bool local;
    const WatchedHost *hosts; /* read only during client_watcher_new */
    size_t host_count;
    PortRange ports;
    bool any_announced_port; /* also those outside `ports` */
    char program[128];       /* a part of its name, or a pattern with * and ?; empty for any */
    pid_t ancestor;          /* only this process's descendants; 0 for anyone */
} WatcherOptions;

typedef struct {
    uint64_t id;
    char address[64];
    uint16_t port;
    uint32_t protocol;    /* 0 if not known */
    pid_t local_pid;      /* likewise */
    uint64_t retired_pid; /* a process there that has been captured and is not wanted again; or 0 */
} Sighting;

typedef struct ClientWatcher ClientWatcher;

ClientWatcher *client_watcher_new(const WatcherOptions *options, Budget *parent, Error *error);
void client_watcher_free(ClientWatcher *watcher); /* accepts NULL */

/* Checks the ports and announcements once. Call it every few milliseconds. */
void client_watcher_look(ClientWatcher *watcher, int64_t now);

/* Hands out a client that waits. Its port is then left alone until one of the two reports. */
bool client_watcher_take(ClientWatcher *watcher, Sighting *sighting);
void client_watcher_report_captured(ClientWatcher *watcher, uint64_t id, uint64_t retired_pid,
                                    int64_t now);
void client_watcher_report_refused(ClientWatcher *watcher, uint64_t id, const Error *why,
                                   int64_t now);

/* The latest reason why something could not be watched or captured; or empty. */
const char *client_watcher_problem(const ClientWatcher *watcher);

#endif
