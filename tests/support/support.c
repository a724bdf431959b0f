#include "support/support.h"

#include "base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

Budget *test_budget;

static Budget *path_budget;
static char scratch_root[PATH_MAX], scratch[PATH_MAX];
static uint64_t random_state;

static const char *joined(const char *folder, const char *name)
{
    char *path = mem_alloc(path_budget, PATH_MAX);
    Error error;
    ck_assert(path && path_join(path, folder, name, &error));
    return path;
}

const char *data_path(const char *name)
{
    const char *tests = getenv("TESTS_DIR");
    return joined(joined(tests ? tests : "tests", "data"), name);
}

const char *scratch_path(const char *name)
{
    return joined(scratch, name);
}

void random_seed(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_next(void)
{
    uint64_t mixed = random_state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t bound)
{
    return random_next() % bound;
}

static void set_up(void)
{
    test_budget = budget_new(NULL, 0);
    path_budget = budget_new(NULL, 0);
    Error error;
    ck_assert(path_join(scratch, scratch_root, "XXXXXX", &error) && mkdtemp(scratch));
    random_seed(1);
}

static void tear_down(void)
{
    budget_release(test_budget);
    budget_release(path_budget);
    test_budget = path_budget = NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(int argc, char **argv)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(scratch_root, sizeof scratch_root, "%s/tracyd-unit-XXXXXX",
             temporary ? temporary : "/tmp");
    if (argc < 1 || !mkdtemp(scratch_root))
        return EXIT_FAILURE;

    Suite *suite = suite_create(path_base_name(argv[0]));
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 300); /* only to end a hang */
    tcase_add_checked_fixture(tests, set_up, tear_down);
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), run = srunner_ntests_run(runner);
    printf("%d passed, %d failed\n", run - failed, failed);
    srunner_free(runner);
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed || !run ? EXIT_FAILURE : EXIT_SUCCESS;
}
