#include "analysis/waits/zone_walk.h"
#include "tools/call_scope.h"
#include "tools/frames/frame_args.h"
#include "tools/waits/wait_words.h"

#include <inttypes.h>

enum { NAME_BYTES = 200, MOST_DEFAULT_ROWS = 1000 };

typedef struct {
    size_t thread;
    TimeRange range;
} Start;

static bool start_at_zone(Call *call, Start *start)
{
    int64_t id = arg_integer(call, "zone_id");
    uint64_t row;
    if (arg_given(call, "frame") || arg_given(call, "at_ns") || arg_given(call, "thread"))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "zone_id names a thread and a time: give no frame, at_ns or thread with it");
    if (!zone_locate(call->trace, id, &start->thread, &row))
        return fail(call->error, ERROR_NOT_FOUND,
                    "no zone of a thread has the id %" PRId64 ". Take one from find_zones.", id);
    start->range = zone_range(call->trace, start->thread, row);
    json_int(call->reply, "zone_id", id);
    return true;
}

static bool choose_thread(Call *call, const Scope *scope, const Schedule *schedule, size_t set,
                          size_t *thread)
{
    const Trace *trace = call->trace;
    size_t count = 0;
    for (size_t i = 0; scope->filter.threads && i < trace->threads.count; i++)
        if (scope_has_thread(scope, i) && count++ == 0)
            *thread = i;
    if (arg_given(call, "thread"))
        return count == 1 ||
               fail(call->error, ERROR_INVALID_ARGUMENT,
                    "thread means %zu threads, but a path starts on one: give its tid", count);
    FrameThread marker = frame_thread_find(schedule, set);
    if (marker.thread == ABSENT)
        return fail(call->error, ERROR_NOT_FOUND, "this process has no threads to follow");
    *thread = (size_t)marker.thread;
    json_bool(call->reply, "thread_is_a_guess", !marker.is_clear);
    return true;
}

static bool start_at_frame(Call *call, const Scope *scope, const Schedule *schedule, Start *start)
{
    int64_t set;
    FrameStats stats;
    Frame frame;
    if (!call_frame_set(call, scope, &set))
        return false;
    if (set < 0)
        return fail(call->error, ERROR_NOT_FOUND, "%s: give the zone_id of one", NO_FRAMES);
    if (!frames_measure(scope, (size_t)set, &stats) || !call_frame(call, &stats, &frame))
        return false;
    start->range = (TimeRange){frame.ts, frame.ts + frame.dur};
    json_string(call->reply, "frame_set", trace_frame_set_name(call->trace, stats.set));
    json_int(call->reply, "frame",
             frame_number(call->trace, &call->trace->frame_sets.items[set], frame.row));
    return choose_thread(call, scope, schedule, stats.set, &start->thread);
}

static void write_totals(Call *call, const Waits *waits, Start start, const Path *path)
{
    Json *json = call->reply;
    StateTimes times = {0};
    int64_t elsewhere_ns = 0;
    for (size_t i = 0; i < path->steps.count; i++) {
        const PathStep *step = &path->steps.items[i];
        times.ns[step->state] += step->dur;
        elsewhere_ns += step->thread != start.thread ? step->dur : 0;
    }
    bool is_known = schedule_has_thread(&waits->schedule, start.thread);
    static const char *const keys[] = {"cpu_ns", "runnable_ns", "blocked_ns", "unknown_ns"};
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        json_int_or_null(json, keys[state],
                         is_known || state == UNTRACED ? times.ns[state] : ABSENT);
    json_int(json, "other_threads_ns", elsewhere_ns);
}

static void write_step(Rows *rows, const Waits *waits, const ZoneLabels *labels,
                       const PathStep *step)
{
    const Trace *trace = waits->schedule.trace;
    rows_thread(rows, trace, step->thread);
    rows_excerpt(rows, labels->items[step->label].name, NAME_BYTES);
    rows_text(rows, step->state == UNTRACED ? NULL : run_state_name(step->state));
    rows_int(rows, step->dur);
    rows_text(rows, wait_reason_name(step->reason));
    rows_wait_call(rows, waits, step->callstack);
    rows_waker(rows, waits, step->process, (SystemThreadId){step->waker_tid, ABSENT});
    rows_waker(rows, waits, step->process,
               (SystemThreadId){step->awaited_by == ABSENT ? ABSENT : 0, step->awaited_by});
    rows_text(rows, step->lock == ABSENT ? NULL : trace_lock_name(trace, (size_t)step->lock));
    rows_int(rows, step->count);
    rows_int(rows, step->ts);
    rows_int(rows, step->zone == NO_ROW ? ABSENT : zone_id(trace, step->thread, step->zone));
    rows_int(rows, step->process);
}

