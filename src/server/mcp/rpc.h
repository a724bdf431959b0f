/* One MCP message being answered, and the JSON-RPC frame around its result or error. An Rpc
 * borrows from its exchange and from the parsed request. */
#ifndef SERVER_MCP_RPC_H
#define SERVER_MCP_RPC_H

#include "base/json.h"

#include <cJSON.h>

#define META_PREFIX "io.modelcontextprotocol/"

typedef enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_RESOURCE_NOT_FOUND = -32002,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022
} RpcCode;

typedef struct {
    const char *id; /* as JSON; NULL for a notification */
    const char *method;
    const cJSON *params; /* may be NULL */
    bool modern;         /* the stateless protocol of 2026-07-28, as against the handshake's */
    Json *out;
} Rpc;

/* A request id or a progress token as JSON, in the budget. NULL unless it is a string or an exact
 * integer. */
const char *rpc_identifier(Budget *budget, const cJSON *value);

/* Opens a message, for its caller to fill and close. */
void rpc_begin_message(Json *out);
/* The result's members go between these two. */
void rpc_begin_result(const Rpc *rpc);
void rpc_end_result(const Rpc *rpc);
/* `data` is JSON, or NULL. */
void rpc_write_error(const Rpc *rpc, RpcCode code, const char *message, const char *data);

void rpc_write_server_info(Json *out, const char *key);

#endif
