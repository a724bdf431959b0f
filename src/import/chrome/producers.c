/* Not every complete event is a zone. PyTorch writes GPU work and training steps so, clang and
 * PyTorch write summaries of time that other events hold, and our own export writes frames. */
#include "import/chrome/import.h"
#include "import/chrome/reader.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

static bool has_category(const ChromeReader *reader, const char *category)
{
    return strcmp(reader->event.category, category) == 0;
}

static const Token *argument(const ChromeReader *reader, const char *name)
{
    return token_member(reader->event.fields.args, name);
}

static int64_t number_argument(const ChromeReader *reader, const char *name)
{
    int64_t number;
    return token_scaled(argument(reader, name), 0, &number) ? number : ABSENT;
}

static bool is_frame(const ChromeReader *reader)
{
    return has_category(reader, CHROME_CONTINUOUS_FRAME) ||
           has_category(reader, CHROME_SEPARATE_FRAME);
}

bool chrome_is_no_zone(const ChromeReader *reader)
{
    return is_frame(reader) || has_category(reader, CHROME_SECTION);
}

static bool add_frame(ChromeReader *reader)
{
    Import *import = reader->import;
    const ChromeEvent *event = &reader->event;
    bool continuous = has_category(reader, CHROME_CONTINUOUS_FRAME);
    StringId name = continuous && strcmp(event->name, "main") == 0
                        ? 0
                        : builder_name(import->builder, event->name, strlen(event->name));
    SeriesKind kind = continuous ? SERIES_CONTINUOUS_FRAMES : SERIES_SEPARATE_FRAMES;
    return import_frame(import, import_series(import, kind, event->process, name), event->ts,
                        event->end);
}

static bool add_section(ChromeReader *reader, const char *category)
{
    Import *import = reader->import;
    const ChromeEvent *event = &reader->event;
    return import_section(import, (Section){event->ts, event->end, import_name(import, category),
                                            import_name(import, event->name), event->process});
}

/* PyTorch before 1.12 says Kernel, Memcpy and Memset. Other programs have a category "kernel" too,
 * but no streams. */
static GpuWorkKind gpu_work_kind_of(const ChromeReader *reader)
{
    const char *category = reader->event.category, *bare = text_after(category, "gpu_");
    static const char *const names[] = {
        [GPU_WORK_KERNEL] = "kernel", [GPU_WORK_COPY] = "memcpy", [GPU_WORK_FILL] = "memset"};
    for (GpuWorkKind kind = GPU_WORK_KERNEL; *category && kind <= GPU_WORK_FILL; kind++)
        if (strcasecmp(bare ? bare : category, names[kind]) == 0)
            return argument(reader, "stream") || argument(reader, "correlation") ? kind
                                                                                 : GPU_WORK_ZONE;
    return GPU_WORK_ZONE;
}

static GpuArgs read_gpu_args(const ChromeReader *reader)
{
    GpuArgs args = gpu_no_args();
    for (GpuArg first = 0; first < GPU_ARG_COUNT; first += gpu_arg_is_extent(first) ? 3 : 1) {
        if (!gpu_arg_is_extent(first)) {
            args.values[first] = number_argument(reader, gpu_arg_name(first));
            continue;
        }
        const Token *extent = argument(reader, gpu_arg_name(first));
        GpuArg axis = first;
        int64_t size;
        FOR_ITEMS (item, extent)
            if (axis < first + 3 && token_scaled(item, 0, &size))
                args.values[axis++] = size;
    }
    return args;
}

static bool add_gpu_work(ChromeReader *reader, GpuWorkKind kind)
{
    Import *import = reader->import;
    const ChromeEvent *event = &reader->event;
    reader->is_from_pytorch = true;
    GpuQueue id = {number_argument(reader, "device"), number_argument(reader, "stream")};
    if (id.device == ABSENT)
        id.device = (int64_t)import->processes.items[event->process].info.pid;
    if (id.queue == ABSENT)
        id.queue = (int64_t)import->tracks.items[event->track].tid;
    StringId name = import_name(import, event->name);
    StringId whole_name = chrome_name(reader, argument(reader, CHROME_WHOLE_NAME));
    int64_t site = import_site(import, name, whole_name ? whole_name : name,
                               import_name(import, gpu_work_kind_name(kind)), 0);
    GpuWork work = {event->ts, event->end, number_argument(reader, "correlation"), (uint32_t)site};
    GpuArgs args = read_gpu_args(reader);
    return site >= 0 &&
           import_gpu_work(import, import_queue(import, event->process, id), work, &args);
}

