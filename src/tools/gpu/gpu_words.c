#include "tools/gpu/gpu_words.h"

#include "analysis/zones/short_name.h"
#include "base/clock.h"
#include "base/text.h"

enum { FRAME_KERNEL_ROWS = 5 };

Phrase phrase_device(const Trace *trace, const GpuDevice *device)
{
    const GpuContext *context = &trace->gpu_contexts.items[device->context];
    const char *name = trace_string(trace, context->name);
    Phrase phrase;
    if (!name) {
        snprintf(phrase.text, sizeof phrase.text, "GPU context %u", context->id);
        return phrase;
    }
    text_copy(phrase.text, SHORT_NAME_BYTES, name);
    char *queue = gpu_device_is_traced(device) ? strstr(phrase.text, " stream ") : NULL;
    if (queue)
        *queue = '\0';
    return phrase;
}

void rows_kernel_name(Rows *rows, const char *name)
{
    rows_text(rows, kernel_short_name(name).text);
}

static Phrase phrase_kernel(const GpuReport *report, const GpuKernel *kernel)
{
    return phrase_quoted(kernel_short_name(gpu_label_name(report, kernel->label)).text);
}

static const char *space_after(const Buffer *out)
{
    return out->size ? " " : "";
}

static void describe_use(Buffer *out, const GpuReport *report, const GpuVerdict *verdict)
{
    const Trace *trace = report->source->scope.trace;
    const DeviceReport *device = verdict->device;
    Phrase name = phrase_device(trace, device->device);
    buffer_printf(out, " %s%s",
                  gpu_device_is_traced(device->device) ? name.text : phrase_quoted(name.text).text,
                  phrase_in_process(trace, device->device->queues.items[0].process).text);
    if (report->devices.count > 1)
        buffer_printf(out, ", the busiest of %zu,", report->devices.count);
    buffer_printf(
        out, " %s for %s of %s (%s)", gpu_device_is_traced(device->device) ? "worked" : "ran zones",
        format_duration(device->usage.busy_ns).text, format_duration(verdict->judged_ns).text,
        phrase_share(device->usage.busy_ns, verdict->judged_ns).text);
    int64_t left_out = device->window_ns - verdict->judged_ns;
    if (left_out * 10 > device->window_ns)
        buffer_printf(out, ", leaving out %s before and after", format_duration(left_out).text);
    buffer_add_text(out, ".");
}

static void describe_idle_time(Buffer *out, const GpuVerdict *verdict)
{
    const int64_t *idle_ns = verdict->device->usage.idle_ns;
    const struct {
        int64_t ns;
        const char *words;
    } parts[] = {
        {verdict->outside_ns, "before its first work and after its last"},
        {idle_ns[IDLE_LATE_LAUNCH], "because work was launched late"},
        {idle_ns[IDLE_DEPENDENCY], "while launched work waited to start"},
        {idle_ns[IDLE_TURNAROUND], "in short gaps between queued work"},
        {idle_ns[IDLE_UNKNOWN], "before work whose launch is not in the trace"},
    };
    size_t said = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].ns * 20 > verdict->judged_ns)
            buffer_printf(out, "%s %s %s", said++ ? ";" : " It was idle for",
                          format_duration(parts[i].ns).text, parts[i].words);
    buffer_add_text(out, said ? "." : "");
}

static void describe_longest_gap(Buffer *out, const GpuReport *report, const GpuVerdict *verdict)
{
    const GpuGap *gap = report->gaps, *end = gap + report->gap_count;
    while (gap < end && (&report->devices.items[gap->device] != verdict->device ||
                         (!verdict->outside_ns && gap->ts < verdict->device->usage.span.from)))
        gap++;
    if (gap == end || gap->cause != IDLE_LATE_LAUNCH || gap->doing_ns == ABSENT)
        return;
    buffer_printf(
        out, " In its longest gap, of %s, %s spent %s %s%s.", format_duration(gap->dur).text,
        phrase_thread(report->source->scope.trace, (size_t)gap->next.thread).text,
        phrase_share(gap->doing_ns, gap->dur).text, gap->doing ? "in " : "outside all zones",
        gap->doing ? phrase_quoted(gpu_label_name(report, gap->doing)).text : "");
}

