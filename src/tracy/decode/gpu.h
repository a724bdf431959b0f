/* GPU contexts and zones. A zone's begin and end each name a GPU query, whose time comes later. The
 * rules of core.h apply. */
#ifndef TRACY_DECODE_GPU_H
#define TRACY_DECODE_GPU_H

#include "tracy/decode/names.h"
#include "tracy/decode/stacks.h"

enum { GPU_CONTEXT_IDS = 256 };

typedef struct {
    int64_t ticks, ts; /* one moment on both clocks */
    double rate;       /* corrects the context's period; 0 while the moment is not known */
    int64_t last_ticks;
    uint64_t wraps;
    uint32_t last_sender; /* of a begin */
} GpuClock;

typedef VEC(uint64_t) RowStack;

typedef struct {
    Core *core;
    Names *names;
    Threads *threads;
    Stacks *stacks;
    uint32_t contexts[GPU_CONTEXT_IDS]; /* 1 + an index */
    VEC(GpuClock) clocks;               /* for each context */
    Map tracks, awaited_times, notes;
    VEC(RowStack) open; /* for each track */
    int64_t latest;     /* of the GPU's times */
} Gpu;

void on_gpu_context(Gpu *gpu, const Event *event);
void on_gpu_context_name(Gpu *gpu, const Event *event);
void on_gpu_calibration(Gpu *gpu, const Event *event);
void on_gpu_time_sync(Gpu *gpu, const Event *event);
void on_gpu_begin(Gpu *gpu, const Event *event);
void on_gpu_end(Gpu *gpu, const Event *event);
void on_gpu_time(Gpu *gpu, const Event *event);
void on_gpu_note_name(Gpu *gpu, const Event *event);
void on_gpu_note(Gpu *gpu, const Event *event);

#endif
