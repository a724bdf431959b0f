#include "capture/connect.h"

#include "base/clock.h"
#include "base/file.h"
#include "discover/local_process.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define RETRY_PAUSE (5 * NS_PER_MS)
#define FIRST_LOOK NS_PER_S /* after this much silence, the kernel is asked for the cause */
#define PATIENCE (5 * NS_PER_S)
/* Some clients accept one connection in their life, so a slow one is waited for a long time. */
#define PATIENCE_WITH_CLIENT (60 * NS_PER_S)

enum { POLL_MS = 50, MOST_PEERS = 8 };

typedef struct {
    struct sockaddr_storage socket;
    socklen_t size;
} Peer;

typedef struct {
    Connection *connection;
    uint16_t port;
    bool is_local;
    Progress *progress;
    Error *error;
    bool may_retry; /* the failure is one that a program shows as it starts or ends */

    /* Of one try. */
    int64_t began, patience;
    bool has_looked, is_accepted, is_other_program;
} Attempt;

#define REFUSE(attempt, code, format, ...) \
    fail((attempt)->error, code, "%s port %u " format, (attempt)->connection->address, \
         (attempt)->port, __VA_ARGS__)

/* A client serves one profiler, and leaves other connections in the kernel's queue. */
static bool serves_another(const Attempt *attempt, const LocalSockets *established)
{
    size_t count = 0, accepted = 0;
    for (size_t i = 0; i < established->count; i++)
        if (established->items[i].port == attempt->port) {
            count++;
            accepted += established->items[i].inode != 0;
        }
    return count > 1 && accepted > 0;
}

static void look_at_listener(Attempt *attempt)
{
    Budget *budget = budget_new(NULL, 0);
    LocalSockets sockets = {0};
    Error unused;
    bool is_tracy = false;
    if (budget && local_sockets_list(SOCKETS_LISTENING, budget, &sockets, &unused)) {
        for (size_t i = 0; i < sockets.count; i++)
            is_tracy |= sockets.items[i].port == attempt->port &&
                        listener_identify(&sockets.items[i]).is_tracy;
        attempt->is_other_program = !is_tracy;
    }
    if (is_tracy && local_sockets_list(SOCKETS_ESTABLISHED, budget, &sockets, &unused))
        attempt->patience = serves_another(attempt, &sockets) ? 0 : PATIENCE_WITH_CLIENT;
    budget_release(budget);
}

static bool explain_silence(Attempt *attempt)
{
    static const char busy[] = "A Tracy client serves one profiler at a time: close the other, "
                               "which frees a program built with TRACY_ON_DEMAND, or restart it";
    if (attempt->patience == 0)
        return REFUSE(attempt, ERROR_TARGET_BUSY, "has another profiler attached. %s", busy);
    if (attempt->patience == PATIENCE_WITH_CLIENT)
        return REFUSE(attempt, ERROR_TIMEOUT, "is a Tracy client, but %s",
                      "does not answer. Is the program suspended, or in a debugger?");
    if (attempt->is_other_program)
        return REFUSE(attempt, ERROR_NOT_TRACY, "does not answer, and %s",
                      "the program that listens there is not a Tracy client. If it forwards to "
                      "one, another profiler may be attached");
    if (attempt->is_accepted)
        return REFUSE(attempt, ERROR_TARGET_BUSY,
                      "accepts a connection but does not answer: it has another profiler "
                      "attached, or is not Tracy. %s",
                      busy);
    attempt->may_retry = true;
    return REFUSE(attempt, ERROR_NOTHING_LISTENING, "cannot be reached: %s",
                  "no reply came. Check the address, and any firewall");
}

static bool await(Attempt *attempt, short events)
{
    while (poll(&(struct pollfd){attempt->connection->fd, events}, 1, POLL_MS) <= 0) {
        if (!progress_check(attempt->progress, attempt->error))
            return false;
        int64_t waited = clock_now() - attempt->began;
        if (waited > FIRST_LOOK && attempt->is_local && !attempt->has_looked) {
            attempt->has_looked = true;
            look_at_listener(attempt);
        }
        if (waited > attempt->patience)
            return explain_silence(attempt);
    }
    return true;
}

