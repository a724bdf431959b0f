#include "analysis/zones/short_name.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

enum { KEPT_BYTES = 100 };

#define ANONYMOUS "(anonymous namespace)::"

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* The length of the qualifier, such as `std::`, that begins at `at`; else 0. */
static size_t qualifier_size(const char *at)
{
    if (text_after(at, ANONYMOUS))
        return strlen(ANONYMOUS);
    size_t size = 0;
    while (is_in_word(at[size]))
        size++;
    return size && text_after(at + size, "::") ? size + 2 : 0;
}

ShortName kernel_short_name(const char *name)
{
    ShortName brief;
    if (text_copy(brief.text, sizeof brief.text, name))
        return brief;
    const char *at = text_after(name, "void ") ? name + strlen("void ") : name;
    size_t size = 0;
    for (int depth = 0; *at && size <= KEPT_BYTES;) {
        bool follows_word = size && is_in_word(brief.text[size - 1]);
        size_t qualifier = follows_word ? 0 : qualifier_size(at);
        if (qualifier) {
            at += qualifier;
            continue;
        }
        if (*at == '(' && depth == 0 && (follows_word || (size && brief.text[size - 1] == '>')))
            break;
        depth += (*at == '<') - (*at == '>');
        brief.text[size++] = *at++;
    }
    size_t kept = utf8_prefix(brief.text, size, KEPT_BYTES);
    if (kept == size)
        memcpy(brief.text + kept, "...", sizeof "...");
    else
        snprintf(brief.text + kept, sizeof brief.text - kept, "... [%04x]",
                 (uint16_t)crc32_z(0, (const Bytef *)name, strlen(name)));
    return brief;
}
