#include "import/chrome/json_tokens.h"

#include "base/hot.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>

enum { MAX_DEPTH = 1000, MAX_EXPONENT = 400 };

static const char *skip_comment(const char *at, const char *end)
{
    const char *closing = at[1] == '/' ? "\n" : "*/";
    const char *found = memmem(at + 2, (size_t)(end - at - 2), closing, strlen(closing));
    return found ? found + strlen(closing) : end;
}

ALWAYS_INLINE char peek(Scanner *scanner)
{
    for (const char *at = scanner->at;;) {
        if (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') {
            at++;
        } else if (*at == '/' && (at[1] == '/' || at[1] == '*')) {
            at = skip_comment(at, scanner->end);
        } else {
            scanner->at = at;
            return *at;
        }
    }
}

char scanner_peek(Scanner *scanner)
{
    return peek(scanner);
}

/* What it means that the next character is not the one expected. It may be half of a "//". */
static ScanResult unexpected(const Scanner *scanner)
{
    return scanner->at + (*scanner->at == '/') >= scanner->end ? SCAN_RAN_OUT : SCAN_FLAW;
}

ALWAYS_INLINE ScanResult add_token(Scanner *scanner, Token token)
{
    return vec_push(scanner->budget, &scanner->tokens, token) ? SCAN_DONE : SCAN_NO_MEMORY;
}

ALWAYS_INLINE ScanResult scan_string(Scanner *scanner)
{
    const char *start = scanner->at + 1, *at = start;
    bool has_backslash = false;
    for (; *at != '"'; at++) {
        if (*at == '\\') {
            has_backslash = true;
            at++;
        }
        if (at == scanner->end) {
            scanner->at = at;
            return SCAN_RAN_OUT;
        }
    }
    scanner->at = at + 1;
    return add_token(scanner,
                     (Token){start, (uint32_t)(at - start), 1, TOKEN_STRING, has_backslash});
}

static ScanResult scan_word(Scanner *scanner)
{
    static const bool ends_word[256] = {
        [0] = 1,   [' '] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1, [','] = 1,
        ['"'] = 1, ['['] = 1, [']'] = 1,  ['{'] = 1,  ['}'] = 1,  ['/'] = 1};
    const char *start = scanner->at, *at = start;
    while (!ends_word[(unsigned char)*at])
        at++;
    scanner->at = at;
    if (at == scanner->end)
        return SCAN_RAN_OUT;
    return add_token(scanner, (Token){start, (uint32_t)(at - start), 1, TOKEN_WORD});
}

ALWAYS_INLINE ScanResult scan_key(Scanner *scanner, int depth)
{
    ScanResult result = *scanner->at == '"' ? scan_string(scanner) : unexpected(scanner);
    if (result != SCAN_DONE)
        return result;
    if (peek(scanner) != ':')
        return unexpected(scanner);
    scanner->at++;
    bool stops = depth == 0 && scanner->stops_at && scanner->stops_at(vec_last(&scanner->tokens));
    return stops ? SCAN_STOPPED : SCAN_DONE;
}

/* Recurses at most MAX_DEPTH deep. */
static ScanResult scan_value(Scanner *scanner, int depth) /* NOLINT(misc-no-recursion) */
{
    char opening = peek(scanner), closing = opening == '{' ? '}' : ']';
    if (opening != '{' && opening != '[')
        return opening == '"' ? scan_string(scanner) : scan_word(scanner);
    if (depth == MAX_DEPTH)
        return SCAN_FLAW;
    size_t index = scanner->tokens.count;
    ScanResult result = add_token(
        scanner, (Token){scanner->at++, .kind = opening == '{' ? TOKEN_OBJECT : TOKEN_ARRAY});
    while (result == SCAN_DONE && peek(scanner) != closing) {
        result = opening == '{' ? scan_key(scanner, depth) : SCAN_DONE;
        result = result == SCAN_DONE ? scan_value(scanner, depth + 1) : result;
        if (result != SCAN_DONE)
            break;
        if (peek(scanner) == ',')
            scanner->at++;
        else if (*scanner->at != closing)
            result = unexpected(scanner);
    }
    if (result == SCAN_DONE) {
        Token *container = &scanner->tokens.items[index];
        container->size = (uint32_t)(++scanner->at - container->text);
        container->span = (uint32_t)(scanner->tokens.count - index);
    }
    return result;
}

ScanResult scanner_read(Scanner *scanner)
{
    scanner->tokens.count = 0;
    return scan_value(scanner, 0);
}

