#include "cli/render.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/grid.h"
#include "tools/phrases.h"

#include <math.h>
#include <string.h>

enum { INDENT = 2, DEEPEST_INDENT = 40, USUAL_WIDTH = 100 };

void render_text(Buffer *out, const char *text)
{
    size_t capacity = 4 * strlen(text) + 1;
    char *printable = mem_alloc(out->budget, capacity);
    out->failed |= !printable;
    if (printable) {
        text_printable(printable, capacity, text);
        buffer_add_text(out, printable);
    }
    mem_free(printable);
}

static void render_label(Buffer *out, const char *name, Unit unit)
{
    render_text(out, name);
    if (!out->failed)
        buffer_truncate(out, out->size - (strlen(name) - unit_label_size(name, unit)));
}

static void render_number(Buffer *out, Unit unit, yajl_val value)
{
    double number = YAJL_GET_DOUBLE(value);
    long long whole = YAJL_GET_INTEGER(value);
    if (unit == UNIT_MOMENT && YAJL_IS_INTEGER(value))
        buffer_printf(out, "%s%lld.%09lld s", whole < 0 ? "-" : "", llabs(whole / NS_PER_S),
                      llabs(whole % NS_PER_S));
    else if (unit == UNIT_MOMENT || unit == UNIT_NS || unit == UNIT_SECONDS)
        buffer_add_text(
            out, format_duration(seconds_to_ns(unit == UNIT_SECONDS ? number : number / 1e9)).text);
    else if (unit == UNIT_BYTES || unit == UNIT_MIB)
        buffer_add_text(out, phrase_bytes(llround(unit == UNIT_MIB ? number * MIB : number)).text);
    else if (unit == UNIT_ADDRESS && YAJL_IS_INTEGER(value))
        buffer_printf(out, "0x%llx", (unsigned long long)whole);
    else if (unit == UNIT_PERCENT)
        buffer_printf(out, "%.1f%%", number);
    else
        buffer_add_text(out, YAJL_GET_NUMBER(value));
}

/* The recursion here and below follows the nesting of our own replies, which is a few deep. */
/* NOLINTBEGIN(misc-no-recursion) */

void render_value(Buffer *out, Unit unit, yajl_val value)
{
    if (YAJL_IS_STRING(value)) {
        render_text(out, value->u.string);
    } else if (YAJL_IS_NUMBER(value)) {
        render_number(out, unit, value);
    } else if (YAJL_IS_ARRAY(value) && value->u.array.len) {
        for (size_t i = 0; i < value->u.array.len; i++) {
            buffer_add_text(out, i ? ", " : "");
            render_value(out, unit, value->u.array.values[i]);
        }
    } else if (YAJL_IS_OBJECT(value) && value->u.object.len) {
        for (size_t i = 0; i < value->u.object.len; i++) {
            buffer_add_text(out, i ? ", " : "");
            const char *name = value->u.object.keys[i];
            render_label(out, name, unit_by_convention(name));
            buffer_add_text(out, " ");
            render_value(out, unit_by_convention(name), value->u.object.values[i]);
        }
    } else {
        buffer_add_text(out, YAJL_IS_TRUE(value) ? "yes" : YAJL_IS_FALSE(value) ? "no" : "-");
    }
}

yajl_val member_of(yajl_val object, const char *name)
{
    return yajl_tree_get(object, (const char *[]){name, NULL}, yajl_t_any);
}

static bool open_list_of_objects(yajl_val list, Budget *budget, ReplyTable *table)
{
    VEC(Column) columns = {0};
    for (size_t row = 0; row < list->u.array.len; row++) {
        yajl_val object = list->u.array.values[row];
        if (!YAJL_IS_OBJECT(object))
            return false;
        for (size_t i = 0; i < object->u.object.len; i++) {
            const char *name = object->u.object.keys[i];
            Column column = {name, CELL_ANY, unit_by_convention(name)};
            size_t at = 0;
            while (at < columns.count && strcmp(columns.items[at].name, name) != 0)
                at++;
            if (at == columns.count && !vec_push(budget, &columns, column))
                return false;
        }
    }
    *table = (ReplyTable){columns.items, columns.count, list};
    return columns.count > 0;
}

