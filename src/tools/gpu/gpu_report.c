#include "store/gpu_work.h"
#include "tools/call_scope.h"
#include "tools/gpu/gpu_words.h"

enum { DEVICE_ROWS = 8, QUEUE_ROWS = 8, WAIT_ROWS = 5, KERNEL_ROWS = 10, NAME_BYTES = 100 };

/* clang-format off */
#define NS_COLUMN(name) {name, CELL_INTEGER, UNIT_NS}
#define USAGE_COLUMNS \
    {"process_id", CELL_INTEGER, UNIT_ID}, {"count", CELL_INTEGER}, NS_COLUMN("busy_ns"), \
    NS_COLUMN("idle_ns"), NS_COLUMN("late_launch_ns"), NS_COLUMN("dependency_ns"), \
    NS_COLUMN("turnaround_ns"), NS_COLUMN("unknown_ns"), NS_COLUMN("outside_ns"), \
    NS_COLUMN("latency_p50_ns"), NS_COLUMN("latency_p99_ns"), NS_COLUMN("unqueued_latency_p50_ns")
/* clang-format on */

/* The tables that `show` chooses from, in its order. */
typedef enum { SHOW_KERNELS, SHOW_DEVICES, SHOW_QUEUES, SHOW_WAITS } Shown;

/* The chosen table is the reply's own, and is paged. Each of the others is a short one under `key`.
 */
static Rows begin_table(Call *call, const char *key, const Column *columns, size_t count,
                        uint64_t short_rows)
{
    if (key) {
        json_object(call->reply, key);
        return rows_begin_fixed(call, columns, count, short_rows);
    }
    Rows rows = rows_begin(call, columns, count);
    if (!arg_given(call, "limit") && !arg_given(call, "show"))
        rows.limit = short_rows;
    return rows;
}

static void end_table(Rows *rows, size_t total)
{
    rows_end(rows);
    json_int(rows->call->reply, "total_rows", (int64_t)total);
    if (!rows->is_paged)
        json_end_object(rows->call->reply);
}

static void write_label(Rows *rows, const GpuReport *report, uint32_t label)
{
    rows_excerpt(rows, gpu_label_name(report, label), NAME_BYTES);
}

static void write_usage(Rows *rows, const DeviceReport *device, const Track *queue,
                        const GpuUsage *usage, const LaunchLatency *latency)
{
    rows_int(rows, queue->process);
    rows_int(rows, usage->count);
    rows_int(rows, usage->busy_ns);
    rows_int(rows, device->window_ns - usage->busy_ns);
    for (IdleCause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
        bool is_known = device->device->is_calibrated || cause == IDLE_UNKNOWN;
        rows_int(rows, is_known ? usage->idle_ns[cause] : ABSENT);
    }
    rows_int(rows, device->window_ns - (usage->span.to - usage->span.from));
    rows_int(rows, latency->p50_ns);
    rows_int(rows, latency->p99_ns);
    rows_int(rows, latency->unqueued_p50_ns);
}

static void write_devices(Call *call, const char *key, const GpuReport *report)
{
    static const Column columns[] = {
        {"device", CELL_TEXT},
        USAGE_COLUMNS,
        NS_COLUMN("compute_ns"),
        NS_COLUMN("copy_ns"),
        NS_COLUMN("copy_overlap_ns"),
        NS_COLUMN("communication_ns"),
        NS_COLUMN("communication_overlap_ns"),
        {"calibrated", CELL_BOOLEAN},
    };
    Rows rows = begin_table(call, key, columns, COUNT_OF(columns), DEVICE_ROWS);
    for (size_t i = 0; i < report->devices.count && !rows.truncated; i++) {
        const DeviceReport *device = &report->devices.items[i];
        if (!rows_next(&rows))
            continue;
        rows_text(&rows, phrase_device(call->trace, device->device).text);
        write_usage(&rows, device, device->device->queues.items, &device->usage, &device->latency);
        bool has_kinds = gpu_device_is_traced(device->device);
        for (GpuActivity activity = 0; activity < GPU_ACTIVITY_COUNT; activity++) {
            rows_int(&rows, has_kinds ? device->activity_ns[activity] : ABSENT);
            if (activity != GPU_COMPUTE)
                rows_int(&rows, has_kinds ? device->overlap_ns[activity] : ABSENT);
        }
        rows_bool(&rows, device->device->is_calibrated);
    }
    end_table(&rows, report->devices.count);
}

