/* What the tools that run SQL share. */
#ifndef TOOLS_SQL_SQL_ARGS_H
#define TOOLS_SQL_SQL_ARGS_H

#include "sql/query.h"
#include "tools/call.h"

/* clang-format off */
#define ARGS_SQL_LIMITS(default_timeout) \
    {"timeout_s", ARG_NUMBER, "Stop the SQL after this long", .fallback = (default_timeout), \
     .min = 0.001, .max = 86400, .is_unlinked = true}, \
    {"memory_limit_mb", ARG_INTEGER, "The SQL's working memory", .fallback = "512", .min = 1, \
     .max = 65536, .is_unlinked = true, .brief = BRIEF_LEFT_OUT}
/* clang-format on */

/* Reads `sql`, ARGS_SQL_LIMITS and ARGS_FILTER. */
static inline bool call_sql_request(Call *call, SqlRequest *request)
{
    *request = (SqlRequest){.trace = call->trace,
                            .sql = arg_string(call, "sql"),
                            .timeout_s = arg_number(call, "timeout_s"),
                            .memory_limit = (size_t)arg_integer(call, "memory_limit_mb") * MIB,
                            .budget = call->budget,
                            .progress = call->progress};
    return call_filter(call, call->trace, &request->filter);
}

#endif
