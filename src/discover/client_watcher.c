#include "discover/client_watcher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "discover/announce.h"
#include "discover/local_process.h"
#include "discover/resolver.h"

#include <errno.h>
#include <fnmatch.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define PROBE_INTERVAL (NS_PER_S / 2)
#define PROBE_TIMEOUT (2 * NS_PER_S)
#define LOOKUP_INTERVAL (10 * NS_PER_S)
#define ANNOUNCEMENT_LIFE (7 * NS_PER_S)
/* Only a new handshake shows that a spent client's remote port has passed to another process. */
#define LONGEST_PAUSE_IF_TRACY (4 * NS_PER_S)
#define LONGEST_PAUSE (60 * NS_PER_S)
#define NEVER INT64_MAX

enum { MAX_PROBES = 256, ANNOUNCEMENTS_PER_LOOK = 64 };

typedef enum { PLACE_RESTING, PLACE_PROBED, PLACE_READY, PLACE_TAKEN } PlaceState;

/* A local socket, or a port of another host. */
typedef struct {
    Sighting sighting;
    PlaceState state;
    int64_t until; /* the end of the rest, or of the probe */
    unsigned failures;
    int64_t announced_until;
    uint64_t announced_pid;
    char program[64];
    LocalSocket socket; /* if local */
    int probe_fd;
} Place;

typedef VEC(Place) Places;

typedef struct {
    WatchedHost given;
    char address[64]; /* empty until it is known */
    Lookup *lookup;
    int64_t next_lookup;
    Places places;
    size_t probes, next_place;
} Host;

struct ClientWatcher {
    Budget *budget;
    WatcherOptions options;
    int announcements_fd;
    LocalSockets listening;
    Places local; /* in order of appearance */
    Host *hosts;
    uint64_t last_id;
    char problem[sizeof(((Error *)NULL)->message)];
};

static Place *add_place(ClientWatcher *watcher, Places *places, const char *address, uint16_t port)
{
    if (!vec_push(watcher->budget, places, (Place){.sighting = {++watcher->last_id, .port = port}}))
        return NULL;
    Place *place = vec_last(places);
    text_copy(place->sighting.address, sizeof place->sighting.address, address);
    return place;
}

static bool add_host(ClientWatcher *watcher, Host *host, const WatchedHost *given)
{
    host->given = *given;
    PortRange ports = given->port ? (PortRange){given->port, given->port} : watcher->options.ports;
    for (unsigned port = ports.first; port <= ports.last; port++)
        if (!add_place(watcher, &host->places, "", (uint16_t)port))
            return false;
    return true;
}

ClientWatcher *client_watcher_new(const WatcherOptions *options, Budget *parent, Error *error)
{
    Budget *budget = budget_new(parent, 0);
    ClientWatcher *watcher = budget ? mem_zeroed(budget, 1, sizeof *watcher) : NULL;
    Host *hosts = watcher ? mem_zeroed(budget, options->host_count, sizeof *hosts) : NULL;
    if (hosts)
        *watcher = (ClientWatcher){budget, *options, -1, .hosts = hosts};
    bool done = hosts != NULL;
    for (size_t i = 0; done && i < options->host_count; i++)
        done = add_host(watcher, &hosts[i], &options->hosts[i]);
    if (!done) {
        budget_explain(budget, error);
        budget_release(budget);
        return NULL;
    }
    if (!options->ancestor && (watcher->announcements_fd = announcements_listen(error)) < 0)
        text_copy(watcher->problem, sizeof watcher->problem, error->message);
    return watcher;
}

static void end_probe(Host *host, Place *place)
{
    if (place->state != PLACE_PROBED)
        return;
    close(place->probe_fd);
    host->probes--;
    place->state = PLACE_RESTING;
}

void client_watcher_free(ClientWatcher *watcher)
{
    if (!watcher)
        return;
    for (Host *host = watcher->hosts; host < watcher->hosts + watcher->options.host_count; host++) {
        lookup_abandon(host->lookup);
        for (size_t i = 0; i < host->places.count; i++)
            end_probe(host, &host->places.items[i]);
    }
    if (watcher->announcements_fd >= 0)
        close(watcher->announcements_fd);
    budget_release(watcher->budget);
}

static bool wants_program(const ClientWatcher *watcher, const char *name)
{
    const char *wanted = path_base_name(watcher->options.program);
    return strpbrk(wanted, "*?[") ? *name && fnmatch(wanted, name, FNM_CASEFOLD) == 0
                                  : strcasestr(name, wanted) != NULL;
}

static void back_off(Place *place, int64_t longest, int64_t now)
{
    int64_t pause = PROBE_INTERVAL << (place->failures < 10 ? place->failures++ : 10);
    place->state = PLACE_RESTING;
    place->until = now + (pause < longest ? pause : longest);
}

static void note_announcement(Place *place, const Announcement *heard, int64_t now)
{
    text_copy(place->program, sizeof place->program, heard->program);
    place->sighting.protocol = heard->protocol;
    place->announced_until = now + ANNOUNCEMENT_LIFE;
    /* A client announces itself again at once after a failed attempt, which must not start a loop.
     */
    bool is_new = heard->pid != place->announced_pid || !place->failures;
    place->announced_pid = heard->pid;
    int64_t until = is_new ? now : now + LONGEST_PAUSE_IF_TRACY;
    if (place->state == PLACE_RESTING && place->until != NEVER && place->until > until)
        place->until = until;
}

