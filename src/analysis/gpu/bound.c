#include "analysis/gpu/bound.h"

#include <sys/param.h>

/* The time in the range that the first frame set with whole frames spans; 0 without any. */
static int64_t span_of_frames(const Trace *trace, size_t process, TimeRange range)
{
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        if (set->process != process)
            continue;
        const Table *frames = trace_table(trace, set->frames);
        uint64_t first = frames->first, end = frames->end;
        while (first < end && frame_is_startup(trace, set, first))
            first++;
        while (first < end && frame_duration(trace, set, end - 1) == ABSENT)
            end--;
        if (first == end)
            continue;
        int64_t from = table_get(frames, first, FRAME_TS);
        int64_t to = table_get(frames, end - 1, FRAME_TS) + frame_duration(trace, set, end - 1);
        from = MAX(from, range.from);
        to = MIN(to, range.to);
        return to > from ? to - from : 0;
    }
    return 0;
}

static bool leaves_out_threads(const Scope *scope)
{
    return scope->filter.threads && !scope->filter.keeps_threadless;
}

static Bound decide(const GpuReport *report, const GpuVerdict *verdict)
{
    const GpuDevice *device = verdict->device->device;
    const GpuUsage *usage = &verdict->device->usage;
    int64_t whole = verdict->judged_ns, unknown = usage->idle_ns[IDLE_UNKNOWN];
    int64_t working = usage->busy_ns + usage->idle_ns[IDLE_TURNAROUND];
    int64_t starved = usage->idle_ns[IDLE_LATE_LAUNCH] + verdict->outside_ns;
    if (leaves_out_threads(&report->source->scope))
        return BOUND_UNKNOWN_THREADS;
    if (working * 5 >= whole * 4)
        return BOUND_GPU;
    /* Waits add up over threads, so only the longest kind is set against the run. */
    const GpuWait *wait = report->waits.count ? report->waits.items : NULL;
    int64_t blocked = usage->idle_ns[IDLE_DEPENDENCY];
    if (blocked * 2 >= whole - working && blocked * 4 >= whole)
        return BOUND_DEPENDENCIES;
    if (wait && wait->busy_ns != ABSENT && report->devices.count == 1 &&
        (wait->wait_ns - wait->busy_ns) * 2 >= whole)
        return BOUND_UNKNOWN_WORK;
    if ((starved + (device->is_calibrated ? 0 : unknown)) * 2 >= whole)
        return BOUND_CPU;
    return device->is_calibrated && unknown * 5 >= whole ? BOUND_UNKNOWN_LAUNCHES : BOUND_BOTH;
}

GpuVerdict gpu_judge(const GpuReport *report)
{
    const DeviceReport *device = gpu_busiest_device(report);
    int64_t span = device->usage.span.to - device->usage.span.from;
    int64_t frames = span_of_frames(report->source->scope.trace,
                                    device->device->queues.items[0].process, report->range);
    int64_t run = frames ? frames : device->window_ns;
    GpuVerdict verdict = {.device = device, .judged_ns = span * 2 >= run ? span : run};
    verdict.outside_ns = verdict.judged_ns - span;
    verdict.bound = decide(report, &verdict);
    return verdict;
}

const char *bound_name(Bound bound)
{
    static const char *const names[] = {"gpu", "cpu", "dependencies", "both"};
    return bound < COUNT_OF(names) ? names[bound] : NULL;
}
