#include "tools/rows.h"
#include "tools/sql/sql_args.h"

#include <sys/param.h>

#define MOST_REPLY_BYTES (64 * MIB)

static bool run(Call *call)
{
    SqlRequest request;
    SqlQuery query;
    if (!call_sql_request(call, &request) || !sql_query_open(&query, &request, call->error))
        return false;

    Rows rows = rows_begin(call, query.columns, query.column_count);
    rows.byte_limit = MIN(rows.byte_limit, MIN(request.memory_limit, MOST_REPLY_BYTES));
    SqlStep step = SQL_ROW;
    while (!rows.truncated && (step = sql_query_next(&query, call->error)) == SQL_ROW)
        if (rows_next(&rows))
            for (size_t i = 0; i < query.column_count; i++)
                rows_add(&rows, query.values[i]);
    rows_end(&rows);

    Error hint;
    if (sql_query_hint(&query, &hint))
        json_string(call->reply, "hint", hint.message);
    sql_query_close(&query);
    return step != SQL_FAILED;
}

const Tool query_tool = {
    .name = "query",
    .title = "SQL query",
    .description =
        "Runs one read-only SQLite SELECT. Main tables: zones(id, parent_id, tid, thread_name, "
        "depth, ts, dur, self_dur, name, file, line, text), zone_stats, frames, messages, plots, "
        "allocations, gpu_zones, samples, thread_states; schema has them all. Adds percentile(x, "
        "0..100), median, stddev and REGEXP. The filter arguments narrow every table.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"sql", ARG_STRING, "One SELECT statement", .required = true},
            ARGS_PAGE,
            ARGS_SQL_LIMITS("25"),
            ARGS_FILTER,
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
    .view = "sql",
};
