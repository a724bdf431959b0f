/* How GPUs spent a range of time, and how long threads waited for them. docs/gpu.md defines the
 * figures. Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_GPU_REPORT_H
#define ANALYSIS_GPU_REPORT_H

#include "analysis/gpu/pieces.h"

typedef enum {
    IDLE_LATE_LAUNCH, /* the next work was not launched yet */
    IDLE_DEPENDENCY,  /* it was launched, and did not start */
    IDLE_TURNAROUND,  /* the same, but too briefly to be waiting for anything */
    IDLE_UNKNOWN,     /* its launch is not in the trace, or the clock is not calibrated */
    IDLE_CAUSE_COUNT
} IdleCause;

/* Of a queue, or of all the queues of a device. */
typedef struct {
    int64_t count;
    TimeRange span; /* from its first work to its last, which busy and idle time add up to */
    int64_t busy_ns;
    int64_t idle_ns[IDLE_CAUSE_COUNT];
} GpuUsage;

/* Of the time from the start of a launch to that of its work. ABSENT where it is not known. */
typedef struct {
    int64_t p50_ns, p99_ns;
    int64_t unqueued_p50_ns; /* of work that was launched on an idle queue */
} LaunchLatency;

typedef struct {
    const Track *queue;
    size_t device; /* in GpuReport.devices */
    GpuUsage usage;
    LaunchLatency latency;
} QueueReport;

typedef struct {
    int64_t ts, busy_before;
} BusyStretch;

typedef struct {
    const GpuDevice *device;
    GpuUsage usage;
    int64_t window_ns; /* the part of the range that the capture covers; no less than the span */
    int64_t activity_ns[GPU_ACTIVITY_COUNT];
    int64_t overlap_ns[GPU_ACTIVITY_COUNT]; /* the part of each during which compute ran too */
    LaunchLatency latency;
    VEC(BusyStretch) stretches; /* kept only to measure waits */
} DeviceReport;

/* A time in which a whole device was idle. */
typedef struct {
    size_t device;
    int64_t ts, dur;
    IdleCause cause; /* of most of it */
    GpuPiece next;
    /* The zone with most self time in it on the thread that launched `next`, or NO_LABEL for time
     * outside all zones. `doing_ns` is ABSENT if that is unknown. */
    uint32_t doing;
    int64_t doing_ns;
} GpuGap;

/* The GPU zones of one name. */
typedef struct {
    uint32_t label;
    GpuActivity activity;
    int64_t count, self_ns, max_ns;
    GpuPiece longest;
    uint32_t launcher; /* the zone that launched most of `self_ns`, or NO_LABEL */
    int64_t launcher_ns;
} GpuKernel;

/* The calls of one name, from one zone, in which threads waited for a GPU. */
typedef struct {
    uint32_t call, caller; /* labels */
    int64_t count, wait_ns, max_ns;
    int64_t busy_ns; /* the part in which a GPU of that process worked; ABSENT if unknown */
    int64_t longest_id;
} GpuWait;

enum { MOST_GPU_GAPS = 5 };

typedef struct {
    const GpuSource *source;
    TimeRange range;
    VEC(DeviceReport) devices; /* those with work in the range */
    VEC(QueueReport) queues;   /* likewise; the busiest first */
    VEC(GpuKernel) kernels;    /* most self time first */
    VEC(GpuWait) waits;        /* longest first */
    GpuGap gaps[MOST_GPU_GAPS];
    size_t gap_count;
    int64_t busy_ns, self_ns, untimed;
    int64_t wait_ns, busy_wait_ns; /* over all threads; each is ABSENT if unknown */
} GpuReport;

/* Kernels get their launchers only if that is asked for. */
bool gpu_measure(const GpuSource *source, TimeRange range, bool with_launchers, GpuReport *report);

/* The one with most busy time, or NULL if there is none. */
const DeviceReport *gpu_busiest_device(const GpuReport *report);

static inline const char *gpu_label_name(const GpuReport *report, uint32_t label)
{
    return report->source->labels.items[label].name;
}

#endif
