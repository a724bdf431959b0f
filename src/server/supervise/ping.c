#include "server/supervise/ping.h"

#include "base/text.h"
#include "server/supervise/pidfile.h"

#include <errno.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

bool ping_for_status(const LocalServer *server, Error *error)
{
    static const char request[] = "HEAD /healthz HTTP/1.0\r\n\r\n";
    const Address *address = &server->address;
    struct timeval timeout = {.tv_sec = PING_TIMEOUT_S};
    char answer[512] = "";
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool answered = fd >= 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                    connect(fd, &address->any, address_size(address)) == 0 &&
                    send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 &&
                    recv(fd, answer, sizeof answer - 1, MSG_WAITALL) >= 0;
    if (!answered)
        error_set_errno(error, errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno,
                        "no answer from %s", address_format(address).text);
    if (fd >= 0)
        close(fd);
    return answered && (text_after(strchr(answer, ' '), " 200 ") ||
                        fail(error, ERROR_NOT_READY, "/healthz answered \"%.*s\"",
                             (int)strcspn(answer, "\r\n"), answer));
}

ServerState ping_recorded_server(const char *state_dir, Ping *ping, LocalServer *server,
                                 Error *error)
{
    Error cause;
    while (pidfile_read(state_dir, &server->pid, &server->address)) {
        if (ping(server, &cause))
            return SERVER_HEALTHY;
        /* It may have stopped, or been replaced, while we waited. */
        LocalServer now;
        if (pidfile_read(state_dir, &now.pid, &now.address) && now.pid == server->pid) {
            error_set(error, ERROR_NOT_READY,
                      "the server with pid %d at http://%s is alive but not answering (%s)",
                      server->pid, address_format(&server->address).text, cause.message);
            return SERVER_HUNG;
        }
    }
    error_set(error, ERROR_NOTHING_LISTENING, "no server is running on the state folder %s",
              state_dir);
    return SERVER_NOT_RUNNING;
}