/* The time in which it ran and no compute did. */
static int64_t time_alone(const GpuVerdict *verdict, GpuActivity activity)
{
    return verdict->device->activity_ns[activity] - verdict->device->overlap_ns[activity];
}

static void describe_transfers(Buffer *out, const GpuVerdict *verdict)
{
    int64_t judged_ns = verdict->judged_ns;
    for (GpuActivity activity = GPU_COPY; activity <= GPU_COMMUNICATION; activity++) {
        int64_t exposed = time_alone(verdict, activity);
        if (exposed * 10 > judged_ns)
            buffer_printf(out, " For %s (%s) it ran %s and no compute.",
                          format_duration(exposed).text, phrase_share(exposed, judged_ns).text,
                          activity == GPU_COPY ? "copies" : "communication");
    }
}

static void describe_waits(Buffer *out, const GpuReport *report, const GpuVerdict *verdict)
{
    if (report->waits.count == 0 || report->wait_ns * 20 < verdict->judged_ns)
        return;
    const GpuWait *wait = report->waits.items;
    buffer_printf(out, " Threads waited %s for a GPU, longest in %s",
                  format_duration(report->wait_ns).text,
                  phrase_quoted(gpu_label_name(report, wait->call)).text);
    if (wait->caller)
        buffer_printf(out, " under %s", phrase_quoted(gpu_label_name(report, wait->caller)).text);
    if (verdict->bound == BOUND_UNKNOWN_WORK)
        buffer_printf(out, ", but it has work for only %s of that",
                      format_duration(report->busy_wait_ns).text);
    buffer_add_text(out, ".");
}

void describe_gpu_verdict(Buffer *out, const GpuReport *report, const GpuVerdict *verdict)
{
    static const char *const leads[] = {
        [BOUND_GPU] = "The run is bound by the GPU.",
        [BOUND_CPU] = "The run is bound by the CPU side, not the GPU.",
        [BOUND_DEPENDENCIES] =
            ("The run is bound by what launched GPU work waits for, such as "
             "another GPU or process, the display, or work that the trace lacks."),
        [BOUND_BOTH] = "The run is bound partly by the GPU and partly by the CPU.",
        [BOUND_UNKNOWN_LAUNCHES] = "Too many launches are missing to tell what bounds the run.",
        [BOUND_UNKNOWN_WORK] =
            "The trace seems to lack GPU work, so what bounds the run is unclear.",
        [BOUND_UNKNOWN_THREADS] = "This counts only GPU work that the chosen threads launched.",
    };
    const GpuDevice *device = verdict->device->device;
    const char *lead = leads[verdict->bound];
    if (verdict->bound == BOUND_GPU && time_alone(verdict, GPU_COPY) * 2 > verdict->judged_ns)
        lead = "The run is bound by the GPU's copies, not by compute.";
    else if (verdict->bound == BOUND_GPU &&
             time_alone(verdict, GPU_COMMUNICATION) * 2 > verdict->judged_ns)
        lead =
            "The run is bound by the GPU's communication, which includes waiting for other ranks.";
    buffer_printf(out, "%s%s", space_after(out), lead);
    describe_use(out, report, verdict);
    if (verdict->bound <= BOUND_UNKNOWN_LAUNCHES && device->is_calibrated) {
        describe_idle_time(out, verdict);
        if (verdict->bound != BOUND_GPU)
            describe_longest_gap(out, report, verdict);
    }
    describe_transfers(out, verdict);
    describe_waits(out, report, verdict);
    if (!gpu_device_is_traced(device) && verdict->bound != BOUND_GPU)
        buffer_add_text(out, " GPU work outside zones counts as idle time.");
}

void describe_top_kernels(Buffer *out, const GpuReport *report, size_t most)
{
    for (size_t i = 0; i < report->kernels.count && i < most; i++) {
        const GpuKernel *kernel = &report->kernels.items[i];
        buffer_printf(out, "%s%s %s %s (%s)", i ? "," : space_after(out),
                      i ? "" : "Most GPU time:", phrase_kernel(report, kernel).text,
                      format_duration(kernel->self_ns).text,
                      phrase_share(kernel->self_ns, report->self_ns).text);
    }
    buffer_add_text(out, report->kernels.count ? "." : "");
    if (report->untimed)
        buffer_printf(out, "%sThe GPU gave no time for %s.", space_after(out),
                      phrase_count(report->untimed, "zone").text);
}

