/* `text REGEXP pattern`, with PCRE2. Unlike the C library's matcher, it takes its memory from an
 * allocator of our choice and can be stopped halfway. */
#include "sql/functions.h"

#include "sql/guard.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct {
    pcre2_general_context *memory;
    pcre2_compile_context *compiling;
    pcre2_match_context *matching;
    pcre2_match_data *match;
    pcre2_code *code;
} Regexp;

static void *allocate(size_t size, void *unused)
{
    (void)unused;
    return sqlite3_malloc64(size);
}

static void release(void *block, void *unused)
{
    (void)unused;
    sqlite3_free(block);
}

static void free_regexp(void *data)
{
    Regexp *regexp = data;
    pcre2_code_free(regexp->code);
    pcre2_match_data_free(regexp->match);
    pcre2_match_context_free(regexp->matching);
    pcre2_compile_context_free(regexp->compiling);
    pcre2_general_context_free(regexp->memory);
    sqlite3_free(regexp);
}

/* Called before each item of the pattern, which looks at the text once at most. */
static int before_item(pcre2_callout_block *block, void *unused)
{
    (void)unused;
    return guard_spend(block->subject_length + 1) ? 0 : PCRE2_ERROR_CALLOUT;
}

static void report(sqlite3_context *context, int code, const char *what)
{
    PCRE2_UCHAR cause[128] = "";
    char message[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    sqlite3_result_error(context, sqlite3_snprintf(sizeof message, message, "%s: %s", what, cause),
                         -1);
}

static Regexp *compile(sqlite3_context *context, const unsigned char *pattern)
{
    Regexp *regexp = sqlite3_malloc(sizeof *regexp);
    if (!regexp) {
        sqlite3_result_error_nomem(context);
        return NULL;
    }
    *regexp = (Regexp){pcre2_general_context_create(allocate, release, NULL)};
    int code = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset;
    if (regexp->memory && (regexp->compiling = pcre2_compile_context_create(regexp->memory)) &&
        (regexp->matching = pcre2_match_context_create(regexp->memory)) &&
        (regexp->match = pcre2_match_data_create(1, regexp->memory))) {
        pcre2_set_max_pattern_length(regexp->compiling, 4000);
        pcre2_set_callout(regexp->matching, before_item, NULL);
        regexp->code = pcre2_compile(pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_AUTO_CALLOUT,
                                     &code, &offset, regexp->compiling);
    }
    if (regexp->code)
        return regexp;
    report(context, code, "bad regular expression");
    free_regexp(regexp);
    return NULL;
}

static void match(sqlite3_context *context, int count, sqlite3_value **args)
{
    (void)count;
    const unsigned char *pattern = sqlite3_value_text(args[0]), *text = sqlite3_value_text(args[1]);
    if (!pattern || !text)
        return;
    Regexp *kept = sqlite3_get_auxdata(context, 0);
    Regexp *regexp = kept ? kept : compile(context, pattern);
    if (!regexp)
        return;
    int result = pcre2_match(regexp->code, text, (size_t)sqlite3_value_bytes(args[1]), 0, 0,
                             regexp->match, regexp->matching);
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        sqlite3_result_int(context, result >= 0);
    else
        report(context, result, "the regular expression gave up");
    if (!kept)
        sqlite3_set_auxdata(context, 0, regexp, free_regexp);
}

int sql_add_regexp(sqlite3 *db)
{
    return sqlite3_create_function(db, "regexp", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, match,
                                   NULL, NULL);
}
