/* Whether a run is bound by the CPU or the GPU, going by its busiest device. Read-only. */
#ifndef ANALYSIS_GPU_BOUND_H
#define ANALYSIS_GPU_BOUND_H

#include "analysis/gpu/report.h"

typedef enum {
    BOUND_GPU,
    BOUND_CPU,
    BOUND_DEPENDENCIES, /* work was launched in time, and did not start */
    BOUND_BOTH,
    /* These say why there is no verdict. */
    BOUND_UNKNOWN_LAUNCHES, /* too much idle time has no known cause */
    BOUND_UNKNOWN_WORK,     /* threads wait for a GPU that has no work in the trace */
    BOUND_UNKNOWN_THREADS   /* the scope leaves out the work of some threads */
} Bound;

typedef struct {
    Bound bound;
    const DeviceReport *device;
    /* The device's span, which leaves out start-up and shutdown. If that is the lesser part of the
     * run, the run's frames, or without frames the device's window. */
    int64_t judged_ns;
    int64_t outside_ns; /* the part of that before the first work and after the last */
} GpuVerdict;

/* The report must have a device. */
GpuVerdict gpu_judge(const GpuReport *report);

/* As replies have it; NULL where there is no verdict. */
const char *bound_name(Bound bound);

#endif
