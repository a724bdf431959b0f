/* What a typed zone or function name means: the names equal to it or, if there are none, those
 * that contain it in any case. Read-only. */
#ifndef ANALYSIS_NAME_MATCH_H
#define ANALYSIS_NAME_MATCH_H

#include "analysis/scope.h"
#include "base/text.h"

typedef enum { MATCH_NONE, MATCH_PART, MATCH_EXACT } MatchKind;

/* Start one as `{.near.wanted = typed}`, and offer it every name there is. Those for which
 * name_offer returned the final `best` are the ones meant. The names are borrowed. */
typedef struct {
    NearMatches near;
    MatchKind best;
    size_t offered;
} NameMatch;

MatchKind name_offer(NameMatch *match, const char *name);
MatchKind name_compare(const char *typed, const char *name); /* `name` may be NULL */

/* Fails, with near matches, unless something matched. `what` is a noun, such as "zone". */
bool name_was_found(const NameMatch *match, const char *what, Error *error);

/* Whether a word of a zone's name says that it waits, as in "WaitForJobs" and "vsync". */
bool name_suggests_wait(const char *name);
/* Likewise, that it has nothing to do or holds back on purpose, as in "idle" and "throttle". */
bool name_suggests_rest(const char *name);

#endif
