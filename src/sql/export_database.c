/* The tables, or a query's result, as a SQLite database. No statement here holds a user's SQL. */
#include "sql/export.h"

#include "base/text.h"

#include <sqlite3.h>

enum { ROWS_BETWEEN_REPORTS = 4096 };

typedef struct {
    const SqlRequest *request;
    const char *path;
    SqlExport *result;
    Error *error;
    sqlite3 *db;
    sqlite3_stmt *insert;
    uint64_t expected_rows;
    Buffer sql, repaired;
} Database;

static bool succeeded(Database *database, int result)
{
    return result == SQLITE_OK || result == SQLITE_DONE ||
           fail(database->error, ERROR_IO, "cannot write %s: %s", database->path,
                sqlite3_errstr(result));
}

static bool execute(Database *database, const char *sql)
{
    return succeeded(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL));
}

/* `sql` holds the CREATE TABLE statement. */
static bool begin_table(Database *database, const char *name, size_t column_count)
{
    Buffer *sql = &database->sql;
    size_t insert_at = sql->size + 1;
    buffer_printf(sql, "%cINSERT INTO %s VALUES (?", '\0', name);
    for (size_t i = 1; i < column_count; i++)
        buffer_add_text(sql, ",?");
    buffer_add_text(sql, ")");
    if (sql->failed)
        return fail_memory(database->error, sql->budget);
    sqlite3_finalize(database->insert);
    database->insert = NULL;
    database->result->tables++;
    return execute(database, sql->data) &&
           succeeded(database, sqlite3_prepare_v2(database->db, sql->data + insert_at, -1,
                                                  &database->insert, NULL));
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 128)
        text++;
    return !*text;
}

/* Most readers of a database refuse text that is not UTF-8. */
static int bind_text(Database *database, int at, const char *text)
{
    if (is_ascii(text))
        return sqlite3_bind_text(database->insert, at, text, -1, SQLITE_STATIC);
    Buffer *repaired = &database->repaired;
    buffer_truncate(repaired, 0);
    text_add_utf8(repaired, text, strlen(text));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast */
    return repaired->failed
               ? SQLITE_NOMEM
               : sqlite3_bind_text(database->insert, at, repaired->data, -1, SQLITE_TRANSIENT);
}

static bool insert_row(Database *database, const SqlValue *values, size_t count)
{
    sqlite3_stmt *insert = database->insert;
    int result = SQLITE_OK;
    for (int i = 0; i < (int)count && result == SQLITE_OK; i++) {
        SqlValue value = values[i];
        result = value.type == SQL_INTEGER ? sqlite3_bind_int64(insert, i + 1, value.integer)
                 : value.type == SQL_REAL  ? sqlite3_bind_double(insert, i + 1, value.real)
                 : value.type == SQL_TEXT  ? bind_text(database, i + 1, value.text)
                                           : sqlite3_bind_null(insert, i + 1);
    }
    if (result == SQLITE_OK)
        result = sqlite3_step(insert);
    sqlite3_reset(insert);
    return succeeded(database, result) &&
           (++database->result->rows % ROWS_BETWEEN_REPORTS != 0 ||
            progress_report(database->request->progress, database->result->rows,
                            database->expected_rows, database->error));
}

static bool copy_table(Database *database, const SqlSource *source)
{
    const SqlTable *table = source->table;
    size_t count = sql_column_count(table);
    buffer_truncate(&database->sql, 0);
    buffer_printf(&database->sql, "CREATE TABLE %s ", table->name);
    sql_declare_columns(table, &database->sql);
    if (!begin_table(database, table->name, count))
        return false;

    SqlScan scan;
    SqlStep step;
    sql_scan_begin(&scan, source, NULL, 0);
    while ((step = sql_scan_next(&scan, database->error)) == SQL_ROW) {
        SqlValue values[SQL_MAX_COLUMNS];
        for (size_t i = 0; i < count; i++)
            values[i] = sql_row_value(&scan.row, &table->columns[i]);
        if (!insert_row(database, values, count))
            return false;
    }
    return step == SQL_DONE;
}

static bool copy_tables(Database *database)
{
    const SqlRequest *request = database->request;
    SqlSource *sources = mem_zeroed(request->budget, sql_table_count, sizeof *sources);
    bool going = sources || fail_memory(database->error, request->budget);
    for (size_t i = 0; i < sql_table_count && going; i++) {
        sources[i] = (SqlSource){sql_tables[i], request->trace, request->filter, request->budget,
                                 request->progress};
        uint64_t rows = 0;
        going = sql_source_open(&sources[i], database->error) &&
                sql_source_count(&sources[i], &rows, database->error);
        database->expected_rows += rows;
    }
    for (size_t i = 0; i < sql_table_count && going; i++)
        going = copy_table(database, &sources[i]);
    return going;
}

static bool begin_result(Database *database, const SqlQuery *query)
{
    Buffer *sql = &database->sql;
    for (size_t i = 0; i < query->column_count; i++) {
        buffer_add_text(sql, i ? ", \"" : "CREATE TABLE result (\"");
        for (const char *at = query->names[i]; *at; at++)
            buffer_add(sql, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
        buffer_add_text(sql, "\"");
    }
    buffer_add_text(sql, ")");
    return begin_table(database, "result", query->column_count);
}

static bool copy_result(Database *database)
{
    SqlQuery query;
    if (!sql_query_open(&query, database->request, database->error))
        return false;
    bool going =
        sql_query_distinguish_names(&query, database->error) && begin_result(database, &query);
    SqlStep step = SQL_FAILED;
    while (going && (step = sql_query_next(&query, database->error)) == SQL_ROW)
        going = insert_row(database, query.values, query.column_count);
    sql_query_hint(&query, &database->result->hint);
    sql_query_close(&query);
    return step == SQL_DONE;
}

bool sql_export_database(const SqlRequest *request, AtomicFile *file, SqlExport *result,
                         Error *error)
{
    Database database = {request,
                         file->path,
                         result,
                         error,
                         .sql.budget = request->budget,
                         .repaired.budget = request->budget};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    /* The file gets its name only when whole, so it needs no journal and no locks. */
    bool written =
        succeeded(&database, sqlite3_open_v2(file->temporary, &database.db, flags, "unix-none")) &&
        execute(&database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN") &&
        (request->sql ? copy_result(&database) : copy_tables(&database)) &&
        execute(&database, "COMMIT");
    sqlite3_finalize(database.insert);
    sqlite3_close(database.db);
    return written;
}
