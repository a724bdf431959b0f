/* A collection's worker: it starts a MemberCapture for each client that the watcher finds, and
 * decides when the collection is over. */
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"
#include "group/member_capture.h"
#include "service/live_source.h"

#define LOOK_INTERVAL (10 * NS_PER_MS)
/* The most that members which have been saved may keep in memory. */
#define SAVED_MEMORY_LIMIT (256 * MIB)
/* A connection's buffers and first events. A refusal after the handshake would spend the client. */
#define ROOM_TO_CONNECT (3 * MIB)

typedef struct {
    size_t member, bytes;
} SavedMember;

typedef struct {
    Group *group;
    CollectOptions options;
    ClientWatcher *watcher;
    VEC(MemberCapture *) member_captures;
    size_t captured;
    uint32_t likely_protocol;
    int64_t starts_at, ends_at;

    VEC(SavedMember) saved; /* in the order of their ends */
    size_t dropped, saved_bytes;

    EndReason end_reason; /* set once it takes no more */
    const char *end_detail;
} Collector;

static void wind_down(Collector *collector, EndReason reason, const char *detail)
{
    if (collector->end_reason == END_NONE) {
        collector->end_reason = reason;
        collector->end_detail = detail;
    }
    progress_cancel(&collector->group->progress);
}

static CaptureOptions member_options(const Collector *collector, const Sighting *sighting,
                                     int64_t now)
{
    CaptureOptions options = collector->options.capture;
    text_copy(options.address, sizeof options.address, sighting->address);
    options.port = sighting->port;
    options.local_pid = sighting->local_pid;
    options.protocol_hint = sighting->protocol ? sighting->protocol : collector->likely_protocol;
    options.start_after_ns = collector->starts_at > now ? collector->starts_at - now : 0;
    if (collector->group->started_by_hand) {
        options.start_on.kind = TRIGGER_NONE;
        options.start_after_ns = 0;
    }
    if (options.start_on.kind == TRIGGER_NONE)
        options.duration_ns = 0;
    live_set_server_options(collector->group->service, &options);
    return options;
}

static void adopt(Collector *collector, const Sighting *sighting, int64_t now)
{
    Group *group = collector->group;
    Error error;
    MemberCapture *member_capture = mem_zeroed(group->budget, 1, sizeof *member_capture);
    if (member_capture)
        *member_capture = (MemberCapture){group, &collector->options,
                                          member_options(collector, sighting, now), *sighting};
    if ((member_capture || fail_memory(&error, group->budget)) &&
        thread_start(&member_capture->thread, "member", member_capture_run, member_capture,
                     &error)) {
        collector->member_captures.items[collector->member_captures.count++] = member_capture;
        return;
    }
    client_watcher_report_refused(collector->watcher, sighting->id, &error, now);
    mem_free(member_capture);
}

/* While memory is short, a program waits for the running ones to end. */
static bool has_memory(const Collector *collector)
{
    size_t limit = collector->options.capture.memory_limit, needed = ROOM_TO_CONNECT;
    for (size_t i = 0; i < collector->member_captures.count; i++)
        needed += collector->member_captures.items[i]->protocol ? 0 : ROOM_TO_CONNECT;
    return !limit || !collector->member_captures.count ||
           budget_used(collector->group->data_budget) + needed <= limit;
}

static bool has_room(const Collector *collector)
{
    size_t busy = collector->member_captures.count, count = collector->options.count;
    return busy < collector->options.max_parallel &&
           (!count || collector->captured + busy < count) && has_memory(collector);
}

static void make_saved_members_leave(Collector *collector)
{
    size_t limit = collector->options.capture.memory_limit;
    size_t allowed = limit && limit / 4 < SAVED_MEMORY_LIMIT ? limit / 4 : SAVED_MEMORY_LIMIT;
    while (
        collector->dropped < collector->saved.count &&
        (collector->saved_bytes > allowed ||
         (limit && budget_used(collector->group->data_budget) + ROOM_TO_CONNECT > limit / 4 * 3))) {
        const SavedMember *oldest = &collector->saved.items[collector->dropped++];
        group_drop_member(collector->group, oldest->member);
        collector->saved_bytes -= oldest->bytes;
    }
}

static void take_report(Collector *collector, const MemberCapture *member_capture, int64_t now)
{
    bool out_of_memory;
    if (member_capture->member < 0) {
        if (member_capture->error.code != ERROR_CANCELLED)
            client_watcher_report_refused(collector->watcher, member_capture->sighting.id,
                                          &member_capture->error, now);
        out_of_memory = member_capture->error.code == ERROR_OUT_OF_MEMORY &&
                        collector->member_captures.count == 1;
    } else {
        EndReason reason = member_capture->end_reason;
        bool we_left =
            reason != END_EXITED && reason != END_CRASHED && reason != END_CONNECTION_LOST;
        client_watcher_report_captured(collector->watcher, member_capture->sighting.id,
                                       we_left ? member_capture->pid : 0, now);
        collector->captured++;
        SavedMember saved = {(size_t)member_capture->member, member_capture->saved_bytes};
        if (saved.bytes && vec_push(collector->group->budget, &collector->saved, saved))
            collector->saved_bytes += saved.bytes;
        out_of_memory = reason == END_MEMORY_LIMIT && !saved.bytes;
    }
    if (out_of_memory)
        wind_down(collector, END_MEMORY_LIMIT,
                  "raise memory_limit_mb, or give output_dir so that members can leave memory");
}

