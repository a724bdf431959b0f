/* Writes tables and the results of queries to files, a row at a time. */
#ifndef SQL_EXPORT_H
#define SQL_EXPORT_H

#include "base/file.h"
#include "sql/query.h"

typedef struct {
    uint64_t rows;
    uint64_t tables;        /* of a database */
    uint64_t defused_texts; /* that CSV gave a leading apostrophe */
    Error hint;             /* see sql_query_hint; its message is empty if there is none */
} SqlExport;

/* Each fills a zeroed `result`. The caller commits or discards the file. */
bool sql_export_csv(const SqlRequest *request, AtomicFile *file, SqlExport *result, Error *error);
bool sql_export_json_lines(const SqlRequest *request, AtomicFile *file, SqlExport *result,
                           Error *error);
/* Writes every table or, given `sql`, one called "result". The file must have a temporary name. */
bool sql_export_database(const SqlRequest *request, AtomicFile *file, SqlExport *result,
                         Error *error);

#endif
