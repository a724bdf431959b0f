#include "analysis/gpu/source.h"

#include "base/text.h"
#include "store/gpu_work.h"

/* Whether one of the words is in the name's first `size` bytes, in any case and spacing. */
static bool mentions_any(const char *name, size_t size, const char *const *words, size_t count)
{
    char plain[128];
    size_t kept = 0;
    for (size_t i = 0; i < size && kept + 1 < sizeof plain; i++)
        if (name[i] != ' ' && name[i] != '_')
            plain[kept++] = name[i];
    plain[kept] = '\0';
    for (size_t i = 0; i < count; i++)
        if (strcasestr(plain, words[i]))
            return true;
    return false;
}

bool kernel_communicates(const char *name)
{
    static const char *const libraries[] = {"nccl",    "rccl",    "msccl",
                                            "nvshmem", "deep_ep", "cross_device_reduce"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (strstr(name, libraries[i]))
            return true;
    /* In a template's arguments, these name steps among the threads of one GPU. */
    static const char *const collectives[] = {"allreduce", "allgather", "reducescatter",
                                              "alltoall"};
    return mentions_any(name, strcspn(name, "<"), collectives, COUNT_OF(collectives));
}

static GpuActivity activity_of(const Trace *trace, int64_t site)
{
    GpuWorkKind kind = gpu_work_kind(trace, site);
    if (kind == GPU_WORK_COPY || kind == GPU_WORK_FILL)
        return GPU_COPY;
    return kernel_communicates(trace_site_name(trace, site)) ? GPU_COMMUNICATION : GPU_COMPUTE;
}

/* What follows the prefix in the name of a CUDA or HIP function; else NULL. */
static const char *runtime_function(const char *name)
{
    static const char *const prefixes[] = {"cuda", "cu", "hip"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *rest = text_after(name, prefixes[i]);
        if (rest && *rest >= 'A' && *rest <= 'Z')
            return rest;
    }
    return NULL;
}

static CallWaiting waiting_of(const char *name)
{
    const char *function = runtime_function(name);
    if (function) {
        bool is_copy = text_after(function, "Memcpy"), is_async = strstr(function, "Async");
        if (strstr(function, "Synchronize") || (is_copy && !is_async))
            return CALL_WAITS;
        bool is_free = text_after(function, "Free") || text_after(function, "MemFree");
        /* A launch blocks when the driver's queue is full. */
        bool is_launch = strstr(function, "LaunchKernel");
        return is_copy || is_launch || (is_free && !is_async) ? CALL_MAY_WAIT : CALL_NEVER_WAITS;
    }
    /* Programs name their own zones after the graphics call inside. */
    static const char *const waits[] = {"waitforfence",   "waitfence",        "fencewait",
                                        "waitforgpu",     "waitgpu",          "gpuwait",
                                        "queuewaitidle",  "devicewaitidle",   "glfinish",
                                        "clientwaitsync", "vkwaitsemaphores", "waituntilcompleted",
                                        "clfinish",       "clwaitforevents"};
    return mentions_any(name, strlen(name), waits, COUNT_OF(waits)) ? CALL_WAITS : CALL_NEVER_WAITS;
}

/* Importers put the layer that a call belongs to in its site's file. */
static bool is_in_driver(const Trace *trace, const Site *site)
{
    static const char *const layers[] = {"cuda_runtime", "cuda_driver", "Runtime",
                                         "os_runtime",   "cublas",      "cudnn"};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (strcmp(trace_name(trace, site->file), layers[i]) == 0)
            return true;
    return false;
}

static bool classify_sites(GpuSource *source)
{
    const Scope *scope = &source->scope;
    const Trace *trace = scope->trace;
    if (!labeller_open(scope, LABEL_NAME, &source->labels, &source->by_name))
        return false;
    source->sites = mem_zeroed(scope->budget, trace->sites.count + 1, sizeof *source->sites);
    source->is_driver_call = mem_zeroed(scope->budget, source->labels.count, sizeof(bool));
    const ZoneStats *stats = trace_stats(trace);
    if (!source->sites || !source->is_driver_call || !stats)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->sites.count; i++) {
        const char *name = trace_site_name(trace, (int64_t)i);
        source->sites[i].activity = activity_of(trace, (int64_t)i);
        const SiteStats *on_cpu = &stats->sites.items[i];
        if (!on_cpu->count && !on_cpu->open_count)
            continue;
        source->sites[i].waiting = waiting_of(name);
        source->shows_waits |= source->sites[i].waiting || runtime_function(name);
        source->is_driver_call[source->by_name.of_site[i]] |=
            runtime_function(name) || is_in_driver(trace, &trace->sites.items[i]);
    }
    return true;
}

/* Equal for the queues of one GPU. A number holds within a process, or within the member of a
 * saved group whose label comes before it. The processes of one Nsight Systems export share their
 * machine's numbers. */
static uint64_t device_key(const Trace *trace, uint32_t index, int64_t number)
{
    if (number == ABSENT)
        return index;
    const GpuContext *context = &trace->gpu_contexts.items[index];
    const char *name = trace_name(trace, context->name);
    const Process *process = &trace->processes.items[context->process];
    uint64_t owner = context->process;
    if (process->origin == ORIGIN_NSIGHT) {
        size_t end = 0;
        for (owner = 0; owner < trace->sources.count; owner++)
            if ((end += trace->sources.items[owner]->processes.count) > context->process)
                break;
    }
    uint64_t parts[] = {(uint64_t)number, process->origin, owner,
                        hash_bytes(name, (size_t)(strstr(name, "GPU ") - name))};
    return hash_bytes(parts, sizeof parts);
}

static bool add_queue(GpuSource *source, Map *by_key, Track queue)
{
    const Trace *trace = source->scope.trace;
    Budget *budget = source->scope.budget;
    uint32_t context = trace->gpu_tracks.items[queue.index].context;
    GpuDevice device = {context, gpu_context_queue(trace, gpu_queue_context(&queue)).device,
                        gpu_queue_context(&queue)->calibrated};
    uint64_t *slot = map_slot(budget, by_key, device_key(trace, context, device.number));
    if (!slot || (!*slot && !vec_push(budget, &source->devices, device)))
        return false;
    if (!*slot)
        *slot = source->devices.count;
    return vec_push(budget, &source->devices.items[*slot - 1].queues, queue);
}

bool gpu_source_open(const Scope *scope, GpuSource *source)
{
    *source = (GpuSource){*scope};
    Map by_key = {0};
    for (size_t i = 0; i < scope->trace->gpu_tracks.count; i++) {
        Track queue = track_at(scope->trace, TABLE_GPU_ZONES, i);
        if (table_count(queue.zones) && filter_has_process(&scope->filter, queue.process) &&
            !add_queue(source, &by_key, queue))
            return scope_out_of_memory(scope);
    }
    map_free(&by_key);
    return source->devices.count == 0 || classify_sites(source);
}
