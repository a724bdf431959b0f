/* Writes a table into the reply's open object, paged by the call's `limit` and `offset`:
 *
 *     Rows rows = rows_begin(call, columns, COUNT_OF(columns));
 *     for (size_t i = 0; i < count && !rows.truncated; i++)
 *         if (rows_next(&rows))
 *             ... one json_ call with a NULL key for each column ...
 *     rows_end(&rows);
 */
#ifndef TOOLS_ROWS_H
#define TOOLS_ROWS_H

#include "tools/call.h"

enum { DEFAULT_REPLY_BYTES = 8000 };

typedef struct {
    Json *json;
    uint64_t offset, limit; /* may be changed before the first row */
    size_t byte_limit;      /* likewise; applies to the whole reply */
    uint64_t seen, written;
    Json before_row; /* a mark, to take the last row back */
    bool truncated, is_paged;
} Rows;

Rows rows_begin(Call *call, const char *const *columns, size_t count);
/* For a small side table that is not paged: at most `limit` rows. */
Rows rows_begin_fixed(Json *json, const char *const *columns, size_t count, uint64_t limit);
/* Offers a row. Returns whether to write its values. */
bool rows_next(Rows *rows);
/* Adds `truncated`, and `next_offset` if there is more. */
void rows_end(Rows *rows);

#endif
