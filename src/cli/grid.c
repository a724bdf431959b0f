#include "cli/grid.h"

#include "base/text.h"

#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define ELLIPSIS "\xe2\x80\xa6"

enum { GAP = 2, NARROWEST_CUT = 16, DEFAULT_WIDTH = 80 };

size_t terminal_width(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

/* Steps over one character and returns its width. Replies are UTF-8 in any locale. */
static size_t take_character(const char **text)
{
    static locale_t utf8;
    const char *at = *text;
    size_t length = utf8_length(at, strnlen(at, 4));
    *text += length ? length : 1;
    if (length <= 1 || (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL))))
        return 1;
    locale_t before = uselocale(utf8);
    wchar_t character = L'?';
    mbrtowc(&character, at, length, &(mbstate_t){0});
    int width = wcwidth(character);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static size_t display_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

void wrap_text(const char *text, size_t indent, size_t width, Buffer *out)
{
    for (size_t column = indent; *text;) {
        const char *word = text;
        size_t size = take_character(&text);
        while (*text && *text != ' ')
            size += take_character(&text);
        if (width && *word == ' ' && column + size > width) {
            buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
            word++, size--;
        }
        buffer_add(out, word, (size_t)(text - word));
        column += size;
    }
}

void grid_add(Grid *grid, const char *text)
{
    GridColumn *column = &grid->columns[grid->cells.count % grid->column_count];
    size_t width = display_width(text);
    column->width = width > column->width ? width : column->width;
    char *copy = mem_string(grid->budget, text);
    grid->failed |= !copy || !vec_push(grid->budget, &grid->cells, copy);
}

static bool narrow_to(Grid *grid, size_t width)
{
    size_t total = 0;
    for (size_t i = 0; i < grid->column_count; i++)
        total += grid->columns[i].width + (i ? GAP : 0);
    bool was_cut = false;
    for (; total > width; total--, was_cut = true) {
        GridColumn *widest = NULL;
        for (GridColumn *column = grid->columns; column < grid->columns + grid->column_count;
             column++)
            if (!column->right_aligned && column->width > NARROWEST_CUT &&
                (!widest || column->width >= widest->width))
                widest = column;
        if (!widest)
            break;
        widest->width--;
    }
    return was_cut;
}

/* Returns the width that it took. */
static size_t write_cut(const GridColumn *column, const char *text, size_t width, Buffer *out)
{
    if (column->keeps_end) {
        while (width >= column->width)
            width -= take_character(&text);
        buffer_printf(out, ELLIPSIS "%s", text);
        return width + 1;
    }
    const char *end = text;
    size_t kept = 0;
    for (const char *next = text; (width = kept + take_character(&next)) < column->width;
         end = next)
        kept = width;
    buffer_printf(out, "%.*s" ELLIPSIS, (int)(end - text), text);
    return kept + 1;
}

bool grid_write(Grid *grid, size_t indent, size_t width, Buffer *out)
{
    out->failed |= grid->failed;
    bool was_cut = width > indent && narrow_to(grid, width - indent);
    size_t spaces = indent; /* held back, so that no line ends with any */
    for (size_t i = 0; i < grid->cells.count && !out->failed; i++) {
        const GridColumn *column = &grid->columns[i % grid->column_count];
        const char *text = grid->cells.items[i];
        size_t taken = display_width(text);
        spaces += column->right_aligned ? column->width - taken : 0;
        if (*text) {
            buffer_printf(out, "%*s", (int)spaces, "");
            spaces = 0;
        }
        if (taken > column->width)
            taken = write_cut(column, text, taken, out);
        else
            buffer_add_text(out, text);
        spaces += GAP + (column->right_aligned ? 0 : column->width - taken);
        if ((i + 1) % grid->column_count == 0) {
            buffer_add_text(out, "\n");
            spaces = indent;
        }
    }
    return was_cut;
}