static void write_queues(Call *call, const char *key, const GpuReport *report)
{
    static const Column columns[] = {
        {"queue", CELL_TEXT}, {"context_id", CELL_INTEGER, UNIT_ID}, USAGE_COLUMNS};
    Rows rows = begin_table(call, key, columns, COUNT_OF(columns), QUEUE_ROWS);
    for (size_t i = 0; i < report->queues.count && !rows.truncated; i++) {
        const QueueReport *queue = &report->queues.items[i];
        if (!rows_next(&rows))
            continue;
        const GpuContext *context = gpu_queue_context(queue->queue);
        rows_excerpt(&rows, trace_string(call->trace, context->name), NAME_BYTES);
        rows_int(&rows, context->id);
        write_usage(&rows, &report->devices.items[queue->device], queue->queue, &queue->usage,
                    &queue->latency);
    }
    end_table(&rows, report->queues.count);
}

static void write_gaps(Call *call, const GpuReport *report)
{
    static const Column columns[] = {
        {"device", CELL_TEXT},
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        NS_COLUMN("dur"),
        {"cause", CELL_TEXT},
        {"tid", CELL_INTEGER, UNIT_ID},
        {"thread", CELL_TEXT},
        {"doing", CELL_TEXT},
        NS_COLUMN("doing_ns"),
        {"next_zone_id", CELL_INTEGER, UNIT_ID},
    };
    static const char *const causes[] = {"late_launch", "dependency", "turnaround", NULL};
    json_object(call->reply, "gaps");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), MOST_GPU_GAPS);
    for (size_t i = 0; i < report->gap_count && rows_next(&rows); i++) {
        const GpuGap *gap = &report->gaps[i];
        rows_text(&rows,
                  phrase_device(call->trace, report->devices.items[gap->device].device).text);
        rows_int(&rows, gap->next.queue->process);
        rows_int(&rows, gap->ts);
        rows_int(&rows, gap->dur);
        rows_text(&rows, causes[gap->cause]);
        rows_thread(&rows, call->trace, gap->next.thread);
        if (gap->doing == NO_LABEL && gap->doing_ns != ABSENT)
            rows_text(&rows, "(no zone)");
        else
            write_label(&rows, report, gap->doing);
        rows_int(&rows, gap->doing_ns);
        rows_int(&rows, track_zone_id(gap->next.queue, gap->next.row));
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_waits(Call *call, const char *key, const GpuReport *report)
{
    static const Column columns[] = {
        {"call", CELL_TEXT},
        {"caller", CELL_TEXT},
        {"count", CELL_INTEGER},
        NS_COLUMN("wait_ns"),
        NS_COLUMN("gpu_busy_ns"),
        NS_COLUMN("max_ns"),
        {"zone_id", CELL_INTEGER, UNIT_ID},
    };
    Rows rows = begin_table(call, key, columns, COUNT_OF(columns), WAIT_ROWS);
    for (size_t i = 0; i < report->waits.count && !rows.truncated; i++) {
        const GpuWait *wait = &report->waits.items[i];
        if (!rows_next(&rows))
            continue;
        write_label(&rows, report, wait->call);
        write_label(&rows, report, wait->caller);
        rows_int(&rows, wait->count);
        rows_int(&rows, wait->wait_ns);
        rows_int(&rows, wait->busy_ns);
        rows_int(&rows, wait->max_ns);
        rows_int(&rows, wait->longest_id);
    }
    end_table(&rows, report->waits.count);
}

static void write_kernels(Call *call, const char *key, const GpuReport *report)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},      {"kind", CELL_TEXT},
        {"count", CELL_INTEGER},  NS_COLUMN("self_ns"),
        NS_COLUMN("max_ns"),      {"launched_by", CELL_TEXT},
        NS_COLUMN("launched_ns"), {"zone_id", CELL_INTEGER, UNIT_ID},
    };
    static const char *const kinds[] = {"compute", "copy", "communication"};
    Rows rows = begin_table(call, key, columns, COUNT_OF(columns), KERNEL_ROWS);
    for (size_t i = 0; i < report->kernels.count && !rows.truncated; i++) {
        const GpuKernel *kernel = &report->kernels.items[i];
        if (!rows_next(&rows))
            continue;
        const GpuPiece *longest = &kernel->longest;
        int64_t site = table_get(longest->queue->zones, longest->row, GPU_SITE);
        bool has_kind = gpu_work_kind(call->trace, site) != GPU_WORK_ZONE;
        rows_kernel_name(&rows, gpu_label_name(report, kernel->label));
        rows_text(&rows, has_kind ? kinds[kernel->activity] : NULL);
        rows_int(&rows, kernel->count);
        rows_int(&rows, kernel->self_ns);
        rows_int(&rows, kernel->max_ns);
        write_label(&rows, report, kernel->launcher);
        rows_int(&rows, kernel->launcher ? kernel->launcher_ns : ABSENT);
        rows_int(&rows, track_zone_id(longest->queue, longest->row));
    }
    end_table(&rows, report->kernels.count);
}

