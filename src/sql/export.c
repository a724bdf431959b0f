#include "sql/export.h"

bool sql_export_query(const SqlRequest *request, RowSink *sink, SqlExport *result, Error *error)
{
    SqlQuery query;
    if (!sql_query_open(&query, request, error))
        return false;
    bool going = sql_query_distinguish_names(&query, error) &&
                 sink->begin(sink, "result", query.columns, query.column_count, error);
    SqlStep step = SQL_FAILED;
    while (going && (step = sql_query_next(&query, error)) == SQL_ROW) {
        going = sink->add(sink, query.values, error);
        result->rows++;
    }
    going = step == SQL_DONE && sink->end(sink, error);
    sql_query_hint(&query, &result->hint);
    sql_query_close(&query);
    return going;
}

static bool export_table(const SqlSource *source, uint64_t expected_rows, RowSink *sink,
                         SqlExport *result, Error *error)
{
    const SqlTable *table = source->table;
    size_t count = sql_column_count(table);
    Column columns[SQL_MAX_COLUMNS];
    for (size_t i = 0; i < count; i++)
        columns[i] = (Column){table->columns[i].name, table->columns[i].decoder->type};
    if (!sink->begin(sink, table->name, columns, count, error))
        return false;

    Cell *cells = mem_zeroed(source->budget, CHUNK_ROWS * count, sizeof *cells);
    if (!cells)
        return fail_memory(error, source->budget);
    SqlScan scan;
    SqlStep step;
    sql_scan_begin(&scan, source, NULL, 0);
    while ((step = sql_scan_next(&scan, error)) == SQL_ROW) {
        size_t rows = sql_scan_read_rows(&scan, cells);
        for (size_t i = 0; i < rows; i++)
            if (!sink->add(sink, cells + i * count, error))
                return false;
        result->rows += rows;
        if (!progress_report(source->progress, result->rows, expected_rows, error))
            return false;
    }
    mem_free(cells);
    return step == SQL_DONE && sink->end(sink, error);
}

bool sql_export_tables(const SqlRequest *request, const SqlTable *const *tables, size_t count,
                       RowSink *sink, SqlExport *result, Error *error)
{
    SqlSource *sources = mem_zeroed(request->budget, count, sizeof *sources);
    bool going = sources || fail_memory(error, request->budget);
    uint64_t expected_rows = 0;
    for (size_t i = 0; i < count && going; i++) {
        sources[i] = (SqlSource){tables[i], request->trace, request->filter, request->budget,
                                 request->progress};
        uint64_t rows = 0;
        going = sql_source_open(&sources[i], error) && sql_source_count(&sources[i], &rows, error);
        expected_rows += rows;
    }
    for (size_t i = 0; i < count && going; i++)
        going = export_table(&sources[i], expected_rows, sink, result, error);
    return going;
}
