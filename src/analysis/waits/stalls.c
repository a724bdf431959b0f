#include "analysis/waits/stalls.h"

#include "analysis/name_match.h"
#include "analysis/waits/wait_depths.h"

#include <sys/param.h>

enum {
    /* A thread that has run this long in a zone when it blocks has work in hand. */
    WORK_IN_HAND_NS = 50000,
    /* A wait with less work than this between it and a frame's mark keeps the frame rate. */
    PACING_NS = 200000,
    WAITS_TO_FOLLOW = 200,
    LONGEST_TO_FOLLOW_NS = 1000000000,
    FEWEST_TO_RECUR = 4,
    FEWEST_FEEDINGS = 2,
    /* The few waits of a first thread outside zones are start-up and exit, and must cost more. */
    MOST_AT_START_AND_EXIT = 16,
    START_AND_EXIT_FACTOR = 5
};

/* How a thread waits for other threads and for input, locks aside. */
typedef struct {
    size_t feedings;   /* how often it idled until it was given work, up to FEWEST_FEEDINGS */
    WaitDepths depths; /* of all such waits */
} Habits;

typedef struct {
    const Scope *scope;
    const WaitReport *report;
    const ThreadRole *roles;
    PathFinder finder;
    Habits *habits; /* by thread */
    VEC(const Wait *) chosen;
} Search;

/* How long a thread ran in a range, and whether it blocked. Stops looking after `most_ns`. */
static int64_t time_running(const Search *search, size_t thread, TimeRange range, int64_t most_ns,
                            bool *blocked)
{
    enum { MOST_SPANS = 64 };
    StateWalk walk;
    state_walk_begin(&walk, &search->report->source->schedule, thread);
    int64_t ran = 0, ts = range.from;
    for (int i = 0; i < MOST_SPANS && ts < range.to && ran < most_ns; i++, ts = walk.span.end) {
        const StateSpan *span = state_at(&walk, ts);
        ran += span->state == ON_CPU ? MIN(span->end, range.to) - ts : 0;
        *blocked |= span->state == BLOCKED;
    }
    return ran;
}

/* The work began with the outermost zone or, on the thread that marks frames, with the frame. */
static bool has_work_in_hand(const Search *search, const Wait *wait)
{
    TimeRange before = {wait->work.from, wait->range.from};
    const Table *frames = search->roles[wait->thread].frames;
    uint64_t next = frames ? table_seek(frames, before.to + 1) : 0;
    if (frames && next > frames->first) {
        const Trace *trace = search->scope->trace;
        const FrameSet *set = &trace->frame_sets.items[search->roles[wait->thread].frame_set];
        if (next < frames->end && !frame_is_startup(trace, set, next - 1))
            before.from = table_get(frames, next - 1, FRAME_TS);
    }
    bool blocked = false;
    return before.from != ABSENT && before.to - before.from >= WORK_IN_HAND_NS &&
           time_running(search, wait->thread, before, WORK_IN_HAND_NS, &blocked) >= WORK_IN_HAND_NS;
}

/* Whether the thread does next to nothing from the wait's end until `ts`. */
static bool is_last_before(const Search *search, const Wait *wait, int64_t ts)
{
    bool blocked = false;
    TimeRange rest = {wait->range.to, ts};
    return time_running(search, wait->thread, rest, PACING_NS, &blocked) < PACING_NS && !blocked;
}

static bool keeps_frame_rate(const Search *search, const Wait *wait)
{
    const Table *frames = search->roles[wait->thread].frames;
    uint64_t row = frames ? table_seek(frames, wait->range.to) : 0;
    return frames && row < frames->end &&
           is_last_before(search, wait, table_get(frames, row, FRAME_TS));
}

static bool awaits_input(const Wait *wait)
{
    return wait->reason == WAIT_POLL || wait->reason == WAIT_SOCKET;
}

static size_t depth_of(const Search *search, const Wait *wait)
{
    const Table *zones = trace_thread_table(search->scope->trace, wait->thread, TABLE_ZONES);
    return wait_depth(zones, wait->zone);
}

static bool find_habits(Search *search)
{
    const Scope *scope = search->scope;
    search->habits = mem_zeroed(scope->budget, scope->trace->threads.count, sizeof(Habits));
    if (!search->habits)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < search->report->waits.count; i++) {
        const Wait *wait = &search->report->waits.items[i];
        Habits *habits = &search->habits[wait->thread];
        if (wait->reason == WAIT_LOCK || wait->reason == WAIT_KERNEL_LOCK ||
            (wait->waker.thread == ABSENT && !awaits_input(wait)))
            continue;
        habits->depths.counts[depth_of(search, wait)]++;
        habits->feedings += habits->feedings < FEWEST_FEEDINGS && !has_work_in_hand(search, wait);
    }
    return true;
}

/* A thread that is given its work does not sleep for want of any, and nor does a first thread that
 * has no frames to pace, unless the zone's name says so. */
