#include "discover/discovery.h"

#include "base/clock.h"
#include "base/text.h"
#include "discover/local_process.h"

#include <poll.h>
#include <unistd.h>

enum { MAX_ANNOUNCERS = 4096 };

static bool note_announcement(Discovery *discovery, Budget *budget, const Announcement *heard)
{
    Discovered entry = {*heard, true, address_is_local(heard->address), true};
    for (size_t i = 0; i < discovery->found.count; i++) {
        Discovered *known = &discovery->found.items[i];
        if (known->client.port == heard->port &&
            strcmp(known->client.address, heard->address) == 0) {
            *known =
                heard->active_s >= 0 ? entry : discovery->found.items[--discovery->found.count];
            return true;
        }
    }
    if (discovery->found.count < MAX_ANNOUNCERS)
        return heard->active_s < 0 || vec_push(budget, &discovery->found, entry);
    text_copy(discovery->problem, sizeof discovery->problem,
              "too many programs announce themselves; some are left out");
    return true;
}

static bool hear_announcements(Discovery *discovery, int64_t wait_ns, Budget *budget,
                               Progress *progress, Error *error)
{
    int fd = announcements_listen(error);
    if (fd < 0) {
        text_copy(discovery->problem, sizeof discovery->problem, error->message);
        return true;
    }
    bool done = true;
    for (int64_t start = clock_now(), waited = 0; done && waited < wait_ns;
         waited = clock_now() - start) {
        poll(&(struct pollfd){fd, POLLIN}, 1, 20);
        Announcement heard;
        if (announcements_receive(fd, &heard) && !note_announcement(discovery, budget, &heard))
            done = fail_memory(error, budget);
        done = done && progress_report(progress, (uint64_t)waited, (uint64_t)wait_ns, error);
    }
    close(fd);
    return done;
}

static Discovered *find_local_announcer(Discovery *discovery, uint16_t port)
{
    for (size_t i = 0; i < discovery->found.count; i++) {
        Discovered *entry = &discovery->found.items[i];
        if (entry->announced && entry->is_local && entry->client.port == port)
            return entry;
    }
    return NULL;
}

static bool note_listener(Discovery *discovery, Budget *budget, const LocalSocket *socket,
                          Discovered *entry, const LocalSockets *connections)
{
    Listener listener = listener_identify(socket);
    if (!entry) {
        if (!vec_push(budget, &discovery->found,
                      (Discovered){.is_local = true, .is_tracy = listener.is_tracy}))
            return false;
        entry = vec_last(&discovery->found);
        text_copy(entry->client.program, sizeof entry->client.program, listener.program);
    }
    /* A client that listens on loopback alone may still announce itself from another address. */
    text_copy(entry->client.address, sizeof entry->client.address,
              socket->address[0] ? socket->address : "127.0.0.1");
    entry->client.port = socket->port;
    if (!entry->client.pid)
        entry->client.pid = (uint64_t)listener.pid;
    for (size_t i = 0; i < connections->count; i++)
        entry->has_connection |= connections->items[i].port == socket->port;
    return true;
}

static int compare_discovered(const void *left, const void *right)
{
    const Discovered *a = left, *b = right;
    if (a->is_local != b->is_local)
        return b->is_local - a->is_local;
    int order = a->is_local ? 0 : strcmp(a->client.address, b->client.address);
    return order ? order : a->client.port - b->client.port;
}

bool discover(PortRange ports, int64_t wait_ns, Budget *budget, Progress *progress,
              Discovery *discovery, Error *error)
{
    LocalSockets listening = {0}, connections = {0};
    bool done = (!wait_ns || hear_announcements(discovery, wait_ns, budget, progress, error)) &&
                local_sockets_list(SOCKETS_LISTENING, budget, &listening, error) &&
                local_sockets_list(SOCKETS_ESTABLISHED, budget, &connections, error);
    for (size_t i = 0; done && i < listening.count; i++) {
        const LocalSocket *socket = &listening.items[i];
        Discovered *announcer = find_local_announcer(discovery, socket->port);
        if (announcer || port_in_range(ports, socket->port))
            done = note_listener(discovery, budget, socket, announcer, &connections) ||
                   fail_memory(error, budget);
    }
    vec_free(&listening);
    vec_free(&connections);
    vec_sort(&discovery->found, compare_discovered);
    return done;
}
