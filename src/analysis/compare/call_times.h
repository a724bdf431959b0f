/* Collects the times of calls by kind, and works out each kind's CallTimes. A meter that is zeroed
 * but for its budget is empty. It takes kinds as they come. No locking. */
#ifndef ANALYSIS_COMPARE_CALL_TIMES_H
#define ANALYSIS_COMPARE_CALL_TIMES_H

#include "analysis/compare/summary.h"
#include "store/stats.h"

enum { MOST_BATCHES = 32 };

/* Sums of consecutive calls. Whenever all are full, neighbours merge into batches of twice the
 * size. */
typedef struct {
    unsigned size_bits;
    int64_t sums[MOST_BATCHES];
} Batches;

typedef struct {
    Budget *budget;
    ZoneStats stats; /* by kind */
    VEC(Batches) batches;
} CallMeter;

/* Give the calls of a kind in order of time. Returns false when out of memory. */
bool call_meter_add(CallMeter *meter, size_t kind, int64_t ns);

static inline int64_t call_meter_count(const CallMeter *meter, size_t kind)
{
    return kind < meter->stats.sites.count ? meter->stats.sites.items[kind].count : 0;
}

/* All are NaN for a kind that has no call. */
CallTimes call_meter_times(const CallMeter *meter, size_t kind);
void call_meter_free(CallMeter *meter);

/* An item with no names, whose figures are all unknown. */
RunItem run_item_unknown(Subject subject);

#endif
