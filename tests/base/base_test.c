#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "support/support.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

START_TEST(a_budget_charges_its_ancestors_and_frees_what_is_left)
{
    Budget *limited = budget_new(test_budget, 10000), *child = budget_new(limited, 0);
    ck_assert_ptr_nonnull(mem_alloc(child, 6000));
    ck_assert_ptr_null(mem_alloc(child, 6000));
    ck_assert_ptr_null(mem_zeroed(child, SIZE_MAX / 2, 4));
    ck_assert_uint_ge(budget_used(test_budget), 6000);
    ck_assert_uint_lt(budget_used(test_budget), 6100);
    ck_assert_uint_eq(budget_room(child), 10000 - budget_used(child));
    budget_allow_overdraft(child, true);
    ck_assert_ptr_nonnull(mem_alloc(child, 6000));
    ck_assert_uint_eq(budget_room(child), 0);
    budget_release(limited);
    budget_release(child);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}
END_TEST

START_TEST(a_map_agrees_with_an_array)
{
    uint64_t model[500] = {0};
    Map map = {0};
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(COUNT_OF(model));
        const uint64_t *found = map_find(&map, key << 40);
        ck_assert_uint_eq(found ? *found : 0, model[key]);
        model[key] = random_below(2) ? step : 0;
        if (model[key])
            ck_assert(map_put(test_budget, &map, key << 40, step));
        else
            map_remove(&map, key << 40);
    }
    size_t position = 0, visited = 0;
    for (const MapEntry *entry; (entry = map_next(&map, &position)); visited++)
        ck_assert_uint_eq(entry->value, model[entry->key >> 40]);
    ck_assert_uint_eq(visited, map.count);
}
END_TEST

START_TEST(json_is_exact_and_valid)
{
    Json json = {.out.budget = test_budget};
    json_array(&json, NULL);
    json_int(&json, NULL, INT64_MIN);
    json_number(&json, NULL, 0.1 + 0.2);
    json_number(&json, NULL, NAN);
    json_string(&json, NULL, "é\"\n\x1b\xff\xed\xa0\x80");
    json_end_array(&json);
    ck_assert_str_eq(json.out.data, "[-9223372036854775808,0.30000000000000004,null,"
                                    "\"é\\\"\\n\\u001b\ufffd\ufffd\ufffd\ufffd\"]");
}
END_TEST

START_TEST(integers_are_written_as_printf_does)
{
    for (int64_t power = 1; power <= INT64_MAX / 10; power *= 10) {
        const int64_t values[] = {power - 1, power, power * 10 - 1, power * 10, -power * 7};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            char got[INTEGER_TEXT_BYTES + 1] = "", want[sizeof got];
            text_put_integer(got, values[i]);
            snprintf(want, sizeof want, "%lld", (long long)values[i]);
            ck_assert_str_eq(got, want);
        }
    }
}
END_TEST

START_TEST(printable_text_holds_no_controls)
{
    char text[64];
    text_printable(text, sizeof text, "ö\n\x1b[2J\xc2\x9b");
    ck_assert_str_eq(text, "ö\\n\\x1b[2J\\xc2\\x9b");
    ck_assert(!text_copy(text, 5, "日本"));
    ck_assert_str_eq(text, "日");
    ck_assert_str_eq(format_duration(1250000).text, "1.25 ms");
}
END_TEST

START_TEST(near_matches_put_the_closest_first)
{
    NearMatches near = {.wanted = "colide"};
    const char *names[] = {"update", "physics", "collide", "load asset", "collide"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        near_consider(&near, names[i]);
    Error error = {0};
    near_suggest(&near, &error);
    ck_assert_str_eq(error.message, " Did you mean \"collide\"?");
}
END_TEST

START_TEST(an_atomic_file_replaces_only_when_asked_and_complete)
{
    const char *path = scratch_path("out");
    AtomicFile first, second;
    Error error;
    assert_ok(atomic_file_open(&first, path, false, &error), &error);
    assert_ok(atomic_file_open(&second, path, false, &error), &error);
    ck_assert(write_all(first.fd, "one", 3) && access(path, F_OK) != 0);
    assert_ok(atomic_file_commit(&first, &error), &error);
    ck_assert(!atomic_file_commit(&second, &error) && error.code == ERROR_ALREADY_EXISTS);

    assert_ok(atomic_file_open(&second, path, true, &error), &error);
    ck_assert(write_all(second.fd, "other", 5));
    atomic_file_discard(&second);
    char content[8] = {0};
    ck_assert_int_eq(read_at(open(path, O_RDONLY | O_CLOEXEC), content, 7, 0), 3);
    ck_assert_str_eq(content, "one");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_budget_charges_its_ancestors_and_frees_what_is_left);
    tcase_add_test(tests, a_map_agrees_with_an_array);
    tcase_add_test(tests, json_is_exact_and_valid);
    tcase_add_test(tests, integers_are_written_as_printf_does);
    tcase_add_test(tests, printable_text_holds_no_controls);
    tcase_add_test(tests, near_matches_put_the_closest_first);
    tcase_add_test(tests, an_atomic_file_replaces_only_when_asked_and_complete);
}
