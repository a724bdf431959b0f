#include "analysis/code/zone_samples.h"

#include "analysis/zones/pick.h"

/* A thread's sample times in ascending order, read when the first zone on it is met. */
typedef struct {
    int64_t *times;
    uint64_t *order; /* as from table_order */
    size_t count;
    size_t next; /* the first after the latest stretch that was marked */
} SampleTimes;

typedef struct {
    const Scope *scope;
    ZonePick pick;
    SampleTimes *threads;
    bool **inside;
} Marker;

static bool read_times(Marker *marker, size_t thread)
{
    const Scope *scope = marker->scope;
    const Table *samples = trace_thread_table(scope->trace, thread, TABLE_SAMPLES);
    SampleTimes *own = &marker->threads[thread];
    own->count = table_count(samples);
    own->times = mem_alloc(scope->budget, (own->count + CHUNK_ROWS) * sizeof *own->times);
    marker->inside[thread] = mem_zeroed(scope->budget, own->count, sizeof(bool));
    if (!own->times || !marker->inside[thread] || !table_order(samples, scope->budget, &own->order))
        return scope_out_of_memory(scope);
    for (size_t i = 0; own->order && i < own->count; i++)
        own->times[i] = table_get(samples, samples->first + own->order[i], SAMPLE_TS);
    Span span;
    for (Scan scan = table_scan(samples, ALL_TIME); !own->order && scan_next(&scan, &span);)
        table_read(samples, span, SAMPLE_TS, own->times + (span.first - samples->first));
    return true;
}

/* Zones mostly come in order, so the search starts where the latest ended and doubles its step. */
static size_t first_from(const SampleTimes *own, int64_t ts)
{
    size_t low = own->next && own->times[own->next - 1] >= ts ? 0 : own->next, high = low;
    for (size_t step = 1; high < own->count && own->times[high] < ts; step *= 2) {
        low = high + 1;
        high = own->count - high > step ? high + step : own->count;
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (own->times[middle] < ts)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool mark(Marker *marker, size_t thread, TimeRange range)
{
    SampleTimes *own = &marker->threads[thread];
    if (!own->times && !read_times(marker, thread))
        return false;
    for (own->next = first_from(own, range.from);
         own->next < own->count && own->times[own->next] < range.to; own->next++)
        marker->inside[thread][own->order ? own->order[own->next] : own->next] = true;
    return true;
}

static int64_t end_of(int64_t ts, int64_t dur)
{
    return dur == ABSENT ? INT64_MAX : ts + dur;
}

static bool mark_on_hosts(Marker *marker, size_t fiber, TimeRange range)
{
    const Table *runs = trace_thread_table(marker->scope->trace, fiber, TABLE_SWITCHES);
    uint64_t row = table_seek(runs, range.from);
    for (row -= row > runs->first; row < runs->end; row++) {
        int64_t start = table_get(runs, row, SWITCH_START);
        int64_t host = table_get(runs, row, SWITCH_FIBER_HOST);
        if (start >= range.to)
            break;
        if (start == ABSENT || host == ABSENT)
            continue;
        int64_t end = end_of(start, table_get(runs, row, SWITCH_DUR));
        TimeRange part = {start > range.from ? start : range.from, end < range.to ? end : range.to};
        if (!mark(marker, (size_t)host, part))
            return false;
    }
    return true;
}

static bool mark_zones_of(Marker *marker, size_t thread)
{
    const Scope *scope = marker->scope;
    Track track = track_at(scope->trace, TABLE_ZONES, thread);
    const Table *zones = track.zones;
    bool is_fiber = scope->trace->threads.items[thread].is_fiber;
    int64_t picked[CHUNK_ROWS], starts[CHUNK_ROWS], durations[CHUNK_ROWS], marked_to = INT64_MIN;
    Span span;
    for (Scan scan = table_scan(zones, (TimeRange){INT64_MIN, scope->filter.range.to});
         scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        zone_pick_read(&marker->pick, &track, span, picked);
        table_read(zones, span, ZONE_TS, starts);
        table_read(zones, span, ZONE_DUR, durations);
        for (size_t i = 0; i < span.count; i++) {
            TimeRange range = {starts[i], end_of(starts[i], durations[i])};
            if (!picked[i] || range.to <= marked_to)
                continue;
            range.from = range.from > marked_to ? range.from : marked_to;
            marked_to = range.to;
            if (!(is_fiber ? mark_on_hosts(marker, thread, range) : mark(marker, thread, range)))
                return false;
        }
    }
    return true;
}

bool zone_samples_find(const Scope *scope, const char *zone, bool ***inside)
{
    const Trace *trace = scope->trace;
    ZonePick pick;
    if (!zone_pick_open(scope, TABLE_ZONES, zone, &pick))
        return false;
    Marker marker = {scope, pick,
                     mem_zeroed(scope->budget, trace->threads.count, sizeof(SampleTimes)),
                     (bool **)mem_zeroed(scope->budget, trace->threads.count, sizeof(bool *))};
    if (!marker.threads || !marker.inside)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->threads.count; i++) {
        bool is_sampled =
            scope_has_thread(scope, i) && table_count(trace_thread_table(trace, i, TABLE_SAMPLES));
        if ((is_sampled || trace->threads.items[i].is_fiber) && !mark_zones_of(&marker, i))
            return false;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        mem_free(marker.threads[i].times);
        mem_free(marker.threads[i].order);
    }
    *inside = marker.inside;
    return true;
}
