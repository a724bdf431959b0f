#include "base/peer_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void copy_host(uint32_t out[4], const Address *address)
{
    if (address->any.sa_family == AF_INET6)
        memcpy(out, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    else
        out[0] = address->v4.sin_addr.s_addr;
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
    copy_host(question.body.id.idiag_src, peer);
    copy_host(question.body.id.idiag_dst, local);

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
    struct in6_addr host = address_as_v6(address);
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
    struct in6_addr host = address_as_v6(peer);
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

bool socket_peer_is_us(int fd)
{
    uid_t owner;
    return socket_peer_owner(fd, &owner) && (owner == 0 || owner == geteuid());
}
