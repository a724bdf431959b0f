/* What zones are called, as small dense numbers. Zones with the same label get the same number,
 * whatever their site, process or trace, so an analysis can keep a plain array by label:
 *
 *     ZoneLabels labels = {0};
 *     Labeller by_name;
 *     if (!labeller_open(scope, LABEL_NAME, &labels, &by_name)) ...
 *     totals[labeller_get(&by_name, &track, row)] += ...    // below labels.count
 *
 * Opening finds every label, after which any number of threads may read. Labellers of several
 * traces may share one ZoneLabels. Memory is the scope's budget's, and texts are borrowed from the
 * traces. */
#ifndef ANALYSIS_ZONES_LABELS_H
#define ANALYSIS_ZONES_LABELS_H

#include "analysis/scope.h"
#include "analysis/zones/track.h"
#include "store/string_set.h"

typedef enum {
    LABEL_SITE,     /* the site's name, function, file and line, as they are */
    LABEL_FUNCTION, /* the site's name and function, both folded: what stays the same across runs */
    LABEL_NAME,     /* the name given at run time, else the site's; folded */
    LABEL_TEXT      /* the zone's text, in `name`; NO_LABEL for a zone that has none */
} LabelKind;

enum { NO_LABEL = 0 }; /* all its fields are NULL or 0 */

typedef struct {
    const char *name, *function, *file; /* NULL where they are unknown or no part of the label */
    uint32_t line;
    /* The first site with this label, in the first trace that has it. ABSENT if none has. */
    int64_t site;
} ZoneLabel;

typedef struct {
    ZoneLabel *items;
    size_t count, capacity;
    Map by_hash;
} ZoneLabels;

typedef struct {
    uint32_t *of_site; /* one more than there are sites: see track_read */
    int extra_column;
    StringSet strings;   /* the run-time names or texts */
    uint32_t *of_string; /* by rank in `strings`; NULL if a zone's site alone decides its label */
} Labeller;

/* It knows the run-time names and texts of the scope's processes, on any thread and at any time. */
bool labeller_open(const Scope *scope, LabelKind kind, ZoneLabels *labels, Labeller *labeller);
void labeller_read(const Labeller *labeller, const Track *track, Span span, int64_t *out);
uint32_t labeller_get(const Labeller *labeller, const Track *track, uint64_t row);

/* How much of a name is left once what differs from call to call is folded out of it: the fields
 * of `load{id=7}` and `load#id=7#`, and the number of `step#6`. */
size_t name_folded_size(const char *name);

/* Where this many run-time names differ only in their numbers, the numbers are ids, and LABEL_NAME
 * gives the pattern: `GET /users/#`. */
enum { FEWEST_NUMBERED_NAMES = 100 };

typedef struct {
    char text[160];
} NamePattern;

/* Puts # for each number. Returns false if there is none, or the name is too long or folds. */
bool name_pattern(const char *name, NamePattern *pattern);

bool trace_has_run_time_names(const Trace *trace);

/* Collects the distinct strings in one EXTRA_ column of the scope's processes. `strings` is left
 * unset if `count` is 0. */
bool run_time_strings(const Scope *scope, int column, StringSet *strings, size_t *count);
/* Replaces the value of each zone that has a string in that column with the string's entry in
 * `by_rank`, unless that entry is 0. */
void run_time_strings_apply(const StringSet *strings, int column, const uint32_t *by_rank,
                            const Track *track, Span span, int64_t *values);

#endif
