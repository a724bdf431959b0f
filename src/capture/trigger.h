/* Triggers name events in a program: to start and stop a capture, to save the time around them, and
 * to align captures. These functions only read, and need no lock. */
#ifndef CAPTURE_TRIGGER_H
#define CAPTURE_TRIGGER_H

#include "base/clock.h"
#include "base/text.h"
#include "store/trace.h"

typedef enum {
    TRIGGER_NONE,
    TRIGGER_MANUAL,
    TRIGGER_ZONE,
    TRIGGER_MESSAGE,
    TRIGGER_FRAME,     /* the frame of one number */
    TRIGGER_SLOW_FRAME /* any frame that lasts `least_ns` */
} TriggerKind;

typedef struct {
    TriggerKind kind;
    char text[256]; /* a zone's name, or a part of a message */
    uint64_t frame;
    int64_t least_ns; /* the shortest zone or frame that counts; 0 for any */
} Trigger;

/* Reads "zone:NAME", "zone:NAME>5ms", "message:TEXT", "frame:NUMBER", "frame>50ms" or "manual".
 * `what` names it in the error. */
bool trigger_parse(const char *what, const char *text, Trigger *trigger, Error *error);

typedef struct {
    int64_t ts;  /* ABSENT if it has not happened */
    int64_t dur; /* ABSENT if it has not ended */
} Occurrence;

/* The first time that it happened, from `from` on. */
Occurrence trigger_find(const Trace *trace, const Trigger *trigger, int64_t from);

/* A zone or frame is judged when it ends, because until then its end may only be late in arriving.
 * One that hangs is judged once it has run this much longer than the trigger asks. */
#define HANG_PATIENCE (10 * NS_PER_S)

typedef struct {
    TimeRange begins;     /* only events that begin in this range */
    int64_t judged_after; /* and that are judged later than this */
    bool was_cut_short;   /* the program has died, so what is still open is judged now */
} HitSearch;

typedef struct {
    uint64_t count;
    Occurrence first; /* the one that began first */
    int64_t first_judged, last_judged, longest_ns;
    int64_t undecided_ts; /* the start of the oldest that may yet count; INT64_MAX for none */
} Hits;

#define NO_HITS ((Hits){0, {ABSENT, ABSENT}, INT64_MAX, INT64_MIN, 0, INT64_MAX})

/* Sums up every time that it happened. */
Hits trigger_find_all(const Trace *trace, const Trigger *trigger, HitSearch search);

/* False if the trace has no zone of the trigger's name, or no frames for it. */
bool trigger_subject_exists(const Trace *trace, const Trigger *trigger);
/* Offers the names in `trace` that a misspelt trigger may have meant. */
void trigger_consider_names(const Trace *trace, const Trigger *trigger, NearMatches *near);

#endif