static const char *text_at(yajl_val list, size_t index)
{
    return YAJL_IS_ARRAY(list) && index < list->u.array.len
               ? YAJL_GET_STRING(list->u.array.values[index])
               : NULL;
}

bool reply_table_open(yajl_val value, Budget *budget, ReplyTable *table)
{
    if (YAJL_IS_ARRAY(value))
        return open_list_of_objects(value, budget, table);
    yajl_val columns = member_of(value, "columns"), rows = member_of(value, "rows");
    if (!YAJL_IS_ARRAY(columns) || !YAJL_IS_ARRAY(rows) || columns->u.array.len == 0)
        return false;
    *table = (ReplyTable){mem_zeroed(budget, columns->u.array.len, sizeof(Column)),
                          columns->u.array.len, rows};
    for (size_t i = 0; table->columns && i < table->column_count; i++) {
        const char *name = text_at(columns, i);
        table->columns[i] =
            (Column){name ? name : "", CELL_ANY, unit_named(text_at(member_of(value, "units"), i))};
    }
    return table->columns != NULL;
}

yajl_val reply_table_cell(const ReplyTable *table, size_t row, size_t column)
{
    yajl_val cells = table->rows->u.array.values[row];
    if (!YAJL_IS_ARRAY(cells))
        return member_of(cells, table->columns[column].name);
    return column < cells->u.array.len ? cells->u.array.values[column] : NULL;
}

