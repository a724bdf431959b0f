/* Which sites are the same. A trace may hold one source location many times: once for each process
 * of a group, for each inlined copy, and for each run-time location. Read-only. */
#ifndef ANALYSIS_SITES_H
#define ANALYSIS_SITES_H

#include "store/trace.h"

typedef enum {
    SAME_LOCATION, /* name, function, file and line */
    SAME_FUNCTION, /* name and function, so that a moved line still matches */
    SAME_NAME
} SiteLikeness;

/* For each site, the index of the first that is like it. NULL when out of memory. */
uint32_t *sites_canonical(const Trace *trace, SiteLikeness likeness, Budget *budget);

#endif
