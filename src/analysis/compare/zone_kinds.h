/* Which zones count as the same in a comparison, as dense numbers. Numbers for texts are handed out
 * as zones are read, so a ZoneKinds is for one caller. Memory is the scope's budget's. */
#ifndef ANALYSIS_COMPARE_ZONE_KINDS_H
#define ANALYSIS_COMPARE_ZONE_KINDS_H

#include "analysis/compare/summary.h"
#include "analysis/zones/labels.h"

typedef struct {
    Budget *budget;
    bool by_text;
    ZoneLabels labels;
    Labeller of_zone, of_text;
    Map by_pair;         /* the labels of a zone and its text, to 1 + their place in `pairs` */
    VEC(uint64_t) pairs; /* by kind */
} ZoneKinds;

/* Zones are told apart by their site's name and function, or by the name given at run time. */
bool zone_kinds_open(const Scope *scope, bool by_name, bool by_text, ZoneKinds *kinds);
/* Returns false when out of memory. */
bool zone_kinds_read(ZoneKinds *kinds, const Track *track, Span span, int64_t *out);
/* Sets the item's name, function and text. */
void zone_kinds_name(const ZoneKinds *kinds, size_t kind, RunItem *item);

#endif
