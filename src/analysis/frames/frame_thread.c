#include "analysis/frames/frame_thread.h"

#include "analysis/code/stacks.h"
#include "analysis/frames/frames.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_MARKS = 32, FEWEST_FRAMES = 4 };

/* Scores are in bits: how many halvings closer to a mark than to another moment a zone's edge is.
 */
#define CLEAR_SCORE 2.0
#define SCORE_OF_RUNNING 8.0
#define SCORE_OF_FIRST_THREAD 0.5

typedef struct {
    int64_t ts[MOST_MARKS], elsewhere[MOST_MARKS];
    size_t count;
} Marks;

static Marks choose_marks(const Trace *trace, const FrameSet *set)
{
    const Table *frames = trace_table(trace, set->frames);
    uint64_t first = frames->first;
    while (first < frames->end && frame_is_startup(trace, set, first))
        first++;
    uint64_t rows = frames->end - first;
    Marks marks = {.count = MIN(rows, MOST_MARKS)};
    for (size_t i = 0; i < marks.count; i++) {
        uint64_t row = first + i * rows / marks.count;
        uint64_t neighbour = row + 1 < frames->end ? row + 1 : row - (row > frames->first);
        int64_t gap = table_get(frames, neighbour, FRAME_TS) - table_get(frames, row, FRAME_TS);
        marks.ts[i] = table_get(frames, row, FRAME_TS);
        marks.elsewhere[i] = marks.ts[i] + gap / 16 * (int64_t)(1 + i * 7 % 15);
    }
    return marks;
}

/* The logarithm of the distance to the nearest beginning or end of a zone. */
static double distance_to_edge(const Table *zones, int64_t ts)
{
    enum { MOST_ANCESTORS = 64, TIMER_NOISE_NS = 50 };
    uint64_t row = table_seek(zones, ts);
    int64_t nearest = row < zones->end ? table_get(zones, row, ZONE_TS) - ts : TIME_LIMIT;
    row = row > zones->first ? row - 1 : NO_ROW;
    for (int i = 0; i < MOST_ANCESTORS && row != NO_ROW; i++, row = zone_parent(zones, row)) {
        int64_t start = table_get(zones, row, ZONE_TS), dur = table_get(zones, row, ZONE_DUR);
        nearest = MIN(nearest, llabs(ts - start));
        if (dur != ABSENT)
            nearest = MIN(nearest, llabs(start + dur - ts));
    }
    return log2((double)(nearest + TIMER_NOISE_NS));
}

static double score_thread(const Schedule *schedule, size_t thread, const Marks *marks)
{
    const Table *zones = trace_thread_table(schedule->trace, thread, TABLE_ZONES);
    StateWalk walk;
    state_walk_begin(&walk, schedule, thread);
    double sum = 0;
    for (size_t i = 0; i < marks->count; i++) {
        RunState state = state_at(&walk, marks->ts[i])->state;
        sum += state == UNTRACED ? 0 : state == ON_CPU ? SCORE_OF_RUNNING : -SCORE_OF_RUNNING;
        sum += distance_to_edge(zones, marks->elsewhere[i]) - distance_to_edge(zones, marks->ts[i]);
    }
    return marks->count ? sum / (double)marks->count : 0;
}

static bool is_first_thread(const Trace *trace, const Thread *thread)
{
    const char *name = trace_string(trace, thread->name);
    return thread->tid == trace->processes.items[thread->process].pid ||
           (name && strcmp(name, "Main thread") == 0);
}

FrameThread frame_thread_find(const Schedule *schedule, size_t set)
{
    const Trace *trace = schedule->trace;
    const FrameSet *frame_set = &trace->frame_sets.items[set];
    Marks marks = choose_marks(trace, frame_set);
    FrameThread found = {ABSENT};
    double best = -INFINITY;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        if (thread->process != frame_set->process || thread_is_profiler(trace, i))
            continue;
        double score = score_thread(schedule, i, &marks) +
                       (is_first_thread(trace, thread) ? SCORE_OF_FIRST_THREAD : 0);
        if (score > best) {
            best = score;
            found = (FrameThread){(int64_t)i, score >= CLEAR_SCORE && marks.count >= FEWEST_FRAMES};
        }
    }
    return found;
}

bool thread_roles_find(const Scope *scope, const Schedule *schedule, ThreadRole **roles)
{
    const Trace *trace = scope->trace;
    *roles = mem_zeroed(scope->budget, trace->threads.count, sizeof **roles);
    bool *has_frames = mem_zeroed(scope->budget, trace->processes.count, sizeof *has_frames);
    if (!*roles || !has_frames)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        if (has_frames[set->process] || !set->continuous ||
            frames_count_whole(trace, set) < FEWEST_FRAMES)
            continue;
        FrameThread found = frame_thread_find(schedule, i);
        has_frames[set->process] = found.is_clear;
        if (found.is_clear)
            (*roles)[found.thread] = (ThreadRole){true, trace_table(trace, set->frames), i};
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        (*roles)[i].is_driver |= !has_frames[thread->process] && is_first_thread(trace, thread);
    }
    return true;
}
