/* The self time per call of each kind of zone in a scope, with how sure its mean and median are.
 * The methods are in docs/zones.md. No locking. */
#ifndef ANALYSIS_COMPARE_CALL_TIMES_H
#define ANALYSIS_COMPARE_CALL_TIMES_H

#include "analysis/zones/labels.h"

/* With fewer calls, even the least and greatest do not bound the median with 95% confidence. */
enum { FEWEST_CALLS_FOR_MEDIAN = 6 };

typedef struct {
    int64_t count, self_ns; /* of finished zones; the rest holds when count > 0 */
    double mean, median;
    double mean_variance, degrees_of_freedom; /* both 0 for a single call */
    double median_low, median_high;
} CallTimes;

typedef struct {
    CallTimes *kinds;
    int64_t busiest_thread_ns; /* the most self time on any one track */
} CallTimesByKind;

/* A zone's kind is its label, which is below `kind_count`. */
bool call_times_measure(const Scope *scope, TableKind tracks, const Labeller *labeller,
                        size_t kind_count, CallTimesByKind *times);

#endif
