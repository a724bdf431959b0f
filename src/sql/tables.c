#include "sql/declare.h"

#include "base/text.h"

#include <strings.h>

#define TABLE(name) &name##_table,
const SqlTable *const sql_tables[] = {SQL_TABLES(TABLE)};
#undef TABLE
const size_t sql_table_count = COUNT_OF(sql_tables);

const SqlTable *sql_find_table(const char *name, Error *error)
{
    NearMatches near = {.wanted = name};
    for (size_t i = 0; i < sql_table_count; i++) {
        if (strcasecmp(name, sql_tables[i]->name) == 0)
            return sql_tables[i];
        near_consider(&near, sql_tables[i]->name);
    }
    error_set(error, ERROR_NOT_FOUND, "there is no table \"%.100s\".", name);
    near_suggest(&near, error);
    return NULL;
}

size_t sql_column_count(const SqlTable *table)
{
    size_t count = 0;
    while (table->columns[count].name)
        count++;
    return count;
}

const char *sql_type_name(CellType type)
{
    static const char *const names[] = {"", "INTEGER", "REAL", "TEXT"};
    return names[type];
}

void sql_list_columns(const SqlTable *table, Buffer *out)
{
    for (const SqlColumn *column = table->columns; column->name; column++)
        buffer_printf(out, "%s%s", column == table->columns ? "" : ", ", column->name);
}

void sql_declare_columns(const SqlTable *table, Buffer *out)
{
    for (const SqlColumn *column = table->columns; column->name; column++)
        buffer_printf(out, "%s%s %s", column == table->columns ? "(" : ", ", column->name,
                      sql_type_name(column->decoder->type));
    buffer_add_text(out, ")");
}

SqlPart item_part(int64_t process, const void *item)
{
    return (SqlPart){process, item, .end = 1};
}

SqlPart events_part(const SqlSource *source, uint32_t process, const void *item, TableId events)
{
    const Table *table = trace_table(source->trace, events);
    return (SqlPart){process, item, table, table->first, table->end};
}

SqlPart thread_events(const SqlSource *source, size_t thread)
{
    const Thread *item = &source->trace->threads.items[thread];
    return events_part(source, item->process, item, thread_table_id(item, source->table->kind));
}

SqlPart process_events(const SqlSource *source, size_t process)
{
    const Process *item = &source->trace->processes.items[process];
    return events_part(source, (uint32_t)process, item,
                       process_table_id(item, source->table->kind));
}

static int64_t callstack_id(const Trace *trace, int64_t callstack)
{
    (void)trace;
    return callstack ? callstack : ABSENT;
}

static int64_t thread_tid(const Trace *trace, int64_t thread)
{
    return (int64_t)trace->threads.items[thread].tid;
}

static const char *thread_name(const Trace *trace, int64_t thread)
{
    return trace_string(trace, trace->threads.items[thread].name);
}

static const char *site_function(const Trace *trace, int64_t site)
{
    return trace_string(trace, trace->sites.items[site].function);
}

static const char *site_file(const Trace *trace, int64_t site)
{
    return trace_string(trace, trace->sites.items[site].file);
}

static int64_t site_line(const Trace *trace, int64_t site)
{
    return trace->sites.items[site].line;
}

static int64_t lock_id(const Trace *trace, int64_t lock)
{
    return trace->locks.items[lock].id;
}

static const char *lock_name(const Trace *trace, int64_t lock)
{
    return trace_lock_name(trace, (size_t)lock);
}

const SqlDecoder as_integer = {CELL_INTEGER};
const SqlDecoder as_real = {CELL_REAL};
const SqlDecoder as_string = {CELL_TEXT, .text = trace_string};
const SqlDecoder as_callstack = {CELL_INTEGER, callstack_id, .domain = count_callstacks,
                                 .only_hides = true};
const SqlDecoder as_tid = {CELL_INTEGER, thread_tid, .domain = count_threads, .is_tid = true};
const SqlDecoder as_thread_name = {CELL_TEXT, NULL, thread_name, count_threads, "thread name"};
const SqlDecoder as_site_id = {CELL_INTEGER, .domain = count_sites};
const SqlDecoder as_site_name = {CELL_TEXT, NULL, trace_site_name, count_sites, "zone name"};
const SqlDecoder as_site_function = {CELL_TEXT, NULL, site_function, count_sites, "function"};
const SqlDecoder as_site_file = {CELL_TEXT, NULL, site_file, count_sites, "file"};
const SqlDecoder as_site_line = {CELL_INTEGER, site_line, .domain = count_sites};
const SqlDecoder as_lock_id = {CELL_INTEGER, lock_id, .domain = count_locks};
const SqlDecoder as_lock_name = {CELL_TEXT, NULL, lock_name, count_locks, "lock name"};
