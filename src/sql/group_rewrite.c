#include "sql/group_rewrite.h"

#include "base/text.h"
#include "sql/declare.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

enum { MOST_WORDS = 512, MOST_DIGITS = 17 };

typedef struct {
    const char *start;
    size_t size;
} Word;

typedef struct {
    const Trace *trace;
    Word words[MOST_WORDS + 1]; /* ends with an empty one */
    size_t count;
    size_t from, after_from; /* the FROM clause; later the WHERE clause too */
    Word child, parent;      /* what the zones are called; `parent` is empty without a join */
    ZoneLimits *limits;
    Buffer key_tests; /* the other terms of the WHERE clause, each after an AND */
    unsigned keys;    /* a bit for each of key_columns that the statement uses */
    int64_t bucket_ns;
    Buffer *out;
} Statement;

static const struct {
    const char *column, *key;
} key_columns[] = {
    {"parent_name", "parent_site"},
    {"name", "site"},
    {"function", "site"},
    {"file", "site"},
    {"line", "site"},
    {"tid", "thread"},
    {"thread_name", "thread"},
    {"process_id", "process"},
};

enum { PARENT_NAME_BIT = 1 };

/* The "#" columns are a group's figures, under names that no statement that is rewritten can use.
 */
#define FIGURES \
    "count + open_count AS \"#all\", count AS \"#ended\", min_ns AS \"#min\", " \
    "max_ns AS \"#max\", CASE WHEN count THEN total_ns END AS \"#dur\", " \
    "CASE WHEN count THEN self_ns END AS \"#self\""

static const struct {
    const char *function, *column, *replacement;
} aggregates[] = {
    {"count", "dur", "sum(\"#ended\")"},
    {"count", "self_dur", "sum(\"#ended\")"},
    {"sum", "dur", "sum(\"#dur\")"},
    {"sum", "self_dur", "sum(\"#self\")"},
    {"total", "dur", "total(\"#dur\")"},
    {"total", "self_dur", "total(\"#self\")"},
    {"avg", "dur", "(total(\"#dur\") / sum(\"#ended\"))"},
    {"avg", "self_dur", "(total(\"#self\") / sum(\"#ended\"))"},
    {"min", "dur", "min(\"#min\")"},
    {"max", "dur", "max(\"#max\")"},
};

/* What may come before a parenthesis: functions of one row that always give the same, and keywords.
 */
#define PLAIN_CALLS \
    "abs|cast|coalesce|ifnull|length|lower|printf|round|substr|upper|select|by|having|and|or|not|" \
    "when|then|else"
#define OTHER_CLAUSES \
    "select|from|where|join|over|filter|window|union|intersect|except|values|with|in|rowid|oid|" \
    "_rowid_"

/* Words */

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' ||
           (unsigned char)byte >= 0x80;
}

/* 0 for what this module does not read: quoted names and comments. */
static size_t word_size(const char *at)
{
    size_t size = 1;
    if (*at == '\'') {
        while (at[size] && (at[size] != '\'' || at[size + 1] == '\''))
            size += at[size] == '\'' ? 2 : 1;
        return at[size] ? size + 1 : 0;
    }
    if (strchr("\"`[", *at) || text_after(at, "--") || text_after(at, "/*"))
        return 0;
    if (strchr("<>!=", *at))
        return strspn(at, "<>!=");
    bool is_number = isdigit((unsigned char)*at);
    while (is_name_byte(*at) && (is_name_byte(at[size]) || (is_number && at[size] == '.')))
        size++;
    return size;
}

static bool split(Statement *statement, const char *sql)
{
    while (*(sql += strspn(sql, " \t\r\n\f")) && *sql != ';') {
        Word word = {sql, word_size(sql)};
        if (word.size == 0 || statement->count == MOST_WORDS)
            return false;
        statement->words[statement->count++] = word;
        sql += word.size;
    }
    statement->words[statement->count] = (Word){""};
    return true;
}

static bool is_same(Word a, Word b)
{
    return a.size && a.size == b.size && strncasecmp(a.start, b.start, a.size) == 0;
}

