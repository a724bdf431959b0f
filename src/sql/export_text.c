/* A query's result as CSV or JSON Lines. */
#include "sql/export.h"

#include "export/csv.h"

#include <errno.h>
#include <math.h>

enum { FLUSH_BYTES = 256 * 1024 };

typedef struct {
    SqlQuery query;
    Json text; /* CSV writes numbers as JSON does */
    SqlExport *result;
} Writer;

typedef void WriteLine(Writer *writer);

static void write_csv_field(Writer *writer, size_t column, SqlValue value)
{
    Json *text = &writer->text;
    if (column)
        buffer_add_text(&text->out, ",");
    text->needs_comma = false;
    if (value.type == SQL_TEXT)
        writer->result->defused_texts += csv_add_text(&text->out, value.text, strlen(value.text));
    else if (value.type == SQL_INTEGER || (value.type == SQL_REAL && isfinite(value.real)))
        sql_value_write(text, NULL, value);
}

static void write_csv_header(Writer *writer)
{
    for (size_t i = 0; i < writer->query.column_count; i++)
        write_csv_field(writer, i, (SqlValue){SQL_TEXT, .text = writer->query.names[i]});
    buffer_add_text(&writer->text.out, "\n");
}

static void write_csv_row(Writer *writer)
{
    for (size_t i = 0; i < writer->query.column_count; i++)
        write_csv_field(writer, i, writer->query.values[i]);
    buffer_add_text(&writer->text.out, "\n");
}

static void write_json_row(Writer *writer)
{
    Json *text = &writer->text;
    text->needs_comma = false;
    json_object(text, NULL);
    for (size_t i = 0; i < writer->query.column_count; i++)
        sql_value_write(text, writer->query.names[i], writer->query.values[i]);
    json_end_object(text);
    buffer_add_text(&text->out, "\n");
}

static bool flush(Buffer *out, const AtomicFile *file, Error *error)
{
    if (out->failed)
        return fail_memory(error, out->budget);
    if (!write_all(file->fd, out->data, out->size))
        return fail_errno(error, errno, "cannot write %s", file->path);
    buffer_truncate(out, 0);
    return true;
}

static bool export_lines(const SqlRequest *request, AtomicFile *file, WriteLine *header,
                         WriteLine *row, SqlExport *result, Error *error)
{
    Writer writer = {.text.out.budget = request->budget, .result = result};
    Buffer *out = &writer.text.out;
    if (!sql_query_open(&writer.query, request, error))
        return false;
    SqlStep step = sql_query_distinguish_names(&writer.query, error) ? SQL_ROW : SQL_FAILED;
    if (header && step == SQL_ROW)
        header(&writer);
    while (step == SQL_ROW && (step = sql_query_next(&writer.query, error)) == SQL_ROW) {
        row(&writer);
        result->rows++;
        if ((out->size >= FLUSH_BYTES || out->failed) && !flush(out, file, error))
            step = SQL_FAILED;
    }
    bool written = step == SQL_DONE && flush(out, file, error);
    sql_query_hint(&writer.query, &result->hint);
    sql_query_close(&writer.query);
    buffer_free(out);
    return written;
}

bool sql_export_csv(const SqlRequest *request, AtomicFile *file, SqlExport *result, Error *error)
{
    return export_lines(request, file, write_csv_header, write_csv_row, result, error);
}

bool sql_export_json_lines(const SqlRequest *request, AtomicFile *file, SqlExport *result,
                           Error *error)
{
    return export_lines(request, file, NULL, write_json_row, result, error);
}
