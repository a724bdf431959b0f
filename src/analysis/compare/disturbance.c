#include "analysis/compare/disturbance.h"

#include <math.h>

#define SATURATED_LOAD 0.9
#define DISTURBED_STRETCH 0.1
enum { FEWEST_STALLS = 3 };
/* A scheduler's usual time slice, for when no stall was seen. */
#define USUAL_STALL_NS 4e6
/* On a saturated machine that shows no stall, a thread is taken to get at least this share. */
#define LEAST_CPU_SHARE 0.25
/* While preemption hits a smaller share of the calls, it leaves the percentile where it is. */
#define SAFE_FOR_MEDIAN 0.25
#define SAFE_FOR_P10 0.6
#define SAFE_FOR_ONE_CALL 0.05
/* Samples come in runs, and so their count varies more than that of independent events. */
#define SAMPLE_DISPERSION 2.0

const char *measure_name(Measure measure)
{
    static const char *const names[] = {"mean",    "median",      "p10",  "longest", "calls",
                                        "samples", "allocations", "peak", "growth"};
    return names[measure];
}

const char *subject_name(Subject subject)
{
    static const char *const names[] = {"zones", "gpu_zones", "functions", "frames", "memory"};
    return names[subject];
}

static bool run_is_saturated(const RunSummary *run)
{
    return run->machine_load >= SATURATED_LOAD;
}

/* The longest is left out, since it may be a hitch of the program's own. */
static double usual_stall(const RunSummary *run)
{
    if (run->stalls > 1)
        return (run->stall_ns - run->longest_stall_ns) / (run->stalls - 1);
    return run->stalls > 0 ? fmin(run->stall_ns, USUAL_STALL_NS) : USUAL_STALL_NS;
}

/* The time lost to preemption for each unit of work, at best guess. NaN if no zone shows it. */
static double run_stretch(const RunSummary *run)
{
    return run->witness_ns > 0 ? run->stalls * usual_stall(run) / run->witness_ns : NAN;
}

double run_lost_share(const RunSummary *run)
{
    double stretch = run_stretch(run);
    return isnan(run->runnable_share) ? stretch / (1 + stretch) : run->runnable_share;
}

/* The most preemptions for each nanosecond of work that the witnesses leave plausible. */
static double greatest_rate(const RunSummary *run)
{
    double rate = 0;
    if (run->witness_ns > 0)
        rate = (run->stalls + 2 * sqrt(run->stalls)) / run->witness_ns;
    if (run_is_saturated(run))
        rate += fmin(2 / run->witness_ns, (1 / LEAST_CPU_SHARE - 1) / usual_stall(run));
    return rate;
}

bool run_is_disturbed(const RunSummary *run)
{
    if (!isnan(run->runnable_share))
        return run->runnable_share >= DISTURBED_STRETCH / (1 + DISTURBED_STRETCH);
    if (run_is_saturated(run))
        return greatest_rate(run) * usual_stall(run) >= DISTURBED_STRETCH;
    return run->stalls >= FEWEST_STALLS && run_stretch(run) >= DISTURBED_STRETCH;
}

/* A frame that waits for the display takes no less time for having waited for a CPU, so frames stay
 * on the wall clock. */
bool subject_is_exposed(Subject subject, RunClock clock)
{
    return subject == SUBJECT_FRAMES || (subject == SUBJECT_ZONES && clock == WALL_CLOCK);
}

static const CallTimes *times_of(const RunItem *item, RunClock clock)
{
    return &item->times[item_clock(item, clock)];
}

static Reading time_of_call(const CallTimes *times, double count, Measure measure)
{
    if (measure == MEASURE_MEAN)
        return (Reading){times->total / count, times->mean_reach, times->mean_reach};
    if (measure == MEASURE_MEDIAN)
        return (Reading){times->median, times->median - times->median_low,
                         times->median_high - times->median};
    if (measure == MEASURE_P10)
        return (Reading){times->p10, times->p10 - times->p10_low, times->p10_high - times->p10};
    return (Reading){times->longest, NAN, NAN};
}

static double estimate_excess(const RunSummary *run, const RunItem *item, Measure measure,
                              double value)
{
    double rate = greatest_rate(run), hit = rate * value;
    bool is_one_call = measure == MEASURE_LONGEST || item->count < FEWEST_CALLS;
    double safe = measure == MEASURE_MEAN      ? 0
                  : measure == MEASURE_LONGEST ? 0
                  : is_one_call                ? SAFE_FOR_ONE_CALL
                  : measure == MEASURE_P10     ? SAFE_FOR_P10
                                               : SAFE_FOR_MEDIAN;
    if (hit <= safe)
        return 0;
    double rest = is_one_call && run_is_disturbed(run) ? value - run->longest_stall_ns : value;
    return value - fmax(0, rest) / (1 + rate * usual_stall(run));
}

static double excess_of(const RunSummary *run, const RunItem *item, RunClock clock, Measure measure,
                        double value)
{
    if (item->subject == SUBJECT_FRAMES && clock == CPU_CLOCK)
        return fmax(0, value - time_of_call(&item->times[CPU_CLOCK], item->count, measure).value);
    if (subject_is_exposed(item->subject, clock))
        return estimate_excess(run, item, measure, value);
    if (item->subject != SUBJECT_ZONES)
        return 0;
    return fmin(value, item->held_up_ns / (measure == MEASURE_LONGEST ? 1 : item->count));
}

static Reading counted(double count, double weight, double dispersion)
{
    double reach = NORMAL_99 * sqrt(dispersion * count) * weight;
    return (Reading){count * weight, reach, reach};
}

Reading item_reading(const RunSummary *run, const RunItem *item, RunClock clock, Measure measure)
{
    const CallTimes *times = times_of(item, clock);
    if (measure == MEASURE_CALLS || measure == MEASURE_ALLOCATIONS)
        return counted(item->count, 1, 1);
    if (measure == MEASURE_SAMPLES)
        return counted(item->count, times->total / item->count, SAMPLE_DISPERSION);
    if (measure == MEASURE_PEAK || measure == MEASURE_GROWTH) {
        /* What is in flight between threads depends on their timing, which one run cannot show. */
        double reach = item->threads > 1 && measure == MEASURE_PEAK ? NAN : 0;
        return (Reading){measure == MEASURE_PEAK ? item->peak_bytes : item->unfreed_bytes, reach,
                         reach};
    }
    Reading reading = time_of_call(times, item->count, measure);
    reading.excess = excess_of(run, item, clock, measure, reading.value);
    return reading;
}

Measure item_steadiest_measure(const RunItem *item, RunClock clock)
{
    if (item->subject == SUBJECT_FUNCTIONS || item->subject == SUBJECT_MEMORY)
        return item->subject == SUBJECT_MEMORY ? MEASURE_PEAK : MEASURE_SAMPLES;
    return subject_is_exposed(item->subject, clock) ? MEASURE_P10 : MEASURE_MEDIAN;
}

double item_quiet_mean(const RunSummary *run, const RunItem *item, RunClock clock)
{
    const CallTimes *times = times_of(item, clock);
    double mean = times->total / item->count, stretch = run_stretch(run);
    if (!subject_is_exposed(item->subject, clock) || !(stretch > 0))
        return mean;
    double least = times->p10 - estimate_excess(run, item, MEASURE_P10, times->p10);
    return fmin(mean, fmax(mean / (1 + stretch), least));
}
