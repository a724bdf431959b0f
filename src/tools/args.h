/* Checking a call's arguments against a tool's declaration. The readers of the checked arguments
 * are declared in call.h. No locking. */
#ifndef TOOLS_ARGS_H
#define TOOLS_ARGS_H

#include "tools/tool.h"

/* NULL if the tool has no such argument. */
const Arg *args_find(const Tool *tool, const char *name);

const char *args_type_name(ArgType type); /* as in JSON Schema */

/* Returns a new object with the declared types and the defaults, for cJSON_Delete; or NULL.
 * Numbers and booleans may come in quotes, and null stands for "not given". */
cJSON *args_check(const Tool *tool, const cJSON *given, Error *error);

#endif
