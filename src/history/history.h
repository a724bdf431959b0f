/* A history of runs: their summaries in a SQL engine, and their captures in a store.
 *
 * Nothing is changed in place. A run's capture and rows are written first, the rows under a new
 * batch number, and one last row in the run log then brings them into view. So a write that fails
 * at any point shows nothing, and any number of processes may share a history without a lock.
 *
 * A History is opened for one call and belongs to its thread. Results are left in its budget, and
 * failures are described in its error. */
#ifndef HISTORY_HISTORY_H
#define HISTORY_HISTORY_H

#include "history/captures.h"
#include "history/engine.h"

typedef struct {
    Engine *engine;
    CaptureStore captures;
    Budget *budget;
    Progress *progress; /* may be NULL */
    Error *error;
} History;

/* On success it must be closed. */
bool history_open(History *history, const EngineOptions *options, Error *error);
void history_close(History *history);

#define history_out_of_memory(history) fail_memory((history)->error, (history)->budget)

/* For the modules of this folder. */

/* Stands for a project in conditions. */
int64_t project_key(const char *project);
/* A number that no other write has, and that grows with the time. */
int64_t new_batch(void);

bool history_select(History *history, Selection selection, const char *condition, ...)
    PRINTF_LIKE(3, 4);
bool history_erase(History *history, const StoredTable *table, const char *condition, ...)
    PRINTF_LIKE(3, 4);
bool history_begin_rows(History *history, const StoredTable *table);
bool history_add_row(History *history, const Cell *cells);
bool history_end_rows(History *history);

/* Copies a text cell into the budget. A null one gives NULL. */
bool history_keep_text(History *history, Cell cell, const char **text);

#endif
