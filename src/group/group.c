/* A group's life, its members' comings and goings, and what the registry asks of it. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "group/disk.h"

static const SourceKind group_kind;

static void release_group(Group *group)
{
    if (atomic_fetch_sub(&group->references, 1) != 1)
        return;
    trace_release(group->view);
    event_files_release(group->status.event_files);
    for (size_t i = 0; i < group->running.count; i++)
        instance_release(group->running.items[i].instance);
    for (size_t i = 0; i < group->members.count; i++) {
        cache_job_end(group->members.items[i].cache_job);
        trace_release(group->members.items[i].plan.trace);
    }
    pthread_mutex_destroy(&group->lock);
    pthread_mutex_destroy(&group->status_lock);
    pthread_cond_destroy(&group->changed);
    budget_release(group->path_budget);
    budget_release(group->data_budget);
    budget_release(group->budget);
}

Group *group_new(Service *service, const char *name, Claim *claim, size_t most_running,
                 Budget *data_parent, size_t memory_limit, Error *error)
{
    Budget *budget;
    Group *group = mem_with_own_budget(service->budget, sizeof *group, &budget, error);
    if (!group)
        return NULL;
    group->service = service;
    group->budget = budget;
    group->claim = claim;
    group->data_budget = budget_new(data_parent, memory_limit);
    group->path_budget = budget_new(budget, 0);
    if (group->path_budget)
        budget_allow_overdraft(group->path_budget, true);
    group->status.memory_limit = memory_limit;
    group->references = 1;
    pthread_mutex_init(&group->lock, NULL);
    pthread_mutex_init(&group->status_lock, NULL);
    pthread_cond_init(&group->changed, NULL);
    group->made_wall = clock_wall();
    instance_make_id(group->id, name, &group->made_wall, sizeof group->made_wall);
    if (claim->alias)
        text_copy(group->id, sizeof group->id, claim->alias);

    bool ready = (group->data_budget && group->path_budget &&
                  vec_reserve(budget, &group->running, most_running)) ||
                 fail_memory(error, budget);
    if (ready && registry_reserve(service->registry, claim, error))
        return group;
    release_group(group);
    return NULL;
}

void group_discard(Group *group)
{
    registry_unreserve(group->service->registry, group->claim);
    release_group(group);
}

static void run_worker(void *context)
{
    Group *group = context;
    Registry *registry = group->service->registry;
    thread_set_activity("group", group->id);
    group->work(group, group->context);
    registry_settle(registry);
    release_group(group);
    mem_trim();
    registry_leave_background(registry);
}

Instance *group_launch(Group *group, void (*work)(Group *, void *), void *context, Error *error)
{
    Registry *registry = group->service->registry;
    Claim *claim = group->claim;
    group->work = work;
    group->context = context;
    Instance *instance = instance_new(group->id, &group_kind, group, error);
    if (instance) {
        pthread_t thread;
        group->references++;
        registry_enter_background(registry);
        if (thread_start(&thread, "group", run_worker, group, error)) {
            pthread_detach(thread);
            registry_add(registry, claim, instance);
            registry_settle(registry);
            return instance;
        }
        registry_leave_background(registry);
        group->references--;
    }
    instance_release(instance);
    registry_unreserve(registry, claim);
    return NULL;
}

/* Needs `lock`. The view and the manifest are made anew. */
static void note_change(Group *group)
{
    trace_release(group->view);
    group->view = NULL;
    group->manifest_is_stale = true;
}

int64_t group_add_member(Group *group, const PlannedMember *plan)
{
    Member member = {*plan, .in_memory = plan->instance || plan->trace};
    member.plan.instance = NULL;
    member.plan.path = plan->path ? mem_string(group->budget, plan->path) : NULL;
    bool has_identity = identity_copy(&member.plan.identity, group->budget);
    pthread_mutex_lock(&group->lock);
    int64_t index = -1;
    if ((member.plan.path || !plan->path) && has_identity &&
        vec_push(group->budget, &group->members, member)) {
        index = (int64_t)group->members.count - 1;
        note_change(group);
        pthread_mutex_lock(&group->status_lock);
        group->status.members++;
        if (plan->instance)
            group->running.items[group->running.count++] =
                (RunningMember){instance_retain(plan->instance), (size_t)index};
        if (plan->trace)
            group->borrowed_bytes += budget_resident(trace_retain(plan->trace)->budget);
        pthread_mutex_unlock(&group->status_lock);
    }
    pthread_mutex_unlock(&group->lock);
    return index;
}

