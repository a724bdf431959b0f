/* Cache files: what is mapped equals what was written, and no other file is taken for one. */
#include "base/file.h"
#include "import/open/formats.h"
#include "store/cache_file.h"
#include "store/view.h"
#include "support/zone_model.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

enum { KEY = 7 };

static Error error;

static Trace *load(const char *name)
{
    int fd = open(data_path(name), O_RDONLY);
    ck_assert(fd >= 0);
    Trace *trace = load_any_format(fd, name, test_budget, NULL, &error);
    close(fd);
    assert_ok(trace, &error);
    return release_with_test(trace);
}

static const char *write_image(const Trace *trace)
{
    const char *path = scratch_path("cached");
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_ok(cache_file_write(trace, KEY, fd, NULL, &error), &error);
    ck_assert_int_eq(lseek(fd, 0, SEEK_END), cache_file_size(trace));
    close(fd);
    return path;
}

static Trace *map(const char *path)
{
    return cache_file_map(path, KEY, test_budget, NULL, &error);
}

static void assert_same_string(const Trace *got, StringId got_id, const Trace *want, StringId id)
{
    size_t got_size, size;
    const char *got_text = strings_get(&got->strings, got_id, &got_size);
    const char *text = strings_get(&want->strings, id, &size);
    if (!got_text != !text || got_size != size || (text && memcmp(got_text, text, size + 1) != 0))
        ck_abort_msg("string %lld differs", (long long)id);
}

static void assert_same_table(const Trace *got, const Trace *want, TableId id)
{
    const Table *copy = trace_table(got, id), *table = trace_table(want, id);
    ck_assert(copy->kind == table->kind && copy->sorted == table->sorted);
    ck_assert(copy->first == table->first && copy->end == table->end);
    for (uint64_t row = table->first; row < table->end; row++) {
        for (int column = 0; column < table->layout->count; column++) {
            int64_t value = table_get(table, row, column), copied = table_get(copy, row, column);
            if (table->layout->types[column] == COLUMN_STRING)
                assert_same_string(got, copied, want, value);
            else if (copied != value)
                ck_abort_msg("table %u differs in column %d", id, column);
        }
        if (row % 100 == 0)
            ck_assert_uint_eq(table_seek(copy, table_get(table, row, 0)),
                              table_seek(table, table_get(table, row, 0)));
    }
}

static void assert_same_events(const Trace *got, const Trace *want)
{
    assert_ok(got, &error);
    ck_assert_uint_eq(got->tables.count, want->tables.count);
    for (TableId id = 0; id < want->tables.count; id++)
        assert_same_table(got, want, id);
    ck_assert_uint_eq(got->sites.count, want->sites.count);
    for (size_t i = 0; i < want->sites.count; i++) {
        ck_assert_str_eq(trace_site_name(got, (int64_t)i), trace_site_name(want, (int64_t)i));
        ck_assert_int_eq(trace_stats(got)->sites.items[i].self_ns,
                         trace_stats(want)->sites.items[i].self_ns);
        if (trace_stats(want)->sites.items[i].count)
            ck_assert_int_eq(zone_stats_percentile(trace_stats(got), i, 0.9),
                             zone_stats_percentile(trace_stats(want), i, 0.9));
    }
}

static void assert_same_bytes(const void *got, size_t got_size, const void *want, size_t size)
{
    ck_assert(got_size == size && (size == 0 || memcmp(got, want, size) == 0));
}

static void assert_comes_back(const Trace *trace)
{
    Trace *mapped = map(write_image(trace));
    assert_same_events(mapped, trace);
#define X(Type, name) \
    assert_same_bytes(mapped->name.items, mapped->name.count * sizeof(Type), trace->name.items, \
                      trace->name.count * sizeof(Type));
    TRACE_ARRAYS(X)
#undef X
    ck_assert(mapped->partial == trace->partial && mapped->windowed == trace->windowed);
    ck_assert_str_eq(mapped->warning, trace->warning);
    trace_release(mapped);
}

static const char *const captures[] = {"game-0.14.0.tracy", "crash.tracy", "open-zone.tracy",
                                       "kinds.chrome.json"};

START_TEST(captures_come_back)
{
    assert_comes_back(load(captures[_i]));
}

START_TEST(windows_come_back)
{
    Model *model = model_random(60000, 20, 12);
    builder_drop_before(model->builder, model->now / 2);
    model_finish(model);
    ck_assert(trace_thread_table(model->trace, 1, TABLE_ZONES)->chunks.first > 0);
    model->trace->partial = true;
    model->trace->warning[0] = '!';
    assert_comes_back(model->trace);
}

START_TEST(a_mapped_trace_joins_a_view_that_outlives_it)
{
    Trace *crash = load("crash.tracy"), *game = load("game-0.14.0.tracy");
    Trace *mapped = map(write_image(game));
    Trace *view = view_join(test_budget, (ViewMember[]){{crash}, {mapped, 500}}, 2);
    trace_release(mapped);
    unlink(scratch_path("cached"));
    Trace *plain = view_join(test_budget, (ViewMember[]){{crash}, {game, 500}}, 2);
    assert_same_events(release_with_test(view), release_with_test(plain));
    assert_comes_back(view);
}

