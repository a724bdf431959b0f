/* The ports in use on this machine, with addresses at which they can be reached. Nothing here
 * connects to any. No locking. */
#ifndef DISCOVER_LOCAL_PORTS_H
#define DISCOVER_LOCAL_PORTS_H

#include "base/socket_table.h"
#include "base/vec.h"

typedef struct {
    uint16_t first, last;
} PortRange;

#define ALL_PORTS ((PortRange){1, UINT16_MAX})

static inline bool port_in_range(PortRange range, uint16_t port)
{
    return port >= range.first && port <= range.last;
}

typedef struct {
    char address[64]; /* numeric, and good to connect to; empty if any loopback address is */
    uint16_t port;
    uint64_t inode; /* tells a socket from a later one on the same port */
    int backlog;    /* of a listening socket; -1 if the kernel does not tell */
} LocalSocket;

typedef VEC(LocalSocket) LocalSockets;

/* Both replace the contents of `sockets`. The first falls back on the second, which is slower. */
bool local_sockets_list(SocketState state, Budget *budget, LocalSockets *sockets, Error *error);
bool local_sockets_from_proc(SocketState state, Budget *budget, LocalSockets *sockets,
                             Error *error);

/* Whether a numeric IPv4 address is one of this machine's. */
bool address_is_local(const char *address);

#endif
