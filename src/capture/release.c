#include "capture/release.h"

#include "base/address.h"
#include "tracy/wire/protocol.h"

#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* Tracy's protocol numbers are under 100 so far. Forks may pick much higher ones. */
enum { HIGHEST_PROTOCOL = 4096, PATIENCE_S = 5 };

/* Returns a HandshakeStatus, or 0 if there was no answer. */
static uint8_t offer(const Address *address, uint32_t protocol)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    struct timeval patience = {PATIENCE_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    Handshake handshake = {.protocol = protocol};
    memcpy(handshake.shibboleth, SHIBBOLETH, sizeof handshake.shibboleth);
    uint8_t status = 0;
    if (connect(fd, &address->any, address_size(address)) == 0 &&
        send(fd, &handshake, sizeof handshake, MSG_NOSIGNAL) == sizeof handshake &&
        recv(fd, &status, sizeof status, 0) == sizeof status && status == HANDSHAKE_WELCOME)
        /* In every protocol, a query of all zeros tells the client that the profiler is done. */
        send(fd, &(Query){0}, sizeof(Query), MSG_NOSIGNAL);
    close(fd);
    return status;
}

bool client_release(const char *address, uint16_t port, Progress *progress)
{
    Address peer;
    if (!address_parse(&peer, address, strlen(address)))
        return false;
    address_set_port(&peer, port);
    Error unused;
    uint8_t status = HANDSHAKE_MISMATCH;
    for (uint32_t protocol = 0; protocol <= HIGHEST_PROTOCOL && status == HANDSHAKE_MISMATCH &&
                                progress_check(progress, &unused);
         protocol++)
        status = offer(&peer, protocol);
    return status == HANDSHAKE_WELCOME;
}
