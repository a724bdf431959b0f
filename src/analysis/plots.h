/* Plots: a summary of the points in a range, and the points thinned without losing extremes.
 * A memory pool is a plot too, of the bytes in use after each allocation and each free.
 * Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_PLOTS_H
#define ANALYSIS_PLOTS_H

#include "analysis/scope.h"

typedef struct {
    int64_t ts;
    double value;
} Point;

typedef VEC(Point) Points;

typedef struct {
    int64_t count;
    int64_t not_finite; /* NaN and infinite points, which count for nothing else */
    double mean;        /* this and the rest only when count > 0 */
    Point first, last, min, max;
} PlotStats;

/* Plots are numbered as in Trace.plots, and the pools follow. */
static inline size_t plot_count(const Trace *trace)
{
    return trace->plots.count + trace->pools.count;
}

uint32_t plot_process(const Trace *trace, size_t plot);

bool plot_measure(const Scope *scope, size_t plot, PlotStats *stats);

/* Measures the plot, and gives at most `limit` (2 or more) of its points, in order of time. If it
 * has more, time is cut into equal steps, and each keeps its lowest and its highest point. */
bool plot_thin(const Scope *scope, size_t plot, PlotStats *stats, size_t limit, Points *thinned);

#endif
