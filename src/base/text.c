#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { COMPARED_BYTES = 64, SUGGESTED_BYTES = 120 };

size_t utf8_mark_size(const void *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

size_t utf8_length(const char *text, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > size)
        return 0;
    uint32_t code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!utf8_continues(text[i]))
            return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_prefix(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    size_t end = limit;
    while (end > 0 && limit - end < 3 && utf8_continues(text[end]))
        end--;
    return end;
}

void text_add_utf8(Buffer *out, const char *text, size_t size)
{
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        size_t length = utf8_length(text + at, size - at);
        if (length == 0) {
            buffer_add(out, text + copied, at - copied);
            buffer_add_text(out, UTF8_REPLACEMENT);
            copied = at + 1;
        }
        at += length ? length : 1;
    }
    buffer_add(out, text + copied, size - copied);
}

const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text && strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

bool text_copy(char *out, size_t capacity, const char *text)
{
    size_t size = strlen(text), kept = utf8_prefix(text, size, capacity - 1);
    memmove(out, text, kept);
    out[kept] = '\0';
    return kept == size;
}

size_t text_percent_decode(char *text)
{
    size_t size = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            text[size++] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            text[size++] = *at;
        }
    }
    text[size] = '\0';
    return size;
}

void text_printable(char *out, size_t capacity, const char *text)
{
    size_t size = strlen(text), used = 0;
    for (size_t at = 0; at < size;) {
        unsigned char byte = (unsigned char)text[at];
        size_t length = utf8_length(text + at, size - at);
        char piece[8] = {0};
        if (length == 0 || utf8_is_control(text + at)) {
            length = 1;
            if (byte == '\n' || byte == '\t')
                snprintf(piece, sizeof piece, "\\%c", byte == '\n' ? 'n' : 't');
            else
                snprintf(piece, sizeof piece, "\\x%02x", byte);
        } else {
            memcpy(piece, text + at, length);
        }
        size_t piece_size = strlen(piece);
        if (used + piece_size >= capacity)
            break;
        memcpy(out + used, piece, piece_size);
        used += piece_size;
        at += length;
    }
    out[used] = '\0';
}

void error_print(FILE *out, const char *lead, const Error *error)
{
    char text[4 * sizeof error->message];
    text_printable(text, sizeof text, error->message);
    fprintf(out, "%s: %s\n", lead, text);
}

/* Edit distance between the first bytes of two names, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strnlen(a, COMPARED_BYTES), b_size = strnlen(b, COMPARED_BYTES);
    size_t row[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= b_size; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_size; j++) {
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            size_t best = diagonal + !same;
            size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = gap < best ? gap : best;
        }
    }
    return row[b_size];
}

void near_consider(NearMatches *near, const char *name)
{
    if (!name || !*name)
        return;
    size_t distance = edit_distance(near->wanted, name);
    if (distance > 2 && strcasestr(name, near->wanted))
        distance = 2;
    for (size_t i = 0; i < near->count; i++)
        if (strcmp(near->names[i], name) == 0)
            return;

    size_t at = near->count;
    if (near->count < COUNT_OF(near->names))
        near->count++;
    else if (distance >= near->distances[--at])
        return;
    for (; at > 0 && near->distances[at - 1] > distance; at--) {
        near->names[at] = near->names[at - 1];
        near->distances[at] = near->distances[at - 1];
    }
    near->names[at] = name;
    near->distances[at] = distance;
}

void near_suggest(const NearMatches *near, Error *error)
{
    /* A name far worse than the best is noise. */
    size_t count = near->count;
    while (count > 1 && near->distances[count - 1] > near->distances[0] + 2)
        count--;
    for (size_t i = 0; i < count; i++) {
        const char *name = near->names[i];
        const char *lead = i == 0 ? " Did you mean" : i + 1 == count ? " or" : ",";
        error_append(error, "%s \"%.*s\"%s", lead,
                     (int)utf8_prefix(name, strlen(name), SUGGESTED_BYTES), name,
                     i + 1 == count ? "?" : "");
    }
}
