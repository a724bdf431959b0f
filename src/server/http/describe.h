/* Tools and errors as clients see them, over plain HTTP and MCP. Thread-safe. */
#ifndef SERVER_HTTP_DESCRIBE_H
#define SERVER_HTTP_DESCRIBE_H

#include "tools/tool.h"

/* Adds the member "tools" to the open object. MCP gets the brief list: see Brief in tool.h. */
void tools_describe(Json *json, bool is_brief);
bool tool_only_reads(const Tool *tool);

/* Writes {"error": {...}}. */
void write_error_body(Json *json, const Error *error);

#endif
