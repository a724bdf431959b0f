#include "relay/relay.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/peer_owner.h"
#include "base/thread.h"
#include "group/group.h"
#include "import/open/open_trace.h"
#include "relay/sender.h"
#include "service/running_calls.h"
#include "store/view.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#define ROUND_INTERVAL (50 * NS_PER_MS)
enum { MOST_OPEN_FILES = 8 };

typedef struct {
    Service *service;
    Instance *instance;
    int listener;
    bool is_public;
    Progress *task;
} Relay;

typedef struct {
    Sender *sender;
    Instance *instance; /* held from when it is seen running, so that it cannot leave memory */
    Trace *opened;      /* from its file, ahead of its turn */
    bool is_done;
} Relayed;

typedef struct {
    const Relay *relay;
    RelayWire *wire;
    Budget *budget;
    Progress *progress;
    VEC(Relayed) members;
    int64_t shift;     /* brings the earliest of the first members to time 0 */
    bool opens_singly; /* since opening several files at once has failed */
    Error error;
} Showing;

static bool is_that(const Instance *instance, const void *wanted)
{
    return instance == wanted;
}

static bool is_registered(const Relay *relay)
{
    Instance *found = registry_search(relay->service->registry, is_that, relay->instance);
    instance_release(found);
    return found != NULL;
}

/* Also asked during every wait for a viewer, which may never read or leave. */
static bool goes_on(Progress *progress)
{
    const Relay *relay = progress->context;
    Error unused;
    return progress_check(relay->task, &unused) && is_registered(relay);
}

/* A member that has left memory comes back from its file, for as long as it takes to send. */
static Trace *open_file(const Showing *showing, const PlannedMember *plan, Error *error)
{
    Copy copy;
    if (!copy_find(plan->path, plan->stamp, &copy)) {
        error_set(error, ERROR_NOT_FOUND, "its file has changed or gone");
        return NULL;
    }
    Progress progress = {.poll = goes_on, .context = showing->progress->context};
    OpenedTrace opened =
        open_trace(showing->relay->service->storage, copy.path, showing->budget, &progress, error);
    cache_job_end(opened.cache_job);
    return opened.trace;
}

static bool needs_file(const Relayed *relayed, const PlannedMember *plan)
{
    return !relayed->is_done && !relayed->instance && !relayed->opened && !plan->instance &&
           !plan->trace;
}

typedef struct {
    const Showing *showing;
    const PlannedMember *plan;
    Relayed *relayed;
    Error error;
} Opening;

static void open_one(void *context)
{
    Opening *opening = context;
    opening->relayed->opened = open_file(opening->showing, opening->plan, &opening->error);
}

/* Opens the next files from the member `first` on. If one fails, perhaps because they do not fit
 * in memory together, each is left to its turn. */
static void open_ahead(Showing *showing, const GroupReport *report, size_t first)
{
    Opening openings[MOST_OPEN_FILES];
    size_t count = 0, most = MIN(thread_core_count(), MOST_OPEN_FILES);
    for (size_t i = first; i < report->members.count && count < most; i++)
        if (needs_file(&showing->members.items[i], &report->members.items[i].plan))
            openings[count++] =
                (Opening){showing, &report->members.items[i].plan, &showing->members.items[i]};
    if (count < 2)
        return;
    HelperThreads helpers = {0};
    helper_threads_start(&helpers, "load", count - 1, open_one, openings + 1, sizeof *openings);
    open_one(openings);
    helper_threads_join(&helpers);
    for (size_t i = 0; i < count; i++)
        showing->opens_singly |= !openings[i].relayed->opened;
    for (size_t i = 0; i < count && showing->opens_singly; i++) {
        trace_release(openings[i].relayed->opened);
        openings[i].relayed->opened = NULL;
    }
}

static Trace *trace_of(Showing *showing, const Relayed *relayed, const PlannedMember *plan)
{
    const Instance *instance = relayed->instance;
    if (instance)
        return instance->kind->snapshot(instance->source, showing->budget, &showing->error);
    if (plan->trace || relayed->opened)
        return trace_retain(plan->trace ? plan->trace : relayed->opened);
    return open_file(showing, plan, &showing->error);
}

static void finish_member(Showing *showing, Sender *sender, Trace *trace, const Outcome *outcome)
{
    Trace *view = view_join(showing->budget, &(ViewMember){trace}, 1);
    relay_wire_check(showing->wire, view != NULL);
    if (!view)
        return;
    for (size_t i = 0; i < view->processes.count; i++)
        process_apply_outcome(&view->processes.items[i], outcome);
    sender_finish(sender, view);
    trace_release(view);
}

static void let_go(Relayed *relayed)
{
    sender_free(relayed->sender);
    instance_release(relayed->instance);
    trace_release(relayed->opened);
    *relayed = (Relayed){.is_done = true};
}

static void show_member(Showing *showing, Relayed *relayed, const PlannedMember *plan,
                        int64_t offset, bool has_ended)
{
    if (!relayed->sender)
        relayed->sender = sender_new(showing->wire, offset + showing->shift, showing->budget);
    if (!relayed->instance && plan->instance)
        relayed->instance = instance_retain(plan->instance);
    /* The threads and sites of a group within the group have no fixed numbers until it ends. */
    if (!relay_wire_check(showing->wire, relayed->sender != NULL) ||
        (!has_ended && instance_has(plan->instance, SOURCE_HAS_MEMBERS)))
        return;
    Trace *trace = trace_of(showing, relayed, plan);
    if (trace && has_ended)
        finish_member(showing, relayed->sender, trace, &plan->outcome);
    else if (trace)
        sender_send(relayed->sender, trace);
    else if (has_ended)
        log_line("the relay of %s leaves out a member: %s", showing->relay->instance->id,
                 showing->error.message);
    trace_release(trace);
    if (has_ended)
        let_go(relayed);
}

