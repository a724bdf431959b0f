/* A history's tables in one SQLite file. It uses a rollback journal, so that between calls the
 * file is whole by itself, for a CI cache to copy or a read-only mount to serve. */
#include "base/clock.h"
#include "base/file.h"
#include "history/engine.h"

#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

enum { ROWS_BETWEEN_CHECKS = 4096, BUSY_PAUSE_MS = 10, MOST_BUSY_PAUSES = 12000 };

typedef struct {
    Engine engine;
    Budget *budget;
    Progress *progress;
    char path[PATH_MAX];
    sqlite3 *db;
    sqlite3_stmt *insert;
} SqliteEngine;

static bool explain(SqliteEngine *self, Error *error)
{
    if (!progress_check(self->progress, error))
        return false;
    int status = sqlite3_errcode(self->db);
    ErrorCode code = status == SQLITE_FULL                                 ? ERROR_DISK_FULL
                     : status == SQLITE_CORRUPT || status == SQLITE_NOTADB ? ERROR_DAMAGED
                     : status == SQLITE_BUSY                               ? ERROR_TIMEOUT
                                                                           : ERROR_IO;
    return fail(error, code, "cannot use the history %s: %s", self->path, sqlite3_errmsg(self->db));
}

static bool execute(SqliteEngine *self, const char *sql, Error *error)
{
    return sqlite3_exec(self->db, sql, NULL, NULL, NULL) == SQLITE_OK || explain(self, error);
}

/* Frees the text. */
static bool prepare(SqliteEngine *self, Buffer *sql, sqlite3_stmt **statement, Error *error)
{
    bool done = sql->failed
                    ? fail_memory(error, self->budget)
                    : sqlite3_prepare_v2(self->db, sql->data, -1, statement, NULL) == SQLITE_OK ||
                          explain(self, error);
    buffer_free(sql);
    return done;
}

static bool run_once(SqliteEngine *self, Buffer *sql, Error *error)
{
    bool done = sql->failed ? fail_memory(error, self->budget) : execute(self, sql->data, error);
    buffer_free(sql);
    return done;
}

static bool begin_rows(RowSink *sink, const char *table, const Column *columns, size_t count,
                       Error *error)
{
    (void)columns;
    SqliteEngine *self = (SqliteEngine *)sink;
    Buffer sql = {.budget = self->budget};
    buffer_printf(&sql, "INSERT OR IGNORE INTO %s VALUES (?", table);
    for (size_t i = 1; i < count; i++)
        buffer_add_text(&sql, ", ?");
    buffer_add_text(&sql, ")");
    return prepare(self, &sql, &self->insert, error) && execute(self, "BEGIN IMMEDIATE", error);
}

