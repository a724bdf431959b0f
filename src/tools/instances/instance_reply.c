#include "tools/instances/instance_reply.h"

#include "base/clock.h"
#include "base/text.h"
#include "group/group.h"
#include "service/live_source.h"
#include "tools/instances/group_reply.h"
#include "tracy/file/version.h"

#define WAIT_SLICE (50 * NS_PER_MS)

bool call_claim(Call *call, Claim *claim)
{
    *claim = (Claim){arg_string(call, "alias"), arg_boolean(call, "replace")};
    if (!claim->alias)
        return true;
    char printable[INSTANCE_ID_SIZE];
    text_printable(printable, sizeof printable, claim->alias);
    return strcmp(printable, claim->alias) == 0 ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "\"alias\" must be printable text of at most %d bytes", INSTANCE_ID_SIZE - 1);
}

bool call_wait_for(Call *call, Instance *instance, double seconds)
{
    int64_t deadline = clock_now() + seconds_to_ns(seconds);
    for (;;) {
        int64_t until = clock_now() + WAIT_SLICE;
        if (instance->kind->wait(instance->source, until < deadline ? until : deadline) ||
            until >= deadline)
            return true;
        SourceStatus status;
        instance_status(instance, &status);
        call->progress->fraction = status.progress;
        if (!progress_check(call->progress, call->error))
            return false;
    }
}

static void write_load_state(Json *json, const Instance *instance, const SourceStatus *status)
{
    if (status->state == STATE_LOADING)
        json_rounded(json, "progress", status->progress, 3);
    Error error;
    if (status->state == STATE_FAILED && !instance->kind->snapshot(instance->source, NULL, &error))
        error_write_json(&error, json, "load_error");
}

static void write_triggers(Json *json, const char *warning, EventFiles *files)
{
    if (warning[0])
        json_string(json, "trigger_warning", warning);
    if (files)
        event_files_describe(files, json);
}

static void write_group_state(Json *json, const Instance *instance)
{
    reply_group_state(json, instance);
    GroupStatus group;
    group_status(instance, &group);
    write_triggers(json, group.trigger_warning, group.event_files);
}

static void write_live_state(Json *json, const Instance *instance)
{
    CaptureStatus capture;
    capture_status(instance->source, &capture);
    json_string(json, "program", capture.program);
    json_int(json, "pid", (int64_t)capture.pid);
    json_string(json, "address", capture.address);
    json_int(json, "port", capture.port);
    json_int(json, "protocol", capture.protocol);
    json_bool(json, "on_demand", capture.on_demand);
    json_rounded(json, "memory_limit_mb", (double)capture.memory_limit / MIB, 3);
    json_int(json, "zones", (int64_t)capture.zones);
    json_bool(json, "stalled", capture.stalled);
    if (capture.exit.kind != EXIT_UNKNOWN)
        json_int(json, capture.exit.kind == EXIT_WITH_CODE ? "exit_code" : "signal",
                 capture.exit.number);
    if (capture.detail[0])
        json_string(json, "end_detail", capture.detail);
    if (capture.recording_problem[0])
        json_printf(json, "recording_problem",
                    "%s. The rest is in memory, and is written out before an eviction or a stop",
                    capture.recording_problem);
    write_triggers(json, capture.trigger_warning, capture.event_files);
}

void reply_instance_state(Json *json, const Instance *instance, const SourceStatus *status)
{
    json_string(json, "state", instance_state_name(status->state));
    json_string(json, "end_reason", end_reason_name(status->end_reason));
    json_int(json, "memory_bytes", (int64_t)status->memory_bytes);
    if (status->spilled_bytes)
        json_int(json, "spilled_bytes", (int64_t)status->spilled_bytes);
    write_load_state(json, instance, status);
    if (instance_has(instance, SOURCE_HAS_MEMBERS))
        write_group_state(json, instance);
    else if (instance_has(instance, SOURCE_IS_CAPTURE))
        write_live_state(json, instance);
    if (instance->cannot_be_kept)
        json_string(json, "only_copy",
                    "the disk cannot take it, so it is not evicted and a stop would lose it. Free "
                    "some room, or call save_trace with a path elsewhere");
    else if (instance->lacks_copy)
        json_string(json, "only_copy", "it will be written to the state folder before it goes");
}

void reply_instance(Json *json, const Instance *instance)
{
    SourceStatus status;
    instance_status(instance, &status);
    json_string(json, "instance_id", instance->id);
    reply_instance_state(json, instance, &status);
    json_string(json, "recording", status.path[0] ? status.path : NULL);
}

static void write_counts(Json *json, const Trace *trace)
{
    static const struct {
        const char *name;
        TableKind kind;
    } counted[] = {
        {"zones", TABLE_ZONES},
        {"frames", TABLE_FRAMES},
        {"messages", TABLE_MESSAGES},
        {"plot_points", TABLE_PLOT_POINTS},
        {"allocations", TABLE_ALLOCATIONS},
        {"lock_events", TABLE_LOCK_EVENTS},
        {"gpu_zones", TABLE_GPU_ZONES},
        {"samples", TABLE_SAMPLES},
        {"context_switches", TABLE_SWITCHES},
        {"sections", TABLE_SECTIONS},
    };
    json_int(json, "threads", (int64_t)trace->threads.count);
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        uint64_t count = trace_count(trace, counted[i].kind);
        if (count || counted[i].kind == TABLE_ZONES)
            json_int(json, counted[i].name, (int64_t)count);
    }
}

static void write_oddities(Json *json, const Trace *trace)
{
    bool any = false;
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++) {
        uint64_t count = 0;
        for (size_t i = 0; i < trace->processes.count; i++)
            count += trace->processes.items[i].oddities[oddity];
        if (!count)
            continue;
        if (!any)
            json_object(json, "oddities");
        any = true;
        json_int(json, oddity_name(oddity), (int64_t)count);
    }
    if (any)
        json_end_object(json);
}

void reply_summary(Json *json, const Trace *trace)
{
    json_bool(json, "partial", trace->partial);
    if (trace->warning[0])
        json_string(json, "warning", trace->warning);
    json_object(json, "summary");
    if (trace->processes.count == 1) {
        const Process *process = trace->processes.items;
        uint32_t version = process->tracy_version;
        json_string(json, "program", trace_string(trace, process->program));
        json_int(json, "pid", (int64_t)process->pid);
        if (version)
            json_string(json, "tracy_version", tracy_version_text(version).text);
        if (process->crash.happened)
            json_bool(json, "crashed", true);
    } else {
        json_int(json, "processes", (int64_t)trace->processes.count);
    }
    TimeRange extent = trace_extent(trace);
    json_int(json, "from_ns", extent.from);
    json_int(json, "to_ns", extent.to);
    write_counts(json, trace);
    write_oddities(json, trace);
    json_end_object(json);
}

void reply_evictions(Call *call, uint64_t since)
{
    json_array(call->reply, "evicted");
    Eviction gone = {.number = since};
    while (registry_eviction_after(call->service->registry, gone.number, &gone)) {
        if (gone.reason > GONE_REPLACED)
            continue;
        json_object(call->reply, NULL);
        json_string(call->reply, "instance_id", gone.id);
        json_string(call->reply, "reason", gone_reason_name(gone.reason));
        json_string(call->reply, "path", gone.copy.path[0] ? gone.copy.path : NULL);
        json_end_object(call->reply);
    }
    json_end_array(call->reply);
}
