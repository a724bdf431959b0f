/* The strings and blobs of a trace, in blocks that are only appended to. A snapshot shares the
 * blocks, and has no id of anything added after it. One thread writes; any may read a snapshot.
 *
 * There are two kinds. A name lasts as long as the trace and is stored once, so equal names of one
 * builder have equal ids. A text, such as a message's, may be stored many times, and is dropped
 * with its event when a window moves on. */
#ifndef STORE_STRINGS_H
#define STORE_STRINGS_H

#include "base/map.h"
#include "store/directory.h"

typedef int64_t StringId; /* 0 for none */

enum { STRING_OFFSET_BITS = 16, RECENT_TEXTS = 1024 };
/* Only a block that holds a single string is larger. */
#define STRING_BLOCK_LIMIT ((size_t)1 << STRING_OFFSET_BITS)

static inline StringId string_id(size_t block, size_t offset)
{
    return (StringId)(1 + (block << STRING_OFFSET_BITS | offset));
}

static inline size_t string_block(StringId id)
{
    return (size_t)(id - 1) >> STRING_OFFSET_BITS;
}

static inline size_t string_offset(StringId id)
{
    return (size_t)(id - 1) % STRING_BLOCK_LIMIT;
}

/* Each string is a 32-bit size, its bytes and a NUL. */
enum { STRING_OVERHEAD = sizeof(uint32_t) + 1 };

typedef struct {
    atomic_uint references; /* see DirectoryEntry */
    char data[];
} StringBlock;

/* Its entries are StringBlocks. Those of names are needed until INT64_MAX. */
typedef Directory Strings;

/* The bytes in use in a block below `strings->end`; 0 once it was dropped. */
static inline size_t strings_block_size(const Strings *strings, size_t block)
{
    const DirectoryEntry *entry = directory_find(strings, block);
    return entry ? entry->used : 0;
}

/* NULL for none, and for a text that was dropped. `size` may be NULL. */
const char *strings_get(const Strings *strings, StringId id, size_t *size);

/* Appends the blocks of `source`, whose ids then need `*bias` added. */
bool strings_share(Budget *budget, Strings *strings, const Strings *source, int64_t *bias);
void strings_free(Strings *strings);

typedef struct {
    size_t number; /* 1 + that of the block being filled */
    size_t capacity;
} OpenBlock;

typedef struct {
    Strings *strings;
    Segments *segments; /* may be NULL */
    OpenBlock name_block, text_block;
    Map names;
    StringId recent_texts[RECENT_TEXTS];
} StringWriter;

/* Each returns 0 when out of memory. `ts` is the time of the event that the text belongs to. */
StringId strings_add_name(Budget *budget, StringWriter *writer, const char *text, size_t size);
StringId strings_add_text(Budget *budget, StringWriter *writer, const char *text, size_t size,
                          int64_t ts);

/* Drops the blocks that hold only texts of events before `ts`. */
void strings_drop_before(Budget *budget, StringWriter *writer, int64_t ts);
/* Whether that would drop a string; and the first block from `block` on that it would, or `end`. */
bool strings_expires_before(const Strings *strings, StringId id, int64_t ts);
size_t strings_next_expired(const Strings *strings, size_t block, int64_t ts);

#endif
