/* Puts the clocks of several processes on one timeline, which is the first one's. Pure functions.
 */
#ifndef ANALYSIS_ALIGN_H
#define ANALYSIS_ALIGN_H

#include "store/trace.h"

typedef enum {
    ALIGN_NONE,      /* nothing ties it to the others, and it starts at 0 */
    ALIGN_REFERENCE, /* its clock is the timeline */
    ALIGN_TICKS,
    ALIGN_WALL_CLOCK,
    ALIGN_MARKER,
    ALIGN_GIVEN
} AlignMethod;

typedef struct {
    AlignMethod method;
    int64_t offset;
    size_t reference;       /* the member that it was aligned to */
    int64_t error_ns;       /* a bound over its whole life, against that member; may be ABSENT */
    int64_t group_error_ns; /* likewise against the timeline, by way of that member */
} Alignment;

typedef struct {
    const Trace *trace;   /* NULL for one that is missing; else its first process counts */
    int64_t marker_ts;    /* may be ABSENT */
    int64_t given_offset; /* likewise */
    Alignment result;
} AlignMember;

/* For each member the first of these that it has: a given offset, a marker, a timer shared with an
 * earlier member, the wall clock. Returns false when out of memory. */
bool align_members(AlignMember *members, size_t count, Budget *budget);

const char *align_method_name(AlignMethod method);

#endif
