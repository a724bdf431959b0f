#include "analysis/align.h"

#include <math.h>

/* Calibrations of one timer differ by parts in a million, and under load in a thousand. */
#define SAME_RATE_TOLERANCE 0.02
/* The usual tolerance of two crystals against each other. */
#define UNRELATED_DRIFT 100e-6
/* How far a machine's wall clock may be stepped before its timer is taken for another. */
#define WALL_SLACK_NS 2e9

/* The members that read one timer. Its first member leads it. */
typedef struct {
    size_t leader;
    /* Where every member's reading of the wall clock allows the leader's time 0 to be. */
    bool has_wall;
    int64_t wall_from, wall_to;
} Timer;

static const Process *process_of(const AlignMember *member)
{
    return member->trace && member->trace->processes.count ? member->trace->processes.items : NULL;
}

static int64_t to_time(double ns)
{
    return isnan(ns) ? 0 : llround(fmax(-(double)TIME_LIMIT, fmin(ns, (double)TIME_LIMIT)));
}

/* Subtracts first and scales once: a multiplier of its own for each would turn 1 ppm into seconds
 * after some days of uptime. */
static double ticks_apart_ns(const Process *leader, const Process *process)
{
    uint64_t ticks = (uint64_t)process->anchor.ticks - (uint64_t)leader->anchor.ticks;
    return (double)(int64_t)ticks * leader->timer_mul;
}

static bool on_same_machine(const AlignMember *a, const AlignMember *b)
{
    const Process *first = process_of(a), *second = process_of(b);
    const char *first_boot = trace_string(a->trace, first->anchor.boot_id);
    const char *second_boot = trace_string(b->trace, second->anchor.boot_id);
    if (first_boot && second_boot)
        return strcmp(first_boot, second_boot) == 0;
    char first_host[128], second_host[128];
    process_host(a->trace, first, first_host, sizeof first_host);
    process_host(b->trace, second, second_host, sizeof second_host);
    return first_host[0] && strcmp(first_host, second_host) == 0 && first->anchor.wall_ns &&
           second->anchor.wall_ns;
}

/* One machine has several timers, and they start again when it boots; the wall clock shows it. */
static bool share_timer(const AlignMember *a, const AlignMember *b)
{
    const Process *first = process_of(a), *second = process_of(b);
    if (!first->anchor.has_ticks || !second->anchor.has_ticks ||
        !(fabs(second->timer_mul / first->timer_mul - 1) < SAME_RATE_TOLERANCE))
        return false;
    double by_ticks = ticks_apart_ns(first, second);
    double by_wall = (double)second->anchor.wall_ns - (double)first->anchor.wall_ns;
    double allowed = (double)first->anchor.wall_error_ns + (double)second->anchor.wall_error_ns +
                     WALL_SLACK_NS + fabs(by_ticks) * UNRELATED_DRIFT;
    /* One start may have been measured by our clock, and the other told by the machine's own. */
    double as_told = ((double)second->capture_time - (double)first->capture_time) * 1e9;
    bool told_alike =
        first->capture_time && second->capture_time && fabs(by_ticks - as_told) <= allowed;
    return (!first->anchor.wall_ns || !second->anchor.wall_ns || told_alike ||
            fabs(by_ticks - by_wall) <= allowed) &&
           on_same_machine(a, b);
}

/* A member's times keep its own calibration, so they drift away from the point that was aligned. */
static int64_t drift_bound(const Process *reference, const Process *process, bool same_timer,
                           int64_t aligned_ts)
{
    double rate =
        same_timer ? fabs(reference->timer_mul / process->timer_mul - 1) : UNRELATED_DRIFT;
    double reach = fmax(fabs((double)process->last_time - (double)aligned_ts),
                        fabs((double)process->first_time - (double)aligned_ts));
    return to_time(ceil(reach * rate) + fmax(0, (double)process->resolution) + 1);
}

static void narrow_wall(Timer *timer, const Process *process, int64_t after_leader)
{
    if (process->anchor.wall_ns <= 0 || process->anchor.wall_ns > INT64_MAX / 2)
        return;
    int64_t middle = process->anchor.wall_ns - after_leader;
    int64_t error = to_time((double)process->anchor.wall_error_ns +
                            fabs((double)after_leader) * UNRELATED_DRIFT);
    int64_t from = middle - error, to = middle + error;
    bool overlaps = timer->has_wall && from <= timer->wall_to && to >= timer->wall_from;
    /* Where they disagree, the closer one was measured and the other told by a wrong clock. */
    if (timer->has_wall && !overlaps && to - from >= timer->wall_to - timer->wall_from)
        return;
    timer->wall_from = overlaps && timer->wall_from > from ? timer->wall_from : from;
    timer->wall_to = overlaps && timer->wall_to < to ? timer->wall_to : to;
    timer->has_wall = true;
}

