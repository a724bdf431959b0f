/* Picking frame sets, pools, locks and plots by name, and naming threads in replies. */
#ifndef TOOLS_THINGS_H
#define TOOLS_THINGS_H

#include "tools/call.h"

typedef const char *ThingName(const Trace *trace, size_t index);

/* Sets `*picked` to a mask of the `count` things that the argument means (see name_match.h), or to
 * NULL if it was not given. `noun` is for the error, which has near matches. */
bool call_pick(Call *call, const char *argument, const char *noun, size_t count, ThingName *name_of,
               const bool **picked);

/* Writes two values of a row: a thread's tid and its name. Both are null if it is ABSENT. */
void json_thread_cells(Json *json, const Trace *trace, int64_t thread);

#endif
