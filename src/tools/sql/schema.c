#include "sql/scan.h"
#include "tools/rows.h"

static bool count_rows(Call *call, const Trace *trace, const SqlTable *table, int64_t *rows)
{
    SqlSource source = {table, trace, NO_FILTER, call->budget, call->progress};
    uint64_t count = 0;
    bool counted =
        sql_source_open(&source, call->error) && sql_source_count(&source, &count, call->error);
    *rows = (int64_t)count;
    return counted;
}

static bool describe_table(Call *call, const Trace *trace, const SqlTable *table)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},
        {"type", CELL_TEXT},
        {"description", CELL_TEXT},
    };
    Json *json = call->reply;
    int64_t count = ABSENT;
    if (trace && !count_rows(call, trace, table, &count))
        return false;
    json_string(json, "table", table->name);
    json_string(json, "description", table->help);
    json_int_or_null(json, "row_count", count);
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), SQL_MAX_COLUMNS);
    for (const SqlColumn *column = table->columns; column->name && rows_next(&rows); column++) {
        rows_text(&rows, column->name);
        rows_text(&rows, sql_type_name(column->decoder->type));
        rows_text(&rows, column->help);
    }
    rows_end(&rows);
    return true;
}

static bool list_tables(Call *call, const Trace *trace)
{
    static const Column columns[] = {
        {"table", CELL_TEXT},
        {"row_count", CELL_INTEGER},
        {"columns", CELL_TEXT},
        {"description", CELL_TEXT},
    };
    Json *json = call->reply;
    Buffer names = {.budget = call->budget};
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), sql_table_count);
    for (size_t i = 0; i < sql_table_count && rows_next(&rows); i++) {
        const SqlTable *table = sql_tables[i];
        int64_t count = ABSENT;
        if (trace && !count_rows(call, trace, table, &count))
            return false;
        buffer_truncate(&names, 0);
        sql_list_columns(table, &names);
        rows_text(&rows, table->name);
        rows_int(&rows, count);
        rows_text(&rows, buffer_text(&names));
        rows_text(&rows, table->help);
    }
    rows_end(&rows);
    json_string(
        json, "units",
        "ts and *_ts are ns from the start of the capture; dur, *_dur and *_ns are ns; size "
        "is bytes. dur is NULL for what never ended. In a group, join on process_id too, "
        "except by zone id, site_id and callstack_id. Pass table for each column's meaning");
    return !names.failed || call_out_of_memory(call);
}

static bool run(Call *call)
{
    const char *instance_id = arg_string(call, "instance_id"), *name = arg_string(call, "table");
    const Trace *trace = instance_id ? call_hold_trace(call, instance_id) : NULL;
    if (instance_id && !trace)
        return false;
    if (!name)
        return list_tables(call, trace);
    const SqlTable *table = sql_find_table(name, call->error);
    return table && describe_table(call, trace, table);
}

const Tool schema_tool = {
    .name = "schema",
    .title = "SQL schema",
    .description = "The tables that query can read, with their columns, units and row counts.",
    .args =
        (const Arg[]){
            {"instance_id", ARG_STRING, .help = "Count the rows of this instance"},
            {"table", ARG_STRING, .help = "Only this table, with each column's type and meaning"},
            {0},
        },
    .run = run,
};
