/* The list of tools as clients see it, the same over plain HTTP and MCP. Thread-safe. */
#ifndef SERVER_DESCRIBE_H
#define SERVER_DESCRIBE_H

#include "base/json.h"

/* Adds the member "tools" to the open object. */
void tools_describe(Json *json);

#endif