static bool was_hung_up_on(Attempt *attempt)
{
    attempt->may_retry = true;
    return REFUSE(attempt, ERROR_NOT_TRACY, "closed the connection during the handshake: %s",
                  "it is not a Tracy client, or the program has just ended");
}

static bool receive(void *context, void *part, size_t size)
{
    Attempt *attempt = context;
    for (size_t done = 0; done < size;) {
        if (!await(attempt, POLLIN))
            return false;
        ssize_t got = recv(attempt->connection->fd, (char *)part + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return was_hung_up_on(attempt);
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* TCP lets a socket reach itself, when nothing listens on a port that the kernel also hands out. */
static bool is_connected_to_itself(int fd, const Peer *peer)
{
    Peer own = {.size = sizeof own.socket};
    return getsockname(fd, (struct sockaddr *)&own.socket, &own.size) == 0 &&
           own.size == peer->size && memcmp(&own.socket, &peer->socket, own.size) == 0;
}

static bool dial(Attempt *attempt, const Peer *peer)
{
    int fd = socket(peer->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    attempt->connection->fd = fd;
    if (fd < 0 && errno != EAFNOSUPPORT)
        return fail_errno(attempt->error, errno, "cannot open a socket");
    int problem =
        fd < 0 || connect(fd, (const struct sockaddr *)&peer->socket, peer->size) != 0 ? errno : 0;
    if (problem == EINPROGRESS) {
        if (!await(attempt, POLLOUT))
            return false;
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    }
    if (!problem && is_connected_to_itself(fd, peer))
        problem = ECONNREFUSED;
    attempt->may_retry = problem != 0;
    attempt->is_accepted = problem == 0;
    return !problem ||
           REFUSE(attempt, ERROR_NOTHING_LISTENING,
                  "has nothing listening (%s). Start the program, built with TRACY_ENABLE; a short "
                  "one needs TRACY_NO_EXIT=1. wait_s keeps trying, and discover_instances lists "
                  "the programs that wait",
                  strerror(problem));
}

/* Queries go out at once, and a host that has vanished is noticed within minutes. */
static void tune_socket(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){15}, sizeof(int));
}

static void read_boot_id(Greeting *greeting)
{
    read_short_file("/proc/sys/kernel/random/boot_id", greeting->boot_id, sizeof greeting->boot_id);
    greeting->boot_id[strcspn(greeting->boot_id, "\n")] = '\0';
}

static bool refuse_protocol(Attempt *attempt)
{
    char numbers[PROTOCOL_COUNT * sizeof ", 999"];
    for (size_t i = PROTOCOL_COUNT, size = 0; i-- > 0;)
        size += (size_t)snprintf(numbers + size, sizeof numbers - size, "%s%u", size ? ", " : "",
                                 protocols[i].number);
    return REFUSE(attempt, ERROR_UNKNOWN_PROTOCOL,
                  "is a Tracy client that speaks none of the protocols %s. Build it against a "
                  "release from 0.9 to 0.14, or record it with its own Tracy and load the file",
                  numbers);
}

/* Sets `status` to what the client said, once it has said it. */
static bool shake_hands(Attempt *attempt, uint32_t protocol, uint8_t *status)
{
    Greeting *greeting = &attempt->connection->greeting;
    Handshake handshake = {.protocol = protocol};
    memcpy(handshake.shibboleth, SHIBBOLETH, sizeof handshake.shibboleth);
    tune_socket(attempt->connection->fd);
    int64_t sent_at = clock_now();
    if (send(attempt->connection->fd, &handshake, sizeof handshake, MSG_NOSIGNAL) !=
        sizeof handshake)
        return was_hung_up_on(attempt);
    if (!receive(attempt, status, 1))
        return false;
    *greeting = (Greeting){.protocol = protocol, .round_trip_ns = clock_now() - sent_at};
    greeting->wall_ns = clock_wall() - greeting->round_trip_ns / 2;
    if (attempt->is_local)
        read_boot_id(greeting);

    if (*status == HANDSHAKE_MISMATCH)
        return refuse_protocol(attempt);
    if (*status == HANDSHAKE_SPENT)
        return REFUSE(attempt, ERROR_CONNECTION_SPENT, "has had its one connection. %s",
                      "Restart the program, or build it with TRACY_ON_DEMAND to connect many "
                      "times. list_captures shows what was recorded here");
    if (*status == HANDSHAKE_WELCOME &&
        !welcome_transfer(protocol, &greeting->welcome, receive, attempt))
        return false;
    return welcome_check(&greeting->welcome) ||
           REFUSE(attempt, ERROR_NOT_TRACY, "answers, but not as a Tracy client does. %s",
                  "discover_instances lists the programs that wait");
}

/* The hint, the released protocols, and then the others. Returns how many there are. */
static size_t order_protocols(uint32_t hint, uint32_t numbers[PROTOCOL_COUNT])
{
    size_t count = 0;
    if (protocol_find(hint))
        numbers[count++] = hint;
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < PROTOCOL_COUNT; i++)
            if (protocols[i].is_released == (round == 0) && protocols[i].number != hint)
                numbers[count++] = protocols[i].number;
    return count;
}

/* A client does not say which protocol it wants, so each is tried. It goes on listening after a
 * wrong one. */
static bool try_protocols(Attempt *attempt, const Peer *peer, uint32_t hint)
{
    Connection *connection = attempt->connection;
    uint32_t numbers[PROTOCOL_COUNT];
    size_t count = order_protocols(hint, numbers);
    uint8_t status = HANDSHAKE_MISMATCH;
    for (size_t i = 0; i < count && status == HANDSHAKE_MISMATCH; i++) {
        *attempt =
            (Attempt){connection,     attempt->port,        attempt->is_local,   attempt->progress,
                      attempt->error, .began = clock_now(), .patience = PATIENCE};
        status = 0;
        if (dial(attempt, peer) && shake_hands(attempt, numbers[i], &status))
            return true;
        if (connection->fd >= 0)
            close(connection->fd);
    }
    return false;
}

static bool try_peer(Attempt *attempt, const Peer *peer, uint32_t hint)
{
    char *address = attempt->connection->address;
    if (getnameinfo((const struct sockaddr *)&peer->socket, peer->size, address,
                    sizeof attempt->connection->address, NULL, 0, NI_NUMERICHOST) != 0)
        address[0] = '\0';
    attempt->is_local = strcmp(address, "::1") == 0 || address_is_local(address);
    return try_protocols(attempt, peer, hint);
}

/* IPv4 comes first. With no name, these are the loopback addresses. */
static size_t find_peers(const Destination *destination, Peer peers[MOST_PEERS], Error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", destination->port);
    struct addrinfo *all, wanted = {.ai_socktype = SOCK_STREAM};
    int problem =
        getaddrinfo(destination->address[0] ? destination->address : NULL, port, &wanted, &all);
    if (problem) {
        error_set(error, ERROR_NOTHING_LISTENING, "cannot find the host \"%s\": %s",
                  destination->address, gai_strerror(problem));
        return 0;
    }
    size_t count = 0;
    for (int round = 0; round < 2; round++)
        for (const struct addrinfo *one = all; one && count < MOST_PEERS; one = one->ai_next)
            if ((one->ai_family == AF_INET) == (round == 0)) {
                memcpy(&peers[count].socket, one->ai_addr, one->ai_addrlen);
                peers[count++].size = one->ai_addrlen;
            }
    freeaddrinfo(all);
    return count;
}

bool connection_open(const Destination *destination, Connection *connection, Progress *progress,
                     Error *error)
{
    Peer peers[MOST_PEERS];
    size_t count = find_peers(destination, peers, error);
    int64_t deadline = clock_now() + destination->retry_ns;
    while (count > 0) {
        for (size_t i = 0; i < count; i++) {
            Error cause = {0};
            Attempt attempt = {connection, destination->port, .progress = progress,
                               .error = &cause};
            if (try_peer(&attempt, &peers[i], destination->protocol_hint))
                return true;
            if (i == 0 || cause.code != ERROR_NOTHING_LISTENING)
                *error = cause;
            if (!attempt.may_retry)
                return false;
        }
        if (clock_now() >= deadline || !progress_check(progress, error))
            break;
        clock_sleep(RETRY_PAUSE);
    }
    return false;
}
