/* Groups that are made from a plan: their worker loads the files, and then follows the members that
 * are other instances and still record. */
#include "base/clock.h"
#include "base/text.h"
#include "group/state.h"
#include "import/open/formats.h"
#include "service/registry.h"

#include <unistd.h>

#define FOLLOW_INTERVAL (20 * NS_PER_MS)

static bool group_goes_on(Progress *progress)
{
    return !((Group *)progress->context)->progress.cancelled;
}

static Trace *load_file(Group *group, const char *path, Error *error)
{
    if (!path) {
        error_set(error, ERROR_NOT_FOUND, "a member was only ever in memory");
        return NULL;
    }
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return NULL;
    Progress progress = {.poll = group_goes_on, .context = group};
    Trace *trace = load_any_format(fd, path, group->data_budget, &progress, error);
    close(fd);
    return trace;
}

/* One bad file among thousands leaves a gap, which every reply mentions. */
static bool load_members(Group *group)
{
    size_t count = group->members.count, failures = 0;
    for (size_t i = 0; i < count; i++) {
        if (group->members.items[i].in_memory)
            continue;
        Error error;
        PlannedMember member = group->members.items[i].plan;
        if (!progress_report(&group->progress, i, count, &group->error))
            return false;
        member.trace = load_file(group, member.path, &error);
        member.only_in_memory = false;
        bool loaded = member.trace != NULL;
        bool is_fatal =
            !loaded && (error.code == ERROR_OUT_OF_MEMORY || error.code == ERROR_CANCELLED);
        if (is_fatal || (!loaded && failures++ == 0))
            group->error = error;
        if (is_fatal)
            return false;
        if (!loaded)
            member.trace = trace_stand_in(group->budget, NULL,
                                          member.path ? path_base_name(member.path) : NULL);
        group_finish_member(group, i, &member, loaded, loaded ? NULL : error.message);
        trace_release(member.trace);
    }
    return !count || failures < count;
}

/* Only the worker changes `running`, so it may read it without a lock. */
static void follow_member(Group *group, RunningMember running)
{
    const Instance *instance = running.instance;
    if (group->progress.cancelled && !group->abandoned)
        instance->kind->stop(instance->source);
    SourceStatus status;
    instance_status(instance, &status);
    Error error;
    Trace *trace = status.state == STATE_ENDED
                       ? instance->kind->snapshot(instance->source, group->budget, &error)
                       : NULL;
    if (trace)
        group_finish_member(group, running.member,
                            &(PlannedMember){NULL,
                                             trace,
                                             status.path[0] ? status.path : NULL,
                                             status.only_in_memory,
                                             {status.end_reason, trace->processes.items[0].exit}},
                            true, NULL);
    trace_release(trace);
}

static void assemble(Group *group, void *context)
{
    (void)context;
    /* A member that still records may yet come to the marker, and a manifest is taken as it is. */
    bool checks_marker = !group->running.count && !group->manifest[0];
    if (!load_members(group) || (checks_marker && !group_check_marker(group, &group->error))) {
        group_conclude(group, STATE_FAILED, END_NONE, "");
        return;
    }
    if (!group->running.count) {
        pthread_mutex_lock(&group->lock);
        group->manifest_is_stale = !group->manifest[0]; /* the one it was read from will do */
        pthread_mutex_unlock(&group->lock);
        group_conclude(group, STATE_LOADED, END_NONE, "");
        return;
    }
    group_tend(group);
    registry_settle(group->service->registry);
    while (group->running.count && !group->abandoned) {
        clock_sleep(FOLLOW_INTERVAL);
        group_tend(group);
        for (size_t i = group->running.count; i-- > 0;)
            follow_member(group, group->running.items[i]);
    }
    if (!group->abandoned)
        group_conclude(group, STATE_ENDED,
                       group->progress.cancelled ? END_STOPPED : group_natural_end(group),
                       "every member has ended");
}

Instance *group_open(Service *service, const GroupPlan *plan, const char *alias,
                     const char *manifest, const FileIdentity *identity, Error *error)
{
    size_t running = 0;
    for (size_t i = 0; i < plan->members.count; i++)
        running += plan->members.items[i].instance != NULL;
    Group *group = group_new(service, "group", alias, running, 0, error);
    if (!group)
        return NULL;
    group->borrows = running > 0;
    if (manifest) {
        text_copy(group->manifest, sizeof group->manifest, manifest);
        group->manifest_identity = *identity;
        group->manifest_is_current = true;
    }
    bool done = group_set_marker(group, plan->align_on, error);
    for (size_t i = 0; done && i < plan->members.count; i++)
        done = group_add_member(group, &plan->members.items[i]) >= 0 ||
               fail_memory(error, group->budget);
    if (done)
        return group_launch(group, assemble, NULL, error);
    group_discard(group);
    return NULL;
}
