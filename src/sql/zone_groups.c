#include "sql/zone_groups.h"

#include "analysis/zones/groups.h"
#include "sql/declare.h"
#include "sql/scan.h"

/* The columns of the keys come first, then the figures, then the two arguments. */
#define DECLARATION \
    "CREATE TABLE x(name TEXT, function TEXT, file TEXT, line INTEGER, text TEXT, " \
    "parent_name TEXT, tid INTEGER, thread_name TEXT, process_id INTEGER, frame INTEGER, " \
    "ts INTEGER, count INTEGER, open_count INTEGER, total_ns INTEGER, self_ns INTEGER, " \
    "non_reentrant_count INTEGER, non_reentrant_ns INTEGER, min_ns INTEGER, max_ns INTEGER, " \
    "mean_ns INTEGER, p50_ns INTEGER, p90_ns INTEGER, p99_ns INTEGER, keys HIDDEN, " \
    "bucket_ns HIDDEN)"

enum { NAME, FUNCTION, FILE_NAME, LINE, TEXT, PARENT, TID, THREAD, PROCESS, FRAME, TS, FIGURES };
enum { PERCENTILES = FIGURES + 9, KEYS = PERCENTILES + 3, BUCKET };

/* The bits of a plan's number. */
enum { HAS_KEYS = 1, HAS_BUCKET = 2, WANTS_PERCENTILES = 4 };

typedef struct {
    sqlite3_vtab base;
    SqlTables *tables;
    TableKind kind;
} GroupTable;

/* In the inner loop of a join a cursor starts again for each outer row, so it keeps its result. */
typedef struct {
    sqlite3_vtab_cursor base;
    Budget *budget; /* holds `groups`; NULL until there are any */
    GroupQuery query;
    ZoneGroups groups;
    size_t row;
} GroupCursor;

static int connect_table(sqlite3 *db, void *tables, int count, const char *const *args,
                         sqlite3_vtab **out, char **message)
{
    (void)count, (void)message;
    int result = sqlite3_declare_vtab(db, DECLARATION);
    if (result != SQLITE_OK)
        return result;
    GroupTable *table = sqlite3_malloc(sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    bool of_gpu = sqlite3_strnicmp(args[0], "gpu", 3) == 0;
    *table = (GroupTable){.tables = tables, of_gpu ? TABLE_GPU_ZONES : TABLE_ZONES};
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    sqlite3_free(table);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table;
    int arguments = 0;
    info->idxNum = info->colUsed >> PERCENTILES & 7 ? WANTS_PERCENTILES : 0;
    for (int column = KEYS; column <= BUCKET; column++) {
        for (int i = 0; i < info->nConstraint; i++) {
            const struct sqlite3_index_constraint *term = &info->aConstraint[i];
            if (term->iColumn != column || term->op != SQLITE_INDEX_CONSTRAINT_EQ)
                continue;
            if (!term->usable)
                return SQLITE_CONSTRAINT;
            info->aConstraintUsage[i].argvIndex = ++arguments;
            info->aConstraintUsage[i].omit = true;
            info->idxNum |= column == KEYS ? HAS_KEYS : HAS_BUCKET;
            break;
        }
    }
    info->estimatedCost = 1000;
    info->estimatedRows = 1000;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    (void)table;
    GroupCursor *cursor = sqlite3_malloc(sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    *cursor = (GroupCursor){0};
    *out = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    budget_release(((GroupCursor *)base)->budget);
    sqlite3_free(base);
    return SQLITE_OK;
}

static bool read_arguments(int plan, sqlite3_value **values, Grouping *by, Error *error)
{
    const char *keys = plan & HAS_KEYS ? (const char *)sqlite3_value_text(*values++) : "site";
    if (!keys)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "give the keys, as in zone_groups('name,parent')");
    if (!grouping_parse(by, keys, error))
        return false;
    if (!(plan & HAS_BUCKET))
        return true;
    grouping_add(by, BY_TIME);
    by->bucket_ns = sqlite3_value_int64(*values);
    return (by->bucket_ns > 0 && by->bucket_ns < TIME_LIMIT) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "the second argument of zone_groups is the length "
                "of a bucket in ns, from 1 to 2^58");
}

static bool is_same_query(const GroupQuery *a, const GroupQuery *b)
{
    return a->with_percentiles == b->with_percentiles && a->by.bucket_ns == b->by.bucket_ns &&
           a->by.count == b->by.count && memcmp(a->by.keys, b->by.keys, sizeof a->by.keys) == 0;
}

