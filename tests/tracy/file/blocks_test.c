/* The container's blocks, which several threads work on out of order, come back in order. */
#include "base/file.h"
#include "support/support.h"
#include "tracy/file/block_workers.h"
#include "tracy/file/format.h"
#include "tracy/file/input.h"
#include "tracy/file/output.h"

#include <fcntl.h>
#include <unistd.h>

enum { BLOCKS = 2 * WORKERS_MOST_BLOCKS + 7, LAST_SIZE = 1000 };

static const Compression compressions[] = {
    {false, 1, 1}, {false, 1, 3}, {false, 1, 4}, {true, 0, 4}, {true, 0, 255}};

static size_t size_of_block(uint64_t number)
{
    return number + 1 < BLOCKS ? BLOCK_SIZE : LAST_SIZE;
}

/* Half of it is in every block, so that each depends on the one before in its stream. */
static void fill_block(uint8_t *block, uint64_t number)
{
    for (size_t at = 0; at < BLOCK_SIZE; at += sizeof(uint64_t)) {
        if (at % (BLOCK_SIZE / 2) == 0)
            random_seed(at ? 1 : 2 + number);
        memcpy(block + at, &(uint64_t){random_next()}, sizeof(uint64_t));
    }
}

static int write_blocks(Compression compression, Budget *budget)
{
    Error error;
    int fd = open(scratch_path("blocks"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    Output *output = output_open(fd, compression, budget, &error);
    assert_ok(output, &error);
    for (uint64_t i = 0; i < BLOCKS; i++) {
        fill_block(output_block(output), i);
        assert_ok(output_submit(output, size_of_block(i), &error), &error);
    }
    output_close(output);
    return fd;
}

/* Returns where the block after the `count` good ones begins. */
static uint64_t expect_blocks(int fd, uint64_t count, BlockStatus ending)
{
    Error error;
    Input *input = input_open(fd, test_budget, &error);
    assert_ok(input, &error);
    for (uint64_t i = 0; i < count; i++) {
        static uint8_t expected[BLOCK_SIZE];
        fill_block(expected, i);
        const Block *block = input_next(input);
        ck_assert_int_eq(block->status, BLOCK_READY);
        ck_assert_uint_eq(block->size, size_of_block(i));
        ck_assert(memcmp(block->data, expected, block->size) == 0);
    }
    Block last = *input_next(input);
    ck_assert_int_eq(last.status, ending);
    if (ending != BLOCK_READY)
        ck_assert_uint_eq(input_next(input)->offset, last.offset);
    input_close(input);
    return last.offset;
}

START_TEST(blocks_come_back_in_order)
{
    int fd = write_blocks(compressions[_i], test_budget);
    ck_assert_uint_eq(expect_blocks(fd, BLOCKS, BLOCK_END), (uint64_t)lseek(fd, 0, SEEK_END));
    close(fd);
}
END_TEST

START_TEST(reading_stops_at_the_first_bad_block)
{
    enum { GOOD = WORKERS_MOST_BLOCKS + 6 };
    int fd = write_blocks(compressions[_i], test_budget);
    uint64_t offset = expect_blocks(fd, GOOD, BLOCK_READY);
    uint8_t rubbish[1024];
    memset(rubbish, 0xFF, sizeof rubbish);
    ck_assert_int_eq(pwrite(fd, rubbish, sizeof rubbish, (off_t)(offset + sizeof(uint32_t))),
                     sizeof rubbish);
    ck_assert_uint_eq(expect_blocks(fd, GOOD, BLOCK_CORRUPT), offset);
    ck_assert_int_eq(ftruncate(fd, (off_t)offset + 100), 0);
    ck_assert_uint_eq(expect_blocks(fd, GOOD, BLOCK_CUT), offset);
    close(fd);
}
END_TEST

START_TEST(blocks_are_written_in_little_memory)
{
    Budget *tight = budget_new(test_budget, 4 * MIB);
    int fd = write_blocks((Compression){true, 0, 4}, tight);
    budget_release(tight);
    expect_blocks(fd, BLOCKS, BLOCK_END);
    close(fd);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, blocks_come_back_in_order, 0, COUNT_OF(compressions));
    tcase_add_loop_test(tests, reading_stops_at_the_first_bad_block, 0, COUNT_OF(compressions));
    tcase_add_test(tests, blocks_are_written_in_little_memory);
}