/* The number in a \uXXXX at `at`, or -1. */
static long read_unit(const char *at, const char *end)
{
    char digits[5] = "";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static void add_character(Buffer *out, unsigned long code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (int i = more; i >= 0; i--) {
        unsigned long bits = code >> 6 * i;
        buffer_add(out, &(uint8_t){(uint8_t)(i == more ? leads[more] | bits : 0x80 | (bits & 63))},
                   1);
    }
}

/* Appends what the escape at `at` stands for, and returns its length; 0 if JSON has no such. */
static size_t add_escape(Buffer *out, const char *at, const char *end)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
    if (letter) {
        buffer_add(out, &meanings[letter - letters], 1);
        return 2;
    }
    long unit = read_unit(at, end);
    if (unit < 0)
        return 0;
    long next = read_unit(at + 6, end);
    if (unit >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
        add_character(out, (unsigned long)(0x10000 + ((unit & 1023) << 10 | (next & 1023))));
        return 12;
    }
    add_character(out, unit >> 11 == 0xd800 >> 11 ? 0xfffd : (unsigned long)unit);
    return 6;
}

static bool add_unescaped(Buffer *out, const char *at, const char *end)
{
    for (const char *backslash; (backslash = memchr(at, '\\', (size_t)(end - at)));) {
        buffer_add(out, at, (size_t)(backslash - at));
        size_t length = add_escape(out, backslash, end);
        if (length == 0)
            return false;
        at = backslash + length;
    }
    buffer_add(out, at, (size_t)(end - at));
    return true;
}

const char *token_text(const Token *token, Buffer *out)
{
    buffer_truncate(out, 0);
    if (!token || token->kind > TOKEN_STRING ||
        (token->kind == TOKEN_WORD && token_equals(token, "null")))
        return "";
    if (!token->has_backslash || !add_unescaped(out, token->text, token->text + token->size)) {
        buffer_truncate(out, 0);
        buffer_add(out, token->text, token->size);
    }
    return buffer_text(out);
}

/* No token is followed by a digit, so this stays inside it. */
static const char *skip_digits(const char *at)
{
    while (*at >= '0' && *at <= '9')
        at++;
    return at;
}

bool token_scaled(const Token *token, int scale, int64_t *value)
{
    if (!token || token->kind > TOKEN_STRING || token->size == 0)
        return false;
    bool negative = *token->text == '-';
    const char *at = token->text + negative, *end = skip_digits(at);
    int64_t whole_digits = end - at + scale;
    if (end == at)
        return false;
    if (*end == '.')
        end = skip_digits(end + 1);
    if (end < token->text + token->size) {
        char *rest;
        long exponent = strtol(end + 1, &rest, 10);
        if ((*end != 'e' && *end != 'E') || rest != token->text + token->size ||
            exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT)
            return false;
        whole_digits += exponent;
    }
    int64_t result = 0;
    for (int64_t i = 0; i <= whole_digits; i++) {
        at += at < end && *at == '.';
        int digit = at < end ? *at++ - '0' : 0;
        if (i < whole_digits && result > INT64_MAX / 10 - 1)
            return false;
        result = i < whole_digits ? result * 10 + digit : result + (digit >= 5);
    }
    *value = negative ? -result : result;
    return true;
}

static bool is_json_number(const Token *word)
{
    const char *start = word->text + (*word->text == '-'), *at = skip_digits(start);
    if (at == start || (*start == '0' && at > start + 1))
        return false;
    if (*at == '.' && isdigit((unsigned char)at[1]))
        at = skip_digits(at + 1);
    if (*at == 'e' || *at == 'E') {
        const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
        at = isdigit((unsigned char)*digits) ? skip_digits(digits) : at;
    }
    return at == word->text + word->size;
}

/* What JSON has no word for becomes a string; but NaN, infinity and nothing become null. */
static void write_word(const Token *word, Json *json, Buffer *scratch)
{
    if (is_json_number(word) || token_equals(word, "true") || token_equals(word, "false")) {
        json_raw(json, NULL, "");
        buffer_add(&json->out, word->text, word->size);
        return;
    }
    const char *text = token_text(word, scratch);
    char *end;
    bool is_finite = isfinite(strtod(text, &end));
    json_string(json, NULL, !*text || (!is_finite && !*end) ? NULL : text);
}

static void write_string(const Token *string, Json *json, Buffer *scratch)
{
    if (!string->has_backslash) {
        json_text(json, NULL, string->text, string->size);
        return;
    }
    const char *text = token_text(string, scratch);
    json_text(json, NULL, text, scratch->size);
}

/* Recurses at most MAX_DEPTH deep. */
void token_write(const Token *token, Json *json, Buffer *scratch) /* NOLINT(misc-no-recursion) */
{
    if (token->kind == TOKEN_WORD) {
        write_word(token, json, scratch);
    } else if (token->kind == TOKEN_STRING) {
        write_string(token, json, scratch);
    } else if (token->kind == TOKEN_ARRAY) {
        json_array(json, NULL);
        FOR_ITEMS (item, token)
            token_write(item, json, scratch);
        json_end_array(json);
    } else {
        json_object(json, NULL);
        FOR_KEYS (key, token) {
            write_string(key, json, scratch);
            buffer_add(&json->out, ":", 1);
            json->needs_comma = false;
            token_write(key + 1, json, scratch);
        }
        json_end_object(json);
    }
}
