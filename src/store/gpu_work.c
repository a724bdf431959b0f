#include "store/gpu_work.h"

#include "base/text.h"

const char *gpu_work_kind_name(GpuWorkKind kind)
{
    static const char *const names[] = {NULL, "kernel", "gpu_memcpy", "gpu_memset"};
    return names[kind];
}

GpuWorkKind gpu_work_kind(const Trace *trace, int64_t site)
{
    const char *file = site == ABSENT ? NULL : trace_string(trace, trace->sites.items[site].file);
    for (GpuWorkKind kind = GPU_WORK_KERNEL; file && kind <= GPU_WORK_FILL; kind++)
        if (strcmp(file, gpu_work_kind_name(kind)) == 0)
            return kind;
    return GPU_WORK_ZONE;
}

/* Reads `word` and the number after it, and returns what follows. NULL if they are not there. */
static const char *read_numbered(const char *text, const char *word, int64_t *number)
{
    const char *digits = text_after(text, word);
    if (!digits)
        return NULL;
    char *end;
    *number = strtoll(digits, &end, 10);
    return end == digits ? NULL : end;
}

GpuQueue gpu_context_queue(const Trace *trace, const GpuContext *context)
{
    /* A saved group has the member's label before the name. */
    for (const char *at = trace_name(trace, context->name); (at = strstr(at, "GPU ")); at++) {
        GpuQueue found;
        if (read_numbered(read_numbered(at, "GPU ", &found.device), " stream ", &found.queue))
            return found;
    }
    return (GpuQueue){ABSENT, ABSENT};
}

const char *gpu_arg_name(GpuArg arg)
{
    static const char *const names[GPU_ARG_COUNT] = {
        "bytes",        "grid", "grid", "grid", "block", "block", "block", "registers per thread",
        "shared memory"};
    return names[arg];
}

GpuArgs gpu_no_args(void)
{
    GpuArgs args;
    for (GpuArg arg = 0; arg < GPU_ARG_COUNT; arg++)
        args.values[arg] = ABSENT;
    return args;
}

GpuArgs gpu_work_args(const Trace *trace, const GpuContext *context, const int64_t *zone)
{
    GpuArgs args = gpu_no_args();
    if (gpu_work_kind(trace, zone[GPU_SITE]) == GPU_WORK_ZONE)
        return args;
    const Table *notes = trace_table(trace, context->notes);
    for (uint64_t row = table_seek(notes, zone[GPU_QUERY]);
         row < notes->end && table_get(notes, row, GPU_NOTE_QUERY) == zone[GPU_QUERY]; row++) {
        uint64_t arg = (uint64_t)table_get(notes, row, GPU_NOTE_ID);
        double value = bits_to_double(table_get(notes, row, GPU_NOTE_VALUE));
        if (arg < GPU_ARG_COUNT && value >= 0 && value < EXACT_INTEGER_LIMIT)
            args.values[arg] = (int64_t)value;
    }
    return args;
}

void gpu_args_write(const GpuArgs *args, Json *json)
{
    for (GpuArg arg = 0; arg < GPU_ARG_COUNT; arg += gpu_arg_is_extent(arg) ? 3 : 1) {
        if (args->values[arg] == ABSENT)
            continue;
        if (!gpu_arg_is_extent(arg)) {
            json_int(json, gpu_arg_name(arg), args->values[arg]);
            continue;
        }
        json_array(json, gpu_arg_name(arg));
        for (GpuArg axis = arg; axis < arg + 3 && args->values[axis] != ABSENT; axis++)
            json_int(json, NULL, args->values[axis]);
        json_end_array(json);
    }
}
