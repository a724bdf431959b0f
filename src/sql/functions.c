#include "sql/functions.h"

#include "sql/guard.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* clang-format off */
const char *const sql_allowed_functions[] = {
    /* Aggregates and windows */
    "avg", "count", "group_concat", "max", "median", "min", "percentile", "stddev",
    "sum", "total", "cume_dist", "dense_rank", "first_value", "lag", "last_value", "lead",
    "nth_value", "ntile", "percent_rank", "rank", "row_number",
    /* Values and text */
    "coalesce", "ifnull", "iif", "nullif", "typeof", "likely", "unlikely", "char", "concat",
    "concat_ws", "format", "glob", "hex", "instr", "length", "like", "lower", "ltrim", "printf",
    "quote", "regexp", "replace", "rtrim", "substr", "substring", "trim", "unicode", "upper",
    /* Numbers */
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "ceil", "ceiling", "cos",
    "cosh", "degrees", "exp", "floor", "ln", "log", "log10", "log2", "mod", "pi", "pow", "power",
    "radians", "random", "round", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
    /* Dates and JSON */
    "current_date", "current_time", "current_timestamp", "date", "datetime", "julianday",
    "strftime", "time", "unixepoch", "->", "->>", "json", "json_array", "json_array_length",
    "json_extract", "json_group_array", "json_group_object", "json_object", "json_quote",
    "json_type", "json_valid", "sqlite_version", NULL};
/* clang-format on */

/* Nothing can interrupt one of SQLite's functions, and a few take time out of proportion to their
 * arguments. Each of those is replaced by one that first works out the worst case, in steps. */
#define MOST_STEPS (UINT64_C(1) << 26)

static bool affordable(sqlite3_context *context, uint64_t steps)
{
    if (steps > MOST_STEPS)
        sqlite3_result_error(context, "the arguments of a text function are too long", -1);
    else if (!guard_spend(steps))
        sqlite3_result_error_code(context, SQLITE_INTERRUPT);
    else
        return true;
    return false;
}

static uint64_t search_steps(int count, sqlite3_value **args)
{
    (void)count;
    return (uint64_t)sqlite3_value_bytes(args[0]) * (uint64_t)sqlite3_value_bytes(args[1]);
}

/* The sum of all widths and precisions. */
static uint64_t format_steps(int count, sqlite3_value **args)
{
    const char *at = count ? (const char *)sqlite3_value_text(args[0]) : NULL;
    uint64_t steps = 0;
    int next = 1;
    while (at && (at = strchr(at, '%')) && steps <= MOST_STEPS) {
        size_t length = strspn(++at, "-+ #!,.*l0123456789");
        for (const char *end = at + length; at < end; at++) {
            double asked = 0;
            if (*at == '*' && next < count)
                asked = (double)sqlite3_value_int64(args[next++]);
            else if (isdigit((unsigned char)*at) && !isdigit((unsigned char)at[-1]))
                asked = (double)strtoull(at, NULL, 10);
            steps += (uint64_t)MIN(asked < 0 ? -asked : asked, (double)MOST_STEPS + 1);
        }
        next += *at != '%' && *at != 'n';
        at += *at != '\0';
    }
    /* A conversion looks at all of its argument, even once the result is too long. */
    for (int i = 0; i < count; i++)
        if (sqlite3_value_type(args[i]) == SQLITE_TEXT)
            steps += (uint64_t)sqlite3_value_bytes(args[i]);
    return steps;
}

/* A built-in cannot be reached from the function that replaces it, except on another connection. */
typedef struct {
    const char *name;
    uint64_t (*steps)(int count, sqlite3_value **args);
    sqlite3 *db;
    sqlite3_stmt *statement;
} BuiltIn;

static void free_built_in(void *data)
{
    BuiltIn *built_in = data;
    sqlite3_finalize(built_in->statement);
    sqlite3_close(built_in->db);
    sqlite3_free(built_in);
}

