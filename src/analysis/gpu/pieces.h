/* Reads the GPU zones of one or more queues in order of their start on the GPU.
 *
 * With a calibrated clock, a zone that reaches into the range is cut to it. Without one, the GPU's
 * times cannot be set against the capture's, so a zone counts whole if it was launched in the
 * range. A reader is for one caller, and its memory is the scope's budget's. */
#ifndef ANALYSIS_GPU_PIECES_H
#define ANALYSIS_GPU_PIECES_H

#include "analysis/gpu/source.h"

typedef struct {
    const Track *queue;
    uint64_t row;
    int64_t ts, end;
    size_t site; /* as in track_read */
    bool is_cut; /* it began before the range */
    /* The call that launched it. Each may be ABSENT. */
    int64_t thread, launch_ts, launch_end;
} GpuPiece;

typedef struct {
    const Scope *scope;
    TimeRange range;
    VEC(struct QueueCursor) cursors; /* a heap, with the earliest piece first */
    int64_t untimed;                 /* zones for which the GPU gave no times */
} PieceReader;

bool pieces_open(const Scope *scope, const Track *queues, size_t count, TimeRange range,
                 PieceReader *reader);
/* Returns false after the last. */
bool pieces_next(PieceReader *reader, GpuPiece *piece);
void pieces_close(PieceReader *reader);

#endif
