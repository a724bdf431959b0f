#include "analysis/zones/search.h"
#include "store/zones.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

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

static void write_zone(Rows *rows, const Trace *trace, const FoundZone *found)
{
    const Thread *thread = &trace->threads.items[found->thread];
    int64_t zone[TABLE_MAX_COLUMNS];
    table_get_row(trace_thread_table(trace, found->thread, TABLE_ZONES), found->row, zone);
    ZoneExtra extra = zone_extra(trace, found->thread, zone[ZONE_EXTRA]);
    rows_int(rows, zone_id(trace, found->thread, found->row));
    rows_text(rows, trace_site_name(trace, zone[ZONE_SITE]));
    rows_excerpt(rows, trace_string(trace, extra.name), TEXT_BYTES);
    rows_excerpt(rows, trace_string(trace, extra.text), TEXT_BYTES);
    rows_int(rows, thread->process);
    rows_int(rows, (int64_t)thread->tid);
    rows_text(rows, trace_string(trace, thread->name));
    rows_int(rows, zone[ZONE_DEPTH]);
    rows_int(rows, zone[ZONE_TS]);
    rows_int(rows, zone[ZONE_DUR]);
    rows_int(rows, zone[ZONE_SELF]);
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
    };
    Scope scope;
    FoundZones found;
    if (!call_scope(call, call->trace, &scope) || !zones_find(&scope, &search, &found))
        return false;

    json_int(call->reply, "total_rows", (int64_t)found.matches);
    if (found.matches == 0)
        json_string(call->reply, "note",
                    trace_count(call->trace, TABLE_ZONES) ? "no zone meets all these conditions"
                                                          : "this capture has no zones");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    rows.limit = limit;
    for (size_t i = 0; i < found.zones.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_zone(&rows, call->trace, &found.zones.items[i]);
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
            {"name", ARG_STRING,
             .help =
                 "Only zones with this name or run-time name or, if none has it, containing it"},
            {"text", ARG_STRING, .help = "Only zones whose text contains this, in any case"},
            {"min_dur_ns", ARG_INTEGER, "Only zones that lasted at least this long", .max = 9e15},
            {"sort", ARG_STRING, "By duration, self time or start", .fallback = "slowest",
             .choices = FIND_ORDER_CHOICES},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "timeline",
};
