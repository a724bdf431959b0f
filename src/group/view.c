/* A group's trace: its members' traces, aligned and joined. */
#include "store/view.h"
#include "base/text.h"
#include "group/state.h"
#include "store/builder.h"

#include <stdio.h>

static StringId copy_name(Builder *builder, const char *name)
{
    return name ? builder_name(builder, name, strlen(name)) : 0;
}

Trace *trace_stand_in(Budget *parent, const Trace *original, const char *name)
{
    Builder *builder = builder_new(parent);
    if (!builder)
        return NULL;
    Process process = {0};
    if (original && original->processes.count) {
        process = original->processes.items[0];
        name = trace_string(original, process.program);
        process.host_info = copy_name(builder, trace_string(original, process.host_info));
        process.anchor.boot_id = copy_name(builder, trace_string(original, process.anchor.boot_id));
        process.label = copy_name(builder, trace_string(original, process.label));
        process.command = copy_name(builder, trace_string(original, process.command));
        process.capture_name = 0;
        process.crash = (Crash){0};
    }
    process.program = copy_name(builder, name);
    builder_add_process(builder, process);
    Trace *trace = builder->failed ? NULL : builder_finish(builder);
    builder_free(builder);
    return trace;
}

void process_apply_outcome(Process *process, const Outcome *outcome)
{
    if (outcome->end_reason != END_NONE)
        process->end_reason = outcome->end_reason;
    if (outcome->exit.kind != EXIT_UNKNOWN)
        process->exit = outcome->exit;
    /* It skipped Tracy's farewell, as _exit does. */
    if (process->end_reason == END_CONNECTION_LOST && process->exit.kind == EXIT_WITH_CODE)
        process->end_reason = END_EXITED;
}

static int64_t marker_time(const Group *group, const Trace *trace)
{
    if (group->aligns_starts)
        return trace->processes.count ? trace_extent(trace).from : ABSENT;
    return trigger_find(trace, &group->marker, INT64_MIN).ts;
}

void group_find_marker(const Group *group, Member *member, const Trace *trace)
{
    if (!member->marker_is_final)
        member->marker_ts = marker_time(group, trace);
    member->marker_is_final = member->plan.trace || member->marker_ts != ABSENT;
}

/* The members as they are at one moment. */
typedef struct {
    Budget *budget;
    ViewMember *parts; /* each holds a reference */
    AlignMember *clocks;
} Joining;

static bool take_snapshots(Group *group, Joining *joining, Error *error)
{
    for (size_t i = 0; i < group->running.count; i++) {
        const Instance *instance = group->running.items[i].instance;
        Trace *snapshot = instance->kind->snapshot(instance->source, group->budget, error);
        if (!snapshot)
            return false;
        joining->parts[group->running.items[i].member].trace = snapshot;
    }
    for (size_t i = 0; i < group->members.count; i++) {
        Trace *finished = group->members.items[i].plan.trace;
        ViewMember *part = &joining->parts[i];
        if (!part->trace)
            part->trace =
                finished ? trace_retain(finished) : trace_stand_in(group->budget, NULL, NULL);
        if (!part->trace)
            return fail_memory(error, group->budget);
    }
    return true;
}

static bool prepare_member(Group *group, Member *member, ViewMember *part, AlignMember *clock)
{
    group_find_marker(group, member, part->trace);
    member->process_count = part->trace->processes.count;
    *clock = (AlignMember){part->trace, member->marker_ts, member->plan.given_offset};
    while (member->thread_numbers.count < part->trace->threads.count)
        if (!vec_push(group->budget, &member->thread_numbers, group->next_thread_number++))
            return false;
    part->thread_numbers = member->thread_numbers.items;
    return true;
}

static bool identify_members(const Group *group, Trace *view)
{
    StringWriter strings = {&view->strings};
    Process *process = view->processes.items;
    for (size_t i = 0; i < group->members.count; i++)
        for (size_t k = 0; k < group->members.items[i].process_count; k++)
            if (!identity_apply(&group->members.items[i].plan.identity, &strings, view->budget,
                                process++))
                return false;
    return true;
}

static void annotate(const Group *group, Trace *view)
{
    size_t process = 0, absent = 0;
    const char *problem = NULL;
    for (size_t i = 0; i < group->members.count; i++) {
        const Member *member = &group->members.items[i];
        for (size_t k = 0; k < member->process_count; k++)
            process_apply_outcome(&view->processes.items[process++], &member->plan.outcome);
        absent += !member->in_memory;
        problem = !problem && !member->in_memory && !member->has_left ? member->problem : problem;
    }
    view->partial |= absent > 0;
    if (absent)
        snprintf(
            view->warning, sizeof view->warning,
            "the events of %zu of the %zu members are not here; list_members shows which. %.380s",
            absent, group->members.count,
            problem ? problem
                    : "They were saved and have left memory: group loads them all, given this "
                      "instance or its folder");
}

