/* Hands whole tables, or the result of a query, to a sink, a row at a time. Runs on the caller's
 * thread, with memory from the request's budget. */
#ifndef SQL_EXPORT_H
#define SQL_EXPORT_H

#include "sql/query.h"

typedef struct {
    uint64_t rows;
    Error hint; /* see sql_query_hint; its message is empty if there is none */
} SqlExport;

/* Each fills a zeroed `result`. The query's rows go to a table called "result". */
bool sql_export_query(const SqlRequest *request, RowSink *sink, SqlExport *result, Error *error);
/* Reads the tables without SQLite, which is several times as fast. The request's `sql` is not
 * used. */
bool sql_export_tables(const SqlRequest *request, const SqlTable *const *tables, size_t count,
                       RowSink *sink, SqlExport *result, Error *error);

#endif
