/* How each series went over a choice of runs. Runs from different testbeds or branches are never
 * set against each other: each such pair is a lane. See history.h for ownership. */
#ifndef HISTORY_TRENDS_H
#define HISTORY_TRENDS_H

#include "history/series.h"

typedef struct {
    const char *testbed, *branch; /* empty if unknown */
    size_t first, count;          /* in Trends.places */
    RunClock clock;               /* CPU_CLOCK if all its runs have that */
    bool has_frames;              /* all its runs do, so amounts are for each frame */
} Lane;

/* One series in one run. There are millions, so they are small. */
typedef struct {
    uint32_t place; /* in Trends.places */
    float count;
    float value, below, above, excess; /* a Reading of its steadiest measure, on its lane's clock */
} TrendPoint;

typedef VEC(TrendPoint) Trend;

typedef struct {
    const Run *run;
    size_t lane;
    double totals[SUBJECT_COUNT]; /* of point_weight, over the series that were read */
} TrendPlace;

typedef struct {
    const SeriesList *list;
    VEC(Lane) lanes;
    VEC(TrendPlace) places; /* the runs, lane by lane, and in their order within each */
    size_t *place_of_run;
    Trend *of_series; /* by place in the list; each in the order of `places` */
} Trends;

/* The runs are in order. They and the list are borrowed. */
bool trends_read(History *history, const SeriesList *list, const Runs *runs, Trends *trends);

/* Both are given by their places in the list and the runs that were read. */
bool trends_has(const Trends *trends, size_t series, size_t run);

/* What a point adds to its subject in a run: time, or for a pool bytes. */
double point_weight(const TrendPoint *point, Subject subject);

#endif
