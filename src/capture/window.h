/* Decides which part of a live stream is kept, by its triggers, timers and keep_last_s.
 *
 * A trigger is noticed late, for two reasons: a zone's name arrives after the zone, and a busy
 * thread's events can arrive after later events of other threads. So events are stored while a
 * capture waits for its start, and for a while after its stop, and the trace is cut to the exact
 * moments afterwards.
 *
 * Whatever lock guards the decoder guards its Window too. Every `now` comes from clock_now. */
#ifndef CAPTURE_WINDOW_H
#define CAPTURE_WINDOW_H

#include "capture/burst.h"
#include "tracy/decode/decoder.h"

/* A field that is zero sets no trigger or timer. */
typedef struct {
    Trigger start_on, stop_on;
    int64_t start_after_ns, duration_ns, keep_last_ns;
    Trigger save_on;
} KeepRules;

typedef struct {
    KeepRules rules;
    Decoder *decoder;
    TimeRange chosen; /* by the triggers; while it waits, what has not been ruled out */
    bool waiting;
    bool done;          /* no later event is wanted */
    BurstFinder bursts; /* of save_on; the caller takes each one when it is due */

    /* Says which triggers name a zone or frames that the program has not shown; or is empty. */
    Error unseen;
    unsigned seen; /* a bit for each trigger whose subject has shown */
    bool has_seen_all;

    /* These are by clock_now, and are 0 both before they are set and once they have passed. */
    int64_t arm_at, started_at, stop_by, settle_at, forget_at, check_names_at;

    /* These are in the program's time. All events before `arrived` seem to have been received, and
     * for those before `settled` their names have been too. */
    int64_t arrived, settled, forgettable, stop_ts, expiry_ts;
    int64_t undecided_ts; /* the start of an open zone or frame that may yet prove slow enough */
    /* The program's time and the decoder's counts when `arrived` was last worked out. */
    int64_t reached;
    uint64_t turns, decoded;
} Window;

Window window_new(const KeepRules *rules, Decoder *decoder, int64_t now);

/* Whether window_look has anything to do. */
bool window_is_active(const Window *window);
/* Looks for triggers in a snapshot, which is charged to `budget`, and drops the events that are no
 * longer wanted. Events that a late trigger could still choose are spared for a second or two, or,
 * if memory `is_tight`, only until the next look. */
void window_look(Window *window, int64_t now, bool is_tight, Budget *budget);
void window_start(Window *window, int64_t now);

/* The range that the triggers have chosen, and the part of it that keep_last_s leaves. */
TimeRange window_chosen(const Window *window);
TimeRange window_kept(const Window *window);

/* At the end: tells of a trigger that never came, if there is one, and brings `unseen` up to date.
 */
void window_explain_miss(Window *window, Error *note);

#endif
