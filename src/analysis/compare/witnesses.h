/* Measures preemption without context switches. A zone whose calls are short and take much the same
 * time is a witness: a call of it that takes far longer was most likely preempted. No locking. */
#ifndef ANALYSIS_COMPARE_WITNESSES_H
#define ANALYSIS_COMPARE_WITNESSES_H

#include "analysis/compare/call_times.h"

/* Sets the run's witness_ns and its figures of stalls from the zones' wall times. Its machine_load
 * must be set. Returns false when out of memory. */
bool witnesses_testify(const CallMeter *zones, RunSummary *run);

#endif
