#include "analysis/waits/locks.h"

#define NOBODY SIZE_MAX

/* A thread's dealings with the current lock. */
typedef struct {
    int64_t waiting_since, blamed_until;
    bool waiting, wants_shared, was_blocked;
    int64_t shared_depth, shared_since;
} Party;

typedef VEC(size_t) ThreadList;

typedef struct {
    const Filter *filter;
    Budget *budget;
    LockReport *report;
    LockWaits *waits; /* optional: gets those that overlap `waits_range` */
    TimeRange waits_range;
    bool failed;
    Party *parties;              /* by thread */
    ThreadList waiters, readers; /* oldest first, with room for every thread */
    Map blocking_of_pair;        /* 1 + an index in report->blockings */

    LockStats stats;
    int64_t now;
    size_t owner;
    int64_t owner_depth, owner_since;
    /* A thread reports a release after it has let go, so the next owner's obtain can overtake it.
     * This is the thread whose release is still to come. */
    size_t overtaken;
} Replay;

static bool counts(const Replay *replay, size_t thread, int64_t since)
{
    return since >= replay->filter->range.from && since < replay->filter->range.to &&
           filter_has_thread(replay->filter, (int64_t)thread);
}

static void keep_longest(LockSpell *longest, LockSpell spell)
{
    if (spell.dur > longest->dur)
        *longest = spell;
}

static void leave(ThreadList *list, size_t thread)
{
    size_t slot = 0;
    while (list->items[slot] != thread)
        slot++;
    for (list->count--; slot < list->count; slot++)
        list->items[slot] = list->items[slot + 1];
}

static void add_blocking(Replay *replay, size_t waiter, size_t holder, int64_t ns)
{
    LockReport *report = replay->report;
    uint64_t *slot =
        map_slot(replay->budget, &replay->blocking_of_pair, (uint64_t)waiter << 32 | holder);
    if (slot && !*slot &&
        vec_push(replay->budget, &report->blockings,
                 (Blocking){replay->stats.lock, waiter, holder}))
        *slot = report->blockings.count;
    if (!slot || !*slot) {
        replay->failed = true;
        return;
    }
    report->blockings.items[*slot - 1].count++;
    report->blockings.items[*slot - 1].blocked_ns += ns;
}

/* Each waiter blames the holder for the part of the hold that it has blamed on nobody else. */
static void blame(Replay *replay, size_t holder, int64_t since, bool shared)
{
    for (size_t i = 0; i < replay->waiters.count; i++) {
        size_t waiter = replay->waiters.items[i];
        Party *party = &replay->parties[waiter];
        int64_t from = since > party->blamed_until ? since : party->blamed_until;
        if (waiter == holder || (shared && party->wants_shared) || from >= replay->now)
            continue;
        party->was_blocked = true;
        party->blamed_until = replay->now;
        if (counts(replay, waiter, party->waiting_since))
            add_blocking(replay, waiter, holder, replay->now - from);
        if (replay->waits && from < replay->waits_range.to &&
            replay->now > replay->waits_range.from)
            replay->failed |= !vec_push(replay->budget, replay->waits,
                                        (LockWait){from, replay->now, (uint32_t)waiter,
                                                   (uint32_t)holder, (uint32_t)replay->stats.lock});
    }
}

static void count_hold(Replay *replay, size_t holder, int64_t since, bool shared)
{
    if (!counts(replay, holder, since))
        return;
    *(shared ? &replay->stats.shared_hold_ns : &replay->stats.hold_ns) += replay->now - since;
    keep_longest(&replay->stats.longest_hold, (LockSpell){since, replay->now - since, holder});
}

static void end_ownership(Replay *replay)
{
    blame(replay, replay->owner, replay->owner_since, false);
    count_hold(replay, replay->owner, replay->owner_since, false);
    replay->owner = NOBODY;
    replay->owner_depth = 0;
}

static void end_reading(Replay *replay, size_t thread)
{
    Party *party = &replay->parties[thread];
    /* Among readers the oldest takes the blame, since its hold covers those of the others. */
    if (thread == replay->readers.items[0])
        blame(replay, thread, party->shared_since, true);
    count_hold(replay, thread, party->shared_since, true);
    party->shared_depth = 0;
    leave(&replay->readers, thread);
}

