/* Socket addresses of either family. Nothing here owns memory or locks. */
#ifndef BASE_ADDRESS_H
#define BASE_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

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
struct in6_addr address_as_v6(const Address *address); /* ::ffff:a.b.c.d for IPv4 */
bool address_is_loopback(const Address *address);
/* Where this machine reaches a listener: loopback for a wildcard, else the address itself. */
Address address_to_reach(const Address *listener);

/* A non-blocking listening socket, or -1 with errno set. */
int address_listen(const Address *address);

#endif
