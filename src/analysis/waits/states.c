#include "analysis/waits/states.h"

#include "analysis/untimed.h"
#include "analysis/waits/reasons.h"

#include <sys/param.h>

enum { FIRST_BATCH = 4, SPANS_BETWEEN_MARKS = 48 };

const char *run_state_name(RunState state)
{
    static const char *const names[] = {"running", "runnable", "blocked", "unknown"};
    return names[state];
}

static int64_t last_switch_time(const Table *switches)
{
    uint64_t row = switches->end - 1;
    int64_t start = table_get(switches, row, SWITCH_START);
    int64_t dur = table_get(switches, row, SWITCH_DUR);
    return start == ABSENT ? table_get(switches, row, SWITCH_WAKEUP)
                           : start + (dur == ABSENT ? 0 : dur);
}

bool schedule_open(const Scope *scope, Schedule *schedule)
{
    const Trace *trace = scope->trace;
    int64_t *horizons = mem_zeroed(scope->budget, trace->processes.count, sizeof *horizons);
    if (!horizons)
        return scope_out_of_memory(scope);
    *schedule = (Schedule){trace, horizons};
    for (size_t i = 0; i < trace->processes.count; i++)
        horizons[i] = ABSENT;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        const Table *switches = trace_thread_table(trace, i, TABLE_SWITCHES);
        if (!thread->is_fiber && table_count(switches))
            horizons[thread->process] = MAX(horizons[thread->process], last_switch_time(switches));
    }
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Table *slices = trace_process_table(trace, i, TABLE_CPU_SLICES);
        if (horizons[i] == ABSENT || process_is_untimed(trace, i, TABLE_SWITCHES)) {
            horizons[i] = ABSENT;
            continue;
        }
        if (table_count(slices))
            horizons[i] = MAX(horizons[i], table_reach(slices));
        schedule->is_known |= filter_has_process(&scope->filter, i);
    }
    return true;
}

typedef struct {
    int64_t wakeup, start, dur, state;
} Switch;

/* Writes when a stay on a CPU began, when it ended, when the thread was ready again, and when it
 * ran again. `next` is NULL after the last row. Returns whether the end of the stay was lost. */
static inline bool find_edges(Switch stay, const Switch *next, int64_t horizon, int64_t edges[4])
{
    int64_t start = stay.start != ABSENT ? stay.start : next ? stay.wakeup : horizon;
    bool runs_again = next && next->start != ABSENT;
    int64_t again = MAX(start, runs_again ? next->start : horizon);
    int64_t stop = stay.dur == ABSENT ? again : MIN(start + MAX(stay.dur, 0), again);
    int64_t ready = again;
    if (switch_was_preemption(stay.state))
        ready = stop;
    else if (switch_was_exit(stay.state))
        ready = again = stop;
    else if (next)
        ready = MIN(MAX(next->wakeup, stop), again);
    edges[0] = start;
    edges[1] = stop;
    edges[2] = ready;
    edges[3] = again;
    return next && (stay.dur == ABSENT || stay.start == ABSENT);
}

static Switch read_switch(const Table *switches, uint64_t row)
{
    return (Switch){table_get(switches, row, SWITCH_WAKEUP), table_get(switches, row, SWITCH_START),
                    table_get(switches, row, SWITCH_DUR), table_get(switches, row, SWITCH_STATE)};
}

static int64_t horizon_of(const Schedule *schedule, size_t thread)
{
    return schedule->horizons[schedule->trace->threads.items[thread].process];
}

enum { READ_COLUMNS = 4 };

static void read_switches(const Table *switches, Span span,
                          int64_t columns[READ_COLUMNS][CHUNK_ROWS])
{
    static const int wanted[READ_COLUMNS] = {SWITCH_WAKEUP, SWITCH_START, SWITCH_DUR, SWITCH_STATE};
    for (size_t i = 0; i < READ_COLUMNS; i++)
        table_read(switches, span, wanted[i], columns[i]);
}

static inline Switch switch_in(int64_t columns[READ_COLUMNS][CHUNK_ROWS], size_t i)
{
    return (Switch){columns[0][i], columns[1][i], columns[2][i], columns[3][i]};
}

/* Up to `most` rows, within one chunk. */
static Span span_from(const Table *switches, uint64_t first, size_t most)
{
    return (Span){first, MIN(most, MIN(switches->end - first, CHUNK_ROWS - first % CHUNK_ROWS))};
}

