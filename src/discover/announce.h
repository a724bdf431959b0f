/* The UDP announcements with which waiting Tracy clients make themselves known, in versions 0 to 3.
 * Anyone on the network can send one, so they are hints only. No locking. */
#ifndef DISCOVER_ANNOUNCE_H
#define DISCOVER_ANNOUNCE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* A client takes the first free port of these, and announces it to the first. */
enum { TRACY_FIRST_PORT = 8086, TRACY_LAST_PORT = 8105 };

typedef struct {
    char address[64]; /* numeric */
    uint16_t port;
    uint32_t protocol;
    uint64_t pid;     /* 0 before version 3 */
    int64_t active_s; /* how long it has run; negative once it no longer waits */
    char program[64];
} Announcement;

/* Fills in all but the address. Returns whether the datagram is an announcement. */
bool announcement_parse(const uint8_t *data, size_t size, Announcement *announcement);

/* A socket that never blocks and shares the port with other profilers; or -1. */
int announcements_listen(Error *error);
/* Returns false when none is queued. */
bool announcements_receive(int fd, Announcement *announcement);

#endif