/* Needs `lock`. Returns the reference that the group held, or NULL. */
static Instance *stop_following(Group *group, size_t index, const Trace *trace)
{
    Instance *instance = NULL;
    pthread_mutex_lock(&group->status_lock);
    for (size_t i = 0; i < group->running.count && !instance; i++) {
        if (group->running.items[i].member != index)
            continue;
        instance = group->running.items[i].instance;
        group->running.items[i] = group->running.items[--group->running.count];
        group->borrowed_bytes += group->borrows && trace ? budget_resident(trace->budget) : 0;
    }
    pthread_mutex_unlock(&group->status_lock);
    return instance;
}

void group_finish_member(Group *group, size_t index, const PlannedMember *final, bool in_memory,
                         const char *problem)
{
    char *path = final->path ? mem_string(group->budget, final->path) : NULL;
    char *problem_copy = problem ? mem_string(group->budget, problem) : NULL;
    const char *command = final->identity.command;
    char *command_copy = command ? mem_string(group->budget, command) : NULL;
    pthread_mutex_lock(&group->lock);
    Member *member = &group->members.items[index];
    mem_free((void *)member->plan.path);
    member->plan.path = path;
    /* Reports borrow the earlier text, so it stays until the group goes. */
    if (command_copy)
        member->plan.identity.command = command_copy;
    member->plan.stamp = final->stamp;
    member->plan.trace = final->trace ? trace_retain(final->trace) : NULL;
    member->plan.only_in_memory = final->only_in_memory || !path;
    member->plan.outcome = final->outcome;
    member->in_memory = in_memory && final->trace;
    member->problem = problem_copy;
    note_change(group);
    Instance *instance = stop_following(group, index, final->trace);
    pthread_mutex_unlock(&group->lock);
    instance_release(instance);
    if (problem)
        group_note_problem(group, problem);
}

void group_drop_member(Group *group, size_t index)
{
    pthread_mutex_lock(&group->lock);
    Member *member = &group->members.items[index];
    Trace *stand_in = trace_stand_in(group->budget, member->plan.trace, NULL);
    if (stand_in) {
        group_find_marker(group, member, member->plan.trace);
        trace_release(member->plan.trace);
        member->plan.trace = stand_in;
        member->in_memory = false;
        member->has_left = true;
        note_change(group);
        pthread_mutex_lock(&group->status_lock);
        group->status.left_memory++;
        pthread_mutex_unlock(&group->status_lock);
    }
    pthread_mutex_unlock(&group->lock);
}

static void update_manifest(Group *group)
{
    Error error;
    if (!group_write_manifest(group, &error))
        group_note_problem(group, error.message);
}

bool group_tend(Group *group)
{
    size_t waiting = 0;
    pthread_mutex_lock(&group->status_lock);
    for (size_t i = 0; i < group->running.count; i++) {
        const Instance *instance = group->running.items[i].instance;
        SourceStatus status;
        instance_status(instance, &status);
        waiting += status.state == STATE_WAITING;
        if (status.state == STATE_WAITING && group->started_by_hand)
            instance->kind->start(instance->source);
    }
    bool storing = waiting < group->running.count;
    /* Once a member has stored something the group is under way, even between two members. */
    if (group->state != STATE_RECORDING)
        group->state = group->status.members > waiting ? STATE_RECORDING : STATE_WAITING;
    pthread_mutex_unlock(&group->status_lock);
    if (clock_now() >= group->next_manifest_write)
        update_manifest(group);
    return storing;
}

void group_note_problem(Group *group, const char *problem)
{
    pthread_mutex_lock(&group->status_lock);
    text_copy(group->status.problem, sizeof group->status.problem, problem);
    pthread_mutex_unlock(&group->status_lock);
}

EndReason group_natural_end(Group *group)
{
    EndReason reason = END_EXITED;
    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; i < group->members.count && reason == END_EXITED; i++) {
        Process process = {.end_reason = END_EXITED};
        process_apply_outcome(&process, &group->members.items[i].plan.outcome);
        reason = process.end_reason;
    }
    pthread_mutex_unlock(&group->lock);
    return reason;
}

void group_conclude(Group *group, InstanceState state, EndReason reason, const char *detail)
{
    if (state != STATE_FAILED)
        update_manifest(group);
    log_line("group %s %s with %zu members. %s", group->id, instance_state_name(state),
             group->members.count, state == STATE_FAILED ? group->error.message : detail);
    pthread_mutex_lock(&group->status_lock);
    group->state = state;
    group->end_reason = reason;
    group->ended_at = clock_now();
    text_copy(group->status.detail, sizeof group->status.detail, detail);
    pthread_cond_broadcast(&group->changed);
    pthread_mutex_unlock(&group->status_lock);
}

