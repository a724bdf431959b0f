/* A history's tables in ClickHouse, over HTTP. On a cluster, each table is a Distributed one in
 * front of a ReplicatedMergeTree called NAME_local on every shard. The statements suit every
 * version from 18.16 on. */
#include "base/http_client.h"
#include "base/text.h"
#include "history/row_binary.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_BYTES = 16 << 20, PATIENCE_S = 120, NAME_SIZE = 128 };
enum { UNKNOWN_TABLE = 60, UNKNOWN_DATABASE = 81 };
enum { UNKNOWN_USER = 192, ADDRESS_NOT_ALLOWED = 195, AUTHENTICATION_FAILED = 516 };

/* Whatever the user's profile says, an answer is whole or an error, and an insert has reached its
 * shard when it returns. */
#define STRICT_SETTINGS \
    "wait_end_of_query=1&skip_unavailable_shards=0&read_overflow_mode=throw" \
    "&result_overflow_mode=throw&timeout_overflow_mode=throw&insert_distributed_sync=1" \
    "&distributed_ddl_task_timeout=100"

/* A month of batches, so that reading the latest runs or deleting one touches little else. */
#define PARTITION " PARTITION BY intDiv(batch, 2592000000000000)"

typedef struct {
    Engine engine;
    Budget *budget;
    HttpClient client;
    const char *credentials; /* or NULL */
    Buffer url;              /* without a query */
    char database[NAME_SIZE], cluster[NAME_SIZE];
    bool exists;
    int64_t version;
    long refusal_code; /* ClickHouse's own, for the latest request; or 0 */
    const StoredTable *table;
    Buffer rows;
} ClickHouse;

static bool explain(ClickHouse *self, HttpResponse *response, Error *error)
{
    char *text = response->refusal;
    const char *code = text_after(text, "Code: ");
    long number = self->refusal_code = code ? strtol(code, NULL, 10) : 0;
    if (response->status == 401 || number == AUTHENTICATION_FAILED ||
        (number >= UNKNOWN_USER && number <= ADDRESS_NOT_ALLOWED))
        return fail(error, ERROR_PERMISSION_DENIED,
                    "ClickHouse refused the credentials: check TRACYD_HISTORY_CREDENTIALS or its "
                    "file");
    /* Anything but ClickHouse's own message, such as a proxy's page, might quote our headers. */
    if (!code)
        return fail(error, ERROR_IO,
                    "TRACYD_HISTORY_URL answered HTTP %ld, and not as ClickHouse does",
                    response->status);
    const char *password = self->credentials ? strchr(self->credentials, ':') + 1 : "";
    for (char *at = text; *password && (at = strstr(at, password)); at++)
        memset(at, '*', strlen(password));
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return fail(error, ERROR_IO, "ClickHouse failed: %.600s", text);
}

/* With `rows`, the statement goes in the URL and they are the body. Frees the statement. */
static bool send_statement(ClickHouse *self, Buffer *sql, const Buffer *rows,
                           RowBinaryReader *reader, Error *error)
{
    Buffer url = {.budget = self->budget};
    buffer_printf(&url, "%s/?" STRICT_SETTINGS "%s", self->url.data, rows ? "&query=" : "");
    if (rows)
        http_add_escaped(&url, buffer_text(sql));
    const Buffer *body = rows ? rows : sql;
    HttpRequest request = {"POST",
                           url.data,
                           .credentials = self->credentials,
                           .body = body->data,
                           .body_size = body->size,
                           .receive = reader ? row_binary_read : NULL,
                           .context = reader,
                           .patience_s = PATIENCE_S};
    HttpResponse response;
    self->refusal_code = 0;
    bool done = url.failed || sql->failed || body->failed
                    ? fail_memory(error, self->budget)
                    : http_send(&self->client, &request, &response, error) &&
                          (http_succeeded(&response) || explain(self, &response, error));
    buffer_free(&url);
    buffer_free(sql);
    return done;
}

static bool PRINTF_LIKE(3, 4) execute(ClickHouse *self, Error *error, const char *format, ...)
{
    Buffer sql = {.budget = self->budget};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&sql, format, args);
    va_end(args);
    return send_statement(self, &sql, NULL, NULL, error);
}

static bool begin_rows(RowSink *sink, const char *table, const Column *columns, size_t count,
                       Error *error)
{
    (void)columns, (void)count;
    ClickHouse *self = (ClickHouse *)sink;
    for (const StoredTable *const *known = stored_tables; (self->table = *known); known++)
        if (strcmp(self->table->name, table) == 0)
            return true;
    return fail(error, ERROR_INTERNAL, "a history has no table %s", table);
}

