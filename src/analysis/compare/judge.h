/* The rules that give one item its verdict, as docs/compare.md states them. Private to compare.c,
 * which fills in the Judge. No locking. */
#ifndef ANALYSIS_COMPARE_JUDGE_H
#define ANALYSIS_COMPARE_JUDGE_H

#include "analysis/compare/compare.h"

typedef struct {
    const Matching *matching;
    RunClock clock;
    double threshold;
    Reading *readings[SIDE_COUNT]; /* room for one of each run */
    bool is_disturbed[SIDE_COUNT]; /* most of its runs are */
    double reference_ns[SUBJECT_COUNT];
    double growth_ns[SUBJECT_COUNT]; /* of all its time, beyond what the amount of work explains */
    double raw_growth_ns[SUBJECT_COUNT]; /* the same, with what was lost to preemption */
    double load[SIDE_COUNT];             /* the mean machine_load; NaN if it is unknown */
    double other_threads_ns; /* the new side's time in zones, less its busiest thread's */
    double all_peak_bytes, all_allocations;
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

/* The mean over a side's runs of a figure of the item; a run that lacks the item counts as 0. */
#define MEAN_OF(one, side, field) case_mean_field(one, side, offsetof(RunItem, field))
double case_mean_field(const Case *one, Side side, size_t offset);

static inline double quiet_total(const SideTotals *totals)
{
    return totals->count > 0 ? totals->count * totals->quiet_mean_ns : 0;
}

#endif
