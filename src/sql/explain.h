/* Turns a failure of SQLite into a message that shows the place and the way out. */
#ifndef SQL_EXPLAIN_H
#define SQL_EXPLAIN_H

#include "base/error.h"

#include <sqlite3.h>
#include <stdint.h>

/* Why we turned a statement down, if we did. */
typedef enum {
    REFUSED_NOTHING,
    REFUSED_CHANGE,
    REFUSED_SCHEMA,
    REFUSED_SECOND_STATEMENT
} SqlRefusal;

/* `used_tables` has a bit for each of sql_tables that the statement names. */
void sql_explain(sqlite3 *db, const char *sql, SqlRefusal refusal, uint64_t used_tables,
                 Error *error);

#endif