static void check_member_captures(Collector *collector, int64_t now)
{
    for (size_t i = collector->member_captures.count; i-- > 0;) {
        MemberCapture *member_capture = collector->member_captures.items[i];
        if (member_capture->protocol)
            collector->likely_protocol = member_capture->protocol;
        if (!member_capture->done)
            continue;
        pthread_join(member_capture->thread, NULL);
        take_report(collector, member_capture, now);
        mem_free(member_capture);
        collector->member_captures.items[i] =
            collector->member_captures.items[--collector->member_captures.count];
    }
}

static void note_start_trigger(Collector *collector, int64_t now)
{
    collector->group->holds_back_newcomers =
        collector->options.capture.start_on.kind != TRIGGER_NONE || now < collector->starts_at;
}

static void check_limits(Collector *collector, bool storing, int64_t now)
{
    const CaptureOptions *capture = &collector->options.capture;
    note_start_trigger(collector, now);
    bool has_begun =
        storing || collector->group->started_by_hand || !collector->group->holds_back_newcomers;
    if (capture->duration_ns && !collector->ends_at && has_begun)
        collector->ends_at = now + capture->duration_ns;

    if (collector->group->progress.cancelled)
        wind_down(collector, END_STOPPED, "it was asked to stop");
    else if (collector->ends_at && now >= collector->ends_at)
        wind_down(collector, END_STOPPED, "duration_s has passed");
    else if (collector->options.count && collector->captured >= collector->options.count)
        wind_down(collector, group_natural_end(collector->group), "count has been reached");
}

static void collect(Group *group, void *context)
{
    Collector *collector = context;
    char told[sizeof group->status.problem] = "";
    for (;; clock_sleep(LOOK_INTERVAL)) {
        int64_t now = clock_now();
        check_member_captures(collector, now);
        make_saved_members_leave(collector);
        check_limits(collector, group_tend(group), now);
        if (collector->end_reason != END_NONE) {
            if (!collector->member_captures.count)
                break;
            continue;
        }
        client_watcher_look(collector->watcher, now);
        for (Sighting sighting;
             has_room(collector) && client_watcher_take(collector->watcher, &sighting);)
            adopt(collector, &sighting, now);
        if (strncmp(told, client_watcher_problem(collector->watcher), sizeof told - 1) != 0) {
            text_copy(told, sizeof told, client_watcher_problem(collector->watcher));
            group_note_problem(group, told);
        }
    }
    client_watcher_free(collector->watcher);
    group_conclude(group, STATE_ENDED, collector->end_reason, collector->end_detail);
}

/* Two collections have the same target if they watch the same places for the same programs. */
static uint64_t origin_of(const WatcherOptions *where)
{
    uint64_t origin = hash_bytes(where->program, strlen(where->program)) ^
                      hash_bytes(&where->ports, sizeof where->ports) ^ where->local;
    for (size_t i = 0; i < where->host_count; i++)
        origin +=
            hash_bytes(where->hosts[i].name, strlen(where->hosts[i].name)) ^ where->hosts[i].port;
    return origin;
}

Instance *collect_start(Service *service, const CollectOptions *options, Claim *claim, Error *error)
{
    claim->origin = origin_of(&options->where);
    if (!service_admit_capture(service, error))
        return NULL;
    Group *group = group_new(service, "collect", claim, options->max_parallel, service->live_budget,
                             options->capture.memory_limit, error);
    if (!group)
        return NULL;
    Collector *collector = mem_zeroed(group->budget, 1, sizeof *collector);
    bool ready = (collector &&
                  vec_reserve(group->budget, &collector->member_captures, options->max_parallel)) ||
                 fail_memory(error, group->budget);
    ready = ready && group_set_marker(group, options->align_on ? options->align_on : "", error);
    ClientWatcher *watcher =
        ready ? client_watcher_new(&options->where, group->budget, error) : NULL;
    if (!watcher) {
        group_discard(group);
        return NULL;
    }
    collector->group = group;
    collector->options = *options;
    group->status.event_files = event_files_retain(options->capture.event_files);
    collector->watcher = watcher;
    collector->starts_at = clock_now() + options->capture.start_after_ns;
    note_start_trigger(collector, clock_now());
    group->state = STATE_WAITING;
    Instance *instance = group_launch(group, collect, collector, error);
    if (!instance)
        client_watcher_free(watcher);
    return instance;
}
