/* Gathers the events of save_on into bursts, each of which becomes one file.
 *
 * A burst is due once no event has followed it for a quarter of the lead, or once it is as long as
 * the lead. Two are due no closer together than the lead, so frequent events give one file for each
 * window. No I/O and no locking. Every `now` comes from clock_now. */
#ifndef CAPTURE_BURST_H
#define CAPTURE_BURST_H

#include "capture/trigger.h"

typedef struct {
    Hits hits;
    TimeRange range; /* what to save */
} Burst;

typedef struct {
    Trigger trigger;
    int64_t lead_ns, tail_ns; /* how much is saved before a burst, and after it */
    Burst pending;
    bool is_due;
    int64_t search_from, taken_until;    /* in the program's time */
    int64_t look_at, quiet_at, ready_at; /* by clock_now */
} BurstFinder;

/* `lead_ns` may be 0, for a default. */
BurstFinder burst_finder_new(const Trigger *trigger, int64_t lead_ns);

/* Looks for events that begin in `chosen`. All events before `settled` have arrived. */
void burst_look(BurstFinder *finder, const Trace *trace, TimeRange chosen, int64_t settled,
                int64_t now);
/* The same for a capture that is ending or short of memory: what it finds is due at once. */
void burst_flush(BurstFinder *finder, const Trace *trace, TimeRange chosen, bool was_cut_short);
/* Hands over the burst that is due. Until then, later events join it. */
Burst burst_take(BurstFinder *finder, int64_t now);

/* The earliest time that a burst needs. Unless memory `is_tight`, that covers bursts to come. */
int64_t burst_needed_from(const BurstFinder *finder, bool is_tight);

#endif
