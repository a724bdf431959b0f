/* The HTTP listener, on libmicrohttpd with a thread for each connection, so that a long call
 * delays nobody else. It feeds requests to the routes. Start and stop it from one thread. */
#ifndef SERVER_LISTENER_H
#define SERVER_LISTENER_H

#include "server/http/exchange.h"

typedef struct Http Http;

/* Binds the address, or another port of it if that one is taken, and updates it. -1 on failure. */
int http_listen(Address *address, Error *error);

/* Takes over the listener, even on failure, when it returns NULL. */
Http *http_start(Server *server, int listener, Error *error);
/* Drops clients that have been idle, or sending or reading one request, for too long. */
void http_drop_slow_clients(Http *http, int64_t now);
/* Gives responses under way a moment to leave, then waits for every connection's thread. */
void http_stop(Http *http);

#endif
