/* Tools and errors as clients see them, the same over plain HTTP and MCP. Thread-safe. */
#ifndef SERVER_HTTP_DESCRIBE_H
#define SERVER_HTTP_DESCRIBE_H

#include "tools/tool.h"

/* Adds the member "tools" to the open object. */
void tools_describe(Json *json);
bool tool_only_reads(const Tool *tool);

/* Writes {"error": {...}}. */
void write_error_body(Json *json, const Error *error);

#endif
