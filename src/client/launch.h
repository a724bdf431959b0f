/* Finds the shared server, starting it if need be. For one thread at a time. */
#ifndef CLIENT_LAUNCH_H
#define CLIENT_LAUNCH_H

#include "client/client.h"

/* A new server is `program serve` with these settings, detached so that it outlives the caller. */
bool launch_server_if_needed(Client *client, const char *program, const Settings *settings,
                             Error *error);

#endif
