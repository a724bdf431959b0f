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
