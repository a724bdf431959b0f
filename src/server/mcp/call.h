/* MCP's tools/call, with progress as server-sent events and with cancellation. Thread-safe. */
#ifndef SERVER_MCP_CALL_H
#define SERVER_MCP_CALL_H

#include "server/http/exchange.h"
#include "server/mcp/rpc.h"

/* Writes the response. Or, if it `may_stream` and the client wants progress, makes the exchange's
 * response a stream that ends with it. */
void mcp_call_tool(Exchange *exchange, const Rpc *rpc, bool may_stream);

/* Takes a notifications/cancelled, and stops the call of the same session that it names. */
void mcp_cancel_call(Exchange *exchange, const Rpc *notification);
/* Writes the result of a tool that has failed. */
void mcp_write_tool_failure(const Rpc *rpc, const Error *error);

#endif
