#include "export/chrome.h"

#include "base/file.h"
#include "base/json.h"
#include "import/chrome/import.h"
#include "store/gpu_work.h"
#include "store/zones.h"

#include <errno.h>
#include <math.h>

enum { FLUSH_BYTES = 1 << 16, FIRST_SPARE_ID = 1 << 30 };

typedef struct {
    int64_t pid, tid;
} Place;

typedef struct {
    const Trace *trace;
    const Filter *filter;
    int fd;
    Budget *scratch;
    Progress *progress;
    ChromeExport *result;
    Error *error;

    Json json;
    uint64_t total;
    int64_t *pids;
    Place *threads;
    Map taken_ids;
    Map categories; /* the names of those of the sections being written, by id */
    int64_t spare_id, flows;
    const GpuContext *context; /* of the GPU track being written */
    GpuQueue queue;
} Exporter;

static bool flush(Exporter *exporter)
{
    Buffer *out = &exporter->json.out;
    if (out->failed)
        return fail_memory(exporter->error, exporter->scratch);
    if (!write_all(exporter->fd, out->data, out->size))
        return fail_errno(exporter->error, errno, "cannot write the trace");
    buffer_truncate(out, 0);
    return progress_report(exporter->progress, exporter->result->events, exporter->total,
                           exporter->error);
}

/* Viewers want ids of 31 bits, and merge those that are equal. `scope` is 0 for a pid. */
static int64_t claim_id(Exporter *exporter, uint64_t scope, uint64_t wanted)
{
    while (wanted == 0 || wanted > INT32_MAX ||
           map_find(&exporter->taken_ids, scope << 32 | wanted))
        wanted = (uint64_t)exporter->spare_id++;
    if (!map_put(exporter->scratch, &exporter->taken_ids, scope << 32 | wanted, 1))
        exporter->json.out.failed = true;
    return (int64_t)wanted;
}

static Place claim_place(Exporter *exporter, uint32_t process, uint64_t tid)
{
    return (Place){exporter->pids[process], claim_id(exporter, (uint64_t)process + 1, tid)};
}

static void add_microseconds(Json *json, const char *key, int64_t ns)
{
    ns = ns < 0 ? 0 : ns;
    json_int(json, key, ns / 1000);
    char fraction[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
                       (char)('0' + ns % 10)};
    buffer_add(&json->out, fraction, ns % 1000 ? sizeof fraction : 0);
}

static Json *begin_event(Exporter *exporter, const char *phase, const char *name, Place place)
{
    Json *json = &exporter->json;
    buffer_add_text(&json->out, json->needs_comma ? ",\n" : "\n");
    json->needs_comma = false;
    json_object(json, NULL);
    json_string(json, "ph", phase);
    json_string(json, "name", name);
    json_int(json, "pid", place.pid);
    json_int(json, "tid", place.tid);
    return json;
}

static Json *begin_timed(Exporter *exporter, const char *phase, const char *name, Place place,
                         int64_t ts)
{
    Json *json = begin_event(exporter, phase, name, place);
    add_microseconds(json, "ts", ts + exporter->result->shift_ns);
    exporter->result->events++;
    return json;
}

static Json *begin_slice(Exporter *exporter, const char *name, Place place, int64_t ts, int64_t dur)
{
    Json *json = begin_timed(exporter, dur == ABSENT ? "B" : "X", name, place, ts);
    if (dur != ABSENT)
        add_microseconds(json, "dur", dur);
    return json;
}

static bool end_event(Exporter *exporter)
{
    json_end_object(&exporter->json);
    return (exporter->json.out.size < FLUSH_BYTES && !exporter->json.out.failed) || flush(exporter);
}

static bool write_name(Exporter *exporter, const char *kind, Place place, const char *prefix,
                       const char *name)
{
    if (!name)
        return true;
    Json *json = begin_event(exporter, "M", kind, place);
    json_object(json, "args");
    json_printf(json, "name", "%s%s", prefix, name);
    json_end_object(json);
    return end_event(exporter);
}

static bool write_label(Exporter *exporter, Place place, const char *label)
{
    if (!label)
        return true;
    Json *json = begin_event(exporter, "M", "process_labels", place);
    json_object(json, "args");
    json_string(json, "labels", label);
    json_end_object(json);
    return end_event(exporter);
}

static bool write_names(Exporter *exporter)
{
    const Trace *trace = exporter->trace;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Process *process = &trace->processes.items[i];
        exporter->pids[i] = claim_id(exporter, 0, process->pid);
        Place place = {exporter->pids[i]};
        if (filter_has_process(exporter->filter, i) &&
            (!write_name(exporter, "process_name", place, "",
                         trace_string(trace, process->program)) ||
             !write_label(exporter, place, trace_string(trace, process->label))))
            return false;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        exporter->threads[i] = claim_place(exporter, thread->process, thread->tid);
        if (filter_has_thread(exporter->filter, (int64_t)i) &&
            !write_name(exporter, "thread_name", exporter->threads[i], "",
                        trace_string(trace, thread->name)))
            return false;
    }
    return true;
}

