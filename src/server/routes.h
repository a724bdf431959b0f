/* The table of HTTP routes, and the plain ones' handlers. Thread-safe. */
#ifndef SERVER_ROUTES_H
#define SERVER_ROUTES_H

#include "server/http/exchange.h"

/* Decides from the headers alone whether the body is worth reading. If not, sets the response. */
bool routes_admit(Exchange *exchange);
/* Sets the response of a request that was admitted and has arrived whole. It may take long. */
void routes_answer(Exchange *exchange);

#endif
