/* The functions that SQL may call: a list of SQLite's own, bounded forms of those that could run
 * for long, and some of ours. For connections of the entered guard. */
#ifndef SQL_FUNCTIONS_H
#define SQL_FUNCTIONS_H

#include <sqlite3.h>

/* Each returns an SQLite result code. The first calls the others. */
int sql_add_functions(sqlite3 *db);
int sql_add_aggregates(sqlite3 *db); /* percentile, median, stddev */
int sql_add_regexp(sqlite3 *db);

/* Ends with NULL. */
extern const char *const sql_allowed_functions[];

#endif
