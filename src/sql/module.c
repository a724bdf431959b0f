#include "sql/module.h"

#include "base/text.h"
#include "sql/plan.h"
#include "store/zones.h"

enum {
    SAMPLED_PARTS = 1024,
    MOST_NAMES_CHECKED = 32,
    /* In rows tested by a scan: what it costs to index a row, and to fetch one by the index. */
    WORK_OF_INDEXING = 4,
    WORK_OF_FETCH = 8
};

typedef struct {
    sqlite3_vtab base;
    SqlTables *tables;
    SqlSource source;
    double rows; /* an estimate */
    SqlPlan **plans;
    int plan_count;
} VirtualTable;

typedef struct {
    sqlite3_vtab_cursor base;
    SqlPlan *scanning;       /* the plan that the work of `scan` counts for, if any */
    const SqlLookup *lookup; /* if set, the rows are those of its `found` that pass */
    SqlLookup *ordered;      /* if set, the rows are its `found` */
    SqlRowRange found;
    char *texts; /* of the conditions */
    bool done;
    SqlScan scan;
} Cursor;

/* Tables */

static double estimate_rows(const SqlSource *source)
{
    size_t stride = source->part_count / SAMPLED_PARTS + 1;
    double rows = 0;
    for (size_t i = 0; i < source->part_count; i += stride) {
        SqlPart part = source->table->part(source, i);
        rows += (double)(part.end - part.first) * (double)stride;
    }
    return rows;
}

static bool open_source(SqlTables *tables, SqlSource *source, Buffer *declaration)
{
    Error error;
    guard_leave();
    buffer_add_text(declaration, "CREATE TABLE x");
    sql_declare_columns(source->table, declaration);
    bool opened =
        declaration->failed ? fail_memory(&error, source->budget) : sql_source_open(source, &error);
    if (!opened)
        guard_fail(tables->guard, &error);
    guard_enter(tables->guard);
    return opened;
}

static bool has_zone_ids(const SqlTable *table)
{
    const SqlColumn *column = table->columns;
    while (column->name && column->key != KEY_ZONE)
        column++;
    return column->name != NULL;
}

