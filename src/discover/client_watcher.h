/* Keeps watch for Tracy clients to connect to, on this machine and on listed hosts, and remembers
 * which ones are not worth trying again yet. Local ports are read from the kernel. Other hosts'
 * ports are probed by opening a connection and closing it unused, which spends nothing.
 *
 * No function waits. One thread uses a Scout. */
#ifndef DISCOVER_CLIENT_WATCHER_H
#define DISCOVER_CLIENT_WATCHER_H

#include "discover/local_ports.h"

#include <sys/types.h>

enum { MAX_SCOUTED_HOSTS = 256, MAX_SCOUTED_PORTS = 16384 };

typedef struct {
    char name[256];
    uint16_t port; /* 0 for the whole range */
} ScoutHost;

typedef struct {
    bool local;
    const ScoutHost *hosts; /* read only during scout_new */
    size_t host_count;
    PortRange ports;
    bool any_announced_port; /* also those outside `ports` */
    char program[128];       /* a part of its name, or a pattern with * and ?; empty for any */
    pid_t ancestor;          /* only this process's descendants; 0 for anyone */
} ScoutOptions;

typedef struct {
    uint64_t id;
    char address[64];
    uint16_t port;
    uint32_t protocol;    /* 0 if not known */
    pid_t local_pid;      /* likewise */
    uint64_t retired_pid; /* a process there that has been captured and is not wanted again; or 0 */
} Sighting;

typedef struct Scout Scout;

Scout *scout_new(const ScoutOptions *options, Budget *parent, Error *error);
void scout_free(Scout *scout); /* accepts NULL */

/* Looks around once. Call it every few milliseconds. */
void scout_look(Scout *scout, int64_t now);

/* Hands out a client that waits. Its port is then left alone until one of the two reports. */
bool scout_take(Scout *scout, Sighting *sighting);
void scout_report_captured(Scout *scout, uint64_t id, uint64_t retired_pid, int64_t now);
void scout_report_refused(Scout *scout, uint64_t id, const Error *why, int64_t now);

/* The latest reason why something could not be watched or captured; or empty. */
const char *scout_problem(const Scout *scout);

#endif
