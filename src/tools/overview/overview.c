#include "analysis/frames/frames.h"
#include "service/instance.h"
#include "tools/args.h"
#include "tools/call_scope.h"
#include "tools/overview/findings.h"

/* With the fields around them, the reply stays under 6 KB. */
enum { FINDINGS_BYTES = 5200 };

#define X(constant, name, is_problem) {name, is_problem},
static const struct {
    const char *name;
    bool is_problem;
} kinds[] = {FINDING_KINDS(X)};
#undef X

void finding_say(Overview *overview, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(&overview->summary, format, args);
    va_end(args);
}

Json *finding_begin(Overview *overview, FindingKind kind)
{
    Json *json = &overview->findings[kind];
    json->out.budget = overview->call->budget;
    json_object(json, NULL);
    json_string(json, "kind", kinds[kind].name);
    json_bool(json, "problem", kinds[kind].is_problem);
    json_string(json, "summary", buffer_text(&overview->summary));
    json->out.failed |= overview->summary.failed;
    buffer_truncate(&overview->summary, 0);
    return json;
}

void finding_cost(Overview *overview, FindingKind kind, int64_t cost_ns)
{
    overview->costs_ns[kind] = cost_ns;
    json_int(&overview->findings[kind], "cost_ns", cost_ns);
}

static bool passes_on(const Call *call, const char *tool_name, const char *argument)
{
    Error unused;
    const Tool *tool = tool_find(tool_name, &unused);
    return tool && args_find(tool, argument) && arg_given(call, argument);
}

/* A time that had to come in quotes keeps them. */
static void pass_on_time(const Call *call, Json *finding, const char *tool, const char *name)
{
    if (!passes_on(call, tool, name))
        return;
    if (arg_string(call, name))
        json_string(finding, name, arg_string(call, name));
    else
        json_int(finding, name, arg_integer(call, name));
}

void finding_next_unfiltered(Overview *overview, Json *finding, const char *tool)
{
    json_object(finding, "next");
    json_string(finding, "tool", tool);
    json_object(finding, "arguments");
    json_string(finding, "instance_id", overview->call->instance->id);
}

void finding_next(Overview *overview, Json *finding, const char *tool, int64_t process)
{
    const Call *call = overview->call;
    finding_next_unfiltered(overview, finding, tool);
    if (process != ABSENT && call->trace->processes.count > 1)
        json_int(finding, "process_id", process);
    else if (passes_on(call, tool, "process_id"))
        json_int(finding, "process_id", arg_integer(call, "process_id"));
    if (passes_on(call, tool, "thread"))
        json_string(finding, "thread", arg_string(call, "thread"));
    pass_on_time(call, finding, tool, "from_ns");
    pass_on_time(call, finding, tool, "to_ns");
}

void finding_end(Json *finding, bool has_next)
{
    for (int open = has_next ? 3 : 1; open > 0; open--)
        json_end_object(finding);
}

/* Tracy makes up frame marks for every capture, so only whole frames count. The findings speak of
 * each process's first set that has any. */
static bool count_frames(Call *call, int64_t *leading, int64_t *others)
{
    const Trace *trace = call->trace;
    *leading = *others = 0;
    bool *is_counted = mem_zeroed(call->budget, trace->processes.count + 1, sizeof *is_counted);
    if (!is_counted)
        return call_out_of_memory(call);
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        int64_t count = frames_count_whole(trace, set);
        *(is_counted[set->process] ? others : leading) += count;
        is_counted[set->process] |= count > 0;
    }
    return true;
}

static int64_t count_plots(const Trace *trace)
{
    int64_t count = 0;
    for (size_t i = 0; i < trace->plots.count; i++) {
        const Table *points = trace_table(trace, trace->plots.items[i].points);
        count += points->end > points->first;
    }
    return count;
}

