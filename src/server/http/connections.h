/* The open HTTP connections, kept so that slow and idle ones can be dropped: they may neither stay
 * for ever nor crowd out newcomers. Thread-safe. */
#ifndef SERVER_HTTP_CONNECTIONS_H
#define SERVER_HTTP_CONNECTIONS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct Connection {
    int socket;
    /* When we began to wait for the client, by clock_now; INT64_MAX while we work for it. */
    _Atomic int64_t waiting_since;
    /* These two belong to the connection's thread. */
    bool owner_checked, from_owner;
    /* The list's lock guards these. */
    bool dropped;
    LIST_ENTRY(Connection) link;
} Connection;

typedef struct {
    pthread_mutex_t lock;
    LIST_HEAD(, Connection) list;
    unsigned count, limit; /* of those not dropped */
} Connections;

void connections_init(Connections *connections, unsigned limit);
/* Over the limit, drops the one that has kept us waiting longest. NULL when out of memory. */
Connection *connections_add(Connections *connections, int socket);
/* Frees it. Call this before its socket is closed. */
void connections_remove(Connections *connections, Connection *connection);
/* Drops all that have kept us waiting since before `time`. */
void connections_drop_older(Connections *connections, int64_t time);

void connection_set_working(Connection *connection, bool working);
/* Whether the client is our own user or root. Looked up once. */
bool connection_from_owner(Connection *connection);

#endif
