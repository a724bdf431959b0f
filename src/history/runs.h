/* The run log: which runs a history holds, and in what order. Each change to a run appends a row,
 * and the one with the highest revision holds. See history.h for ownership. */
#ifndef HISTORY_RUNS_H
#define HISTORY_RUNS_H

#include "history/history.h"
#include "history/labels.h"

#define RUN_SCHEME "history://"
#define ORDER_LABEL "order"
/* Of a capture's file: in Tracy's format, and in any other. */
#define TRACY_EXTENSION ".tracy"
#define OTHER_EXTENSION ".trace"

enum { RUN_ID_SIZE = 17 };

/* A text that is not known is empty. */
typedef struct {
    char id[RUN_ID_SIZE];
    bool is_partial; /* its capture was cut short */
    RunState state;
    int64_t revision;
    int64_t batch;                    /* of its summary */
    int64_t zones_batch;              /* of its single zones, or 0 */
    int64_t captured_ns, archived_ns; /* since 1970 */
    int64_t duration_ns;
    const char *project, *labels, *program, *host;
    const char *machine; /* its kind of CPU */
    const char *file;    /* the name of its capture in the store */
    CaptureDigest digest;
    RunSummary summary;      /* without items, unless summaries_read has added them */
    const char **histograms; /* for each item: see histograms.h. It or any of them may be NULL */
} Run;

typedef VEC(Run) Runs;

/* The same capture in the same project always gets the same id. */
void run_make_id(Run *run);
int64_t run_key(const char *id);
/* Reads the id out of history://ID, or out of the path of a file in the history's folder. Returns
 * false for any other path. A malformed id comes out empty. */
bool run_id_in_path(const HistorySettings *settings, const char *path, char id[RUN_ID_SIZE]);

/* Its `testbed` label or else, as hosts in CI change their names, its kind of CPU. */
void run_testbed(const Run *run, char testbed[LABEL_SIZE]);

/* Gives each run its next revision. */
bool runs_append(History *history, Run *runs, size_t count);
/* Finds a run in any state. A run that never was comes out as RUN_DELETED with revision 0. */
bool runs_find(History *history, const char *id, Run *run);
/* The kept runs of a project or, for NULL, of all. They are in the order of their capture. */
bool runs_list(History *history, const char *project, Runs *runs);

typedef struct {
    const char *project;
    const char *labels;   /* that a run must all have */
    const char *order_by; /* a label's key, or NULL */
} RunChoice;

/* Lists the runs chosen, oldest first, and fails if there are none. Without `order_by` they go by
 * ORDER_LABEL if all have it. `*ordered_by` is the key, or NULL for the order of capture. */
bool runs_choose(History *history, const RunChoice *choice, Runs *runs, const char **ordered_by);
void runs_keep_last(Runs *runs, size_t count);

#endif