/* It reads more each time that it is asked to go on, so that a single lookup stays cheap. */
void span_cache_fill(SpanCache *cache, const Schedule *schedule, size_t thread, uint64_t row)
{
    const Table *switches = trace_thread_table(schedule->trace, thread, TABLE_SWITCHES);
    bool goes_on = cache->thread == thread && row == cache->first_row + cache->count;
    Span span = span_from(switches, row, FIRST_BATCH + (goes_on ? 4 * cache->count : 0));
    int64_t columns[READ_COLUMNS][CHUNK_ROWS], horizon = horizon_of(schedule, thread);
    read_switches(switches, span, columns);
    for (size_t i = 0; i < span.count; i++) {
        bool has_next = row + i + 1 < switches->end;
        Switch next = i + 1 < span.count ? switch_in(columns, i + 1)
                      : has_next         ? read_switch(switches, row + i + 1)
                                         : (Switch){0};
        cache->is_lost[i] =
            find_edges(switch_in(columns, i), has_next ? &next : NULL, horizon, cache->edges[i]);
    }
    cache->thread = thread;
    cache->first_row = row;
    cache->count = span.count;
}

/* A row's wake-up lies within the spans of the row before it. */
uint64_t switch_before(const Table *switches, int64_t ts)
{
    uint64_t row = table_seek(switches, ts);
    return row >= switches->first + 2 ? row - 2 : switches->first;
}

static void read_batch(const Schedule *schedule, const Table *switches, SwitchReader *reader)
{
    int64_t columns[READ_COLUMNS][CHUNK_ROWS];
    uint64_t first = reader->next_row;
    Span span = span_from(switches, first, reader->batch);
    read_switches(switches, span, columns);

    int64_t horizon = horizon_of(schedule, reader->thread), *edges = reader->edges;
    Switch stay = switch_in(columns, 0), next = {0};
    for (size_t i = 1; i <= span.count; i++, edges += SPANS_OF_A_SWITCH, stay = next) {
        bool has_next = first + i < switches->end;
        if (i < span.count)
            next = switch_in(columns, i);
        else if (has_next)
            next = read_switch(switches, first + i);
        bool is_lost = find_edges(stay, has_next ? &next : NULL, horizon, edges);
        for (size_t part = 0; part < SPANS_OF_A_SWITCH; part++)
            reader->states[(i - 1) * SPANS_OF_A_SWITCH + part] =
                is_lost ? UNTRACED : state_of_part(part);
        /* The system may give the id of a thread that has ended to another. */
        if (switch_was_exit(stay.state) && has_next) {
            span.count = i;
            break;
        }
    }
    reader->first_row = first;
    reader->next_row = first + span.count;
    reader->at = 0;
    reader->count = span.count * SPANS_OF_A_SWITCH;
    reader->batch = MIN(reader->batch * 2, SWITCHES_AT_ONCE);
}

static void jump(const Schedule *schedule, const Table *switches, SwitchReader *reader, int64_t ts)
{
    reader->next_row = switch_before(switches, ts);
    reader->batch = FIRST_BATCH;
    read_batch(schedule, switches, reader);
}

static StateSpan find_span(const Schedule *schedule, SwitchReader *reader, int64_t ts)
{
    const int64_t *edges = reader->edges;
    if (!reader->count || ts < edges[reader->at] || ts >= edges[reader->count]) {
        if (!schedule_has_thread(schedule, reader->thread))
            return (StateSpan){INT64_MIN, INT64_MAX, UNTRACED, reader->thread};
        const Table *switches = trace_thread_table(schedule->trace, reader->thread, TABLE_SWITCHES);
        bool goes_on = reader->count && ts >= edges[reader->count];
        if (!goes_on)
            jump(schedule, switches, reader, ts);
        for (int reads = 0; ts >= edges[reader->count] && reader->next_row < switches->end; reads++)
            if (goes_on && reads == 1)
                jump(schedule, switches, reader, ts);
            else
                read_batch(schedule, switches, reader);
        if (ts < edges[0])
            return (StateSpan){ts, edges[0], UNTRACED, reader->thread};
        if (ts >= edges[reader->count])
            return (StateSpan){edges[reader->count], INT64_MAX, UNTRACED, reader->thread};
    }
    size_t at = reader->at;
    while (edges[at + 1] <= ts)
        at++;
    reader->at = at;
    return (StateSpan){edges[at], edges[at + 1], reader->states[at], reader->thread,
                       reader->first_row + at / SPANS_OF_A_SWITCH};
}

