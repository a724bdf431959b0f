/* The scope of an analysis, from a call's trace and filter arguments. */
#ifndef TOOLS_CALL_SCOPE_H
#define TOOLS_CALL_SCOPE_H

#include "analysis/scope.h"
#include "tools/call.h"

static inline bool call_scope(Call *call, const Trace *trace, Scope *scope)
{
    *scope = (Scope){trace, NO_FILTER, call->budget, call->progress, call->error};
    return call_filter(call, trace, &scope->filter);
}

#endif
