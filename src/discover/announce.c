#include "discover/announce.h"

#include "base/budget.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    uint8_t at, size; /* a size of 0 for a field that the version lacks */
} Field;

static const struct {
    Field port, protocol, pid, active;
    uint8_t name_at;
} layouts[] = {
    {.protocol = {4, 4}, .active = {8, 4}, .name_at = 12},
    {.protocol = {4, 4}, .port = {8, 4}, .active = {12, 4}, .name_at = 16},
    {.port = {2, 2}, .protocol = {4, 4}, .active = {8, 4}, .name_at = 12},
    {.port = {2, 2}, .protocol = {4, 4}, .pid = {8, 8}, .active = {16, 4}, .name_at = 20},
};

static uint64_t read_field(const uint8_t *data, Field field)
{
    uint64_t value = 0;
    for (int i = field.size; i-- > 0;)
        value = value << 8 | data[field.at + i];
    return value;
}

bool announcement_parse(const uint8_t *data, size_t size, Announcement *announcement)
{
    size_t version = size >= 2 ? read_field(data, (Field){0, 2}) : SIZE_MAX;
    if (version >= COUNT_OF(layouts) || size <= layouts[version].name_at ||
        size - layouts[version].name_at > sizeof announcement->program)
        return false;
    uint64_t port = version ? read_field(data, layouts[version].port) : TRACY_FIRST_PORT;
    *announcement = (Announcement){
        .port = (uint16_t)port,
        .protocol = (uint32_t)read_field(data, layouts[version].protocol),
        .pid = read_field(data, layouts[version].pid),
        .active_s = (int32_t)read_field(data, layouts[version].active),
    };
    memcpy(announcement->program, data + layouts[version].name_at, size - layouts[version].name_at);
    announcement->program[sizeof announcement->program - 1] = '\0';
    return port > 0 && port <= UINT16_MAX && announcement->pid <= INT64_MAX;
}

int announcements_listen(Error *error)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(TRACY_FIRST_PORT)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&any, sizeof any) == 0)
        return fd;
    error_set_errno(error, errno, "cannot listen for announcements on UDP port %d",
                    TRACY_FIRST_PORT);
    if (fd >= 0)
        close(fd);
    return -1;
}

bool announcements_receive(int fd, Announcement *announcement)
{
    /* Bounded, so that a flood of other datagrams cannot hold the caller. */
    for (int tries = 0; tries < 64; tries++) {
        uint8_t data[128];
        struct sockaddr_in from = {0};
        ssize_t size =
            recvfrom(fd, data, sizeof data, 0, (struct sockaddr *)&from, &(socklen_t){sizeof from});
        if (size < 0)
            return false;
        if (announcement_parse(data, (size_t)size, announcement))
            return inet_ntop(AF_INET, &from.sin_addr, announcement->address,
                             sizeof announcement->address);
    }
    return false;
}