static bool add_members(Showing *showing, size_t count)
{
    return count <= showing->members.count ||
           relay_wire_check(showing->wire, vec_extend(showing->budget, &showing->members,
                                                      count - showing->members.count));
}

/* Returns whether all of its members have been shown to their end. */
static bool show_members(Showing *showing, const GroupReport *report)
{
    const MemberReport *members = report->members.items;
    for (size_t i = 0; showing->members.count == 0 && i < report->members.count; i++)
        if (members[i].alignment.offset < -showing->shift)
            showing->shift = -members[i].alignment.offset;
    bool is_complete = add_members(showing, report->members.count);
    for (size_t i = 0; i < report->members.count && relay_wire_is_there(showing->wire); i++) {
        Relayed *relayed = &showing->members.items[i];
        if (!showing->opens_singly && needs_file(relayed, &members[i].plan))
            open_ahead(showing, report, i);
        if (!relayed->is_done)
            show_member(showing, relayed, &members[i].plan, members[i].alignment.offset,
                        !members[i].plan.instance);
        is_complete &= relayed->is_done;
    }
    return is_complete;
}

/* Returns whether everything has been shown. */
static bool show_news(Showing *showing)
{
    Instance *instance = showing->relay->instance;
    bool has_ended = !state_is_connected(instance_state(instance));
    if (!instance_has(instance, SOURCE_HAS_MEMBERS)) {
        if (add_members(showing, 1))
            show_member(showing, showing->members.items, &(PlannedMember){.instance = instance}, 0,
                        has_ended);
        return has_ended;
    }
    Budget *budget = budget_new(showing->budget, 0);
    GroupReport report = {0};
    bool is_complete = budget && group_report(instance, budget, &report, &showing->error) &&
                       show_members(showing, &report);
    group_report_release(&report);
    budget_release(budget);
    return has_ended && is_complete;
}

/* Returns whether it was a viewer. */
static bool serve(const Relay *relay, int fd, Budget *budget, Progress *progress)
{
    Showing showing = {relay, relay_wire_greet(fd, relay->instance->id, budget, progress), budget,
                       progress};
    while (showing.wire && relay_wire_is_there(showing.wire)) {
        instance_touch(relay->instance);
        if (show_news(&showing))
            relay_wire_finish(showing.wire);
        relay_wire_idle(showing.wire, ROUND_INTERVAL);
    }
    for (size_t i = 0; i < showing.members.count; i++)
        let_go(&showing.members.items[i]);
    return showing.wire != NULL;
}

static bool take_viewer(const Relay *relay, Budget *parent, Progress *progress)
{
    if (poll(&(struct pollfd){relay->listener, POLLIN}, 1, ROUND_INTERVAL / NS_PER_MS) <= 0)
        return false;
    int fd = accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        clock_sleep(ROUND_INTERVAL);
        return false;
    }
    Budget *budget = budget_new(parent, 0);
    bool is_admitted = relay->is_public || socket_peer_is_us(fd);
    if (!is_admitted)
        log_line("the relay of %s refused another user's connection", relay->instance->id);
    bool served = budget && is_admitted && serve(relay, fd, budget, progress);
    budget_release(budget);
    close(fd);
    return served;
}

static void relay_free(Relay *relay)
{
    if (relay->listener >= 0)
        close(relay->listener);
    instance_release(relay->instance);
    mem_free(relay);
}

static char *run(void *context, Progress *progress, Budget *budget, Error *error)
{
    Relay *relay = context;
    int64_t viewers = 0;
    relay->task = progress;
    RunningCalls *calls = relay->service->running_calls;
    RunningCall running;
    running_call_enter(calls, &running, progress, budget);
    running_call_holds(calls, relay->instance);
    for (Progress own = {.poll = goes_on, .context = relay}; goes_on(&own);)
        viewers += take_viewer(relay, budget, &own);
    bool was_cancelled = !progress_check(progress, error);
    running_call_close(calls, &running, was_cancelled ? error : NULL);
    relay_free(relay);
    running_call_leave(calls, &running);
    if (was_cancelled)
        return NULL;
    Json json = {.out.budget = budget};
    json_object(&json, NULL);
    json_int(&json, "viewers", viewers);
    json_string(&json, "note", "the relay ended with its instance");
    json_end_object(&json);
    if (json.out.failed)
        budget_explain(budget, error);
    return json.out.failed ? NULL : json.out.data;
}

bool relay_start(Service *service, Instance *instance, Address *address, char task_id[TASK_ID_SIZE],
                 Error *error)
{
    Relay *relay = mem_alloc(service->budget, sizeof *relay);
    if (!relay)
        return fail_memory(error, service->budget);
    *relay = (Relay){service, instance_retain(instance), address_listen(address),
                     !address_is_loopback(address)};
    if (relay->listener < 0) {
        error_set(error, errno == EADDRINUSE ? ERROR_ALREADY_EXISTS : ERROR_INVALID_ARGUMENT,
                  "cannot listen on %s: %s. Leave \"port\" out to get a free one",
                  address_format(address).text, strerror(errno));
    } else {
        getsockname(relay->listener, &address->any, &(socklen_t){sizeof *address});
        if (tasks_start(service->tasks, "relay", false, run, relay, task_id, error))
            return true;
    }
    relay_free(relay);
    return false;
}
