#include "store/string_set.h"
#include "support/support.h"

#include <stdlib.h>

enum { PER_STORE = 6000, STORES = 2, IDS = STORES * PER_STORE };

/* Mostly tiny, to crowd the bits, and now and then larger than a block. */
static size_t random_size(void)
{
    if (random_below(500) == 0)
        return random_below(3 * STRING_BLOCK_LIMIT);
    return random_below(random_below(4) ? 4 : 200);
}

/* Appends a store of names and texts, as a view does, whose earliest texts were dropped. */
static void share_random_store(Strings *joined, StringId *ids)
{
    static char bytes[3 * STRING_BLOCK_LIMIT];
    Strings strings = {0};
    StringWriter writer = {&strings};
    for (int64_t i = 0; i < PER_STORE; i++) {
        uint64_t start = random_next();
        memcpy(bytes, &start, sizeof start);
        size_t size = random_size();
        ids[i] = random_below(4) ? strings_add_text(test_budget, &writer, bytes, size, i)
                                 : strings_add_name(test_budget, &writer, bytes, size);
        ck_assert(ids[i]);
    }
    strings_drop_before(test_budget, &writer, PER_STORE / 3);
    int64_t bias;
    ck_assert(strings_share(test_budget, joined, &strings, &bias));
    for (size_t i = 0; i < PER_STORE; i++)
        ids[i] += bias;
    strings_free(&strings);
}

static int by_id(const void *a, const void *b)
{
    return (*(const StringId *)a > *(const StringId *)b) -
           (*(const StringId *)a < *(const StringId *)b);
}

/* Sorts them, and leaves each once if it names a string. */
static size_t keep_distinct(const Strings *strings, StringId *ids, size_t count)
{
    qsort(ids, count, sizeof *ids, by_id);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (strings_get(strings, ids[i], NULL) && (kept == 0 || ids[kept - 1] != ids[i]))
            ids[kept++] = ids[i];
    return kept;
}

START_TEST(a_string_set_agrees_with_a_sorted_array)
{
    static StringId ids[IDS], members[IDS];
    static const uint64_t odds[] = {1, 2, 50, 3000};
    random_seed((uint64_t)_i);
    Strings strings = {0};
    for (size_t i = 0; i < STORES; i++)
        share_random_store(&strings, ids + i * PER_STORE);
    size_t dropped = 0;
    for (size_t i = 0; i < IDS; i++) {
        members[i] = random_below(odds[_i % 4]) ? 0 : ids[i];
        dropped += !strings_get(&strings, ids[i], NULL);
    }
    ck_assert_uint_gt(dropped, 0);

    StringSet set;
    ck_assert(string_set_init(test_budget, &set, &strings));
    for (size_t i = 0; i < IDS; i++)
        string_set_add(&set, members[i]);
    size_t count = keep_distinct(&strings, members, IDS), wrong = 0;
    ck_assert_uint_eq(string_set_seal(&set), count);

    StringSetWalk walk = {&set};
    for (size_t i = 0; i < count; i++)
        wrong += string_set_next(&walk) != members[i];
    ck_assert_int_eq(string_set_next(&walk), 0);

    for (size_t i = 0; i < IDS; i++) {
        const StringId *member = bsearch(&ids[i], members, count, sizeof *members, by_id);
        wrong += string_set_rank(&set, ids[i]) != (member ? (uint32_t)(member - members) : NO_RANK);
    }
    ck_assert_uint_eq(wrong, 0);
    strings_free(&strings);
}
END_TEST

START_TEST(a_set_of_no_strings_is_empty)
{
    StringSet set;
    const Strings strings = {0};
    ck_assert(string_set_init(test_budget, &set, &strings));
    string_set_add(&set, 0);
    ck_assert_uint_eq(string_set_seal(&set), 0);
    ck_assert_uint_eq(string_set_rank(&set, 0), NO_RANK);
    ck_assert_int_eq(string_set_next(&(StringSetWalk){&set}), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_string_set_agrees_with_a_sorted_array, 0, 12);
    tcase_add_test(tests, a_set_of_no_strings_is_empty);
}
