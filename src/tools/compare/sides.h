/* The two sides of a comparison, from a call's arguments: what each covers, and which of its
 * processes make one run. Everything lives as long as the call. */
#ifndef TOOLS_COMPARE_SIDES_H
#define TOOLS_COMPARE_SIDES_H

#include "analysis/scope.h"
#include "tools/call.h"

/* `detail` is the Brief of all but the first. */
/* clang-format off */
#define ARGS_BASE(detail) \
    {"base_instance_id", ARG_STRING, .help = "The earlier run or runs"}, \
    {"base_process_id", ARG_INTEGER, "Like process_id, for the base", .brief = (detail)}, \
    {"base_from_ns", ARG_INTEGER, "Like from_ns, for the base", .brief = (detail)}, \
    {"base_to_ns", ARG_INTEGER, "Like to_ns, for the base", .brief = (detail)}, \
    {"members", ARG_STRING, "Whether a group's members are separate runs, or one run together. " \
     "auto: runs, if they are of one program and did not all run at once", .fallback = "auto", \
     .choices = "auto|runs|together", .brief = (detail)}
/* clang-format on */

typedef struct {
    Scope scope;
    const size_t *run_of_process; /* as in SummaryOptions */
} ComparedSide;

bool call_new_side(Call *call, ComparedSide *side);
/* The base shares the filters of the new side, but for its range and a process of its own. */
bool call_base_scope(Call *call, const Trace *trace, Scope *scope);
bool call_has_base(const Call *call);
/* Fails if the arguments name no base. */
bool call_base_side(Call *call, ComparedSide *side);

#endif
