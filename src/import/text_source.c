#include "import/text_source.h"

#include "base/text.h"
#include "import/gzip_reader.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

struct TextSource {
    GzipReader gzip;
    bool started, ended, is_utf16;
    iconv_t converter;
    size_t held; /* the bytes of a character that the last block ended in */
    char block[BLOCK_BYTES], converted[2 * BLOCK_BYTES];
};

static bool has_utf16_mark(const void *head, size_t size)
{
    return size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0);
}

char text_first_character(const uint8_t *head, size_t size)
{
    bool is_utf16 = has_utf16_mark(head, size);
    for (size_t at = is_utf16 ? 2 : utf8_mark_size(head, size); at < size; at++)
        if (head[at] ? !strchr(" \t\r\n", head[at]) : !is_utf16)
            return (char)head[at];
    return ' ';
}

TextSource *text_source_open(int fd, Budget *budget, Progress *progress, Error *error)
{
    TextSource *source = mem_zeroed(budget, 1, sizeof *source);
    if (!source)
        budget_explain(budget, error);
    else if (gzip_open(&source->gzip, fd, progress, error))
        return source;
    mem_free(source);
    return NULL;
}

void text_source_close(TextSource *source)
{
    if (source->is_utf16)
        iconv_close(source->converter);
    gzip_close(&source->gzip);
    mem_free(source);
}

/* Half of a surrogate pair, as Windows allows in names, becomes U+FFFD. */
static void add_utf16(TextSource *source, Buffer *text, size_t size)
{
    char *in = source->block;
    for (bool is_invalid = true; is_invalid;) {
        char *out = source->converted;
        size_t room = sizeof source->converted;
        is_invalid =
            iconv(source->converter, &in, &size, &out, &room) == (size_t)-1 && errno == EILSEQ;
        buffer_add(text, source->converted, (size_t)(out - source->converted));
        if (is_invalid) {
            buffer_add_text(text, UTF8_REPLACEMENT);
            in += 2;
            size -= 2;
        }
    }
    memmove(source->block, in, size);
    source->held = size;
}

static bool read_block(TextSource *source, Buffer *text, Error *error)
{
    ssize_t got = gzip_read(&source->gzip, source->block + source->held,
                            (unsigned)(BLOCK_BYTES - source->held), error);
    if (got < 0)
        return false;
    size_t size = source->held + (size_t)got;
    size_t mark = source->started ? 0 : utf8_mark_size(source->block, size);
    if (!source->started && has_utf16_mark(source->block, size)) {
        source->converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)source->converter == -1)
            return fail_errno(error, errno, "cannot convert from UTF-16");
        source->is_utf16 = true;
    }
    source->started = true;
    source->ended = size < BLOCK_BYTES;
    if (source->is_utf16)
        add_utf16(source, text, size);
    else
        buffer_add(text, source->block + mark, size - mark);
    return true;
}

bool text_source_read(TextSource *source, Buffer *text, size_t size, Error *error)
{
    while (text->size < size && !source->ended && !text->failed)
        if (!read_block(source, text, error))
            return false;
    return !text->failed || fail_memory(error, text->budget);
}

const char *text_source_fault(const TextSource *source)
{
    return source->gzip.fault;
}