/* `choices` has a bar between each two. */
static bool is(Word word, const char *choices)
{
    for (size_t size; *choices; choices += size + (choices[size] == '|'))
        if (is_same(word, (Word){choices, size = strcspn(choices, "|")}))
            return true;
    return false;
}

/* Moves past the next word if it is one of those. */
static bool take(const Word **at, const char *choices)
{
    bool matches = is(**at, choices);
    *at += matches;
    return matches;
}

static bool take_integer(const Word **at, int64_t *value)
{
    const Word *word = *at;
    if (word->size == 0 || word->size > MOST_DIGITS ||
        strspn(word->start, "0123456789") != word->size)
        return false;
    *value = strtoll(word->start, NULL, 10);
    ++*at;
    return true;
}

static bool take_constant(const Word **at)
{
    bool is_text = *(*at)->start == '\'';
    *at += is_text;
    return is_text || take_integer(at, &(int64_t){0});
}

/* Moves past a column of the table with that name, which may be left unsaid for the child. */
static bool take_column(const Statement *statement, const Word **at, Word table, const char *column)
{
    const Word *next = *at;
    if (is_same(next[0], table) && is(next[1], "."))
        next += 2;
    else if (!is_same(table, statement->child))
        return false;
    if (!take(&next, column) || is(*next, "(|."))
        return false;
    *at = next;
    return true;
}

/* FROM zones [[AS] a] [[INNER] JOIN zones [AS] b ON a.parent_id = b.id] */

static bool take_zones(const Word **at, Word *name)
{
    *name = **at;
    if (!take(at, "zones"))
        return false;
    if (take(at, "as") || ((*at)->size && is_name_byte(*(*at)->start) &&
                           !is(**at, "group|where|inner|join|on|left|cross|natural")))
        *name = *(*at)++;
    return true;
}

static bool take_parent_test(Statement *statement, const Word **at)
{
    for (int swaps = 0; swaps < 2; swaps++) {
        Word child = statement->child, parent = statement->parent;
        const Word *one = *at, *other = *at;
        if (take_column(statement, &one, child, "parent_id") && take(&one, "=") &&
            take_column(statement, &one, parent, "id")) {
            *at = one;
            return true;
        }
        if (take_column(statement, &other, parent, "id") && take(&other, "=") &&
            take_column(statement, &other, child, "parent_id")) {
            *at = other;
            return true;
        }
        statement->child = parent;
        statement->parent = child;
    }
    return false;
}

static bool read_from(Statement *statement)
{
    const Word *words = statement->words, *at = words;
    while (at->size && !is(*at, "from"))
        at++;
    statement->from = (size_t)(at - words);
    if (!is(words[0], "select") || !take(&at, "from") || !take_zones(&at, &statement->child))
        return false;
    take(&at, "inner");
    if (take(&at, "join") && !(take_zones(&at, &statement->parent) && take(&at, "on") &&
                               take_parent_test(statement, &at)))
        return false;
    statement->after_from = (size_t)(at - words);
    return true;
}

/* The other clauses. Each of these copies or replaces some words, or returns false. */

static bool put_aggregate(Statement *statement, const Word **at)
{
    const Word *next = *at;
    if (take(&next, "count") && take(&next, "(") && (take(&next, "*|1") || is(*next, ")")) &&
        take(&next, ")")) {
        buffer_add_text(statement->out, "sum(\"#all\")");
        *at = next;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
        next = *at;
        if (take(&next, aggregates[i].function) && take(&next, "(") &&
            take_column(statement, &next, statement->child, aggregates[i].column) &&
            take(&next, ")")) {
            buffer_add_text(statement->out, aggregates[i].replacement);
            *at = next;
            return true;
        }
    }
    return false;
}

/* A column keeps its table's name if it had one, so that it cannot be taken for an alias. */
static void put_column(Statement *statement, const Word *start, const char *column)
{
    buffer_printf(statement->out, "%s%s", is(start[1], ".") ? "zones." : "", column);
}

