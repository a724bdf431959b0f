#include "analysis/zones/timeline_summary.h"
#include "base/text.h"
#include "tools/rows.h"

enum { NAME_BYTES = 100 };

typedef struct {
    Call *call;
    TimeRange range;
    int64_t pixel_ns;
    VEC(size_t) threads; /* one for each lane */
    size_t first_lane, end_lane;
} Drawing;

static bool choose_lanes(Drawing *drawing, const Filter *filter)
{
    Call *call = drawing->call;
    const Trace *trace = call->trace;
    for (size_t i = 0; i < trace->threads.count; i++)
        if (filter_has_thread(filter, (int64_t)i) &&
            table_count(trace_thread_table(trace, i, TABLE_ZONES)) &&
            !vec_push(call->budget, &drawing->threads, i))
            return call_out_of_memory(call);
    drawing->first_lane = (size_t)arg_integer(call, "first_lane");
    drawing->end_lane = drawing->first_lane + (size_t)arg_integer(call, "lanes");
    if (drawing->end_lane > drawing->threads.count)
        drawing->end_lane = drawing->threads.count;
    return true;
}

/* From the first zone to the end of the capture, unless the caller says otherwise. */
static TimeRange choose_range(const Drawing *drawing, TimeRange asked)
{
    const Trace *trace = drawing->call->trace;
    TimeRange extent = trace_extent(trace), range = {extent.to - 1, extent.to};
    for (size_t i = 0; i < drawing->threads.count; i++) {
        const Table *zones = trace_thread_table(trace, drawing->threads.items[i], TABLE_ZONES);
        int64_t ts = table_get(zones, zones->first, ZONE_TS);
        range.from = ts < range.from ? ts : range.from;
    }
    range.from = asked.from != INT64_MIN ? asked.from : range.from;
    range.to = asked.to != INT64_MAX ? asked.to : range.to;
    if (range.to <= range.from && asked.to != INT64_MAX)
        range.from = range.to - 1;
    else if (range.to <= range.from)
        range.to = range.from + 1;
    return range;
}

static void write_lanes(const Drawing *drawing)
{
    static const Column columns[] = {
        {"lane", CELL_INTEGER, UNIT_ID}, {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},          {"pid", CELL_INTEGER, UNIT_ID},
        {"tid", CELL_INTEGER, UNIT_ID},  {"thread", CELL_TEXT},
    };
    const Trace *trace = drawing->call->trace;
    Json *json = drawing->call->reply;
    json_object(json, "lanes");
    json_int(json, "total", (int64_t)drawing->threads.count);
    Rows rows = rows_begin_fixed(drawing->call, columns, COUNT_OF(columns),
                                 (uint64_t)arg_integer(drawing->call, "lanes"));
    for (size_t lane = drawing->first_lane; lane < drawing->threads.count && rows_next(&rows);
         lane++) {
        const Thread *thread = &trace->threads.items[drawing->threads.items[lane]];
        const Process *process = &trace->processes.items[thread->process];
        rows_int(&rows, (int64_t)lane);
        rows_int(&rows, thread->process);
        rows_text(&rows, trace_string(trace, process->program));
        rows_int(&rows, (int64_t)process->pid);
        rows_int(&rows, (int64_t)thread->tid);
        rows_text(&rows, trace_string(trace, thread->name));
    }
    rows_end(&rows);
    json_end_object(json);
}

static void write_piece(Rows *rows, const Drawing *drawing, size_t lane, const Piece *piece)
{
    const Trace *trace = drawing->call->trace;
    size_t thread = drawing->threads.items[lane];
    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    rows_int(rows, (int64_t)lane);
    rows_int(rows, piece->depth);
    rows_int(rows, piece->ts);
    rows_int(rows, piece->dur);
    rows_int(rows, (int64_t)piece->count);
    const char *name = trace_site_name(trace, table_get(zones, piece->row, ZONE_SITE));
    if (piece->count == 1)
        json_text(rows_cell(rows, CELL_TEXT), NULL, name,
                  utf8_prefix(name, strlen(name), NAME_BYTES));
    else
        rows_null(rows);
    rows_int(rows, zone_id(trace, thread, piece->row));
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
        if (!timeline_summary_build(
                call->budget,
                trace_thread_table(call->trace, drawing->threads.items[lane], TABLE_ZONES),
                drawing->range, drawing->pixel_ns, (uint32_t)arg_integer(call, "max_depth"),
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

static bool timeline(Call *call)
{
    Drawing drawing = {call};
    Filter filter;
    if (!call_filter(call, call->trace, &filter) || !choose_lanes(&drawing, &filter))
        return false;
    drawing.range = choose_range(&drawing, filter.range);
    drawing.pixel_ns =
        (drawing.range.to - drawing.range.from - 1) / arg_integer(call, "pixels") + 1;
    json_int(call->reply, "from_ns", drawing.range.from);
    json_int(call->reply, "to_ns", drawing.range.to);
    json_int(call->reply, "pixel_ns", drawing.pixel_ns);
    write_lanes(&drawing);
    return write_pieces(&drawing);
}

const Tool timeline_tool = {
    "timeline",
    "Zones over time",
    "What each thread (a lane) did over a time range, at a chosen resolution. A row is one zone "
    "(name cut to 100 bytes), or with count above 1 a crowd of zones shorter than a pixel. Narrow "
    "the range to see more.",
    TOOL_READS_TRACE,
    (const Arg[]){
        ARG_INSTANCE,
        {"pixels", ARG_INTEGER, "Into how many steps to cut the range", .fallback = "40", .min = 1,
         .max = 10000},
        {"max_depth", ARG_INTEGER, "Levels of nesting to show", .fallback = "32", .min = 1,
         .max = 1000},
        {"first_lane", ARG_INTEGER, "Lanes to skip", .max = 1e9},
        {"lanes", ARG_INTEGER, "Most lanes", .fallback = "24", .min = 1, .max = 1000},
        ARGS_FILTER,
        ARGS_PAGE,
        {0},
    },
    timeline,
    "timeline",
};
