#include "base/clock.h"
#include "service/registry.h"
#include "tools/instances/group_plan.h"
#include "tools/instances/group_reply.h"
#include "tools/instances/instance_reply.h"
#include "tools/view_link.h"

#define LOAD_POLL_S 0.01

/* A file of several processes, such as a saved group, is listed as a group of that one file. */
static bool report_file(Call *call, const Instance *instance, const char *path, GroupReport *report)
{
    Trace *trace = call_hold_snapshot(call, instance);
    if (!trace)
        return false;
    if (trace->processes.count < 2)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"%s\" is not a group; query its processes table, or make one with group",
                    instance->id);
    report->trace = trace_retain(trace);
    MemberReport file = {
        {.trace = trace, .path = path}, {ALIGN_REFERENCE}, .process_count = trace->processes.count};
    return vec_push(call->budget, &report->members, file) || call_out_of_memory(call);
}

static bool describe_group(Call *call, const Instance *instance)
{
    SourceStatus status;
    instance_status(instance, &status);
    json_string(call->reply, "instance_id", instance->id);
    json_string(call->reply, "path", status.path[0] ? status.path : NULL);
    reply_instance_state(call->reply, instance, &status);
    if (status.state == STATE_LOADING) {
        json_string(call->reply, "next", "call list_members with wait_s to keep waiting");
        return true;
    }
    GroupReport report = {0};
    bool done = instance_has(instance, SOURCE_HAS_MEMBERS)
                    ? group_report(instance, call->budget, &report, call->error)
                    : report_file(call, instance, status.path, &report);
    if (done) {
        reply_summary(call->reply, report.trace);
        reply_view_link(call, instance->id, "timeline");
        reply_members(call, &report);
    }
    group_report_release(&report);
    return done;
}

/* Unlike call_wait_for, this does not wait for members that still record. */
static bool wait_for_files(Call *call, Instance *instance)
{
    int64_t deadline = clock_now() + seconds_to_ns(arg_number(call, "wait_s"));
    for (SourceStatus status;;) {
        instance_status(instance, &status);
        if (status.state != STATE_LOADING || clock_now() >= deadline)
            return true;
        if (!call_wait_for(call, instance, LOAD_POLL_S) ||
            !progress_check(call->progress, call->error))
            return false;
    }
}

static bool group(Call *call)
{
    Registry *registry = call->service->registry;
    uint64_t evictions = registry_last_eviction(registry);
    Claim claim;
    Instance *instance = call_claim(call, &claim) ? call_open_group(call, &claim) : NULL;
    if (!instance)
        return false;
    bool done = wait_for_files(call, instance) && describe_group(call, instance);
    if (done) {
        registry_settle(registry);
        reply_evictions(call, evictions);
    } else {
        registry_withdraw(registry, instance);
    }
    instance_release(instance);
    return done;
}

const Tool group_tool = {
    "group",
    "Put captures on one timeline",
    "Make a group: one instance that shows several processes on the first one's clock, and that "
    "every tool takes; process_id tells them apart. The reply is that of list_members. To align a "
    "group differently, group it again.",
    TOOL_OPENS_CAPTURES | TOOL_CHANGES_STATE,
    (const Arg[]){
        {"instance_ids", ARG_STRINGS, .help = "Files, live captures or groups; these come first"},
        {"paths", ARG_STRINGS, "Files, folders, or patterns such as /runs/*.tracy",
         .is_path = true},
        ARG_ALIGN_ON,
        {"offsets_ns", ARG_STRINGS,
         .help = "MEMBER=NS, such as 1=-2500000: add this to the times of that member, from 0"},
        {"labels", ARG_STRINGS, .help = "MEMBER=TEXT, such as 1=rank 1"},
        ARGS_ALIAS,
        {"wait_s", ARG_NUMBER, "How long to wait for the files, which go on loading afterwards",
         .fallback = "25", .max = 1e9},
        {0},
    },
    group,
};

static bool list_members(Call *call)
{
    Instance *instance = call_hold_instance(call, arg_string(call, "instance_id"));
    return instance && call_wait_for(call, instance, arg_number(call, "wait_s")) &&
           describe_group(call, instance);
}

const Tool list_members_tool = {
    "list_members",
    "List a group's processes",
    "Each process of a group: how it ended (end_reason, exit_code, signal), and how its clock was "
    "aligned (error_ns bounds it against aligned_to, group_error_ns against all).",
    0,
    (const Arg[]){
        ARG_INSTANCE,
        {"wait_s", ARG_NUMBER, "First wait this long for the group to load or end", .fallback = "0",
         .max = 1e9},
        ARGS_PAGE,
        {0},
    },
    list_members,
};
