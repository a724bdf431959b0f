/* What a trace holds about GPUs, whatever the range: its devices and their queues, and what each
 * site means for a GPU. Read-only on the trace; memory is the scope's budget's. */
#ifndef ANALYSIS_GPU_SOURCE_H
#define ANALYSIS_GPU_SOURCE_H

#include "analysis/zones/labels.h"

/* Fills count as copies, and Tracy's own GPU zones as compute. */
typedef enum { GPU_COMPUTE, GPU_COPY, GPU_COMMUNICATION, GPU_ACTIVITY_COUNT } GpuActivity;

typedef enum {
    CALL_NEVER_WAITS,
    CALL_WAITS,   /* it returns when the GPU has done something */
    CALL_MAY_WAIT /* only at times, as with a copy to pageable memory */
} CallWaiting;

typedef struct {
    GpuActivity activity; /* as a GPU zone */
    CallWaiting waiting;  /* as a CPU zone */
} GpuSite;

/* Tracy does not say which contexts share a GPU, so each of its own is a device. */
typedef struct {
    uint32_t context; /* the first */
    int64_t number;   /* ABSENT for Tracy's own */
    bool is_calibrated;
    VEC(Track) queues;
} GpuDevice;

typedef struct {
    Scope scope;
    VEC(GpuDevice) devices; /* of the scope's processes */
    GpuSite *sites;         /* one more than the trace has: see track_read */
    ZoneLabels labels;
    Labeller by_name;
    bool *is_driver_call; /* by label */
    bool shows_waits;     /* the trace has the kind of zone in which a thread waits for a GPU */
} GpuSource;

bool gpu_source_open(const Scope *scope, GpuSource *source);

/* Whether a driver reported all of its work, and not the program some of it. */
static inline bool gpu_device_is_traced(const GpuDevice *device)
{
    return device->number != ABSENT;
}

static inline const GpuContext *gpu_queue_context(const Track *queue)
{
    const Trace *trace = queue->trace;
    return &trace->gpu_contexts.items[trace->gpu_tracks.items[queue->index].context];
}

/* Whether a kernel of this name moves data between GPUs. */
bool kernel_communicates(const char *name);

#endif
