#include "analysis/frames/frames.h"
#include "service/instance.h"
#include "tools/args.h"
#include "tools/call_scope.h"
#include "tools/overview/findings.h"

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

/* Named as the SQL tables are. */
static const struct {
    const char *name;
    TableKind kind;
} contents[] = {
    {"zones", TABLE_ZONES},
    {"frames", TABLE_FRAMES},
    {"messages", TABLE_MESSAGES},
    {"plots", TABLE_PLOT_POINTS},
    {"allocations", TABLE_ALLOCATIONS},
    {"lock_events", TABLE_LOCK_EVENTS},
    {"gpu_zones", TABLE_GPU_ZONES},
    {"samples", TABLE_SAMPLES},
    {"context_switches", TABLE_SWITCHES},
};

/* Tracy makes up frame marks for every capture, so only whole frames count. */
static int64_t count_of(const Trace *trace, TableKind kind)
{
    if (kind != TABLE_FRAMES)
        return (int64_t)trace_count(trace, kind);
    int64_t count = 0;
    for (size_t i = 0; i < trace->frame_sets.count; i++)
        count += frames_count_whole(trace, &trace->frame_sets.items[i]);
    return count;
}

static void write_contents(Json *json, const Trace *trace)
{
    int64_t counts[COUNT_OF(contents)];
    json_object(json, "counts");
    if (trace->processes.count != 1)
        json_int(json, "processes", (int64_t)trace->processes.count);
    json_int(json, "threads", (int64_t)trace->threads.count);
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        counts[i] = count_of(trace, contents[i].kind);
        if (counts[i])
            json_int(json, contents[i].name, counts[i]);
    }
    json_end_object(json);
    json_array(json, "lacks");
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (!counts[i])
            json_string(json, NULL, contents[i].name);
    json_end_array(json);
}

static int64_t overlap(TimeRange a, TimeRange b)
{
    int64_t from = a.from > b.from ? a.from : b.from, to = a.to < b.to ? a.to : b.to;
    return to > from ? to - from : 0;
}

static bool run(Call *call)
{
    static bool (*const finders[])(Overview *) = {find_crash,          find_gaps,    find_oddities,
                                                  find_error_messages, find_frames,  find_no_timing,
                                                  find_self_time,      find_samples, find_gpu_time,
                                                  find_memory,         find_locks};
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
    json_array(json, "findings");
    for (size_t kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const Buffer *finding = &overview.findings[kind].out;
        if (finding->failed)
            return call_out_of_memory(call);
        if (finding->size)
            json_raw(json, NULL, finding->data);
    }
    json_end_array(json);
    write_contents(json, trace);
    return true;
}

const Tool overview_tool = {
    .name = "overview",
    .title = "What to look at first",
    .description = "Start here. The findings that matter most, in order: a crash, frame hitches "
                   "and their cause, leaks, contended locks, where the time goes, and what the "
                   "capture lacks. Each gives the call that digs further.",
    .flags = TOOL_READS_TRACE,
    .args = (const Arg[]){ARG_INSTANCE, ARGS_FILTER, {0}},
    .run = run,
    .view = "overview",
};
