/* Frame times: percentiles, hitches, and a thinned series for plotting. Read-only on the trace;
 * results live in the scope's budget. */
#ifndef ANALYSIS_FRAMES_FRAMES_H
#define ANALYSIS_FRAMES_FRAMES_H

#include "analysis/scope.h"

typedef struct {
    uint64_t row;
    int64_t ts, dur;
} Frame;

typedef VEC(Frame) Frames;

typedef struct {
    size_t set;
    Frames frames;                     /* the whole frames, in order */
    int64_t startup_marks, unfinished; /* how many of each were left out */
    /* The rest is 0 without frames. Percentiles are exact, by nearest rank. */
    int64_t total_ns, min_ns, p25_ns, p50_ns, p75_ns, p90_ns, p99_ns, max_ns;
    int64_t hitch_ns; /* a longer frame is a hitch */
} FrameStats;

/* How many frames are neither start-up marks nor unfinished. */
int64_t frames_count_whole(const Trace *trace, const FrameSet *set);

/* Of the frames that begin in the scope's range. */
bool frames_measure(const Scope *scope, size_t set, FrameStats *stats);
/* All the frames, longest first. */
bool frames_by_duration(const Scope *scope, const FrameStats *stats, Frames *sorted);
/* Cuts the frames into at most `count` equal runs, and keeps the longest of each. */
bool frames_thin(const Scope *scope, const FrameStats *stats, size_t count, Frames *thinned);

int64_t frames_longer_than(const FrameStats *stats, int64_t ns);
/* There must be a frame. */
Frame frames_worst(const FrameStats *stats);

#endif
