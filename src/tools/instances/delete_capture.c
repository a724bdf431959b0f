/* delete_capture: the one way in which the only copy of a capture goes, a caller naming it. */
#include "base/text.h"
#include "group/manifest.h"
#include "history/archive.h"
#include "service/custody.h"
#include "service/registry.h"
#include "state/cache.h"
#include "tools/call.h"

typedef struct {
    Call *call;
    InstanceList instances;
    uint64_t files, bytes;
} Deletion;

static bool stands_for(Instance *instance, const char *path)
{
    SourceStatus status;
    instance_status(instance, &status);
    Copy copy;
    custody_last_known(instance, &status, &copy);
    return strcmp(status.path, path) == 0 || strcmp(copy.path, path) == 0;
}

/* An instance of the deleted file would be an only copy, and would be written out again. */
static void unload_instances_of(Deletion *deletion, const char *path)
{
    for (size_t i = 0; i < deletion->instances.count; i++) {
        Instance *instance = deletion->instances.items[i];
        if (!stands_for(instance, path) || custody_find_copy(instance, NULL))
            continue;
        registry_unload(deletion->call->service->registry, instance, &(Copy){0});
        json_string(deletion->call->reply, NULL, instance->id);
    }
}

static bool delete_file(Deletion *deletion, const char *path)
{
    Call *call = deletion->call;
    Storage *storage = call->service->storage;
    for (size_t i = 0; i < deletion->instances.count; i++) {
        Instance *instance = deletion->instances.items[i];
        if (stands_for(instance, path) && state_is_connected(instance_state(instance)))
            return fail(call->error, ERROR_NOT_READY,
                        "\"%s\" is still recording into %s; call stop_capture first", instance->id,
                        path);
    }
    if (storage_kind_of(storage, path) != STORED_OTHER)
        cache_forget(storage, path);
    if (!storage_delete(storage, path, &deletion->bytes, call->error))
        return false;
    deletion->files++;
    unload_instances_of(deletion, path);
    return true;
}

static bool delete_members(Deletion *deletion, const GroupPlan *plan)
{
    for (size_t i = 0; i < plan->members.count; i++) {
        const char *path = plan->members.items[i].path;
        char real[PATH_MAX];
        if (path && realpath(path, real) &&
            stored_is_capture(storage_kind_of(deletion->call->service->storage, real)) &&
            !delete_file(deletion, real))
            return false;
    }
    return true;
}

/* A path outside the state folder gets the same refusal whether it exists or not. */
static bool resolve(Call *call, char path[PATH_MAX])
{
    const char *typed = arg_string(call, "path");
    Storage *storage = call->service->storage;
    if (realpath(typed, path) && storage_kind_of(storage, path) != STORED_OTHER)
        return true;
    if (storage_kind_of(storage, typed) != STORED_OTHER && !strstr(typed, "/../") &&
        !path_stamp(typed))
        return fail(call->error, ERROR_NOT_FOUND,
                    "%.500s does not exist; list_captures shows what is stored", typed);
    return fail(call->error, ERROR_PERMISSION_DENIED,
                "%.500s is not a capture that tracyd stores, so it is left alone. list_captures "
                "shows those as recording, kept, upload or group",
                typed);
}

static bool delete_from_history(Call *call, const char *id, Run *run, char file[PATH_MAX])
{
    EngineOptions options = {&call->service->settings.history, false, call->budget, call->progress};
    History history;
    if (!history_open(&history, &options, call->error))
        return false;
    if (archive_find_local(&history, id, file))
        cache_forget(call->service->storage, file);
    bool done = archive_delete(&history, id, run);
    history_close(&history);
    return done;
}

static bool delete_run(Call *call, const char *id)
{
    Deletion deletion = {call};
    Run run;
    char file[PATH_MAX];
    if (!delete_from_history(call, id, &run, file))
        return false;
    if (!registry_list(call->service->registry, &deletion.instances))
        return call_out_of_memory(call);
    json_printf(call->reply, "path", RUN_SCHEME "%s", id);
    json_string(call->reply, "project", run.project);
    json_array(call->reply, "unloaded");
    if (*file)
        unload_instances_of(&deletion, file);
    json_end_array(call->reply);
    instance_list_release(&deletion.instances);
    json_int(call->reply, "deleted_files", 1);
    json_int(call->reply, "freed_bytes", (int64_t)run.digest.size);
    return true;
}

static bool delete_capture(Call *call)
{
    Service *service = call->service;
    char path[PATH_MAX], run_id[RUN_ID_SIZE];
    if (run_id_in_path(&service->settings.history, arg_string(call, "path"), run_id))
        return delete_run(call, run_id);
    GroupPlan plan = {0};
    FileIdentity unused;
    if (!resolve(call, path) || (arg_boolean(call, "members") &&
                                 storage_kind_of(service->storage, path) == STORED_MANIFEST &&
                                 !manifest_read(path, call->budget, &plan, &unused, call->error)))
        return false;
    Deletion deletion = {call};
    if (!registry_list(service->registry, &deletion.instances))
        return call_out_of_memory(call);
    json_string(call->reply, "path", path);
    json_array(call->reply, "unloaded");
    bool done = delete_file(&deletion, path) && delete_members(&deletion, &plan);
    json_end_array(call->reply);
    instance_list_release(&deletion.instances);
    storage_enforce_quota(service->storage);
    json_int(call->reply, "deleted_files", (int64_t)deletion.files);
    json_int(call->reply, "freed_bytes", (int64_t)deletion.bytes);
    return done;
}

const Tool delete_capture_tool = {
    "delete_capture",
    "Delete a stored capture",
    "Delete for good a recording, kept capture, upload, group or archived run, and unload its "
    "instances. It may be another agent's. Users' own files are never deleted.",
    TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    (const Arg[]){
        {"path", ARG_STRING, "From list_captures or history", .required = true, .is_path = true},
        {"members", ARG_BOOLEAN, "For a group, also its members' recordings", .fallback = "false"},
        {0},
    },
    delete_capture,
};
