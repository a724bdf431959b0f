#include "analysis/compare/cpu_times.h"

#include "analysis/code/stacks.h"
#include "analysis/waits/wait_depths.h"

#include <sys/param.h>

/* A zone whose children are still being read. */
typedef struct {
    int64_t kind, depth, self;
    StateTimes times; /* less those of the children so far */
} OpenZone;

typedef struct {
    const Scope *scope;
    Waits *waits;
    ZoneKinds *kinds;
    size_t kind_count;
    CpuTimes *times;
    StateClock clock;
    VEC(OpenZone) open;
    TimeRange range; /* the scope's, within the trace */
    int64_t all_runnable_ns;
    int64_t *lost_ns;  /* by thread: 1 + its time_lost, or 0 until that is needed */
    Map wakers;        /* of the thread at hand: each pair of a kind and a waker that was counted */
    WaitDepths depths; /* of that thread's waits */
} Reader;

static int64_t clamp(int64_t ns, int64_t most)
{
    return ns < 0 ? 0 : ns < most ? ns : most;
}

static bool close_zones(Reader *reader, int64_t depth)
{
    CpuTimes *times = reader->times;
    for (; reader->open.count && vec_last(&reader->open)->depth >= depth; reader->open.count--) {
        const OpenZone *zone = vec_last(&reader->open);
        int64_t own = zone->self - clamp(zone->times.ns[RUNNABLE], zone->self);
        times->blocked[zone->kind].blocked_ns += clamp(zone->times.ns[BLOCKED], own);
        times->untraced_ns += clamp(zone->times.ns[UNTRACED], own);
        times->total_ns += own;
        if (!call_meter_add(&times->meter, (size_t)zone->kind, own))
            return false;
    }
    return true;
}

/* Zones that are not `in_scope` only take their time out of their parents'. */
static bool read_span(Reader *reader, const Track *track, Span span, bool in_scope)
{
    int64_t kinds[CHUNK_ROWS], ts[CHUNK_ROWS], dur[CHUNK_ROWS], self[CHUNK_ROWS], depth[CHUNK_ROWS];
    if (in_scope && !zone_kinds_read(reader->kinds, track, span, kinds))
        return false;
    track_read(track, span, ZONE_TS, ts);
    track_read(track, span, ZONE_DUR, dur);
    track_read(track, span, ZONE_SELF, self);
    track_read(track, span, ZONE_DEPTH, depth);
    for (size_t i = 0; i < span.count; i++) {
        if (!close_zones(reader, depth[i]))
            return false;
        if (self[i] == ABSENT)
            continue;
        StateTimes times = state_clock_between(&reader->clock, (TimeRange){ts[i], ts[i] + dur[i]});
        if (reader->open.count && vec_last(&reader->open)->depth == depth[i] - 1)
            for (RunState state = 0; state < RUN_STATE_COUNT; state++)
                vec_last(&reader->open)->times.ns[state] -= times.ns[state];
        if (in_scope && !vec_push(reader->scope->budget, &reader->open,
                                  (OpenZone){kinds[i], depth[i], self[i], times}))
            return false;
    }
    return true;
}

static bool read_zones(Reader *reader, const Track *track)
{
    const Scope *scope = reader->scope;
    Scan inside = table_scan(track->zones, scope->filter.range), after = inside;
    after.next = inside.end;
    after.end = track->zones->end;
    if (!state_clock_open(scope, &reader->waits->schedule, track->index, &reader->clock))
        return false;
    for (Span span;;) {
        bool in_scope = scan_next(&inside, &span);
        if (!in_scope && !(reader->open.count && scan_next(&after, &span)))
            break;
        if (!progress_check(scope->progress, scope->error))
            return false;
        if (!read_span(reader, track, span, in_scope))
            return scope_out_of_memory(scope);
    }
    state_clock_close(&reader->clock);
    return close_zones(reader, 0) || scope_out_of_memory(scope);
}

bool thread_competes_for_cpu(const Scope *scope, const Schedule *schedule, size_t thread)
{
    const Thread *found = &scope->trace->threads.items[thread];
    return filter_has_process(&scope->filter, found->process) && !found->is_fiber &&
           schedule_has_thread(schedule, thread) && !thread_is_profiler(scope->trace, thread);
}

static int64_t runnable_time(const Reader *reader, size_t thread)
{
    const Schedule *schedule = &reader->waits->schedule;
    return thread_competes_for_cpu(reader->scope, schedule, thread)
               ? state_times(schedule, thread, reader->range).ns[RUNNABLE]
               : 0;
}

/* The most that a thread can have lost: by waiting for a CPU, and for other threads that did. */
static int64_t time_lost(Reader *reader, int64_t thread)
{
    if (!schedule_has_thread(&reader->waits->schedule, (size_t)thread))
        return reader->all_runnable_ns;
    int64_t *known = &reader->lost_ns[thread];
    if (*known)
        return *known - 1;
    StateWalk walk;
    state_walk_begin(&walk, &reader->waits->schedule, (size_t)thread);
    int64_t lost = 0;
    for (int64_t ts = reader->range.from; ts < reader->range.to && lost < reader->all_runnable_ns;
         ts = walk.span.end) {
        const StateSpan *span = state_at(&walk, ts);
        WaitReason reason = wait_reason(reader->waits, span, wait_callstack(reader->waits, span));
        if (span->state == RUNNABLE ||
            (span->state == BLOCKED && wait_reason_ending(reason) != ENDED_BY_INTERRUPT))
            lost += MIN(span->end, reader->range.to) - ts;
    }
    *known = 1 + MIN(lost, reader->all_runnable_ns);
    return *known - 1;
}

