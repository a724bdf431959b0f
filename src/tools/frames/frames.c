#include "base/clock.h"
#include "store/zones.h"
#include "tools/call_scope.h"
#include "tools/event_rows.h"
#include "tools/frames/frame_args.h"
#include "tools/gpu/gpu_words.h"
#include "tools/waits/wait_words.h"

enum { DEFAULT_ROWS = 10, SIDE_ROWS = 10, TEXT_BYTES = 200 };

static void write_set(Json *json, const Trace *trace, size_t set)
{
    json_string(json, "frame_set", trace_frame_set_name(trace, set));
    json_int(json, "process_id", trace->frame_sets.items[set].process);
}

static void write_frame_rows(Rows *rows, const Trace *trace, size_t set, const Frames *frames)
{
    for (size_t i = 0; i < frames->count && !rows->truncated; i++) {
        if (!rows_next(rows))
            continue;
        const Frame *frame = &frames->items[i];
        rows_int(rows, frame_number(trace, &trace->frame_sets.items[set], frame->row));
        rows_int(rows, frame->ts);
        rows_int(rows, frame->dur);
    }
    rows_end(rows);
}

static void write_statistics(Call *call, const FrameStats *stats)
{
    Json *json = call->reply;
    int64_t count = (int64_t)stats->frames.count;
    json_int(json, "count", count);
    json_object(json, "left_out");
    json_int(json, "startup_marks", stats->startup_marks);
    json_int(json, "unfinished_frames", stats->unfinished);
    json_end_object(json);
    if (count == 0) {
        json_string(json, "note", "no whole frame begins within this range");
        return;
    }
    json_int(json, "total_ns", stats->total_ns);
    json_int(json, "mean_ns", stats->total_ns / count);
    json_int(json, "min_ns", stats->min_ns);
    json_int(json, "p50_ns", stats->p50_ns);
    json_int(json, "p90_ns", stats->p90_ns);
    json_int(json, "p99_ns", stats->p99_ns);
    json_int(json, "max_ns", stats->max_ns);
    json_int(json, "hitch_threshold_ns", stats->hitch_ns);
    json_int(json, "hitches", frames_longer_than(stats, stats->hitch_ns));
    if (arg_given(call, "budget_ms")) {
        int64_t budget_ns = (int64_t)(arg_number(call, "budget_ms") * NS_PER_MS + 0.5);
        json_int(json, "budget_ns", budget_ns);
        json_int(json, "over_budget", frames_longer_than(stats, budget_ns));
    }
}

static bool write_other_sets(Call *call, const Scope *scope, size_t chosen)
{
    static const Column columns[] = {
        {"frame_set", CELL_TEXT},          {"process_id", CELL_INTEGER, UNIT_ID},
        {"count", CELL_INTEGER},           {"p50_ns", CELL_INTEGER, UNIT_NS},
        {"max_ns", CELL_INTEGER, UNIT_NS}, {"hitches", CELL_INTEGER},
    };
    const Trace *trace = call->trace;
    Json *json = call->reply;
    json_object(json, "other_sets");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), SIDE_ROWS);
    for (size_t i = 0; i < trace->frame_sets.count && !rows.truncated; i++) {
        uint32_t process = trace->frame_sets.items[i].process;
        FrameStats stats;
        if (i == chosen || !filter_has_process(&scope->filter, process))
            continue;
        if (!frames_measure(scope, i, &stats))
            return false;
        if (stats.frames.count && rows_next(&rows)) {
            rows_text(&rows, trace_frame_set_name(trace, i));
            rows_int(&rows, process);
            rows_int(&rows, (int64_t)stats.frames.count);
            rows_int(&rows, stats.p50_ns);
            rows_int(&rows, stats.max_ns);
            rows_int(&rows, frames_longer_than(&stats, stats.hitch_ns));
        }
        vec_free(&stats.frames);
    }
    rows_end(&rows);
    json_end_object(json);
    return true;
}

