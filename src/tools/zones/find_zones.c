#include "analysis/zones/search.h"
#include "store/zones.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { DEFAULT_ROWS = 20, TEXT_BYTES = 200 };

static const char *const columns[] = {"zone_id",    "name", "custom_name", "text",
                                      "process_id", "tid",  "thread",      "depth",
                                      "ts",         "dur",  "self_dur"};

static void write_zone(Json *json, const Trace *trace, const FoundZone *found)
{
    const Thread *thread = &trace->threads.items[found->thread];
    int64_t zone[TABLE_MAX_COLUMNS];
    table_get_row(trace_thread_table(trace, found->thread, TABLE_ZONES), found->row, zone);
    ZoneExtra extra = zone_extra(trace, found->thread, zone[ZONE_EXTRA]);
    json_int(json, NULL, zone_id(trace, found->thread, found->row));
    json_string(json, NULL, trace_site_name(trace, zone[ZONE_SITE]));
    json_excerpt(json, NULL, trace_string(trace, extra.name), TEXT_BYTES);
    json_excerpt(json, NULL, trace_string(trace, extra.text), TEXT_BYTES);
    json_int(json, NULL, thread->process);
    json_int(json, NULL, (int64_t)thread->tid);
    json_string(json, NULL, trace_string(trace, thread->name));
    json_int(json, NULL, zone[ZONE_DEPTH]);
    json_int(json, NULL, zone[ZONE_TS]);
    json_int_or_null(json, NULL, zone[ZONE_DUR]);
    json_int_or_null(json, NULL, zone[ZONE_SELF]);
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
            write_zone(call->reply, call->trace, &found.zones.items[i]);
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
