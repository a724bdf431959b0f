#include "tools/instances/group_plan.h"

#include "base/map.h"
#include "base/text.h"
#include "service/custody.h"
#include "tools/path_patterns.h"

typedef struct {
    Call *call;
    GroupPlan plan;
    Map seen;                 /* hashes of the members' paths */
    VEC(GroupReport) reports; /* of the groups whose members the plan borrows */
} Planner;

static bool add_member(Planner *planner, PlannedMember member)
{
    Call *call = planner->call;
    member.given_offset = ABSENT;
    if (planner->plan.members.count == MAX_MEMBERS)
        return fail(call->error, ERROR_TOO_LARGE, "a group holds at most %d members", MAX_MEMBERS);
    if (member.path) {
        uint64_t hash = hash_bytes(member.path, strlen(member.path));
        if (map_find(&planner->seen, hash))
            return fail(call->error, ERROR_INVALID_ARGUMENT,
                        "%s would be a member twice; name each capture once", member.path);
        member.path = mem_string(call->budget, member.path);
        if (!member.path || !map_put(call->budget, &planner->seen, hash, 1))
            return call_out_of_memory(call);
    }
    return vec_push(call->budget, &planner->plan.members, member) || call_out_of_memory(call);
}

/* Groups do not nest: the members of one join the new group themselves. */
static bool add_members_of(Planner *planner, const Instance *group)
{
    Call *call = planner->call;
    if (!vec_extend(call->budget, &planner->reports, 1))
        return call_out_of_memory(call);
    GroupReport *report = vec_last(&planner->reports);
    bool done = group_report(group, call->budget, report, call->error);
    for (size_t i = 0; done && i < report->members.count; i++)
        done = add_member(planner, report->members.items[i].plan);
    return done;
}

static bool add_instance(Planner *planner, const char *id)
{
    Call *call = planner->call;
    Instance *instance = call_hold_instance(call, id);
    if (!instance)
        return false;
    if (instance_has(instance, SOURCE_HAS_MEMBERS))
        return add_members_of(planner, instance);
    SourceStatus status;
    instance_status(instance, &status);
    Copy copy;
    bool has_copy = custody_find_copy(instance, &copy);
    const char *path = has_copy ? copy.path : status.path;
    PlannedMember member = {.path = path[0] ? path : NULL,
                            .stamp = has_copy ? copy.stamp : status.stamp,
                            .only_in_memory = !has_copy && status.only_in_memory,
                            .outcome.end_reason = status.end_reason};
    if (state_is_connected(status.state))
        member.instance = instance;
    else if (!(member.trace = call_hold_snapshot(call, instance)))
        return false;
    return add_member(planner, member);
}

static bool add_files(Planner *planner, const char *typed)
{
    Paths paths = {0};
    bool done = call_expand_path(planner->call, typed, &paths);
    for (size_t i = 0; done && i < paths.count; i++)
        done = add_member(planner, (PlannedMember){.path = paths.items[i]});
    return done;
}

static bool check_member(const Planner *planner, const char *argument, long long index)
{
    return (index >= 0 && (size_t)index < planner->plan.members.count) ||
           fail(planner->call->error, ERROR_INVALID_ARGUMENT,
                "\"%s\" names member %lld, and the members are 0 to %zu", argument, index,
                planner->plan.members.count - 1);
}

static bool set_label(Planner *planner, const char *typed)
{
    char *equals;
    long long index = strtoll(typed, &equals, 10);
    if (equals == typed || *equals != '=' || !equals[1] || strlen(equals + 1) > LONGEST_LABEL)
        return fail(planner->call->error, ERROR_INVALID_ARGUMENT,
                    "\"labels\" holds \"%.100s\"; write MEMBER=TEXT, such as 1=rank 1, with a text "
                    "of up to %d bytes",
                    typed, LONGEST_LABEL);
    if (!check_member(planner, "labels", index))
        return false;
    planner->plan.members.items[index].identity.label = equals + 1;
    return true;
}

static bool set_offset(Planner *planner, const char *typed)
{
    Error *error = planner->call->error;
    char *equals, *end = NULL;
    long long index = strtoll(typed, &equals, 10), offset = 0;
    if (equals != typed && *equals == '=')
        offset = strtoll(equals + 1, &end, 10);
    if (!end || end == equals + 1 || *end || offset < -TIME_LIMIT || offset > TIME_LIMIT)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "\"offsets_ns\" holds \"%.100s\"; write MEMBER=NANOSECONDS, such as 1=-2500000",
                    typed);
    if (!check_member(planner, "offsets_ns", index))
        return false;
    planner->plan.members.items[index].given_offset = offset;
    return true;
}

static bool apply_to_each(Planner *planner, const char *argument,
                          bool (*apply)(Planner *, const char *))
{
    const cJSON *item;
    cJSON_ArrayForEach (item, arg_strings(planner->call, argument))
        if (!apply(planner, item->valuestring))
            return false;
    return true;
}

static bool make_plan(Planner *planner)
{
    Call *call = planner->call;
    if (arg_given(call, "align_on"))
        text_copy(planner->plan.align_on, sizeof planner->plan.align_on,
                  arg_string(call, "align_on"));
    if (!apply_to_each(planner, "instance_ids", add_instance) ||
        !apply_to_each(planner, "paths", add_files))
        return false;
    if (!planner->plan.members.count)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "a group needs members: give \"instance_ids\", or \"paths\" with files, a "
                    "folder or a pattern such as /runs/*.tracy");
    return apply_to_each(planner, "offsets_ns", set_offset) &&
           apply_to_each(planner, "labels", set_label);
}

Instance *call_open_group(Call *call, Claim *claim)
{
    Planner planner = {call};
    Instance *instance = NULL;
    if (make_plan(&planner))
        instance = group_open(call->service, &planner.plan, claim, NULL, NULL, call->error);
    for (size_t i = 0; i < planner.reports.count; i++)
        group_report_release(&planner.reports.items[i]);
    return instance;
}

const char *call_follow_stored(const Call *call, const char *path, Copy *copy)
{
    bool is_stored = stored_is_capture(storage_kind_of(call->service->storage, path));
    return is_stored && copy_find(path, 0, copy) ? copy->path : path;
}

/* Anyone may have written the manifest. A file that has gone only leaves a gap in the group. */
static bool check_member_path(Call *call, PlannedMember *member)
{
    char resolved[PATH_MAX];
    if (!member->path)
        return true;
    Copy copy;
    if (!call_path(call, call_follow_stored(call, member->path, &copy), resolved))
        return call->error->code == ERROR_NOT_FOUND;
    member->path = mem_string(call->budget, resolved);
    return member->path || call_out_of_memory(call);
}

Instance *call_open_manifest(Call *call, const char *path, Claim *claim, bool *reused)
{
    GroupPlan plan = {0};
    FileIdentity identity;
    if (!manifest_read(path, call->budget, &plan, &identity, call->error))
        return NULL;
    Instance *instance = group_find_by_manifest(call->service, path, &identity, claim->alias);
    *reused = instance != NULL;
    if (instance)
        return instance;
    for (size_t i = 0; i < plan.members.count; i++)
        if (!check_member_path(call, &plan.members.items[i]))
            return NULL;
    return group_open(call->service, &plan, claim, path, &identity, call->error);
}