static Rows begin_short_table(Call *call, const Column *columns, size_t count)
{
    Rows rows = rows_begin(call, columns, count);
    if (!arg_given(call, "limit"))
        rows.limit = DEFAULT_ROWS;
    return rows;
}

static bool run_frame_stats(Call *call)
{
    static const Column columns[] = {
        {"frame", CELL_INTEGER, UNIT_ID},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"dur", CELL_INTEGER, UNIT_NS},
    };
    Scope scope;
    int64_t set;
    if (!call_scope(call, call->trace, &scope) || !call_frame_set(call, &scope, &set))
        return false;
    Json *json = call->reply;
    if (set < 0) {
        json_int(json, "count", 0);
        json_string(json, "note", NO_FRAMES);
        Rows none = rows_begin(call, columns, COUNT_OF(columns));
        rows_end(&none);
        return true;
    }
    FrameStats stats;
    Frames worst, series;
    if (!frames_measure(&scope, (size_t)set, &stats) ||
        !frames_by_duration(&scope, &stats, &worst) ||
        !frames_thin(&scope, &stats, (size_t)arg_integer(call, "points"), &series))
        return false;

    write_set(json, call->trace, stats.set);
    write_statistics(call, &stats);
    Rows rows = begin_short_table(call, columns, COUNT_OF(columns));
    write_frame_rows(&rows, call->trace, stats.set, &worst);
    if (arg_given(call, "points")) {
        json_object(json, "series");
        json_bool(json, "thinned", series.count < stats.frames.count);
        rows = rows_begin_fixed(call, columns, COUNT_OF(columns), series.count);
        write_frame_rows(&rows, call->trace, stats.set, &series);
        json_end_object(json);
    }
    return write_other_sets(call, &scope, stats.set);
}

const Tool frame_stats_tool = {
    .name = "frame_stats",
    .title = "Frame times and hitches",
    .description = "Frame time percentiles, hitches, frames over a budget, and the worst frames. "
                   "Start-up marks and the unfinished last frame are left out.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARG_FRAME_SET,
            {"budget_ms", ARG_NUMBER, "Count the frames longer than this", .max = 1e9},
            {"points", ARG_INTEGER,
             "Also return a series of at most this many frames, each the worst of its stretch",
             .min = 1, .max = 100000, .is_unlinked = true, .brief = BRIEF_LEFT_OUT},
            ARG_PROCESS,
            ARGS_RANGE,
            ARGS_PAGE,
            {0},
        },
    .run = run_frame_stats,
    .view = "frames",
};

static void write_zone(Rows *rows, const Trace *trace, const FrameZone *zone)
{
    const Table *zones = trace_thread_table(trace, zone->thread, TABLE_ZONES);
    ZoneExtra extra =
        zone_extra(trace, zone->thread, table_get(zones, zone->longest_row, ZONE_EXTRA));
    rows_text(rows, trace_site_name(trace, (int64_t)zone->site));
    rows_int(rows, frame_zone_excess(zone));
    rows_int(rows, zone->self_ns);
    rows_int(rows, zone->typical_self_ns);
    rows_int(rows, zone->count);
    rows_int(rows, zone->typical_count);
    rows_thread(rows, trace, (int64_t)zone->thread);
    rows_bool(rows, zone->in_step);
    rows_int(rows, zone_id(trace, zone->thread, zone->longest_row));
    rows_excerpt(rows, trace_string(trace, extra.name), TEXT_BYTES);
    rows_excerpt(rows, trace_string(trace, extra.text), TEXT_BYTES);
    rows_text(rows, trace_string(trace, trace->sites.items[zone->site].file));
    rows_int(rows, trace->sites.items[zone->site].line);
}

