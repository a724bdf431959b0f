/* Samples and context switches that have no times. Where the kernel cannot convert its timer to the
 * CPU's, as on many virtual machines, a Tracy client stamps them all with 0. They can still be
 * counted, but belong to no zone, frame or range, and have no duration. Read-only. */
#ifndef ANALYSIS_UNTIMED_H
#define ANALYSIS_UNTIMED_H

#include "store/trace.h"

#define UNTIMED_REMEDY \
    "The kernel gave no timestamps, as on many virtual machines. Build the program with " \
    "-DTRACY_DISALLOW_HW_TIMER -DTRACY_TIMER_FALLBACK and record again."

/* Whether the process has rows of this kind, and none has a time. `kind` is TABLE_SAMPLES,
 * TABLE_SWITCH_SAMPLES, TABLE_SWITCHES, TABLE_CPU_SLICES or TABLE_HARDWARE_SAMPLES. Takes time in
 * proportion to the number of threads. */
bool process_is_untimed(const Trace *trace, size_t process, TableKind kind);
/* Whether that holds for any process that `processes` marks, or with NULL for any at all. */
bool trace_is_untimed(const Trace *trace, const bool *processes, TableKind kind);

#endif
