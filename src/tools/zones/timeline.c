#include "analysis/zones/timeline_summary.h"
#include "base/text.h"
#include "tools/call_scope.h"
#include "tools/gpu/gpu_words.h"
#include "tools/waits/state_rows.h"
#include "tools/zones/zone_args.h"

#include <sys/param.h>

enum { NAME_BYTES = 100 };

typedef struct {
    Call *call;
    Filter filter; /* its range is the one that is drawn */
    int64_t pixel_ns;
    VEC(Track) lanes;
    size_t first_lane, end_lane;
    Waits *waits; /* NULL unless threads' states are drawn */
} Drawing;

static bool is_lane(const Drawing *drawing, const Track *track)
{
    const Waits *waits = drawing->waits;
    if (!filter_has_process(&drawing->filter, track->process) ||
        (!track->is_gpu && !filter_has_thread(&drawing->filter, (int64_t)track->index)))
        return false;
    return table_count(track->zones) ||
           (waits && schedule_has_thread(&waits->schedule, track->index) &&
            (arg_given(drawing->call, "thread") ||
             (!thread_is_profiler(track->trace, track->index) &&
              !cpu_index_is_guest(&waits->cpus, track->index))));
}

static bool choose_lanes(Drawing *drawing)
{
    Call *call = drawing->call;
    TableKind kind = call_track_kind(call);
    size_t per_page = (size_t)arg_integer(call, "lanes");
    Track wanted;
    uint64_t row;
    bool seeks_zone = arg_given(call, "zone_id") && !arg_given(call, "first_lane") &&
                      track_locate(call->trace, arg_integer(call, "zone_id"), &wanted, &row);
    drawing->first_lane = (size_t)arg_integer(call, "first_lane");
    for (size_t i = 0; i < track_count(call->trace, kind); i++) {
        Track track = track_at(call->trace, kind, i);
        if (!is_lane(drawing, &track))
            continue;
        if (seeks_zone && wanted.is_gpu == track.is_gpu && wanted.index == i)
            drawing->first_lane = drawing->lanes.count - drawing->lanes.count % per_page;
        if (!vec_push(call->budget, &drawing->lanes, track))
            return call_out_of_memory(call);
    }
    drawing->end_lane = MIN(drawing->first_lane + per_page, drawing->lanes.count);
    return true;
}

/* A GPU's clock may be set apart from the capture's, so its zones can lie outside the capture. */
static void cover_queue(const Table *zones, TimeRange *range)
{
    for (uint64_t row = zones->first; row < zones->end; row += CHUNK_ROWS - row % CHUNK_ROWS) {
        Bounds starts = table_bounds(zones, row, GPU_START);
        range->from = MIN(range->from, starts.min);
        range->to = MAX(range->to, MAX(starts.max, table_bounds(zones, row, GPU_END).max) + 1);
    }
}

/* From the first zone to the end of the capture, unless the caller says otherwise. */
static TimeRange choose_range(const Drawing *drawing, TimeRange asked)
{
    TimeRange extent = trace_extent(drawing->call->trace), range = {extent.to - 1, extent.to};
    bool has_zones = false;
    for (size_t i = 0; i < drawing->lanes.count; i++) {
        const Track *track = &drawing->lanes.items[i];
        if (track->is_gpu)
            cover_queue(track->zones, &range);
        else if (table_count(track->zones))
            range.from = MIN(range.from, track_get(track, track->zones->first, ZONE_TS));
        has_zones |= table_count(track->zones) > 0;
    }
    range.from = has_zones ? range.from : extent.from;
    range.from = asked.from != INT64_MIN ? asked.from : range.from;
    range.to = asked.to != INT64_MAX ? asked.to : range.to;
    if (range.to <= range.from && asked.to != INT64_MAX)
        range.from = range.to - 1;
    else if (range.to <= range.from)
        range.to = range.from + 1;
    return range;
}

static void write_owner(Rows *rows, const Track *track)
{
    const Trace *trace = track->trace;
    if (!track->is_gpu) {
        rows_thread(rows, trace, (int64_t)track->index);
        return;
    }
    const GpuTrack *queue = &trace->gpu_tracks.items[track->index];
    const GpuContext *context = &trace->gpu_contexts.items[queue->context];
    rows_int(rows, context->id);
    rows_text(rows, trace_string(trace, context->name));
}

static void write_lanes(const Drawing *drawing)
{
    bool of_gpu = call_track_kind(drawing->call) == TABLE_GPU_ZONES;
    const Column columns[] = {
        {"lane", CELL_INTEGER, UNIT_ID},
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {of_gpu ? "context_id" : "tid", CELL_INTEGER, UNIT_ID},
        {of_gpu ? "queue" : "thread", CELL_TEXT},
    };
    const Trace *trace = drawing->call->trace;
    Json *json = drawing->call->reply;
    json_object(json, "lanes");
    json_int(json, "total", (int64_t)drawing->lanes.count);
    Rows rows = rows_begin_fixed(drawing->call, columns, COUNT_OF(columns),
                                 (uint64_t)arg_integer(drawing->call, "lanes"));
    for (size_t lane = drawing->first_lane; lane < drawing->lanes.count && rows_next(&rows);
         lane++) {
        const Track *track = &drawing->lanes.items[lane];
        const Process *process = &trace->processes.items[track->process];
        rows_int(&rows, (int64_t)lane);
        rows_int(&rows, track->process);
        rows_text(&rows, trace_string(trace, process->program));
        rows_int(&rows, (int64_t)process->pid);
        write_owner(&rows, track);
    }
    rows_end(&rows);
    json_end_object(json);
}

