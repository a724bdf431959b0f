/* Push-down: which terms of a WHERE clause a table takes over, what that costs, and the conditions
 * that their values make. SQLite checks every term again, so a condition may let too many rows
 * through but never too few. Plans are in SQLite's memory, under the entered guard. */
#ifndef SQL_PLAN_H
#define SQL_PLAN_H

#include "sql/order.h"

#include <sqlite3.h>

typedef struct {
    const SqlColumn *column;
    unsigned char op; /* SQLITE_INDEX_CONSTRAINT_ */
    bool is_typed;    /* its value is in the statement, and does not come from a join */
} SqlTerm;

typedef struct {
    SqlTerm terms[SQL_MAX_CONDITIONS]; /* equalities first */
    size_t term_count, equality_count;
    double rows_of_lookup; /* expected to meet the equalities */
    SqlOrder order;        /* has no terms unless the table takes over the ordering */

    uint64_t scans, scan_work; /* so far */
    SqlLookup *lookup;
} SqlPlan;

/* Answers xBestIndex for a table of about so many `rows`, but for `idxNum`. */
void sql_plan_choose(SqlPlan *plan, const SqlSource *source, double rows, sqlite3_index_info *info);

typedef enum { TERM_MADE, TERM_TAKES_ALL, TERM_TAKES_NONE } SqlTermResult;

/* The condition borrows any text from `value`. */
SqlTermResult sql_term_condition(const SqlTerm *term, sqlite3_value *value,
                                 SqlCondition *condition);

#endif
