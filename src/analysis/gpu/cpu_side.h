/* The parts of a GpuReport that come from the zones of threads. For report.c. */
#ifndef ANALYSIS_GPU_CPU_SIDE_H
#define ANALYSIS_GPU_CPU_SIDE_H

#include "analysis/gpu/report.h"
#include "analysis/waits/zone_walk.h"

/* Finds the zones that launched GPU work. A zeroed one is ready, and is for one caller. */
typedef struct {
    Map walk_of_thread; /* 1 + its place in `walks` */
    VEC(ZoneWalk) walks;
    Map launched_ns; /* by the labels of a kernel and its launcher */
} Launchers;

/* Credits `self_ns` to the piece's launcher. Returns false when out of memory. */
bool launchers_add(const GpuSource *source, Launchers *launchers, const GpuPiece *piece,
                   int64_t self_ns, GpuKernel *kernel);

bool gpu_explain_gap(const GpuSource *source, GpuGap *gap);
/* Needs the devices' stretches. */
bool gpu_find_waits(GpuReport *report);

#endif
