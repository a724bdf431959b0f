/* Histograms of the self times of zones, as they are stored: for each bucket that has a call, its
 * least time in nanoseconds, a colon and its count, as in "4096:12 5120:3". Each doubling of the
 * time has four buckets. Results are in the scope's budget. No locking. */
#ifndef HISTORY_HISTOGRAMS_H
#define HISTORY_HISTOGRAMS_H

#include "analysis/compare/summary.h"
#include "analysis/scope.h"

/* Gives a text for each item of a summary of the scope that was made with the default grouping.
 * Those of items that are not zones or GPU zones are NULL. */
bool histograms_measure(const Scope *scope, const RunSummary *summary, const char ***texts);

#endif
