#include "analysis/zones/search.h"
#include "tools/call_scope.h"
#include "tools/gpu/gpu_words.h"
#include "tools/zones/zone_args.h"

enum { DEFAULT_ROWS = 20, TEXT_BYTES = 200 };

static const Column columns[] = {
    {"zone_id", CELL_INTEGER, UNIT_ID},
    {"name", CELL_TEXT},
    {"custom_name", CELL_TEXT},
    {"text", CELL_TEXT},
    {"process_id", CELL_INTEGER, UNIT_ID},
    {"tid", CELL_INTEGER, UNIT_ID},
    {"thread", CELL_TEXT},
    {"depth", CELL_INTEGER},
    {"ts", CELL_INTEGER, UNIT_MOMENT},
    {"dur", CELL_INTEGER, UNIT_NS},
    {"self_dur", CELL_INTEGER, UNIT_NS},
};

static void write_zone(Rows *rows, const Track *track, uint64_t row)
{
    const Trace *trace = track->trace;
    ZoneExtra extra = track_extra(track, row);
    rows_int(rows, track_zone_id(track, row));
    if (call_shortens_names(rows->call))
        rows_kernel_name(rows, track_site_name(track, row));
    else
        rows_text(rows, track_site_name(track, row));
    rows_excerpt(rows, trace_string(trace, extra.name), TEXT_BYTES);
    rows_excerpt(rows, trace_string(trace, extra.text), TEXT_BYTES);
    rows_int(rows, track->process);
    rows_thread(rows, trace, track_thread(track, row));
    static const int stored[] = {ZONE_DEPTH, ZONE_TS, ZONE_DUR, ZONE_SELF};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        rows_int(rows, track_get(track, row, stored[i]));
}

static bool run(Call *call)
{
    uint64_t limit = arg_given(call, "limit") ? (uint64_t)arg_integer(call, "limit") : DEFAULT_ROWS;
    ZoneSearch search = {
        .name = arg_string(call, "name"),
        .text = arg_string(call, "text"),
        .min_dur_ns = arg_integer(call, "min_dur_ns"),
        .order = (FindOrder)arg_choice(call, "sort"),
        /* One more than the page tells whether another follows. */
        .most = (uint64_t)arg_integer(call, "offset") + limit + 1,
        .kind = call_track_kind(call),
    };
    Scope scope;
    FoundZones found;
    if (!call_scope(call, call->trace, &scope) || !zones_find(&scope, &search, &found))
        return false;

    json_int(call->reply, "total_rows", (int64_t)found.matches);
    if (found.matches == 0)
        json_string(call->reply, "note", why_no_zones(call->trace, search.kind));
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    rows.limit = limit;
    for (size_t i = 0; i < found.zones.count && !rows.truncated; i++) {
        Track track = track_at(call->trace, search.kind, found.zones.items[i].track);
        if (rows_next(&rows))
            write_zone(&rows, &track, found.zones.items[i].row);
    }
    rows_end(&rows);
    return true;
}

const Tool find_zones_tool = {
    .name = "find_zones",
    .title = "Find zones",
    .description = "Lists single zones by name, text or duration: by default the 20 slowest. Pass "
                   "a zone_id to zone_detail. dur is null for a zone that never ended.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARG_ZONE_NAME,
            {"text", ARG_STRING, .help = "Only zones whose text contains this, in any case"},
            {"min_dur_ns", ARG_INTEGER, "Only zones that lasted at least this long", .max = 9e15},
            {"sort", ARG_STRING, "By duration, self time or start", .fallback = "slowest",
             .choices = FIND_ORDER_CHOICES},
            ARG_GPU,
            ARG_FULL_NAMES,
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "calls",
};
