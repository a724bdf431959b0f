/* A moment in a program, named by what happens then: for starting and stopping captures, and for
 * aligning them. Pure functions. */
#ifndef CAPTURE_TRIGGER_H
#define CAPTURE_TRIGGER_H

#include "base/text.h"
#include "store/trace.h"

typedef enum {
    TRIGGER_NONE,
    TRIGGER_MANUAL,
    TRIGGER_ZONE,
    TRIGGER_MESSAGE,
    TRIGGER_FRAME
} TriggerKind;

typedef struct {
    TriggerKind kind;
    char text[256]; /* a zone's name, or a part of a message */
    uint64_t frame;
} Trigger;

/* Reads "zone:NAME", "message:TEXT", "frame:NUMBER" or "manual". `what` names it in the error. */
bool trigger_parse(const char *what, const char *text, Trigger *trigger, Error *error);

typedef struct {
    int64_t ts;  /* ABSENT if it has not happened */
    int64_t dur; /* ABSENT if it has not ended */
} Occurrence;

/* The first time that it happened, from `from` on. */
Occurrence trigger_find(const Trace *trace, const Trigger *trigger, int64_t from);

/* Offers the names in `trace` that a misspelt trigger may have meant. */
void trigger_consider_names(const Trace *trace, const Trigger *trigger, NearMatches *near);

#endif
