/* The finding on whether the CPU or the GPU bounds the run, and where GPU time goes. */
#include "tools/gpu/gpu_words.h"
#include "tools/overview/findings.h"

enum { TOP_KERNELS = 2 };

/* Time that a GPU lost, or spent on transfers alone. A program that marks its own GPU zones may
 * idle by design, as a game does that waits for the display, so nothing is claimed for it. */
static int64_t wasted_time(const GpuVerdict *verdict)
{
    const DeviceReport *device = verdict->device;
    if (!gpu_device_is_traced(device->device) || !bound_name(verdict->bound))
        return 0;
    int64_t wasted = verdict->judged_ns - device->activity_ns[GPU_COMPUTE];
    return wasted * 5 > verdict->judged_ns ? wasted : 0;
}

bool find_gpu_time(Overview *overview)
{
    GpuSource source;
    GpuReport report;
    if (!gpu_source_open(&overview->scope, &source) ||
        !gpu_measure(&source, overview->scope.filter.range, false, &report))
        return false;
    if (!report.devices.count && !report.untimed)
        return true;
    const char *bound = NULL;
    int64_t wasted = 0;
    if (report.devices.count) {
        GpuVerdict verdict = gpu_judge(&report);
        describe_gpu_verdict(&overview->summary, &report, &verdict);
        bound = bound_name(verdict.bound);
        wasted = wasted_time(&verdict);
    }
    describe_top_kernels(&overview->summary, &report, TOP_KERNELS);

    Json *json = finding_begin(overview, wasted ? FINDING_GPU_UNDERUSED : FINDING_GPU);
    if (wasted)
        finding_cost(overview, FINDING_GPU_UNDERUSED, wasted);
    json_string(json, "bound_by", bound);
    json_int(json, "gpu_ns", report.self_ns);
    json_int(json, "busy_ns", report.busy_ns);
    finding_next(overview, json, "gpu_report", ABSENT);
    finding_end(json, true);
    return true;
}
