#include "group/member_capture.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/output_file.h"
#include "capture/release.h"
#include "service/custody.h"
#include "service/live_source.h"
#include "store/view.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define WAIT_SLICE (20 * NS_PER_MS)

static Instance *connect_member(MemberCapture *member_capture, CaptureStatus *status)
{
    Group *group = member_capture->group;
    const Sighting *sighting = &member_capture->sighting;
    Error *error = &member_capture->error;
    Instance *recorder =
        registry_find_recorder(group->service->registry, sighting->address, sighting->port);
    if (recorder) {
        error_set(error, ERROR_TARGET_BUSY, "port %u is already recorded by the instance %s",
                  sighting->port, recorder->id);
        instance_release(recorder);
        return NULL;
    }
    if (!service_admit_capture(group->service, error))
        return NULL;
    Capture *capture =
        capture_connect(&member_capture->capture, group->data_budget, &group->progress, error);
    if (!capture && member_capture->options->releases_unreadable &&
        error->code == ERROR_UNKNOWN_PROTOCOL)
        error_append(error, client_release(sighting->address, sighting->port, &group->progress)
                                ? ". It goes on uncaptured"
                                : ". It will wait for a profiler at its exit; Ctrl-C ends it");
    if (!capture)
        return NULL;
    capture_status(capture, status);
    if (!sighting->retired_pid || status->pid != sighting->retired_pid)
        return live_instance_new(status->program, capture, error);

    /* An on-demand client welcomes us again after we have left it. */
    error_set(error, ERROR_TARGET_BUSY, "%s at %s port %u has been captured already",
              status->program, status->address, status->port);
    capture_free(capture);
    unlink(status->recording);
    return NULL;
}

/* The programs of a collection may differ, so the warning goes for good once any has the names. */
static void note_triggers(Group *group, Capture *capture, CaptureStatus *status)
{
    capture_status(capture, status);
    GroupStatus *shown = &group->status;
    pthread_mutex_lock(&group->status_lock);
    shown->triggers_were_seen |= status->triggers_were_seen;
    if (shown->triggers_were_seen || status->trigger_warning[0])
        text_copy(shown->trigger_warning, sizeof shown->trigger_warning,
                  shown->triggers_were_seen ? "" : status->trigger_warning);
    pthread_mutex_unlock(&group->status_lock);
}

static Outcome await_outcome(const MemberCapture *member_capture, Capture *capture,
                             CaptureStatus *status)
{
    while (!capture_wait(capture, clock_now() + WAIT_SLICE)) {
        if (member_capture->group->progress.cancelled)
            capture_stop(capture);
        note_triggers(member_capture->group, capture, status);
    }
    note_triggers(member_capture->group, capture, status);
    Outcome outcome = {status->end_reason, status->exit};
    pid_t pid = member_capture->sighting.local_pid;
    if (outcome.exit.kind == EXIT_UNKNOWN && member_capture->options->find_exit &&
        status->pid == (uint64_t)pid)
        outcome.exit = member_capture->options->find_exit(pid);
    return outcome;
}

/* "-HOST" for a file's name, or nothing. The program tells it, so only plain characters are kept.
 */
static void name_host(const Trace *trace, char *ending, size_t capacity)
{
    const char *host =
        trace->processes.count ? trace_string(trace, trace->processes.items->host) : NULL;
    snprintf(ending, capacity, "%s%s", host ? "-" : "", host ? host : "");
    for (char *at = ending; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-.", *at))
            *at = '_';
}

static bool save_member(const MemberCapture *member_capture, const PlannedMember *member,
                        const CaptureStatus *status, char path[PATH_MAX], Error *error)
{
    Budget *budget = member_capture->group->budget;
    Trace *view = view_join(budget, &(ViewMember){member->trace}, 1);
    bool is_whole = view != NULL;
    for (size_t i = 0; is_whole && i < view->processes.count; i++) {
        process_apply_outcome(&view->processes.items[i], &member->outcome);
        is_whole = identity_apply(&member->identity, &(StringWriter){&view->strings}, view->budget,
                                  &view->processes.items[i]);
    }
    if (!is_whole) {
        trace_release(view);
        return fail_memory(error, budget);
    }
    SaveOptions options = SAVE_DEFAULTS;
    options.compression = (Compression){.lz4 = true, .streams = 1};
    char host[40];
    name_host(view, host, sizeof host);
    OutputName name = {member_capture->options->output_dir, status->program, status->pid,
                       status->started_wall, host};
    SaveReport report;
    bool saved = output_file_save(view, name, &options, budget, path, &report, error);
    if (saved && !status->recording_problem[0]) {
        Copy copy = {path_stamp(path)};
        text_copy(copy.path, sizeof copy.path, path);
        custody_note_trace_save(member_capture->group->service->storage, status->recording,
                                member->trace, &copy, &report);
    }
    trace_release(view);
    return saved;
}

static const char *capture_problem(const CaptureStatus *status)
{
    if (status->end_reason == END_PROTOCOL_ERROR)
        return status->detail;
    return status->recording_problem[0] ? status->recording_problem : NULL;
}

static void see_to_end(MemberCapture *member_capture, Capture *capture, CaptureStatus *status,
                       ProcessFacts *facts)
{
    Group *group = member_capture->group;
    Outcome outcome = await_outcome(member_capture, capture, status);
    Error *error = &member_capture->error;
    PlannedMember member = {
        .trace = capture_snapshot(capture, group->budget, error),
        .path = status->recording[0] ? status->recording : NULL,
        .only_in_memory = status->recording_problem[0],
        .outcome = outcome,
        .stamp = status->recording_stamp,
        .identity = identity_after_end(facts),
    };
    const char *problem = member.trace ? capture_problem(status) : error->message;
    char path[PATH_MAX];
    if (member.trace && member_capture->options->output_dir[0]) {
        if (save_member(member_capture, &member, status, path, error)) {
            member.path = path;
            member.stamp = path_stamp(path);
            member.only_in_memory = false;
            member_capture->saved_bytes = budget_used(member.trace->budget);
        } else {
            problem = error->message;
        }
    }
    member_capture->end_reason = member.outcome.end_reason;
    group_finish_member(group, (size_t)member_capture->member, &member, true, problem);
    trace_release(member.trace);
}

void member_capture_run(void *context)
{
    MemberCapture *member_capture = context;
    Group *group = member_capture->group;
    thread_set_activity("collect", group->id);
    CaptureStatus status;
    /* This comes first, as a program that has ended goes as soon as it is captured. */
    ProcessFacts facts;
    Identity identity =
        identity_of_process(member_capture->sighting.local_pid,
                            member_capture->options->keeps_arguments, group->budget, &facts);
    Instance *instance = connect_member(member_capture, &status);
    member_capture->member = -1;
    if (instance) {
        PlannedMember plan = {instance, .path = status.recording[0] ? status.recording : NULL,
                              .given_offset = ABSENT, .identity = identity};
        member_capture->member = group_add_member(group, &plan);
        if (member_capture->member < 0)
            budget_explain(group->budget, &member_capture->error);
    }
    if (member_capture->member >= 0) {
        member_capture->protocol = status.protocol;
        member_capture->pid = status.pid;
        log_line("%s adopted %s, pid %llu, at %s port %u", group->id, status.program,
                 (unsigned long long)status.pid, status.address, status.port);
        see_to_end(member_capture, instance->source, &status, &facts);
    }
    process_facts_free(&facts);
    instance_release(instance);
    member_capture->done = true;
}
