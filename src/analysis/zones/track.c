#include "analysis/zones/track.h"

size_t track_count(const Trace *trace, TableKind kind)
{
    return kind == TABLE_GPU_ZONES ? trace->gpu_tracks.count : trace->threads.count;
}

Track track_at(const Trace *trace, TableKind kind, size_t index)
{
    if (kind != TABLE_GPU_ZONES)
        return (Track){trace, trace_thread_table(trace, index, TABLE_ZONES), index,
                       trace->threads.items[index].process, false};
    const GpuTrack *queue = &trace->gpu_tracks.items[index];
    return (Track){trace, trace_table(trace, queue->zones), index,
                   trace->gpu_contexts.items[queue->context].process, true};
}

int64_t track_zone_id(const Track *track, uint64_t row)
{
    return track->is_gpu ? -1 - (int64_t)((uint64_t)track->index << ZONE_ROW_BITS | row)
                         : zone_id(track->trace, track->index, row);
}

bool track_locate(const Trace *trace, int64_t id, Track *track, uint64_t *row)
{
    size_t index;
    if (id >= 0) {
        if (!zone_locate(trace, id, &index, row))
            return false;
        *track = track_at(trace, TABLE_ZONES, index);
        return true;
    }
    index = (uint64_t)(-1 - id) >> ZONE_ROW_BITS;
    *row = (uint64_t)(-1 - id) % (UINT64_C(1) << ZONE_ROW_BITS);
    if (index >= trace->gpu_tracks.count)
        return false;
    *track = track_at(trace, TABLE_GPU_ZONES, index);
    return *row >= track->zones->first && *row < track->zones->end;
}

static int64_t time_between(int64_t start, int64_t end)
{
    return start == ABSENT || end == ABSENT ? ABSENT : end > start ? end - start : 0;
}

static void read_gpu_durations(const Table *zones, Span span, int64_t *out)
{
    int64_t end[CHUNK_ROWS];
    table_read(zones, span, GPU_START, out);
    table_read(zones, span, GPU_END, end);
    for (size_t i = 0; i < span.count; i++)
        out[i] = time_between(out[i], end[i]);
}

/* GPU times arrive late, so the store has no self times for them. This takes each child's duration
 * from its parent's, and reads on past the span for as long as one of the span's zones is open. */
static void subtract_gpu_children(const Table *zones, Span span, int64_t *self)
{
    struct {
        int64_t depth, *self;
    } open[CHUNK_ROWS];
    size_t open_count = 0;
    uint64_t end = span.first + span.count;
    for (uint64_t row = span.first; row < end || (open_count && row < zones->end); row++) {
        int64_t depth = table_get(zones, row, GPU_DEPTH);
        while (open_count && open[open_count - 1].depth >= depth)
            open_count--;
        if (open_count && open[open_count - 1].depth == depth - 1) {
            int64_t *left = open[open_count - 1].self;
            int64_t dur =
                time_between(table_get(zones, row, GPU_START), table_get(zones, row, GPU_END));
            if (dur != ABSENT)
                *left = *left > dur ? *left - dur : 0;
        }
        if (row < end && self[row - span.first] != ABSENT) {
            open[open_count].depth = depth;
            open[open_count++].self = &self[row - span.first];
        }
    }
}

static bool may_have_children(const Table *zones, Span span)
{
    uint64_t end = span.first + span.count;
    Bounds depths = table_bounds(zones, span.first, GPU_DEPTH);
    return depths.min < depths.max ||
           (end < zones->end && table_get(zones, end, GPU_DEPTH) > depths.min);
}

void track_read(const Track *track, Span span, int column, int64_t *out)
{
    const Table *zones = track->zones;
    if (!track->is_gpu) {
        table_read(zones, span, column, out);
    } else if (column == ZONE_TS || column == ZONE_DEPTH) {
        table_read(zones, span, column == ZONE_TS ? GPU_START : GPU_DEPTH, out);
    } else if (column == ZONE_DUR || column == ZONE_SELF) {
        read_gpu_durations(zones, span, out);
        if (column == ZONE_SELF && may_have_children(zones, span))
            subtract_gpu_children(zones, span, out);
    } else if (column == ZONE_SITE) {
        table_read(zones, span, GPU_SITE, out);
        for (size_t i = 0; i < span.count; i++)
            out[i] = out[i] == ABSENT ? (int64_t)track->trace->sites.count : out[i];
    } else {
        memset(out, 0, span.count * sizeof *out);
    }
}

int64_t track_get(const Track *track, uint64_t row, int column)
{
    if (!track->is_gpu)
        return table_get(track->zones, row, column);
    int64_t values[CHUNK_ROWS];
    track_read(track, (Span){row, 1}, column, values);
    return values[0];
}

int64_t track_thread(const Track *track, uint64_t row)
{
    return track->is_gpu ? table_get(track->zones, row, GPU_THREAD) : (int64_t)track->index;
}

ZoneExtra track_extra(const Track *track, uint64_t row)
{
    if (track->is_gpu)
        return (ZoneExtra){.callstack = (uint32_t)table_get(track->zones, row, GPU_CALLSTACK)};
    return zone_extra(track->trace, track->index, table_get(track->zones, row, ZONE_EXTRA));
}

const char *track_site_name(const Track *track, uint64_t row)
{
    int64_t site = table_get(track->zones, row, track->is_gpu ? GPU_SITE : ZONE_SITE);
    return site == ABSENT ? UNKNOWN_NAME : trace_site_name(track->trace, site);
}

const char *track_zone_name(const Track *track, uint64_t row)
{
    const char *name = trace_string(track->trace, track_extra(track, row).name);
    return name && *name ? name : track_site_name(track, row);
}
