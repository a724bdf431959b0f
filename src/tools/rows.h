/* Writes a table into the reply's open object, paged by the call's `limit` and `offset`:
 *
 *     static const Column columns[] = {{"name", CELL_TEXT}, {"dur", CELL_INTEGER, UNIT_NS}};
 *     Rows rows = rows_begin(call, columns, COUNT_OF(columns));
 *     for (size_t i = 0; i < count && !rows.truncated; i++)
 *         if (rows_next(&rows)) {
 *             rows_text(&rows, ...);
 *             rows_int(&rows, ...);
 *         }
 *     rows_end(&rows);
 *
 * A row whose cells do not match the columns, in number or type, fails the call. Rows belong to the
 * call's thread. */
#ifndef TOOLS_ROWS_H
#define TOOLS_ROWS_H

#include "base/row_sink.h"
#include "tools/call.h"

enum { DEFAULT_REPLY_BYTES = 8000 };

typedef struct {
    Call *call;
    const Column *columns;
    size_t column_count, next_column;
    uint64_t offset, limit; /* may be changed before the first row */
    size_t byte_limit;      /* likewise; applies to the whole reply */
    uint64_t seen, written;
    Json before_row; /* a mark, to take the last row back */
    bool truncated, is_paged;
} Rows;

Rows rows_begin(Call *call, const Column *columns, size_t count);
/* For a small side table that is not paged: at most `limit` rows. */
Rows rows_begin_fixed(Call *call, const Column *columns, size_t count, uint64_t limit);
/* Offers a row. Returns whether to write its cells. */
bool rows_next(Rows *rows);
/* Adds `truncated`, and `next_offset` if there is more. */
void rows_end(Rows *rows);

/* Each writes the next cell. ABSENT, NaN and NULL are written as null. */
void rows_add(Rows *rows, Cell cell);
void rows_int(Rows *rows, int64_t value);
void rows_real(Rows *rows, double value);
void rows_rounded(Rows *rows, double value, int decimals);
void rows_bool(Rows *rows, bool value);
void rows_text(Rows *rows, const char *text);
void rows_excerpt(Rows *rows, const char *text, size_t limit); /* see json_excerpt */
void rows_null(Rows *rows);
/* Two cells: a thread's tid and its name. Both are null if it is ABSENT. */
void rows_thread(Rows *rows, const Trace *trace, int64_t thread);
/* For any other cell: the caller writes one value of that type, with a NULL key, to the result. */
Json *rows_cell(Rows *rows, CellType type);

#endif
