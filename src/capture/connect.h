/* Connects to a Tracy client and does the handshake, trying each known protocol until one is
 * accepted. A failure says which kind of thing listens there, if any. No locking. */
#ifndef CAPTURE_CONNECT_H
#define CAPTURE_CONNECT_H

#include "base/progress.h"
#include "tracy/decode/decoder.h"

typedef struct {
    const char *address; /* a name or a number; empty for both loopback families */
    uint16_t port;
    int64_t retry_ns;       /* keep trying this long while nothing listens */
    uint32_t protocol_hint; /* tried first */
} Destination;

typedef struct {
    int fd;           /* the caller's, and non-blocking; the client's first frame comes next */
    char address[64]; /* numeric */
    Greeting greeting;
} Connection;

bool connection_open(const Destination *destination, Connection *connection, Progress *progress,
                     Error *error);

#endif
