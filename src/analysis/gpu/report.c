#include "analysis/gpu/report.h"

#include "analysis/gpu/cpu_side.h"

#include <sys/param.h>

/* A GPU takes up to about this long to go from one piece of work to the next. */
enum { TURNAROUND_NS = 30000 };

/* Places in a ZoneStats, which serves as a set of histograms. */
enum { ALL_LAUNCHES, UNQUEUED_LAUNCHES, HISTOGRAM_COUNT };

typedef struct {
    GpuReport *report;
    const Scope *scope;
    bool with_launchers;
    Map kernel_of_label; /* 1 + its place in the report's kernels */
    Launchers launchers;
    uint64_t pieces_read;
} Measuring;

static bool may_go_on(Measuring *measuring)
{
    return ++measuring->pieces_read % CHUNK_ROWS ||
           progress_check(measuring->scope->progress, measuring->scope->error);
}

/* When the launch was complete. A copy that blocks its thread was queued as the call began. */
static int64_t issue_time(const GpuSource *source, const GpuPiece *piece, int64_t idle_from)
{
    bool blocks = source->sites[piece->site].activity == GPU_COPY && piece->launch_end > piece->ts;
    if (piece->launch_end == ABSENT || (blocks && piece->launch_ts < idle_from))
        return piece->launch_ts;
    return piece->launch_end;
}

/* Splits the time from `from` to the piece's start by cause. Returns the cause of most of it. */
static IdleCause add_idle(const GpuSource *source, int64_t from, const GpuPiece *piece,
                          int64_t idle_ns[IDLE_CAUSE_COUNT])
{
    int64_t whole = piece->ts - from;
    if (piece->launch_ts == ABSENT || !gpu_queue_context(piece->queue)->calibrated) {
        idle_ns[IDLE_UNKNOWN] += whole;
        return IDLE_UNKNOWN;
    }
    int64_t late = MAX(issue_time(source, piece, from) - from, 0);
    if (late && whole - late < TURNAROUND_NS)
        late = whole;
    IdleCause rest = whole - late < TURNAROUND_NS ? IDLE_TURNAROUND : IDLE_DEPENDENCY;
    idle_ns[IDLE_LATE_LAUNCH] += late;
    idle_ns[rest] += whole - late;
    return late > whole - late ? IDLE_LATE_LAUNCH : rest;
}

/* Pieces come in order of start, so what is covered from there on is one stretch. */
static void add_busy(GpuUsage *usage, const GpuPiece *piece)
{
    if (usage->count++ == 0)
        usage->span = (TimeRange){piece->ts, piece->ts};
    usage->busy_ns += MAX(piece->end - MAX(piece->ts, usage->span.to), 0);
    usage->span.to = MAX(usage->span.to, piece->end);
}

static bool add_kernel(Measuring *measuring, const GpuDevice *device, const GpuPiece *piece)
{
    GpuReport *report = measuring->report;
    const GpuSource *source = report->source;
    GpuKernel added = {source->by_name.of_site[piece->site], source->sites[piece->site].activity,
                       .longest = *piece};
    uint64_t *place = map_slot(source->scope.budget, &measuring->kernel_of_label, added.label);
    if (!place || (!*place && !vec_push(source->scope.budget, &report->kernels, added)))
        return false;
    if (!*place)
        *place = report->kernels.count;

    GpuKernel *kernel = &report->kernels.items[*place - 1];
    int64_t self_ns = piece->end - piece->ts;
    if (!gpu_device_is_traced(device)) {
        int64_t uncut = track_get(piece->queue, piece->row, ZONE_SELF);
        self_ns = MIN(self_ns, uncut);
    }
    kernel->count++;
    kernel->self_ns += self_ns;
    report->self_ns += self_ns;
    if (self_ns > kernel->max_ns) {
        kernel->max_ns = self_ns;
        kernel->longest = *piece;
    }
    return !measuring->with_launchers ||
           launchers_add(source, &measuring->launchers, piece, self_ns, kernel);
}

/* `usage` is the queue's before this piece. */
static bool add_latency(Budget *budget, ZoneStats *latencies, const GpuUsage *usage,
                        const GpuPiece *piece)
{
    if (piece->launch_ts == ABSENT || piece->is_cut ||
        table_get(piece->queue->zones, piece->row, GPU_DEPTH) > 0)
        return true;
    int64_t latency = MAX(piece->ts - piece->launch_ts, 0);
    bool is_queued = usage->count && usage->span.to > piece->launch_ts;
    return zone_stats_add(budget, latencies, ALL_LAUNCHES, latency, 0, false) &&
           (is_queued || zone_stats_add(budget, latencies, UNQUEUED_LAUNCHES, latency, 0, false));
}

