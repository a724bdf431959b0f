/* Why a frame took as long as it did. Compares the self time of each site on each thread between
 * the frame's marks with that in typical frames, and tells how long the thread at fault waited.
 * Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_FRAMES_CAUSE_H
#define ANALYSIS_FRAMES_CAUSE_H

#include "analysis/frames/frames.h"
#include "analysis/waits/locks.h"
#include "analysis/waits/report.h"

enum { MAX_TYPICAL_FRAMES = 15 };

typedef struct {
    size_t thread, site;
    int64_t count, typical_count; /* of the zones that begin in the frame */
    int64_t self_ns, typical_self_ns;
    uint64_t longest_row; /* the zone with the most self time in the frame */
    int64_t longest_ns;
    bool in_step;    /* the thread marks the frames, or works frame by frame */
    bool is_suspect; /* in step, and accounts for a fair part of the frame's excess */
} FrameZone;

typedef enum {
    CAUSE_NONE,    /* the frame is no longer than the median */
    CAUSE_ZONE,    /* the first of `zones` */
    CAUSE_SPREAD,  /* many zones, of which the first has most */
    CAUSE_NO_ZONE, /* time that no zone covers */
} CauseKind;

typedef struct {
    CauseKind kind;
    bool skips_threads; /* the scope leaves out some of the process's, so the cause may be there */
    size_t typical_frames; /* how many the typical figures are the median of */
    Frame typical[MAX_TYPICAL_FRAMES];
    int64_t excess_ns;    /* over the median frame */
    VEC(FrameZone) zones; /* suspects first, then by excess */
    LockReport locks;     /* of what begins in the frame */
    int64_t thread;       /* the likeliest to have held the frame up, or ABSENT */
    int64_t off_cpu_ns;   /* of that thread; ABSENT where no context switches tell */
    WaitSplit split;      /* of that thread */
} FrameCause;

static inline int64_t frame_zone_excess(const FrameZone *zone)
{
    return zone->self_ns - zone->typical_self_ns;
}

/* The median of one value for each typical frame. It is 0 if there are none, and never less. */
int64_t typical_value(const int64_t *values, size_t count);

/* The scope narrowed to one frame and its process. */
bool frame_scope(const Scope *scope, size_t set, Frame frame, Scope *narrowed);

/* Typical frames come from `stats`. The scope's range does not count. */
bool frame_find_cause(const Scope *scope, const FrameStats *stats, Frame frame, FrameCause *cause);

#endif
