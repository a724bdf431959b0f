/* The waits that hold work up, as against those of a thread that idles for want of it, each with
 * what the threads it waited for did meanwhile. docs/waits.md gives the rules. Read-only; results
 * live in the scope's budget. */
#ifndef ANALYSIS_WAITS_STALLS_H
#define ANALYSIS_WAITS_STALLS_H

#include "analysis/waits/path.h"
#include "analysis/waits/report.h"

typedef enum {
    STALL_ON_LOCK,
    STALL_ON_THREAD, /* for another thread's result */
    STALL_ON_SYSTEM, /* for a timer, a device or another program */
    STALL_KIND_COUNT
} StallKind;

/* What takes up much of the critical paths of a stall's waits. */
typedef struct {
    PathStep step;
    double share;          /* from 0, where there is no such cause, to 1 */
    bool has_many_threads; /* others did the same as the step's */
} StallCause;

typedef struct {
    StallKind kind;
    const WaitRow *row;
    WaitSummary summary;  /* its total_ns is the cost */
    size_t count;         /* of the waits that were examined */
    const Wait *typical;  /* half of the time is in longer ones */
    StallCause causes[2]; /* the greatest first; none for a stall on the system */
} Stall;

typedef VEC(Stall) Stalls;

/* A thread that sets the pace of its process: the one that marks frames, else its first. */
typedef struct {
    bool is_driver;
    const Table *frames; /* of the set that it marks, or NULL */
    size_t frame_set;
} ThreadRole;

/* Finds up to `most_of_a_kind` of each kind that cost at least `least_ns`, most costly first.
 * `roles` is by thread. */
bool stalls_find(const Scope *scope, const WaitReport *report, const ThreadRole *roles,
                 int64_t least_ns, size_t most_of_a_kind, Stalls *stalls);

#endif
