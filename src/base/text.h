/* Text from traces and requests, which may hold any bytes: UTF-8, safe display, near matches.
 * Nothing here owns memory or locks. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* The length of the valid UTF-8 character at `text`, or 0. `size` is at least 1. */
size_t utf8_length(const char *text, size_t size);
/* The longest prefix of at most `limit` bytes that does not split a character. */
size_t utf8_prefix(const char *text, size_t size, size_t limit);
/* Appends text with each invalid byte replaced by U+FFFD. */
void text_add_utf8(Buffer *out, const char *text, size_t size);

/* Copies into a fixed array, cutting between characters. Returns whether all of it fitted. */
bool text_copy(char *out, size_t capacity, const char *text);

/* Copies for a terminal or log: one line of valid UTF-8, with control characters spelled out, as
 * in \n and \x1b. Cut short if `capacity` is under 4 * strlen(text) + 1. */
void text_printable(char *out, size_t capacity, const char *text);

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
