#include "analysis/plots.h"

#include <math.h>

typedef struct {
    bool used;
    Point min, max;
} Extremes;

static void widen(Extremes *extremes, Point point)
{
    if (!extremes->used || point.value < extremes->min.value)
        extremes->min = point;
    if (!extremes->used || point.value > extremes->max.value)
        extremes->max = point;
    extremes->used = true;
}

/* Reads the finite points of a span, and returns how many there are. */
static size_t read_points(const Table *table, Span span, Point points[CHUNK_ROWS])
{
    int64_t ts[CHUNK_ROWS], bits[CHUNK_ROWS];
    table_read(table, span, POINT_TS, ts);
    table_read(table, span, POINT_VALUE, bits);
    size_t count = 0;
    for (size_t i = 0; i < span.count; i++)
        if (isfinite(bits_to_double(bits[i])))
            points[count++] = (Point){ts[i], bits_to_double(bits[i])};
    return count;
}

bool plot_measure(const Scope *scope, size_t plot, PlotStats *stats)
{
    const Table *points = trace_table(scope->trace, scope->trace->plots.items[plot].points);
    *stats = (PlotStats){.first.ts = INT64_MAX, .last.ts = INT64_MIN};
    Extremes extremes = {0};
    long double sum = 0;
    Point read[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(points, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        size_t count = read_points(points, span, read);
        stats->count += (int64_t)count;
        stats->not_finite += (int64_t)(span.count - count);
        for (size_t i = 0; i < count; i++) {
            sum += read[i].value;
            widen(&extremes, read[i]);
            if (read[i].ts < stats->first.ts)
                stats->first = read[i];
            if (read[i].ts >= stats->last.ts)
                stats->last = read[i];
        }
    }
    stats->min = extremes.min;
    stats->max = extremes.max;
    stats->mean = stats->count ? (double)(sum / stats->count) : 0;
    return true;
}

static int earliest_first(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return ORDER_OF(a->ts, b->ts);
}

bool plot_thin(const Scope *scope, size_t plot, const PlotStats *stats, size_t limit,
               Points *thinned)
{
    const Table *points = trace_table(scope->trace, scope->trace->plots.items[plot].points);
    *thinned = (Points){0};
    if (stats->count == 0)
        return true;
    /* When all the points fit, each has a step of its own. */
    bool all_fit = (size_t)stats->count <= limit;
    size_t step_count = all_fit ? (size_t)stats->count : limit / 2, seen = 0;
    uint64_t width = (uint64_t)(stats->last.ts - stats->first.ts) / step_count + 1;
    Extremes *steps = mem_zeroed(scope->budget, step_count, sizeof *steps);
    if (!steps || !vec_reserve(scope->budget, thinned, 2 * step_count))
        return scope_out_of_memory(scope);

    Point read[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(points, (TimeRange){stats->first.ts, stats->last.ts + 1});
         scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        size_t count = read_points(points, span, read);
        for (size_t i = 0; i < count; i++)
            widen(&steps[all_fit ? seen++ : (uint64_t)(read[i].ts - stats->first.ts) / width],
                  read[i]);
    }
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