static void add_location(Exporter *exporter, int64_t site)
{
    const Site *found = site == ABSENT ? NULL : &exporter->trace->sites.items[site];
    const char *file = found ? trace_string(exporter->trace, found->file) : NULL;
    if (file && *file)
        json_printf(&exporter->json, "loc", "%s:%u", file, found->line);
}

/* Writes the event for one row of the table of the `owner`th thread, plot and so on. */
typedef bool RowWriter(Exporter *exporter, size_t owner, Place place, uint64_t row,
                       const int64_t *values);

static bool write_rows(Exporter *exporter, const Table *table, TimeRange range, RowWriter *write,
                       size_t owner, Place place)
{
    Span span;
    for (Scan scan = table_scan(table, range); scan_next(&scan, &span);) {
        for (uint64_t row = span.first; row < span.first + span.count; row++) {
            int64_t values[TABLE_MAX_COLUMNS];
            table_get_row(table, row, values);
            if (!write(exporter, owner, place, row, values))
                return false;
        }
    }
    return true;
}

static bool write_zone(Exporter *exporter, size_t thread, Place place, uint64_t row,
                       const int64_t *zone)
{
    (void)row;
    const Trace *trace = exporter->trace;
    Json *json = begin_slice(exporter, trace_site_name(trace, zone[ZONE_SITE]), place,
                             zone[ZONE_TS], zone[ZONE_DUR]);
    add_location(exporter, zone[ZONE_SITE]);
    ZoneExtra extra = zone_extra(trace, thread, zone[ZONE_EXTRA]);
    const char *name = trace_string(trace, extra.name), *text = trace_string(trace, extra.text);
    if (name || text) {
        json_object(json, "args");
        if (name)
            json_string(json, "name", name);
        if (text)
            json_string(json, "text", text);
        json_end_object(json);
    }
    return end_event(exporter);
}

/* Begins an end of the latest flow. */
static Json *begin_flow(Exporter *exporter, const char *phase, const char *category,
                        const char *name, Place place, int64_t ts)
{
    Json *json = begin_timed(exporter, phase, name ? name : "", place, ts);
    json_string(json, "cat", category ? category : "");
    json_int(json, "id", exporter->flows);
    return json;
}

/* Ends the event of a kernel, copy or fill as PyTorch would, and adds an arrow from its launch. */
static bool end_gpu_work(Exporter *exporter, Place place, const int64_t *zone, GpuWorkKind kind)
{
    const Site *site = &exporter->trace->sites.items[zone[GPU_SITE]];
    const char *whole_name = trace_name(exporter->trace, site->function);
    Json *json = &exporter->json;
    json_string(json, "cat", gpu_work_kind_name(kind));
    json_object(json, "args");
    json_int(json, "device", exporter->queue.device);
    json_int(json, "stream", exporter->queue.queue);
    json_int(json, "correlation", ++exporter->flows);
    GpuArgs args = gpu_work_args(exporter->trace, exporter->context, zone);
    gpu_args_write(&args, json);
    if (strcmp(whole_name, trace_site_name(exporter->trace, zone[GPU_SITE])) != 0)
        json_string(json, CHROME_WHOLE_NAME, whole_name);
    json_end_object(json);
    if (zone[GPU_THREAD] == ABSENT)
        return end_event(exporter);
    json_end_object(json);
    begin_flow(exporter, "s", CHROME_LAUNCH, "launch", exporter->threads[zone[GPU_THREAD]],
               zone[GPU_CPU_START]);
    if (zone[GPU_CPU_END] != ABSENT)
        add_microseconds(json, "dur", zone[GPU_CPU_END] - zone[GPU_CPU_START]);
    json_end_object(json);
    begin_flow(exporter, "f", CHROME_LAUNCH, "launch", place, zone[GPU_START]);
    json_string(json, "bp", "e");
    return end_event(exporter);
}

static bool write_gpu_zone(Exporter *exporter, size_t track, Place place, uint64_t row,
                           const int64_t *zone)
{
    (void)track, (void)row;
    int64_t start = zone[GPU_START], ts = start == ABSENT ? zone[GPU_CPU_START] : start;
    const Filter *filter = exporter->filter;
    if (ts < filter->range.from || ts >= filter->range.to ||
        !filter_has_thread(filter, zone[GPU_THREAD]))
        return true;
    if (start == ABSENT) {
        exporter->result->untimed++;
        return true;
    }
    begin_slice(exporter, trace_site_name(exporter->trace, zone[GPU_SITE]), place, start,
                zone[GPU_END] == ABSENT ? ABSENT : zone[GPU_END] - start);
    GpuWorkKind kind = gpu_work_kind(exporter->trace, zone[GPU_SITE]);
    if (kind != GPU_WORK_ZONE && exporter->queue.device != ABSENT)
        return end_gpu_work(exporter, place, zone, kind);
    add_location(exporter, zone[GPU_SITE]);
    return end_event(exporter);
}

