#include "analysis/plots.h"

#include <math.h>

typedef struct {
    bool used;
    Point min, max;
} Extremes;

typedef void PointsVisit(void *context, const Point *points, size_t count);

typedef struct {
    int64_t ts, size;
} PendingFree;

/* Replays a pool's allocations and frees in order of time. */
typedef struct {
    const Scope *scope;
    PointsVisit *visit;
    void *context;
    VEC(PendingFree) frees; /* a heap, with the earliest first */
    int64_t in_use;
    Point points[CHUNK_ROWS];
    size_t count;
} Replay;

static void change_use(Replay *replay, int64_t ts, int64_t change)
{
    replay->in_use += change;
    if (ts < replay->scope->filter.range.from)
        return;
    replay->points[replay->count++] = (Point){ts, (double)replay->in_use};
    if (replay->count == CHUNK_ROWS) {
        replay->visit(replay->context, replay->points, replay->count);
        replay->count = 0;
    }
}

/* Fills the hole at `at` by moving it up the heap until `later` fits. */
static void place_free(PendingFree *heap, size_t at, PendingFree later)
{
    for (; at > 0 && heap[(at - 1) / 2].ts > later.ts; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = later;
}

static void free_before(Replay *replay, int64_t ts)
{
    PendingFree *heap = replay->frees.items;
    while (replay->frees.count && heap[0].ts < ts) {
        change_use(replay, heap[0].ts, -heap[0].size);
        size_t count = --replay->frees.count, at = 0;
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            child += child + 1 < count && heap[child + 1].ts < heap[child].ts;
            heap[at] = heap[child];
        }
        if (at < count)
            place_free(heap, at, heap[count]);
    }
}

/* What was allocated before the scope's range is in use within it, so the replay starts earlier. */
static bool pool_usage_visit(const Scope *scope, size_t pool, PointsVisit *visit, void *context)
{
    const Table *table = trace_table(scope->trace, scope->trace->pools.items[pool].allocations);
    Replay replay = {scope, visit, context};
    uint64_t *order;
    if (!table_order(table, scope->budget, &order))
        return scope_out_of_memory(scope);
    int64_t ts[CHUNK_ROWS], lifetimes[CHUNK_ROWS], sizes[CHUNK_ROWS], end = scope->filter.range.to;
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        if (!vec_reserve(scope->budget, &replay.frees, span.count))
            return scope_out_of_memory(scope);
        table_read_ordered(table, order, span, ALLOC_TS, ts);
        table_read_ordered(table, order, span, ALLOC_LIFETIME, lifetimes);
        table_read_ordered(table, order, span, ALLOC_SIZE, sizes);
        for (size_t i = 0; i < span.count && ts[i] < end; i++) {
            free_before(&replay, ts[i] + 1);
            change_use(&replay, ts[i], sizes[i]);
            if (lifetimes[i] != ABSENT)
                place_free(replay.frees.items, replay.frees.count++,
                           (PendingFree){ts[i] + lifetimes[i], sizes[i]});
        }
    }
    free_before(&replay, end);
    visit(context, replay.points, replay.count);
    mem_free(order);
    vec_free(&replay.frees);
    return true;
}

static void widen(Extremes *extremes, Point point)
{
    if (!extremes->used || point.value < extremes->min.value)
        extremes->min = point;
    if (!extremes->used || point.value > extremes->max.value)
        extremes->max = point;
    extremes->used = true;
}

uint32_t plot_process(const Trace *trace, size_t plot)
{
    return plot < trace->plots.count ? trace->plots.items[plot].process
                                     : trace->pools.items[plot - trace->plots.count].process;
}

static bool visit_points(const Scope *scope, size_t plot, PointsVisit *visit, void *context)
{
    const Trace *trace = scope->trace;
    if (plot >= trace->plots.count)
        return pool_usage_visit(scope, plot - trace->plots.count, visit, context);
    const Table *table = trace_table(trace, trace->plots.items[plot].points);
    int64_t ts[CHUNK_ROWS], bits[CHUNK_ROWS];
    Point points[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(table, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(table, span, POINT_TS, ts);
        table_read(table, span, POINT_VALUE, bits);
        for (size_t i = 0; i < span.count; i++)
            points[i] = (Point){ts[i], bits_to_double(bits[i])};
        visit(context, points, span.count);
    }
    return true;
}

typedef struct {
    PlotStats stats;
    Extremes extremes;
    long double sum;
} Measure;

static void measure_points(void *context, const Point *points, size_t count)
{
    Measure *measure = context;
    PlotStats *stats = &measure->stats;
    long double sum = measure->sum;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(points[i].value)) {
            stats->not_finite++;
            continue;
        }
        stats->count++;
        sum += points[i].value;
        widen(&measure->extremes, points[i]);
        if (points[i].ts < stats->first.ts)
            stats->first = points[i];
        if (points[i].ts >= stats->last.ts)
            stats->last = points[i];
    }
    measure->sum = sum;
}

bool plot_measure(const Scope *scope, size_t plot, PlotStats *stats)
{
    Measure measure = {.stats = {.first.ts = INT64_MAX, .last.ts = INT64_MIN}};
    if (!visit_points(scope, plot, measure_points, &measure))
        return false;
    *stats = measure.stats;
    stats->min = measure.extremes.min;
    stats->max = measure.extremes.max;
    stats->mean = stats->count ? (double)(measure.sum / stats->count) : 0;
    return true;
}

static int earliest_first(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return ORDER_OF(a->ts, b->ts);
}

typedef struct {
    Extremes *steps;
    int64_t from;
    uint64_t width; /* 0 when all the points fit, and each has a step of its own */
    size_t seen;
} Thinner;

static void thin_points(void *context, const Point *points, size_t count)
{
    Thinner *thinner = context;
    for (size_t i = 0; i < count; i++) {
        uint64_t elapsed = (uint64_t)(points[i].ts - thinner->from);
        if (isfinite(points[i].value))
            widen(&thinner->steps[thinner->width ? elapsed / thinner->width : thinner->seen++],
                  points[i]);
    }
}

bool plot_thin(const Scope *scope, size_t plot, const PlotStats *stats, size_t limit,
               Points *thinned)
{
    *thinned = (Points){0};
    if (stats->count == 0)
        return true;
    bool all_fit = (size_t)stats->count <= limit;
    size_t step_count = all_fit ? (size_t)stats->count : limit / 2;
    Extremes *steps = mem_zeroed(scope->budget, step_count, sizeof *steps);
    if (!steps || !vec_reserve(scope->budget, thinned, 2 * step_count))
        return scope_out_of_memory(scope);
    Thinner thinner = {steps, stats->first.ts,
                       all_fit ? 0 : (uint64_t)(stats->last.ts - stats->first.ts) / step_count + 1};
    if (!visit_points(scope, plot, thin_points, &thinner))
        return false;
    for (size_t i = 0; i < step_count; i++) {
        if (steps[i].used)
            thinned->items[thinned->count++] = steps[i].min;
        if (steps[i].max.value > steps[i].min.value)
            thinned->items[thinned->count++] = steps[i].max;
    }
    vec_sort(thinned, earliest_first);
    mem_free(steps);
    return true;
}
