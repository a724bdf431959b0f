/* The source lines at which samples were taken. Time in libraries and in the kernel is charged to
 * the user's line that called them or, if the stack has none, to the library's whole function.
 * Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_CODE_HOT_LINES_H
#define ANALYSIS_CODE_HOT_LINES_H

#include "analysis/code/samples.h"

enum { MOST_INLINE_SITES = 3 };

typedef struct {
    uint32_t frame; /* in CodeIndex.frames */
    int64_t samples;
} InlineSite;

typedef struct {
    uint32_t frame;         /* in CodeIndex.frames: the line at its hottest address */
    uint32_t id;            /* see HotLines.by_callstack */
    int64_t samples;        /* at the line itself */
    int64_t callee_samples; /* in what it calls, where that has no row of its own */
    const char *callee;     /* the heaviest of those; NULL without any */
    int64_t unsure_samples; /* of those, where the line may not be the one that made the call */
    const char *usual_zone; /* see hot_lines_add_zones */
    /* Where its function was inlined, heaviest first. */
    InlineSite sites[MOST_INLINE_SITES];
    size_t site_count; /* may be more than `sites` holds */
} HotLine;

static inline int64_t hot_line_total(const HotLine *line)
{
    return line->samples + line->callee_samples;
}

#define LOST_CALLER_REMEDY "Build with -fno-omit-frame-pointer to see which line calls a library."

typedef struct {
    int64_t own;
    int64_t in_callees; /* in the kernel, which was entered here */
    int64_t returning;  /* in the callees of the instruction before */
} AddressSamples;

typedef struct {
    CodeIndex code;
    SampleCounts counts;
    VEC(HotLine) lines;          /* hottest first */
    int64_t total;               /* of the lines */
    AddressSamples *by_location; /* the same samples, by the address in the line's function */
    uint32_t *by_callstack; /* the id of the line that it counts for, from 1 to `last_id`; else 0 */
    size_t last_id;
} HotLines;

/* With `function` (see name_match.h), only the lines of those functions and of what was inlined
 * into them. `lines` must not move afterwards. */
bool hot_lines_find(const Scope *scope, const SampleQuestion *question, const char *function,
                    HotLines *lines);

/* Sets `usual_zone` for up to `count` lines from `first` on: the zone in which most of a line's
 * samples were taken, if there is one. */
bool hot_lines_add_zones(HotLines *lines, size_t first, size_t count);

#endif
