#include "service/file_source.h"
#include "service/registry.h"
#include "tools/instances/group_plan.h"
#include "tools/instances/instance_reply.h"
#include "tools/view_link.h"

#define LONGEST_WAIT_S 1e9

static bool describe_load(Call *call, Instance *instance, bool reused, uint64_t evictions)
{
    Registry *registry = call->service->registry;
    SourceStatus status;
    instance_status(instance, &status);
    Trace *trace = NULL;
    if (status.state != STATE_LOADING) {
        trace = instance->kind->snapshot(instance->source, call->budget, call->error);
        if (!trace) {
            registry_withdraw(registry, instance);
            return false;
        }
        registry_settle(registry);
    }
    instance_touch(instance);

    json_string(call->reply, "instance_id", instance->id);
    json_string(call->reply, "path", status.path);
    reply_instance_state(call->reply, instance, &status);
    json_bool(call->reply, "already_loaded", reused && trace);
    json_bool(call->reply, "from_cache", trace && trace->cache_file);
    if (trace)
        reply_summary(call->reply, trace);
    reply_evictions(call, evictions);
    json_string(call->reply, "next",
                trace ? "call overview for what matters most"
                      : "call load_capture again with the same arguments to keep waiting");
    reply_view_link(call, instance->id, "overview");
    trace_release(trace);
    return true;
}

static bool load_capture(Call *call)
{
    char path[PATH_MAX];
    Claim claim;
    Copy copy;
    if (!call_claim(call, &claim) ||
        !call_existing_path(call, call_follow_stored(call, arg_string(call, "path"), &copy), path))
        return false;
    uint64_t evictions = registry_last_eviction(call->service->registry);
    bool reused;
    Instance *instance = manifest_probe(path) ? call_open_manifest(call, path, &claim, &reused)
                                              : file_instance_open(call->service, path, &claim,
                                                                   &reused, call->error);
    if (!instance)
        return false;

    /* A task lasts as long as its load, or cancelling it could not stop that. */
    double wait_s = arg_boolean(call, "async_mode") ? LONGEST_WAIT_S : arg_number(call, "wait_s");
    bool done = call_wait_for(call, instance, wait_s);
    if (done)
        done = describe_load(call, instance, reused, evictions);
    else if (!reused)
        registry_withdraw(call->service->registry, instance);
    instance_release(instance);
    return done;
}

const Tool load_capture_tool = {
    "load_capture",
    "Load a capture",
    "Load a .tracy file, a tracyd recording or group, or a Chrome trace (JSON, plain or gzipped), "
    "and return the instance_id that other tools take. Answers once statistics are complete, or "
    "with state "
    "\"loading\" after wait_s. Loading the same unchanged file again is free.",
    TOOL_OPENS_CAPTURES | TOOL_CAN_BE_TASK | TOOL_CHANGES_STATE | TOOL_IDEMPOTENT,
    (const Arg[]){
        {"path", ARG_STRING, "The file; a bare name is looked for in TRACY_CAPTURES_DIR",
         .required = true, .is_path = true},
        ARGS_ALIAS,
        {"wait_s", ARG_NUMBER, "How long to wait for the load, which goes on afterwards",
         .fallback = "25", .max = LONGEST_WAIT_S},
        ARG_ASYNC("false"),
        {0},
    },
    load_capture,
};