/* Aligns each member to the leader of its timer. `shared` lists the timers that have ticks. */
static void align_by_ticks(AlignMember *members, size_t count, Timer *timers, size_t *shared)
{
    size_t shared_count = 0;
    for (size_t i = 0; i < count; i++) {
        const Process *process = process_of(&members[i]);
        members[i].result = (Alignment){ALIGN_NONE, 0, i, ABSENT, ABSENT};
        timers[i].leader = i;
        if (!process)
            continue;
        for (size_t k = 0; k < shared_count && timers[i].leader == i; k++)
            if (share_timer(&members[shared[k]], &members[i]))
                timers[i].leader = shared[k];
        const Process *leader = process_of(&members[timers[i].leader]);
        if (timers[i].leader != i)
            members[i].result =
                (Alignment){ALIGN_TICKS, to_time(ticks_apart_ns(leader, process)), timers[i].leader,
                            drift_bound(leader, process, true, 0)};
        else if (process->anchor.has_ticks)
            shared[shared_count++] = i;
        narrow_wall(&timers[timers[i].leader], process, members[i].result.offset);
    }
}

static Alignment by_wall_clock(const AlignMember *members, const Timer *reference,
                               const Timer *timer)
{
    int64_t reference_error = (reference->wall_to - reference->wall_from) / 2;
    int64_t error = (timer->wall_to - timer->wall_from) / 2;
    int64_t apart = timer->wall_from + error - (reference->wall_from + reference_error);
    return (Alignment){ALIGN_WALL_CLOCK, members[reference->leader].result.offset + apart,
                       reference->leader,
                       reference_error + error +
                           drift_bound(process_of(&members[reference->leader]),
                                       process_of(&members[timer->leader]), false, 0)};
}

static Alignment by_marker(const AlignMember *members, const Timer *timers, size_t reference,
                           size_t index)
{
    const AlignMember *base = &members[reference], *member = &members[index];
    bool same_timer = timers[reference].leader == timers[index].leader;
    return (Alignment){
        ALIGN_MARKER, base->result.offset + base->marker_ts - member->marker_ts, reference,
        drift_bound(process_of(base), process_of(member), same_timer, member->marker_ts)};
}

/* In order, so that a member's reference is already in its place, and takes its followers along. */
static void place_members(AlignMember *members, size_t count, const Timer *timers)
{
    size_t first = count, first_marked = count, first_dated = count;
    for (size_t i = 0; i < count; i++) {
        AlignMember *member = &members[i];
        if (!process_of(member))
            continue;
        if (member->given_offset != ABSENT)
            member->result = (Alignment){ALIGN_GIVEN, member->given_offset, i, ABSENT};
        else if (first == count)
            member->result = (Alignment){ALIGN_REFERENCE, 0, i, 0};
        else if (member->marker_ts != ABSENT && first_marked < count)
            member->result = by_marker(members, timers, first_marked, i);
        else if (timers[i].leader != i)
            member->result.offset += members[timers[i].leader].result.offset;
        else if (timers[i].has_wall && first_dated < count)
            member->result = by_wall_clock(members, &timers[first_dated], &timers[i]);
        if (llabs(member->result.offset) > TIME_LIMIT) /* years apart, so not of one run */
            member->result = (Alignment){ALIGN_NONE, 0, i, ABSENT};
        int64_t own = member->result.error_ns;
        int64_t inherited = member->result.reference == i
                                ? 0
                                : members[member->result.reference].result.group_error_ns;
        member->result.group_error_ns = own == ABSENT || inherited == ABSENT
                                            ? ABSENT
                                            : to_time((double)own + (double)inherited);
        first = first < count ? first : i;
        if (first_marked == count && member->marker_ts != ABSENT)
            first_marked = i;
        if (first_dated == count && timers[i].has_wall)
            first_dated = i;
    }
}

bool align_members(AlignMember *members, size_t count, Budget *budget)
{
    Timer *timers = mem_zeroed(budget, count, sizeof *timers);
    size_t *shared = mem_zeroed(budget, count, sizeof *shared);
    bool done = timers && shared;
    if (done) {
        align_by_ticks(members, count, timers, shared);
        place_members(members, count, timers);
    }
    mem_free(timers);
    mem_free(shared);
    return done;
}

const char *align_method_name(AlignMethod method)
{
    static const char *const names[] = {"none",       "reference", "ticks",
                                        "wall_clock", "marker",    "given"};
    return names[method];
}
