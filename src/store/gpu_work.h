/* How the work that a GPU's driver reports (kernels, copies and fills) is kept as GPU zones.
 * All of it lies in fields that a .tracy file has, so a saved trace gives the same answers.
 * These functions only read, and take Tracy's own GPU zones too.
 *
 * A queue (a CUDA or HIP stream) is a calibrated GpuContext of the process that launched its work.
 * Its name begins with GPU_QUEUE_NAME, and may go on with the device's model. It has one GpuTrack,
 * whose rows have depth 0 and are in order of GPU_START. Rows may overlap, as the kernels of a
 * graph do. Ranges over work, such as PyTorch's GPU annotations, are sections and not GPU zones.
 *
 * A row's site has the name to show, the whole name of a kernel as its `function`, and
 * gpu_work_kind_name as its `file`. GPU_THREAD is the thread that launched it. GPU_CPU_START and
 * GPU_CPU_END are the times of the launching call, which is a zone of that thread; many rows may
 * share one call. If the launch is not in the trace, GPU_THREAD and GPU_CPU_END are ABSENT, and
 * GPU_CPU_START repeats GPU_START, because a table's first column cannot be absent.
 *
 * A row's arguments are the context's notes under its GPU_QUERY, which is 0 if it has none. Rows
 * with equal arguments share a query, and a note's id is a GpuArg. */
#ifndef STORE_GPU_WORK_H
#define STORE_GPU_WORK_H

#include "base/json.h"
#include "store/trace.h"

/* A printf format, given the numbers of the device and the queue as long long. */
#define GPU_QUEUE_NAME "GPU %lld stream %lld"

/* GPU_WORK_ZONE is a zone that the program marked itself, which may hold any kind of work. */
typedef enum { GPU_WORK_ZONE, GPU_WORK_KERNEL, GPU_WORK_COPY, GPU_WORK_FILL } GpuWorkKind;

/* "kernel", "gpu_memcpy" or "gpu_memset", as PyTorch has it. NULL for GPU_WORK_ZONE. */
const char *gpu_work_kind_name(GpuWorkKind kind);
/* `site` may be ABSENT. */
GpuWorkKind gpu_work_kind(const Trace *trace, int64_t site);

/* The numbers of the device and of the queue on it. Both are ABSENT where the trace does not tell,
 * as for Tracy's own contexts. */
typedef struct {
    int64_t device, queue;
} GpuQueue;

GpuQueue gpu_context_queue(const Trace *trace, const GpuContext *context);

typedef enum {
    GPU_ARG_BYTES,
    GPU_ARG_GRID,                     /* x, y and z */
    GPU_ARG_BLOCK = GPU_ARG_GRID + 3, /* likewise */
    GPU_ARG_REGISTERS = GPU_ARG_BLOCK + 3,
    GPU_ARG_SHARED_MEMORY,
    GPU_ARG_COUNT
} GpuArg;

typedef struct {
    int64_t values[GPU_ARG_COUNT]; /* each may be ABSENT */
} GpuArgs;

/* PyTorch's name for the member of `args` that holds it, which for a grid or block is an array. */
const char *gpu_arg_name(GpuArg arg);
static inline bool gpu_arg_is_extent(GpuArg arg)
{
    return arg >= GPU_ARG_GRID && arg < GPU_ARG_REGISTERS;
}

GpuArgs gpu_no_args(void);
/* `zone` is a row of one of the context's tracks. */
GpuArgs gpu_work_args(const Trace *trace, const GpuContext *context, const int64_t *zone);
/* Adds members to the open object, as PyTorch writes them. */
void gpu_args_write(const GpuArgs *args, Json *json);

/* When the CPU began to issue a GPU zone, given its row. ABSENT if that is not in the trace. */
static inline int64_t gpu_launch_time(const int64_t *zone)
{
    bool is_missing = zone[GPU_THREAD] == ABSENT && zone[GPU_CPU_END] == ABSENT &&
                      zone[GPU_CPU_START] == zone[GPU_START];
    return is_missing ? ABSENT : zone[GPU_CPU_START];
}

#endif