static int64_t percentile(const ZoneStats *latencies, size_t which, double fraction)
{
    return latencies->sites.items[which].count ? zone_stats_percentile(latencies, which, fraction)
                                               : ABSENT;
}

/* Frees the histograms. */
static LaunchLatency sum_up_latencies(ZoneStats *latencies)
{
    LaunchLatency latency = {percentile(latencies, ALL_LAUNCHES, 0.5),
                             percentile(latencies, ALL_LAUNCHES, 0.99),
                             percentile(latencies, UNQUEUED_LAUNCHES, 0.5)};
    zone_stats_free(latencies);
    return latency;
}

static bool measure_queue(Measuring *measuring, const GpuDevice *device, const Track *track,
                          ZoneStats *device_latencies)
{
    GpuReport *report = measuring->report;
    const Scope *scope = measuring->scope;
    QueueReport queue = {track, report->devices.count};
    ZoneStats latencies = {0};
    PieceReader reader;
    if (!pieces_open(scope, track, 1, report->range, &reader))
        return false;
    if (!vec_extend(scope->budget, &latencies.sites, HISTOGRAM_COUNT))
        return scope_out_of_memory(scope);
    for (GpuPiece piece; pieces_next(&reader, &piece);) {
        if (!may_go_on(measuring))
            return false;
        if (!add_kernel(measuring, device, &piece) ||
            (device->is_calibrated &&
             !add_latency(scope->budget, &latencies, &queue.usage, &piece)))
            return scope_out_of_memory(scope);
        if (queue.usage.count && piece.ts > queue.usage.span.to)
            add_idle(report->source, queue.usage.span.to, &piece, queue.usage.idle_ns);
        add_busy(&queue.usage, &piece);
    }
    report->untimed += reader.untimed;
    pieces_close(&reader);
    for (size_t i = 0; i < HISTOGRAM_COUNT; i++)
        if (!zone_stats_merge(scope->budget, device_latencies, i, &latencies, i))
            return scope_out_of_memory(scope);
    queue.latency = sum_up_latencies(&latencies);
    return queue.usage.count == 0 || vec_push(scope->budget, &report->queues, queue) ||
           scope_out_of_memory(scope);
}

static void add_gap(GpuReport *report, int64_t from, const GpuPiece *next,
                    int64_t idle_ns[IDLE_CAUSE_COUNT])
{
    IdleCause cause = add_idle(report->source, from, next, idle_ns);
    int64_t dur = next->ts - from;
    if (report->gap_count == MOST_GPU_GAPS && dur <= report->gaps[MOST_GPU_GAPS - 1].dur)
        return;
    report->gap_count += report->gap_count < MOST_GPU_GAPS;
    size_t at = report->gap_count - 1;
    for (; at > 0 && report->gaps[at - 1].dur < dur; at--)
        report->gaps[at] = report->gaps[at - 1];
    report->gaps[at] = (GpuGap){report->devices.count, from, dur, cause, *next, NO_LABEL, ABSENT};
}

/* `covered_to` is, for each activity, where its work so far ends. */
static void add_activity(DeviceReport *device, int64_t covered_to[GPU_ACTIVITY_COUNT],
                         GpuActivity activity, const GpuPiece *piece)
{
    int64_t from = MAX(piece->ts, covered_to[activity]);
    if (piece->end <= from)
        return;
    device->activity_ns[activity] += piece->end - from;
    for (GpuActivity other = 0; other < GPU_ACTIVITY_COUNT; other++)
        if ((activity == GPU_COMPUTE) != (other == GPU_COMPUTE) && covered_to[other] > from)
            device->overlap_ns[other == GPU_COMPUTE ? activity : other] +=
                MIN(piece->end, covered_to[other]) - from;
    covered_to[activity] = piece->end;
}

