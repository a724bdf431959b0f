/* The user at the other end of a local connection. Nothing here owns memory or locks. */
#ifndef SERVER_PEER_OWNER_H
#define SERVER_PEER_OWNER_H

#include "server/address.h"

#include <sys/types.h>

/* The kernel's record of who holds the other end. False unless that is an open loopback socket. */
bool socket_peer_owner(int fd, uid_t *owner);
/* The same from /proc alone, which is slower: the fallback of socket_peer_owner. */
bool socket_peer_owner_from_proc(const Address *local, const Address *peer, uid_t *owner);

#endif
