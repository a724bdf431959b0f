#include "base/peer_owner.h"

#include "base/socket_table.h"

#include <unistd.h>

#define NO_OWNER ((uid_t)-1)

/* A socket that its owner has closed has no inode, and is listed as root's. */
static bool note_owner(void *owner, const SocketEntry *entry)
{
    if (entry->inode)
        *(uid_t *)owner = entry->owner;
    return true;
}

bool socket_peer_owner_from_proc(const Address *local, const Address *peer, uid_t *owner)
{
    *owner = NO_OWNER;
    socket_table_from_proc((SocketFilter){.local = peer, .remote = local}, note_owner, owner);
    return *owner != NO_OWNER;
}

bool socket_peer_owner(int fd, uid_t *owner)
{
    Address local = {.v6 = {0}}, peer = {.v6 = {0}};
    if (getsockname(fd, &local.any, &(socklen_t){sizeof local}) != 0 ||
        getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0 || !address_is_loopback(&peer))
        return false;
    *owner = NO_OWNER;
    if (socket_table_from_netlink((SocketFilter){.local = &peer, .remote = &local}, note_owner,
                                  owner))
        return *owner != NO_OWNER;
    return socket_peer_owner_from_proc(&local, &peer, owner);
}

bool socket_peer_is_us(int fd)
{
    uid_t owner;
    return socket_peer_owner(fd, &owner) && (owner == 0 || owner == geteuid());
}