START_TEST(the_mapping_counts_in_the_budget)
{
    Trace *trace = load("game-0.14.0.tracy");
    const char *path = write_image(trace);
    size_t before = budget_used(test_budget);
    Trace *mapped = map(path);
    ck_assert_uint_gt(budget_used(test_budget), before + cache_file_size(trace));
    trace_release(mapped);
    ck_assert_uint_eq(budget_used(test_budget), before);

    Budget *tight = budget_new(NULL, cache_file_size(trace));
    ck_assert(!cache_file_map(path, KEY, tight, NULL, &error) && error.code == ERROR_OUT_OF_MEMORY);
    ck_assert_uint_eq(budget_used(tight), 0);
    budget_release(tight);
}

START_TEST(each_allocation_may_fail)
{
    const char *path = write_image(load("crash.tracy"));
    size_t before = budget_used(test_budget);
    Trace *mapped = NULL;
    for (uint64_t n = 1; !mapped; n++) {
        budget_fail_nth(n);
        mapped = map(path);
        ck_assert(mapped ? budget_fail_nth(0) > 0 : error.code == ERROR_OUT_OF_MEMORY);
        trace_release(mapped);
        ck_assert_uint_eq(budget_used(test_budget), before);
    }
}

static void flip_bit(const char *path, off_t offset)
{
    int fd = open(path, O_RDWR);
    uint8_t byte = 0;
    ck_assert(fd >= 0 && pread(fd, &byte, 1, offset) == 1);
    byte ^= 1;
    ck_assert(pwrite(fd, &byte, 1, offset) == 1);
    close(fd);
}

START_TEST(stale_and_damaged_images_are_refused)
{
    Trace *trace = load("crash.tracy");
    const char *path = write_image(trace);
    ck_assert(!cache_file_map(path, KEY + 1, test_budget, NULL, &error));
    ck_assert_int_eq(error.code, ERROR_NOT_FOUND);
    off_t size = (off_t)cache_file_size(trace);
    for (off_t offset = size - 1; offset >= 0; offset -= offset < 100 ? 1 : 61) {
        flip_bit(path, offset);
        ck_assert(!map(path));
        flip_bit(path, offset);
    }
    assert_same_events(release_with_test(map(path)), trace);
    unlink(path);
    path = write_image(trace);
    for (size -= 8; size >= 0; size -= size < 100 ? 1 : 1000)
        ck_assert(truncate(path, size) == 0 && !map(path));
}

/* The checksum holds, so the pieces' sizes are all that stands before a wild read. */
START_TEST(pieces_must_lie_inside_the_image)
{
    Trace *trace = load("crash.tracy");
    size_t size = cache_file_size(trace);
    char *bytes = mem_alloc(test_budget, size);
    int fd = open(write_image(trace), O_RDWR);
    ck_assert(read_at(fd, bytes, size, 0) == (ssize_t)size);
    for (size -= 16; size >= 32; size -= 40) {
        uint64_t checksum = XXH3_64bits(bytes, size);
        ck_assert(pwrite(fd, &checksum, 8, (off_t)size) == 8 && !ftruncate(fd, (off_t)size + 8));
        ck_assert(!map(scratch_path("cached")));
        ck_assert_str_eq(error.message, "its pieces do not fit together");
    }
    close(fd);
}

/* With the file open to write there is no lease to be had, and it is copied at once. */
START_TEST(a_mapped_trace_survives_truncation)
{
    Trace *trace = load("game-0.14.0.tracy");
    const char *path = write_image(trace);
    int writer = _i ? open(path, O_WRONLY) : -1;
    Trace *mapped = release_with_test(map(path));
    ck_assert(truncate(path, 0) == 0);
    assert_same_events(mapped, trace);
    if (writer >= 0)
        close(writer);
}

START_TEST(a_write_can_fail_or_be_cancelled)
{
    Trace *trace = load("crash.tracy");
    int fd = open("/dev/full", O_WRONLY);
    ck_assert(fd >= 0 && !cache_file_write(trace, KEY, fd, NULL, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "No space left"));
    ck_assert(!cache_file_write(trace, KEY, fd, &(Progress){.cancelled = true}, &error));
    ck_assert_int_eq(error.code, ERROR_CANCELLED);
    close(fd);
}

/* Written when a process had fewer kinds of oddity, under the same IMAGE_VERSION. */
START_TEST(an_earlier_layout_is_noticed)
{
    ck_assert_ptr_null(map(data_path("crash-1.image")));
    ck_assert_int_eq(error.code, ERROR_UNSUPPORTED_VERSION);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, captures_come_back, 0, COUNT_OF(captures));
    tcase_add_test(tests, windows_come_back);
    tcase_add_test(tests, a_mapped_trace_joins_a_view_that_outlives_it);
    tcase_add_test(tests, the_mapping_counts_in_the_budget);
    tcase_add_test(tests, each_allocation_may_fail);
    tcase_add_test(tests, stale_and_damaged_images_are_refused);
    tcase_add_test(tests, pieces_must_lie_inside_the_image);
    tcase_add_loop_test(tests, a_mapped_trace_survives_truncation, 0, 2);
    tcase_add_test(tests, a_write_can_fail_or_be_cancelled);
    tcase_add_test(tests, an_earlier_layout_is_noticed);
}
