/* What the tools that list zones have in common. For the call's thread. */
#ifndef TOOLS_ZONES_ZONE_ARGS_H
#define TOOLS_ZONES_ZONE_ARGS_H

#include "tools/call.h"

/* clang-format off */
#define ARG_GPU {"gpu", ARG_BOOLEAN, .help = "GPU zones instead, by their times on the GPU"}
#define ARG_FULL_NAMES \
    {"full_names", ARG_BOOLEAN, "Do not shorten kernels' names", .brief = BRIEF_NAME_ONLY}
#define ARG_ZONE_NAME \
    {"name", ARG_STRING, .help = "Only zones with this name or, if none has it, containing it"}
/* clang-format on */

static inline TableKind call_track_kind(const Call *call)
{
    return arg_boolean(call, "gpu") ? TABLE_GPU_ZONES : TABLE_ZONES;
}

static inline bool call_shortens_names(const Call *call)
{
    return arg_boolean(call, "gpu") && !arg_boolean(call, "full_names");
}

/* A note for a reply that has no rows. */
static inline const char *why_no_zones(const Trace *trace, TableKind kind)
{
    if (trace_count(trace, kind))
        return "no zone passes these filters";
    if (kind == TABLE_GPU_ZONES)
        return "this capture has no GPU zones";
    if (trace_count(trace, TABLE_GPU_ZONES))
        return "this capture has only GPU zones: try gpu=true";
    return trace_count(trace, TABLE_SAMPLES)
               ? "this capture has no zones, but it has samples: try call_tree"
               : "this capture has no zones";
}

#endif
