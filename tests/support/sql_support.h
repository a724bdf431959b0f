/* Runs SQL for the tests of src/sql, and gives the answer as one string. */
#ifndef SUPPORT_SQL_SUPPORT_H
#define SUPPORT_SQL_SUPPORT_H

#include "sql/query.h"
#include "support/support.h"

static inline SqlRequest request_for(const Trace *trace, const char *sql)
{
    return (SqlRequest){trace, NO_FILTER, sql, 250, 256 * MIB, test_budget};
}

/* The rows as JSON arrays with commas between, or NULL on failure. */
static inline char *try_request(const SqlRequest *request, Error *error)
{
    SqlQuery query;
    if (!sql_query_open(&query, request, error))
        return NULL;
    Json rows = {.out.budget = test_budget};
    SqlStep step;
    while ((step = sql_query_next(&query, error)) == SQL_ROW) {
        json_array(&rows, NULL);
        for (size_t i = 0; i < query.column_count; i++)
            json_cell(&rows, NULL, query.values[i]);
        json_end_array(&rows);
    }
    sql_query_close(&query);
    buffer_add_text(&rows.out, "");
    if (step == SQL_DONE && !rows.out.failed)
        return rows.out.data;
    if (step == SQL_DONE)
        budget_explain(test_budget, error);
    buffer_free(&rows.out);
    return NULL;
}

static inline char *answer(const Trace *trace, const char *sql)
{
    Error error;
    SqlRequest request = request_for(trace, sql);
    char *rows = try_request(&request, &error);
    ck_assert_msg(rows, "%s: %s", sql, error.message);
    return rows;
}

#endif
