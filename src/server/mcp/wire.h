/* What both ends of MCP over HTTP must agree on: versions, sessions, and the headers that mirror a
 * request's body. Thread-safe. */
#ifndef SERVER_MCP_WIRE_H
#define SERVER_MCP_WIRE_H

#include "base/json.h"

#include <cJSON.h>

#define MCP_MODERN_VERSION "2026-07-28"
/* The only one with batches, and what a request without a version header speaks. */
#define MCP_BATCH_VERSION "2025-03-26"

bool mcp_is_legacy_version(const char *version);
void mcp_write_versions(Json *json, const char *key);
/* The version that an `initialize` with these params settles on. */
const char *mcp_negotiate(const cJSON *params);
/* The version that a modern request names in its params, or NULL. */
const char *mcp_meta_version(const cJSON *params);

/* The member of a method's params that the Mcp-Name header repeats, or NULL. */
const char *mcp_name_member(const char *method);
/* Appends a value for that header: as it is if that is safe, else as =?base64?...?=. */
void mcp_encode_name(Buffer *out, const char *name);
/* Whether the header's value, in either form, is this name. */
bool mcp_name_matches(Budget *budget, const char *header, const char *name);

/* The server keeps no sessions. An id only tells whose request a cancellation means, so any is
 * accepted, and it outlives a restart. */
typedef struct {
    char text[33];
} SessionId;

SessionId mcp_new_session(void);

#endif
