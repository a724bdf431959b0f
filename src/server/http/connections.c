#include "server/http/connections.h"

#include "base/clock.h"
#include "base/peer_owner.h"

#include <stdlib.h>
#include <unistd.h>

void connections_init(Connections *connections, unsigned limit)
{
    *connections = (Connections){.lock = PTHREAD_MUTEX_INITIALIZER, .limit = limit};
}

/* The connection's own thread then sees the end of input, and closes it. */
static void drop(Connections *connections, Connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    connection->dropped = true;
    connections->count--;
}

static void drop_oldest(Connections *connections)
{
    Connection *connection, *oldest = NULL;
    int64_t since = INT64_MAX;
    LIST_FOREACH (connection, &connections->list, link) {
        int64_t waiting_since = connection->waiting_since;
        if (!connection->dropped && waiting_since < since) {
            oldest = connection;
            since = waiting_since;
        }
    }
    if (oldest)
        drop(connections, oldest);
}

Connection *connections_add(Connections *connections, int socket)
{
    Connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (Connection){socket, clock_now()};
    pthread_mutex_lock(&connections->lock);
    if (connections->count >= connections->limit)
        drop_oldest(connections);
    LIST_INSERT_HEAD(&connections->list, connection, link);
    connections->count++;
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connections_remove(Connections *connections, Connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    LIST_REMOVE(connection, link);
    connections->count -= !connection->dropped;
    pthread_mutex_unlock(&connections->lock);
    free(connection);
}

void connections_drop_older(Connections *connections, int64_t time)
{
    Connection *connection;
    pthread_mutex_lock(&connections->lock);
    LIST_FOREACH (connection, &connections->list, link)
        if (!connection->dropped && connection->waiting_since < time)
            drop(connections, connection);
    pthread_mutex_unlock(&connections->lock);
}

void connection_set_working(Connection *connection, bool working)
{
    connection->waiting_since = working ? INT64_MAX : clock_now();
}

bool connection_from_owner(Connection *connection)
{
    if (!connection->owner_checked)
        connection->from_owner = socket_peer_is_us(connection->socket);
    connection->owner_checked = true;
    return connection->from_owner;
}