static void end_all_reading(Replay *replay)
{
    while (replay->readers.count)
        end_reading(replay, *vec_last(&replay->readers));
}

static void begin_wait(Replay *replay, size_t thread, bool shared)
{
    Party *party = &replay->parties[thread];
    if (!party->waiting)
        replay->waiters.items[replay->waiters.count++] = thread;
    party->waiting = true;
    party->wants_shared = shared;
    party->was_blocked = false;
    party->waiting_since = party->blamed_until = replay->now;
}

static void end_wait(Replay *replay, size_t thread, bool obtained)
{
    Party *party = &replay->parties[thread];
    leave(&replay->waiters, thread);
    party->waiting = false;
    if (!counts(replay, thread, party->waiting_since))
        return;

    LockStats *stats = &replay->stats;
    LockSpell wait = {party->waiting_since, replay->now - party->waiting_since, thread};
    stats->wait_ns += wait.dur;
    stats->contended += party->was_blocked;
    stats->blocked_ns += party->was_blocked ? wait.dur : 0;
    keep_longest(&stats->longest_wait, wait);
    if (!obtained) {
        stats->unfinished_waits++;
        keep_longest(&stats->longest_unfinished_wait, wait);
    }
}

static void obtain(Replay *replay, size_t thread, bool shared)
{
    if (replay->owner != NOBODY && replay->owner != thread) {
        replay->overtaken = replay->owner;
        end_ownership(replay);
    }
    if (!shared)
        end_all_reading(replay);

    Party *party = &replay->parties[thread];
    replay->stats.acquisitions +=
        counts(replay, thread, party->waiting ? party->waiting_since : replay->now);
    if (party->waiting)
        end_wait(replay, thread, true);
    if (shared && party->shared_depth++ == 0) {
        party->shared_since = replay->now;
        replay->readers.items[replay->readers.count++] = thread;
    } else if (!shared && replay->owner_depth++ == 0) {
        replay->owner = thread;
        replay->owner_since = replay->now;
    }
}

/* The client does not say which thread releases an exclusive lock. */
static void release(Replay *replay)
{
    if (replay->overtaken != NOBODY)
        replay->overtaken = NOBODY;
    else if (replay->owner != NOBODY && --replay->owner_depth == 0)
        end_ownership(replay);
}

static void apply(Replay *replay, size_t thread, int64_t kind)
{
    if (thread == replay->overtaken)
        replay->overtaken = NOBODY; /* it has moved on, so its release was lost */
    Party *party = &replay->parties[thread];
    if (kind == LOCK_WAIT || kind == LOCK_WAIT_SHARED)
        begin_wait(replay, thread, kind == LOCK_WAIT_SHARED);
    else if (kind == LOCK_OBTAIN || kind == LOCK_OBTAIN_SHARED)
        obtain(replay, thread, kind == LOCK_OBTAIN_SHARED);
    else if (kind == LOCK_RELEASE_SHARED && party->shared_depth > 0 && --party->shared_depth == 0)
        end_reading(replay, thread);
}

/* Rows are replayed as they arrived: the client puts lock events in one queue, in their order. */
static bool replay_events(Replay *replay, const Table *events, const Scope *scope)
{
    int64_t ts[CHUNK_ROWS], threads[CHUNK_ROWS], kinds[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(events, ALL_TIME); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(events, span, LOCK_TS, ts);
        table_read(events, span, LOCK_THREAD, threads);
        table_read(events, span, LOCK_KIND, kinds);
        for (size_t i = 0; i < span.count; i++) {
            replay->now = ts[i] > replay->now ? ts[i] : replay->now;
            if (kinds[i] == LOCK_RELEASE)
                release(replay);
            else if (threads[i] != ABSENT)
                apply(replay, (size_t)threads[i], kinds[i]);
        }
    }
    return true;
}