static int connect_table(sqlite3 *db, void *data, int count, const char *const *args,
                         sqlite3_vtab **out, char **message)
{
    (void)count, (void)message;
    SqlTables *tables = data;
    size_t index = 0;
    while (sqlite3_stricmp(sql_tables[index]->name, args[0]) != 0)
        index++;
    tables->used_tables |= UINT64_C(1) << index;

    tables->reads_zones |= has_zone_ids(sql_tables[index]);

    SqlGuard *guard = tables->guard;
    SqlSource source = {sql_tables[index], tables->trace, tables->filter, guard->budget,
                        &guard->progress};
    Buffer declaration = {.budget = guard->budget};
    if (!open_source(tables, &source, &declaration))
        return SQLITE_INTERRUPT;
    int result = sqlite3_declare_vtab(db, declaration.data);
    if (result != SQLITE_OK)
        return result;
    VirtualTable *table = sqlite3_malloc(sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    *table = (VirtualTable){.tables = tables, source, estimate_rows(&source)};
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    VirtualTable *table = (VirtualTable *)base;
    for (int i = 0; i < table->plan_count; i++) {
        sqlite3_free(table->plans[i]->lookup);
        sqlite3_free(table->plans[i]);
    }
    sqlite3_free(table->plans);
    sqlite3_free(table);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    VirtualTable *table = (VirtualTable *)base;
    SqlPlan **plans = sqlite3_realloc64(table->plans, (table->plan_count + 1U) * sizeof(SqlPlan *));
    if (plans)
        table->plans = plans;
    SqlPlan *plan = plans ? sqlite3_malloc(sizeof *plan) : NULL;
    if (!plan)
        return SQLITE_NOMEM;
    sql_plan_choose(plan, &table->source, table->rows, info);
    info->idxNum = table->plan_count;
    plans[table->plan_count++] = plan;
    return SQLITE_OK;
}

/* Cursors */

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    (void)table;
    Cursor *cursor = sqlite3_malloc(sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    memset(cursor, 0, offsetof(Cursor, scan));
    *out = &cursor->base;
    return SQLITE_OK;
}

static void end_scan(Cursor *cursor)
{
    if (cursor->scanning) {
        cursor->scanning->scans++;
        cursor->scanning->scan_work += cursor->scan.work;
    }
    cursor->scanning = NULL;
    sqlite3_free(cursor->ordered);
    cursor->lookup = cursor->ordered = NULL;
    cursor->done = true;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    end_scan((Cursor *)base);
    sqlite3_free(((Cursor *)base)->texts);
    sqlite3_free(base);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    Cursor *cursor = (Cursor *)base;
    SqlScan *scan = &cursor->scan;
    SqlRowRange *found = &cursor->found;
    if (cursor->ordered) {
        cursor->done = found->next == found->end;
        if (!cursor->done)
            sql_lookup_move(cursor->ordered, found->next++, &scan->row);
        return SQLITE_OK;
    }
    Error stopped; /* the guard has the reason */
    SqlStep step;
    while ((step = sql_scan_next(scan, &stopped)) == SQL_DONE && cursor->lookup &&
           found->next < found->end) {
        sql_lookup_move(cursor->lookup, found->next++, &scan->row);
        sql_scan_only(scan, scan->row.part_index, scan->row.number);
    }
    cursor->done = step != SQL_ROW;
    return step == SQL_FAILED ? SQLITE_INTERRUPT : SQLITE_OK;
}

static void check_name(SqlTables *tables, const SqlCondition *condition)
{
    const SqlDecoder *decoder = condition->column->decoder;
    if (condition->test != SQL_IS_TEXT || !decoder->noun || tables->unknown.decoder ||
        tables->names_checked == MOST_NAMES_CHECKED)
        return;
    tables->names_checked++;
    for (size_t i = 0, count = decoder->domain(tables->trace); i < count; i++) {
        const char *name = decoder->text(tables->trace, (int64_t)i);
        if (name && strcmp(name, condition->text) == 0)
            return;
    }
    tables->unknown.decoder = decoder;
    text_copy(tables->unknown.name, sizeof tables->unknown.name, condition->text);
}

/* SQLite's values last only for the call. */
static bool keep_texts(Cursor *cursor, SqlCondition *conditions, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += conditions[i].text ? strlen(conditions[i].text) + 1 : 0;
    if (size > sqlite3_msize(cursor->texts)) {
        sqlite3_free(cursor->texts);
        if (!(cursor->texts = sqlite3_malloc64(size)))
            return false;
    }
    char *next = cursor->texts;
    for (size_t i = 0; i < count; i++) {
        const char *text = conditions[i].text;
        if (text) {
            conditions[i].text = next;
            next = stpcpy(next, text) + 1;
        }
    }
    return true;
}

/* An index is made once the scans have cost as much as making it would, if it would beat them and
 * leaves the query half of its remaining memory. */
static bool lookup_would_pay(const VirtualTable *table, const SqlPlan *plan)
{
    const SqlGuard *guard = table->tables->guard;
    double work = (double)plan->scan_work;
    return work > WORK_OF_INDEXING * (table->rows + (double)table->source.part_count) &&
           work / (double)plan->scans > WORK_OF_FETCH * (plan->rows_of_lookup + 2) &&
           2 * sql_lookup_size(&table->source, (uint64_t)table->rows) + budget_used(guard->budget) <
               budget_limit(guard->budget);
}

static void try_lookup(Cursor *cursor, const VirtualTable *table, SqlPlan *plan,
                       const SqlCondition *keys)
{
    if (!plan->lookup && lookup_would_pay(table, plan))
        plan->lookup = sql_lookup_build(&table->source, keys, plan->equality_count);
    if (!plan->lookup)
        return;
    SqlRowRange found = sql_lookup_find(plan->lookup, keys, plan->equality_count);
    if ((found.end - found.next) * WORK_OF_FETCH > plan->scan_work / plan->scans)
        return;
    cursor->scanning = NULL;
    cursor->lookup = plan->lookup;
    cursor->found = found;
    sql_scan_stop(&cursor->scan);
}

static int start_scan(sqlite3_vtab_cursor *base, int plan_number, const char *unused, int count,
                      sqlite3_value **values)
{
    (void)unused;
    Cursor *cursor = (Cursor *)base;
    VirtualTable *table = (VirtualTable *)base->pVtab;
    SqlPlan *plan = table->plans[plan_number];
    end_scan(cursor);

    SqlCondition conditions[SQL_MAX_CONDITIONS];
    size_t made = 0, keys = 0;
    for (size_t i = 0; i < (size_t)count; i++) {
        SqlTermResult result = sql_term_condition(&plan->terms[i], values[i], &conditions[made]);
        if (result == TERM_TAKES_NONE)
            return SQLITE_OK;
        if (result == TERM_TAKES_ALL)
            continue;
        if (plan->terms[i].is_typed)
            check_name(table->tables, &conditions[made]);
        keys += i < plan->equality_count && conditions[made].test != SQL_IS_NULL;
        made++;
    }
    if (!keep_texts(cursor, conditions, made))
        return SQLITE_NOMEM;
    sql_scan_begin(&cursor->scan, &table->source, conditions, made);
    if (plan->order.term_count) {
        cursor->found.next = 0;
        cursor->ordered =
            sql_order_rows(&plan->order, &table->source, conditions, made, &cursor->found.end);
        return cursor->ordered ? next_row(base) : SQLITE_NOMEM;
    }
    /* The first scan is the outermost loop, and so the best measure of progress. */
    if (table->tables->scans++ == 0)
        cursor->scan.expected_work = (uint64_t)table->rows;
    cursor->scanning = plan;
    if (keys && keys == plan->equality_count)
        try_lookup(cursor, table, plan, conditions);
    return next_row(base);
}

static int is_done(sqlite3_vtab_cursor *base)
{
    return ((Cursor *)base)->done;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    SqlRow *row = &((Cursor *)base)->scan.row;
    Cell value = sql_row_value(row, &row->source->table->columns[column]);
    if (value.type == CELL_INTEGER)
        sqlite3_result_int64(context, value.integer);
    else if (value.type == CELL_REAL)
        sqlite3_result_double(context, value.real);
    else if (value.type == CELL_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_STATIC);
    return SQLITE_OK;
}

/* SQLite tells rows apart by this when it splits an OR into several scans. */
static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const SqlRow *row = &((Cursor *)base)->scan.row;
    *rowid = (sqlite3_int64)((uint64_t)row->part_index << ZONE_ROW_BITS | row->number);
    return SQLITE_OK;
}

int sql_add_tables(sqlite3 *db, SqlTables *tables)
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
    static const char *kept[] = {"json_each", "json_tree", NULL};
    int result = sqlite3_drop_modules(db, kept);
    for (size_t i = 0; i < sql_table_count && result == SQLITE_OK; i++)
        result = sqlite3_create_module(db, sql_tables[i]->name, &module, tables);
    return result;
}
