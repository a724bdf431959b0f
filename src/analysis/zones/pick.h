/* The zones that a typed name means, by the rule in name_match.h. A zone answers to its site's name
 * and to the name it was given at run time, each whole or folded as in labels.h, and to the
 * short form in short_name.h. Once opened, a pick may be read by any number of threads. Memory is
 * the scope's budget's. */
#ifndef ANALYSIS_ZONES_PICK_H
#define ANALYSIS_ZONES_PICK_H

#include "analysis/zones/labels.h"

typedef struct {
    bool *sites; /* whose zones are all meant; one more than there are sites: see track_read */
    StringSet strings;
    uint32_t *names; /* by rank in `strings`, 1 if it is meant; NULL if no run-time name is */
} ZonePick;

/* A name that no zone of that kind has, anywhere in the trace, is an error with near matches. */
bool zone_pick_open(const Scope *scope, TableKind kind, const char *typed, ZonePick *pick);
/* Gives 1 for each zone that is meant, else 0. */
void zone_pick_read(const ZonePick *pick, const Track *track, Span span, int64_t *out);
bool zone_pick_has(const ZonePick *pick, const Track *track, uint64_t row);

#endif
