#include "analysis/waits/path.h"

#include "analysis/waits/zone_walk.h"

#include <sys/param.h>

enum { STEPS_BETWEEN_CHECKS = 1 << 14 };

#define STEP_KEY_BYTES offsetof(PathStep, dur)

/* The path only moves forward in time, so each thread is read once however often it returns. */
typedef struct Follower {
    StateWalk states;
    ZoneWalk zones;
    bool is_on_path;
    size_t last_total[RUN_STATE_COUNT]; /* 1 + the index of the total it last added to */
} Follower;

/* A thread that is being followed, until `end`. */
typedef struct Leg {
    uint32_t thread;
    int64_t end, lock;
} Leg;

bool path_finder_open(const Scope *scope, Waits *waits, const Labeller *labeller,
                      PathFinder *finder)
{
    *finder = (PathFinder){scope, waits, labeller};
    finder->followers =
        (Follower **)mem_zeroed(scope->budget, scope->trace->threads.count, sizeof(Follower *));
    return finder->followers || scope_out_of_memory(scope);
}

static bool begin_leg(PathFinder *finder, Leg leg)
{
    Follower **follower = &finder->followers[leg.thread];
    if (!*follower) {
        *follower = mem_zeroed(finder->scope->budget, 1, sizeof **follower);
        if (!*follower)
            return false;
        state_walk_begin(&(*follower)->states, &finder->waits->schedule, leg.thread);
        zone_walk_begin(&(*follower)->zones, finder->scope, finder->labeller, leg.thread);
    }
    (*follower)->is_on_path = true;
    return vec_push(finder->scope->budget, &finder->legs, leg);
}

/* Threads in a deadlock wait for each other, and the path must not go round. */
static bool can_follow(const PathFinder *finder, int64_t thread)
{
    return thread != ABSENT &&
           !(finder->followers[thread] && finder->followers[thread]->is_on_path);
}

static PathStep *find_total(Budget *budget, Path *path, Follower *follower, const PathStep *step)
{
    size_t *last = &follower->last_total[step->state];
    if (*last && *last <= path->steps.count &&
        memcmp(&path->steps.items[*last - 1], step, STEP_KEY_BYTES) == 0)
        return &path->steps.items[*last - 1];
    uint64_t *number = map_slot(budget, &path->step_of_key, hash_bytes(step, STEP_KEY_BYTES));
    if (!number || (!*number && !vec_extend(budget, &path->steps, 1)))
        return NULL;
    if (!*number) {
        *number = path->steps.count;
        memcpy(vec_last(&path->steps), step, STEP_KEY_BYTES);
    }
    *last = *number;
    return &path->steps.items[*last - 1];
}

static bool add_step(Budget *budget, Path *path, Follower *follower, const PathStep *step)
{
    if (path->in_time_order)
        return vec_push(budget, &path->steps, *step);
    PathStep *total = find_total(budget, path, follower, step);
    if (!total)
        return false;
    total->dur += step->dur;
    total->count++;
    if (step->dur > total->longest_ns) {
        total->longest_ns = step->dur;
        total->ts = step->ts;
        total->zone = step->zone;
        total->callstack = step->callstack;
    }
    return true;
}

/* Either begins a leg at `*ts`, or adds a step and moves `*ts` to its end. Returns false when out
 * of memory. */
static bool advance(PathFinder *finder, Path *path, int64_t *ts)
{
    Leg leg = *vec_last(&finder->legs);
    Follower *follower = finder->followers[leg.thread];
    const StateSpan *span = state_at(&follower->states, *ts);
    int64_t end = MIN(span->end, leg.end);
    PathStep step = {leg.thread, .state = span->state, .waker_tid = ABSENT, .lock = leg.lock};
    if (span->state == BLOCKED) {
        step.callstack = wait_callstack(finder->waits, span);
        step.reason = wait_reason(finder->waits, span, step.callstack);
        SystemThreadId waker = wait_waker(finder->waits, span, step.reason);
        if (can_follow(finder, waker.thread))
            return begin_leg(finder, (Leg){(uint32_t)waker.thread, end, ABSENT});
        step.call = wait_call_id(finder->waits, step.callstack);
        step.waker_tid = waker.thread == ABSENT ? waker.tid : ABSENT;
    }
    const LockWait *wait = span->state == BLOCKED || span->state == UNTRACED
                               ? lock_wait_from(&finder->lock_waits, leg.thread, *ts)
                               : NULL;
    if (wait && wait->ts > *ts) {
        end = MIN(end, wait->ts);
    } else if (wait) {
        end = MIN(end, wait->end);
        if (can_follow(finder, wait->holder))
            return begin_leg(finder, (Leg){wait->holder, end, wait->lock});
        step.state = BLOCKED;
        step.reason = WAIT_LOCK;
        step.lock = wait->lock;
    }

    const ZoneStretch *zone = zone_at(&follower->zones, *ts);
    end = MIN(end, zone->end);
    step.label = zone->label;
    step.zone = zone->row;
    step.process = follower->zones.track.process;
    step.awaited_by = finder->legs.count > 1 ? vec_last(&finder->legs)[-1].thread : ABSENT;
    step.ts = *ts;
    step.dur = step.longest_ns = end - *ts;
    step.count = 1;
    *ts = end;
    return !follower->zones.failed && add_step(finder->scope->budget, path, follower, &step);
}

bool path_follow(PathFinder *finder, size_t thread, TimeRange range, Path *path)
{
    const Scope *scope = finder->scope;
    if (!begin_leg(finder, (Leg){(uint32_t)thread, range.to, ABSENT}))
        return scope_out_of_memory(scope);
    for (int64_t ts = range.from; finder->legs.count;) {
        if (ts >= vec_last(&finder->legs)->end ||
            (path->in_time_order && path->steps.count > path->most_steps))
            finder->followers[finder->legs.items[--finder->legs.count].thread]->is_on_path = false;
        else if (!advance(finder, path, &ts))
            return scope_out_of_memory(scope);
        if (++finder->steps_taken % STEPS_BETWEEN_CHECKS == 0 &&
            !progress_check(scope->progress, scope->error))
            return false;
    }
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const PathStep *a = left, *b = right;
    return a->dur != b->dur ? ORDER_OF(b->dur, a->dur) : ORDER_OF(a->ts, b->ts);
}

void path_sort(Path *path)
{
    map_free(&path->step_of_key);
    if (!path->in_time_order)
        vec_sort(&path->steps, longest_first);
}