static bool send_rows(RowSink *sink, Error *error)
{
    ClickHouse *self = (ClickHouse *)sink;
    if (!self->rows.size && !self->rows.failed)
        return true;
    Buffer sql = {.budget = self->budget};
    buffer_printf(&sql, "INSERT INTO `%s`.%s (", self->database, self->table->name);
    selection_add_names(&(Selection){self->table}, &sql);
    buffer_add_text(&sql, ") FORMAT RowBinary");
    bool sent = send_statement(self, &sql, &self->rows, NULL, error);
    buffer_truncate(&self->rows, 0);
    return sent;
}

static bool add_row(RowSink *sink, const Cell *cells, Error *error)
{
    ClickHouse *self = (ClickHouse *)sink;
    row_binary_add(&self->rows, self->table, cells);
    return (self->rows.size < BATCH_BYTES && !self->rows.failed) || send_rows(sink, error);
}

static bool select_rows(Engine *engine, const Selection *selection, Error *error)
{
    ClickHouse *self = (ClickHouse *)engine;
    if (!self->exists)
        return true;
    Buffer sql = {.budget = self->budget};
    buffer_add_text(&sql, "SELECT ");
    selection_add_names(selection, &sql);
    buffer_printf(&sql, " FROM `%s`.%s WHERE %s FORMAT RowBinary", self->database,
                  selection->table->name, selection->condition);
    RowBinaryReader reader = {selection, {self->budget}, {self->budget}};
    bool done = send_statement(self, &sql, NULL, &reader, error) &&
                (!reader.pending.size ||
                 fail(error, ERROR_IO, "the answer from TRACYD_HISTORY_URL is not whole rows"));
    buffer_free(&reader.pending);
    buffer_free(&reader.texts);
    return done;
}

typedef struct {
    char text[NAME_SIZE + sizeof " ON CLUSTER ``"];
} Clause;

static Clause on_cluster(const ClickHouse *self)
{
    Clause clause = {""};
    if (self->cluster[0])
        snprintf(clause.text, sizeof clause.text, " ON CLUSTER `%s`", self->cluster);
    return clause;
}

static const char *local_suffix(const ClickHouse *self)
{
    return self->cluster[0] ? "_local" : "";
}

static bool erase_rows(Engine *engine, const StoredTable *table, const char *condition,
                       Error *error)
{
    ClickHouse *self = (ClickHouse *)engine;
    return execute(self, error, "ALTER TABLE `%s`.%s%s%s DELETE WHERE %s", self->database,
                   table->name, local_suffix(self), on_cluster(self).text, condition);
}

static void close_engine(Engine *engine)
{
    http_client_close(&((ClickHouse *)engine)->client);
}

static Buffer begin_definition(const ClickHouse *self, const StoredTable *table, const char *suffix)
{
    Buffer sql = {.budget = self->budget};
    buffer_printf(&sql, "CREATE TABLE IF NOT EXISTS `%s`.%s%s%s (", self->database, table->name,
                  suffix, on_cluster(self).text);
    for (size_t i = 0; i < table->column_count; i++) {
        CellType type = table->columns[i].type;
        buffer_printf(&sql, i < table->required_count ? "%s`%s` %s" : "%s`%s` Nullable(%s)",
                      i ? ", " : "", table->columns[i].name,
                      type == CELL_TEXT   ? "String"
                      : type == CELL_REAL ? "Float64"
                                          : "Int64");
    }
    buffer_add_text(&sql, ") ENGINE = ");
    return sql;
}

static bool create_table(ClickHouse *self, const StoredTable *table, Error *error)
{
    Buffer sql = begin_definition(self, table, local_suffix(self));
    if (self->cluster[0])
        buffer_printf(&sql, "ReplicatedMergeTree('/clickhouse/tables/{shard}/%s/%s', '{replica}')",
                      self->database, table->name);
    else
        buffer_add_text(&sql, "MergeTree()");
    buffer_printf(&sql, "%s ORDER BY (%s) SETTINGS index_granularity = 1024",
                  strcmp(table->shard_key, "batch") == 0 ? PARTITION : "", table->clickhouse_order);
    if (!send_statement(self, &sql, NULL, NULL, error))
        return false;
    if (!self->cluster[0])
        return true;
    sql = begin_definition(self, table, "");
    buffer_printf(&sql, "Distributed('%s', '%s', '%s_local', cityHash64(%s))", self->cluster,
                  self->database, table->name, table->shard_key);
    return send_statement(self, &sql, NULL, NULL, error);
}