static const char *why_no_work(const Trace *trace)
{
    static const char *const advice[] = {
        [ORIGIN_TRACY] =
            "This capture has no GPU zones. They come from macros such as TracyVkZone.",
        [ORIGIN_CHROME] =
            "This trace has no GPU work. PyTorch records it with ProfilerActivity.CUDA.",
        [ORIGIN_NSIGHT] = "This export has no GPU work. Record with nsys profile --trace=cuda."};
    return trace_count(trace, TABLE_GPU_ZONES) ? "No GPU work with times passes these filters."
                                               : advice[trace_origin(trace)];
}

static bool write_summary(Call *call, const GpuReport *report)
{
    Buffer summary = {.budget = call->budget};
    const char *bound = NULL;
    if (report->devices.count) {
        GpuVerdict verdict = gpu_judge(report);
        bound = bound_name(verdict.bound);
        describe_gpu_verdict(&summary, report, &verdict);
        if (!verdict.device->device->is_calibrated)
            buffer_add_text(&summary, " Its clock is not calibrated: durations hold, but launch "
                                      "latency and the causes of gaps are unknown.");
    } else {
        buffer_add_text(&summary, why_no_work(call->trace));
    }
    describe_top_kernels(&summary, report, 1);
    json_string(call->reply, "summary", buffer_text(&summary));
    json_string(call->reply, "bound_by", bound);
    json_int(call->reply, "busy_ns", report->busy_ns);
    json_int_or_null(call->reply, "cpu_wait_ns", report->wait_ns);
    return !summary.failed || call_out_of_memory(call);
}

static bool run(Call *call)
{
    static void (*const writers[])(Call *, const char *,
                                   const GpuReport *) = {[SHOW_KERNELS] = write_kernels,
                                                         [SHOW_DEVICES] = write_devices,
                                                         [SHOW_QUEUES] = write_queues,
                                                         [SHOW_WAITS] = write_waits};
    Scope scope;
    GpuSource source;
    GpuReport report;
    if (!call_scope(call, call->trace, &scope) || !gpu_source_open(&scope, &source) ||
        !gpu_measure(&source, scope.filter.range, true, &report) || !write_summary(call, &report))
        return false;
    if (arg_given(call, "show")) {
        writers[arg_choice(call, "show")](call, NULL, &report);
        return true;
    }
    if (report.devices.count) {
        write_devices(call, "devices", &report);
        write_queues(call, "queues", &report);
        write_gaps(call, &report);
        write_waits(call, "waits", &report);
    }
    write_kernels(call, NULL, &report);
    return true;
}

const Tool gpu_report_tool = {
    .name = "gpu_report",
    .title = "GPU use",
    .description = "Is the GPU busy, and if not why: gaps, launch latency, overlap, CPU waits, top "
                   "kernels. zone_detail has whole names.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"show", ARG_STRING, "Only this table, in full",
             .choices = "kernels|devices|queues|waits", .brief = BRIEF_NAME_ONLY},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "gpu",
};
