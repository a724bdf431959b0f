#include "import/text_source.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 16 };

typedef enum { ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE } Encoding;

struct TextSource {
    int fd;
    Budget *budget;
    Progress *progress;
    uint64_t offset, file_size;
    bool gzipped, between_members, started, ended;
    const char *fault;
    Encoding encoding;
    z_stream zlib;
    uint8_t packed[BLOCK_BYTES], block[BLOCK_BYTES];
};

static bool is_gzip(const uint8_t *head, size_t size)
{
    return size >= 2 && head[0] == 0x1f && head[1] == 0x8b;
}

/* Returns the size of the byte-order mark. Without one, JSON's first character still tells. */
static size_t find_encoding(const uint8_t *head, size_t size, Encoding *encoding)
{
    *encoding = ENCODING_UTF8;
    size_t mark = utf8_mark_size(head, size);
    if (mark || size < 2)
        return mark;
    if (memcmp(head, "\xff\xfe", 2) == 0 || !head[1])
        *encoding = ENCODING_UTF16_LE;
    else if (memcmp(head, "\xfe\xff", 2) == 0 || !head[0])
        *encoding = ENCODING_UTF16_BE;
    return *encoding != ENCODING_UTF8 && head[0] && head[1] ? 2 : 0;
}

static unsigned utf16_unit(const uint8_t *at, Encoding encoding)
{
    return encoding == ENCODING_UTF16_LE ? at[0] | at[1] << 8U : at[1] | at[0] << 8U;
}

bool text_source_probe(const uint8_t *head, size_t size)
{
    if (is_gzip(head, size))
        return true;
    Encoding encoding;
    size_t mark = find_encoding(head, size, &encoding), step = encoding == ENCODING_UTF8 ? 1 : 2;
    for (size_t at = mark; at + step <= size; at += step) {
        unsigned unit = step == 1 ? head[at] : utf16_unit(head + at, encoding);
        if (unit != ' ' && unit != '\t' && unit != '\r' && unit != '\n')
            return unit == '{' || unit == '[';
    }
    return size > mark;
}

static void *zlib_allocate(void *budget, unsigned count, unsigned size)
{
    return mem_zeroed(budget, count, size);
}

static void zlib_free(void *budget, void *block)
{
    (void)budget;
    mem_free(block);
}

TextSource *text_source_open(int fd, Budget *budget, Progress *progress, Error *error)
{
    struct stat status;
    uint8_t head[2];
    ssize_t size = fstat(fd, &status) == 0 ? read_at(fd, head, sizeof head, 0) : -1;
    if (size < 0) {
        error_set_errno(error, errno, "cannot read the file");
        return NULL;
    }
    TextSource *source = mem_zeroed(budget, 1, sizeof *source);
    if (source) {
        source->fd = fd;
        source->budget = budget;
        source->progress = progress;
        source->file_size = (uint64_t)status.st_size;
        source->gzipped = is_gzip(head, (size_t)size);
        source->zlib = (z_stream){.zalloc = zlib_allocate, .zfree = zlib_free, .opaque = budget};
    }
    if (source && (!source->gzipped || inflateInit2(&source->zlib, 16 + MAX_WBITS) == Z_OK))
        return source;
    budget_explain(budget, error);
    return NULL;
}

static bool read_file(TextSource *source, uint8_t *out, size_t *size, Error *error)
{
    ssize_t got = read_at(source->fd, out, BLOCK_BYTES, source->offset);
    if (got < 0)
        return fail_errno(error, errno, "cannot read the file");
    *size = (size_t)got;
    source->offset += *size;
    return progress_report(source->progress, source->offset * 4, source->file_size * 5, error);
}

static bool inflate_block(TextSource *source, size_t *size, Error *error)
{
    z_stream *zlib = &source->zlib;
    zlib->next_out = source->block;
    zlib->avail_out = BLOCK_BYTES;
    while (zlib->avail_out && !source->fault) {
        if (zlib->avail_in == 0) {
            size_t got;
            if (!read_file(source, source->packed, &got, error))
                return false;
            zlib->next_in = source->packed;
            zlib->avail_in = (unsigned)got;
        }
        /* Another member may follow. Anything else is padding, which gzip ignores too. */
        if (source->between_members && (zlib->avail_in == 0 || *zlib->next_in != 0x1f))
            break;
        int status = inflate(zlib, Z_NO_FLUSH);
        source->between_members = status == Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(zlib);
        else if (status == Z_MEM_ERROR)
            return fail_memory(error, source->budget);
        else if (status != Z_OK)
            source->fault = status == Z_BUF_ERROR ? "the gzip stream is cut short"
                                                  : "the gzip stream is corrupt";
    }
    *size = BLOCK_BYTES - zlib->avail_out;
    return progress_check(source->progress, error);
}

/* Only strings hold more than ASCII, so escapes leave the pairing of surrogates to the parser. */
static void add_utf16(Buffer *text, const uint8_t *data, size_t size, Encoding encoding)
{
    for (size_t at = 0; at + 2 <= size; at += 2) {
        unsigned unit = utf16_unit(data + at, encoding);
        if (unit < 0x80)
            buffer_add(text, &(uint8_t){(uint8_t)unit}, 1);
        else
            buffer_printf(text, "\\u%04x", unit);
    }
}

bool text_source_read(TextSource *source, Buffer *text, size_t size, Error *error)
{
    while (text->size < size && !source->ended && !text->failed) {
        size_t got;
        if (source->gzipped ? !inflate_block(source, &got, error)
                            : !read_file(source, source->block, &got, error))
            return false;
        size_t mark = source->started ? 0 : find_encoding(source->block, got, &source->encoding);
        source->started = true;
        source->ended = got < BLOCK_BYTES;
        if (source->encoding == ENCODING_UTF8)
            buffer_add(text, source->block + mark, got - mark);
        else
            add_utf16(text, source->block + mark, got - mark, source->encoding);
    }
    return !text->failed || fail_memory(error, text->budget);
}

const char *text_source_fault(const TextSource *source)
{
    return source->fault;
}
