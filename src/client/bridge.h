/* MCP on stdio, passed on to the shared server. The main thread reads and sends the messages in
 * order, and each answer is copied back by a thread of its own. One bridge to a process. */
#ifndef CLIENT_BRIDGE_H
#define CLIENT_BRIDGE_H

#include "service/settings.h"

/* Runs until stdin ends. The server is looked up for each message, so it may restart. */
bool bridge_run(const Settings *settings, Error *error);

#endif
