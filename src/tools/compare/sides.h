/* The two sides of a comparison, from a call's arguments: what each covers, and which of its
 * processes make one run. Everything lives as long as the call. */
#ifndef TOOLS_COMPARE_SIDES_H
#define TOOLS_COMPARE_SIDES_H

#include "analysis/scope.h"
#include "tools/call.h"

/* clang-format off */
#define ARGS_BASE \
    {"base_instance_id", ARG_STRING, .help = "The earlier run or runs; by default the same instance"}, \
    {"base_process_id", ARG_INTEGER, .help = "Like process_id, for the base"}, \
    {"base_from_ns", ARG_INTEGER, .help = "Like from_ns, for the base"}, \
    {"base_to_ns", ARG_INTEGER, .help = "Like to_ns, for the base"}, \
    {"members", ARG_STRING, "Whether a group's members are separate runs, or one run together. " \
     "auto: runs, if of one program and not all at once", .fallback = "auto", .choices = "auto|runs|together"}
/* clang-format on */

typedef struct {
    Scope scope;
    const size_t *run_of_process; /* as in SummaryOptions */
} ComparedSide;

bool call_new_side(Call *call, ComparedSide *side);
/* Fails if the arguments name no base. */
bool call_base_side(Call *call, ComparedSide *side);

#endif
