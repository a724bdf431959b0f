#include "import/nsight/database.h"

#include "base/file.h"
#include "store/columns.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define VFS_NAME "tracyd-descriptor"

/* Reading a sound file takes under one step of SQLite's for each byte. Pages that refer to each
 * other many times over would take far more. */
enum { STEPS_IN_CHECK = 20000, MOST_STEPS_PER_BYTE = 8, TYPICAL_ROW_BYTES = 50 };
enum { MOST_SCHEMA_BYTES = 1 << 20, MOST_VALUE_BYTES = 256 << 20 };

/* A file system for SQLite in which a file's name is the number of an open descriptor. */

typedef struct {
    sqlite3_file base;
    int fd;
} DescriptorFile;

static int file_read(sqlite3_file *file, void *out, int size, sqlite3_int64 offset)
{
    ssize_t got = read_at(((DescriptorFile *)file)->fd, out, (size_t)size, (uint64_t)offset);
    /* SQLite would take the missing part of a page that is cut short for zeros. */
    return got < 0 ? SQLITE_IOERR_READ : got < size ? SQLITE_CORRUPT : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(((DescriptorFile *)file)->fd, &status) != 0)
        return SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return SQLITE_OK;
}

static int file_close(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

static int file_lock(sqlite3_file *file, int level)
{
    (void)file, (void)level;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

/* SQLite looks for no journal beside a file that is immutable, and never writes to it. */
static int file_traits(sqlite3_file *file)
{
    (void)file;
    return SQLITE_IOCAP_IMMUTABLE;
}

static int open_descriptor(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                           int *flags_used)
{
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = file_close,
                                               .xRead = file_read,
                                               .xFileSize = file_size,
                                               .xLock = file_lock,
                                               .xUnlock = file_lock,
                                               .xFileControl = file_control,
                                               .xDeviceCharacteristics = file_traits};
    (void)vfs;
    file->pMethods = NULL;
    if (!name || !(flags & SQLITE_OPEN_MAIN_DB) || !(flags & SQLITE_OPEN_READONLY))
        return SQLITE_CANTOPEN;
    *(DescriptorFile *)file = (DescriptorFile){{&methods}, (int)strtol(name, NULL, 10)};
    if (flags_used)
        *flags_used = flags;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int capacity, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)capacity, "%s", name);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    static sqlite3_vfs vfs;
    const sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    if (!system)
        return;
    vfs = *system;
    vfs.zName = VFS_NAME;
    vfs.szOsFile = sizeof(DescriptorFile);
    vfs.xOpen = open_descriptor;
    vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&vfs, 0);
}

/* Returns nonzero to stop the statement. */
static int on_steps(void *context)
{
    Database *database = context;
    uint64_t read = database->rows * TYPICAL_ROW_BYTES;
    read = read < database->size ? read : database->size;
    database->steps += STEPS_IN_CHECK;
    database->is_cancelled =
        !progress_report(database->progress, 4 * read, 5 * database->size, database->error);
    return database->is_cancelled || database->steps / MOST_STEPS_PER_BYTE > database->size + MIB;
}

static bool explain(Database *database, int result, const char *table)
{
    if (database->is_cancelled)
        return false;
    if (result == SQLITE_NOMEM)
        return fail_memory(database->error, database->scratch);
    return fail(database->error, (result & 0xff) == SQLITE_IOERR ? ERROR_IO : ERROR_DAMAGED,
                "the table %.100s of the database cannot be read: %.200s. Export or copy it again.",
                table,
                result == SQLITE_INTERRUPT ? "it gives more rows than the file can hold"
                                           : sqlite3_errmsg(database->db));
}

bool database_open(Database *database, int fd, Budget *scratch, Progress *progress, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    *database = (Database){NULL, scratch, progress, error};
    char name[16];
    snprintf(name, sizeof name, "%d", fd);
    struct stat status;
    database->size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    int result =
        sqlite3_open_v2(name, &database->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, VFS_NAME);
    if (result != SQLITE_OK)
        return explain(database, result, "sqlite_schema");

    sqlite3 *db = database->db;
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, MOST_SCHEMA_BYTES);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES);
    sqlite3_progress_handler(db, STEPS_IN_CHECK, on_steps, database);
    result = sqlite3_exec(db, "PRAGMA cell_size_check = ON; SELECT 1 FROM sqlite_schema LIMIT 1",
                          NULL, NULL, NULL);
    return result == SQLITE_OK || explain(database, result, "sqlite_schema");
}

void database_close(Database *database)
{
    sqlite3_close(database->db);
}

/* This is false for a view. */
bool database_has_table(Database *database, const char *table)
{
    return sqlite3_table_column_metadata(database->db, NULL, table, NULL, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

int64_t row_integer(Row *row, int column)
{
    sqlite3_value *value = sqlite3_column_value(row, column);
    return sqlite3_value_type(value) == SQLITE_INTEGER ? sqlite3_value_int64(value) : ABSENT;
}

const char *row_text(Row *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

/* Frees `sql`, which is from sqlite3_mprintf. */
static bool run(Database *database, const char *table, char *sql, RowVisitor *visit, void *context)
{
    Row *row = NULL;
    int result = sql ? sqlite3_prepare_v2(database->db, sql, -1, &row, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    bool going = result == SQLITE_OK;
    while (going && (result = sqlite3_step(row)) == SQLITE_ROW) {
        database->rows++;
        going = visit(context, row);
    }
    bool done = result == SQLITE_DONE || (result != SQLITE_ROW && explain(database, result, table));
    sqlite3_finalize(row);
    return done;
}

typedef struct {
    const char *const *wanted;
    bool found[ROW_MAX_COLUMNS], any;
} ColumnSearch;

/* A generated column would run the file's own SQL. table_info does not list those. */
static bool on_column(void *context, Row *row)
{
    ColumnSearch *search = context;
    for (int i = 0; i < ROW_MAX_COLUMNS && search->wanted[i]; i++)
        if (sqlite3_stricmp(search->wanted[i], row_text(row, 1)) == 0)
            search->any = search->found[i] = true;
    return true;
}

static bool find_columns(Database *database, const char *table, ColumnSearch *search)
{
    return !database_has_table(database, table) ||
           run(database, table, sqlite3_mprintf("PRAGMA table_info(\"%w\")", table), on_column,
               search);
}

bool database_visit(Database *database, const char *table,
                    const char *const columns[ROW_MAX_COLUMNS], RowVisitor *visit, void *context)
{
    ColumnSearch search = {columns};
    if (!find_columns(database, table, &search))
        return false;
    if (!search.any)
        return true;
    sqlite3_str *sql = sqlite3_str_new(database->db);
    for (int i = 0; i < ROW_MAX_COLUMNS && columns[i]; i++)
        sqlite3_str_appendf(sql, search.found[i] ? "%s \"%w\"" : "%s NULL", i ? "," : "SELECT",
                            columns[i]);
    sqlite3_str_appendf(sql, " FROM \"%w\"", table);
    return run(database, table, sqlite3_str_finish(sql), visit, context);
}
