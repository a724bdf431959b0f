/* The user at the other end of a local connection. Nothing here owns memory or locks. */
#ifndef BASE_PEER_OWNER_H
#define BASE_PEER_OWNER_H

#include "base/address.h"

#include <sys/types.h>

/* The kernel's record of who holds the other end. False unless that is an open loopback socket. */
bool socket_peer_owner(int fd, uid_t *owner);
/* The same from /proc alone, which is slower: the fallback of socket_peer_owner. */
bool socket_peer_owner_from_proc(const Address *local, const Address *peer, uid_t *owner);
/* Whether that is this process's own user, or root. */
bool socket_peer_is_us(int fd);

#endif
