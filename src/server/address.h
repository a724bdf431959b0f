/* Socket addresses of either family, and the user at the other end of a local connection.
 * Nothing here owns memory or locks. */
#ifndef SERVER_ADDRESS_H
#define SERVER_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

typedef struct {
    char text[64];
} AddressText;

/* Reads a numeric address, with or without brackets, or "localhost". Names are never looked up. */
bool address_parse(Address *address, const char *host, size_t size);
/* Reads what address_format writes. The port is optional, and then 0. */
bool address_parse_with_port(Address *address, const char *text);
AddressText address_format(const Address *address); /* 127.0.0.1:47380 or [::1]:47380 */

socklen_t address_size(const Address *address);
unsigned address_port(const Address *address);
void address_set_port(Address *address, unsigned port);
bool address_is_loopback(const Address *address);
/* Where this machine reaches a listener: loopback for a wildcard, else the address itself. */
Address address_to_reach(const Address *listener);

/* The kernel's record of who holds the other end. False unless that is an open loopback socket. */
bool socket_peer_owner(int fd, uid_t *owner);
/* The same from /proc alone, which is slower: the fallback of socket_peer_owner. */
bool socket_peer_owner_from_proc(const Address *local, const Address *peer, uid_t *owner);

#endif