static Trace *join(Group *group, Joining *joining, Error *error)
{
    size_t count = group->members.count;
    if (!take_snapshots(group, joining, error))
        return NULL;
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = prepare_member(group, &group->members.items[i], &joining->parts[i],
                              &joining->clocks[i]);
    done = done && align_members(joining->clocks, count, joining->budget);
    for (size_t i = 0; done && i < count; i++) {
        group->members.items[i].alignment = joining->clocks[i].result;
        joining->parts[i].offset = joining->clocks[i].result.offset;
    }
    Trace *view = done ? view_join(group->budget, joining->parts, count) : NULL;
    if (view && !identify_members(group, view)) {
        trace_release(view);
        view = NULL;
    }
    if (view)
        annotate(group, view);
    else
        budget_explain(group->budget, error);
    return view;
}

static bool check_state(Group *group, Error *error)
{
    pthread_mutex_lock(&group->status_lock);
    InstanceState state = group->state;
    pthread_mutex_unlock(&group->status_lock);
    if (state == STATE_FAILED)
        *error = group->error;
    if (state == STATE_LOADING)
        error_set(error, ERROR_NOT_READY,
                  "%s is still loading its members (%.0f%%). Call list_members with wait_s to "
                  "wait for it",
                  group->id, 100 * group->progress.fraction);
    return state != STATE_FAILED && state != STATE_LOADING;
}

Trace *group_view(Group *group, Error *error)
{
    if (group->view)
        return trace_retain(group->view);
    if (!check_state(group, error))
        return NULL;
    size_t count = group->members.count;
    Budget *budget = budget_new(group->budget, 0);
    Joining joining = {budget, budget ? mem_zeroed(budget, count, sizeof(ViewMember)) : NULL,
                       budget ? mem_zeroed(budget, count, sizeof(AlignMember)) : NULL};
    Trace *view = NULL;
    if (joining.parts && joining.clocks)
        view = join(group, &joining, error);
    else
        budget_explain(budget, error);
    for (size_t i = 0; joining.parts && i < count; i++)
        trace_release(joining.parts[i].trace);
    budget_release(budget);
    if (view && !group->running.count)
        group->view = trace_retain(view);
    return view;
}

static bool report_members(const Group *group, Budget *budget, GroupReport *report)
{
    if (!vec_extend(budget, &report->members, group->members.count))
        return false;
    MemberReport *reports = report->members.items;
    for (size_t i = 0, first_process = 0; i < group->members.count; i++) {
        const Member *member = &group->members.items[i];
        MemberReport *one = &reports[i];
        *one = (MemberReport){member->plan,  member->alignment,     NULL,
                              first_process, member->process_count, member->has_left};
        first_process += member->process_count;
        one->alignment.reference = reports[member->alignment.reference].first_process;
        if (!member->in_memory)
            one->plan.trace = NULL;
        if ((member->plan.path && !(one->plan.path = mem_string(budget, member->plan.path))) ||
            (member->problem && !(one->problem = mem_string(budget, member->problem))))
            return false;
    }
    for (size_t i = 0; i < group->running.count; i++)
        reports[group->running.items[i].member].plan.instance =
            instance_retain(group->running.items[i].instance);
    return true;
}

bool group_report(const Instance *instance, Budget *budget, GroupReport *report, Error *error)
{
    Group *group = instance->source;
    pthread_mutex_lock(&group->lock);
    report->trace = group_view(group, error);
    bool done =
        report->trace && (report_members(group, budget, report) || fail_memory(error, budget));
    pthread_mutex_unlock(&group->lock);
    return done;
}

void group_report_release(GroupReport *report)
{
    for (size_t i = 0; i < report->members.count; i++)
        instance_release(report->members.items[i].plan.instance);
    trace_release(report->trace);
}

bool group_set_marker(Group *group, const char *align_on, Error *error)
{
    if (!*align_on)
        return true;
    group->aligns_starts = strcmp(align_on, "start") == 0;
    bool is_valid =
        group->aligns_starts || (trigger_parse("align_on", align_on, &group->marker, error) &&
                                 group->marker.kind != TRIGGER_MANUAL);
    return (is_valid &&
            text_copy(group->status.align_on, sizeof group->status.align_on, align_on)) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "\"align_on\" is \"%.300s\"; write zone:NAME, message:TEXT, frame:NUMBER or start",
                align_on);
}

bool group_check_marker(Group *group, Error *error)
{
    if (group->marker.kind == TRIGGER_NONE)
        return true;
    NearMatches near = {.wanted = group->marker.text};
    for (size_t i = 0; i < group->members.count; i++) {
        const Trace *trace = group->members.items[i].plan.trace;
        if (!trace)
            continue;
        if (marker_time(group, trace) != ABSENT)
            return true;
        trigger_consider_names(trace, &group->marker, &near);
    }
    error_set(error, ERROR_NOT_FOUND, "no member has the marker \"%s\".", group->status.align_on);
    near_suggest(&near, error);
    error_append(error, " zone_stats, messages and frame_stats show what there is.");
    return false;
}
