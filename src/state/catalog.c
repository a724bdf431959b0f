#include "state/catalog.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

/* Step N brings a catalog from version N to N + 1. A released step never changes. */
static const char *const migrations[] = {
    "CREATE TABLE captures(key TEXT PRIMARY KEY, kind TEXT NOT NULL, status TEXT, path TEXT,"
    " instance_id TEXT, program TEXT, host TEXT, end_reason TEXT, pid INTEGER, started_ns INTEGER,"
    " size_bytes INTEGER, noted_ns INTEGER NOT NULL);"
    "CREATE INDEX captures_by_instance ON captures(instance_id);"
    "CREATE TABLE evictions(at_ns INTEGER NOT NULL, instance_id TEXT NOT NULL,"
    " reason TEXT NOT NULL, path TEXT);",

    /* Version 1 has no stamps. tracyd's own files need none; the rest get one that no file has. */
    "CREATE TABLE copies(instance_id TEXT PRIMARY KEY, path TEXT NOT NULL, stamp INTEGER,"
    " noted_ns INTEGER NOT NULL);"
    "INSERT INTO copies SELECT instance_id, path, iif(path GLOB '*/recordings/*', NULL, 2),"
    " max(noted_ns) FROM (SELECT instance_id, path, noted_ns FROM captures UNION ALL"
    " SELECT instance_id, path, at_ns FROM evictions WHERE reason != 'replaced')"
    " WHERE path != '' AND instance_id IS NOT NULL GROUP BY instance_id;",
};

/* What is only history is forgotten beyond this many rows of each table, oldest first. */
#define MOST_HISTORY "5000"

enum { BUSY_TIMEOUT_MS = 500 };
/* A hung server may hold the write lock for good, and each try would cost the timeout. */
#define PAUSE_WHEN_BUSY (10 * NS_PER_S)

struct Catalog {
    char path[PATH_MAX];
    pthread_mutex_t lock; /* recursive; guards the rest */
    sqlite3 *db;
    ino_t inode;
    bool damaged;
    int64_t writes_resume;
    char problem[256]; /* the latest, so that it is logged once */
};

Catalog *catalog_new(const char *state_dir)
{
    Catalog *catalog = calloc(1, sizeof *catalog);
    Error unused;
    if (!catalog || !path_join(catalog->path, state_dir, "catalog.db", &unused)) {
        free(catalog);
        return NULL;
    }
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&catalog->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    return catalog;
}

static void disconnect(Catalog *catalog)
{
    sqlite3_close(catalog->db);
    catalog->db = NULL;
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    disconnect(catalog);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog);
}

static void note_problem(Catalog *catalog, const char *problem)
{
    if (strcmp(problem, catalog->problem) != 0)
        log_line("catalog: %s", problem);
    text_copy(catalog->problem, sizeof catalog->problem, problem);
}

static bool succeeded(Catalog *catalog, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    /* Any other error may pass, or be ours, and is no reason to set a sound catalog aside. */
    catalog->damaged |= status == SQLITE_CORRUPT || status == SQLITE_NOTADB;
    if (status == SQLITE_BUSY)
        catalog->writes_resume = clock_now() + PAUSE_WHEN_BUSY;
    note_problem(catalog, sqlite3_errmsg(catalog->db));
    return false;
}

static bool execute(Catalog *catalog, const char *sql)
{
    return succeeded(catalog, sqlite3_exec(catalog->db, sql, NULL, NULL, NULL));
}

static int read_number(Catalog *catalog, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    bool found = succeeded(catalog, sqlite3_prepare_v2(catalog->db, sql, -1, &statement, NULL)) &&
                 succeeded(catalog, sqlite3_step(statement));
    int number = found ? sqlite3_column_int(statement, 0) : -1;
    sqlite3_finalize(statement);
    return number;
}