/* PyTorch measures Python's frames, annotations and operators apart, all on the same threads.
 * Before 1.12, operators have the category Operator. */
static bool add_zone(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    bool is_python = has_category(reader, "python_function");
    bool is_serial = is_python || has_category(reader, "user_annotation") ||
                     has_category(reader, "cpu_op") || has_category(reader, "Operator");
    int64_t correlation = number_argument(reader, "correlation");
    /* A `loc` shows our own export, which has the steps as frames already. */
    return chrome_add_zone(reader, (Slice){.serial = is_serial, .yields = is_python}) &&
           (correlation == ABSENT ||
            import_launch(reader->import, event->track, event->ts, event->end, correlation)) &&
           (event->fields.loc || import_training_step(reader->import, event->process, event->name,
                                                      event->ts, event->end));
}

bool chrome_is_launch_arrow(const ChromeReader *reader)
{
    return has_category(reader, "ac2g") || has_category(reader, "async_cpu_to_gpu") ||
           (has_category(reader, "async") && strcmp(reader->event.name, "launch") == 0 &&
            reader->is_from_pytorch);
}

bool chrome_read_complete(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    if (is_frame(reader))
        return add_frame(reader);
    if (has_category(reader, CHROME_SECTION))
        return add_section(reader, token_text(argument(reader, "category"), &reader->text));
    if (text_after(event->name, "Total ") && argument(reader, "avg ms"))
        return add_section(reader, "summary");
    if (has_category(reader, "Trace") &&
        (token_equals(event->fields.pid, "Spans") || token_equals(event->fields.pid, "Traces"))) {
        reader->is_from_pytorch = true;
        return add_section(reader, "summary");
    }
    /* These lie on a GPU's tracks, but are ranges over its work, or waits for it. */
    if (has_category(reader, "gpu_user_annotation") || has_category(reader, "cuda_sync") ||
        has_category(reader, "cuda_profiler_range"))
        return add_section(reader, event->category);
    GpuWorkKind kind = gpu_work_kind_of(reader);
    return kind == GPU_WORK_ZONE ? add_zone(reader) : add_gpu_work(reader, kind);
}

bool chrome_read_devices(ChromeReader *reader, const Token *devices)
{
    Import *import = reader->import;
    FOR_ITEMS (device, devices) {
        int64_t id;
        if (token_scaled(token_member(device, "id"), 0, &id) &&
            !map_put(import->scratch, &import->device_models, (uint64_t)id,
                     (uint64_t)chrome_name(reader, token_member(device, "name"))))
            return false;
    }
    return true;
}

/* PyTorch gives a pid to each GPU, and to its own notes. Under the pids 0 and -1 it also puts the
 * threads whose ids it does not know, and its overhead. */
void chrome_mark_headings(ChromeReader *reader)
{
    Import *import = reader->import;
    ImportProcess *processes = import->processes.items;
    if (!reader->is_from_pytorch)
        return;
    for (size_t i = 0; i < import->processes.count; i++)
        processes[i].is_heading = true;
    for (size_t i = 0; i < import->tracks.count; i++) {
        const ImportTrack *track = &import->tracks.items[i];
        if ((track->slices.all.count || track->async_slices.all.count) &&
            (int64_t)processes[track->process].info.pid > 0)
            processes[track->process].is_heading = false;
    }
    for (size_t i = 0; i < import->edges.count; i++)
        processes[import->tracks.items[import->edges.items[i].track].process].is_heading = false;
    for (size_t i = 0; i < import->launches.count; i++)
        processes[import->launches.items[i].process].is_heading = false;
}

/* PyTorch labels every process "CPU". Its rank tells it from the others of a job. */
void chrome_label_with_rank(ChromeReader *reader)
{
    Import *import = reader->import;
    char label[32];
    snprintf(label, sizeof label, "rank %lld", (long long)reader->rank);
    for (size_t i = 0; i < import->processes.count && reader->rank >= 0; i++) {
        Process *process = &import->processes.items[i].info;
        if (!process->label ||
            strcmp(trace_name(import->builder->trace, process->label), "CPU") == 0)
            process->label = import_name(import, label);
    }
}
