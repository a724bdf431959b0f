/* A set of a trace's string ids, which gives each a rank in the order of the store. It takes a bit
 * for every four stored bytes and as much again for the ranks, so with millions of strings it stays
 * in the processor's cache where a hash table would not.
 *
 * It is filled, then sealed, then read. One thread uses it, and the strings must not change. */
#ifndef STORE_STRING_SET_H
#define STORE_STRING_SET_H

#include "base/hot.h"
#include "store/strings.h"

#define NO_RANK UINT32_MAX

enum { STRING_SET_BIT_BYTES = 4, STRING_SET_WORD_BYTES = 32 * STRING_SET_BIT_BYTES };
_Static_assert((int)STRING_SET_BIT_BYTES <= STRING_OVERHEAD, "two strings would share a bit");

typedef struct {
    uint32_t bits;
    uint32_t rank; /* of the first of them */
} StringSetWord;

typedef struct {
    const Strings *strings;
    size_t *first_words; /* for each block, and the end */
    StringSetWord *words;
} StringSet;

/* Returns false when out of memory. The memory belongs to `budget`, and goes when that does. */
bool string_set_init(Budget *budget, StringSet *set, const Strings *strings);

/* NULL for 0 and for a text that was dropped. */
ALWAYS_INLINE StringSetWord *string_set_word(const StringSet *set, StringId id)
{
    if (!id)
        return NULL;
    const size_t *first = &set->first_words[string_block(id)];
    size_t word = first[0] + string_offset(id) / STRING_SET_WORD_BYTES;
    return word < first[1] ? &set->words[word] : NULL;
}

ALWAYS_INLINE uint32_t string_set_bit(StringId id)
{
    return UINT32_C(1) << string_offset(id) % STRING_SET_WORD_BYTES / STRING_SET_BIT_BYTES;
}

/* Passes over an id that names no string. */
ALWAYS_INLINE void string_set_add(StringSet *set, StringId id)
{
    StringSetWord *word = string_set_word(set, id);
    if (word)
        word->bits |= string_set_bit(id);
}

/* Returns how many ids it has. The ranks are right only if that is less than NO_RANK. */
uint64_t string_set_seal(StringSet *set);

/* NO_RANK for an id that is not in the set. */
ALWAYS_INLINE uint32_t string_set_rank(const StringSet *set, StringId id)
{
    const StringSetWord *word = string_set_word(set, id);
    uint32_t bit = string_set_bit(id);
    if (!word || !(word->bits & bit))
        return NO_RANK;
    return word->rank + (uint32_t)__builtin_popcount(word->bits & (bit - 1));
}

/* A walk over the ids in the order of their ranks, which reads the store from end to end:
 *
 *     for (StringSetWalk walk = {set}; (id = string_set_next(&walk));) */
typedef struct {
    const StringSet *set;
    size_t block, offset;
    uint32_t rank;
} StringSetWalk;

StringId string_set_next(StringSetWalk *walk);

#endif