static Place *find_port(Places *places, uint16_t port)
{
    for (size_t i = places->count; i-- > 0;)
        if (places->items[i].sighting.port == port)
            return &places->items[i];
    return NULL;
}

static int compare_inodes(const void *left, const void *right)
{
    const LocalSocket *a = left, *b = right;
    return ORDER_OF(a->inode, b->inode);
}

/* Leaves in `listening`, with a port other than 0, only the sockets that are new. */
static void forget_closed_sockets(ClientWatcher *watcher)
{
    LocalSockets *listening = &watcher->listening;
    vec_sort(listening, compare_inodes);
    size_t kept = 0;
    for (size_t i = 0; i < watcher->local.count; i++) {
        const Place *place = &watcher->local.items[i];
        LocalSocket *socket = listening->count
                                  ? bsearch(&place->socket, listening->items, listening->count,
                                            sizeof *socket, compare_inodes)
                                  : NULL;
        if (socket)
            socket->port = 0;
        if (socket || place->state == PLACE_TAKEN)
            watcher->local.items[kept++] = *place;
    }
    watcher->local.count = kept;
}

static void examine_local(ClientWatcher *watcher, Place *place, int64_t now)
{
    Listener listener = listener_identify(&place->socket);
    place->sighting.local_pid = listener.pid;
    pid_t ancestor = watcher->options.ancestor;
    bool is_client =
        (listener.is_tracy || place->announced_until > now) && listener.pid != getpid();
    bool is_wanted =
        wants_program(watcher, listener.program) || wants_program(watcher, place->program);
    if (is_client && !is_wanted && !place->failures)
        snprintf(watcher->problem, sizeof watcher->problem,
                 "passed over %s, which does not match \"program\"", listener.program);
    if (is_client && is_wanted && (!ancestor || process_descends_from(listener.pid, ancestor)))
        place->state = PLACE_READY;
    else
        back_off(place, LONGEST_PAUSE, now);
}

static void look_locally(ClientWatcher *watcher, const Announcement *heard, size_t heard_count,
                         int64_t now)
{
    Error error;
    if (!local_sockets_list(SOCKETS_LISTENING, watcher->budget, &watcher->listening, &error)) {
        text_copy(watcher->problem, sizeof watcher->problem, error.message);
        return;
    }
    forget_closed_sockets(watcher);
    for (size_t i = 0; i < watcher->listening.count; i++) {
        const LocalSocket *socket = &watcher->listening.items[i];
        bool in_range = port_in_range(watcher->options.ports, socket->port);
        bool wanted = in_range && socket_may_be_tracy(socket);
        for (size_t k = 0; k < heard_count && (in_range || watcher->options.any_announced_port);
             k++)
            wanted |= heard[k].port == socket->port;
        Place *place =
            wanted ? add_place(watcher, &watcher->local, socket->address, socket->port) : NULL;
        if (place)
            place->socket = *socket;
    }
    for (size_t k = 0; k < heard_count; k++) {
        Place *place = find_port(&watcher->local, heard[k].port);
        if (place)
            note_announcement(place, &heard[k], now);
    }
    for (size_t i = 0; i < watcher->local.count; i++)
        if (watcher->local.items[i].state == PLACE_RESTING && watcher->local.items[i].until <= now)
            examine_local(watcher, &watcher->local.items[i], now);
}

static bool resolve(ClientWatcher *watcher, Host *host, int64_t now)
{
    if (!host->address[0] && !host->lookup && host->next_lookup <= now) {
        host->lookup = lookup_start(host->given.name);
        host->next_lookup = now + LOOKUP_INTERVAL;
    }
    const char *result = host->lookup ? lookup_result(host->lookup) : NULL;
    if (result) {
        text_copy(host->address, sizeof host->address, result);
        if (!*result)
            snprintf(watcher->problem, sizeof watcher->problem, "cannot find the host %s",
                     host->given.name);
        lookup_abandon(host->lookup);
        host->lookup = NULL;
    }
    return host->address[0];
}

static void settle_probe(ClientWatcher *watcher, Host *host, Place *place, int failure, int64_t now)
{
    end_probe(host, place);
    if (!failure) {
        text_copy(place->sighting.address, sizeof place->sighting.address, host->address);
        place->state = PLACE_READY;
        return;
    }
    place->failures = 0;
    place->until = now + PROBE_INTERVAL;
    /* A program that exits resets the connections that it had not accepted. */
    if (failure != ECONNREFUSED && failure != ECONNRESET)
        snprintf(watcher->problem, sizeof watcher->problem, "cannot reach %s: %s", host->given.name,
                 strerrordesc_np(failure));
}

