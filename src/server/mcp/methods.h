/* The MCP methods that answer at once: the opening, the lists, the guide and the prompts.
 * Thread-safe. */
#ifndef SERVER_MCP_METHODS_H
#define SERVER_MCP_METHODS_H

#include "server/http/exchange.h"
#include "server/mcp/rpc.h"

/* Writes the response to a checked request, also if its method is unknown. */
void mcp_run_method(Exchange *exchange, const Rpc *rpc);

#endif
