#include "export/csv.h"

#include "base/text.h"

#include <string.h>

bool csv_add_text(Buffer *out, const char *text, size_t size)
{
    size_t blanks = 0;
    while (blanks < size && text[blanks] == ' ')
        blanks++;
    bool is_formula = blanks < size && text[blanks] && strchr("=+-@\t\r\n", text[blanks]);
    bool needs_quotes = size == 0 || is_formula;
    for (size_t i = 0; i < size && !needs_quotes; i++)
        needs_quotes = strchr(",;\"\t\r\n", text[i]) != NULL;

    buffer_add_text(out, is_formula ? "\"'" : needs_quotes ? "\"" : "");
    for (const char *quote; size && (quote = memchr(text, '"', size));) {
        size_t part = (size_t)(quote + 1 - text);
        text_add_utf8(out, text, part);
        buffer_add_text(out, "\"");
        text += part;
        size -= part;
    }
    text_add_utf8(out, text, size);
    buffer_add_text(out, needs_quotes ? "\"" : "");
    return is_formula;
}