static void start_probe(ClientWatcher *watcher, Host *host, Place *place, int64_t now)
{
    char port[8];
    snprintf(port, sizeof port, "%u", place->sighting.port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *target;
    if (getaddrinfo(host->address, port, &hints, &target) != 0)
        return;
    place->probe_fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (place->probe_fd >= 0) {
        place->state = PLACE_PROBED;
        place->until = now + PROBE_TIMEOUT;
        host->probes++;
    }
    if (place->probe_fd < 0 ||
        (connect(place->probe_fd, target->ai_addr, target->ai_addrlen) && errno != EINPROGRESS))
        settle_probe(watcher, host, place, errno, now);
    freeaddrinfo(target);
}

static void check_probe(ClientWatcher *watcher, Host *host, Place *place, int64_t now)
{
    int failure = ETIMEDOUT;
    if (poll(&(struct pollfd){place->probe_fd, POLLOUT}, 1, 0) > 0)
        getsockopt(place->probe_fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    else if (now < place->until)
        return;
    settle_probe(watcher, host, place, failure, now);
}

/* Each host has its own share of the probes, so a silent one holds up no other. */
static void look_at_host(ClientWatcher *watcher, Host *host, int64_t now)
{
    size_t share = MAX_PROBES / watcher->options.host_count, first = host->next_place;
    for (size_t i = 0; i < host->places.count; i++) {
        size_t index = (first + i) % host->places.count;
        Place *place = &host->places.items[index];
        if (place->state == PLACE_PROBED) {
            check_probe(watcher, host, place, now);
        } else if (place->state == PLACE_RESTING && place->until <= now && host->probes < share &&
                   wants_program(watcher, place->announced_until > now ? place->program : "")) {
            start_probe(watcher, host, place, now);
            host->next_place = index + 1;
        }
    }
}

static void hear_from_host(ClientWatcher *watcher, Host *host, const Announcement *heard,
                           int64_t now)
{
    Place *place = find_port(&host->places, heard->port);
    if (!place && watcher->options.any_announced_port && !host->given.port &&
        host->places.count < MAX_WATCHED_PORTS / MAX_WATCHED_HOSTS)
        place = add_place(watcher, &host->places, "", heard->port);
    if (place)
        note_announcement(place, heard, now);
}

void client_watcher_look(ClientWatcher *watcher, int64_t now)
{
    Host *hosts_end = watcher->hosts + watcher->options.host_count;
    Announcement local[ANNOUNCEMENTS_PER_LOOK], heard;
    size_t local_count = 0;
    for (size_t i = 0; i < COUNT_OF(local) && watcher->announcements_fd >= 0 &&
                       announcements_receive(watcher->announcements_fd, &heard);
         i++) {
        if (heard.active_s < 0)
            continue;
        if (address_is_local(heard.address))
            local[local_count++] = heard;
        for (Host *host = watcher->hosts; host < hosts_end; host++)
            if (strcmp(host->address, heard.address) == 0)
                hear_from_host(watcher, host, &heard, now);
    }
    if (watcher->options.local)
        look_locally(watcher, local, local_count, now);
    for (Host *host = watcher->hosts; host < hosts_end; host++)
        if (resolve(watcher, host, now))
            look_at_host(watcher, host, now);
}

/* The place with that id or, for an id of 0, the first that is ready. */
static Place *find_place(ClientWatcher *watcher, uint64_t id)
{
    for (size_t list = 0; list <= watcher->options.host_count; list++) {
        Places *places = list ? &watcher->hosts[list - 1].places : &watcher->local;
        for (size_t i = 0; i < places->count; i++)
            if (id ? places->items[i].sighting.id == id : places->items[i].state == PLACE_READY)
                return &places->items[i];
    }
    return NULL;
}

bool client_watcher_take(ClientWatcher *watcher, Sighting *sighting)
{
    Place *place = find_place(watcher, 0);
    if (!place)
        return false;
    place->state = PLACE_TAKEN;
    *sighting = place->sighting;
    return true;
}

void client_watcher_report_captured(ClientWatcher *watcher, uint64_t id, uint64_t retired_pid,
                                    int64_t now)
{
    Place *place = find_place(watcher, id);
    place->state = PLACE_RESTING;
    place->failures = 0;
    place->announced_until = 0; /* the name was that of the process that has been captured */
    place->sighting.retired_pid = retired_pid;
    place->until = place->socket.inode ? NEVER : now;
}

void client_watcher_report_refused(ClientWatcher *watcher, uint64_t id, const Error *why,
                                   int64_t now)
{
    Place *place = find_place(watcher, id);
    bool is_spent = why->code == ERROR_CONNECTION_SPENT;
    back_off(place,
             is_spent || why->code == ERROR_NOTHING_LISTENING ? LONGEST_PAUSE_IF_TRACY
                                                              : LONGEST_PAUSE,
             now);
    if (place->socket.inode && (is_spent || why->code == ERROR_UNKNOWN_PROTOCOL))
        place->until = NEVER;
    /* A remote port is tried again right after each capture, when its process may be leaving. */
    if (place->socket.inode || place->failures > 1 || why->code == ERROR_UNKNOWN_PROTOCOL)
        text_copy(watcher->problem, sizeof watcher->problem, why->message);
}

const char *client_watcher_problem(const ClientWatcher *watcher)
{
    return watcher->problem;
}
