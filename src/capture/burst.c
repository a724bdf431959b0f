#include "capture/burst.h"

#include <sys/param.h>

#define DEFAULT_LEAD (10 * NS_PER_S)
#define LONGEST_TAIL (2 * NS_PER_S)
#define LOOK_INTERVAL (100 * NS_PER_MS)
/* How long a thread's events may still arrive after they seemed to be all there. */
#define LATENESS NS_PER_S

BurstFinder burst_finder_new(const Trigger *trigger, int64_t lead_ns)
{
    lead_ns = lead_ns > 0 ? MIN(lead_ns, TIME_LIMIT) : DEFAULT_LEAD;
    return (BurstFinder){
        .trigger = *trigger,
        .lead_ns = lead_ns,
        .tail_ns = MIN(lead_ns / 4, LONGEST_TAIL),
        .pending.hits = NO_HITS,
        .search_from = -TIME_LIMIT,
        .taken_until = INT64_MIN,
    };
}

static void find_pending(BurstFinder *finder, const Trace *trace, TimeRange chosen,
                         bool was_cut_short)
{
    HitSearch search = {
        {MAX(finder->search_from, chosen.from), chosen.to}, finder->taken_until, was_cut_short};
    Hits hits = finder->pending.hits = trigger_find_all(trace, &finder->trigger, search);
    if (hits.count)
        finder->pending.range = (TimeRange){MAX(hits.first.ts - finder->lead_ns, chosen.from),
                                            MIN(hits.last_judged + finder->tail_ns + 1, chosen.to)};
}

void burst_look(BurstFinder *finder, const Trace *trace, TimeRange chosen, int64_t settled,
                int64_t now)
{
    const Hits *hits = &finder->pending.hits;
    uint64_t earlier_count = hits->count;
    find_pending(finder, trace, chosen, false);
    if (settled != INT64_MIN) {
        int64_t from = MIN(settled - MIN(LATENESS, finder->lead_ns), hits->undecided_ts);
        finder->search_from =
            MAX(finder->search_from, MIN(from, hits->count ? hits->first.ts : from));
    }
    finder->look_at = now + LOOK_INTERVAL;
    if (hits->count != earlier_count) {
        /* A program that falls silent never shows that the tail is over, so the clock does. */
        finder->quiet_at = now + finder->tail_ns + LATENESS;
        finder->look_at = MAX(MAX(finder->look_at, now + finder->tail_ns), finder->ready_at);
    }
    finder->is_due = hits->count && now >= finder->ready_at &&
                     (settled >= finder->pending.range.to || now >= finder->quiet_at ||
                      hits->last_judged - hits->first_judged >= finder->lead_ns);
}

void burst_flush(BurstFinder *finder, const Trace *trace, TimeRange chosen, bool was_cut_short)
{
    find_pending(finder, trace, chosen, was_cut_short);
    finder->is_due = finder->pending.hits.count > 0;
}

Burst burst_take(BurstFinder *finder, int64_t now)
{
    Burst burst = finder->pending;
    finder->taken_until = burst.hits.last_judged;
    finder->pending.hits = NO_HITS;
    finder->is_due = false;
    finder->ready_at = now + finder->lead_ns;
    finder->look_at = now;
    return burst;
}

int64_t burst_needed_from(const BurstFinder *finder, bool is_tight)
{
    if (!is_tight)
        return finder->search_from - finder->lead_ns;
    return finder->pending.hits.count ? finder->pending.range.from : INT64_MAX;
}