static bool write_contents(Call *call)
{
    const Trace *trace = call->trace;
    Json *json = call->reply;
    int64_t frames, other_frames;
    if (!count_frames(call, &frames, &other_frames))
        return false;
    const struct {
        const char *name;
        uint64_t count;
        bool is_detail; /* of the entry before it, so it is not listed as lacking */
    } contents[] = {
        {"zones", trace_count(trace, TABLE_ZONES)},
        {"frames", (uint64_t)frames},
        {"frames_in_other_sets", (uint64_t)other_frames, true},
        {"messages", trace_count(trace, TABLE_MESSAGES)},
        {"plots", (uint64_t)count_plots(trace)},
        {"plot_points", trace_count(trace, TABLE_PLOT_POINTS), true},
        {"allocations", trace_count(trace, TABLE_ALLOCATIONS)},
        {"lock_events", trace_count(trace, TABLE_LOCK_EVENTS)},
        {"gpu_zones", trace_count(trace, TABLE_GPU_ZONES)},
        {"samples", trace_count(trace, TABLE_SAMPLES)},
        {"context_switches", trace_count(trace, TABLE_SWITCHES)},
    };
    json_object(json, "counts");
    if (trace->processes.count != 1)
        json_int(json, "processes", (int64_t)trace->processes.count);
    json_int(json, "threads", (int64_t)trace->threads.count);
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (contents[i].count)
            json_int(json, contents[i].name, (int64_t)contents[i].count);
    json_end_object(json);
    json_array(json, "lacks");
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (!contents[i].count && !contents[i].is_detail)
            json_string(json, NULL, contents[i].name);
    json_end_array(json);
    return true;
}

static bool comes_before(const Overview *overview, FindingKind a, FindingKind b)
{
    if (kinds[a].is_problem != kinds[b].is_problem)
        return kinds[a].is_problem;
    if (a < FIRST_COSTED_FINDING || b < FIRST_COSTED_FINDING ||
        overview->costs_ns[a] == overview->costs_ns[b])
        return a < b;
    return overview->costs_ns[a] > overview->costs_ns[b];
}

static bool write_findings(const Overview *overview)
{
    FindingKind order[FINDING_KIND_COUNT];
    size_t count = 0, shown = 0, bytes = 0;
    for (FindingKind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (overview->findings[kind].out.failed)
            return call_out_of_memory(overview->call);
        if (!overview->findings[kind].out.size)
            continue;
        size_t at = count++;
        for (; at > 0 && comes_before(overview, kind, order[at - 1]); at--)
            order[at] = order[at - 1];
        order[at] = kind;
    }

    Json *json = overview->call->reply;
    json_array(json, "findings");
    for (; shown < count; shown++) {
        const Buffer *finding = &overview->findings[order[shown]].out;
        bytes += finding->size;
        if (shown && bytes > FINDINGS_BYTES)
            break;
        json_raw(json, NULL, finding->data);
    }
    json_end_array(json);
    if (shown < count) {
        json_array(json, "lesser_findings_left_out");
        for (; shown < count; shown++)
            json_string(json, NULL, kinds[order[shown]].name);
        json_end_array(json);
    }
    return true;
}

static int64_t overlap(TimeRange a, TimeRange b)
{
    int64_t from = a.from > b.from ? a.from : b.from, to = a.to < b.to ? a.to : b.to;
    return to > from ? to - from : 0;
}

static bool run(Call *call)
{
    static bool (*const finders[])(Overview *) = {
        find_crash,     find_gaps,   find_oddities,  find_error_messages, find_frames,
        find_no_timing, find_waits,  find_self_time, find_samples,        find_hot_lines,
        find_gpu_time,  find_memory, find_locks,     find_stragglers};
    const Trace *trace = call->trace;
    SourceStatus status;
    instance_status(call->instance, &status);
    Overview overview = {call, .is_recording = state_is_connected(status.state),
                         .summary.budget = call->budget};
    if (!call_scope(call, trace, &overview.scope))
        return false;
    TimeRange extent = trace_extent(trace);
    overview.working_ns = overlap(extent, overview.scope.filter.range);
    for (size_t i = 0; i < COUNT_OF(finders); i++)
        if (!finders[i](&overview))
            return false;

    Json *json = call->reply;
    if (trace->processes.count == 1)
        json_string(json, "program", trace_string(trace, trace->processes.items[0].program));
    json_string(json, "state", instance_state_name(status.state));
    if (trace->warning[0])
        json_string(json, "warning", trace->warning);
    json_int(json, "start_ns", extent.from);
    json_int(json, "duration_ns", extent.to > extent.from ? extent.to - extent.from - 1 : 0);
    return write_findings(&overview) && write_contents(call);
}

const Tool overview_tool = {
    .name = "overview",
    .title = "What to look at first",
    .description =
        "Start here. What is wrong and why, most costly first: a crash, hitches, hot lines, who "
        "blocks whom, leaks, an idle GPU. Each finding gives the call that digs further.",
    .flags = TOOL_READS_TRACE,
    .args = (const Arg[]){ARG_INSTANCE, ARGS_FILTER, {0}},
    .run = run,
    .view = "overview",
};