static bool put_key(Statement *statement, const Word **at)
{
    const Word *start = *at;
    bool of_parent =
        statement->parent.size && take_column(statement, at, statement->parent, "name");
    for (size_t i = 0; i < COUNT_OF(key_columns); i++) {
        if (of_parent || take_column(statement, at, statement->child, key_columns[i].column)) {
            statement->keys |= 1U << i;
            put_column(statement, start, key_columns[i].column);
            return true;
        }
    }
    return false;
}

/* `ts / N` is the same for the start of a bucket as for all that is in it. That holds only if
 * nothing before `ts` binds more tightly than the division, nor anything after N. */
static bool put_bucket(Statement *statement, const Word **at)
{
    const Word *next = *at;
    int64_t bucket_ns;
    if (!is(next[-1], "select|by|,|(") || !take_column(statement, &next, statement->child, "ts") ||
        !take(&next, "/") || !take_integer(&next, &bucket_ns) || *next->start == '|' ||
        text_after(next->start, "->") || bucket_ns == 0 ||
        (statement->bucket_ns && statement->bucket_ns != bucket_ns))
        return false;
    statement->bucket_ns = bucket_ns;
    put_column(statement, *at, "ts");
    buffer_printf(statement->out, " / %" PRId64, bucket_ns);
    *at = next;
    return true;
}

static bool put_plain_word(Statement *statement, const Word **at)
{
    const Word *word = (*at)++;
    bool is_name = is_name_byte(*word->start);
    if (is(*word, OTHER_CLAUSES "|.") ||
        (is(*word, "*") && is(word[-1], "select|distinct|all|,")) ||
        (is_name && is(word[1], "(") && !is(*word, PLAIN_CALLS)))
        return false;
    for (const SqlColumn *column = zones_table.columns; column->name; column++)
        if (is(*word, column->name) && !is(word[-1], "as"))
            return false;
    buffer_add(statement->out, word->start, word->size);
    return true;
}

static bool put_words(Statement *statement, size_t first, size_t end)
{
    for (const Word *at = statement->words + first; at < statement->words + end;) {
        if (at[-1].start + at[-1].size < at->start)
            buffer_add_text(statement->out, " ");
        bool is_alias = is(at[-1], "as");
        if ((is_alias || (!put_aggregate(statement, &at) && !put_bucket(statement, &at) &&
                          !put_key(statement, &at))) &&
            !put_plain_word(statement, &at))
            return false;
    }
    return true;
}

/* WHERE, with AND between its terms */

static bool take_range(const Word **at, ZoneLimit *limit)
{
    if (take(at, "is"))
        return take(at, "not") && take(at, "null");
    if (take(at, "between"))
        return take_integer(at, &limit->min) && take(at, "and") && take_integer(at, &limit->max);
    Word sign = **at;
    int64_t value;
    if (!take(at, "=|==|<|<=|>|>=") || !take_integer(at, &value))
        return false;
    if (!is(sign, "<|<="))
        limit->min = value + is(sign, ">");
    if (!is(sign, ">|>="))
        limit->max = value - is(sign, "<");
    return true;
}

static bool take_limit(Statement *statement, const Word **at)
{
    static const char *const columns[] = {
        [ZONE_TS] = "ts", [ZONE_DUR] = "dur", [ZONE_SELF] = "self_dur", [ZONE_DEPTH] = "depth"};
    ZoneLimits *limits = statement->limits;
    for (int i = 0; i < (int)COUNT_OF(columns) && limits->count < MOST_ZONE_LIMITS; i++) {
        const Word *next = *at;
        ZoneLimit limit = {i, ABSENT + 1, INT64_MAX};
        if (columns[i] && take_column(statement, &next, statement->child, columns[i]) &&
            take_range(&next, &limit)) {
            limits->items[limits->count++] = limit;
            *at = next;
            return true;
        }
    }
    return false;
}

/* A statement that asks for a name which nothing has is left alone: it runs quickly as it is, and
 * its reply then suggests near names. */