static bool sleeps_amid_work(const Search *search, const WaitRow *row, const Wait *wait)
{
    return wait->reason == WAIT_SLEEP && wait->work.from != ABSENT &&
           (search->roles[wait->thread].is_driver ||
            search->habits[wait->thread].feedings >= FEWEST_FEEDINGS) &&
           !name_suggests_rest(search->report->labels.items[row->label].name);
}

/* A thread that regularly idles further out has a job in hand, however early in it it waits. */
static bool waits_within_a_job(const Search *search, const WaitRow *row, const Wait *wait)
{
    return idles_further_out(&search->habits[wait->thread].depths, depth_of(search, wait)) &&
           wait->work.from != ABSENT &&
           !name_suggests_rest(search->report->labels.items[row->label].name);
}

/* A background thread that nobody gives work to ends each round with a pause. If that holds another
 * thread up, it shows in the wait of that thread. */
static bool ends_a_round(const Search *search, const WaitRow *row, const Wait *wait)
{
    return !search->roles[wait->thread].is_driver && !row->has_many_threads &&
           search->habits[wait->thread].feedings < FEWEST_FEEDINGS &&
           is_last_before(search, wait, wait->work.to);
}

/* STALL_KIND_COUNT for a wait that holds nothing up. */
static StallKind kind_of(const Search *search, const WaitRow *row, const Wait *wait)
{
    const ThreadRole *role = &search->roles[wait->thread];
    bool has_waker = wait->waker.thread != ABSENT;
    switch (wait->reason) {
    case WAIT_LOCK:
    case WAIT_KERNEL_LOCK:
        return STALL_ON_LOCK;
    case WAIT_DISK:
    case WAIT_PAGING:
        return role->is_driver || wait->zone != NO_ROW ? STALL_ON_SYSTEM : STALL_KIND_COUNT;
    case WAIT_FIBER:
    case WAIT_STOPPED:
        return STALL_KIND_COUNT;
    default:
        break;
    }
    if (has_waker) {
        /* Without frames, a first thread that waits for input is a server at rest. */
        const Thread *threads = search->scope->trace->threads.items;
        bool is_server =
            !role->frames && (awaits_input(wait) || wait->reason == WAIT_PIPE ||
                              threads[wait->waker.thread].process != threads[wait->thread].process);
        return (role->is_driver && !is_server) || waits_within_a_job(search, row, wait) ||
                       has_work_in_hand(search, wait)
                   ? STALL_ON_THREAD
                   : STALL_KIND_COUNT;
    }
    bool is_in_frame = role->frames && wait->zone != NO_ROW && !awaits_input(wait);
    bool is_amid_work =
        is_in_frame || sleeps_amid_work(search, row, wait) || has_work_in_hand(search, wait);
    return is_amid_work && !keeps_frame_rate(search, wait) && !ends_a_round(search, row, wait)
               ? STALL_ON_SYSTEM
               : STALL_KIND_COUNT;
}

static int shortest_first(const void *left, const void *right)
{
    const Wait *a = *(const Wait *const *)left, *b = *(const Wait *const *)right;
    int64_t dur_a = a->range.to - a->range.from, dur_b = b->range.to - b->range.from;
    return dur_a != dur_b ? ORDER_OF(dur_a, dur_b) : ORDER_OF(a, b);
}

static bool does_the_same(const PathStep *a, const PathStep *b)
{
    return a->state == b->state && a->label == b->label && a->reason == b->reason &&
           a->call == b->call;
}

/* Sets the causes, and returns the share of the path in which its threads were not blocked. */
static double choose_causes(const Path *path, StallCause causes[2])
{
    enum { CANDIDATES = 32 };
    const PathStep *steps = path->steps.items;
    int64_t total = 0, busy = 0;
    for (size_t i = 0; i < path->steps.count; i++) {
        total += steps[i].dur;
        busy += steps[i].state != BLOCKED ? steps[i].dur : 0;
    }
    for (size_t i = 0; i < MIN(path->steps.count, CANDIDATES); i++) {
        int64_t alike = 0, its_own = 0;
        bool is_first = true;
        for (size_t j = 0; j < path->steps.count; j++) {
            if (!does_the_same(&steps[i], &steps[j]))
                continue;
            is_first &= j >= i;
            alike += steps[j].dur;
            its_own += steps[j].thread == steps[i].thread ? steps[j].dur : 0;
        }
        StallCause cause = {steps[i], (double)alike / (double)total, its_own < alike / 4 * 3};
        if (is_first && cause.share > causes[0].share) {
            causes[1] = causes[0];
            causes[0] = cause;
        } else if (is_first && cause.share > causes[1].share) {
            causes[1] = cause;
        }
    }
    return total ? (double)busy / (double)total : 0;
}

/* Follows waits spread evenly over the stall's time. Sets `*is_shared_work` if the thread merely
 * waits for work that it has handed out, as after a fork or at the program's end. */
