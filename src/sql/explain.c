#include "sql/explain.h"

#include "base/text.h"
#include "sql/functions.h"
#include "sql/guard.h"
#include "sql/tables.h"

#include <ctype.h>
#include <sys/param.h>

enum { SHOWN_BEFORE = 30, SHOWN_AFTER = 40 };

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static const char *find_word(const char *sql, const char *word)
{
    for (const char *at = sql; *word && (at = strcasestr(at, word)); at++)
        if ((at == sql || !is_word_byte(at[-1])) && !is_word_byte(at[strlen(word)]))
            return at;
    return NULL;
}

static void show_place(const char *sql, const char *place, Error *error)
{
    size_t line = 1, column = 1;
    const char *start = sql;
    for (const char *at = sql; at < place; at++) {
        column += !utf8_continues(*at);
        if (*at == '\n') {
            line++;
            column = 1;
            start = at + 1;
        }
    }
    start = place - MIN(place - start, SHOWN_BEFORE);
    while (start < place && utf8_continues(*start))
        start++;
    error_append(error, ", at line %zu, column %zu: `%.*s>>>%.*s`", line, column,
                 (int)(place - start), start,
                 (int)utf8_prefix(place, strcspn(place, "\r\n"), SHOWN_AFTER), place);
}

static void suggest_table(const char *name, Error *error)
{
    NearMatches near = {.wanted = name};
    for (size_t i = 0; i < sql_table_count; i++)
        near_consider(&near, sql_tables[i]->name);
    near_suggest(&near, error);
    error_append(error, " The tables are");
    for (size_t i = 0; i < sql_table_count; i++)
        error_append(error, " %s%s", sql_tables[i]->name, i + 1 < sql_table_count ? "," : ".");
}

static void suggest_column(const char *name, uint64_t used_tables, Error *error)
{
    const char *dot = strrchr(name, '.');
    NearMatches near = {.wanted = dot ? dot + 1 : name};
    for (size_t i = 0; i < sql_table_count; i++)
        for (const SqlColumn *column = sql_tables[i]->columns; column->name; column++)
            if (used_tables >> i & 1 && strcmp(column->name, near.wanted) != 0)
                near_consider(&near, column->name);
    near_suggest(&near, error);
    for (size_t i = 0; i < sql_table_count; i++) {
        if (!(used_tables >> i & 1))
            continue;
        error_append(error, " %s has", sql_tables[i]->name);
        for (const SqlColumn *column = sql_tables[i]->columns; column->name; column++)
            error_append(error, " %s%s", column->name, column[1].name ? "," : ".");
    }
}

static void suggest_function(const char *name, Error *error)
{
    NearMatches near = {.wanted = name};
    for (const char *const *function = sql_allowed_functions; *function; function++)
        if (sqlite3_stricmp(*function, name) != 0)
            near_consider(&near, *function);
    near_suggest(&near, error);
}

/* Pasted text brings these along, and SQLite takes them for letters. */
static bool explain_lookalike(const char *sql, Error *error)
{
    static const char *const spaces[] = {"\u00a0", "\u202f", "\u200b", "\u3000"};
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d"};
    bool quoted = false;
    for (const char *at = sql; *at; at++) {
        quoted ^= *at == '\'';
        for (size_t i = 0; !quoted && i < COUNT_OF(spaces); i++) {
            bool is_space = text_after(at, spaces[i]);
            if (!is_space && !text_after(at, quotes[i]))
                continue;
            error_append(error, " There is a %s",
                         is_space ? "no-break or other special space" : "curly quote");
            show_place(sql, at, error);
            error_append(error, ". Type a plain one.");
            return true;
        }
    }
    return false;
}

static void explain_message(sqlite3 *db, const char *sql, uint64_t used_tables, Error *error)
{
    const char *message = sqlite3_errmsg(db);
    const char *table = text_after(message, "no such table: ");
    const char *column = text_after(message, "no such column: ");
    const char *function = text_after(message, "no such function: ");
    int offset = sqlite3_error_offset(db);
    const char *place = offset >= 0 && (size_t)offset <= strlen(sql) ? sql + offset
                        : table                                      ? find_word(sql, table)
                        : column                                     ? find_word(sql, column)
                                                                     : NULL;
    if (strcmp(message, "incomplete input") == 0)
        place = sql + strlen(sql);

    error_set(error, ERROR_SQL, "%.*s", (int)utf8_prefix(message, strlen(message), 200), message);
    if (place)
        show_place(sql, place, error);
    error_append(error, ".");
    if ((table || column || function || strstr(message, "syntax")) && explain_lookalike(sql, error))
        return;
    if (column && place && (*place == '"' || (place > sql && place[-1] == '"')))
        error_append(error, " Text goes in 'single' quotes.");
    if (column && strcasestr(sql, "zone_groups"))
        error_append(error,
                     " zone_groups has the columns of zone_stats, and text, parent_name, tid, "
                     "thread_name, frame and ts.");
    if (table)
        suggest_table(table, error);
    else if (column)
        suggest_column(column, used_tables, error);
    else if (function)
        suggest_function(function, error);
    else if (offset >= 0 && (size_t)offset == strspn(sql, " \t\r\n") && strstr(message, "syntax"))
        error_append(error, " Begin with SELECT or WITH; the schema tool describes the tables.");
    else if (text_after(message, "ambiguous column name"))
        error_append(error, " Put its table before it, as in zones.name.");
    else if (strcmp(message, "integer overflow") == 0)
        error_append(error, " total() sums in floating point.");
    else if (sqlite3_errcode(db) == SQLITE_TOOBIG)
        error_append(error, " A statement has at most %d bytes, and a value %d.",
                     sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, -1),
                     sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1));
    else if (sqlite3_errcode(db) == SQLITE_FULL)
        error_append(error,
                     " Running queries may together sort %d GiB in the temporary folder: narrow "
                     "this one with WHERE.",
                     (int)(SQL_MAX_SCRATCH_BYTES >> 30));
}

void sql_explain(sqlite3 *db, const char *sql, SqlRefusal refusal, uint64_t used_tables,
                 Error *error)
{
    const char *message = sqlite3_errmsg(db);
    if (refusal == REFUSED_SECOND_STATEMENT)
        error_set(error, ERROR_SQL,
                  "only one statement can run at a time. Make a call for each, or use WITH");
    else if (refusal == REFUSED_SCHEMA)
        error_set(error, ERROR_SQL,
                  "PRAGMA and SQLite's own tables are not available. The schema tool describes the "
                  "tables");
    else if (refusal == REFUSED_CHANGE || strstr(message, "may not be modified"))
        error_set(error, ERROR_SQL,
                  "only SELECT can run: SQL cannot change anything or touch files. Use WITH in "
                  "place of a view or a temporary table, and the export tool to write a file");
    else
        explain_message(db, sql, used_tables, error);
}
