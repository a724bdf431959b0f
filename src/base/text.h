/* Text from traces and requests, which may hold any bytes: UTF-8, safe display, near matches.
 * Nothing here owns memory or locks. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

#include <stdio.h>

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

static inline bool utf8_continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Whether a valid character is a control character, of the second set (U+0080 to U+009F) too. */
static inline bool utf8_is_control(const char *character)
{
    unsigned char lead = (unsigned char)character[0];
    return lead < 0x20 || lead == 0x7f || (lead == 0xc2 && (unsigned char)character[1] < 0xa0);
}

/* The size of the byte-order mark at the start of the text, or 0. */
size_t utf8_mark_size(const void *text, size_t size);
/* The length of the valid UTF-8 character at `text`, or 0. `size` is at least 1. */
size_t utf8_length(const char *text, size_t size);
/* The longest prefix of at most `limit` bytes that does not split a character. */
size_t utf8_prefix(const char *text, size_t size, size_t limit);
/* Appends text with each invalid byte replaced by U+FFFD. */
void text_add_utf8(Buffer *out, const char *text, size_t size);

/* Writes the digits, with no NUL, and returns their end. Large tables spend their time here, and
 * this is several times as fast as printf. `out` has room for INTEGER_TEXT_BYTES. */
enum { INTEGER_TEXT_BYTES = 20 };
static inline char *text_put_integer(char *out, int64_t value)
{
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    if (value < 0)
        *out++ = '-';
    char *end = out + 1;
    for (uint64_t power = 10; power <= rest; power *= 10)
        end++;
    char *at = end;
    for (; rest >= 10; rest /= 100) {
        unsigned pair = (unsigned)(rest % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (at > out)
        *out = (char)('0' + rest);
    return end;
}

/* What follows the prefix; NULL if the text, which may be NULL, does not begin with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Copies into a fixed array, cutting between characters. Returns whether all of it fitted. */
bool text_copy(char *out, size_t capacity, const char *text);

/* Turns each %XX into its byte, in place; any other % stays. Returns the new size, which is more
 * than the string's length if there was a %00. */
size_t text_percent_decode(char *text);

/* Copies for a terminal or log: one line of valid UTF-8, with control characters spelled out, as
 * in \n and \x1b. Cut short if `capacity` is under 4 * strlen(text) + 1. */
void text_printable(char *out, size_t capacity, const char *text);

/* Prints "LEAD: MESSAGE" as one printable line. */
void error_print(FILE *out, const char *lead, const Error *error);

/* Collects the few known names nearest to a misspelt one. Start it as `{.wanted = name}`. The
 * names are borrowed. */
typedef struct {
    const char *wanted;
    const char *names[3];
    size_t distances[3];
    size_t count;
} NearMatches;

void near_consider(NearMatches *near, const char *name);
/* Appends ` Did you mean "a" or "b"?`, if any name was considered. */
void near_suggest(const NearMatches *near, Error *error);

#endif
