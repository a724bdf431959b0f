/* The GPU's part in one frame, against that in typical frames. Read-only on the trace; results live
 * in the scope's budget. */
#ifndef ANALYSIS_GPU_FRAME_H
#define ANALYSIS_GPU_FRAME_H

#include "analysis/frames/cause.h"
#include "analysis/gpu/report.h"

typedef struct {
    const GpuKernel *kernel;
    int64_t typical_count, typical_self_ns;
} FrameKernel;

typedef struct {
    GpuSource source; /* has no devices if the process has no GPU zones; the rest is then unset */
    GpuReport report;
    /* A clock that is not calibrated ties work to the frame that launched it, and the CPU may feel
     * it later. This is how many frames earlier the work that is described here was launched. */
    int64_t frames_earlier;
    int64_t busy_ns, typical_busy_ns; /* of the busiest device */
    int64_t wait_ns, typical_wait_ns; /* ABSENT if unknown */
    bool is_cause;            /* the extra busy time is half of the frame's excess or more */
    VEC(FrameKernel) kernels; /* by excess */
} FrameGpu;

/* `gpu` must stay where it is. */
bool frame_measure_gpu(const Scope *scope, const FrameStats *stats, Frame frame,
                       const FrameCause *cause, FrameGpu *gpu);

static inline int64_t frame_kernel_excess(const FrameKernel *row)
{
    return row->kernel->self_ns - row->typical_self_ns;
}

#endif
