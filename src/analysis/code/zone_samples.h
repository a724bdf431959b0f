/* Finds the samples that were taken while a zone was open. Read-only on the trace; the result lives
 * in the scope's budget. */
#ifndef ANALYSIS_CODE_ZONE_SAMPLES_H
#define ANALYSIS_CODE_ZONE_SAMPLES_H

#include "analysis/scope.h"

/* Sets `(*inside)[thread][i]` for the thread's i-th sample; a thread with none inside may have
 * NULL. `zone` is as in zones/pick.h. A fiber's zones count on the threads that ran it. */
bool zone_samples_find(const Scope *scope, const char *zone, bool ***inside);

#endif
