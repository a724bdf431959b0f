/* A set of a trace's string ids, which gives each a rank in the order of the store. It takes a bit
 * for every four stored bytes and as much again for the ranks, so with millions of strings it stays
 * in the processor's cache where a hash table would not.
 *
 * It is filled, then sealed, then read. One thread uses it, and the strings must not change. */
#ifndef TRACE_STRING_SET_H
#define TRACE_STRING_SET_H

#include "trace/strings.h"

#define NO_RANK UINT32_MAX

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

/* Passes over 0 and texts that were dropped. */
void string_set_add(StringSet *set, const StringId *ids, size_t count);

/* Returns how many ids it has. The ranks are right only if that is less than NO_RANK. */
uint64_t string_set_seal(StringSet *set);

/* NO_RANK for an id that is not in the set. */
void string_set_ranks(const StringSet *set, const StringId *ids, size_t count, uint32_t *ranks);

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