static void write_steps(Call *call, const Waits *waits, const ZoneLabels *labels, const Path *path)
{
    static const Column columns[] = {
        {"tid", CELL_INTEGER, UNIT_ID},
        {"thread", CELL_TEXT},
        {"name", CELL_TEXT},
        {"state", CELL_TEXT},
        {"dur_ns", CELL_INTEGER, UNIT_NS},
        {"reason", CELL_TEXT},
        {"call", CELL_TEXT},
        {"woken_by", CELL_TEXT},
        {"awaited_by", CELL_TEXT},
        {"lock", CELL_TEXT},
        {"steps", CELL_INTEGER},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"zone_id", CELL_INTEGER, UNIT_ID},
        {"process_id", CELL_INTEGER, UNIT_ID},
    };
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < path->steps.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_step(&rows, waits, labels, &path->steps.items[i]);
    rows_end(&rows);
}

static bool run(Call *call)
{
    enum { SORT_DUR, SORT_TIME };
    const Trace *trace = call->trace;
    Scope scope;
    Waits waits;
    Start start = {0};
    if (!call_scope(call, trace, &scope) || !waits_open(&scope, &waits) ||
        !(arg_given(call, "zone_id") ? start_at_zone(call, &start)
                                     : start_at_frame(call, &scope, &waits.schedule, &start)))
        return false;

    /* The filters chose where to start. The path may lead anywhere. */
    Scope anywhere = scope;
    anywhere.filter = NO_FILTER;
    ZoneLabels labels = {0};
    Labeller labeller;
    PathFinder finder;
    Path totals = {0}, in_order = {.in_time_order = true};
    in_order.most_steps =
        (size_t)(arg_integer(call, "offset") +
                 (arg_given(call, "limit") ? arg_integer(call, "limit") : MOST_DEFAULT_ROWS));
    bool by_time = arg_choice(call, "sort") == SORT_TIME;
    if (!labeller_open(&anywhere, LABEL_NAME, &labels, &labeller) ||
        !path_finder_open(&anywhere, &waits, &labeller, &finder) ||
        !lock_waits_find(&anywhere, start.range, &finder.lock_waits) ||
        !path_follow(&finder, start.thread, start.range, &totals) ||
        (by_time && !path_follow(&finder, start.thread, start.range, &in_order)))
        return false;
    path_sort(&totals);

    Json *json = call->reply;
    json_string(json, "thread", trace_string(trace, trace->threads.items[start.thread].name));
    json_int(json, "ts", start.range.from);
    json_int(json, "dur", start.range.to - start.range.from);
    write_totals(call, &waits, start, &totals);
    if (!schedule_has_thread(&waits.schedule, start.thread)) {
        json_string(json, "follows", "only waits for instrumented locks (TracyLockable)");
        json_string(json, "because", no_switches_note(&scope));
    }
    write_steps(call, &waits, &labels, by_time ? &in_order : &totals);
    return true;
}

const Tool critical_path_tool = {
    .name = "critical_path",
    .title = "What a frame or zone waited for",
    .description =
        "Follows the thread of a frame or zone and, wherever it is blocked, its waker, "
        "and so on. dur_ns adds up to the length; ts and zone_id are of the longest step.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARGS_FRAME,
            ARG_FRAME_SET,
            {"zone_id", ARG_INTEGER, .help = "Instead of a frame"},
            {"thread", ARG_STRING, .help = "Start here; by default where the frame was marked"},
            {"sort", ARG_STRING, "dur adds like steps up; time lists each", .fallback = "dur",
             .choices = "dur|time"},
            ARG_PROCESS,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "path",
};
