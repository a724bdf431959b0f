#include "discover/local_ports.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

typedef struct {
    Budget *budget;
    LocalSockets *sockets;
    bool is_out_of_memory;
} Listing;

static bool add_socket(void *context, const SocketEntry *entry)
{
    Listing *listing = context;
    const Address *local = &entry->local;
    LocalSocket found = {"", (uint16_t)address_port(local), entry->inode, entry->backlog};
    if (local->any.sa_family == AF_INET && local->v4.sin_addr.s_addr == INADDR_ANY)
        text_copy(found.address, sizeof found.address, "127.0.0.1");
    else if (local->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &local->v4.sin_addr, found.address, sizeof found.address);
    else if (!IN6_IS_ADDR_UNSPECIFIED(&local->v6.sin6_addr))
        inet_ntop(AF_INET6, &local->v6.sin6_addr, found.address, sizeof found.address);
    listing->is_out_of_memory = !vec_push(listing->budget, listing->sockets, found);
    return !listing->is_out_of_memory;
}

bool local_sockets_list(SocketState state, Budget *budget, LocalSockets *sockets, Error *error)
{
    Listing listing = {budget, sockets};
    sockets->count = 0;
    return socket_table_from_netlink((SocketFilter){state}, add_socket, &listing) ||
           local_sockets_from_proc(state, budget, sockets, error);
}

bool local_sockets_from_proc(SocketState state, Budget *budget, LocalSockets *sockets, Error *error)
{
    Listing listing = {budget, sockets};
    sockets->count = 0;
    if (socket_table_from_proc((SocketFilter){state}, add_socket, &listing))
        return true;
    return listing.is_out_of_memory
               ? fail_memory(error, budget)
               : fail_errno(error, errno, "cannot list this machine's ports from /proc/net/tcp");
}

bool address_is_local(const char *address)
{
    struct sockaddr_in own = {.sin_family = AF_INET};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_local = fd >= 0 && inet_pton(AF_INET, address, &own.sin_addr) == 1 &&
                    bind(fd, (struct sockaddr *)&own, sizeof own) == 0;
    if (fd >= 0)
        close(fd);
    return is_local;
}
