/* Decides which part of a live stream is kept: its triggers, timers and window.
 *
 * Names come after the events that use them, and a busy thread's events after the others' later
 * ones, so a trigger is noticed late. Events are therefore stored while a capture waits and for a
 * while after its stop, and the trace is cut to the exact moments afterwards. A Window has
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
} Window;

Window window_new(const KeepRules *rules, Decoder *decoder, int64_t now);

/* Whether window_look has anything to do. */
bool window_is_active(const Window *window);
/* Looks for triggers, in a snapshot charged to `budget`, and drops what is no longer wanted. What
 * a trigger may yet choose is spared for a second or two, or until the next look if memory
 * `is_tight`. */
void window_look(Window *window, int64_t now, bool is_tight, Budget *budget);
void window_start(Window *window, int64_t now);

/* The events to show now, leaving out the window or not. */
TimeRange window_chosen(const Window *window);
TimeRange window_kept(const Window *window);

/* At the end: tells of a trigger that never came, if there is one. */
void window_explain_miss(const Window *window, Error *note);

#endif
