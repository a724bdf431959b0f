/* A thread's time, split by its context switches into running, runnable and blocked.
 *
 * A thread that was preempted is runnable until it runs again. Any other is blocked until its
 * wake-up, and runnable from there. Time before its first switch, after the last switch of its
 * process, or where events were lost is unknown. A fiber has the states of the thread that runs it,
 * and is blocked between its turns.
 *
 * Read-only on the trace. A Schedule never changes; a walk or a clock is for one caller. */
#ifndef ANALYSIS_WAITS_STATES_H
#define ANALYSIS_WAITS_STATES_H

#include "analysis/scope.h"

typedef enum { ON_CPU, RUNNABLE, BLOCKED, UNTRACED, RUN_STATE_COUNT } RunState;

const char *run_state_name(RunState state);

/* The parts add up to the length of the stretch. */
typedef struct {
    int64_t ns[RUN_STATE_COUNT];
} StateTimes;

static inline int64_t state_times_known(const StateTimes *times)
{
    return times->ns[ON_CPU] + times->ns[RUNNABLE] + times->ns[BLOCKED];
}

typedef struct {
    const Trace *trace;
    /* By process: when its last switch happened, or ABSENT if it has none with a time. */
    int64_t *horizons;
    bool is_known; /* for some process in the scope */
} Schedule;

/* Takes time in proportion to the number of threads, and lives in the scope's budget. */
bool schedule_open(const Scope *scope, Schedule *schedule);

static inline bool schedule_has_thread(const Schedule *schedule, size_t thread)
{
    const Trace *trace = schedule->trace;
    return schedule->horizons[trace->threads.items[thread].process] != ABSENT &&
           table_count(trace_thread_table(trace, thread, TABLE_SWITCHES));
}

/* One state, from `ts` to before `end`. */
typedef struct {
    int64_t ts, end;
    RunState state;
    /* The row of TABLE_SWITCHES that holds this stay on a CPU, or the one before this time off it.
     * It is a row of `thread`, which for a fiber's turn is the thread that ran it. */
    uint32_t thread;
    uint64_t row;
} StateSpan;

/* Each row of a thread's switches stands for three spans: running, blocked and runnable. */
enum { SPANS_OF_A_SWITCH = 3 };

static inline RunState state_of_part(size_t part)
{
    static const RunState states[SPANS_OF_A_SWITCH] = {ON_CPU, BLOCKED, RUNNABLE};
    return states[part];
}

/* For reading one span after another by number. A zeroed one is ready. */
typedef struct {
    size_t thread, count;
    uint64_t first_row;
    int64_t edges[CHUNK_ROWS][SPANS_OF_A_SWITCH + 1];
    bool is_lost[CHUNK_ROWS];
} SpanCache;

void span_cache_fill(SpanCache *cache, const Schedule *schedule, size_t thread, uint64_t row);

/* Span number `row * SPANS_OF_A_SWITCH + i` of a thread that is no fiber. It may be empty. */
static inline StateSpan cached_span(SpanCache *cache, const Schedule *schedule, size_t thread,
                                    uint64_t number)
{
    uint64_t row = number / SPANS_OF_A_SWITCH, part = number % SPANS_OF_A_SWITCH;
    if (cache->thread != thread || row - cache->first_row >= cache->count)
        span_cache_fill(cache, schedule, thread, row);
    size_t at = (size_t)(row - cache->first_row);
    return (StateSpan){cache->edges[at][part], cache->edges[at][part + 1],
                       cache->is_lost[at] ? UNTRACED : state_of_part(part), (uint32_t)thread, row};
}

/* A row whose spans, and those of later rows, cover everything that is known from `ts` on. */
uint64_t switch_before(const Table *switches, int64_t ts);

enum { SWITCHES_AT_ONCE = 64 };

/* Private to states.c. */
typedef struct {
    uint32_t thread;
    uint64_t next_row, first_row; /* to read next, and of edges[0] */
    size_t batch, at, count;
    /* The spans of a row begin at three edges in turn, and end at the next row's first. */
    int64_t edges[SWITCHES_AT_ONCE * SPANS_OF_A_SWITCH + 1];
    uint8_t states[SWITCHES_AT_ONCE * SPANS_OF_A_SWITCH];
} SwitchReader;

/* Finds a thread's state at one time after another:
 *
 *     for (int64_t ts = from; ts < to; ts = walk.span.end)
 *         ... state_at(&walk, ts)->state ...
 *
 * Going forward costs constant time for each span passed, and any jump logarithmic time. */
typedef struct {
    StateSpan span;
    const Schedule *schedule;
    bool can_step; /* the span is the one that `own` is at */
    SwitchReader own, host;
} StateWalk;

void state_walk_begin(StateWalk *walk, const Schedule *schedule, size_t thread);
void state_walk_move(StateWalk *walk, int64_t ts);

/* The span that holds `ts`. It lasts until the next call. */
static inline const StateSpan *state_at(StateWalk *walk, int64_t ts)
{
    StateSpan *span = &walk->span;
    SwitchReader *own = &walk->own;
    if (ts >= span->ts && ts < span->end)
        return span;
    if (!walk->can_step || ts < span->ts || ts >= own->edges[own->count]) {
        state_walk_move(walk, ts);
        return span;
    }
    size_t at = own->at + 1;
    at += own->edges[at + 1] <= ts; /* a preemption leaves one empty span */
    while (own->edges[at + 1] <= ts)
        at++;
    own->at = at;
    span->ts = own->edges[at];
    span->end = own->edges[at + 1];
    span->state = own->states[at];
    span->row = own->first_row + at / SPANS_OF_A_SWITCH;
    return span;
}

/* The split of one stretch, in time proportional to the switches in it. */
StateTimes state_times(const Schedule *schedule, size_t thread, TimeRange range);

typedef struct {
    int64_t ts;
    StateTimes before;
} StateMark;

/* For the split of many stretches of one thread, such as all its zones, in any order and however
 * they overlap. Opening reads its switches once. A question then costs a few nanoseconds if no
 * switch lies near, and else logarithmic time, whatever the length of the stretch. */
typedef struct {
    StateWalk walk;
    VEC(StateMark) marks;
    StateMark here; /* within the walk's span */
} StateClock;

bool state_clock_open(const Scope *scope, const Schedule *schedule, size_t thread,
                      StateClock *clock);
/* Both ends must be within TIME_LIMIT of 0. */
StateTimes state_clock_between(StateClock *clock, TimeRange range);
void state_clock_close(StateClock *clock);

#endif