static void describe_gpu_as_cause(Buffer *out, const FrameGpu *gpu)
{
    buffer_printf(out, " The cause is on the GPU, which worked for %s",
                  format_duration(gpu->busy_ns).text);
    if (gpu->frames_earlier)
        buffer_printf(out, " on what was launched %s earlier",
                      phrase_count(gpu->frames_earlier, "frame").text);
    const FrameKernel *first = gpu->kernels.items;
    buffer_printf(
        out, ", typically %s. %s grew most: %s, typically %s",
        format_duration(gpu->typical_busy_ns).text, phrase_kernel(&gpu->report, first->kernel).text,
        format_duration(first->kernel->self_ns).text, format_duration(first->typical_self_ns).text);
    if (first->kernel->count != first->typical_count)
        buffer_printf(out, ", in %s, typically %lld",
                      phrase_count(first->kernel->count, "call").text,
                      (long long)first->typical_count);
    buffer_add_text(out, ".");
    if (first->kernel->activity == GPU_COMMUNICATION)
        buffer_add_text(out, " Communication includes waiting for other ranks: group their traces "
                             "and call compare_processes.");
    if (gpu->wait_ns > gpu->typical_wait_ns)
        buffer_printf(out, " Threads waited %s for the GPU, typically %s.",
                      format_duration(gpu->wait_ns).text,
                      format_duration(gpu->typical_wait_ns).text);
}

void describe_frame(Buffer *out, const FrameCause *cause, const FrameGpu *gpu, bool tells_cause)
{
    if (tells_cause && gpu->is_cause) {
        describe_gpu_as_cause(out, gpu);
        return;
    }
    if (tells_cause)
        describe_frame_cause(out, gpu->source.scope.trace, cause);
    if (!gpu->busy_ns && !gpu->typical_busy_ns)
        return;
    buffer_printf(out, " The GPU worked for %s", format_duration(gpu->busy_ns).text);
    if (cause->typical_frames)
        buffer_printf(out, ", typically %s", format_duration(gpu->typical_busy_ns).text);
    buffer_add_text(out, ".");
}

void json_frame_gpu(Call *call, const FrameGpu *gpu, size_t typical_frames)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},
        {"excess_ns", CELL_INTEGER, UNIT_NS},
        {"self_ns", CELL_INTEGER, UNIT_NS},
        {"typical_self_ns", CELL_INTEGER, UNIT_NS},
        {"count", CELL_INTEGER},
        {"typical_count", CELL_INTEGER},
        {"zone_id", CELL_INTEGER, UNIT_ID},
    };
    if (gpu->source.devices.count == 0)
        return;
    Json *json = call->reply;
    json_object(json, "gpu");
    json_bool(json, "is_cause", gpu->is_cause);
    json_int(json, "busy_ns", gpu->busy_ns);
    json_int_or_null(json, "typical_busy_ns", typical_frames ? gpu->typical_busy_ns : ABSENT);
    json_int_or_null(json, "cpu_wait_ns", gpu->wait_ns);
    json_int_or_null(json, "typical_cpu_wait_ns", typical_frames ? gpu->typical_wait_ns : ABSENT);
    if (gpu->frames_earlier)
        json_int(json, "launched_frames_earlier", gpu->frames_earlier);
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), FRAME_KERNEL_ROWS);
    for (size_t i = 0; i < gpu->kernels.count && rows_next(&rows); i++) {
        const FrameKernel *row = &gpu->kernels.items[i];
        rows_kernel_name(&rows, gpu_label_name(&gpu->report, row->kernel->label));
        rows_int(&rows, typical_frames ? frame_kernel_excess(row) : ABSENT);
        rows_int(&rows, row->kernel->self_ns);
        rows_int(&rows, typical_frames ? row->typical_self_ns : ABSENT);
        rows_int(&rows, row->kernel->count);
        rows_int(&rows, typical_frames ? row->typical_count : ABSENT);
        rows_int(&rows, track_zone_id(row->kernel->longest.queue, row->kernel->longest.row));
    }
    rows_end(&rows);
    json_end_object(json);
}
