#include "server/address.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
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

/* An IPv4 address in its IPv6 form, ::ffff:a.b.c.d. */
static struct in6_addr as_v6(const Address *address)
{
    if (is_v6(address))
        return address->v6.sin6_addr;
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    mapped.s6_addr32[3] = address->v4.sin_addr.s_addr;
    return mapped;
}

bool address_is_loopback(const Address *address)
{
    struct in6_addr host = as_v6(address);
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

/* Asks the kernel about the one socket that goes from `peer` to `local`. */
static bool ask_sock_diag(const Address *local, const Address *peer, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)peer->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id = {.idiag_sport = htons((uint16_t)address_port(peer)),
                .idiag_dport = htons((uint16_t)address_port(local)),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    size_t size = is_v6(peer) ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    memcpy(question.body.id.idiag_src, host_bytes(peer), size);
    memcpy(question.body.id.idiag_dst, host_bytes(local), size);

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    bool answered = send(fd, &question, sizeof question, 0) == sizeof question &&
                    recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                    answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    *found = answer.body;
    /* Failing an exact match, the kernel answers with a listener on the peer's port. */
    return answered && found->id.idiag_dport == question.body.id.idiag_dport;
}

/* As /proc/net/tcp6 spells an address, or /proc/net/tcp. */
static AddressText proc_format(const Address *address, bool wide)
{
    struct in6_addr host = as_v6(address);
    AddressText out;
    int size = 0;
    for (int word = wide ? 0 : 3; word < 4; word++)
        size += snprintf(out.text + size, sizeof out.text - size, "%08X", host.s6_addr32[word]);
    snprintf(out.text + size, sizeof out.text - size, ":%04X", address_port(address));
    return out;
}

static bool search_proc(bool wide, const Address *local, const Address *peer, uid_t *owner)
{
    char ends[2 * sizeof(AddressText) + 4], line[512], uid[16], inode[32];
    snprintf(ends, sizeof ends, " %s %s ", proc_format(peer, wide).text,
             proc_format(local, wide).text);
    FILE *table = fopen(wide ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    if (!table)
        return false;
    bool found = false;
    while (!found && fgets(line, sizeof line, table)) {
        const char *match = strstr(line, ends);
        found = match && sscanf(match, "%*s %*s %*s %*s %*s %*s %15s %*s %31s", uid, inode) == 2 &&
                strcmp(inode, "0") != 0;
    }
    fclose(table);
    if (found)
        *owner = (uid_t)strtoul(uid, NULL, 10);
    return found;
}

bool socket_peer_owner_from_proc(const Address *local, const Address *peer, uid_t *owner)
{
    struct in6_addr host = as_v6(peer);
    return (IN6_IS_ADDR_V4MAPPED(&host) && search_proc(false, local, peer, owner)) ||
           search_proc(true, local, peer, owner);
}

bool socket_peer_owner(int fd, uid_t *owner)
{
    Address local = {.v6 = {0}}, peer = {.v6 = {0}};
    if (getsockname(fd, &local.any, &(socklen_t){sizeof local}) != 0 ||
        getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0 || !address_is_loopback(&peer))
        return false;
    struct inet_diag_msg found;
    if (!ask_sock_diag(&local, &peer, &found))
        return socket_peer_owner_from_proc(&local, &peer, owner);
    *owner = found.idiag_uid;
    /* A socket that its owner has closed has no inode, and is listed as root's. */
    return found.idiag_inode != 0;
}
