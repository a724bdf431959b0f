#include "base/clock.h"
#include "group/group.h"
#include "service/custody.h"
#include "tools/instances/instance_reply.h"

#include <math.h>

static void write_instance(Call *call, const Instance *instance, int64_t now)
{
    Json *json = call->reply;
    SourceStatus status;
    instance_status(instance, &status);
    bool is_live = state_is_connected(status.state) || status.state == STATE_ENDED;
    const char *path = status.path[0] ? status.path : NULL;

    json_object(json, NULL);
    json_string(json, "id", instance->id);
    json_string(json, "kind", instance->kind->name);
    json_string(json, "path", is_live ? NULL : path);
    json_number(json, "mtime", status.modified_ns ? ns_to_seconds(status.modified_ns) : NAN);
    json_bool(json, "live", is_live);
    if (is_live)
        json_bool(json, "connected", state_is_connected(status.state));
    else
        json_null(json, "connected");
    json_bool(json, "background_done", status.state != STATE_LOADING);
    json_rounded(json, "idle_seconds", fmax(0, ns_to_seconds(now - instance->last_used)), 3);
    int64_t expiry = registry_expiry(call->service->registry, instance, &status);
    json_rounded(json, "evicted_in_s",
                 expiry == INT64_MAX ? NAN : fmax(0, ns_to_seconds(expiry - now)), 1);
    json_string(json, "recording", is_live ? path : NULL);
    reply_instance_state(json, instance, &status);
    json_end_object(json);
}

static bool list_instances(Call *call)
{
    const Service *service = call->service;
    InstanceList list;
    if (!registry_list(service->registry, &list))
        return call_out_of_memory(call);
    json_array(call->reply, "instances");
    for (size_t i = 0; i < list.count; i++)
        write_instance(call, list.items[i], clock_now());
    json_end_array(call->reply);
    instance_list_release(&list);
    json_int(call->reply, "max_instances", service->settings.max_instances);
    json_int(call->reply, "memory_bytes", (int64_t)budget_used(service->budget));
    json_int(call->reply, "memory_limit_bytes", (int64_t)budget_limit(service->budget));
    return true;
}

const Tool list_instances_tool = {
    "list_instances",
    "List instances",
    "List the captures in memory, with their state, memory and time until eviction. The server is "
    "shared, so some may be other agents'. Listing does not count as a use.",
    .run = list_instances,
};

static bool unload_capture(Call *call)
{
    Instance *instance = call_hold_instance(call, arg_string(call, "instance_id"));
    if (!instance)
        return false;
    SourceStatus status;
    instance_status(instance, &status);
    if (state_is_connected(status.state) && !group_borrows_members(instance)) {
        instance->kind->stop(instance->source);
        if (!call_wait_for(call, instance, STOP_WAIT_S))
            return false;
        instance_status(instance, &status);
    }
    Copy copy = {0};
    bool is_whole = custody_find_copy(instance, &copy);
    bool remains = is_whole || copy_find(status.path, status.stamp, &copy);
    if (!remains)
        copy.path[0] = '\0';
    registry_unload(call->service->registry, instance, &copy);
    StoredKind kind = storage_kind_of(call->service->storage, copy.path);
    if (kind == STORED_MANIFEST)
        copy_note_saved(copy.path, &(Copy){0});

    bool is_recorded = !instance_has(instance, SOURCE_IS_SHARED_FILE);
    json_string(call->reply, "instance_id", instance->id);
    json_bool(call->reply, "unloaded", true);
    json_string(call->reply, "path", remains ? copy.path : NULL);
    json_string(call->reply, "recording", remains && is_recorded ? copy.path : NULL);
    json_string(call->reply, "note",
                !remains    ? "nothing of it remains on disk"
                : !is_whole ? "only a part of it is on disk; load_capture opens that"
                : kind != STORED_OTHER
                    ? "its recording remains until delete_capture; load_capture opens it"
                    : "its file remains");
    return true;
}

const Tool unload_capture_tool = {
    "unload_capture",
    "Unload an instance",
    "Free an instance's memory, disconnecting it first if it is live. Files and recordings stay on "
    "disk; the reply says what remains.",
    TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    (const Arg[]){ARG_INSTANCE, {0}},
    unload_capture,
};

static bool shutdown_server(Call *call)
{
    if (!call->service->request_shutdown)
        return fail(call->error, ERROR_INVALID_ARGUMENT, "there is no server to shut down");
    if (!arg_boolean(call, "force") && !service_keep_only_copies(call->service, call->error)) {
        error_append(call->error, ". Free some room, call save_trace with a path elsewhere, or "
                                  "pass force=true to lose it");
        return false;
    }
    call->service->request_shutdown();
    json_string(call->reply, "status", "shutting_down");
    return true;
}

const Tool shutdown_server_tool = {
    "shutdown_server",
    "Shut the server down",
    "Stop the server for every agent that shares it. Live captures are ended, and their recordings "
    "kept. To free memory, use unload_capture instead.",
    TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    (const Arg[]){
        {"force", ARG_BOOLEAN, "Stop even if the disk cannot take a capture that is only in memory",
         .fallback = "false"},
        {0},
    },
    shutdown_server,
};
