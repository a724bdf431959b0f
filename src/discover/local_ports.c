#include "discover/local_ports.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool add_socket(Budget *budget, LocalSockets *sockets, int family, const uint32_t address[4],
                       LocalSocket found)
{
    if (family == AF_INET && !address[0])
        text_copy(found.address, sizeof found.address, "127.0.0.1");
    else if (address[0] || address[1] || address[2] || address[3])
        inet_ntop(family, address, found.address, sizeof found.address);
    return vec_push(budget, sockets, found);
}

static bool ask_kernel(int fd, int family, SocketState state, Budget *budget, LocalSockets *sockets)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = (uint8_t)family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = 1U << state},
    };
    if (send(fd, &request, sizeof request, 0) != sizeof request)
        return false;
    _Alignas(struct nlmsghdr) char data[32768];
    for (ssize_t size; (size = recv(fd, data, sizeof data, 0)) > 0;) {
        for (struct nlmsghdr *header = (void *)data; NLMSG_OK(header, size);
             header = NLMSG_NEXT(header, size)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return header->nlmsg_type == NLMSG_DONE && *(int *)NLMSG_DATA(header) == 0;
            const struct inet_diag_msg *found = NLMSG_DATA(header);
            if (!add_socket(budget, sockets, family, found->id.idiag_src,
                            (LocalSocket){"", ntohs(found->id.idiag_sport), found->idiag_inode,
                                          (int)found->idiag_wqueue}))
                return false;
        }
    }
    return false;
}

bool local_sockets_list(SocketState state, Budget *budget, LocalSockets *sockets, Error *error)
{
    sockets->count = 0;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool done = fd >= 0 && ask_kernel(fd, AF_INET, state, budget, sockets) &&
                ask_kernel(fd, AF_INET6, state, budget, sockets);
    if (fd >= 0)
        close(fd);
    return done || local_sockets_from_proc(state, budget, sockets, error);
}

static bool read_table(FILE *table, int family, SocketState state, Budget *budget,
                       LocalSockets *sockets)
{
    for (char line[256]; fgets(line, sizeof line, table);) {
        char words[4][9] = {{0}}, hex[33] = {0}, port[5], state_text[3], inode[21];
        if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s %*s %*s %*s %*s %*s %20s", hex, port,
                   state_text, inode) != 4 ||
            strtoul(state_text, NULL, 16) != state)
            continue;
        uint32_t address[4];
        for (size_t i = 0; i < 4; i++)
            address[i] = (uint32_t)strtoul(memcpy(words[i], hex + 8 * i, 8), NULL, 16);
        if (!add_socket(budget, sockets, family, address,
                        (LocalSocket){"", (uint16_t)strtoul(port, NULL, 16),
                                      strtoull(inode, NULL, 10), -1}))
            return false;
    }
    return true;
}

bool local_sockets_from_proc(SocketState state, Budget *budget, LocalSockets *sockets, Error *error)
{
    sockets->count = 0;
    FILE *table = fopen("/proc/net/tcp", "re");
    if (!table)
        return fail_errno(error, errno, "cannot list this machine's ports from /proc/net/tcp");
    bool done = read_table(table, AF_INET, state, budget, sockets);
    fclose(table);
    table = fopen("/proc/net/tcp6", "re"); /* missing without IPv6 */
    if (table) {
        done = done && read_table(table, AF_INET6, state, budget, sockets);
        fclose(table);
    }
    return done || fail_memory(error, budget);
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
