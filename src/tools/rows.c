#include "tools/rows.h"

Rows rows_begin_fixed(Json *json, const char *const *columns, size_t count, uint64_t limit)
{
    json_array(json, "columns");
    for (size_t i = 0; i < count; i++)
        json_string(json, NULL, columns[i]);
    json_end_array(json);
    json_array(json, "rows");
    return (Rows){.json = json, .limit = limit, .byte_limit = SIZE_MAX};
}

Rows rows_begin(Call *call, const char *const *columns, size_t count)
{
    Rows rows = rows_begin_fixed(call->reply, columns, count, UINT64_MAX);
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
static void drop_row_over_limit(Rows *rows)
{
    if (rows->truncated || rows->written < 2 || rows->json->out.size <= rows->byte_limit)
        return;
    json_rewind(rows->json, &rows->before_row);
    rows->written--;
    rows->truncated = true;
}

bool rows_next(Rows *rows)
{
    drop_row_over_limit(rows);
    if (rows->truncated || rows->seen++ < rows->offset)
        return false;
    rows->truncated = rows->written == rows->limit || rows->json->out.failed;
    if (rows->truncated)
        return false;
    rows->before_row = *rows->json;
    if (rows->written++)
        json_end_array(rows->json);
    json_array(rows->json, NULL);
    return true;
}

void rows_end(Rows *rows)
{
    drop_row_over_limit(rows);
    if (rows->written)
        json_end_array(rows->json);
    json_end_array(rows->json);
    json_bool(rows->json, "truncated", rows->truncated);
    if (rows->truncated && rows->is_paged)
        json_int(rows->json, "next_offset", (int64_t)(rows->offset + rows->written));
}
