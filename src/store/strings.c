#include "store/strings.h"

#include <string.h>
#include <sys/param.h>

#define FIRST_BLOCK ((size_t)2048)

enum { BLOCKS_ON_HEAP = 32 };

const char *strings_get(const Strings *strings, StringId id, size_t *size)
{
    const DirectoryEntry *block = id ? directory_find(strings, string_block(id)) : NULL;
    const char *entry = block ? ((const StringBlock *)block->data)->data + string_offset(id) : NULL;
    uint32_t stored = 0;
    if (entry)
        memcpy(&stored, entry, sizeof stored);
    if (size)
        *size = stored;
    return entry ? entry + sizeof stored : NULL;
}

bool strings_share(Budget *budget, Strings *strings, const Strings *source, int64_t *bias)
{
    *bias = (int64_t)(strings->pages.count * PAGE_ENTRIES) << STRING_OFFSET_BITS;
    return directory_share(budget, strings, source);
}

void strings_free(Strings *strings)
{
    directory_free(strings);
}

/* Returns 1 + the number of a block with room for `size` bytes, or 0. */
static size_t find_room(Budget *budget, StringWriter *writer, OpenBlock *open, size_t size)
{
    Strings *strings = writer->strings;
    const DirectoryEntry *filled = open->number ? directory_find(strings, open->number - 1) : NULL;
    if (filled && open->capacity - filled->used >= size)
        return open->number;

    size_t capacity = open->number ? MIN(open->capacity * 2, STRING_BLOCK_LIMIT) : FIRST_BLOCK;
    SegmentUse use = open == &writer->name_block ? SEGMENT_NAMES : SEGMENT_TEXTS;
    if (size > capacity || size > STRING_BLOCK_LIMIT / 8) {
        capacity = size;
        use = SEGMENT_LONG_STRINGS;
    }
    /* A few strings are not worth a segment. */
    Segments *segments = strings->end >= BLOCKS_ON_HEAP ? writer->segments : NULL;
    DirectoryEntry *entry = directory_reserve(budget, strings);
    if (!entry || !entry_alloc(budget, segments, use, sizeof(StringBlock) + capacity, entry))
        return 0;
    entry->used = 0;
    entry->needed_until = INT64_MIN;
    strings->end++;
    if (use != SEGMENT_LONG_STRINGS)
        *open = (OpenBlock){strings->end, capacity};
    return strings->end;
}

static StringId store(Budget *budget, StringWriter *writer, OpenBlock *open, const char *text,
                      size_t size)
{
    uint32_t stored = (uint32_t)size;
    size_t entry_size = size + STRING_OVERHEAD;
    size_t number = stored == size ? find_room(budget, writer, open, entry_size) : 0;
    DirectoryEntry *block = number ? directory_edit(budget, writer->strings, number - 1) : NULL;
    if (!block)
        return 0;
    char *entry = ((StringBlock *)block->data)->data + block->used;
    memcpy(entry, &stored, sizeof stored);
    if (size)
        memcpy(entry + sizeof stored, text, size);
    entry[sizeof stored + size] = '\0';
    StringId id = string_id(number - 1, block->used);
    block->used += entry_size;
    return id;
}

/* Only the writer looks at `needed_until`, so that may change even in a shared page. */
static void need_until(StringWriter *writer, StringId id, int64_t ts)
{
    DirectoryEntry *block = (DirectoryEntry *)directory_at(writer->strings, string_block(id));
    if (block->needed_until < ts)
        block->needed_until = ts;
}

static bool holds(const Strings *strings, StringId id, const char *text, size_t size)
{
    size_t stored_size;
    const char *stored = strings_get(strings, id, &stored_size);
    return stored && stored_size == size && (size == 0 || memcmp(stored, text, size) == 0);
}

StringId strings_add_name(Budget *budget, StringWriter *writer, const char *text, size_t size)
{
    /* Names with the same hash take the following keys. */
    for (uint64_t key = hash_bytes(text, size);; key++) {
        uint64_t *id = map_slot(budget, &writer->names, key);
        if (!id)
            return 0;
        if (!*id) {
            *id = (uint64_t)store(budget, writer, &writer->name_block, text, size);
            if (*id)
                need_until(writer, (StringId)*id, INT64_MAX);
            return (StringId)*id;
        }
        if (holds(writer->strings, (StringId)*id, text, size))
            return (StringId)*id;
    }
}

StringId strings_add_text(Budget *budget, StringWriter *writer, const char *text, size_t size,
                          int64_t ts)
{
    StringId *id = &writer->recent_texts[hash_bytes(text, size) % RECENT_TEXTS];
    if (!holds(writer->strings, *id, text, size))
        *id = store(budget, writer, &writer->text_block, text, size);
    if (*id)
        need_until(writer, *id, ts);
    return *id;
}

bool strings_expires_before(const Strings *strings, StringId id, int64_t ts)
{
    const DirectoryEntry *block = id ? directory_find(strings, string_block(id)) : NULL;
    return block && block->needed_until < ts;
}

size_t strings_next_expired(const Strings *strings, size_t block, int64_t ts)
{
    for (; block < strings->end; block++) {
        if (!*directory_page(strings, block))
            block |= PAGE_ENTRIES - 1;
        else if (strings_expires_before(strings, string_id(block, 0), ts))
            return block;
    }
    return strings->end;
}

void strings_drop_before(Budget *budget, StringWriter *writer, int64_t ts)
{
    Strings *strings = writer->strings;
    for (size_t block = 0; (block = strings_next_expired(strings, block, ts)) < strings->end;
         block++)
        directory_clear(budget, strings, block);
}