static void write_piece(Rows *rows, const Drawing *drawing, size_t lane, const Piece *piece)
{
    const Track *track = &drawing->lanes.items[lane];
    rows_int(rows, (int64_t)lane);
    rows_int(rows, piece->depth);
    rows_int(rows, piece->ts);
    rows_int(rows, piece->dur);
    rows_int(rows, (int64_t)piece->count);
    const char *name = track_zone_name(track, piece->row);
    if (piece->count == 1 && track->is_gpu)
        rows_kernel_name(rows, name);
    else if (piece->count == 1)
        json_text(rows_cell(rows, CELL_TEXT), NULL, name,
                  utf8_prefix(name, strlen(name), NAME_BYTES));
    else
        rows_null(rows);
    rows_int(rows, track_zone_id(track, piece->row));
}

static bool write_pieces(const Drawing *drawing)
{
    static const Column columns[] = {
        {"lane", CELL_INTEGER, UNIT_ID},
        {"depth", CELL_INTEGER},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"dur", CELL_INTEGER, UNIT_NS},
        {"count", CELL_INTEGER},
        {"name", CELL_TEXT},
        {"zone_id", CELL_INTEGER, UNIT_ID},
    };
    Call *call = drawing->call;
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    uint64_t too_deep = 0;
    for (size_t lane = drawing->first_lane; lane < drawing->end_lane && !rows.truncated; lane++) {
        TimelineSummary summary;
        if (!progress_check(call->progress, call->error))
            return false;
        if (!timeline_summary_build(call->budget, &drawing->lanes.items[lane], &drawing->filter,
                                    drawing->pixel_ns, (uint32_t)arg_integer(call, "max_depth"),
                                    &summary))
            return call_out_of_memory(call);
        for (size_t i = 0; i < summary.pieces.count; i++)
            if (rows_next(&rows))
                write_piece(&rows, drawing, lane, &summary.pieces.items[i]);
        too_deep += summary.too_deep;
        vec_free(&summary.pieces);
    }
    rows_end(&rows);
    json_int(call->reply, "zones_too_deep", (int64_t)too_deep);
    return true;
}

static bool write_states(const Drawing *drawing)
{
    Call *call = drawing->call;
    json_object(call->reply, "states");
    Rows rows = state_rows_begin(call);
    for (size_t lane = drawing->first_lane; lane < drawing->end_lane; lane++) {
        if (!progress_check(call->progress, call->error))
            return false;
        state_rows_add(&rows, drawing->waits, lane, drawing->lanes.items[lane].index,
                       drawing->filter.range, drawing->pixel_ns);
    }
    rows_end(&rows);
    json_end_object(call->reply);
    return true;
}

static bool timeline(Call *call)
{
    Scope scope;
    Waits waits;
    bool with_states = arg_boolean(call, "states") && call_track_kind(call) == TABLE_ZONES;
    if (!call_scope(call, call->trace, &scope) || (with_states && !waits_open(&scope, &waits)))
        return false;
    Drawing drawing = {call, scope.filter, .waits = with_states ? &waits : NULL};
    if (!choose_lanes(&drawing))
        return false;
    TimeRange range = drawing.filter.range = choose_range(&drawing, drawing.filter.range);
    drawing.pixel_ns = (range.to - range.from - 1) / arg_integer(call, "pixels") + 1;
    json_int(call->reply, "from_ns", range.from);
    json_int(call->reply, "to_ns", range.to);
    json_int(call->reply, "pixel_ns", drawing.pixel_ns);
    write_lanes(&drawing);
    return write_pieces(&drawing) && (!with_states || write_states(&drawing));
}

const Tool timeline_tool = {
    "timeline",
    "Zones over time",
    "What each thread or GPU queue (a lane) did over a time range, at a chosen resolution. A row "
    "is one zone (name cut to 100 bytes), or with count above 1 a crowd of zones shorter than a "
    "pixel. Narrow "
    "the range to see more.",
    TOOL_READS_TRACE | TOOL_FOR_PAGE,
    (const Arg[]){
        ARG_INSTANCE,
        {"pixels", ARG_INTEGER, "Into how many steps to cut the range", .fallback = "40", .min = 1,
         .max = 10000, .is_unlinked = true},
        {"max_depth", ARG_INTEGER, "Levels of nesting to show", .fallback = "32", .min = 1,
         .max = 1000},
        {"first_lane", ARG_INTEGER, "Lanes to skip", .max = 1e9},
        {"lanes", ARG_INTEGER, "Most lanes", .fallback = "24", .min = 1, .max = 1000},
        {"zone_id", ARG_INTEGER, .help = "Without first_lane, show the lanes around this zone's"},
        {"states", ARG_BOOLEAN, .help = "Add when threads ran or waited, and who woke them"},
        ARG_GPU,
        ARGS_FILTER,
        ARGS_PAGE,
        {0},
    },
    timeline,
    "timeline",
};
