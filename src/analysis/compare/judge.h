/* The rules that give one item its verdict, as docs/compare.md states them. Private to this
 * folder; compare.c fills in the Judge. No locking. */
#ifndef ANALYSIS_COMPARE_JUDGE_H
#define ANALYSIS_COMPARE_JUDGE_H

#include "analysis/compare/compare.h"

/* Where the noise is unknown, only a change by this factor and with this impact counts. */
#define GROSS_RATIO 2.0
#define GROSS_IMPACT 0.1
/* From this load on, threads get in each other's way. */
#define CROWDED_LOAD 0.7
/* Calls are steady if their median is within this ratio of their 10th percentile. */
#define STEADY_RATIO 1.05

/* How many items do plain work on both sides, and how many of those take longer on each. */
typedef struct {
    size_t known, slower[SIDE_COUNT];
    double greatest[SIDE_COUNT][2]; /* the two greatest factors by which they do */
} Paces;

typedef struct {
    const Matching *matching;
    RunClock clock;
    double threshold;
    Reading *readings[SIDE_COUNT];      /* room for one of each run */
    bool is_disturbed[SIDE_COUNT];      /* most of its runs are */
    double reference_ns[SUBJECT_COUNT]; /* the time of the new side's busiest thread or queue */
    double base_reference_ns[SUBJECT_COUNT]; /* the base's, for as much work */
    double growth_ns[SUBJECT_COUNT]; /* of all its time, beyond what the amount of work explains */
    double raw_growth_ns[SUBJECT_COUNT]; /* the same, with what was lost to preemption */
    double load[SIDE_COUNT];             /* the mean machine_load; NaN if it is unknown */
    double other_threads_ns; /* the new side's time in zones, less its busiest thread's */
    double all_peak_bytes, all_allocations;
    Paces paces[SUBJECT_COUNT];
    bool some_zone_is_uneven[SIDE_COUNT]; /* in how much slower its calls are there */
} Judge;

/* An item while it is judged. */
typedef struct {
    const Judge *judge;
    const Match *match;
    Subject subject;
    const SideTotals *base, *later;
    double reference; /* that its impact is a share of */
} Case;

/* The first three are for an item that both sides have. */
Change judge_calls(const Case *one); /* of a zone, a GPU zone or a frame set */
Change judge_samples(const Case *one);
Change judge_memory(const Case *one, Measure measure);
/* `matched` is how many items of its subject both sides have. */
Change judge_unmatched(const Case *one, size_t matched);

/* Once the rest of the Judge is filled in: what the zones and functions say of the cores' speed. */
void core_speed_measure(Judge *judge);
/* Whether a change in time may only be that the slower side's cores ran slower. */
bool core_speed_may_explain(const Case *one, const Change *change);

/* The mean over a side's runs of a figure of the item; a run that lacks the item counts as 0. */
#define MEAN_OF(one, side, field) case_mean_field(one, side, offsetof(RunItem, field))
double case_mean_field(const Case *one, Side side, size_t offset);

static inline double quiet_total(const SideTotals *totals)
{
    return totals->count > 0 ? totals->count * totals->quiet_mean_ns : 0;
}

#endif