static void source_status(void *source, SourceStatus *status)
{
    Group *group = source;
    pthread_mutex_lock(&group->status_lock);
    status->state = group->state;
    status->end_reason = group->end_reason;
    status->ended_at = group->ended_at;
    status->memory_bytes = budget_resident(group->budget) + budget_resident(group->data_budget) +
                           group->borrowed_bytes;
    status->spilled_bytes = budget_spilled(group->data_budget);
    status->gives_way = group->state == STATE_LOADING && !group->borrows;
    status->progress = group->progress.fraction;
    status->stamp = group->manifest_stamp;
    text_copy(status->path, sizeof status->path, group->manifest);
    status->only_in_memory = !group->manifest_is_current;
    for (size_t i = 0; i < group->running.count && !status->only_in_memory; i++) {
        SourceStatus member;
        instance_status(group->running.items[i].instance, &member);
        status->only_in_memory = member.only_in_memory;
    }
    pthread_mutex_unlock(&group->status_lock);
}

void group_status(const Instance *instance, GroupStatus *status)
{
    Group *group = instance->source;
    pthread_mutex_lock(&group->status_lock);
    *status = group->status;
    status->running = group->running.count;
    pthread_mutex_unlock(&group->status_lock);
}

/* A collection that waits only for a program to appear has nothing to release. */
static bool source_awaits_start(void *source)
{
    Group *group = source;
    pthread_mutex_lock(&group->status_lock);
    bool awaits =
        group->state == STATE_WAITING && group->holds_back_newcomers && !group->started_by_hand;
    for (size_t i = 0; i < group->running.count && !awaits; i++) {
        SourceStatus status;
        instance_status(group->running.items[i].instance, &status);
        awaits = status.state == STATE_WAITING;
    }
    pthread_mutex_unlock(&group->status_lock);
    return awaits;
}

bool group_borrows_members(const Instance *instance)
{
    return instance_has(instance, SOURCE_HAS_MEMBERS) && ((const Group *)instance->source)->borrows;
}

static Trace *source_snapshot(void *source, Budget *parent, Error *error)
{
    (void)parent;
    Group *group = source;
    pthread_mutex_lock(&group->lock);
    Trace *view = group_view(group, error);
    pthread_mutex_unlock(&group->lock);
    return view;
}

static void source_stop(void *source)
{
    progress_cancel(&((Group *)source)->progress);
}

static bool source_wait(void *source, int64_t deadline)
{
    Group *group = source;
    pthread_mutex_lock(&group->status_lock);
    while (!state_is_final(group->state) &&
           clock_wait(&group->changed, &group->status_lock, deadline)) {
    }
    bool settled = state_is_final(group->state);
    pthread_mutex_unlock(&group->status_lock);
    return settled;
}

static void source_destroy(void *source)
{
    Group *group = source;
    group->abandoned = true;
    source_stop(group);
    release_group(group);
}

static void source_start(void *source)
{
    ((Group *)source)->started_by_hand = true;
}

static bool source_records(void *source, const char *address, uint16_t port)
{
    Group *group = source;
    bool records = false;
    pthread_mutex_lock(&group->status_lock);
    for (size_t i = 0; i < group->running.count && !records; i++) {
        const Instance *instance = group->running.items[i].instance;
        records = instance->kind->records(instance->source, address, port);
    }
    pthread_mutex_unlock(&group->status_lock);
    return records;
}

static void source_describe(void *source, char *text, size_t capacity)
{
    Group *group = source;
    pthread_mutex_lock(&group->status_lock);
    snprintf(text, capacity, "a group of %zu, made %s", group->status.members,
             format_wall(group->made_wall).text);
    pthread_mutex_unlock(&group->status_lock);
}

static const SourceKind group_kind = {
    .name = "group",
    .flags = SOURCE_HAS_MEMBERS,
    .status = source_status,
    .snapshot = source_snapshot,
    .stop = source_stop,
    .wait = source_wait,
    .destroy = source_destroy,
    .describe = source_describe,
    .start = source_start,
    .awaits_start = source_awaits_start,
    .records = source_records,
    .parts_have_copies = group_members_have_copies,
    .keep_parts = group_keep_members,
};

typedef struct {
    const char *manifest, *alias;
    uint64_t stamp;
} ManifestRequest;

static bool has_manifest(const Instance *instance, const void *context)
{
    const ManifestRequest *request = context;
    if (!instance_has(instance, SOURCE_HAS_MEMBERS) ||
        (request->alias && strcmp(request->alias, instance->id) != 0))
        return false;
    Group *group = instance->source;
    pthread_mutex_lock(&group->status_lock);
    bool same = group->state != STATE_FAILED && !state_is_connected(group->state) &&
                !group->status.left_memory && strcmp(group->manifest, request->manifest) == 0 &&
                group->manifest_stamp == request->stamp;
    pthread_mutex_unlock(&group->status_lock);
    return same;
}

Instance *group_find_by_manifest(Service *service, const char *manifest,
                                 const FileIdentity *identity, const char *alias)
{
    return registry_search(service->registry, has_manifest,
                           &(ManifestRequest){manifest, alias, file_stamp(identity)});
}