void state_walk_begin(StateWalk *walk, const Schedule *schedule, size_t thread)
{
    walk->span = (StateSpan){0};
    walk->schedule = schedule;
    walk->can_step = false;
    walk->own.thread = walk->host.thread = (uint32_t)thread;
    walk->own.count = walk->host.count = 0;
}

/* Narrows a fiber's turn to the state of the thread that ran it. */
static void enter_turn(StateWalk *walk, int64_t ts)
{
    StateSpan turn = walk->span;
    const Trace *trace = walk->schedule->trace;
    int64_t host = table_get(trace_thread_table(trace, turn.thread, TABLE_SWITCHES), turn.row,
                             SWITCH_FIBER_HOST);
    if (host == ABSENT) {
        walk->span.state = UNTRACED;
        return;
    }
    if (walk->host.thread != host)
        walk->host.count = 0;
    walk->host.thread = (uint32_t)host;
    walk->span = find_span(walk->schedule, &walk->host, ts);
    walk->span.ts = MAX(walk->span.ts, turn.ts);
    walk->span.end = MIN(walk->span.end, turn.end);
}

void state_walk_move(StateWalk *walk, int64_t ts)
{
    walk->span = find_span(walk->schedule, &walk->own, ts);
    bool is_fiber = walk->schedule->trace->threads.items[walk->own.thread].is_fiber;
    walk->can_step = !is_fiber && walk->span.state != UNTRACED;
    if (is_fiber && walk->span.state == ON_CPU)
        enter_turn(walk, ts);
}

static void add_stretch(StateWalk *walk, StateTimes *times, int64_t ts, int64_t to)
{
    while (ts < to) {
        const StateSpan *span = state_at(walk, ts);
        int64_t end = MIN(span->end, to);
        times->ns[span->state] += end - ts;
        ts = end;
    }
}

StateTimes state_times(const Schedule *schedule, size_t thread, TimeRange range)
{
    StateWalk walk;
    StateTimes times = {0};
    state_walk_begin(&walk, schedule, thread);
    add_stretch(&walk, &times, range.from, range.to);
    return times;
}

bool state_clock_open(const Scope *scope, const Schedule *schedule, size_t thread,
                      StateClock *clock)
{
    state_walk_begin(&clock->walk, schedule, thread);
    memset(&clock->marks, 0, sizeof clock->marks);
    StateMark mark = clock->here = (StateMark){-4 * TIME_LIMIT};
    for (size_t i = 0;; i++) {
        if (i % SPANS_BETWEEN_MARKS == 0 && !vec_push(scope->budget, &clock->marks, mark))
            return scope_out_of_memory(scope);
        const StateSpan *span = state_at(&clock->walk, mark.ts);
        if (span->end == INT64_MAX)
            return true;
        mark.before.ns[span->state] += span->end - mark.ts;
        mark.ts = span->end;
    }
}

static StateTimes clock_reading(StateClock *clock, int64_t ts)
{
    StateMark *here = &clock->here;
    const StateSpan *span = state_at(&clock->walk, here->ts);
    if (ts >= span->ts && ts < span->end) {
        here->before.ns[span->state] += ts - here->ts;
    } else {
        size_t low = 0;
        for (size_t high = clock->marks.count; high - low > 1;)
            *(clock->marks.items[(low + high) / 2].ts <= ts ? &low : &high) = (low + high) / 2;
        if (ts < here->ts || clock->marks.items[low].ts > here->ts)
            *here = clock->marks.items[low];
        add_stretch(&clock->walk, &here->before, here->ts, ts);
    }
    here->ts = ts;
    return here->before;
}

StateTimes state_clock_between(StateClock *clock, TimeRange range)
{
    StateTimes before = clock_reading(clock, range.from), times = clock_reading(clock, range.to);
    for (size_t i = 0; i < RUN_STATE_COUNT; i++)
        times.ns[i] -= before.ns[i];
    return times;
}

void state_clock_close(StateClock *clock)
{
    vec_free(&clock->marks);
}
