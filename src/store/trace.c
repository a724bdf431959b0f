#include "store/trace.h"

#include "base/clock.h"
#include "base/mapping.h"
#include "base/text.h"
#include "store/table_write.h"

#include <inttypes.h>
#include <lz4.h>
#include <stdio.h>

Trace *trace_new(Budget *parent)
{
    Budget *budget = budget_new(parent, 0);
    Trace *trace = budget ? mem_zeroed(budget, 1, sizeof *trace) : NULL;
    if (!trace || !vec_extend(budget, &trace->callstacks, 1)) {
        budget_release(budget);
        return NULL;
    }
    trace->budget = budget;
    atomic_init(&trace->references, 1);
    return trace;
}

Trace *trace_retain(Trace *trace)
{
    atomic_fetch_add(&trace->references, 1);
    return trace;
}

/* Recurses through views of views, which are a few deep at most. */
void trace_release(Trace *trace) /* NOLINT(misc-no-recursion) */
{
    if (!trace || atomic_fetch_sub(&trace->references, 1) != 1)
        return;
    for (size_t i = 0; i < trace->tables.count; i++)
        table_free(trace->tables.items[i]);
    strings_free(&trace->strings);
    running_stats_release(&trace->running_stats);
#define X(Type, name) loan_release(trace->loans.name);
    CODE_ARRAYS(X)
#undef X
    segments_free(trace->segments);
    for (size_t i = 0; i < trace->sources.count; i++)
        trace_release(trace->sources.items[i]);
    mapping_close(trace->cache_file);
    budget_release(trace->budget);
}

bool trace_check(const Trace *trace, Error *error) /* NOLINT(misc-no-recursion): as above */
{
    for (size_t i = 0; i < trace->sources.count; i++)
        if (!trace_check(trace->sources.items[i], error))
            return false;
    return segments_check(trace->segments, error);
}

void *trace_blob(const Trace *trace, StringId id, Budget *budget, size_t *size)
{
    size_t stored_size;
    const char *stored = strings_get(&trace->strings, id, &stored_size);
    uint32_t plain_size = 0;
    if (stored_size < sizeof plain_size)
        stored = NULL;
    if (stored)
        memcpy(&plain_size, stored, sizeof plain_size);
    char *plain = mem_alloc(budget, plain_size);
    int made = plain && stored
                   ? LZ4_decompress_safe(stored + sizeof plain_size, plain,
                                         (int)(stored_size - sizeof plain_size), (int)plain_size)
                   : 0;
    *size = made > 0 ? (size_t)made : 0;
    return plain;
}

uint64_t trace_count(const Trace *trace, TableKind kind)
{
    uint64_t count = 0;
    for (size_t i = 0; i < trace->tables.count; i++)
        if (trace->tables.items[i]->kind == kind)
            count += table_count(trace->tables.items[i]);
    return count;
}

TimeRange trace_extent(const Trace *trace)
{
    TimeRange extent = {0, 0};
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Process *process = &trace->processes.items[i];
        if (i == 0 || process->first_time < extent.from)
            extent.from = process->first_time;
        if (i == 0 || process->last_time >= extent.to)
            extent.to = process->last_time + 1;
    }
    return extent;
}

const char *trace_name(const Trace *trace, StringId id)
{
    const char *name = trace_string(trace, id);
    return name ? name : UNKNOWN_NAME;
}

const char *trace_site_name(const Trace *trace, int64_t site)
{
    if (site == ABSENT)
        return UNKNOWN_NAME;
    const Site *found = &trace->sites.items[site];
    return trace_name(trace, found->name ? found->name : found->function);
}

const char *trace_frame_set_name(const Trace *trace, size_t set)
{
    StringId name = trace->frame_sets.items[set].name;
    return name ? trace_name(trace, name) : "main";
}

const char *trace_plot_name(const Trace *trace, size_t plot)
{
    const Plot *found = &trace->plots.items[plot];
    return found->kind == PLOT_CPU_USAGE && !found->name ? "CPU usage"
                                                         : trace_name(trace, found->name);
}

const char *trace_pool_name(const Trace *trace, size_t pool)
{
    const Pool *found = &trace->pools.items[pool];
    return found->is_default ? "default" : trace_name(trace, found->name);
}

const char *trace_lock_name(const Trace *trace, size_t lock)
{
    const Lock *found = &trace->locks.items[lock];
    return found->name ? trace_name(trace, found->name) : trace_site_name(trace, found->site);
}

const char *plot_kind_name(PlotKind kind)
{
    static const char *const names[] = {"user", "memory", "cpu_usage", "power"};
    return names[kind];
}

const char *end_reason_name(EndReason reason)
{
    static const char *const names[] = {
        NULL, "exited", "crashed", "connection_lost", "memory_limit", "stopped", "protocol_error"};
    return names[reason];
}

void host_in(const char *host_info, char *host, size_t capacity)
{
    const char *user = strstr(host_info, "User: ");
    const char *at = user ? memchr(user, '@', strcspn(user, "\n")) : NULL;
    text_copy(host, capacity, at ? at + 1 : "");
    host[strcspn(host, " \r\n")] = '\0'; /* the user's full name may follow */
}

void process_host(const Trace *trace, const Process *process, char *host, size_t capacity)
{
    host_in(trace_name(trace, process->host_info), host, capacity);
}

void process_describe_end(const Process *process, Buffer *out)
{
    if (process->end_reason == END_NONE)
        return;
    buffer_add_text(out, end_reason_name(process->end_reason));
    if (process->exit.kind != EXIT_UNKNOWN)
        buffer_printf(out, ", %s %u", process->exit.kind == EXIT_WITH_CODE ? "exit code" : "signal",
                      process->exit.number);
}

void anchor_to_start_time(ClockAnchor *anchor, uint64_t seconds)
{
    if (seconds == 0 || seconds > UINT32_MAX)
        return;
    anchor->wall_ns = (int64_t)seconds * NS_PER_S + NS_PER_S / 2;
    anchor->wall_error_ns = NS_PER_S;
}

StringId better_thread_name(const Trace *trace, uint64_t tid, StringId own, StringId system)
{
    if (!own || !system)
        return own ? own : system;
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, tid);
    const char *text = trace_name(trace, system);
    bool is_telling = strcmp(text, UNKNOWN_NAME) != 0 && strcmp(text, "ntdll.dll") != 0;
    return is_telling && strcmp(trace_name(trace, own), number) == 0 ? system : own;
}

int64_t frame_duration(const Trace *trace, const FrameSet *set, uint64_t row)
{
    const Table *frames = trace_table(trace, set->frames);
    if (!set->continuous)
        return table_get(frames, row, FRAME_DUR);
    if (row + 1 == frames->end)
        return ABSENT;
    return table_get(frames, row + 1, FRAME_TS) - table_get(frames, row, FRAME_TS);
}

bool frame_is_startup(const Trace *trace, const FrameSet *set, uint64_t row)
{
    const Process *process = &trace->processes.items[set->process];
    bool from_tracy = process->tracy_version || process->protocol;
    return from_tracy && !set->name && row < (process->on_demand ? 3U : 2U);
}

int64_t frame_number(const Trace *trace, const FrameSet *set, uint64_t row)
{
    if (set->name)
        return (int64_t)row + 1;
    /* The remainder keeps an absurd offset in a damaged file from overflowing. */
    uint64_t missed = trace->processes.items[set->process].frame_offset % TIME_LIMIT;
    return (int64_t)(missed ? row + missed - 1 : row);
}
