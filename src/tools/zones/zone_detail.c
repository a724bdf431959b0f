#include "analysis/waits/zone_walk.h"
#include "analysis/zones/search.h"
#include "store/zones.h"
#include "tools/call_scope.h"
#include "tools/rows.h"
#include "tools/waits/wait_words.h"

#include <inttypes.h>

enum { TEXT_BYTES = 4000 };

static void write_fields(Json *json, const Trace *trace, size_t thread_index, uint64_t row,
                         size_t limit)
{
    const Thread *thread = &trace->threads.items[thread_index];
    int64_t zone[TABLE_MAX_COLUMNS];
    table_get_row(trace_thread_table(trace, thread_index, TABLE_ZONES), row, zone);
    const Site *site = &trace->sites.items[zone[ZONE_SITE]];
    ZoneExtra extra = zone_extra(trace, thread_index, zone[ZONE_EXTRA]);
    json_int(json, "zone_id", zone_id(trace, thread_index, row));
    json_string(json, "name", trace_site_name(trace, zone[ZONE_SITE]));
    json_excerpt(json, "custom_name", trace_string(trace, extra.name), TEXT_BYTES);
    json_excerpt(json, "text", trace_string(trace, extra.text), TEXT_BYTES);
    json_string(json, "function", trace_string(trace, site->function));
    json_string(json, "file", trace_string(trace, site->file));
    json_int(json, "line", site->line);
    json_int(json, "process_id", thread->process);
    json_int(json, "tid", (int64_t)thread->tid);
    json_string(json, "thread", trace_string(trace, thread->name));
    json_int(json, "depth", zone[ZONE_DEPTH]);
    json_int(json, "ts", zone[ZONE_TS]);
    json_int_or_null(json, "dur", zone[ZONE_DUR]);
    json_int_or_null(json, "self_dur", zone[ZONE_SELF]);
    json_bool(json, "reentrant", zone[ZONE_REENTRANT]);

    size_t index = (size_t)zone[ZONE_SITE];
    /* In a window, these would count zones that are not here. */
    int64_t peers = trace->windowed ? ABSENT : trace->stats.sites.items[index].count;
    json_int_or_null(json, "site_count", peers);
    json_int_or_null(json, "site_p50_ns",
                     peers > 0 ? zone_stats_percentile(&trace->stats, index, 0.5) : ABSENT);
    json_callstack(json, "callstack", trace, extra.callstack, limit);
}

static void write_ancestors(Call *call, const Trace *trace, size_t thread, uint64_t row,
                            size_t limit)
{
    static const Column columns[] = {
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"name", CELL_TEXT},
        {"depth", CELL_INTEGER},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"dur", CELL_INTEGER, UNIT_NS},
    };
    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    json_object(call->reply, "ancestors");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), limit);
    while ((row = zone_parent(zones, row)) != NO_ROW && rows_next(&rows)) {
        rows_int(&rows, zone_id(trace, thread, row));
        rows_text(&rows, trace_site_name(trace, table_get(zones, row, ZONE_SITE)));
        rows_int(&rows, table_get(zones, row, ZONE_DEPTH));
        rows_int(&rows, table_get(zones, row, ZONE_TS));
        rows_int(&rows, table_get(zones, row, ZONE_DUR));
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_children(Call *call, const Trace *trace, size_t thread, const ChildGroups *groups,
                           size_t limit)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},
        {"count", CELL_INTEGER},
        {"total_ns", CELL_INTEGER, UNIT_NS},
        {"max_ns", CELL_INTEGER, UNIT_NS},
        {"slowest_zone_id", CELL_INTEGER, UNIT_ID},
    };
    json_object(call->reply, "children");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), limit);
    for (size_t i = 0; i < groups->count && rows_next(&rows); i++) {
        const ChildGroup *group = &groups->items[i];
        rows_text(&rows, trace_site_name(trace, group->site));
        rows_int(&rows, group->count);
        rows_int(&rows, group->total_ns);
        rows_int(&rows, group->max_ns);
        rows_int(&rows, zone_id(trace, thread, group->slowest_row));
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    int64_t id = arg_integer(call, "zone_id");
    size_t limit = (size_t)arg_integer(call, "limit"), thread;
    uint64_t row;
    if (!zone_locate(trace, id, &thread, &row))
        return fail(call->error, ERROR_NOT_FOUND,
                    "no zone has the id %" PRId64 "%s. Take one from find_zones.", id,
                    trace->windowed ? ", or it has left the window" : "");
    Scope scope;
    ChildGroups children;
    WaitSplit split;
    if (!call_scope(call, trace, &scope) || !zone_children(&scope, thread, row, &children) ||
        !wait_split_measure(&scope, thread, zone_range(trace, thread, row), &split))
        return false;
    write_fields(call->reply, trace, thread, row, limit);
    json_wait_split(call, &split);
    write_ancestors(call, trace, thread, row, limit);
    write_children(call, trace, thread, &children, limit);
    return true;
}

const Tool zone_detail_tool = {
    .name = "zone_detail",
    .title = "One zone in detail",
    .description = "One zone's text, call stack, time on and off the CPU, ancestors (innermost "
                   "first) and children (summed "
                   "by source location), beside the median duration of its kind.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"zone_id", ARG_INTEGER, "From find_zones, or zones.id in SQL", .required = true},
            {"limit", ARG_INTEGER, "Most ancestors, kinds of child and stack frames",
             .fallback = "20", .min = 1, .max = 100000},
            {0},
        },
    .run = run,
    .view = "timeline",
};
