/* Decides which part of a live stream is kept: its triggers, timers and window.
 *
 * Names come after the events that use them, and a busy thread's events after the others' later
 * ones, so a trigger is noticed late. Events are therefore stored while a capture waits and for a
 * while after its stop, and the trace is cut to the exact moments afterwards. A Keeper has
 * the locking rules of its decoder. Times called `now` come from clock_now. */
#ifndef CAPTURE_WINDOW_H
#define CAPTURE_WINDOW_H

#include "capture/trigger.h"
#include "tracy/decode/decoder.h"

/* Zero means "none" throughout. */
typedef struct {
    Trigger start_on, stop_on;
    int64_t start_after_ns, duration_ns, keep_last_ns;
} KeepRules;

typedef struct {
    KeepRules rules;
    Decoder *decoder;
    TimeRange chosen; /* by the triggers; while it waits, what has not been ruled out */
    bool waiting;
    bool done; /* no later event is wanted */

    /* By clock_now; 0 once past, or not yet. */
    int64_t arm_at, started_at, stop_by, settle_at, forget_at;

    /* In the program's time. What is before `arrived` seems to have come, and what is before
     * `settled` has its names too. */
    int64_t arrived, settled, forgettable, stop_ts, expiry_ts;
    int64_t reached; /* when `arrived` was last worked out, as was `turns` */
    uint64_t turns, decoded;
} Keeper;

Keeper keeper_new(const KeepRules *rules, Decoder *decoder, int64_t now);

/* Whether keeper_look has anything to do. */
bool keeper_is_active(const Keeper *keeper);
/* Looks for triggers, in a snapshot charged to `budget`, and drops what is no longer wanted. What
 * a trigger may yet choose is spared for a second or two, or until the next look if memory
 * `is_tight`. */
void keeper_look(Keeper *keeper, int64_t now, bool is_tight, Budget *budget);
void keeper_start(Keeper *keeper, int64_t now);

/* The events to show now, leaving out the window or not. */
TimeRange keeper_chosen(const Keeper *keeper);
TimeRange keeper_kept(const Keeper *keeper);

/* At the end: tells of a trigger that never came, if there is one. */
void keeper_explain_miss(const Keeper *keeper, Error *note);

#endif
