/* Reads the rows of an SQLite database that is not trusted. It is read through a descriptor, so no
 * file is written, locked or opened by name. Its views, triggers and virtual tables never run, and
 * the work spent on it is bounded by its size. One thread uses a Database, which must not move. */
#ifndef IMPORT_NSIGHT_DATABASE_H
#define IMPORT_NSIGHT_DATABASE_H

#include "base/budget.h"
#include "base/progress.h"

#include <sqlite3.h>

enum { ROW_MAX_COLUMNS = 18 };

typedef struct {
    sqlite3 *db;
    Budget *scratch;
    Progress *progress; /* is taken to four fifths */
    Error *error;
    uint64_t size, steps, rows;
    bool is_cancelled;
} Database;

/* Every later failure is reported in `error` too. Call database_close whatever this returns. */
bool database_open(Database *database, int fd, Budget *scratch, Progress *progress, Error *error);
void database_close(Database *database);

bool database_has_table(Database *database, const char *table);

/* The values of a row, in the order in which the columns were asked for. */
typedef sqlite3_stmt Row;

/* ABSENT unless it is an integer. */
int64_t row_integer(Row *row, int column);
const char *row_text(Row *row, int column); /* never NULL */

/* Returns false to fail, having set the error or been refused memory. */
typedef bool RowVisitor(void *context, Row *row);

/* `columns` ends at the first NULL. A column that is not there is NULL in every row. A table
 * that has none of them, or is not there, has no rows. */
bool database_visit(Database *database, const char *table,
                    const char *const columns[ROW_MAX_COLUMNS], RowVisitor *visit, void *context);

#endif
