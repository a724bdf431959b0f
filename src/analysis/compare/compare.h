/* What changed between two sets of runs, item by item, and whether it is more than noise and enough
 * to matter. It reads only summaries. The rules are in docs/compare.md. No locking. */
#ifndef ANALYSIS_COMPARE_COMPARE_H
#define ANALYSIS_COMPARE_COMPARE_H

#include "analysis/compare/matching.h"

/* A change matters from this impact_share. */
#define LEAST_IMPACT 0.01

/* For memory, slower means larger and faster means smaller. */
typedef enum {
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_ADDED, /* and no regression; else it is VERDICT_SLOWER */
    VERDICT_REMOVED,
    VERDICT_UNCERTAIN,
    VERDICT_NEGLIGIBLE, /* above the threshold, but too little to matter */
    VERDICT_UNCHANGED,
    VERDICT_COUNT
} Verdict;

typedef enum {
    WHY_UNTOLD,
    /* Which time changed, for a zone that is slower or faster on the CPU clock. */
    WHY_CPU,
    WHY_BLOCKED,
    /* What makes a verdict uncertain. */
    WHY_MACHINE,
    WHY_CORE_SPEED,
    WHY_NOISE,
    WHY_ONE_RUN, /* there are too few calls or runs to know the noise */
    WHY_MOVED
} Why;

typedef struct {
    Verdict verdict;
    Why why;
    Measure measure;
    Difference difference;
    double impact; /* what it adds to the new run: nanoseconds, bytes or allocations */
} Change;

/* The mean of a side's runs. Times are on the comparison's clock. */
typedef struct {
    double count, total_ns;
    double quiet_mean_ns; /* of a call, had the runs not been disturbed; NaN without calls */
} SideTotals;

/* A memory pool has one for each of its three measures. */
typedef struct {
    const RunItem *item; /* for its subject and names */
    SideTotals sides[SIDE_COUNT];
    Change change;
    double impact_share; /* of the busiest thread's or queue's time, or of all memory */
    size_t order;
} ItemChange;

typedef VEC(ItemChange) ItemChanges;

typedef struct {
    bool is_on[SIDE_COUNT]; /* it is judged only if both sides have it */
    size_t matched;
    size_t verdicts[VERDICT_COUNT];
    double total_ns[SIDE_COUNT];
} SubjectTotals;

typedef struct {
    Matching matching;
    RunClock clock;
    ItemChanges changes; /* by verdict, then greatest share first */
    SubjectTotals subjects[SUBJECT_COUNT];
} Comparison;

typedef struct {
    RunSummaries base, later; /* at least one run each */
    RunClock clock;           /* CPU_CLOCK only if every run has switches */
    double threshold;         /* a fraction: 0.1 for 10% */
} CompareQuestion;

/* The result lives in the budget and borrows the summaries. Returns false when out of memory. */
bool compare_runs(Budget *budget, const CompareQuestion *question, Comparison *result);

bool runs_all_have_switches(const RunSummaries *runs);
size_t runs_count_disturbed(const RunSummaries *runs);

#endif