static bool write_link(Exporter *exporter, size_t process, Place place, uint64_t row,
                       const int64_t *link)
{
    (void)process, (void)place, (void)row;
    const Filter *filter = exporter->filter;
    if (!filter_has_thread(filter, link[LINK_THREAD]) ||
        !filter_has_thread(filter, link[LINK_TO_THREAD]) || link[LINK_TO_TS] >= filter->range.to)
        return true;
    const char *name = trace_string(exporter->trace, link[LINK_NAME]);
    const char *category = trace_string(exporter->trace, link[LINK_CATEGORY]);
    exporter->flows++;
    json_end_object(begin_flow(exporter, "s", category, name, exporter->threads[link[LINK_THREAD]],
                               link[LINK_TS]));
    Json *json = begin_flow(exporter, "f", category, name, exporter->threads[link[LINK_TO_THREAD]],
                            link[LINK_TO_TS]);
    if (!link[LINK_TO_NEXT])
        json_string(json, "bp", "e");
    return end_event(exporter);
}

static bool write_section(Exporter *exporter, size_t process, Place place, uint64_t row,
                          const int64_t *section)
{
    (void)process, (void)row;
    const Trace *trace = exporter->trace;
    Json *json = begin_slice(exporter, trace_name(trace, section[SECTION_TEXT]), place,
                             section[SECTION_TS], section[SECTION_DUR]);
    json_string(json, "cat", CHROME_SECTION);
    const uint64_t *name = map_find(&exporter->categories, (uint64_t)section[SECTION_CATEGORY]);
    if (name) {
        json_object(json, "args");
        json_string(json, "category", trace_string(trace, (StringId)*name));
        json_end_object(json);
    }
    return end_event(exporter);
}

static bool write_sections(Exporter *exporter, size_t process)
{
    const Table *sections = trace_process_table(exporter->trace, process, TABLE_SECTIONS);
    const Table *names = trace_process_table(exporter->trace, process, TABLE_SECTION_CATEGORIES);
    if (table_count(sections) == 0)
        return true;
    map_free(&exporter->categories);
    for (uint64_t row = names->first; row < names->end; row++)
        if (!map_put(exporter->scratch, &exporter->categories,
                     (uint64_t)table_get(names, row, CATEGORY_ID),
                     (uint64_t)table_get(names, row, CATEGORY_NAME)))
            return fail_memory(exporter->error, exporter->scratch);
    Place place = claim_place(exporter, (uint32_t)process, 0);
    return write_name(exporter, "thread_name", place, "", "Sections") &&
           write_rows(exporter, sections, exporter->filter->range, write_section, process, place);
}

static bool write_frame(Exporter *exporter, size_t index, Place place, uint64_t row,
                        const int64_t *frame)
{
    const Trace *trace = exporter->trace;
    const FrameSet *set = &trace->frame_sets.items[index];
    if (frame_is_startup(trace, set, row))
        return true; /* a reader would take it for a very slow frame */
    Json *json = begin_slice(exporter, trace_frame_set_name(trace, index), place, frame[FRAME_TS],
                             frame_duration(trace, set, row));
    json_string(json, "cat", set->continuous ? CHROME_CONTINUOUS_FRAME : CHROME_SEPARATE_FRAME);
    json_object(json, "args");
    json_int(json, "number", frame_number(trace, set, row));
    json_end_object(json);
    return end_event(exporter);
}

static bool write_instant(Exporter *exporter, int64_t thread, Place place, int64_t ts,
                          StringId text, int64_t severity)
{
    if (!filter_has_thread(exporter->filter, thread))
        return true;
    Json *json = begin_timed(exporter, "i", trace_name(exporter->trace, text),
                             thread == ABSENT ? place : exporter->threads[thread], ts);
    json_string(json, "s", thread == ABSENT ? "p" : "t");
    if (severity_name(severity))
        json_string(json, "cat", severity_name(severity));
    return end_event(exporter);
}

static bool write_message(Exporter *exporter, size_t process, Place place, uint64_t row,
                          const int64_t *message)
{
    (void)process, (void)row;
    return write_instant(exporter, message[MESSAGE_THREAD], place, message[MESSAGE_TS],
                         message[MESSAGE_TEXT], message[MESSAGE_SEVERITY]);
}

