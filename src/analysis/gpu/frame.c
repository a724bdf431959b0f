#include "analysis/gpu/frame.h"

/* Drivers let the CPU run this many frames ahead of the GPU. */
enum { MOST_FRAMES_IN_FLIGHT = 3 };

static bool measure(const FrameGpu *gpu, Frame frame, GpuReport *report)
{
    return gpu_measure(&gpu->source, (TimeRange){frame.ts, frame.ts + frame.dur}, false, report);
}

static int64_t busy_time(const GpuReport *report)
{
    const DeviceReport *device = gpu_busiest_device(report);
    return device ? device->usage.busy_ns : 0;
}

static bool explains_excess(const FrameGpu *gpu, const FrameCause *cause, const GpuReport *report)
{
    return cause->excess_ns * 100 > gpu->typical_busy_ns && cause->typical_frames &&
           (busy_time(report) - gpu->typical_busy_ns) * 2 >= cause->excess_ns;
}

/* Work launched earlier can have held this frame up only if it outlasts the frames between. */
static bool look_at_earlier_frames(FrameGpu *gpu, const FrameStats *stats, Frame frame,
                                   const FrameCause *cause)
{
    const Trace *trace = gpu->source.scope.trace;
    const FrameSet *set = &trace->frame_sets.items[stats->set];
    const Table *frames = trace_table(trace, set->frames);
    for (uint64_t back = 1; back <= MOST_FRAMES_IN_FLIGHT && back <= frame.row - frames->first;
         back++) {
        uint64_t row = frame.row - back;
        Frame earlier = {row, table_get(frames, row, FRAME_TS), frame_duration(trace, set, row)};
        GpuReport report;
        if (earlier.dur == ABSENT || earlier.dur > stats->hitch_ns)
            return true;
        if (!measure(gpu, earlier, &report))
            return false;
        if (explains_excess(gpu, cause, &report) && busy_time(&report) > frame.ts - earlier.ts) {
            gpu->report = report;
            gpu->frames_earlier = (int64_t)back;
            return true;
        }
    }
    return true;
}

static int greatest_excess_first(const void *left, const void *right)
{
    const FrameKernel *a = left, *b = right;
    int order = ORDER_OF(frame_kernel_excess(b), frame_kernel_excess(a));
    return order ? order : ORDER_OF(a->kernel->label, b->kernel->label);
}

static bool compare_kernels(FrameGpu *gpu, const GpuReport *typical, size_t count)
{
    Budget *budget = gpu->source.scope.budget;
    Map places[MAX_TYPICAL_FRAMES] = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < typical[i].kernels.count; k++)
            if (!map_put(budget, &places[i], typical[i].kernels.items[k].label, k))
                return false;
    for (size_t k = 0; k < gpu->report.kernels.count; k++) {
        const GpuKernel *kernel = &gpu->report.kernels.items[k];
        int64_t counts[MAX_TYPICAL_FRAMES], self_ns[MAX_TYPICAL_FRAMES];
        for (size_t i = 0; i < count; i++) {
            const uint64_t *place = map_find(&places[i], kernel->label);
            counts[i] = place ? typical[i].kernels.items[*place].count : 0;
            self_ns[i] = place ? typical[i].kernels.items[*place].self_ns : 0;
        }
        FrameKernel row = {kernel, typical_value(counts, count), typical_value(self_ns, count)};
        if (!vec_push(budget, &gpu->kernels, row))
            return false;
    }
    vec_sort(&gpu->kernels, greatest_excess_first);
    return true;
}

/* Of a process that is busy on the GPU in any case, a longer frame holds more work whatever made it
 * long. The GPU is then the cause only if the threads that show their waits waited longer too. */
static bool waits_agree(const FrameGpu *gpu, const FrameCause *cause)
{
    bool usually_waits = gpu->wait_ns != ABSENT && gpu->typical_wait_ns * 10 > gpu->typical_busy_ns;
    return !usually_waits || (gpu->wait_ns - gpu->typical_wait_ns) * 4 >= cause->excess_ns;
}

bool frame_measure_gpu(const Scope *scope, const FrameStats *stats, Frame frame,
                       const FrameCause *cause, FrameGpu *gpu)
{
    *gpu = (FrameGpu){0};
    Scope inside;
    if (!frame_scope(scope, stats->set, frame, &inside) || !gpu_source_open(&inside, &gpu->source))
        return false;
    if (gpu->source.devices.count == 0)
        return true;

    GpuReport typical[MAX_TYPICAL_FRAMES];
    int64_t busy_ns[MAX_TYPICAL_FRAMES], wait_ns[MAX_TYPICAL_FRAMES];
    for (size_t i = 0; i < cause->typical_frames; i++) {
        if (!measure(gpu, cause->typical[i], &typical[i]))
            return false;
        busy_ns[i] = busy_time(&typical[i]);
        wait_ns[i] = typical[i].wait_ns;
    }
    if (!measure(gpu, frame, &gpu->report))
        return false;
    gpu->typical_busy_ns = typical_value(busy_ns, cause->typical_frames);
    gpu->wait_ns = gpu->report.wait_ns;
    gpu->typical_wait_ns =
        gpu->wait_ns == ABSENT ? ABSENT : typical_value(wait_ns, cause->typical_frames);
    if (!gpu->source.devices.items[0].is_calibrated && !explains_excess(gpu, cause, &gpu->report) &&
        !look_at_earlier_frames(gpu, stats, frame, cause))
        return false;
    gpu->busy_ns = busy_time(&gpu->report);
    gpu->is_cause = explains_excess(gpu, cause, &gpu->report) && waits_agree(gpu, cause);
    return compare_kernels(gpu, typical, cause->typical_frames) || scope_out_of_memory(scope);
}
