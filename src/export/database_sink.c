#include "export/database_sink.h"

#include "base/text.h"

#include <sqlite3.h>
#include <string.h>

static bool succeeded(const DatabaseSink *database, int result, Error *error)
{
    return result == SQLITE_OK || result == SQLITE_DONE ||
           fail(error, ERROR_IO, "cannot write %s: %s", database->path, sqlite3_errstr(result));
}

static bool execute(DatabaseSink *database, const char *sql, Error *error)
{
    return succeeded(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL), error);
}

static void add_identifier(Buffer *sql, const char *before, const char *name)
{
    buffer_printf(sql, "%s\"", before);
    for (const char *at = name; *at; at++)
        buffer_add(sql, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_add_text(sql, "\"");
}

static bool begin_table(RowSink *sink, const char *table, const Column *columns, size_t count,
                        Error *error)
{
    static const char *const types[] = {
        [CELL_NULL] = "",      [CELL_INTEGER] = " INTEGER", [CELL_REAL] = " REAL",
        [CELL_TEXT] = " TEXT", [CELL_BOOLEAN] = " INTEGER", [CELL_LIST] = "",
        [CELL_ANY] = ""};
    DatabaseSink *database = (DatabaseSink *)sink;
    Buffer *sql = &database->sql;
    buffer_truncate(sql, 0);
    add_identifier(sql, "BEGIN; CREATE TABLE ", table);
    for (size_t i = 0; i < count; i++) {
        add_identifier(sql, i ? ", " : " (", columns[i].name);
        buffer_add_text(sql, types[columns[i].type]);
    }
    buffer_add(sql, ")", 2);

    size_t insert_at = sql->size;
    add_identifier(sql, "INSERT INTO ", table);
    for (size_t i = 0; i < count; i++)
        buffer_add_text(sql, i ? ",?" : " VALUES (?");
    buffer_add_text(sql, ")");
    if (sql->failed)
        return fail_memory(error, sql->budget);
    database->column_count = (int)count;
    return execute(database, sql->data, error) &&
           succeeded(
               database,
               sqlite3_prepare_v2(database->db, sql->data + insert_at, -1, &database->insert, NULL),
               error);
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 128)
        text++;
    return !*text;
}

/* Most readers of a database refuse text that is not UTF-8. */
static int bind_text(DatabaseSink *database, int at, const char *text)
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

static int bind_cell(DatabaseSink *database, int at, Cell cell)
{
    if (cell.type == CELL_INTEGER || cell.type == CELL_BOOLEAN)
        return sqlite3_bind_int64(database->insert, at, cell.integer);
    if (cell.type == CELL_REAL)
        return sqlite3_bind_double(database->insert, at, cell.real);
    return cell.type == CELL_TEXT ? bind_text(database, at, cell.text)
                                  : sqlite3_bind_null(database->insert, at);
}

static bool insert_row(RowSink *sink, const Cell *cells, Error *error)
{
    DatabaseSink *database = (DatabaseSink *)sink;
    int result = SQLITE_OK;
    for (int i = 0; i < database->column_count && result == SQLITE_OK; i++)
        result = bind_cell(database, i + 1, cells[i]);
    if (result == SQLITE_OK)
        result = sqlite3_step(database->insert);
    sqlite3_reset(database->insert);
    return succeeded(database, result, error);
}

static bool end_table(RowSink *sink, Error *error)
{
    DatabaseSink *database = (DatabaseSink *)sink;
    sqlite3_finalize(database->insert);
    database->insert = NULL;
    return execute(database, "COMMIT", error);
}

bool database_sink_open(DatabaseSink *database, Budget *budget, const AtomicFile *file,
                        Error *error)
{
    *database = (DatabaseSink){{begin_table, insert_row, end_table},
                               file->path,
                               .sql.budget = budget,
                               .repaired.budget = budget};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    /* The file gets its name only when whole, so it needs no journal and no locks. */
    return succeeded(database, sqlite3_open_v2(file->temporary, &database->db, flags, "unix-none"),
                     error) &&
           execute(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error);
}

void database_sink_close(DatabaseSink *database)
{
    sqlite3_finalize(database->insert);
    sqlite3_close(database->db);
}
