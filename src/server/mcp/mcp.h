/* MCP over Streamable HTTP, in both eras on one route: with a handshake (up to 2025-11-25) and
 * stateless (2026-07-28). Each request picks its own. This checks the envelope. Thread-safe. */
#ifndef SERVER_MCP_MCP_H
#define SERVER_MCP_MCP_H

#include "server/http/exchange.h"

void mcp_answer(Exchange *exchange);

#endif
