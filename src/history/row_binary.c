#include "history/row_binary.h"

#include <endian.h>
#include <string.h>

enum { MORE_BYTES = 0x80, LENGTH_BITS = 7 };

static void add_string(Buffer *out, const char *text)
{
    uint8_t length[10];
    size_t size = strlen(text), used = 0, left = size;
    for (; left >= MORE_BYTES; left >>= LENGTH_BITS)
        length[used++] = (uint8_t)(left | MORE_BYTES);
    length[used++] = (uint8_t)left;
    buffer_add(out, length, used);
    buffer_add(out, text, size);
}

void row_binary_add(Buffer *out, const StoredTable *table, const Cell *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        uint8_t is_null = cells[i].type == CELL_NULL;
        if (i >= table->required_count) {
            buffer_add(out, &is_null, 1);
            if (is_null)
                continue;
        }
        if (table->columns[i].type == CELL_TEXT) {
            add_string(out, is_null ? "" : cells[i].text);
        } else {
            /* A real shares its bits with the integer. */
            uint64_t bits = htole64((uint64_t)cells[i].integer);
            buffer_add(out, &bits, sizeof bits);
        }
    }
}

typedef struct {
    const uint8_t *at, *end;
} Bytes;

/* These return false if the bytes end first. */
static bool read_number(Bytes *bytes, Cell *cell)
{
    uint64_t bits;
    if ((size_t)(bytes->end - bytes->at) < sizeof bits)
        return false;
    memcpy(&bits, bytes->at, sizeof bits);
    bytes->at += sizeof bits;
    cell->integer = (int64_t)le64toh(bits);
    return true;
}

/* Leaves the text's place in `texts` in the cell, since that buffer may still move. */
static bool read_string(Bytes *bytes, Buffer *texts, Cell *cell)
{
    uint64_t size = 0;
    uint8_t byte = MORE_BYTES;
    for (unsigned shift = 0; byte & MORE_BYTES; shift += LENGTH_BITS) {
        if (bytes->at == bytes->end || shift >= 64)
            return false;
        byte = *bytes->at++;
        size |= (uint64_t)(byte & (MORE_BYTES - 1)) << shift;
    }
    if (size > (size_t)(bytes->end - bytes->at))
        return false;
    cell->integer = (int64_t)texts->size;
    buffer_add(texts, bytes->at, size);
    buffer_add(texts, "", 1);
    bytes->at += size;
    return true;
}

static bool read_row(RowBinaryReader *reader, Bytes *bytes, Cell *cells)
{
    const Selection *selection = reader->selection;
    size_t width = selection_width(selection);
    buffer_truncate(&reader->texts, 0);
    for (size_t i = 0; i < width; i++) {
        size_t column = selection_column(selection, i);
        Cell *cell = &cells[column];
        if (bytes->at == bytes->end)
            return false;
        bool is_null = column >= selection->table->required_count && *bytes->at++;
        *cell = (Cell){is_null ? CELL_NULL : selection->table->columns[column].type};
        if (!is_null && !(cell->type == CELL_TEXT ? read_string(bytes, &reader->texts, cell)
                                                  : read_number(bytes, cell)))
            return false;
    }
    for (size_t i = 0; i < width && reader->texts.size && !reader->texts.failed; i++) {
        Cell *cell = &cells[selection_column(selection, i)];
        if (cell->type == CELL_TEXT)
            cell->text = reader->texts.data + cell->integer;
    }
    return true;
}

bool row_binary_read(void *context, const void *data, size_t size, Error *error)
{
    RowBinaryReader *reader = context;
    Buffer *pending = &reader->pending;
    buffer_add(pending, data, size);
    if (pending->failed)
        return fail_memory(error, pending->budget);

    Cell cells[MOST_STORED_COLUMNS] = {0};
    const uint8_t *row = (const uint8_t *)buffer_text(pending), *end = row + pending->size;
    for (Bytes bytes = {row, end}; read_row(reader, &bytes, cells); row = bytes.at) {
        if (reader->texts.failed)
            return fail_memory(error, pending->budget);
        if (!reader->selection->take(reader->selection->context, cells, error))
            return false;
    }
    if (pending->size)
        memmove(pending->data, row, (size_t)(end - row));
    buffer_truncate(pending, (size_t)(end - row));
    return true;
}
