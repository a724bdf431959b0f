#include "base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool address_parse(Address *address, const char *host, size_t size)
{
    char text[INET6_ADDRSTRLEN];
    if (size >= 2 && host[0] == '[' && host[size - 1] == ']') {
        host++;
        size -= 2;
    }
    if (size >= sizeof text)
        return false;
    memcpy(text, host, size);
    text[size] = '\0';
    memset(address, 0, sizeof *address);
    if (strchr(text, ':')) {
        address->v6.sin6_family = AF_INET6;
        return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
    }
    address->v4.sin_family = AF_INET;
    const char *numeric = strcasecmp(text, "localhost") == 0 ? "127.0.0.1" : text;
    return inet_pton(AF_INET, numeric, &address->v4.sin_addr) == 1;
}

bool address_parse_with_port(Address *address, const char *text)
{
    const char *bracket = strchr(text, ']'), *colon = strchr(bracket ? bracket : text, ':');
    if (!address_parse(address, text, colon ? (size_t)(colon - text) : strlen(text)))
        return false;
    if (!colon)
        return true;
    unsigned long port = strtoul(colon + 1, NULL, 10);
    address_set_port(address, (unsigned)port);
    return port <= UINT16_MAX && colon[1 + strspn(colon + 1, "0123456789")] == '\0';
}

static bool is_v6(const Address *address)
{
    return address->any.sa_family == AF_INET6;
}

static const void *host_bytes(const Address *address)
{
    return is_v6(address) ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr;
}

AddressText address_format(const Address *address)
{
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family, host_bytes(address), host, sizeof host);
    AddressText out;
    snprintf(out.text, sizeof out.text, is_v6(address) ? "[%s]:%u" : "%s:%u", host,
             address_port(address));
    return out;
}

socklen_t address_size(const Address *address)
{
    return is_v6(address) ? sizeof address->v6 : sizeof address->v4;
}

unsigned address_port(const Address *address)
{
    return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(Address *address, unsigned port)
{
    *(is_v6(address) ? &address->v6.sin6_port : &address->v4.sin_port) = htons((uint16_t)port);
}

struct in6_addr address_as_v6(const Address *address)
{
    if (is_v6(address))
        return address->v6.sin6_addr;
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    mapped.s6_addr32[3] = address->v4.sin_addr.s_addr;
    return mapped;
}

bool address_is_loopback(const Address *address)
{
    struct in6_addr host = address_as_v6(address);
    return IN6_IS_ADDR_LOOPBACK(&host) || (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == 127);
}

Address address_to_reach(const Address *listener)
{
    Address address = *listener;
    if (is_v6(listener) && IN6_IS_ADDR_UNSPECIFIED(&listener->v6.sin6_addr))
        address.v6.sin6_addr = in6addr_loopback;
    else if (!is_v6(listener) && listener->v4.sin_addr.s_addr == htonl(INADDR_ANY))
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
}

int address_listen(const Address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &address->any, address_size(address)) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int number = errno;
    close(fd);
    errno = number;
    return -1;
}