/* The views are for people's own SQL. `format` comes last, and so tells that all else is there. */
static bool create_views(ClickHouse *self, Error *error)
{
    const char *database = self->database;
    Clause on = on_cluster(self);
    return execute(self, error,
                   "CREATE VIEW IF NOT EXISTS `%s`.runs%s AS SELECT * FROM (SELECT * FROM "
                   "`%s`.run_log ORDER BY revision DESC LIMIT 1 BY run_key) WHERE state = %d",
                   database, on.text, database, RUN_KEPT) &&
           execute(self, error,
                   "CREATE VIEW IF NOT EXISTS `%s`.zones%s AS SELECT * FROM `%s`.zone_rows WHERE "
                   "batch GLOBAL IN (SELECT zones_batch FROM `%s`.runs)",
                   database, on.text, database, database) &&
           execute(self, error,
                   "CREATE VIEW IF NOT EXISTS `%s`.format%s AS SELECT toInt64(%d) AS version, '%s' "
                   "AS cluster",
                   database, on.text, HISTORY_VERSION, self->cluster);
}

static bool create_tables(ClickHouse *self, Error *error)
{
    if (!execute(self, error, "CREATE DATABASE IF NOT EXISTS `%s`%s", self->database,
                 on_cluster(self).text))
        return false;
    for (const StoredTable *const *table = stored_tables; *table; table++)
        if (!create_table(self, *table, error))
            return false;
    return self->exists = create_views(self, error);
}

static bool take_format(void *context, const Cell *cells, Error *error)
{
    ClickHouse *self = context;
    self->version = cells[0].integer;
    return (is_plain_name(cells[1].text, strlen(cells[1].text)) &&
            text_copy(self->cluster, sizeof self->cluster, cells[1].text)) ||
           fail(error, ERROR_DAMAGED, "the database at TRACYD_HISTORY_URL is not a history");
}

/* An existing history says itself which cluster it is on. */
static bool check_format(ClickHouse *self, bool creates, Error *error)
{
    static const Column columns[] = {{"version", CELL_INTEGER}, {"cluster", CELL_TEXT}};
    static const StoredTable format = {"format", columns, 2, 2};
    self->exists = true;
    if (select_rows(&self->engine, &(Selection){&format, "1", .take = take_format, self}, error))
        return self->version
                   ? engine_check_version(self->version, error)
                   : fail(error, ERROR_IO, "TRACYD_HISTORY_URL did not answer as ClickHouse does");
    self->exists = false;
    return (self->refusal_code == UNKNOWN_TABLE || self->refusal_code == UNKNOWN_DATABASE) &&
           (!creates || create_tables(self, error));
}

static bool read_settings(ClickHouse *self, const HistorySettings *settings, Error *error)
{
    const char *path = url_path(settings->url), *name = path + (*path == '/');
    buffer_add(&self->url, settings->url, (size_t)(path - settings->url));
    if (self->url.failed)
        return fail_memory(error, self->budget);
    if (!text_copy(self->database, NAME_SIZE, *name ? name : "tracyd") ||
        !text_copy(self->cluster, NAME_SIZE, settings->cluster ? settings->cluster : ""))
        return fail(error, ERROR_INVALID_ARGUMENT, "the database's or cluster's name is too long");
    *strchrnul(self->database, '/') = '\0';
    self->client.ca_file = settings->ca_file;
    self->credentials = settings->credentials;
    return !settings->credentials_file ||
           (self->credentials = credentials_read(self->budget, settings->credentials_file, error));
}

Engine *clickhouse_engine_open(const EngineOptions *options, Error *error)
{
    ClickHouse *self = mem_alloc(options->budget, sizeof *self);
    if (!self) {
        budget_explain(options->budget, error);
        return NULL;
    }
    *self = (ClickHouse){{{begin_rows, add_row, send_rows}, select_rows, erase_rows, close_engine},
                         options->budget,
                         .client.progress = options->progress,
                         .url.budget = options->budget,
                         .rows.budget = options->budget};
    if (read_settings(self, options->settings, error) &&
        check_format(self, options->creates, error))
        return &self->engine;
    close_engine(&self->engine);
    return NULL;
}
