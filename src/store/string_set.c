#include "store/string_set.h"

#include <sys/param.h>

bool string_set_init(Budget *budget, StringSet *set, const Strings *strings)
{
    size_t *first_words = mem_zeroed(budget, strings->end + 1, sizeof *first_words);
    if (!first_words)
        return false;
    for (size_t i = 0; i < strings->end; i++) {
        size_t bytes = MIN(strings_block_size(strings, i), STRING_BLOCK_LIMIT);
        first_words[i + 1] = first_words[i] + howmany(bytes, STRING_SET_WORD_BYTES);
    }
    /* One more word holds the rank at the end. */
    *set = (StringSet){strings, first_words,
                       mem_zeroed(budget, first_words[strings->end] + 1, sizeof *set->words)};
    return set->words != NULL;
}

PER_PROCESSOR uint64_t string_set_seal(StringSet *set)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= set->first_words[set->strings->end]; i++) {
        set->words[i].rank = (uint32_t)count;
        count += (uint64_t)__builtin_popcount(set->words[i].bits);
    }
    return count;
}

/* A bit does not tell the very byte, so this goes through a block's strings one by one. */
StringId string_set_next(StringSetWalk *walk)
{
    const StringSet *set = walk->set;
    for (; walk->block < set->strings->end; walk->block++, walk->offset = 0) {
        while (walk->rank < set->words[set->first_words[walk->block + 1]].rank) {
            /* Only a block that the disk has lost ends early. */
            if (walk->offset >= strings_block_size(set->strings, walk->block))
                return 0;
            StringId id = string_id(walk->block, walk->offset);
            size_t size;
            strings_get(set->strings, id, &size);
            walk->offset += size + STRING_OVERHEAD;
            if (string_set_word(set, id)->bits & string_set_bit(id)) {
                walk->rank++;
                return id;
            }
        }
    }
    return 0;
}
