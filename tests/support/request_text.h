/* Takes a request through the routes without a socket, for tests and the fuzzer. */
#ifndef SUPPORT_REQUEST_TEXT_H
#define SUPPORT_REQUEST_TEXT_H

#include "server/http/exchange.h"

/* The request is "METHOD PATH", headers, an empty line and the body, with lines ending in \n. It
 * comes from the server's owner. Appends the response's body, a stream's too; returns its status,
 * or 0 when out of memory. */
unsigned answer_request_text(Server *server, const char *text, size_t size, Buffer *body);

#endif