/* The part of the range in which the device's processes were recorded. */
static TimeRange window_of(const GpuReport *report, const GpuDevice *device)
{
    TimeRange window = {TIME_LIMIT, -TIME_LIMIT};
    for (size_t i = 0; i < device->queues.count; i++) {
        const Track *queue = &device->queues.items[i];
        const Process *process = &queue->trace->processes.items[queue->process];
        window.from = MIN(window.from, process->first_time);
        window.to = MAX(window.to, process->last_time);
    }
    window.from = MIN(MAX(window.from, report->range.from), window.to);
    return (TimeRange){window.from, MAX(window.from, MIN(window.to, report->range.to))};
}

static bool merge_queues(Measuring *measuring, DeviceReport *device)
{
    GpuReport *report = measuring->report;
    const Scope *scope = measuring->scope;
    const GpuDevice *gpu = device->device;
    GpuUsage *usage = &device->usage;
    TimeRange window = window_of(report, gpu);
    int64_t covered_to[] = {INT64_MIN, INT64_MIN, INT64_MIN}, lead_in[IDLE_CAUSE_COUNT] = {0};
    PieceReader reader;
    if (!pieces_open(scope, gpu->queues.items, gpu->queues.count, report->range, &reader))
        return false;
    for (GpuPiece piece; pieces_next(&reader, &piece);) {
        if (!may_go_on(measuring))
            return false;
        bool follows_gap = usage->count && piece.ts > usage->span.to;
        if (follows_gap)
            add_gap(report, usage->span.to, &piece, usage->idle_ns);
        else if (!usage->count && gpu->is_calibrated && piece.ts > window.from)
            add_gap(report, window.from, &piece, lead_in);
        if ((follows_gap || !usage->count) && report->source->shows_waits &&
            !vec_push(scope->budget, &device->stretches, (BusyStretch){piece.ts, usage->busy_ns}))
            return scope_out_of_memory(scope);
        add_busy(usage, &piece);
        add_activity(device, covered_to, report->source->sites[piece.site].activity, &piece);
    }
    pieces_close(&reader);
    device->window_ns = MAX(window.to - window.from, usage->span.to - usage->span.from);
    return true;
}

static bool measure_device(Measuring *measuring, const GpuDevice *gpu)
{
    GpuReport *report = measuring->report;
    const Scope *scope = measuring->scope;
    DeviceReport device = {gpu};
    ZoneStats latencies = {0};
    if (!vec_extend(scope->budget, &latencies.sites, HISTOGRAM_COUNT))
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < gpu->queues.count; i++)
        if (!measure_queue(measuring, gpu, &gpu->queues.items[i], &latencies))
            return false;
    device.latency = sum_up_latencies(&latencies);
    if (!merge_queues(measuring, &device))
        return false;
    report->busy_ns += device.usage.busy_ns;
    return device.usage.count == 0 || vec_push(scope->budget, &report->devices, device) ||
           scope_out_of_memory(scope);
}

static int busiest_queue_first(const void *left, const void *right)
{
    const QueueReport *a = left, *b = right;
    int order = ORDER_OF(b->usage.busy_ns, a->usage.busy_ns);
    return order ? order : ORDER_OF(a->queue->index, b->queue->index);
}

static int heaviest_kernel_first(const void *left, const void *right)
{
    const GpuKernel *a = left, *b = right;
    return a->self_ns != b->self_ns ? ORDER_OF(b->self_ns, a->self_ns)
                                    : ORDER_OF(a->label, b->label);
}

bool gpu_measure(const GpuSource *source, TimeRange range, bool with_launchers, GpuReport *report)
{
    *report = (GpuReport){source, range};
    Measuring measuring = {report, &source->scope, with_launchers};
    for (size_t i = 0; i < source->devices.count; i++)
        if (!measure_device(&measuring, &source->devices.items[i]))
            return false;
    vec_sort(&report->queues, busiest_queue_first);
    vec_sort(&report->kernels, heaviest_kernel_first);
    for (size_t i = 0; i < report->gap_count; i++)
        if (!gpu_explain_gap(source, &report->gaps[i]))
            return false;
    if (!gpu_find_waits(report))
        return false;
    for (size_t i = 0; i < report->devices.count; i++)
        vec_free(&report->devices.items[i].stretches);
    return true;
}

const DeviceReport *gpu_busiest_device(const GpuReport *report)
{
    const DeviceReport *busiest = NULL;
    for (size_t i = 0; i < report->devices.count; i++)
        if (!busiest || report->devices.items[i].usage.busy_ns > busiest->usage.busy_ns)
            busiest = &report->devices.items[i];
    return busiest;
}
