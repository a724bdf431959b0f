/* Opens the group that a call asks for, holding every path to the access rules. Both functions
 * return a reference, or NULL. */
#ifndef TOOLS_INSTANCES_GROUP_PLAN_H
#define TOOLS_INSTANCES_GROUP_PLAN_H

#include "group/group.h"
#include "tools/call.h"

/* From the arguments instance_ids, paths, align_on and offsets_ns. */
Instance *call_open_group(Call *call, Claim *claim);

/* The instance for the manifest at `path`, starting a load unless `*reused`. */
Instance *call_open_manifest(Call *call, const char *path, Claim *claim, bool *reused);

/* The path itself or, for a recording that the quota has deleted, that of its saved file, which is
 * then put in `copy`. */
const char *call_follow_stored(const Call *call, const char *path, Copy *copy);

#endif
