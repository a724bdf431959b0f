/* Groups that are made from a plan: their worker loads the files, and then follows the members that
 * are other instances and still record. */
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"
#include "group/state.h"
#include "import/open/open_trace.h"
#include "service/running_calls.h"

#include <sys/param.h>

#define FOLLOW_INTERVAL (20 * NS_PER_MS)
enum { MOST_LOADERS = 8 };

/* The state that the threads which load a group's files share. */
typedef struct {
    Group *group;
    atomic_size_t next, done;
    atomic_bool is_aborted;
    pthread_mutex_t lock; /* guards the rest, and the group's `error` */
    size_t failures, first_failure;
} Loading;

static bool loading_goes_on(Progress *progress)
{
    const Loading *loading = progress->context;
    return !loading->group->progress.cancelled && !loading->is_aborted;
}

static OpenedTrace open_member(Loading *loading, const PlannedMember *member, Error *error)
{
    Group *group = loading->group;
    Progress progress = {.poll = loading_goes_on, .context = loading};
    if (!member->path)
        error_set(error, ERROR_NOT_FOUND, "a member was only ever in memory");
    else if (member->stamp && path_stamp(member->path) &&
             !copy_find(member->path, member->stamp, NULL))
        error_set(error, ERROR_NOT_FOUND,
                  "%s has changed since the group was made. To use it as it is now, give its path "
                  "to group",
                  member->path);
    else if (progress_check(&progress, error))
        return open_trace(group->service->storage, member->path, group->data_budget, &progress,
                          error);
    return (OpenedTrace){0};
}

/* The group's error is the one that aborted it, or else that of the first member that failed. */
static void note_failure(Loading *loading, size_t index, const Error *error)
{
    bool is_fatal = error->code == ERROR_OUT_OF_MEMORY || error->code == ERROR_CANCELLED;
    pthread_mutex_lock(&loading->lock);
    if (!loading->is_aborted && (is_fatal || index < loading->first_failure)) {
        loading->group->error = *error;
        loading->first_failure = index;
        loading->is_aborted = is_fatal;
    }
    loading->failures++;
    pthread_mutex_unlock(&loading->lock);
}

/* One bad file among thousands leaves a gap, which every reply mentions. */
static void load_member(Loading *loading, size_t index)
{
    Group *group = loading->group;
    PlannedMember member = group->members.items[index].plan;
    Error error;
    OpenedTrace opened = open_member(loading, &member, &error);
    group->members.items[index].cache_job = opened.cache_job;
    member.only_in_memory = false;
    if (opened.trace) {
        member.trace = opened.trace;
        member.stamp = opened.stamp;
    } else {
        note_failure(loading, index, &error);
        member.trace =
            trace_stand_in(group->budget, NULL, member.path ? path_base_name(member.path) : NULL);
    }
    group_finish_member(group, index, &member, opened.trace, opened.trace ? NULL : error.message);
    trace_release(member.trace);
}

static void load_remaining(void *context)
{
    Loading *loading = context;
    Group *group = loading->group;
    size_t count = group->members.count;
    for (size_t i; !loading->is_aborted && (i = loading->next++) < count;) {
        if (!group->members.items[i].in_memory)
            load_member(loading, i);
        group->progress.fraction = (double)++loading->done / (double)count;
    }
}

static bool load_members(Group *group)
{
    size_t count = group->members.count;
    size_t loaders = MIN(MIN(count, thread_core_count()), MOST_LOADERS);
    Loading loading = {group, .lock = PTHREAD_MUTEX_INITIALIZER, .first_failure = SIZE_MAX};
    HelperThreads helpers = {0};
    helper_threads_start(&helpers, "load", loaders ? loaders - 1 : 0, load_remaining, &loading, 0);
    load_remaining(&loading);
    helper_threads_join(&helpers);
    pthread_mutex_destroy(&loading.lock);
    return !loading.is_aborted && (!count || loading.failures < count);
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
                                             {status.end_reason, trace->processes.items[0].exit},
                                             .stamp = status.stamp},
                            true, NULL);
    trace_release(trace);
}

/* A failed group stays listed until its error has been fetched, but without its members' memory. */
static void give_up(Group *group)
{
    if (group->error.code == ERROR_CANCELLED && !group->abandoned && !group->borrows &&
        !group->service->stopping)
        explain_giving_way(&group->error);
    pthread_mutex_lock(&group->lock);
    trace_release(group->view);
    group->view = NULL;
    for (size_t i = 0; i < group->members.count; i++) {
        Member *member = &group->members.items[i];
        cache_job_end(member->cache_job);
        trace_release(member->plan.trace);
        member->cache_job = NULL;
        member->plan.trace = NULL;
    }
    pthread_mutex_unlock(&group->lock);
    group_conclude(group, STATE_FAILED, END_NONE, "");
}

static void assemble(Group *group, void *context)
{
    (void)context;
    /* A member that still records may yet come to the marker, and a manifest is taken as it is. */
    bool checks_marker = !group->running.count && !group->manifest[0];
    if (!load_members(group) || (checks_marker && !group_check_marker(group, &group->error))) {
        give_up(group);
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

Instance *group_open(Service *service, const GroupPlan *plan, Claim *claim, const char *manifest,
                     const FileIdentity *identity, Error *error)
{
    size_t running = 0;
    claim->path = manifest;
    claim->origin = 1; /* so that a group of one file differs from that file */
    for (size_t i = 0; i < plan->members.count; i++) {
        const PlannedMember *member = &plan->members.items[i];
        running += member->instance != NULL;
        claim->origin +=
            member->path ? hash_bytes(member->path, strlen(member->path)) : (uint64_t)clock_now();
    }
    Group *group = group_new(service, "group", claim, running, service->budget, 0, error);
    if (!group)
        return NULL;
    group->borrows = running > 0;
    if (manifest) {
        text_copy(group->manifest, sizeof group->manifest, manifest);
        group->manifest_stamp = file_stamp(identity);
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
