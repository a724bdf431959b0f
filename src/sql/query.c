#include "sql/query.h"

#include "base/clock.h"
#include "base/text.h"
#include "sql/explain.h"
#include "sql/functions.h"
#include "sql/group_rewrite.h"
#include "sql/zone_groups.h"

#define FAST_GROUPING \
    "SELECT * FROM zone_groups('parent,name') groups zones natively, many times faster: by any " \
    "of site, name, text, thread, process, parent and frame, and by time with a bucket's ns as " \
    "its " \
    "second argument. To join zones to their parents' names, read zones.parent_name"

typedef struct SqlConnection {
    SqlGuard guard;
    SqlTables tables;
    const char *sql;
    sqlite3 *db;
    sqlite3_stmt *statement;
    sqlite3_stmt *as_typed; /* if `statement` is a rewritten one that has given no row yet */
    int64_t started;
    SqlRefusal refusal;
} Connection;

static bool is_allowed_function(const char *name)
{
    for (const char *const *allowed = sql_allowed_functions; *allowed; allowed++)
        if (sqlite3_stricmp(name, *allowed) == 0)
            return true;
    return false;
}

static int authorize(void *data, int action, const char *table, const char *name,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    Connection *connection = data;
    /* Declaring a virtual table goes through the motions of updating a row of the schema. */
    bool on_schema = table && sqlite3_strnicmp(table, "sqlite_", strlen("sqlite_")) == 0;
    if (action == SQLITE_SELECT || action == SQLITE_RECURSIVE ||
        (action == SQLITE_READ && (!on_schema || strcmp(name, "ROWID") == 0)) ||
        (action == SQLITE_UPDATE && on_schema) ||
        (action == SQLITE_FUNCTION && is_allowed_function(name)))
        return SQLITE_OK;
    if (action == SQLITE_READ || action == SQLITE_PRAGMA)
        connection->refusal = REFUSED_SCHEMA;
    else if (action != SQLITE_FUNCTION)
        connection->refusal = REFUSED_CHANGE;
    return SQLITE_DENY;
}

/* Whether SQLite itself may be grouping zones, row by row. */
static bool groups_slowly(const Connection *connection)
{
    return connection->tables.reads_zones && strcasestr(connection->sql, "group by");
}

static void report_failure(Connection *connection, int result, Error *error)
{
    if (connection->guard.stopped)
        *error = connection->guard.reason;
    else if (result == SQLITE_NOMEM)
        budget_explain(NULL, error);
    else
        sql_explain(connection->db, connection->sql, connection->refusal,
                    connection->tables.used_tables, error);
    if (error->code == ERROR_TIMEOUT && groups_slowly(connection))
        error_append(error, ". " FAST_GROUPING);
}

static bool only_comments(Connection *connection, const char *rest)
{
    while (*rest) {
        sqlite3_stmt *statement = NULL;
        int result = sqlite3_prepare_v2(connection->db, rest, -1, &statement, &rest);
        sqlite3_finalize(statement);
        if (result != SQLITE_OK || statement)
            return false;
    }
    return true;
}

static bool prepare(Connection *connection, Error *error)
{
    const char *rest = "";
    int result = guard_connect(&connection->db);
    if (result == SQLITE_OK)
        result = sql_add_tables(connection->db, &connection->tables);
    if (result == SQLITE_OK)
        result = sql_add_zone_groups(connection->db, &connection->tables);
    if (result == SQLITE_OK)
        result = sql_add_functions(connection->db);
    if (result == SQLITE_OK)
        result = sqlite3_set_authorizer(connection->db, authorize, connection);
    if (result == SQLITE_OK)
        result =
            sqlite3_prepare_v2(connection->db, connection->sql, -1, &connection->statement, &rest);
    if (result == SQLITE_OK && connection->statement &&
        !sqlite3_stmt_readonly(connection->statement))
        connection->refusal = REFUSED_CHANGE;
    if (result == SQLITE_OK && !connection->refusal && !only_comments(connection, rest))
        connection->refusal = REFUSED_SECOND_STATEMENT;
    if (result != SQLITE_OK || connection->refusal) {
        report_failure(connection, result, error);
        return false;
    }
    if (sqlite3_bind_parameter_count(connection->statement))
        return fail(error, ERROR_SQL,
                    "there are no parameters. Write the values into the statement");
    if (!connection->statement)
        return fail(error, ERROR_SQL, "there is no statement. Try: SELECT * FROM zones LIMIT 5");
    guard_statement(connection->statement);
    return true;
}

