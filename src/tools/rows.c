#include "tools/rows.h"

static void write_units(Json *json, const Column *columns, size_t count)
{
    Json without_units = *json;
    bool has_any = false;
    json_array(json, "units");
    for (size_t i = 0; i < count; i++) {
        json_string(json, NULL, unit_name(columns[i].unit));
        has_any |= columns[i].unit != UNIT_NONE;
    }
    json_end_array(json);
    if (!has_any)
        json_rewind(json, &without_units);
}

Rows rows_begin_fixed(Call *call, const Column *columns, size_t count, uint64_t limit)
{
    Json *json = call->reply;
    json_array(json, "columns");
    for (size_t i = 0; i < count; i++)
        json_string(json, NULL, columns[i].name);
    json_end_array(json);
    write_units(json, columns, count);
    json_array(json, "rows");
    return (Rows){call, columns, count, count, .limit = limit, .byte_limit = SIZE_MAX};
}

Rows rows_begin(Call *call, const Column *columns, size_t count)
{
    Rows rows = rows_begin_fixed(call, columns, count, UINT64_MAX);
    rows.is_paged = true;
    rows.offset = (uint64_t)arg_integer(call, "offset");
    if (arg_given(call, "limit"))
        rows.limit = (uint64_t)arg_integer(call, "limit");
    else
        rows.byte_limit = DEFAULT_REPLY_BYTES;
    return rows;
}

/* A row's size is known only once it is written. The first always stays, so that paging moves on.
 */
static void finish_row(Rows *rows)
{
    rows->call->has_bad_row |= rows->next_column != rows->column_count;
    if (rows->truncated || rows->written < 2 || rows->call->reply->out.size <= rows->byte_limit)
        return;
    json_rewind(rows->call->reply, &rows->before_row);
    rows->written--;
    rows->truncated = true;
}

bool rows_next(Rows *rows)
{
    finish_row(rows);
    if (rows->truncated || rows->seen++ < rows->offset)
        return false;
    rows->truncated = rows->written == rows->limit || rows->call->reply->out.failed;
    if (rows->truncated)
        return false;
    rows->next_column = 0;
    rows->before_row = *rows->call->reply;
    if (rows->written++)
        json_end_array(rows->call->reply);
    json_array(rows->call->reply, NULL);
    return true;
}

void rows_end(Rows *rows)
{
    finish_row(rows);
    if (rows->written)
        json_end_array(rows->call->reply);
    json_end_array(rows->call->reply);
    json_bool(rows->call->reply, "truncated", rows->truncated);
    if (rows->truncated && rows->is_paged)
        json_int(rows->call->reply, "next_offset", (int64_t)(rows->offset + rows->written));
}

Json *rows_cell(Rows *rows, CellType type)
{
    size_t at = rows->next_column++;
    CellType declared = at < rows->column_count ? rows->columns[at].type : CELL_NULL;
    rows->call->has_bad_row |= type != CELL_NULL && type != declared && declared != CELL_ANY;
    return rows->call->reply;
}

void rows_add(Rows *rows, Cell cell)
{
    json_cell(rows_cell(rows, cell.type), NULL, cell);
}

void rows_int(Rows *rows, int64_t value)
{
    json_int_or_null(rows_cell(rows, CELL_INTEGER), NULL, value);
}

void rows_real(Rows *rows, double value)
{
    json_number(rows_cell(rows, CELL_REAL), NULL, value);
}

void rows_rounded(Rows *rows, double value, int decimals)
{
    json_rounded(rows_cell(rows, CELL_REAL), NULL, value, decimals);
}

void rows_bool(Rows *rows, bool value)
{
    json_bool(rows_cell(rows, CELL_BOOLEAN), NULL, value);
}

void rows_text(Rows *rows, const char *text)
{
    json_string(rows_cell(rows, CELL_TEXT), NULL, text);
}

void rows_excerpt(Rows *rows, const char *text, size_t limit)
{
    json_excerpt(rows_cell(rows, CELL_TEXT), NULL, text, limit);
}

void rows_null(Rows *rows)
{
    json_null(rows_cell(rows, CELL_NULL), NULL);
}

void rows_thread(Rows *rows, const Trace *trace, int64_t thread)
{
    const Thread *found = thread == ABSENT ? NULL : &trace->threads.items[thread];
    rows_int(rows, found ? (int64_t)found->tid : ABSENT);
    rows_text(rows, found ? trace_string(trace, found->name) : NULL);
}
