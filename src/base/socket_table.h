/* The kernel's table of this machine's TCP sockets. Reading it connects to none of them. Nothing
 * here owns memory or locks. */
#ifndef BASE_SOCKET_TABLE_H
#define BASE_SOCKET_TABLE_H

#include "base/address.h"

#include <stdint.h>
#include <sys/types.h>

typedef enum { SOCKETS_ESTABLISHED = 1, SOCKETS_LISTENING = 10 } SocketState; /* Linux's numbers */

typedef struct {
    Address local, remote;
    unsigned state;
    uid_t owner;
    uint64_t inode; /* 0 if no program holds it: it is not yet accepted, or already closed */
    int backlog;    /* of a listening socket; -1 if the kernel does not tell */
} SocketEntry;

/* The sockets in one state; or, if `local` is set, the one with those two ends in any state. */
typedef struct {
    SocketState state;
    const Address *local, *remote;
} SocketFilter;

/* Returns false to stop. */
typedef bool SocketVisit(void *context, const SocketEntry *entry);

/* Both return false if the table cannot be read, or a visit stopped them. Netlink is fast, but
 * sandboxes may forbid it, so callers then turn to /proc. */
bool socket_table_from_netlink(SocketFilter filter, SocketVisit *visit, void *context);
bool socket_table_from_proc(SocketFilter filter, SocketVisit *visit, void *context);

#endif
