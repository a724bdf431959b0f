#include "base/socket_table.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOST_WORDS = 4 };

/* The host and the port are in the network's byte order. */
static Address make_address(int family, const uint32_t host[HOST_WORDS], uint16_t port)
{
    if (family == AF_INET)
        return (Address){.v4 = {AF_INET, port, {host[0]}}};
    Address address = {.v6 = {AF_INET6, port}};
    memcpy(&address.v6.sin6_addr, host, sizeof address.v6.sin6_addr);
    return address;
}

static void copy_host(uint32_t out[HOST_WORDS], const Address *address)
{
    if (address->any.sa_family == AF_INET6)
        memcpy(out, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    else
        out[0] = address->v4.sin_addr.s_addr;
}

/* The two ends of one connection may spell an IPv4 address in different families. */
static bool is_same_end(const Address *a, const Address *b)
{
    struct in6_addr first = address_as_v6(a), second = address_as_v6(b);
    return address_port(a) == address_port(b) && IN6_ARE_ADDR_EQUAL(&first, &second);
}

static bool passes(SocketFilter filter, const SocketEntry *entry)
{
    if (!filter.local)
        return entry->state == filter.state;
    return is_same_end(&entry->local, filter.local) && is_same_end(&entry->remote, filter.remote);
}

static bool send_request(int fd, int family, SocketFilter filter)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | (filter.local ? 0 : NLM_F_DUMP)},
        {.sdiag_family = (uint8_t)family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = filter.local ? ~0U : 1U << filter.state},
    };
    if (filter.local) {
        request.body.id =
            (struct inet_diag_sockid){htons((uint16_t)address_port(filter.local)),
                                      htons((uint16_t)address_port(filter.remote)),
                                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
        copy_host(request.body.id.idiag_src, filter.local);
        copy_host(request.body.id.idiag_dst, filter.remote);
    }
    return send(fd, &request, sizeof request, 0) == sizeof request;
}

static bool ask_kernel(int fd, int family, SocketFilter filter, SocketVisit *visit, void *context)
{
    if (!send_request(fd, family, filter))
        return false;
    _Alignas(struct nlmsghdr) char data[32768];
    for (ssize_t size; (size = recv(fd, data, sizeof data, filter.local ? MSG_DONTWAIT : 0)) > 0;) {
        for (struct nlmsghdr *header = (void *)data; NLMSG_OK(header, size);
             header = NLMSG_NEXT(header, size)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return header->nlmsg_type == NLMSG_DONE && *(int *)NLMSG_DATA(header) == 0;
            const struct inet_diag_msg *found = NLMSG_DATA(header);
            SocketEntry entry = {
                make_address(found->idiag_family, found->id.idiag_src, found->id.idiag_sport),
                make_address(found->idiag_family, found->id.idiag_dst, found->id.idiag_dport),
                found->idiag_state,
                found->idiag_uid,
                found->idiag_inode,
                (int)found->idiag_wqueue};
            /* Failing an exact match, the kernel answers with a listener on that port. */
            if (filter.local)
                return passes(filter, &entry) && visit(context, &entry);
            if (!visit(context, &entry))
                return false;
        }
    }
    return false;
}

bool socket_table_from_netlink(SocketFilter filter, SocketVisit *visit, void *context)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    bool done = filter.local ? ask_kernel(fd, filter.local->any.sa_family, filter, visit, context)
                             : ask_kernel(fd, AF_INET, filter, visit, context) &&
                                   ask_kernel(fd, AF_INET6, filter, visit, context);
    close(fd);
    return done;
}

/* /proc spells an end as one or four 32-bit words, a colon and the port, all in hexadecimal. */
static Address parse_end(int family, const char *text)
{
    enum { WORD_DIGITS = 8 };
    uint32_t host[HOST_WORDS] = {0};
    size_t digits = strcspn(text, ":");
    for (size_t i = 0; i < HOST_WORDS && (i + 1) * WORD_DIGITS <= digits; i++) {
        char word[WORD_DIGITS + 1] = {0};
        host[i] = (uint32_t)strtoul(memcpy(word, text + i * WORD_DIGITS, WORD_DIGITS), NULL, 16);
    }
    uint16_t port = text[digits] ? (uint16_t)strtoul(text + digits + 1, NULL, 16) : 0;
    return make_address(family, host, htons(port));
}

/* A machine without IPv6 has no table for it. */
static bool read_table(int family, SocketFilter filter, SocketVisit *visit, void *context)
{
    FILE *table = fopen(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
    if (!table)
        return family == AF_INET6;
    bool goes_on = true;
    for (char line[512]; goes_on && fgets(line, sizeof line, table);) {
        char local[40], remote[40], state[3], uid[16], inode[21];
        if (sscanf(line, "%*s %39[0-9A-F:] %39[0-9A-F:] %2s %*s %*s %*s %15s %*s %20s", local,
                   remote, state, uid, inode) != 5)
            continue;
        SocketEntry entry = {parse_end(family, local),           parse_end(family, remote),
                             (unsigned)strtoul(state, NULL, 16), (uid_t)strtoul(uid, NULL, 10),
                             strtoull(inode, NULL, 10),          .backlog = -1};
        goes_on = !passes(filter, &entry) || visit(context, &entry);
    }
    fclose(table);
    return goes_on;
}

bool socket_table_from_proc(SocketFilter filter, SocketVisit *visit, void *context)
{
    return read_table(AF_INET, filter, visit, context) &&
           read_table(AF_INET6, filter, visit, context);
}
