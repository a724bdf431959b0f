#include "analysis/compare/cpu_times.h"

#include "analysis/code/stacks.h"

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
        int64_t blocked = clamp(zone->times.ns[BLOCKED], own);
        times->blocked[zone->kind].blocked_ns += blocked;
        times->blocked[zone->kind].outermost_ns += zone->depth == 0 ? blocked : 0;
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

static void count_wait(Reader *reader, const StateSpan *span, int64_t ns, BlockedTimes *blocked)
{
    WaitReason reason = wait_reason(reader->waits, span, wait_callstack(reader->waits, span));
    WaitEnding ending = wait_reason_ending(reason);
    SystemThreadId waker = wait_waker(reader->waits, span, reason);
    reader->times->names_wakers |= waker.tid != ABSENT;
    if (ending != ENDED_BY_INTERRUPT)
        blocked->maybe_on_others_ns += ns;
    if (ending == ENDED_BY_THREAD || waker.thread != ABSENT)
        blocked->on_others_ns += ns;
}

static bool read_waits(Reader *reader, const Track *track, int64_t others_runnable_ns)
{
    const Scope *scope = reader->scope;
    TimeRange range = scope->filter.range, extent = trace_extent(scope->trace);
    StateWalk walk;
    state_walk_begin(&walk, &reader->waits->schedule, track->index);
    size_t seen = 0;
    for (int64_t ts = range.from > extent.from ? range.from : extent.from;
         ts < range.to && ts < extent.to; ts = walk.span.end) {
        if (++seen % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        const StateSpan *span = state_at(&walk, ts);
        uint64_t row = span->state == BLOCKED ? zone_open_at(track->zones, ts) : NO_ROW;
        if (row == NO_ROW)
            continue;
        int64_t kind;
        if (!zone_kinds_read(reader->kinds, track, (Span){row, 1}, &kind))
            return scope_out_of_memory(scope);
        if ((size_t)kind >= reader->kind_count)
            continue;
        BlockedTimes *blocked = &reader->times->blocked[kind];
        count_wait(reader, span, (span->end < extent.to ? span->end : extent.to) - ts, blocked);
        if (blocked->last_waiter != track->index + 1)
            blocked->others_runnable_ns += others_runnable_ns;
        blocked->last_waiter = track->index + 1;
    }
    return true;
}

bool thread_competes_for_cpu(const Scope *scope, const Schedule *schedule, size_t thread)
{
    const Thread *found = &scope->trace->threads.items[thread];
    return filter_has_process(&scope->filter, found->process) && !found->is_fiber &&
           schedule_has_thread(schedule, thread) && !thread_is_profiler(scope->trace, thread);
}

static int64_t runnable_time(const Reader *reader, size_t thread)
{
    const Scope *scope = reader->scope;
    const Schedule *schedule = &reader->waits->schedule;
    if (!thread_competes_for_cpu(scope, schedule, thread))
        return 0;
    TimeRange range = scope->filter.range, extent = trace_extent(scope->trace);
    range.from = range.from > extent.from ? range.from : extent.from;
    range.to = range.to < extent.to ? range.to : extent.to;
    return range.from < range.to ? state_times(schedule, thread, range).ns[RUNNABLE] : 0;
}

bool cpu_times_measure(const Scope *scope, Waits *waits, ZoneKinds *kinds, size_t kind_count,
                       CpuTimes *times)
{
    *times =
        (CpuTimes){{scope->budget}, mem_zeroed(scope->budget, kind_count, sizeof(BlockedTimes))};
    if (!times->blocked)
        return scope_out_of_memory(scope);
    Reader reader = {scope, waits, kinds, kind_count, times};
    size_t threads = scope->trace->threads.count;
    int64_t all_runnable_ns = 0;
    for (size_t i = 0; i < threads; i++)
        all_runnable_ns += runnable_time(&reader, i);
    for (size_t i = 0; i < threads; i++) {
        Track track = track_at(scope->trace, TABLE_ZONES, i);
        if (!scope_has_thread(scope, i) || !table_count(track.zones))
            continue;
        int64_t others_ns = all_runnable_ns - runnable_time(&reader, i);
        if (!read_zones(&reader, &track) || (others_ns && !read_waits(&reader, &track, others_ns)))
            return false;
    }
    vec_free(&reader.open);
    return true;
}

int64_t cpu_times_held_up(const CpuTimes *times, size_t kind)
{
    const BlockedTimes *blocked = &times->blocked[kind];
    int64_t on_others_ns =
        times->names_wakers ? blocked->on_others_ns : blocked->maybe_on_others_ns;
    return clamp(clamp(on_others_ns, blocked->others_runnable_ns), blocked->blocked_ns);
}