static int bind_cell(sqlite3_stmt *statement, int place, Cell cell)
{
    switch (cell.type) {
    case CELL_INTEGER:
        return sqlite3_bind_int64(statement, place, cell.integer);
    case CELL_REAL:
        return sqlite3_bind_double(statement, place, cell.real);
    case CELL_TEXT:
        return sqlite3_bind_text(statement, place, cell.text, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

static bool add_row(RowSink *sink, const Cell *cells, Error *error)
{
    SqliteEngine *self = (SqliteEngine *)sink;
    for (int i = 0; i < sqlite3_bind_parameter_count(self->insert); i++)
        if (bind_cell(self->insert, i + 1, cells[i]) != SQLITE_OK)
            return explain(self, error);
    bool added = sqlite3_step(self->insert) == SQLITE_DONE || explain(self, error);
    sqlite3_reset(self->insert);
    return added;
}

static bool end_rows(RowSink *sink, Error *error)
{
    SqliteEngine *self = (SqliteEngine *)sink;
    sqlite3_finalize(self->insert);
    self->insert = NULL;
    return execute(self, "COMMIT", error);
}

static Cell read_cell(sqlite3_stmt *statement, int place, CellType type)
{
    sqlite3_value *value = sqlite3_column_value(statement, place);
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return (Cell){CELL_NULL};
    if (type == CELL_INTEGER)
        return (Cell){type, .integer = sqlite3_value_int64(value)};
    if (type == CELL_REAL)
        return (Cell){type, .real = sqlite3_value_double(value)};
    const char *text = (const char *)sqlite3_value_text(value);
    return (Cell){type, .text = text ? text : ""};
}

static bool select_rows(Engine *engine, const Selection *selection, Error *error)
{
    SqliteEngine *self = (SqliteEngine *)engine;
    Buffer sql = {.budget = self->budget};
    buffer_add_text(&sql, "SELECT ");
    selection_add_names(selection, &sql);
    buffer_printf(&sql, " FROM %s WHERE %s", selection->table->name, selection->condition);
    sqlite3_stmt *statement;
    if (!prepare(self, &sql, &statement, error))
        return false;

    Cell cells[MOST_STORED_COLUMNS] = {0};
    size_t width = selection_width(selection);
    bool going = true;
    int status = SQLITE_DONE;
    for (size_t row = 1; going && (status = sqlite3_step(statement)) == SQLITE_ROW; row++) {
        for (size_t i = 0; i < width; i++) {
            size_t column = selection_column(selection, i);
            cells[column] = read_cell(statement, (int)i, selection->table->columns[column].type);
        }
        going = selection->take(selection->context, cells, error) &&
                (row % ROWS_BETWEEN_CHECKS || progress_check(self->progress, error));
    }
    going = going && (status == SQLITE_DONE || explain(self, error));
    sqlite3_finalize(statement);
    return going;
}

static bool erase_rows(Engine *engine, const StoredTable *table, const char *condition,
                       Error *error)
{
    SqliteEngine *self = (SqliteEngine *)engine;
    Buffer sql = {.budget = self->budget};
    buffer_printf(&sql, "DELETE FROM %s WHERE %s", table->name, condition);
    return !table->sqlite_key || run_once(self, &sql, error);
}

static void close_engine(Engine *engine)
{
    SqliteEngine *self = (SqliteEngine *)engine;
    sqlite3_finalize(self->insert);
    sqlite3_close(self->db);
}

static void add_definition(const StoredTable *table, Buffer *sql)
{
    buffer_printf(sql, "CREATE TABLE IF NOT EXISTS %s(", table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        CellType type = table->columns[i].type;
        buffer_printf(sql, "`%s` %s%s, ", table->columns[i].name,
                      type == CELL_TEXT   ? "TEXT"
                      : type == CELL_REAL ? "REAL"
                                          : "INTEGER",
                      i < table->required_count ? " NOT NULL" : "");
    }
    buffer_printf(sql, "PRIMARY KEY (%s)) WITHOUT ROWID;", table->sqlite_key);
}

static bool create_tables(SqliteEngine *self, Error *error)
{
    Buffer sql = {.budget = self->budget};
    buffer_add_text(&sql, "BEGIN IMMEDIATE;");
    for (const StoredTable *const *table = stored_tables; *table; table++)
        if ((*table)->sqlite_key)
            add_definition(*table, &sql);
    buffer_printf(&sql, "PRAGMA user_version = %d; COMMIT", HISTORY_VERSION);
    return run_once(self, &sql, error);
}

static bool check_format(SqliteEngine *self, Error *error)
{
    sqlite3_stmt *statement = NULL;
    bool found =
        (sqlite3_prepare_v2(self->db, "PRAGMA user_version", -1, &statement, NULL) == SQLITE_OK &&
         sqlite3_step(statement) == SQLITE_ROW) ||
        explain(self, error);
    int version = found ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    return found && (version ? engine_check_version(version, error) : create_tables(self, error));
}

static int wait_while_busy(void *context, int pauses)
{
    const SqliteEngine *self = context;
    Error unused;
    clock_sleep(BUSY_PAUSE_MS * NS_PER_MS);
    return pauses < MOST_BUSY_PAUSES && progress_check(self->progress, &unused);
}

static bool open_database(SqliteEngine *self, const EngineOptions *options, Error *error)
{
    if (!path_join(self->path, options->settings->dir, "history.db", error) ||
        (options->creates && !make_folders(options->settings->dir, 0700, error)))
        return false;
    bool is_missing = !options->creates && access(self->path, F_OK) != 0 && errno == ENOENT;
    if (sqlite3_open_v2(is_missing ? ":memory:" : self->path, &self->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return explain(self, error);
    sqlite3_busy_handler(self->db, wait_while_busy, self);
    return check_format(self, error);
}

Engine *sqlite_engine_open(const EngineOptions *options, Error *error)
{
    SqliteEngine *self = mem_alloc(options->budget, sizeof *self);
    if (!self) {
        budget_explain(options->budget, error);
        return NULL;
    }
    *self = (SqliteEngine){{{begin_rows, add_row, end_rows}, select_rows, erase_rows, close_engine},
                           options->budget,
                           options->progress};
    if (open_database(self, options, error))
        return &self->engine;
    close_engine(&self->engine);
    return NULL;
}
