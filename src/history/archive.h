/* Adding runs to a history, opening, deleting and copying them. Whatever fails here can be
 * repeated. See history.h for ownership. */
#ifndef HISTORY_ARCHIVE_H
#define HISTORY_ARCHIVE_H

#include "history/runs.h"

/* Hands a sink the rows of the SQL table `zones`. */
typedef bool ZoneSource(void *context, RowSink *sink, Error *error);

typedef struct {
    AtomicFile *capture;   /* from captures_stage, and filled */
    const char *extension; /* TRACY_EXTENSION or OTHER_EXTENSION */
    ZoneSource *zones;     /* NULL to store no single zones */
    void *context;
} RunContent;

/* `run` has its project, labels, summary and what the capture tells, and becomes the run as it is
 * stored. If the project had the capture already, that run only takes on the labels and zones. */
bool archive_add(History *history, Run *run, const RunContent *content, bool *was_there);

/* Gives the path of a local file with the run's capture. */
bool archive_open(History *history, const char *id, char path[PATH_MAX]);
/* The same if the history's folder has the file already; else the path is empty. */
bool archive_find_local(const History *history, const char *id, char path[PATH_MAX]);

/* Gives the run as it was. */
bool archive_delete(History *history, const char *id, Run *run);

typedef struct {
    size_t copied, already_there, deleted_there;
} CopyReport;

/* Copies the runs of a project, or for NULL of all, that the target never had. Both have the same
 * budget and error. */
bool archive_copy(History *source, History *target, const char *project, CopyReport *report);

#endif
