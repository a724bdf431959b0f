/* Handing rows to SQLite already in the order of a GROUP BY or ORDER BY, when its columns have few
 * values, as names and threads do. Counting the rows into place is several times faster than
 * SQLite's sort, and needs no scratch file. Memory is SQLite's, under the entered guard. */
#ifndef SQL_ORDER_H
#define SQL_ORDER_H

#include "sql/lookup.h"

enum { SQL_MAX_ORDER_TERMS = 8 };

/* A row's class is a number whose digits are its part, if that matters, and some stored values. */
typedef struct {
    struct {
        const SqlColumn *column;
        bool descending;
    } terms[SQL_MAX_ORDER_TERMS];
    struct {
        unsigned stored;
        size_t base; /* the greatest digit stands for NULL */
    } digits[SQL_MAX_ORDER_TERMS];
    size_t term_count, digit_count, class_count;
    bool by_part;
} SqlOrder;

/* Adds to an order that began as zeros. False if the column has too many values. */
bool sql_order_add(SqlOrder *order, const SqlSource *source, const SqlColumn *column,
                   bool descending);

/* Lists the rows that meet the conditions, ties in the table's order. NULL if it is stopped. Free
 * the result with sqlite3_free. */
SqlLookup *sql_order_rows(const SqlOrder *order, const SqlSource *source,
                          const SqlCondition *conditions, size_t condition_count, uint64_t *count);

#endif