static bool migrate(Catalog *catalog)
{
    int latest = (int)COUNT_OF(migrations), version = read_number(catalog, "PRAGMA user_version");
    if (version > latest)
        note_problem(catalog, "it was written by a later tracyd, and is left alone");
    if (version < 0 || version >= latest)
        return version == latest;
    if (!execute(catalog, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE"))
        return false;
    /* Another server may have got there first. */
    version = read_number(catalog, "PRAGMA user_version");
    for (; version >= 0 && version < latest; version++)
        if (!execute(catalog, migrations[version]))
            return false;
    char finish[64];
    snprintf(finish, sizeof finish, "PRAGMA user_version = %d; COMMIT", latest);
    return version == latest && execute(catalog, finish);
}

static bool is_whole(Catalog *catalog)
{
    sqlite3_stmt *statement = NULL;
    bool checked = succeeded(catalog, sqlite3_prepare_v2(catalog->db, "PRAGMA quick_check(1)", -1,
                                                         &statement, NULL)) &&
                   succeeded(catalog, sqlite3_step(statement));
    const char *verdict = checked ? (const char *)sqlite3_column_text(statement, 0) : NULL;
    bool is_sound = verdict && strcmp(verdict, "ok") == 0;
    catalog->damaged |= verdict && !is_sound;
    sqlite3_finalize(statement);
    return is_sound;
}

static void connect_once(Catalog *catalog)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    bool ready = succeeded(catalog, sqlite3_open_v2(catalog->path, &catalog->db, flags, NULL));
    struct stat status;
    catalog->inode = stat(catalog->path, &status) == 0 ? status.st_ino : 0;
    if (!ready || sqlite3_busy_timeout(catalog->db, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        !execute(catalog, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64;"
                          " PRAGMA wal_autocheckpoint = 16; PRAGMA journal_size_limit = 65536") ||
        !is_whole(catalog) || !migrate(catalog))
        disconnect(catalog);
}

static bool is_still_ours(const Catalog *catalog)
{
    struct stat status;
    return stat(catalog->path, &status) == 0 && status.st_ino == catalog->inode;
}

static void set_aside(Catalog *catalog)
{
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    disconnect(catalog);
    catalog->damaged = false;
    if (!is_still_ours(catalog))
        return;
    char from[PATH_MAX + 8], to[PATH_MAX + 48];
    long long stamp = clock_wall() / NS_PER_MS;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        snprintf(from, sizeof from, "%s%s", catalog->path, suffixes[i]);
        snprintf(to, sizeof to, "%s.damaged-%lld%s", catalog->path, stamp, suffixes[i]);
        rename(from, to);
    }
    log_line("catalog: damaged, so it was set aside as %s and is rebuilt from the recordings", to);
}

static bool ensure_connected(Catalog *catalog)
{
    if (catalog->db && !sqlite3_get_autocommit(catalog->db))
        return true;
    if (catalog->db && !is_still_ours(catalog))
        disconnect(catalog);
    if (!catalog->db && !catalog->damaged)
        connect_once(catalog);
    if (catalog->damaged) {
        set_aside(catalog);
        connect_once(catalog);
    }
    return catalog->db != NULL;
}

/* Takes the lock, which `finish` gives back, unless the catalog is NULL. */
static sqlite3_stmt *prepare(Catalog *catalog, const char *sql)
{
    if (!catalog)
        return NULL;
    pthread_mutex_lock(&catalog->lock);
    sqlite3_stmt *statement = NULL;
    bool is_write = !text_after(sql, "SELECT");
    if (!(is_write && clock_now() < catalog->writes_resume) && ensure_connected(catalog))
        succeeded(catalog, sqlite3_prepare_v2(catalog->db, sql, -1, &statement, NULL));
    return statement;
}

static bool step(Catalog *catalog, sqlite3_stmt *statement)
{
    int status = statement ? sqlite3_step(statement) : SQLITE_DONE;
    return status != SQLITE_DONE && succeeded(catalog, status);
}

static bool finish(Catalog *catalog, sqlite3_stmt *statement, Error *error)
{
    if (!catalog)
        return true;
    bool done = statement && sqlite3_finalize(statement) == SQLITE_OK;
    if (!done && error)
        error_set(error, ERROR_IO, "the catalog cannot be read: %s", catalog->problem);
    pthread_mutex_unlock(&catalog->lock);
    return done;
}

/* These two bind NULL for what is not known, and ignore a NULL statement. */
static void bind_text(sqlite3_stmt *statement, int index, const char *text)
{
    if (statement && text && *text)
        sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC);
}

