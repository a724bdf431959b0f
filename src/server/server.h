/* The life of the server process: start-up, watching itself, and a clean stop. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "service/settings.h"

/* Serves until a signal or the shutdown_server tool stops it. Returns at once, saying so on stdout,
 * if a healthy server has the state folder. Call it on the main thread before any other exists. */
bool server_run(const Settings *settings, Error *error);

#endif
