#include "export/text_sink.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { FLUSH_BYTES = 256 * 1024, PLAIN_FIELD_BYTES = 256 };

static bool flush(TextSink *text, size_t from_size, Error *error)
{
    Buffer *out = &text->lines.out;
    if (out->failed)
        return fail_memory(error, out->budget);
    if (!text->file || out->size < from_size)
        return true;
    if (!write_all(text->file->fd, out->data, out->size))
        return fail_errno(error, errno, "cannot write %s", text->file->path);
    text->written += out->size;
    write_behind(text->file->fd, text->written, &text->handed_to_disk, true);
    buffer_truncate(out, 0);
    return true;
}

static bool end_line(TextSink *text, Error *error)
{
    buffer_add(&text->lines.out, "\n", 1);
    text->lines.needs_comma = false;
    return flush(text, FLUSH_BYTES, error);
}

static bool begin_lines(RowSink *sink, const char *table, const Column *columns, size_t count,
                        Error *error)
{
    (void)table, (void)error;
    TextSink *text = (TextSink *)sink;
    text->columns = columns;
    text->column_count = count;
    return true;
}

static bool end_lines(RowSink *sink, Error *error)
{
    return flush((TextSink *)sink, 0, error);
}

static void add_csv_text(TextSink *csv, const char *text)
{
    Buffer *out = &csv->lines.out;
    size_t size = strlen(text);
    char first = text[strspn(text, " ")];
    bool is_formula = first && strchr("=+-@\t\r\n", first);
    bool needs_quotes = size == 0 || is_formula || strcspn(text, ",;\"\t\r\n") < size;
    csv->defused_texts += is_formula;
    if (!needs_quotes) {
        text_add_utf8(out, text, size);
        return;
    }
    buffer_add_text(out, is_formula ? "\"'" : "\"");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        text_add_utf8(out, text, (size_t)(quote + 1 - text));
        buffer_add_text(out, "\"");
    }
    text_add_utf8(out, text, strlen(text));
    buffer_add_text(out, "\"");
}

static void add_csv_field(TextSink *csv, Cell cell)
{
    csv->lines.needs_comma = false;
    if (cell.type == CELL_TEXT)
        add_csv_text(csv, cell.text);
    else if (cell.type != CELL_NULL && (cell.type != CELL_REAL || isfinite(cell.real)))
        json_cell(&csv->lines, NULL, cell);
}

static bool begin_csv(RowSink *sink, const char *table, const Column *columns, size_t count,
                      Error *error)
{
    TextSink *csv = (TextSink *)sink;
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&csv->lines.out, i ? "," : "");
        add_csv_text(csv, columns[i].name);
    }
    return begin_lines(sink, table, columns, count, error) && end_line(csv, error);
}

/* Nearly every field is an integer, or short ASCII that needs no quotes. Writes such a field to
 * `out`, which has room for PLAIN_FIELD_BYTES, and returns its end. NULL for any other. */
static char *write_plain_field(char *out, Cell cell)
{
    static const bool needs_care[256] = {
        [0] = 1, ['\t'] = 1, ['\n'] = 1, ['\r'] = 1, ['"'] = 1, [','] = 1, [';'] = 1};
    if (cell.type == CELL_INTEGER)
        return text_put_integer(out, cell.integer);
    if (cell.type != CELL_TEXT)
        return cell.type == CELL_NULL ? out : NULL;
    const unsigned char *text = (const unsigned char *)cell.text;
    size_t size = 0;
    for (; size < PLAIN_FIELD_BYTES && text[size] < 0x80 && !needs_care[text[size]]; size++)
        out[size] = (char)text[size];
    bool may_be_formula =
        *text == ' ' || *text == '=' || *text == '+' || *text == '-' || *text == '@';
    return text[size] || size == 0 || may_be_formula ? NULL : out + size;
}

static bool add_csv_row(RowSink *sink, const Cell *cells, Error *error)
{
    TextSink *csv = (TextSink *)sink;
    char plain[4 * PLAIN_FIELD_BYTES], *end = plain;
    for (size_t i = 0; i < csv->column_count; i++) {
        if (i)
            *end++ = ',';
        bool has_room = (size_t)(end - plain) + PLAIN_FIELD_BYTES < sizeof plain;
        char *after = has_room ? write_plain_field(end, cells[i]) : NULL;
        if (!after) {
            buffer_add(&csv->lines.out, plain, (size_t)(end - plain));
            add_csv_field(csv, cells[i]);
        }
        end = after ? after : plain;
    }
    buffer_add(&csv->lines.out, plain, (size_t)(end - plain));
    return end_line(csv, error);
}

static bool add_json_row(RowSink *sink, const Cell *cells, Error *error)
{
    TextSink *text = (TextSink *)sink;
    json_object(&text->lines, NULL);
    for (size_t i = 0; i < text->column_count; i++)
        json_cell(&text->lines, text->columns[i].name, cells[i]);
    json_end_object(&text->lines);
    return end_line(text, error);
}

TextSink csv_sink(Budget *budget, const AtomicFile *file)
{
    return (TextSink){{begin_csv, add_csv_row, end_lines}, {.out.budget = budget}, file};
}

TextSink json_lines_sink(Budget *budget, const AtomicFile *file)
{
    return (TextSink){{begin_lines, add_json_row, end_lines}, {.out.budget = budget}, file};
}