/* Counts a wait, and goes by those so far. */
static bool is_within_job(Reader *reader, size_t depth)
{
    reader->depths.counts[depth]++;
    return idles_further_out(&reader->depths, depth);
}

static bool count_wait(Reader *reader, const StateSpan *span, int64_t ns, size_t kind, size_t depth)
{
    BlockedTimes *blocked = &reader->times->blocked[kind];
    WaitReason reason = wait_reason(reader->waits, span, wait_callstack(reader->waits, span));
    WaitEnding ending = wait_reason_ending(reason);
    SystemThreadId waker = wait_waker(reader->waits, span, reason);
    reader->times->names_wakers |= waker.tid != ABSENT;
    if (reason == WAIT_LOCK || reason == WAIT_KERNEL_LOCK || reason == WAIT_DISK ||
        reason == WAIT_PAGING)
        blocked->on_resources_ns += ns;
    else if (reason == WAIT_SLEEP ? depth > 1 : is_within_job(reader, depth))
        blocked->within_job_ns += ns;
    if (ending != ENDED_BY_INTERRUPT)
        blocked->maybe_on_others_ns += ns;
    if (ending != ENDED_BY_THREAD && waker.thread == ABSENT)
        return true;
    blocked->on_others_ns += ns;
    /* A waker outside the trace may have lost any amount, but explains only this wait. */
    if (waker.thread == ABSENT) {
        blocked->wakers_lost_ns += ns;
        return true;
    }
    uint64_t *times = map_slot(reader->scope->budget, &reader->wakers,
                               (uint64_t)kind << 32 | (uint64_t)waker.thread);
    if (times && (*times)++ == 0)
        blocked->wakers_lost_ns += time_lost(reader, waker.thread);
    return times != NULL;
}

static bool read_waits(Reader *reader, const Track *track)
{
    const Scope *scope = reader->scope;
    int64_t others_runnable_ns = reader->all_runnable_ns - runnable_time(reader, track->index);
    StateWalk walk;
    state_walk_begin(&walk, &reader->waits->schedule, track->index);
    size_t seen = 0;
    for (int64_t ts = reader->range.from; ts < reader->range.to; ts = walk.span.end) {
        if (++seen % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        const StateSpan *span = state_at(&walk, ts);
        uint64_t row = span->state == BLOCKED ? zone_open_at(track->zones, ts + 1) : NO_ROW;
        reader->depths.counts[0] += span->state == BLOCKED && row == NO_ROW;
        if (row == NO_ROW)
            continue;
        size_t depth = wait_depth(track->zones, row);
        int64_t kind;
        if (!zone_kinds_read(reader->kinds, track, (Span){row, 1}, &kind))
            return scope_out_of_memory(scope);
        if ((size_t)kind >= reader->kind_count)
            continue;
        if (!count_wait(reader, span, MIN(span->end, reader->range.to) - ts, (size_t)kind, depth))
            return scope_out_of_memory(scope);
        BlockedTimes *blocked = &reader->times->blocked[kind];
        if (blocked->last_waiter != track->index + 1)
            blocked->others_runnable_ns += others_runnable_ns;
        blocked->last_waiter = track->index + 1;
    }
    map_free(&reader->wakers);
    reader->depths = (WaitDepths){0};
    return true;
}

bool cpu_times_measure(const Scope *scope, Waits *waits, ZoneKinds *kinds, size_t kind_count,
                       CpuTimes *times)
{
    *times =
        (CpuTimes){{scope->budget}, mem_zeroed(scope->budget, kind_count, sizeof(BlockedTimes))};
    size_t threads = scope->trace->threads.count;
    TimeRange range = scope->filter.range, extent = trace_extent(scope->trace);
    Reader reader = {scope,
                     waits,
                     kinds,
                     kind_count,
                     times,
                     .range = {MAX(range.from, extent.from), MIN(range.to, extent.to)},
                     .lost_ns = mem_zeroed(scope->budget, threads, sizeof(int64_t))};
    if (!times->blocked || !reader.lost_ns)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < threads; i++)
        reader.all_runnable_ns += runnable_time(&reader, i);
    for (size_t i = 0; i < threads; i++) {
        Track track = track_at(scope->trace, TABLE_ZONES, i);
        if (scope_has_thread(scope, i) && table_count(track.zones) &&
            !(read_zones(&reader, &track) && read_waits(&reader, &track)))
            return false;
    }
    mem_free(reader.lost_ns);
    vec_free(&reader.open);
    return true;
}

int64_t cpu_times_held_up(const CpuTimes *times, size_t kind)
{
    const BlockedTimes *blocked = &times->blocked[kind];
    int64_t on_others_ns = times->names_wakers ? MIN(blocked->on_others_ns, blocked->wakers_lost_ns)
                                               : blocked->maybe_on_others_ns;
    return clamp(clamp(on_others_ns, blocked->others_runnable_ns), blocked->blocked_ns);
}