static void end_replay(Replay *replay, int64_t last_time)
{
    replay->now = last_time > replay->now ? last_time : replay->now;
    replay->stats.last_holder = replay->readers.count ? (int64_t)replay->readers.items[0] : ABSENT;
    if (replay->owner != NOBODY) {
        replay->stats.last_holder = (int64_t)replay->owner;
        end_ownership(replay);
    }
    end_all_reading(replay);
    while (replay->waiters.count)
        end_wait(replay, replay->waiters.items[0], false);
    map_free(&replay->blocking_of_pair);
    if (replay->stats.acquisitions || replay->stats.unfinished_waits || replay->stats.hold_ns ||
        replay->stats.shared_hold_ns)
        replay->failed |= !vec_push(replay->budget, &replay->report->locks, replay->stats);
}

static int most_blocked_first(const void *left, const void *right)
{
    const LockStats *a = left, *b = right;
    if (a->blocked_ns != b->blocked_ns)
        return ORDER_OF(b->blocked_ns, a->blocked_ns);
    if (a->wait_ns != b->wait_ns)
        return ORDER_OF(b->wait_ns, a->wait_ns);
    return ORDER_OF(a->lock, b->lock);
}

static int longest_blocking_first(const void *left, const void *right)
{
    const Blocking *a = left, *b = right;
    if (a->blocked_ns != b->blocked_ns)
        return ORDER_OF(b->blocked_ns, a->blocked_ns);
    return memcmp(a, b, offsetof(Blocking, count));
}

static bool replay_locks(const Scope *scope, const bool *wanted, LockReport *report,
                         LockWaits *waits, TimeRange waits_range)
{
    const Trace *trace = scope->trace;
    const Filter *filter = &scope->filter;
    Budget *budget = scope->budget;
    *report = (LockReport){0};
    Replay replay = {filter, budget, report, waits, waits_range, .owner = NOBODY};
    replay.parties = mem_zeroed(budget, trace->threads.count, sizeof *replay.parties);
    if (!replay.parties || !vec_reserve(budget, &replay.waiters, trace->threads.count) ||
        !vec_reserve(budget, &replay.readers, trace->threads.count))
        return scope_out_of_memory(scope);

    for (size_t i = 0; i < trace->locks.count && !replay.failed; i++) {
        const Lock *lock = &trace->locks.items[i];
        const Table *events = trace_table(trace, lock->events);
        Scan in_range = table_scan(events, filter->range);
        if ((wanted && !wanted[i]) || !filter_has_process(filter, lock->process) ||
            !scan_next(&in_range, &(Span){0}))
            continue;
        replay.stats = (LockStats){.lock = i};
        replay.now = INT64_MIN;
        replay.overtaken = NOBODY;
        if (!replay_events(&replay, events, scope))
            return false;
        end_replay(&replay, trace->processes.items[lock->process].last_time);
    }
    vec_sort(&report->locks, most_blocked_first);
    vec_sort(&report->blockings, longest_blocking_first);
    return !replay.failed || scope_out_of_memory(scope);
}

bool locks_measure(const Scope *scope, const bool *wanted, LockReport *report)
{
    return replay_locks(scope, wanted, report, NULL, ALL_TIME);
}

static int by_waiter_and_time(const void *left, const void *right)
{
    const LockWait *a = left, *b = right;
    return a->waiter != b->waiter ? ORDER_OF(a->waiter, b->waiter) : ORDER_OF(a->end, b->end);
}

bool lock_waits_find(const Scope *scope, TimeRange range, LockWaits *waits)
{
    /* A wait that overlaps the range may have begun at any time before it. */
    Scope until_then = *scope;
    until_then.filter.range = (TimeRange){INT64_MIN, range.to};
    LockReport unused;
    *waits = (LockWaits){0};
    if (!replay_locks(&until_then, NULL, &unused, waits, range))
        return false;
    vec_sort(waits, by_waiter_and_time);
    return true;
}

const LockWait *lock_wait_from(const LockWaits *waits, size_t thread, int64_t ts)
{
    size_t low = 0;
    for (size_t high = waits->count; low < high;) {
        const LockWait *middle = &waits->items[(low + high) / 2];
        if (middle->waiter < thread || (middle->waiter == thread && middle->end <= ts))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low < waits->count && waits->items[low].waiter == thread ? &waits->items[low] : NULL;
}