static bool explain(Search *search, Stall *stall, bool *is_shared_work)
{
    search->chosen.count = 0;
    FOR_WAITS_OF(wait, search->report, stall->row)
    if (kind_of(search, stall->row, wait) == stall->kind &&
        !vec_push(search->scope->budget, &search->chosen, wait))
        return scope_out_of_memory(search->scope);
    vec_sort(&search->chosen, shortest_first);

    Path path = {0};
    int64_t passed = 0, step = MAX(stall->summary.total_ns / WAITS_TO_FOLLOW, 1);
    for (size_t i = 0; i < search->chosen.count; i++) {
        const Wait *wait = search->chosen.items[i];
        if (2 * passed < stall->summary.total_ns)
            stall->typical = wait;
        int64_t steps = (passed + wait->weight_ns) / step - passed / step;
        passed += wait->weight_ns;
        TimeRange range = wait->range;
        range.from = MAX(range.from, range.to - LONGEST_TO_FOLLOW_NS);
        if (steps && stall->kind != STALL_ON_SYSTEM &&
            !path_follow(&search->finder, wait->thread, range, &path))
            return false;
    }
    path_sort(&path);
    double busy_share = choose_causes(&path, stall->causes);
    vec_free(&path.steps);
    *is_shared_work = stall->kind == STALL_ON_THREAD && busy_share > 0.5 &&
                      (stall->causes[0].has_many_threads || stall->count < FEWEST_TO_RECUR);
    return true;
}

static bool add_row(Search *search, const WaitRow *row, int64_t least_ns, Stalls *candidates)
{
    const Scope *scope = search->scope;
    Stall found[STALL_KIND_COUNT] = {0};
    int64_t idle_ns = 0;
    FOR_WAITS_OF(wait, search->report, row)
    {
        StallKind kind = kind_of(search, row, wait);
        if (kind == STALL_KIND_COUNT) {
            idle_ns += wait->weight_ns;
            continue;
        }
        found[kind].count++;
        if (!wait_summary_add(scope, search->report->source, &found[kind].summary, wait))
            return false;
    }
    for (StallKind kind = 0; kind < STALL_KIND_COUNT; kind++) {
        map_free(&found[kind].summary.sums);
        found[kind].kind = kind;
        found[kind].row = row;
        /* Where a zone mostly idles, the few waits that look otherwise are chance. */
        int64_t ns = found[kind].summary.total_ns;
        bool is_chance = row->label != NO_LABEL && ns < idle_ns / 2 && kind != STALL_ON_LOCK &&
                         found[kind].summary.reason != WAIT_DISK;
        const ThreadRole *role = &search->roles[row->thread];
        bool is_start_and_exit = row->label == NO_LABEL && role->is_driver && !role->frames &&
                                 found[kind].count <= MOST_AT_START_AND_EXIT;
        if (ns >= least_ns * (is_start_and_exit ? START_AND_EXIT_FACTOR : 1) && !is_chance &&
            !vec_push(scope->budget, candidates, found[kind]))
            return scope_out_of_memory(scope);
    }
    return progress_check(scope->progress, scope->error);
}

static int most_costly_first(const void *left, const void *right)
{
    const Stall *a = left, *b = right;
    if (a->summary.total_ns != b->summary.total_ns)
        return ORDER_OF(b->summary.total_ns, a->summary.total_ns);
    return a->row != b->row ? ORDER_OF(a->row, b->row) : ORDER_OF(a->kind, b->kind);
}

bool stalls_find(const Scope *scope, const WaitReport *report, const ThreadRole *roles,
                 int64_t least_ns, size_t most_of_a_kind, Stalls *stalls)
{
    enum { MOST_TO_EXPLAIN = 8 };
    Search search = {scope, report, roles};
    Stalls candidates = {0};
    *stalls = (Stalls){0};
    least_ns = MAX(least_ns, 1);
    if (!path_finder_open(scope, report->source, &report->labeller, &search.finder) ||
        !find_habits(&search))
        return false;
    for (size_t i = 0; i < report->rows.count; i++)
        if (report->rows.items[i].times.ns[BLOCKED] >= least_ns &&
            !add_row(&search, &report->rows.items[i], least_ns, &candidates))
            return false;
    vec_sort(&candidates, most_costly_first);

    size_t kept[STALL_KIND_COUNT] = {0}, explained[STALL_KIND_COUNT] = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        Stall *stall = &candidates.items[i];
        bool is_shared_work;
        if (kept[stall->kind] == most_of_a_kind || explained[stall->kind]++ >= MOST_TO_EXPLAIN)
            continue;
        if (!explain(&search, stall, &is_shared_work))
            return false;
        kept[stall->kind] += !is_shared_work;
        if (!is_shared_work && !vec_push(scope->budget, stalls, *stall))
            return scope_out_of_memory(scope);
    }
    return true;
}
