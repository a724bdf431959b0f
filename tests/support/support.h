/* What every unit test shares: main, a fresh budget and scratch folder for each test, and seeded
 * random numbers. Each test runs in its own process. */
#ifndef SUPPORT_SUPPORT_H
#define SUPPORT_SUPPORT_H

#include "base/budget.h"

#include <check.h>

/* Defined by each test file, which adds its tests to `tests`. */
void add_tests(TCase *tests);

extern Budget *test_budget;

/* Paths under tests/data, and under the test's own empty folder. They last for the test. */
const char *data_path(const char *name);
const char *scratch_path(const char *name);

void random_seed(uint64_t seed);
uint64_t random_next(void);
uint64_t random_below(uint64_t bound);

#define assert_ok(succeeded, error) ck_assert_msg(succeeded, "%s", (error)->message)

#endif
