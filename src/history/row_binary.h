/* ClickHouse's RowBinary format, for a stored table's columns: Int64, Float64 and String, each of
 * which is Nullable unless the table requires it. No locking. */
#ifndef HISTORY_ROW_BINARY_H
#define HISTORY_ROW_BINARY_H

#include "history/engine.h"

void row_binary_add(Buffer *out, const StoredTable *table, const Cell *cells);

/* Start one with the selection and the budgets of its buffers. */
typedef struct {
    const Selection *selection;
    Buffer pending; /* the start of a row whose end has not come: empty after a whole answer */
    Buffer texts;
} RowBinaryReader;

/* Takes the next bytes, however they are cut, and hands each whole row to the selection. Its
 * context is a RowBinaryReader. */
bool row_binary_read(void *context, const void *data, size_t size, Error *error);

#endif
