#include "analysis/gpu/source.h"
#include "analysis/waits/zone_walk.h"
#include "analysis/zones/search.h"
#include "store/gpu_work.h"
#include "tools/call_scope.h"
#include "tools/rows.h"
#include "tools/waits/wait_words.h"

#include <inttypes.h>

enum { TEXT_BYTES = 4000 };

static void write_fields(Json *json, const Track *track, uint64_t row, size_t limit)
{
    const Trace *trace = track->trace;
    size_t index = (size_t)track_get(track, row, ZONE_SITE);
    const Site *site = index < trace->sites.count ? &trace->sites.items[index] : NULL;
    int64_t thread_index = track_thread(track, row);
    const Thread *thread = thread_index == ABSENT ? NULL : &trace->threads.items[thread_index];
    ZoneExtra extra = track_extra(track, row);
    json_int(json, "zone_id", track_zone_id(track, row));
    json_string(json, "name", track_site_name(track, row));
    json_excerpt(json, "custom_name", trace_string(trace, extra.name), TEXT_BYTES);
    json_excerpt(json, "text", trace_string(trace, extra.text), TEXT_BYTES);
    json_string(json, "function", site ? trace_string(trace, site->function) : NULL);
    json_string(json, "file", site ? trace_string(trace, site->file) : NULL);
    json_int_or_null(json, "line", site ? site->line : ABSENT);
    json_int(json, "process_id", track->process);
    json_int_or_null(json, "tid", thread ? (int64_t)thread->tid : ABSENT);
    json_string(json, "thread", thread ? trace_string(trace, thread->name) : NULL);
    json_int(json, "depth", track_get(track, row, ZONE_DEPTH));
    json_int_or_null(json, "ts", track_get(track, row, ZONE_TS));
    json_int_or_null(json, "dur", track_get(track, row, ZONE_DUR));
    json_int_or_null(json, "self_dur", track_get(track, row, ZONE_SELF));
    if (track->is_gpu) {
        int64_t stored[TABLE_MAX_COLUMNS];
        table_get_row(track->zones, row, stored);
        json_bool(json, "gpu", true);
        json_int_or_null(json, "cpu_ts", gpu_launch_time(stored));
        if (gpu_work_kind(trace, stored[GPU_SITE]) != GPU_WORK_ZONE) {
            GpuArgs args = gpu_work_args(trace, gpu_queue_context(track), stored);
            json_object(json, "args");
            gpu_args_write(&args, json);
            json_end_object(json);
        }
    } else {
        json_bool(json, "reentrant", track_get(track, row, ZONE_REENTRANT));
    }

    /* In a window, these would count zones that are not here. The trace has none for the GPU. */
    const ZoneStats *stats = trace->windowed || track->is_gpu ? NULL : trace_stats(trace);
    int64_t peers = stats ? stats->sites.items[index].count : ABSENT;
    json_int_or_null(json, "site_count", peers);
    json_int_or_null(json, "site_p50_ns",
                     peers > 0 ? zone_stats_percentile(stats, index, 0.5) : ABSENT);
    json_callstack(json, "callstack", trace, extra.callstack, limit);
}

static void write_ancestors(Call *call, const Track *track, uint64_t row, size_t limit)
{
    static const Column columns[] = {
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"name", CELL_TEXT},
        {"depth", CELL_INTEGER},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"dur", CELL_INTEGER, UNIT_NS},
    };
    json_object(call->reply, "ancestors");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), limit);
    while ((row = zone_parent(track->zones, row)) != NO_ROW && rows_next(&rows)) {
        rows_int(&rows, track_zone_id(track, row));
        rows_text(&rows, track_site_name(track, row));
        rows_int(&rows, track_get(track, row, ZONE_DEPTH));
        rows_int(&rows, track_get(track, row, ZONE_TS));
        rows_int(&rows, track_get(track, row, ZONE_DUR));
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_children(Call *call, const Track *track, const ChildGroups *groups, size_t limit)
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
        rows_text(&rows, group->name);
        rows_int(&rows, group->count);
        rows_int(&rows, group->total_ns);
        rows_int(&rows, group->max_ns);
        rows_int(&rows, track_zone_id(track, group->slowest_row));
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    int64_t id = arg_integer(call, "zone_id");
    size_t limit = (size_t)arg_integer(call, "limit");
    Track track;
    uint64_t row;
    if (!track_locate(trace, id, &track, &row))
        return fail(call->error, ERROR_NOT_FOUND,
                    "no zone has the id %" PRId64 "%s. Take one from find_zones.", id,
                    trace->windowed ? ", or it has left the window" : "");
    Scope scope;
    ChildGroups children;
    WaitSplit split;
    if (!call_scope(call, trace, &scope) || !track_children(&scope, &track, row, &children) ||
        (!track.is_gpu &&
         !wait_split_measure(&scope, track.index, zone_range(trace, track.index, row), &split)))
        return false;
    write_fields(call->reply, &track, row, limit);
    if (!track.is_gpu)
        json_wait_split(call, &split);
    write_ancestors(call, &track, row, limit);
    write_children(call, &track, &children, limit);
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
