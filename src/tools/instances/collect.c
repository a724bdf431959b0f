#include "group/collect.h"
#include "base/text.h"
#include "service/registry.h"
#include "tools/instances/capture_args.h"
#include "tools/instances/group_reply.h"
#include "tools/instances/instance_reply.h"
#include "tools/instances/port_range.h"

static bool read_hosts(Call *call, WatcherOptions *where)
{
    const cJSON *list = arg_strings(call, "hosts"), *item;
    size_t listed = (size_t)cJSON_GetArraySize(list), ports = 0;
    WatchedHost *hosts = mem_zeroed(call->budget, listed, sizeof *hosts);
    if (!hosts)
        return call_out_of_memory(call);
    where->hosts = hosts;
    where->local = !listed;
    cJSON_ArrayForEach (item, list) {
        CaptureOptions target = {0};
        if (!parse_target(item->valuestring, &target, call->error))
            return false;
        if (!target.address[0] && !target.port) {
            where->local = true;
            continue;
        }
        WatchedHost *host = &hosts[where->host_count++];
        text_copy(host->name, sizeof host->name, target.address[0] ? target.address : "localhost");
        host->port = target.port;
        ports += target.port ? 1U : where->ports.last - where->ports.first + 1U;
    }
    return (where->host_count <= MAX_WATCHED_HOSTS && ports <= MAX_WATCHED_PORTS) ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "that makes %zu ports on %zu hosts, and a collection watches at most %d on %d; "
                "narrow port_range",
                ports, where->host_count, MAX_WATCHED_PORTS, MAX_WATCHED_HOSTS);
}

static bool read_where(Call *call, WatcherOptions *where)
{
    where->any_announced_port = !arg_given(call, "port_range");
    if (arg_given(call, "program") &&
        !text_copy(where->program, sizeof where->program, arg_string(call, "program")))
        return fail(call->error, ERROR_INVALID_ARGUMENT, "\"program\" is longer than %zu bytes",
                    sizeof where->program - 1);
    return call_port_range(call, &where->ports) && read_hosts(call, where);
}

static bool collect(Call *call)
{
    CollectOptions options = {.count = (size_t)arg_integer(call, "count"),
                              .max_parallel = (size_t)arg_integer(call, "max_parallel"),
                              .align_on = arg_string(call, "align_on")};
    Claim claim;
    if (!call_claim(call, &claim) || !read_where(call, &options.where) ||
        !call_capture_options(call, &options.capture, options.output_dir))
        return false;
    uint64_t evictions = registry_last_eviction(call->service->registry);
    Instance *instance = collect_start(call->service, &options, &claim, call->error);
    event_files_release(options.capture.event_files);
    if (!instance)
        return false;
    reply_instance(call->reply, instance);
    if (options.output_dir[0])
        json_string(call->reply, "output_dir", options.output_dir);
    reply_evictions(call, evictions);
    json_string(call->reply, "next",
                "start the programs, short ones with TRACY_NO_EXIT=1. list_members shows them, and "
                "stop_capture ends the collection");
    instance_release(instance);
    return true;
}

const Tool collect_tool = {
    "collect",
    "Capture every program that appears",
    "Adopt every Tracy-instrumented program that waits for a profiler, now or later, into one "
    "group "
    "instance, until stop_capture, duration_s or count. Returns at once. Takes live_connect's "
    "arguments: triggers and keep_last_s apply to each process, the other limits to the whole.",
    TOOL_CHANGES_STATE | TOOL_OPEN_WORLD,
    (const Arg[]){
        {"hosts", ARG_STRINGS, .help = "HOST or HOST:PORT; by default only localhost"},
        ARG_PORT_RANGE,
        {"program", ARG_STRING, .help = "Only names that contain this, or match it with * and ?"},
        {"count", ARG_INTEGER, "End after this many processes", .min = 1, .max = MAX_MEMBERS},
        {"max_parallel", ARG_INTEGER, "Most processes at once; the others wait", .fallback = "64",
         .min = 1, .max = MOST_PARALLEL},
        {"output_dir", ARG_STRING, "Save each process here as it ends, so that it can leave memory",
         .is_path = true},
        ARG_ALIGN_ON,
        ARGS_ALIAS,
        ARGS_CAPTURE(BRIEF_NAME_ONLY),
        {0},
    },
    collect,
};
