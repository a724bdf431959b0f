#include "analysis/plots.h"

#include "analysis/pool_usage.h"

#include <math.h>
#include <sys/param.h>

typedef struct {
    bool used;
    Point min, max;
} Extremes;

typedef void PointsVisit(void *context, const Point *points, size_t count);

typedef struct {
    PointsVisit *visit;
    void *context;
} Visitor;

static void visit_usages(void *context, const Usage *usages, size_t count)
{
    const Visitor *visitor = context;
    Point points[USAGES_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        points[i] = (Point){usages[i].ts, (double)usages[i].bytes};
    visitor->visit(visitor->context, points, count);
}

static const Table *allocations_of(const Trace *trace, size_t plot)
{
    return trace_table(trace, trace->pools.items[plot - trace->plots.count].allocations);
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
        return usage_replay(scope, allocations_of(trace, plot), USAGE_OF_POOL, visit_usages,
                            &(Visitor){visit, context});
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

static const Measure fresh_measure = {.stats = {.first.ts = INT64_MAX, .last.ts = INT64_MIN}};

static void measure_points(void *context, const Point *points, size_t count)
{
    Measure measure = *(Measure *)context; /* a copy can stay in registers */
    PlotStats *stats = &measure.stats;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(points[i].value)) {
            stats->not_finite++;
            continue;
        }
        stats->count++;
        measure.sum += points[i].value;
        widen(&measure.extremes, points[i]);
        if (points[i].ts < stats->first.ts)
            stats->first = points[i];
        if (points[i].ts >= stats->last.ts)
            stats->last = points[i];
    }
    *(Measure *)context = measure;
}

static PlotStats stats_of(const Measure *measure)
{
    PlotStats stats = measure->stats;
    stats.min = measure->extremes.min;
    stats.max = measure->extremes.max;
    stats.mean = stats.count ? (double)(measure->sum / stats.count) : 0;
    return stats;
}

bool plot_measure(const Scope *scope, size_t plot, PlotStats *stats)
{
    Measure measure = fresh_measure;
    if (!visit_points(scope, plot, measure_points, &measure))
        return false;
    *stats = stats_of(&measure);
    return true;
}

/* Sets only the count and the first and last time, which for a pool need no replay. */
static bool outline_pool(const Scope *scope, const Table *table, PlotStats *stats)
{
    TimeRange range = scope->filter.range;
    int64_t ts[CHUNK_ROWS], lifetimes[CHUNK_ROWS];
    int64_t count = 0, first = INT64_MAX, last = INT64_MIN;
    Span span;
    for (Scan scan = table_scan(table, (TimeRange){INT64_MIN, range.to});
         scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(table, span, ALLOC_TS, ts);
        table_read(table, span, ALLOC_LIFETIME, lifetimes);
        for (size_t i = 0; i < span.count; i++) {
            const int64_t times[] = {ts[i], lifetimes[i] == ABSENT ? range.to
                                                                   : ts[i] + MAX(lifetimes[i], 0)};
            for (size_t j = 0; j < COUNT_OF(times); j++) {
                if (times[j] < range.from || times[j] >= range.to)
                    continue;
                count++;
                first = MIN(first, times[j]);
                last = MAX(last, times[j]);
            }
        }
    }
    *stats = (PlotStats){count, .first.ts = first, .last.ts = last};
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
    Measure *measure; /* NULL if that has been done */
} Thinner;

static void thin_points(void *context, const Point *points, size_t count)
{
    Thinner *thinner = context;
    if (thinner->measure)
        measure_points(thinner->measure, points, count);
    uint64_t width = thinner->width;
    for (size_t i = 0, step = 0; i < count; i++) {
        if (!isfinite(points[i].value))
            continue;
        /* Most points lie in the step of the one before, which saves a division. */
        uint64_t elapsed = (uint64_t)(points[i].ts - thinner->from);
        if (elapsed - step * width >= width)
            step = width ? elapsed / width : thinner->seen++;
        widen(&thinner->steps[step], points[i]);
    }
}

bool plot_thin(const Scope *scope, size_t plot, PlotStats *stats, size_t limit, Points *thinned)
{
    *thinned = (Points){0};
    bool is_pool = plot >= scope->trace->plots.count;
    if (!(is_pool ? outline_pool(scope, allocations_of(scope->trace, plot), stats)
                  : plot_measure(scope, plot, stats)))
        return false;
    if (stats->count == 0)
        return true;
    bool all_fit = (size_t)stats->count <= limit;
    size_t step_count = all_fit ? (size_t)stats->count : limit / 2;
    Extremes *steps = mem_zeroed(scope->budget, step_count, sizeof *steps);
    if (!steps || !vec_reserve(scope->budget, thinned, 2 * step_count))
        return scope_out_of_memory(scope);
    Measure measure = fresh_measure;
    uint64_t width = all_fit ? 0 : (uint64_t)(stats->last.ts - stats->first.ts) / step_count + 1;
    Thinner thinner = {steps, stats->first.ts, width, 0, is_pool ? &measure : NULL};
    if (!visit_points(scope, plot, thin_points, &thinner))
        return false;
    if (is_pool)
        *stats = stats_of(&measure);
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