/* A tree shows by the indentation of its names. */
static int indentation_of(const ReplyTable *table, size_t row, size_t column)
{
    if (column != 1 || strcmp(table->columns[0].name, "depth") != 0 ||
        strcmp(table->columns[1].name, "name") != 0)
        return 0;
    yajl_val depth = reply_table_cell(table, row, 0);
    return YAJL_IS_NUMBER(depth) ? (int)fmax(0, fmin(depth->u.number.d * INDENT, DEEPEST_INDENT))
                                 : 0;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static void fill_grid(Grid *grid, const ReplyTable *table, const size_t *picked)
{
    Buffer cell = {.budget = grid->budget};
    for (size_t i = 0; i < grid->column_count; i++) {
        const Column *column = &table->columns[picked[i]];
        grid->columns[i].keeps_end = column->unit == UNIT_PATH;
        buffer_truncate(&cell, 0);
        render_label(&cell, column->name, column->unit);
        grid_add(grid, buffer_text(&cell));
    }
    for (size_t row = 0; row < table->rows->u.array.len; row++) {
        for (size_t i = 0; i < grid->column_count; i++) {
            yajl_val value = reply_table_cell(table, row, picked[i]);
            grid->columns[i].right_aligned |= YAJL_IS_NUMBER(value);
            buffer_truncate(&cell, 0);
            buffer_printf(&cell, "%*s", indentation_of(table, row, picked[i]), "");
            render_value(&cell, table->columns[picked[i]].unit, value);
            grid_add(grid, buffer_text(&cell));
        }
    }
    grid->failed |= cell.failed;
}

void render_columns(Page *page, const ReplyTable *table, const char *const *names, size_t indent)
{
    Budget *budget = page->out.budget;
    Grid grid = {budget, mem_zeroed(budget, table->column_count, sizeof(GridColumn))};
    size_t *picked = mem_zeroed(budget, table->column_count, sizeof *picked);
    if (!grid.columns || !picked) {
        page->out.failed = true;
        return;
    }
    for (size_t column = 0; !names && column < table->column_count; column++)
        picked[grid.column_count++] = column;
    for (; names && *names; names++)
        for (size_t column = 0; column < table->column_count; column++)
            if (strcmp(*names, table->columns[column].name) == 0)
                picked[grid.column_count++] = column;
    fill_grid(&grid, table, picked);
    page->was_cut |= grid_write(&grid, indent, page->width, &page->out);
}

bool reply_is_container(yajl_val value)
{
    return (YAJL_IS_ARRAY(value) && value->u.array.len) ||
           (YAJL_IS_OBJECT(value) && value->u.object.len);
}

static bool holds_containers(yajl_val value)
{
    bool is_list = YAJL_IS_ARRAY(value);
    for (size_t i = 0; i < (is_list ? value->u.array.len : value->u.object.len); i++)
        if (reply_is_container(is_list ? value->u.array.values[i] : value->u.object.values[i]))
            return true;
    return false;
}

static size_t line_width(const Page *page)
{
    return page->width ? page->width : USUAL_WIDTH;
}

/* A list of objects is a table if each is flat and the lines fit. */
static bool try_table(Page *page, yajl_val list, size_t indent)
{
    ReplyTable table;
    if (!reply_table_open(list, page->out.budget, &table))
        return false;
    for (size_t i = 0; i < list->u.array.len; i++)
        if (holds_containers(list->u.array.values[i]))
            return false;
    Page trial = {.out.budget = page->out.budget};
    render_columns(&trial, &table, NULL, indent);
    page->out.failed |= trial.out.failed;
    for (const char *line = buffer_text(&trial.out); *line; line += *line == '\n') {
        size_t size = strcspn(line, "\n");
        if (size > line_width(page))
            return false;
        line += size;
    }
    buffer_add_text(&page->out, buffer_text(&trial.out));
    return true;
}

static void render_list(Page *page, Unit unit, yajl_val list, size_t indent)
{
    if (try_table(page, list, indent))
        return;
    for (size_t i = 0; i < list->u.array.len; i++) {
        yajl_val item = list->u.array.values[i];
        if (YAJL_IS_OBJECT(item)) {
            buffer_add_text(&page->out, i ? "\n" : "");
            render_object(page, item, indent);
        } else {
            buffer_printf(&page->out, "%*s", (int)indent, "");
            render_value(&page->out, unit, item);
            buffer_add_text(&page->out, "\n");
        }
    }
}

void render_member(Page *page, const char *name, yajl_val value, size_t indent, size_t label_width)
{
    Buffer *out = &page->out;
    size_t start = out->size;
    buffer_printf(out, "%*s", (int)indent, "");
    Unit unit = unit_by_convention(name);
    render_label(out, name, unit);
    size_t after_label = out->size;
    if (!reply_is_container(value) || !holds_containers(value)) {
        size_t used = after_label - start - indent;
        buffer_printf(out, "%*s", (int)(label_width > used ? label_width - used : 0) + INDENT, "");
        render_value(out, unit, value);
        buffer_add_text(out, "\n");
        if (!reply_is_container(value) || out->size - start <= line_width(page))
            return;
        buffer_truncate(out, after_label);
    }
    buffer_add_text(out, "\n");
    if (YAJL_IS_ARRAY(value))
        render_list(page, unit, value, indent + INDENT);
    else
        render_object(page, value, indent + INDENT);
}

static bool is_part_of_table(const char *name)
{
    return is_among(name,
                    (const char *[]){"columns", "units", "rows", "truncated", "next_offset", NULL});
}

void render_object(Page *page, yajl_val object, size_t indent)
{
    ReplyTable table;
    bool is_table = reply_table_open(object, page->out.budget, &table);
    const char **names = object->u.object.keys;
    size_t label_width = 0, start = page->out.size;
    for (size_t i = 0; i < object->u.object.len; i++) {
        size_t size = unit_label_size(names[i], unit_by_convention(names[i]));
        if (size > label_width && !(is_table && is_part_of_table(names[i])))
            label_width = size;
    }
    for (size_t i = 0; i < object->u.object.len; i++)
        if (!is_table || !is_part_of_table(names[i]))
            render_member(page, names[i], object->u.object.values[i], indent, label_width);
    if (!is_table)
        return;

    buffer_add_text(&page->out, page->out.size > start ? "\n" : "");
    render_columns(page, &table, NULL, indent);
    yajl_val next = member_of(object, "next_offset");
    if (YAJL_IS_NUMBER(next))
        buffer_printf(&page->out, "%*s(more rows follow, from offset=%s)\n", (int)indent, "",
                      next->u.number.r);
    else if (YAJL_IS_TRUE(member_of(object, "truncated")))
        buffer_printf(&page->out, "%*s(more rows follow)\n", (int)indent, "");
    else if (table.rows->u.array.len == 0)
        buffer_printf(&page->out, "%*s(no rows)\n", (int)indent, "");
}

/* NOLINTEND(misc-no-recursion) */
