/* Stores GPU work as store/gpu_work.h describes, each piece tied to the call that launched it. */
#include "import/stages.h"

#include <stdio.h>

enum { TRACY_CUSTOM_CONTEXT = 7 };

static int compare_launches(const void *left, const void *right)
{
    const Launch *a = left, *b = right;
    if (a->correlation != b->correlation)
        return ORDER_OF(a->correlation, b->correlation);
    return a->process != b->process ? ORDER_OF(a->process, b->process) : ORDER_OF(a->ts, b->ts);
}

static int compare_work(const void *left, const void *right)
{
    const GpuWork *a = left, *b = right;
    if (a->ts != b->ts)
        return ORDER_OF(a->ts, b->ts);
    return a->end != b->end ? ORDER_OF(a->end, b->end) : ORDER_OF(a->site, b->site);
}

/* How many launches sort before or with `key`. */
static size_t count_up_to(const Import *import, Launch key)
{
    size_t low = 0, high = import->launches.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_launches(&import->launches.items[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of the process's calls with the work's number, the last that began before it. The two clocks can
 * be a little apart, so the first after it will do otherwise. NULL if there is none. */
static const Launch *find_launch(const Import *import, uint32_t process, const GpuWork *work)
{
    size_t after =
        count_up_to(import, (Launch){work->ts, 0, work->correlation, .process = process});
    for (size_t at = after ? after - 1 : 0; at <= after && at < import->launches.count; at++) {
        const Launch *launch = &import->launches.items[at];
        if (launch->correlation == work->correlation && launch->process == process)
            return launch;
    }
    return NULL;
}

/* A number holds within one process, so only one that no other process uses tells whose queue it
 * is. Without any, the queue stays under its heading, and no launch is claimed for its work. */
static uint32_t find_launching_process(const Import *import, const ImportQueue *queue)
{
    if (!import->processes.items[queue->process].is_heading)
        return queue->process;
    const Launch *launches = import->launches.items;
    for (size_t i = 0; i < queue->work.count; i++) {
        int64_t number = queue->work.items[i].correlation;
        size_t first = count_up_to(import, (Launch){INT64_MIN, 0, number});
        size_t end = count_up_to(import, (Launch){INT64_MAX, 0, number, .process = UINT32_MAX});
        if (first < end && launches[first].process == launches[end - 1].process)
            return launches[first].process;
    }
    return queue->process;
}

/* Returns the table for its zones, or NULL. */
static Table *add_context(Import *import, const ImportQueue *queue, uint32_t process)
{
    Builder *builder = import->builder;
    const uint64_t *model = map_find(&import->device_models, (uint64_t)queue->id.device);
    Buffer name = {.budget = import->scratch};
    buffer_printf(&name, GPU_QUEUE_NAME, (long long)queue->id.device, (long long)queue->id.queue);
    if (model && *model)
        buffer_printf(&name, " (%s)", trace_name(builder->trace, (StringId)*model));
    GpuContext context = {.process = import_index_of(import, process),
                          .id = (uint32_t)builder->trace->gpu_contexts.count,
                          .name = name.failed ? 0 : import_name(import, name.data),
                          .period = 1,
                          .type = TRACY_CUSTOM_CONTEXT,
                          .calibrated = true};
    buffer_free(&name);
    if (!context.name || builder_add_gpu_context(builder, context) < 0 ||
        builder_add_gpu_track(builder, (GpuTrack){.context = context.id}) < 0)
        return NULL;
    return builder_table(builder, vec_last(&builder->trace->gpu_tracks)->zones);
}

static int64_t end_in_trace(const Import *import, int64_t ts, int64_t end)
{
    return end == UNENDED ? ABSENT : (end < ts ? ts : end) - import->origin;
}

static void add_work(Import *import, Table *zones, const GpuWork *work, const Launch *launch)
{
    int64_t start = work->ts - import->origin;
    int64_t row[TABLE_MAX_COLUMNS] = {
        [GPU_CPU_START] = start,  [GPU_CPU_END] = ABSENT,
        [GPU_START] = start,      [GPU_END] = end_in_trace(import, work->ts, work->end),
        [GPU_SITE] = work->site,  [GPU_THREAD] = ABSENT,
        [GPU_QUERY] = work->query};
    if (launch && import_admit(import, launch->process, launch->ts, launch->end)) {
        row[GPU_CPU_START] = launch->ts - import->origin;
        row[GPU_CPU_END] = end_in_trace(import, launch->ts, launch->end);
        row[GPU_THREAD] = import_thread_of(import, &import->tracks.items[launch->track]);
    }
    builder_append(import->builder, zones, row);
}

static void add_args(Import *import, const ImportQueue *queue)
{
    Builder *builder = import->builder;
    GpuContext context = *vec_last(&builder->trace->gpu_contexts);
    for (GpuArg arg = 0; queue->args.count && arg < GPU_ARG_COUNT; arg++) {
        static const char *const axes[] = {" x", " y", " z"};
        char name[32];
        snprintf(name, sizeof name, "%s%s", gpu_arg_name(arg),
                 gpu_arg_is_extent(arg) ? axes[(arg - GPU_ARG_GRID) % 3] : "");
        builder_add_row(builder, builder_table(builder, context.note_names), arg,
                        import_name(import, name));
    }
    for (size_t i = 0; i < queue->args.count; i++)
        for (GpuArg arg = 0; arg < GPU_ARG_COUNT; arg++)
            if (queue->args.items[i].values[arg] != ABSENT)
                builder_add_row(builder, builder_table(builder, context.notes), (int64_t)i + 1, arg,
                                double_to_bits((double)queue->args.items[i].values[arg]));
    builder->trace->processes.items[context.process].oddities[ODDITY_ARGS_TOO_LARGE] +=
        queue->args_left_out;
}

static bool place_queue(Import *import, ImportQueue *queue)
{
    uint32_t process = find_launching_process(import, queue);
    Table *zones = add_context(import, queue, process);
    if (!zones)
        return false;
    add_args(import, queue);
    import_sort(&queue->work, compare_work);
    for (size_t i = 0; i < queue->work.count && !import->builder->failed; i++) {
        const GpuWork *work = &queue->work.items[i];
        if (!import_admit(import, process, work->ts, work->end))
            continue;
        if (work->end < work->ts)
            builder_count_oddity(import->builder, import_index_of(import, process),
                                 ODDITY_NEGATIVE_DURATION);
        add_work(import, zones, work, find_launch(import, process, work));
    }
    vec_free(&queue->work);
    return !import->builder->failed;
}

static int compare_queues(const void *left, const void *right)
{
    const ImportQueue *a = left, *b = right;
    if (a->id.device != b->id.device)
        return ORDER_OF(a->id.device, b->id.device);
    return a->process != b->process ? ORDER_OF(a->process, b->process)
                                    : ORDER_OF(a->id.queue, b->id.queue);
}

bool import_place_gpu_work(Import *import)
{
    import_sort(&import->launches, compare_launches);
    import_sort(&import->queues, compare_queues);
    for (size_t i = 0; i < import->queues.count; i++)
        if (!place_queue(import, &import->queues.items[i]))
            return false;
    vec_free(&import->launches);
    return true;
}
