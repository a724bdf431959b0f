#include "trace/string_set.h"

#include "base/hot.h"

#include <sys/param.h>

/* No two strings begin within the same BYTES_PER_BIT. */
enum { BYTES_PER_BIT = 4, WORD_BITS = 32, BYTES_PER_WORD = BYTES_PER_BIT * WORD_BITS };
_Static_assert((int)BYTES_PER_BIT <= STRING_OVERHEAD, "two strings would share a bit");

bool string_set_init(Budget *budget, StringSet *set, const Strings *strings)
{
    size_t *first_words = mem_zeroed(budget, strings->count + 1, sizeof *first_words);
    if (!first_words)
        return false;
    for (size_t i = 0; i < strings->count; i++) {
        const StringSlot *slot = &strings->items[i];
        size_t bytes = slot->block ? MIN(slot->used, STRING_BLOCK_LIMIT) : 0;
        first_words[i + 1] = first_words[i] + howmany(bytes, BYTES_PER_WORD);
    }
    /* One more word holds the rank at the end. */
    *set = (StringSet){strings, first_words,
                       mem_zeroed(budget, first_words[strings->count] + 1, sizeof *set->words)};
    return set->words != NULL;
}

/* NULL if the id names no string. */
ALWAYS_INLINE StringSetWord *word_of(const StringSet *set, StringId id)
{
    if (!id)
        return NULL;
    const size_t *first = &set->first_words[string_block(id)];
    size_t word = first[0] + string_offset(id) / BYTES_PER_WORD;
    return word < first[1] ? &set->words[word] : NULL;
}

ALWAYS_INLINE uint32_t bit_of(StringId id)
{
    return UINT32_C(1) << string_offset(id) / BYTES_PER_BIT % WORD_BITS;
}

void string_set_add(StringSet *set, const StringId *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        StringSetWord *word = word_of(set, ids[i]);
        if (word)
            word->bits |= bit_of(ids[i]);
    }
}

PER_PROCESSOR uint64_t string_set_seal(StringSet *set)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= set->first_words[set->strings->count]; i++) {
        set->words[i].rank = (uint32_t)count;
        count += (uint64_t)__builtin_popcount(set->words[i].bits);
    }
    return count;
}

PER_PROCESSOR void string_set_ranks(const StringSet *set, const StringId *ids, size_t count,
                                    uint32_t *ranks)
{
    for (size_t i = 0; i < count; i++) {
        const StringSetWord *word = word_of(set, ids[i]);
        uint32_t bit = bit_of(ids[i]);
        ranks[i] = word && word->bits & bit
                       ? word->rank + (uint32_t)__builtin_popcount(word->bits & (bit - 1))
                       : NO_RANK;
    }
}

/* A bit does not tell the very byte, so this goes through a block's strings one by one. */
StringId string_set_next(StringSetWalk *walk)
{
    const StringSet *set = walk->set;
    for (; walk->block < set->strings->count; walk->block++, walk->offset = 0) {
        while (walk->rank < set->words[set->first_words[walk->block + 1]].rank) {
            StringId id = string_id(walk->block, walk->offset);
            size_t size;
            strings_get(set->strings, id, &size);
            walk->offset += size + STRING_OVERHEAD;
            if (word_of(set, id)->bits & bit_of(id)) {
                walk->rank++;
                return id;
            }
        }
    }
    return 0;
}
