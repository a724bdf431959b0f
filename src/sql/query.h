/* One read-only SQL statement over a trace, run within limits and read row by row. A query belongs
 * to one thread, which may do anything else between the calls. */
#ifndef SQL_QUERY_H
#define SQL_QUERY_H

#include "base/json.h"
#include "sql/scan.h"

typedef struct {
    const Trace *trace;
    Filter filter; /* the tables hold only what passes it */
    const char *sql;
    double timeout_s;
    size_t memory_limit;
    Budget *budget;
    Progress *progress; /* may be NULL */
} SqlRequest;

typedef struct {
    size_t column_count;
    Column *columns;
    Cell *values; /* of the current row, until the next. A blob comes as text */
    struct SqlConnection *connection;
} SqlQuery;

/* On success, the query must be closed. */
bool sql_query_open(SqlQuery *query, const SqlRequest *request, Error *error);
SqlStep sql_query_next(SqlQuery *query, Error *error);
void sql_query_close(SqlQuery *query);

/* Renames columns that share a name, for formats that cannot tell them apart: name, name_2. */
bool sql_query_distinguish_names(SqlQuery *query, Error *error);

/* Gives advice, if there is any: near matches for a name that the query compared a column to and
 * the capture lacks, or the fast way to do what it did slowly. */
bool sql_query_hint(const SqlQuery *query, Error *hint);

#endif