static bool make_groups(GroupCursor *cursor, SqlTables *tables, Error *error)
{
    SqlGuard *guard = tables->guard;
    guard_leave();
    budget_release(cursor->budget);
    cursor->budget = budget_new(guard->budget, 0);
    Scope scope = {tables->trace, tables->filter, cursor->budget, &guard->progress, error};
    bool made = cursor->budget ? zone_groups(&scope, &cursor->query, &cursor->groups)
                               : fail_memory(error, guard->budget);
    guard_enter(guard);
    return made;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                      sqlite3_value **values)
{
    (void)unused, (void)count;
    GroupCursor *cursor = (GroupCursor *)base;
    const GroupTable *table = (const GroupTable *)base->pVtab;
    GroupQuery query = {table->kind, .sort = SORT_NOTHING, .most = SIZE_MAX,
                        .with_percentiles = plan & WANTS_PERCENTILES,
                        .limits = table->tables->group_limits};
    Error error;
    bool ready = read_arguments(plan, values, &query.by, &error);
    if (ready && !(cursor->budget && is_same_query(&query, &cursor->query))) {
        cursor->query = query;
        ready = make_groups(cursor, table->tables, &error);
    }
    if (!ready)
        guard_fail(table->tables->guard, &error);
    cursor->row = 0;
    return ready ? SQLITE_OK : SQLITE_INTERRUPT;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    ((GroupCursor *)base)->row++;
    return SQLITE_OK;
}

static int is_done(sqlite3_vtab_cursor *base)
{
    const GroupCursor *cursor = (const GroupCursor *)base;
    return cursor->row >= cursor->groups.rows.count;
}

static Cell text_cell(const char *text)
{
    return (Cell){text ? CELL_TEXT : CELL_NULL, .text = text};
}

static Cell integer_cell(int64_t value)
{
    return (Cell){value == ABSENT ? CELL_NULL : CELL_INTEGER, .integer = value};
}

static Cell key_cell(const ZoneKeys *keys, uint64_t code, int column)
{
    const ZoneLabel *site = zone_key_label(keys, code, BY_SITE);
    switch (column) {
    case NAME:
        return text_cell(zone_key_name(keys, code));
    case FUNCTION:
        return text_cell(site->function);
    case FILE_NAME:
        return text_cell(site->file);
    case LINE:
        return integer_cell(site->site == ABSENT ? ABSENT : site->line);
    case TEXT:
        return text_cell(zone_key_label(keys, code, BY_TEXT)->name);
    case PARENT:
        return text_cell(zone_key_parent(keys, code));
    case TID:
    case THREAD:
        return sql_decode(keys->trace, column == TID ? &as_tid : &as_thread_name,
                          zone_key_value(keys, code, BY_THREAD));
    case PROCESS:
        return integer_cell(zone_key_process(keys, code));
    default:
        return integer_cell(zone_key_value(keys, code, column == FRAME ? BY_FRAME : BY_TIME));
    }
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    const GroupCursor *cursor = (const GroupCursor *)base;
    const ZoneKeys *keys = &cursor->groups.keys;
    const ZoneGroup *group = &cursor->groups.rows.items[cursor->row];
    int64_t figures[ZONE_GROUP_FIGURES];
    zone_group_figures(group, figures);
    Cell cell =
        column < FIGURES ? key_cell(keys, group->code, column)
        : column < KEYS
            ? integer_cell(figures[column - FIGURES])
            : integer_cell(column == BUCKET && keys->by.bucket_ns ? keys->by.bucket_ns : ABSENT);
    /* A folded name goes with the cursor's budget, which SQLite's use of it may outlast. */
    if (cell.type == CELL_TEXT)
        sqlite3_result_text(context, cell.text, -1, SQLITE_TRANSIENT);
    else if (cell.type == CELL_INTEGER)
        sqlite3_result_int64(context, cell.integer);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const GroupCursor *cursor = (const GroupCursor *)base;
    *rowid = (sqlite3_int64)cursor->groups.rows.items[cursor->row].code;
    return SQLITE_OK;
}

int sql_add_zone_groups(sqlite3 *db, SqlTables *tables)
{
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = best_index,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_scan,
                                          .xNext = next_row,
                                          .xEof = is_done,
                                          .xColumn = read_column,
                                          .xRowid = read_rowid};
    int result = sqlite3_create_module(db, "zone_groups", &module, tables);
    return result == SQLITE_OK ? sqlite3_create_module(db, "gpu_zone_groups", &module, tables)
                               : result;
}
