/* The cluster's tests check the format against ClickHouse. These cut it at every place. */
#include "history/row_binary.h"
#include "support/support.h"

#include <string.h>

static const Column columns[] = {{"id", CELL_INTEGER}, {"name", CELL_TEXT}, {"value", CELL_REAL}};
static const StoredTable table = {"t", columns, 3, 1};

static bool describe_row(void *context, const Cell *cells, Error *error)
{
    (void)error;
    buffer_printf(context, "%lld %zu %g;", (long long)cells[0].integer,
                  cells[1].type == CELL_TEXT ? strlen(cells[1].text) : 999, real_or_nan(cells[2]));
    return true;
}

START_TEST(rows_are_read_however_they_are_cut)
{
    char name[301] = "";
    memset(name, 'x', 300);
    Buffer bytes = {test_budget};
    row_binary_add(&bytes, &table,
                   (Cell[]){integer_cell(-2), text_or_null(name), real_or_null(0.5)});
    ck_assert_mem_eq(bytes.data, "\xfe\xff\xff\xff\xff\xff\xff\xff\0\xac\x02x", 12);
    size_t first_end = bytes.size;
    row_binary_add(&bytes, &table,
                   (Cell[]){integer_cell(7), text_or_null(NULL), real_or_null(NAN)});
    size_t second_end = bytes.size;
    row_binary_add(&bytes, &table, (Cell[]){integer_cell(8), text_or_null(""), real_or_null(3)});

    for (size_t cut = 0; cut < bytes.size; cut++) {
        Buffer seen = {test_budget};
        RowBinaryReader reader = {
            &(Selection){&table, .take = describe_row, &seen}, {test_budget}, {test_budget}};
        Error error;
        assert_ok(row_binary_read(&reader, bytes.data, cut, &error), &error);
        ck_assert_int_eq(!reader.pending.size, cut == 0 || cut == first_end || cut == second_end);
        assert_ok(row_binary_read(&reader, bytes.data + cut, bytes.size - cut, &error), &error);
        ck_assert_uint_eq(reader.pending.size, 0);
        ck_assert_str_eq(seen.data, "-2 300 0.5;7 999 nan;8 0 3;");
    }
}
END_TEST

START_TEST(a_length_past_the_end_gives_no_row)
{
    static const char bytes[] =
        "12345678\0\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01 and more";
    Buffer seen = {test_budget};
    RowBinaryReader reader = {
        &(Selection){&table, .take = describe_row, &seen}, {test_budget}, {test_budget}};
    Error error;
    assert_ok(row_binary_read(&reader, bytes, sizeof bytes, &error), &error);
    ck_assert_uint_eq(seen.size, 0);
    ck_assert_uint_eq(reader.pending.size, sizeof bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, rows_are_read_however_they_are_cut);
    tcase_add_test(tests, a_length_past_the_end_gives_no_row);
}
