/* Lays out any reply for a person: aligned fields and tables, in the units that a table
 * declares. Text comes out printable. It works on yajl's tree, which unlike cJSON's keeps
 * integers exact. Memory comes from the budget of `out`, and is freed only with that budget. No
 * locking. */
#ifndef CLI_RENDER_H
#define CLI_RENDER_H

#include "base/row_sink.h"

#include <yajl/yajl_tree.h>

typedef struct {
    Buffer out;
    size_t width; /* that tables should fit; 0 for any */
    bool was_cut; /* whether any text was shortened to fit the width */
} Page;

/* NULL if `object` is NULL, is no object or has no such member. */
yajl_val member_of(yajl_val object, const char *name);

/* Whether it is an object or list with something in it. */
bool reply_is_container(yajl_val value);

/* A reply's `columns` and `rows`, or a list of objects seen as such. */
typedef struct {
    Column *columns;
    size_t column_count;
    yajl_val rows;
} ReplyTable;

/* Fills `table` and returns true if the value has one of those two shapes. */
bool reply_table_open(yajl_val value, Budget *budget, ReplyTable *table);
yajl_val reply_table_cell(const ReplyTable *table, size_t row, size_t column); /* may be NULL */

void render_object(Page *page, yajl_val object, size_t indent);
void render_member(Page *page, const char *name, yajl_val value, size_t indent, size_t label_width);
/* `names` ends with NULL; or is NULL, for all columns. */
void render_columns(Page *page, const ReplyTable *table, const char *const *names, size_t indent);
/* One value on one line. */
void render_value(Buffer *out, Unit unit, yajl_val value);
void render_text(Buffer *out, const char *text);

#endif
