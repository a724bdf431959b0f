/* Opens the group that a call asks for, holding every path to the access rules. Both functions
 * return a reference, or NULL. `alias` may be NULL. */
#ifndef TOOLS_INSTANCES_GROUP_PLAN_H
#define TOOLS_INSTANCES_GROUP_PLAN_H

#include "group/group.h"
#include "tools/call.h"

/* From the arguments instance_ids, paths, align_on and offsets_ns. */
Instance *call_open_group(Call *call, const char *alias);

/* The instance for the manifest at `path`, starting a load unless `*reused`. */
Instance *call_open_manifest(Call *call, const char *path, const char *alias, bool *reused);

#endif
