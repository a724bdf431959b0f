/* Text in aligned columns, measured as a terminal shows it. Memory comes from the grid's budget,
 * and is freed only with that budget. No locking. */
#ifndef CLI_GRID_H
#define CLI_GRID_H

#include "base/buffer.h"
#include "base/vec.h"

typedef struct {
    size_t width;
    bool right_aligned; /* numbers, which are never cut */
    bool keeps_end;     /* paths, which are cut at the front */
} GridColumn;

/* Start one as `{.budget = budget}`, and set `columns` to `column_count` of them. */
typedef struct {
    Budget *budget;
    GridColumn *columns;
    size_t column_count;
    VEC(char *) cells; /* row by row */
    bool failed;
} Grid;

/* Adds a copy of the next cell, which must be printable. */
void grid_add(Grid *grid, const char *text);

/* To fit a `width` other than 0, the widest texts are cut with an ellipsis. Returns whether any
 * was. */
bool grid_write(Grid *grid, size_t indent, size_t width, Buffer *out);

/* Appends text that starts in column `indent`, broken between words to fit a `width` other than 0.
 */
void wrap_text(const char *text, size_t indent, size_t width, Buffer *out);

/* 0 if `fd` is no terminal. */
size_t terminal_width(int fd);

#endif
