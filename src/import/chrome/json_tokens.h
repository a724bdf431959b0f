/* Cuts one JSON value into tokens, as leniently as the writers of traces need. They put text
 * between quotes without escaping it, and print words such as NaN, none of which a JSON library
 * accepts. So a string may hold any byte and any backslash, a bare word is a value, and comments
 * and a comma after the last item are allowed. Tokens point into the text. No locking. */
#ifndef IMPORT_CHROME_JSON_TOKENS_H
#define IMPORT_CHROME_JSON_TOKENS_H

#include "base/json.h"
#include "base/vec.h"

#include <string.h>

/* A word is a number, true, false, null, or anything else without quotes, even nothing. */
typedef enum { TOKEN_WORD, TOKEN_STRING, TOKEN_ARRAY, TOKEN_OBJECT } TokenKind;

/* An array is followed by the tokens of its items, and an object by its keys and values. */
typedef struct {
    const char *text; /* a string's is without its quotes */
    uint32_t size;
    uint32_t span; /* how many tokens the value has, this one included */
    TokenKind kind;
    bool has_backslash;
} Token;

typedef enum {
    SCAN_DONE,
    SCAN_FLAW,
    SCAN_RAN_OUT, /* the text ended first */
    SCAN_STOPPED, /* by `stops_at` */
    SCAN_NO_MEMORY
} ScanResult;

typedef struct {
    Budget *budget;
    const char *at, *end;               /* a NUL lies at `end`, under 4 GiB away */
    bool (*stops_at)(const Token *key); /* optional: is shown each key of the outermost object */
    VEC(Token) tokens;
} Scanner;

/* Replaces the tokens with those of the value at `at`, which is left where scanning ended. */
ScanResult scanner_read(Scanner *scanner);
/* Passes white space and comments, and returns the character that follows. */
char scanner_peek(Scanner *scanner);

/* The functions below accept NULL for a value that is not there. */

static inline bool token_equals(const Token *token, const char *text)
{
    return token && token->size == strlen(text) && memcmp(token->text, text, token->size) == 0;
}

/* These loop over nothing if the value is of another kind. A key's value is `key + 1`. */
#define FOR_ITEMS(item, array) \
    for (const Token *(item) = token_first(array, TOKEN_ARRAY); \
         (item) && (item) < (array) + (array)->span; (item) += (item)->span)
#define FOR_KEYS(key, object) \
    for (const Token *(key) = token_first(object, TOKEN_OBJECT); \
         (key) && (key) < (object) + (object)->span; (key) += 1 + (key)[1].span)

static inline const Token *token_first(const Token *container, TokenKind kind)
{
    return container && container->kind == kind && container->span > 1 ? container + 1 : NULL;
}

static inline const Token *token_member(const Token *object, const char *name)
{
    FOR_KEYS (key, object)
        if (token_equals(key, name))
            return key + 1;
    return NULL;
}

/* Puts the text of a string or word into `out`, and returns it. It is empty for anything else,
 * null included. In a string that has an escape unknown to JSON, backslashes stand for themselves.
 */
const char *token_text(const Token *token, Buffer *out);

/* Reads a decimal number, bare or in quotes, times 10 to the `scale`. It is rounded, with no
 * detour through a double. */
bool token_scaled(const Token *token, int scale, int64_t *value);

/* Writes the value as valid, compact JSON. `scratch` is overwritten. */
void token_write(const Token *token, Json *json, Buffer *scratch);

#endif
