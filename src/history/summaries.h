/* The summaries of runs, stored and read back. Each item is a row in `figures`, which has all of
 * it, and one in `levels`, which has only the figure that is followed over time and so is several
 * times as fast to scan. See history.h for ownership. */
#ifndef HISTORY_SUMMARIES_H
#define HISTORY_SUMMARIES_H

#include "history/series.h"

/* Stores the items of runs of one project, and gives each run a new batch. That brings nothing into
 * view. */
bool summaries_write(History *history, Run *runs, size_t count);

/* Adds to each run its items of those series, in the list's order, with their histograms. */
bool summaries_read(History *history, const SeriesList *list, Run *runs, size_t count);

#endif