static bool write_verdict(Call *call, const FrameStats *stats, Frame frame, const FrameCause *cause,
                          const FrameGpu *gpu)
{
    const Trace *trace = call->trace;
    const FrameSet *set = &trace->frame_sets.items[stats->set];
    int64_t number = frame_number(trace, set, frame.row);
    bool is_hitch = frame.dur > stats->hitch_ns && !frame_is_startup(trace, set, frame.row);
    Buffer summary = {.budget = call->budget};
    buffer_printf(&summary, "Frame %lld%s took %s against a median of %s, which is %s hitch.",
                  (long long)number, phrase_step(trace, stats->set, frame).text,
                  format_duration(frame.dur).text, format_duration(stats->p50_ns).text,
                  is_hitch ? "a" : "no");
    describe_frame(&summary, cause, gpu, frame.dur > stats->p75_ns);

    Json *json = call->reply;
    json_string(json, "summary", buffer_text(&summary));
    write_set(json, trace, stats->set);
    json_int(json, "frame", number);
    json_int(json, "ts", frame.ts);
    json_int(json, "dur", frame.dur);
    json_int(json, "p50_ns", stats->p50_ns);
    json_bool(json, "is_hitch", is_hitch);
    json_string(json, "thread",
                cause->thread == ABSENT
                    ? NULL
                    : trace_string(trace, trace->threads.items[cause->thread].name));
    json_int_or_null(json, "off_cpu_ns", cause->off_cpu_ns);
    json_wait_split(call, &cause->split);
    json_int(json, "typical_frames", (int64_t)cause->typical_frames);
    json_frame_gpu(call, gpu, cause->typical_frames);
    return !summary.failed || call_out_of_memory(call);
}

static bool write_events(Call *call, const Scope *scope, size_t set, Frame frame,
                         const FrameCause *cause)
{
    Scope inside;
    MessageRefs messages;
    if (!frame_scope(scope, set, frame, &inside) ||
        !messages_find(&inside, NULL, SEVERITY_TRACE, &messages))
        return false;
    json_message_table(call, "messages", call->trace, &messages, SIDE_ROWS);
    json_blocking_table(call, "lock_waits", call->trace, &cause->locks, SIDE_ROWS);
    return true;
}

static bool run_explain_frame(Call *call)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},
        {"excess_ns", CELL_INTEGER, UNIT_NS},
        {"self_ns", CELL_INTEGER, UNIT_NS},
        {"typical_self_ns", CELL_INTEGER, UNIT_NS},
        {"count", CELL_INTEGER},
        {"typical_count", CELL_INTEGER},
        {"tid", CELL_INTEGER, UNIT_ID},
        {"thread", CELL_TEXT},
        {"in_step", CELL_BOOLEAN},
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"custom_name", CELL_TEXT},
        {"text", CELL_TEXT},
        {"file", CELL_TEXT, UNIT_PATH},
        {"line", CELL_INTEGER, UNIT_ID},
    };
    Scope scope;
    int64_t set;
    if (!call_scope(call, call->trace, &scope) || !call_frame_set(call, &scope, &set))
        return false;
    if (set < 0)
        return fail(call->error, ERROR_NOT_FOUND, "%s", NO_FRAMES);
    FrameStats stats;
    Frame frame;
    FrameCause cause;
    FrameGpu gpu;
    if (!frames_measure(&scope, (size_t)set, &stats) || !call_frame(call, &stats, &frame) ||
        !frame_find_cause(&scope, &stats, frame, &cause) ||
        !frame_measure_gpu(&scope, &stats, frame, &cause, &gpu) ||
        !write_verdict(call, &stats, frame, &cause, &gpu) ||
        !write_events(call, &scope, stats.set, frame, &cause))
        return false;

    Rows rows = begin_short_table(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < cause.zones.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_zone(&rows, call->trace, &cause.zones.items[i]);
    rows_end(&rows);
    return true;
}

const Tool explain_frame_tool = {
    .name = "explain_frame",
    .title = "Why a frame was slow",
    .description = "One frame's zones against the typical frame, likeliest cause first, with its "
                   "GPU work, messages and waits. zone_id and text are of the longest call. A "
                   "thread that is not in_step runs regardless of frames.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARGS_FRAME,
            ARG_FRAME_SET,
            {"thread", ARG_STRING, .help = THREAD_HELP},
            ARG_PROCESS,
            ARGS_PAGE,
            {0},
        },
    .run = run_explain_frame,
    .view = "frames",
};