static bool describe_columns(SqlQuery *query, Error *error)
{
    Connection *connection = query->connection;
    Budget *budget = connection->guard.budget;
    query->column_count = (size_t)sqlite3_column_count(connection->statement);
    query->columns = mem_zeroed(budget, query->column_count, sizeof *query->columns);
    query->values = mem_zeroed(budget, query->column_count, sizeof *query->values);
    bool copied = query->columns && query->values;
    for (size_t i = 0; i < query->column_count && copied; i++) {
        guard_enter(&connection->guard);
        const char *name = sqlite3_column_name(connection->statement, (int)i);
        guard_leave();
        name = name ? mem_string(budget, name) : NULL;
        copied = name != NULL;
        if (copied)
            query->columns[i] = (Column){name, CELL_ANY, unit_by_convention(name)};
    }
    return copied || fail_memory(error, budget);
}

/* The statement as typed has named the columns by now, and is kept to fall back on. */
static void try_rewrite(Connection *connection)
{
    Buffer sql = {.budget = connection->guard.budget};
    sqlite3_stmt *rewritten = NULL;
    ZoneLimits limits;
    if (sql_rewrite_grouping(connection->tables.trace, &connection->tables.filter, connection->sql,
                             &sql, &limits)) {
        guard_enter(&connection->guard);
        sqlite3_prepare_v2(connection->db, sql.data, -1, &rewritten, NULL);
        guard_leave();
    }
    if (rewritten) {
        connection->as_typed = connection->statement;
        connection->statement = rewritten;
        connection->tables.group_limits = limits;
        connection->tables.reads_zones = false;
    }
    buffer_free(&sql);
}

bool sql_query_open(SqlQuery *query, const SqlRequest *request, Error *error)
{
    Connection *connection = mem_zeroed(request->budget, 1, sizeof *connection);
    *query = (SqlQuery){.connection = connection};
    if (!connection)
        return fail_memory(error, request->budget);
    SqlGuard *guard = &connection->guard;
    bool opened = guard_start(guard, request->budget, request->memory_limit, request->timeout_s,
                              request->progress, error);
    if (opened) {
        connection->tables = (SqlTables){request->trace, request->filter, guard};
        connection->sql = request->sql;
        connection->started = clock_now();
        guard_enter(guard);
        opened = prepare(connection, error);
        guard_leave();
    }
    opened = opened && describe_columns(query, error);
    if (opened)
        try_rewrite(connection);
    else
        sql_query_close(query);
    return opened;
}

static int read_values(SqlQuery *query)
{
    sqlite3_stmt *statement = query->connection->statement;
    size_t text_bytes = 0;
    for (int i = 0; i < (int)query->column_count; i++) {
        Cell *value = &query->values[i];
        int type = sqlite3_column_type(statement, i);
        if (type == SQLITE_NULL) {
            *value = (Cell){CELL_NULL};
        } else if (type == SQLITE_INTEGER) {
            *value = (Cell){CELL_INTEGER, .integer = sqlite3_column_int64(statement, i)};
        } else if (type == SQLITE_FLOAT) {
            *value = (Cell){CELL_REAL, .real = sqlite3_column_double(statement, i)};
        } else {
            const char *text = (const char *)sqlite3_column_text(statement, i);
            if (!text && sqlite3_errcode(query->connection->db) == SQLITE_NOMEM)
                return SQLITE_NOMEM;
            *value = (Cell){CELL_TEXT, .text = text ? text : ""};
            text_bytes += (size_t)sqlite3_column_bytes(statement, i);
        }
    }
    /* The caller's time with the row counts too. */
    return guard_spend(text_bytes) ? SQLITE_ROW : SQLITE_INTERRUPT;
}

