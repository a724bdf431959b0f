#include "sql/order.h"

#include "analysis/scope.h"

#include <sqlite3.h>

enum { MOST_CLASSES = 1 << 18 };

bool sql_order_add(SqlOrder *order, const SqlSource *source, const SqlColumn *column,
                   bool descending)
{
    bool is_wide = sql_is_part_wide(column);
    if (order->term_count == SQL_MAX_ORDER_TERMS ||
        (!is_wide && (column->origin != FROM_STORE || !column->decoder->domain)))
        return false;
    if (order->term_count == 0)
        order->class_count = 1;
    order->terms[order->term_count].column = column;
    order->terms[order->term_count++].descending = descending;

    if (is_wide) {
        order->class_count *= order->by_part ? 1 : source->part_count;
        order->by_part = true;
        return order->class_count <= MOST_CLASSES;
    }
    for (size_t i = 0; i < order->digit_count; i++)
        if (order->digits[i].stored == column->at)
            return true;
    size_t base = column->decoder->domain(source->trace) + 1;
    order->digits[order->digit_count].stored = column->at;
    order->digits[order->digit_count++].base = base;
    order->class_count *= base;
    return order->class_count <= MOST_CLASSES;
}

static size_t class_of(const SqlOrder *order, const SqlRow *row)
{
    size_t number = order->by_part ? row->part_index : 0;
    for (size_t i = 0; i < order->digit_count; i++) {
        size_t base = order->digits[i].base;
        uint64_t raw =
            (uint64_t)table_get(row->part.events, row->number, (int)order->digits[i].stored);
        number = number * base + (raw < base ? raw : base - 1);
    }
    return number;
}

typedef struct {
    const SqlOrder *order;
    const SqlSource *source;
    uint32_t *counts; /* of each class's rows; later the class that leads those equal to it */
    uint32_t *next;   /* for a leading class, the place of its next row */
    uint32_t *used;   /* the classes that have rows */
    size_t used_count;
} Classes;

static Cell class_value(const Classes *classes, size_t number, const SqlColumn *column)
{
    const SqlOrder *order = classes->order;
    const SqlSource *source = classes->source;
    for (size_t i = order->digit_count; i-- > 0; number /= order->digits[i].base) {
        size_t base = order->digits[i].base, digit = number % base;
        if (column->origin == FROM_STORE && column->at == order->digits[i].stored)
            return sql_decode(source->trace, column->decoder,
                              digit == base - 1 ? ABSENT : (int64_t)digit);
    }
    SqlRow row = {source, number, source->table->part(source, number)};
    return sql_row_value(&row, column);
}

static int compare_classes(const void *left, const void *right, void *context)
{
    const Classes *classes = context;
    for (size_t i = 0; i < classes->order->term_count; i++) {
        const SqlColumn *column = classes->order->terms[i].column;
        Cell a = class_value(classes, *(const uint32_t *)left, column);
        Cell b = class_value(classes, *(const uint32_t *)right, column);
        int sign = a.type != b.type         ? ORDER_OF(a.type, b.type)
                   : a.type == CELL_INTEGER ? ORDER_OF(a.integer, b.integer)
                   : a.type == CELL_TEXT    ? strcmp(a.text, b.text)
                                            : 0;
        if (sign)
            return (sign > 0) == classes->order->terms[i].descending ? -1 : 1;
    }
    return 0;
}

/* Returns the number of rows. Classes that compare equal, such as sites of one name, share a run.
 */
static uint32_t lay_out(Classes *classes)
{
    for (uint32_t number = 0; number < classes->order->class_count; number++)
        if (classes->counts[number])
            classes->used[classes->used_count++] = number;
    qsort_r(classes->used, classes->used_count, sizeof *classes->used, compare_classes, classes);
    uint32_t rows = 0, leader = 0;
    for (size_t i = 0; i < classes->used_count; i++) {
        uint32_t number = classes->used[i];
        if (i == 0 || compare_classes(&leader, &number, classes) != 0) {
            leader = number;
            classes->next[leader] = rows;
        }
        rows += classes->counts[number];
        classes->counts[number] = leader;
    }
    return rows;
}

SqlLookup *sql_order_rows(const SqlOrder *order, const SqlSource *source,
                          const SqlCondition *conditions, size_t condition_count, uint64_t *count)
{
    size_t size = order->class_count;
    uint32_t *memory = sqlite3_malloc64((3 * size + 1) * sizeof *memory);
    if (!memory)
        return NULL;
    memset(memory, 0, size * sizeof *memory);
    Classes classes = {order, source, memory, memory + size, memory + 2 * size};

    SqlScan scan;
    SqlStep step;
    Error stopped;
    sql_scan_begin(&scan, source, conditions, condition_count);
    while ((step = sql_scan_next(&scan, &stopped)) == SQL_ROW)
        classes.counts[class_of(order, &scan.row)]++;
    *count = lay_out(&classes);
    SqlLookup *list = step == SQL_DONE ? sql_lookup_new(source, 0, *count) : NULL;

    sql_scan_begin(&scan, source, conditions, condition_count);
    while (list && (step = sql_scan_next(&scan, &stopped)) == SQL_ROW)
        list->rows[classes.next[classes.counts[class_of(order, &scan.row)]]++] =
            sql_lookup_number(list, &scan.row);
    sqlite3_free(memory);
    if (step == SQL_DONE)
        return list;
    sqlite3_free(list);
    return NULL;
}