static bool write_point(Exporter *exporter, size_t plot, Place place, uint64_t row,
                        const int64_t *point)
{
    (void)row;
    double value = bits_to_double(point[POINT_VALUE]);
    if (!isfinite(value))
        return true;
    Json *json =
        begin_timed(exporter, "C", trace_plot_name(exporter->trace, plot), place, point[POINT_TS]);
    json_object(json, "args");
    json_number(json, "value", value);
    json_end_object(json);
    return end_event(exporter);
}

static bool write_threads_and_processes(Exporter *exporter)
{
    const Trace *trace = exporter->trace;
    TimeRange range = exporter->filter->range;
    for (size_t i = 0; i < trace->threads.count; i++)
        if (filter_has_thread(exporter->filter, (int64_t)i) &&
            !write_rows(exporter, trace_thread_table(trace, i, TABLE_ZONES), range, write_zone, i,
                        exporter->threads[i]))
            return false;
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (!filter_has_process(exporter->filter, i))
            continue;
        const Crash *crash = &trace->processes.items[i].crash;
        Place place = {exporter->pids[i]};
        if (!write_rows(exporter, trace_process_table(trace, i, TABLE_MESSAGES), range,
                        write_message, i, place) ||
            !write_rows(exporter, trace_process_table(trace, i, TABLE_LINKS), range, write_link, i,
                        place) ||
            !write_sections(exporter, i))
            return false;
        if (crash->happened && crash->ts >= range.from && crash->ts < range.to &&
            !write_instant(exporter, crash->thread, place, crash->ts, crash->message,
                           SEVERITY_FATAL))
            return false;
    }
    return true;
}

static bool write_other_tracks(Exporter *exporter)
{
    const Trace *trace = exporter->trace;
    const Filter *filter = exporter->filter;
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        const Table *frames = trace_table(trace, set->frames);
        if (!filter_has_process(filter, set->process) || table_count(frames) == 0)
            continue;
        Place place = claim_place(exporter, set->process, 0);
        if (!write_name(exporter, "thread_name", place,
                        "Frames: ", trace_frame_set_name(trace, i)) ||
            !write_rows(exporter, frames, filter->range, write_frame, i, place))
            return false;
    }
    for (size_t i = 0; i < trace->gpu_tracks.count; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[i];
        const GpuContext *context = &trace->gpu_contexts.items[track->context];
        if (!filter_has_process(filter, context->process))
            continue;
        Place place = claim_place(exporter, context->process, 0);
        exporter->context = context;
        exporter->queue = gpu_context_queue(trace, context);
        if (!write_name(exporter, "thread_name", place,
                        exporter->queue.device == ABSENT ? "GPU: " : "",
                        trace_name(trace, context->name)) ||
            !write_rows(exporter, trace_table(trace, track->zones), ALL_TIME, write_gpu_zone, i,
                        place))
            return false;
    }
    for (size_t i = 0; i < trace->plots.count; i++) {
        const Plot *plot = &trace->plots.items[i];
        if (filter_has_process(filter, plot->process) &&
            !write_rows(exporter, trace_table(trace, plot->points), filter->range, write_point, i,
                        (Place){exporter->pids[plot->process]}))
            return false;
    }
    return true;
}

bool chrome_export(const Trace *trace, const Filter *filter, int fd, Budget *scratch,
                   Progress *progress, ChromeExport *result, Error *error)
{
    int64_t start = trace_extent(trace).from;
    *result = (ChromeExport){.shift_ns = start < 0 ? -start : 0};
    Exporter exporter = {trace,
                         filter,
                         fd,
                         scratch,
                         progress,
                         result,
                         error,
                         .json.out.budget = scratch,
                         .spare_id = FIRST_SPARE_ID};
    static const TableKind kinds[] = {TABLE_ZONES,     TABLE_MESSAGES,    TABLE_FRAMES,
                                      TABLE_GPU_ZONES, TABLE_PLOT_POINTS, TABLE_LINKS,
                                      TABLE_SECTIONS};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        exporter.total += trace_count(trace, kinds[i]);
    exporter.pids = mem_zeroed(scratch, trace->processes.count, sizeof *exporter.pids);
    exporter.threads = mem_zeroed(scratch, trace->threads.count, sizeof *exporter.threads);
    if (!exporter.pids || !exporter.threads)
        return fail_memory(error, scratch);

    Json *json = &exporter.json;
    json_object(json, NULL);
    json_string(json, "displayTimeUnit", "ns");
    json_array(json, "traceEvents");
    if (!write_names(&exporter) || !write_threads_and_processes(&exporter) ||
        !write_other_tracks(&exporter))
        return false;
    buffer_add_text(&json->out, "\n]}\n");
    return flush(&exporter);
}