static int prepare_built_in(BuiltIn *built_in, int count)
{
    if (built_in->statement && sqlite3_bind_parameter_count(built_in->statement) == count)
        return SQLITE_OK;
    sqlite3_finalize(built_in->statement);
    built_in->statement = NULL;
    int result = built_in->db ? SQLITE_OK : guard_connect(&built_in->db);
    if (result != SQLITE_OK)
        return result;

    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT %s(", built_in->name);
    for (int i = 0; i < count; i++)
        sqlite3_str_appendall(text, i ? ",?" : "?");
    sqlite3_str_appendall(text, ")");
    char *sql = sqlite3_str_finish(text);
    result =
        sql ? sqlite3_prepare_v2(built_in->db, sql, -1, &built_in->statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return result;
}

static void call_built_in(sqlite3_context *context, int count, sqlite3_value **args)
{
    BuiltIn *built_in = sqlite3_user_data(context);
    int result = prepare_built_in(built_in, count);
    for (int i = 0; i < count && result == SQLITE_OK; i++)
        result = sqlite3_bind_value(built_in->statement, i + 1, args[i]);
    uint64_t steps = built_in->steps(count, args);
    if (result == SQLITE_OK && !affordable(context, steps))
        return;
    if (result == SQLITE_OK)
        result = sqlite3_step(built_in->statement);
    /* printf gives NULL for a result that is too long. */
    if (result == SQLITE_ROW && built_in->steps == format_steps && steps >= SQL_MAX_VALUE_BYTES &&
        sqlite3_column_type(built_in->statement, 0) == SQLITE_NULL)
        result = SQLITE_TOOBIG;
    if (result == SQLITE_ROW)
        sqlite3_result_value(context, sqlite3_column_value(built_in->statement, 0));
    else
        sqlite3_result_error_code(context, result);
    sqlite3_reset(built_in->statement);
}

/* LIKE and GLOB run on millions of rows, and can be called directly. The pattern comes first. */
static void match(sqlite3_context *context, int count, sqlite3_value **args, bool is_glob)
{
    const char *pattern = (const char *)sqlite3_value_text(args[0]);
    const char *text = (const char *)sqlite3_value_text(args[1]);
    const char *escape = count > 2 ? (const char *)sqlite3_value_text(args[2]) : "";
    if (!pattern || !text || !escape || !affordable(context, search_steps(count, args)))
        return;
    if (count > 2 && (strlen(escape) != 1 || (unsigned char)*escape > 127))
        sqlite3_result_error(context, "ESCAPE takes one ASCII character", -1);
    else if (sqlite3_value_bytes(args[0]) > 2000) /* matching recurses on each wildcard */
        sqlite3_result_error(context, "a LIKE or GLOB pattern has at most 2000 bytes", -1);
    else if (is_glob)
        sqlite3_result_int(context, sqlite3_strglob(pattern, text) == 0);
    else
        sqlite3_result_int(context, sqlite3_strlike(pattern, text, (unsigned)*escape) == 0);
}

static void match_like(sqlite3_context *context, int count, sqlite3_value **args)
{
    match(context, count, args, false);
}

static void match_glob(sqlite3_context *context, int count, sqlite3_value **args)
{
    match(context, count, args, true);
}

/* SQLite has concat and concat_ws only from 3.44 on. Both skip NULLs. */
static void join(sqlite3_context *context, const char *separator, int count, sqlite3_value **args)
{
    sqlite3_str *text = sqlite3_str_new(sqlite3_context_db_handle(context));
    for (int i = 0, joined = 0; i < count && !sqlite3_str_errcode(text); i++) {
        const char *part = (const char *)sqlite3_value_text(args[i]);
        if (!part)
            continue;
        sqlite3_str_appendall(text, joined++ ? separator : "");
        sqlite3_str_append(text, part, sqlite3_value_bytes(args[i]));
    }
    int result = sqlite3_str_errcode(text), size = sqlite3_str_length(text);
    char *all = sqlite3_str_finish(text);
    if (result != SQLITE_OK)
        sqlite3_result_error_code(context, result);
    else if (affordable(context, (uint64_t)size))
        sqlite3_result_text(context, all ? all : "", size, SQLITE_TRANSIENT);
    sqlite3_free(all);
}

static void concat(sqlite3_context *context, int count, sqlite3_value **args)
{
    join(context, "", count, args);
}

static void concat_with_separator(sqlite3_context *context, int count, sqlite3_value **args)
{
    const char *separator = count ? (const char *)sqlite3_value_text(args[0]) : NULL;
    if (separator)
        join(context, separator, count - 1, args + 1);
}

int sql_add_functions(sqlite3 *db)
{
    static const struct {
        const char *name;
        int arg_count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
        uint64_t (*steps)(int, sqlite3_value **);
    } replaced[] = {{"like", 2, match_like},
                    {"like", 3, match_like},
                    {"glob", 2, match_glob},
                    {"concat", -1, concat},
                    {"concat_ws", -1, concat_with_separator},
                    {"instr", 2, call_built_in, search_steps},
                    {"replace", 3, call_built_in, search_steps},
                    {"trim", 2, call_built_in, search_steps},
                    {"ltrim", 2, call_built_in, search_steps},
                    {"rtrim", 2, call_built_in, search_steps},
                    {"printf", -1, call_built_in, format_steps},
                    {"format", -1, call_built_in, format_steps}};
    int result = SQLITE_OK;
    for (size_t i = 0; i < COUNT_OF(replaced) && result == SQLITE_OK; i++) {
        BuiltIn *built_in = sqlite3_malloc(sizeof *built_in);
        if (!built_in)
            return SQLITE_NOMEM;
        *built_in = (BuiltIn){replaced[i].name, replaced[i].steps};
        result = sqlite3_create_function_v2(db, replaced[i].name, replaced[i].arg_count,
                                            SQLITE_UTF8 | SQLITE_DETERMINISTIC, built_in,
                                            replaced[i].call, NULL, NULL, free_built_in);
    }
    if (result == SQLITE_OK)
        result = sql_add_aggregates(db);
    return result == SQLITE_OK ? sql_add_regexp(db) : result;
}