/* Native groups must fit in memory, while SQLite can sort on disk. */
static int step(Connection *connection)
{
    SqlGuard *guard = &connection->guard;
    int result = sqlite3_step(connection->statement);
    sqlite3_stmt *as_typed = connection->as_typed;
    if (!as_typed)
        return result;
    connection->as_typed = NULL;
    bool is_too_large = guard->stopped && (guard->reason.code == ERROR_OUT_OF_MEMORY ||
                                           guard->reason.code == ERROR_TOO_LARGE);
    if (!is_too_large) {
        sqlite3_finalize(as_typed);
        return result;
    }
    sqlite3_finalize(connection->statement);
    connection->statement = as_typed;
    connection->tables.reads_zones = true;
    guard->stopped = false;
    guard->progress.cancelled = false;
    return sqlite3_step(as_typed);
}

SqlStep sql_query_next(SqlQuery *query, Error *error)
{
    Connection *connection = query->connection;
    guard_enter(&connection->guard);
    int result = step(connection);
    if (result == SQLITE_ROW)
        result = read_values(query);
    bool failed = connection->guard.stopped || (result != SQLITE_ROW && result != SQLITE_DONE);
    if (failed)
        report_failure(connection, result, error);
    guard_leave();
    return failed ? SQL_FAILED : result == SQLITE_ROW ? SQL_ROW : SQL_DONE;
}

void sql_query_close(SqlQuery *query)
{
    Connection *connection = query->connection;
    guard_enter(&connection->guard);
    sqlite3_finalize(connection->statement);
    sqlite3_finalize(connection->as_typed);
    sqlite3_close(connection->db);
    guard_leave();
    guard_end(&connection->guard);
    mem_free(connection);
}

static bool is_named_before(const SqlQuery *query, size_t column)
{
    for (size_t i = 0; i < column; i++)
        if (sqlite3_stricmp(query->columns[i].name, query->columns[column].name) == 0)
            return true;
    return false;
}

bool sql_query_distinguish_names(SqlQuery *query, Error *error)
{
    SqlGuard *guard = &query->connection->guard;
    for (size_t i = 0; i < query->column_count; i++) {
        const char *name = query->columns[i].name;
        Buffer renamed = {.budget = guard->budget};
        for (size_t number = 2; is_named_before(query, i); number++) {
            buffer_truncate(&renamed, 0);
            buffer_printf(&renamed, "%s_%zu", name, number);
            if (renamed.failed)
                return fail_memory(error, guard->budget);
            query->columns[i].name = renamed.data;
        }
        if (!progress_check(&guard->progress, error)) {
            *error = guard->reason;
            return false;
        }
    }
    return true;
}

bool sql_query_hint(const SqlQuery *query, Error *hint)
{
    const SqlTables *tables = &query->connection->tables;
    const SqlDecoder *decoder = tables->unknown.decoder;
    if (!decoder) {
        const char *advice = query->connection->guard.advice;
        if (!advice && groups_slowly(query->connection) &&
            clock_now() - query->connection->started > NS_PER_S)
            advice = FAST_GROUPING;
        if (advice)
            error_set(hint, ERROR_INVALID_ARGUMENT, "%s", advice);
        return advice != NULL;
    }
    NearMatches near = {.wanted = tables->unknown.name};
    for (size_t i = 0, count = decoder->domain(tables->trace); i < count; i++)
        near_consider(&near, decoder->text(tables->trace, (int64_t)i));
    error_set(hint, ERROR_NOT_FOUND, "\"%s\" is not a %s in this capture.", near.wanted,
              decoder->noun);
    near_suggest(&near, hint);
    return true;
}
