/* Which function a call instruction calls, read from the machine code in a capture. A callee with
 * no frame pointer, as in libc, hides its direct caller from the unwinder, and this finds that
 * caller again. CallTargets belong to one call, and live in the budget of their scope. */
#ifndef ANALYSIS_CODE_CALL_TARGETS_H
#define ANALYSIS_CODE_CALL_TARGETS_H

#include "analysis/scope.h"
#include "base/map.h"

typedef struct {
    StringId blob;
    const uint8_t *code; /* NULL until it is needed */
    size_t size;
    uint32_t location; /* 1 + any location in it; 0 if there is none */
    uint32_t line;     /* at which it begins; 0 if that is not known */
} CalledFunction;

typedef struct {
    const Scope *scope;
    VEC(CalledFunction) functions; /* those whose code the capture holds */
    Map *by_address;               /* for each process: to 1 + a function */
} CallTargets;

/* All fail only for want of memory. */
bool call_targets_open(const Scope *scope, CallTargets *targets);
/* Sets `*target` to what the call that returns to a location calls. NULL for an indirect call, and
 * where the capture lacks either function. */
bool call_target(CallTargets *targets, uint32_t location, const CalledFunction **target);

/* An instruction that calls. */
typedef struct {
    uint64_t address;
    uint64_t target; /* 0 unless the capture has the code of what it calls */
} CallSite;

typedef VEC(CallSite) CallSites;

/* Replaces `sites` with what look like calls in the function that holds a location: direct ones,
 * and on x86 those through a table of imports. Some may be bytes within other instructions. */
bool call_sites_find(CallTargets *targets, uint32_t location, CallSites *sites);

#endif