static void bind_number(sqlite3_stmt *statement, int index, int64_t number)
{
    if (statement && number)
        sqlite3_bind_int64(statement, index, number);
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

void catalog_begin(Catalog *catalog)
{
    sqlite3_stmt *statement = prepare(catalog, "BEGIN");
    step(catalog, statement);
    sqlite3_finalize(statement);
}

void catalog_commit(Catalog *catalog)
{
    if (!catalog)
        return;
    if (catalog->db && !sqlite3_get_autocommit(catalog->db) && !execute(catalog, "COMMIT"))
        disconnect(catalog);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_note(Catalog *catalog, const CatalogEntry *entry)
{
    sqlite3_stmt *statement = prepare(
        catalog,
        "INSERT INTO captures VALUES (coalesce(?3, ?4 || ' ' || ?9), ?1, ?2, ?3, ?4, ?5, ?6, ?7,"
        " ?8, ?9, ?10, ?11) ON CONFLICT(key) DO UPDATE SET"
        " kind = iif(?1 = 'file', kind, ?1), status = coalesce(?2, status),"
        " instance_id = coalesce(?4, instance_id), program = coalesce(?5, program),"
        " host = coalesce(?6, host), end_reason = coalesce(?7, end_reason),"
        " pid = coalesce(?8, pid), started_ns = coalesce(?9, started_ns),"
        " size_bytes = coalesce(?10, size_bytes), noted_ns = iif(?4 IS NULL, noted_ns, ?11)");
    const char *texts[] = {entry->kind,    entry->status, entry->path,      entry->instance_id,
                           entry->program, entry->host,   entry->end_reason};
    const int64_t numbers[] = {entry->pid, entry->started_wall, entry->size_bytes, clock_wall()};
    int index = 1;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bind_text(statement, index++, texts[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        bind_number(statement, index++, numbers[i]);
    step(catalog, statement);
    finish(catalog, statement, NULL);
}

void catalog_note_file(Catalog *catalog, const char *instance_id, const char *path, uint64_t size,
                       const Trace *trace)
{
    CatalogEntry entry = {
        .kind = "file", .path = path, .instance_id = instance_id, .size_bytes = (int64_t)size};
    char host[128];
    if (trace->processes.count == 1) {
        const Process *process = trace->processes.items;
        process_host(trace, process, host, sizeof host);
        entry.host = host;
        entry.program = trace_string(trace, process->program);
        entry.pid = (int64_t)process->pid;
        entry.started_wall = (int64_t)process->capture_time * NS_PER_S;
    }
    catalog_note(catalog, &entry);
}

void catalog_note_eviction(Catalog *catalog, const CatalogEviction *eviction)
{
    sqlite3_stmt *statement = prepare(catalog, "INSERT INTO evictions VALUES (?, ?, ?, ?)");
    bind_number(statement, 1, eviction->wall);
    bind_text(statement, 2, eviction->instance_id);
    bind_text(statement, 3, eviction->reason);
    bind_text(statement, 4, eviction->path);
    step(catalog, statement);
    finish(catalog, statement, NULL);
}

bool catalog_is_current(Catalog *catalog, const char *path, int64_t size_bytes)
{
    sqlite3_stmt *statement =
        prepare(catalog, "SELECT 1 FROM captures WHERE key = ? AND size_bytes IS ?"
                         " AND status IN ('finished', 'interrupted', 'damaged')");
    bind_text(statement, 1, path);
    bind_number(statement, 2, size_bytes);
    bool current = step(catalog, statement);
    finish(catalog, statement, NULL);
    return current;
}

void catalog_mark_deleted(Catalog *catalog)
{
    sqlite3_stmt *statement = prepare(
        catalog, "SELECT key FROM captures WHERE kind IN ('recording', 'kept', 'upload', 'group')"
                 " AND status IS NOT 'deleted'");
    while (step(catalog, statement)) {
        char path[PATH_MAX];
        const char *key = text_at(statement, 0);
        if (key && text_copy(path, sizeof path, key) && access(path, F_OK) != 0 && errno == ENOENT)
            catalog_note(catalog, &(CatalogEntry){"file", "deleted", path});
    }
    finish(catalog, statement, NULL);
}

void catalog_forget_old_rows(Catalog *catalog)
{
    static const char *const deletions[] = {
        "DELETE FROM evictions WHERE rowid <= (SELECT max(rowid) FROM evictions) - " MOST_HISTORY,
        "DELETE FROM copies WHERE rowid IN (SELECT rowid FROM copies ORDER BY noted_ns DESC"
        " LIMIT -1 OFFSET " MOST_HISTORY ")",
        "DELETE FROM captures WHERE rowid IN (SELECT rowid FROM captures WHERE status = 'deleted'"
        " OR kind IN ('file', 'live') ORDER BY noted_ns DESC LIMIT -1 OFFSET " MOST_HISTORY ")",
    };
    for (size_t i = 0; i < COUNT_OF(deletions); i++) {
        sqlite3_stmt *statement = prepare(catalog, deletions[i]);
        step(catalog, statement);
        finish(catalog, statement, NULL);
    }
}

bool catalog_each_capture(Catalog *catalog, CatalogVisitor *visit, void *context, Error *error)
{
    sqlite3_stmt *statement =
        prepare(catalog, "SELECT kind, status, path, instance_id, program, host, end_reason, pid,"
                         " started_ns, size_bytes FROM captures"
                         " ORDER BY iif(kind IN ('file', 'upload'), noted_ns,"
                         " coalesce(started_ns, noted_ns)) DESC, key");
    for (bool more = true; more && step(catalog, statement);) {
        CatalogEntry entry = {text_at(statement, 0),
                              text_at(statement, 1),
                              text_at(statement, 2),
                              text_at(statement, 3),
                              text_at(statement, 4),
                              text_at(statement, 5),
                              text_at(statement, 6),
                              sqlite3_column_int64(statement, 7),
                              sqlite3_column_int64(statement, 8),
                              sqlite3_column_int64(statement, 9)};
        more = visit(context, &entry);
    }
    return finish(catalog, statement, error);
}

bool catalog_each_eviction(Catalog *catalog, EvictionVisitor *visit, void *context, Error *error)
{
    sqlite3_stmt *statement = prepare(
        catalog, "SELECT at_ns, instance_id, reason, path FROM evictions ORDER BY rowid DESC");
    for (bool more = true; more && step(catalog, statement);)
        more = visit(context,
                     &(CatalogEviction){sqlite3_column_int64(statement, 0), text_at(statement, 1),
                                        text_at(statement, 2), text_at(statement, 3)});
    return finish(catalog, statement, error);
}

void catalog_note_copy(Catalog *catalog, const char *instance_id, const char *path, uint64_t stamp)
{
    sqlite3_stmt *statement =
        prepare(catalog, "INSERT INTO copies VALUES (?1, coalesce(?2, ''), ?3, ?4)"
                         " ON CONFLICT(instance_id) DO UPDATE SET path = excluded.path, stamp = ?3,"
                         " noted_ns = ?4 WHERE path IS NOT excluded.path OR stamp IS NOT ?3");
    bind_text(statement, 1, instance_id);
    bind_text(statement, 2, path);
    bind_number(statement, 3, (int64_t)stamp);
    bind_number(statement, 4, clock_wall());
    step(catalog, statement);
    finish(catalog, statement, NULL);
}

bool catalog_find_copy(Catalog *catalog, const char *instance_id, Copy *copy)
{
    sqlite3_stmt *statement =
        prepare(catalog, "SELECT path, stamp FROM copies WHERE instance_id = ? AND path != ''");
    bind_text(statement, 1, instance_id);
    const char *found = step(catalog, statement) ? text_at(statement, 0) : NULL;
    if (found) {
        text_copy(copy->path, sizeof copy->path, found);
        copy->stamp = (uint64_t)sqlite3_column_int64(statement, 1);
    }
    finish(catalog, statement, NULL);
    return found != NULL;
}
