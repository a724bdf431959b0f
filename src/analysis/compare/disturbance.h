/* How much a busy machine disturbed a run, and what that leaves of each of its figures. Pure
 * functions on a run's summary. docs/compare.md has the reasoning. */
#ifndef ANALYSIS_COMPARE_DISTURBANCE_H
#define ANALYSIS_COMPARE_DISTURBANCE_H

#include "analysis/compare/readings.h"
#include "analysis/compare/summary.h"

/* With fewer calls, even the least and greatest do not bound the median with 95% confidence. */
enum { FEWEST_CALLS = 6 };

typedef enum {
    MEASURE_MEAN,
    MEASURE_MEDIAN,
    MEASURE_P10,
    MEASURE_LONGEST,
    MEASURE_CALLS, /* from here on they are amounts in a run, and not times of a call */
    MEASURE_SAMPLES,
    MEASURE_ALLOCATIONS,
    MEASURE_PEAK,
    MEASURE_GROWTH
} Measure;

const char *measure_name(Measure measure);
const char *subject_name(Subject subject); /* as in SUBJECT_CHOICES */

/* The share of the time in zones that went on waiting for a CPU. Without context switches it is a
 * guess, and NaN if no zone shows it. */
double run_lost_share(const RunSummary *run);
/* Whether so much may have been lost that means and medians of wall time say little. */
bool run_is_disturbed(const RunSummary *run);

/* CPU_CLOCK needs a run that has switches. Subjects that it does not apply to ignore it. */
Reading item_reading(const RunSummary *run, const RunItem *item, RunClock clock, Measure measure);
/* The figure to follow over many runs: the 10th percentile where preemption could move the median,
 * else the median, and for a function its sampled time and for a pool its peak. */
Measure item_steadiest_measure(const RunItem *item, RunClock clock);
/* The best guess at the time of the mean call, had the run not been disturbed. */
double item_quiet_mean(const RunSummary *run, const RunItem *item, RunClock clock);

/* The clock on which the item is judged, when the comparison is on `clock`. */
static inline RunClock item_clock(const RunItem *item, RunClock clock)
{
    return item->subject == SUBJECT_ZONES ? clock : WALL_CLOCK;
}

/* Whether preemption is part of the subject's times on that clock. */
bool subject_is_exposed(Subject subject, RunClock clock);

#endif
