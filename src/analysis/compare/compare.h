/* What changed between two runs, zone by zone, and whether it is more than noise and enough to
 * matter. The rules are in docs/zones.md. No locking. */
#ifndef ANALYSIS_COMPARE_COMPARE_H
#define ANALYSIS_COMPARE_COMPARE_H

#include "analysis/compare/call_times.h"

/* A change matters from this share of the busiest thread's time in zones. */
#define LEAST_IMPACT 0.01

typedef enum {
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_ADDED, /* and no regression; else it is VERDICT_SLOWER */
    VERDICT_REMOVED,
    VERDICT_UNCERTAIN,  /* large, but it may be noise */
    VERDICT_NEGLIGIBLE, /* above the threshold, but too little time to matter */
    VERDICT_UNCHANGED,
    VERDICT_COUNT
} Verdict;

typedef enum { MEASURE_MEAN, MEASURE_MEDIAN, MEASURE_CALLS } Measure;

/* Fractions are of the base's value, and not finite where they cannot be told. */
typedef struct {
    Measure measure;
    double change, low, high;
    double impact_ns; /* the time that it adds to the new run */
} Change;

typedef struct {
    const char *name, *function; /* borrowed from a trace */
    const CallTimes *base, *later;
    Verdict verdict;
    Change change; /* what the verdict rests on */
} ZoneChange;

typedef struct {
    VEC(ZoneChange) zones; /* by verdict, then greatest impact first */
    size_t verdicts[VERDICT_COUNT];
    size_t matched;
    int64_t base_self_ns, new_self_ns;
    double reference_ns; /* that impacts are shares of */
    double work_ratio;   /* how much more work the new run did */
    bool work_is_frames; /* else it is the typical ratio of calls */
} Comparison;

/* Both scopes have the same budget. `threshold` is a fraction: 0.1 for 10%. */
bool compare_scopes(const Scope *base, const Scope *later, double threshold, Comparison *result);

const char *verdict_name(Verdict verdict);
const char *measure_name(Measure measure);

#endif
