/* Finding the server of a state folder, and asking whether it answers. No locking. */
#ifndef SERVER_SUPERVISE_PING_H
#define SERVER_SUPERVISE_PING_H

#include "base/address.h"
#include "base/error.h"

enum { PING_TIMEOUT_S = 3 };

typedef struct {
    Address address;
    pid_t pid;
} LocalServer;

/* Whether /healthz answers 200 within PING_TIMEOUT_S. */
typedef bool Ping(const LocalServer *server, Error *error);

/* The Ping that the server itself uses: it reads only the HTTP status. It does without libcurl,
 * whose libraries would double the memory of an idle server. */
bool ping_for_status(const LocalServer *server, Error *error);

/* The values are the exit statuses of `tracyd status`. */
typedef enum { SERVER_HEALTHY = 0, SERVER_HUNG = 1, SERVER_NOT_RUNNING = 3 } ServerState;

/* Pings the server that the folder's pid file names. Unless that is healthy, the error says why and
 * gives its pid. */
ServerState ping_recorded_server(const char *state_dir, Ping *ping, LocalServer *server,
                                 Error *error);

#endif