static bool is_unknown_name(const Statement *statement, Word column_name, Word text)
{
    const SqlColumn *column = zones_table.columns;
    while (!is(column_name, column->name))
        column++;
    const SqlDecoder *decoder = column->decoder;
    if (!decoder->noun || text.start[0] != '\'')
        return false;
    for (size_t i = 0, count = decoder->domain(statement->trace); i < count; i++) {
        const char *name = decoder->text(statement->trace, (int64_t)i);
        if (name && strlen(name) == text.size - 2 &&
            memcmp(name, text.start + 1, text.size - 2) == 0)
            return false;
    }
    return true;
}

/* A test of a key against a constant holds for all the zones of a group, or for none. */
static bool put_key_test(Statement *statement, const Word **at)
{
    buffer_add_text(statement->out, " AND ");
    if (!put_key(statement, at))
        return false;
    const Word *first = *at;
    if (is(first[0], "=|==") && is_unknown_name(statement, first[-1], first[1]))
        return false;
    bool is_null_test = take(at, "is");
    if (is_null_test)
        take(at, "not");
    if (is_null_test ? !take(at, "null") : !(take(at, "=|==|!=|<>|like|glob") && take_constant(at)))
        return false;
    for (; first < *at; first++)
        buffer_printf(statement->out, " %.*s", (int)first->size, first->start);
    return true;
}

/* Puts the tests of keys, and moves `after_from` on to the GROUP BY. */
static bool read_where(Statement *statement)
{
    const Word *at = statement->words + statement->after_from;
    for (bool more = take(&at, "where"); more; more = take(&at, "and"))
        if (!take_limit(statement, &at) && !put_key_test(statement, &at))
            return false;
    statement->after_from = (size_t)(at - statement->words);
    return is(*at, "group");
}

static void put_source(const Statement *statement)
{
    Buffer *out = statement->out;
    unsigned keys = statement->keys | (statement->parent.size ? PARENT_NAME_BIT : 0);
    buffer_add_text(out, " FROM (SELECT ");
    for (size_t i = 0; i < COUNT_OF(key_columns); i++)
        if (keys >> i & 1)
            buffer_printf(out, "%s, ", key_columns[i].column);
    buffer_add_text(out, "ts, " FIGURES " FROM zone_groups('");
    for (size_t i = 0; i < COUNT_OF(key_columns); i++)
        if (keys >> i & 1)
            buffer_printf(out, "%s,", key_columns[i].key);
    buffer_add_text(out, "'");
    if (statement->bucket_ns)
        buffer_printf(out, ", %" PRId64, statement->bucket_ns);
    buffer_printf(out, ")) AS zones WHERE %s%s ",
                  statement->parent.size ? "parent_name IS NOT NULL" : "1",
                  buffer_text(&statement->key_tests));
}

/* SQL's division rounds those towards 0, and buckets do not. */
static bool has_negative_times(const Trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        Scan scan =
            table_scan(trace_thread_table(trace, i, TABLE_ZONES), (TimeRange){INT64_MIN, 0});
        if (scan_next(&scan, &(Span){0}))
            return true;
    }
    return false;
}

bool sql_rewrite_grouping(const Trace *trace, const Filter *filter, const char *sql, Buffer *out,
                          ZoneLimits *limits)
{
    *limits = (ZoneLimits){0};
    Statement statement = {trace, .limits = limits, .key_tests.budget = out->budget};
    statement.out = &statement.key_tests;
    if (!split(&statement, sql) || !read_from(&statement) || !read_where(&statement))
        return false;
    statement.out = out;
    /* In a join, a range of time would apply to the parents too. */
    if (statement.parent.size && filter_has_range(filter))
        return false;
    /* The source depends on the keys of all clauses, so a first pass finds those. */
    if (!put_words(&statement, 1, statement.from) ||
        !put_words(&statement, statement.after_from, statement.count) ||
        (statement.bucket_ns && has_negative_times(trace)))
        return false;
    buffer_truncate(out, 0);
    buffer_add_text(out, "SELECT ");
    put_words(&statement, 1, statement.from);
    put_source(&statement);
    put_words(&statement, statement.after_from, statement.count);
    return !out->failed && !statement.key_tests.failed;
}
