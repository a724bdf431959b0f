/* The runs at which a series changed: in its time or size, in its number of calls, or by coming or
 * going. See history.h for ownership. */
#ifndef HISTORY_CHANGES_H
#define HISTORY_CHANGES_H

#include "analysis/compare/disturbance.h"
#include "history/steps.h"
#include "history/trends.h"

typedef enum { SERIES_STEPPED, SERIES_ADDED, SERIES_REMOVED } SeriesEvent;

typedef struct {
    const Series *series;
    const Lane *lane;
    const Run *run, *previous; /* the first after the change, and the last before */
    SeriesEvent event;
    Measure measure;
    Step step;     /* a series that came or went has NaN for the side that lacks it */
    double impact; /* its share of all of the subject in a run; NaN if only some series were read */
} SeriesChange;

typedef VEC(SeriesChange) SeriesChanges;

/* Greatest impact first, or without impacts the latest. `threshold` is a fraction: 0.1 for 10%. */
bool changes_find(History *history, const Trends *trends, double threshold, SeriesChanges *changes);

#endif
