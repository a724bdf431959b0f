#include "store/strings.h"

#include <string.h>

#define FIRST_BLOCK ((size_t)2048)

static StringSlot *slot_of(const Strings *strings, StringId id)
{
    return &strings->items[string_block(id)];
}

const char *strings_get(const Strings *strings, StringId id, size_t *size)
{
    const StringBlock *block = id ? slot_of(strings, id)->block : NULL;
    const char *entry = block ? block->data + string_offset(id) : NULL;
    uint32_t stored = 0;
    if (entry)
        memcpy(&stored, entry, sizeof stored);
    if (size)
        *size = stored;
    return entry ? entry + sizeof stored : NULL;
}

static void release_block(StringSlot *slot)
{
    StringBlock *block = slot->block;
    if (block && block->references && atomic_fetch_sub(&block->references, 1) == 1)
        mem_free(block);
    slot->block = NULL;
}

bool strings_share(Budget *budget, Strings *strings, const Strings *source, int64_t *bias)
{
    *bias = (int64_t)strings->count << STRING_OFFSET_BITS;
    if (!vec_append(budget, strings, source->items, source->count))
        return false;
    for (size_t i = 0; i < source->count; i++) {
        StringBlock *block = source->items[i].block;
        if (block && block->references)
            atomic_fetch_add(&block->references, 1);
    }
    return true;
}

void strings_free(Strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        release_block(&strings->items[i]);
    vec_free(strings);
}

/* Returns 1 + the slot with room for `size` bytes, or 0. */
static size_t find_room(Budget *budget, Strings *strings, size_t *open_slot, size_t size)
{
    const StringSlot *open = *open_slot ? &strings->items[*open_slot - 1] : NULL;
    if (open && open->block && open->capacity - open->used >= size)
        return *open_slot;

    size_t capacity = open ? open->capacity * 2 : FIRST_BLOCK;
    capacity = capacity < STRING_BLOCK_LIMIT ? capacity : STRING_BLOCK_LIMIT;
    bool needs_own_block = size > capacity || size > STRING_BLOCK_LIMIT / 8;
    if (needs_own_block)
        capacity = size;
    StringBlock *block =
        vec_reserve(budget, strings, 1) ? mem_alloc(budget, sizeof *block + capacity) : NULL;
    if (!block)
        return 0;
    atomic_init(&block->references, 1);
    strings->items[strings->count++] = (StringSlot){block, 0, capacity, INT64_MIN};
    if (!needs_own_block)
        *open_slot = strings->count;
    return strings->count;
}

static StringId store(Budget *budget, Strings *strings, size_t *open_slot, const char *text,
                      size_t size)
{
    uint32_t stored = (uint32_t)size;
    size_t entry_size = size + STRING_OVERHEAD;
    size_t number = stored == size ? find_room(budget, strings, open_slot, entry_size) : 0;
    if (!number)
        return 0;
    StringSlot *slot = &strings->items[number - 1];
    char *entry = slot->block->data + slot->used;
    memcpy(entry, &stored, sizeof stored);
    if (size)
        memcpy(entry + sizeof stored, text, size);
    entry[sizeof stored + size] = '\0';
    StringId id = string_id(number - 1, slot->used);
    slot->used += entry_size;
    return id;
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
            *id = (uint64_t)store(budget, writer->strings, &writer->name_slot, text, size);
            if (*id)
                slot_of(writer->strings, (StringId)*id)->needed_until = INT64_MAX;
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
        *id = store(budget, writer->strings, &writer->text_slot, text, size);
    if (*id && slot_of(writer->strings, *id)->needed_until < ts)
        slot_of(writer->strings, *id)->needed_until = ts;
    return *id;
}

void strings_drop_before(StringWriter *writer, int64_t ts)
{
    for (size_t i = 0; i < writer->strings->count; i++)
        if (writer->strings->items[i].needed_until < ts)
            release_block(&writer->strings->items[i]);
}
