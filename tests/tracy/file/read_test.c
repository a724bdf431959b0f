/* Reading .tracy files: real ones, and ones that are cut, damaged or of another version. */
#include "support/capture_files.h"
#include "support/container.h"
#include "support/sql_support.h"
#include "support/trace_text.h"
#include "tracy/file/format.h"
#include "tracy/file/reader.h"

#include <cJSON.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *name;
    uint32_t version;
} captures[] = {
    {"game-0.9.1", TRACY_VERSION(0, 9, 1)},
    {"game-0.10", TRACY_VERSION(0, 10, 0)},
    {"game-0.11.1", TRACY_VERSION(0, 11, 1)},
    {"game-0.12.2", TRACY_VERSION(0, 12, 2)},
    {"game-0.13.1", TRACY_VERSION(0, 13, 1)},
    {"game-0.14.0", TRACYFILE_NEWEST},
    {"game-lz4-3-streams", TRACYFILE_NEWEST},
    {"game-zstd-1-stream", TRACYFILE_NEWEST},
    {"on-demand", TRACYFILE_NEWEST},
    {"open-zone", TRACYFILE_NEWEST},
    {"crash", TRACYFILE_NEWEST},
    {"deep", TRACYFILE_NEWEST},
};

static const char *capture_path(const char *name, const char *extension)
{
    char file[64];
    snprintf(file, sizeof file, "%s%s", name, extension);
    return data_path(file);
}

/* The expected values are what Tracy's own reader gives for the questions in queries.json. */
static void assert_expected_answers(const Trace *trace, const char *name)
{
    cJSON *queries = cJSON_Parse(file_bytes(data_path("queries.json")).data);
    cJSON *expected = cJSON_Parse(file_bytes(capture_path(name, ".expected.json")).data);
    ck_assert(cJSON_GetArraySize(queries) > 0 && expected);
    const cJSON *query;
    cJSON_ArrayForEach (query, queries) {
        Buffer rows = {.budget = test_budget};
        buffer_printf(&rows, "[%s]", answer(trace, query->valuestring));
        cJSON *got = cJSON_Parse(rows.data);
        ck_assert_msg(cJSON_Compare(got, cJSON_GetObjectItem(expected, query->string), true),
                      "%s, %s: %.900s", name, query->string, rows.data);
        cJSON_Delete(got);
    }
    cJSON_Delete(queries);
    cJSON_Delete(expected);
}

START_TEST(a_real_capture_gives_tracys_answers_before_and_after_a_save)
{
    Trace *trace = must_load(capture_path(captures[_i].name, ".tracy"));
    ck_assert_uint_eq(trace->processes.items[0].tracy_version, captures[_i].version);
    ck_assert(!trace->partial && !trace->warning[0]);
    assert_expected_answers(trace, captures[_i].name);

    SaveReport report;
    Trace *saved = save_and_load(trace, SAVE_DEFAULTS, &report);
    ck_assert_uint_eq(report.version, captures[_i].version > TRACYFILE_OLDEST_WRITTEN
                                          ? captures[_i].version
                                          : TRACYFILE_OLDEST_WRITTEN);
    for (Change change = 0; change < CHANGE_COUNT; change++)
        ck_assert_msg(!report.changes[change], "%s", save_changes[change].name);
    assert_same_trace(saved, trace);
    trace_release(saved);
    trace_release(trace);
}
END_TEST

/* Tracy's update wrote this from our save of two processes with eight copies each. */
START_TEST(a_file_that_tracy_saved_anew_has_its_processes_and_gpu_arguments)
{
    Trace *trace = must_load(data_path("saved-anew.tracy"));
    ck_assert_str_eq(answer(trace, "SELECT pid, count(bytes), sum(bytes * (ts + 7000)) FROM "
                                   "gpu_zones JOIN processes USING (process_id) GROUP BY 1"),
                     answer(trace, "VALUES (10, 8, 20400000), (20, 8, 40800000)"));
    trace_release(trace);
}
END_TEST

/* Files that this version saved must keep their anchor in later ones. */
START_TEST(a_kept_sample_of_a_group_has_its_processes)
{
    Trace *trace = must_load(data_path("saved-members.tracy"));
    ck_assert_uint_eq(trace->processes.count, 2);
    const Process *second = &trace->processes.items[1];
    ck_assert_uint_eq(second->pid, 20884);
    ck_assert_uint_eq(second->parent_pid, 42);
    ck_assert_str_eq(trace_name(trace, second->label), "rank 1");
    ck_assert_str_eq(trace_name(trace, second->command), "cc 100% b.c");
    ck_assert_int_eq(exit_number(second->exit, EXIT_BY_SIGNAL), 6);
    ck_assert_int_eq(second->end_reason, END_CRASHED);
    ck_assert_uint_eq(vec_last(&trace->threads)->process, 1);
    trace_release(trace);
}
END_TEST

START_TEST(a_kept_sample_has_its_clock_anchor)
{
    Trace *trace = must_load(data_path(_i ? "saved-0.14.0.tracy" : "saved-0.11.0.tracy"));
    const Process *process = trace->processes.items;
    ck_assert(process->anchor.has_ticks);
    ck_assert_int_eq(process->anchor.ticks, 123456789012345);
    ck_assert_str_eq(trace_name(trace, process->anchor.boot_id), "sample-boot");
    ck_assert_int_eq(process->anchor.wall_ns, 1700000000123456789);
    ck_assert_int_eq(process->anchor.wall_error_ns, 2500);
    ck_assert_int_eq(process->end_reason, END_CRASHED);
    ck_assert(process->exit.kind == EXIT_BY_SIGNAL && process->exit.number == 11);
    ck_assert_uint_eq(trace_count(trace, TABLE_APP_INFO), 1);
    trace_release(trace);
}
END_TEST

static Buffer content_of(const char *path)
{
    Buffer file = file_bytes(path), content = {.budget = test_budget};
    container_unpack(file.data, file.size, &content);
    buffer_free(&file);
    ck_assert(content.size > 0 && !content.failed);
    return content;
}

static Trace *load_bytes(const void *data, size_t size, Error *error)
{
    static char path[PATH_MAX];
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s", scratch_path("changed.tracy"));
    write_bytes(path, data, size);
    return try_load(path, error);
}

static Trace *load_content(Container container, const Buffer *content, size_t size, Error *error)
{
    Buffer file = {.budget = test_budget};
    container_pack(container, content->data, size, &file);
    Trace *trace = load_bytes(file.data, file.size, error);
    buffer_free(&file);
    return trace;
}

static void assert_refusal(const Trace *trace, const Error *error, ErrorCode code, const char *part)
{
    ck_assert_msg(!trace, "it loaded, where \"%s\" was expected", part);
    ck_assert_msg(error->code == code && strstr(error->message, part), "%s", error->message);
}

START_TEST(the_older_containers_hold_the_same)
{
    Buffer content = content_of(data_path("game-0.14.0.tracy"));
    Error error;
    Trace *trace = load_content((Container)_i, &content, content.size, &error);
    assert_ok(trace, &error);
    assert_expected_answers(trace, "game-0.14.0");
    trace_release(trace);
}
END_TEST

static void set_version(Buffer *content, uint8_t major, uint8_t minor, uint8_t patch)
{
    memcpy(content->data, &(FileVersion){{MAGIC_CONTENT}, major, minor, patch},
           sizeof(FileVersion));
}

START_TEST(a_version_out_of_range_is_named_with_the_range)
{
    Buffer content = content_of(data_path("crash.tracy"));
    Error error;
    set_version(&content, 0, 8, 2);
    assert_refusal(load_content(CONTAINER_LZ4, &content, content.size, &error), &error,
                   ERROR_UNSUPPORTED_VERSION,
                   "too old: it is from Tracy 0.8.2, and tracyd reads 0.9 to 0.14");

    const char *too_new = "too new: it is from Tracy 1.2.3, and tracyd reads 0.9 to 0.14";
    set_version(&content, 1, 2, 3);
    assert_refusal(load_content(CONTAINER_LZ4, &content, content.size - 1, &error), &error,
                   ERROR_UNSUPPORTED_VERSION, too_new);
    buffer_add_text(&content, "a new section");
    assert_refusal(load_content(CONTAINER_LZ4, &content, content.size, &error), &error,
                   ERROR_UNSUPPORTED_VERSION, too_new);
}
END_TEST

START_TEST(a_later_version_that_parses_to_its_end_loads_with_a_warning)
{
    Buffer content = content_of(data_path("game-0.14.0.tracy"));
    set_version(&content, 0, 15, 1);
    Error error;
    Trace *trace = load_content(CONTAINER_ZSTD, &content, content.size, &error);
    assert_ok(trace, &error);
    ck_assert(!trace->partial && strstr(trace->warning, "from Tracy 0.15.1"));
    assert_expected_answers(trace, "game-0.14.0");
    SaveReport report;
    trace_release(save_and_load(trace, SAVE_DEFAULTS, &report));
    ck_assert_uint_eq(report.version, TRACYFILE_NEWEST);
    trace_release(trace);
}
END_TEST

START_TEST(a_broken_container_is_refused)
{
    static const struct {
        const char *bytes;
        size_t size;
        ErrorCode code;
        const char *message;
    } files[] = {
        {"", 0, ERROR_NOT_A_CAPTURE, "does not begin like"},
        {"plain text", 10, ERROR_NOT_A_CAPTURE, "does not begin like"},
        {MAGIC_STREAMS, 4, ERROR_DAMAGED, "container's header"},
        {MAGIC_STREAMS "\1\0", 6, ERROR_DAMAGED, "no streams"},
        {MAGIC_STREAMS "\2\1", 6, ERROR_DAMAGED, "no known compression"},
        {MAGIC_STREAMS "\1\4", 6, ERROR_DAMAGED, "cut short (section \"header\", file offset 6"},
        {MAGIC_LZ4 "\xff\xff\xff\xff", 8, ERROR_DAMAGED, "does not decompress"},
        {MAGIC_ZSTD "\4\0\0\0junk", 12, ERROR_DAMAGED, "does not decompress"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Error error;
        assert_refusal(load_bytes(files[i].bytes, files[i].size, &error), &error, files[i].code,
                       files[i].message);
    }
}
END_TEST

/* Whatever loads has only valid indexes, which describing it follows, and can be saved. */
static void use_and_release(Trace *trace)
{
    if (trace->processes.count == 1)
        mem_free(trace_text(trace));
    SaveOptions options = SAVE_DEFAULTS;
    options.compression = (Compression){.lz4 = true, .streams = 1};
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    Error error;
    assert_ok(tracyfile_write(trace, sink, &options, test_budget, NULL, &(SaveReport){0}, &error),
              &error);
    close(sink);
    trace_release(trace);
}

START_TEST(a_cut_file_is_partial_or_damaged)
{
    Buffer content = content_of(data_path("saved-0.14.0.tracy"));
    uint64_t zones = 0;
    for (size_t size = 1; size < content.size; size += 1 + random_below(40)) {
        Error error;
        Trace *trace = load_content(CONTAINER_LZ4, &content, size, &error);
        if (!trace) {
            ck_assert_uint_eq(zones, 0);
            assert_refusal(trace, &error, ERROR_DAMAGED, "cut short (section \"");
            continue;
        }
        ck_assert(trace->partial && strstr(trace->warning, "section \""));
        ck_assert_uint_ge(trace_count(trace, TABLE_ZONES), zones);
        zones = trace_count(trace, TABLE_ZONES);
        use_and_release(trace);
    }
    Trace *whole = must_load(data_path("saved-0.14.0.tracy"));
    ck_assert_uint_eq(zones, trace_count(whole, TABLE_ZONES));
    trace_release(whole);
}
END_TEST

START_TEST(what_a_cut_file_keeps_is_true_and_stays_partial_when_saved)
{
    Buffer file = file_bytes(data_path("game-lz4-3-streams.tracy"));
    Error error;
    Trace *part = NULL, *whole = must_load(data_path("game-lz4-3-streams.tracy"));
    for (size_t size = 0; !part; size += 1000)
        part = load_bytes(file.data, size, &error);
    ck_assert_uint_lt(trace_count(part, TABLE_ZONES), trace_count(whole, TABLE_ZONES));
    for (size_t i = 0; i < part->threads.count; i++) {
        char sql[160];
        snprintf(sql, sizeof sql,
                 "SELECT ts, depth, name, text FROM zones WHERE tid = %" PRIu64
                 " ORDER BY id LIMIT %" PRIu64,
                 part->threads.items[i].tid, table_count(trace_thread_table(part, i, TABLE_ZONES)));
        ck_assert(strcmp(answer(part, sql), answer(whole, sql)) == 0);
    }

    Trace *saved = save_and_load(part, SAVE_DEFAULTS, NULL);
    ck_assert(part->partial && saved->partial && strstr(saved->warning, "cut short"));
    trace_release(saved);
    trace_release(part);
    trace_release(whole);
}
END_TEST

START_TEST(changed_content_loads_or_is_refused_with_its_place)
{
    Buffer content = content_of(data_path(_i ? "saved-members.tracy" : "saved-0.14.0.tracy"));
    int loaded = 0, refused = 0;
    for (int trial = 0; trial < 600; trial++) {
        char *byte = content.data + sizeof(FileVersion) +
                     random_below(content.size - sizeof(FileVersion)),
             before = *byte;
        *byte = (char)random_next();
        Error error;
        Trace *trace = load_content(CONTAINER_LZ4, &content, content.size, &error);
        *byte = before;
        if (trace)
            use_and_release(trace);
        else
            assert_refusal(trace, &error, ERROR_DAMAGED, ", file offset ");
        ++*(trace ? &loaded : &refused);
    }
    ck_assert(loaded > 0 && refused > 0);
}
END_TEST

/* An empty header up to one of its 64-bit fields, which then holds the greatest number. */
static Buffer header_with_huge_field(size_t field)
{
    Buffer content = {.budget = test_budget};
    buffer_add(&content, &(FileVersion){{MAGIC_CONTENT}, 0, 14, 0}, sizeof(FileVersion));
    buffer_add(&content, (char[128]){0}, sizeof(FileHeader) + 1 + field * sizeof(uint64_t));
    buffer_add(&content, &(uint64_t){UINT64_MAX}, sizeof(uint64_t));
    return content;
}

START_TEST(a_small_file_cannot_claim_much)
{
    enum { CAPTURE_NAME_SIZE = 0, CPU_PACKAGES = 5 };
    Error error;
    Buffer content = header_with_huge_field(CAPTURE_NAME_SIZE);
    assert_refusal(load_content(CONTAINER_ZSTD, &content, content.size, &error), &error,
                   ERROR_DAMAGED, "claims 18446744073709551615 bytes (section \"header\"");

    content = header_with_huge_field(CPU_PACKAGES);
    assert_refusal(load_content(CONTAINER_ZSTD, &content, content.size, &error), &error,
                   ERROR_DAMAGED, "cut short (section \"CPU topology\"");
}
END_TEST

/* A block of zeros that follows others can be repeated as it is. */
START_TEST(a_compression_bomb_is_refused_by_the_limit_and_not_as_damaged)
{
    enum { CPU_PACKAGES = 5 };
    Buffer content = header_with_huge_field(CPU_PACKAGES);
    buffer_add(&content, mem_zeroed(test_budget, 1, MIB), MIB - content.size);
    Buffer shorter = {.budget = test_budget}, file = {.budget = test_budget};
    container_pack(CONTAINER_ZSTD, content.data, MIB - BLOCK_SIZE, &shorter);
    container_pack(CONTAINER_ZSTD, content.data, MIB, &file);
    size_t size = file.size - shorter.size;
    const char *block = mem_copy(test_budget, file.data + shorter.size, size);
    for (int i = 0; i < 2 * (FREE_ALLOWANCE / BLOCK_SIZE); i++)
        buffer_add(&file, block, size);
    Error error;
    assert_refusal(load_bytes(file.data, file.size, &error), &error, ERROR_TOO_LARGE,
                   "at most 512 MiB plus 1024 times its size");
    ck_assert_ptr_null(strstr(error.message, "damaged"));
}
END_TEST

START_TEST(a_cut_file_cannot_claim_millions_of_call_stacks)
{
    Trace *whole = must_load(data_path("crash.tracy"));
    const Crash *crash = &whole->processes.items[0].crash;
    const uint64_t start[] = {whole->threads.items[crash->thread].tid, (uint64_t)crash->ts};
    Buffer content = content_of(data_path("crash.tracy"));
    FileCrash *record = memmem(content.data, content.size, start, sizeof start);
    ck_assert_ptr_nonnull(record);
    Error error;
    Trace *part = NULL;
    size_t size = 0;
    while (!part)
        part = load_content(CONTAINER_LZ4, &content, size += 20, &error);
    trace_release(part);

    record->callstack = _i ? 5000000 : 5000;
    part = load_content(CONTAINER_LZ4, &content, size, &error);
    if (_i)
        assert_refusal(part, &error, ERROR_DAMAGED, "uses call stack 5000000");
    else
        ck_assert(part && part->partial && part->callstacks.count == 5001);
    trace_release(part);
    trace_release(whole);
}
END_TEST

START_TEST(each_allocation_of_a_load_may_fail)
{
    const char *paths[] = {data_path("saved-0.14.0.tracy"), data_path("game-lz4-3-streams.tracy"),
                           scratch_path("cut.tracy")};
    Buffer file = file_bytes(paths[1]);
    write_bytes(paths[2], file.data, file.size * 3 / 4);
    Trace *wanted = must_load(paths[_i]);
    size_t used = budget_used(test_budget);
    for (uint64_t nth = 1;; nth++) {
        Error error;
        budget_fail_nth(nth);
        Trace *trace = try_load(paths[_i], &error);
        bool was_refused = budget_fail_nth(0) == 0;
        if (trace)
            assert_same_trace(trace, wanted);
        else
            ck_assert_msg(was_refused && error.code == ERROR_OUT_OF_MEMORY, "%s", error.message);
        trace_release(trace);
        ck_assert_uint_eq(budget_used(test_budget), used);
        if (!was_refused) {
            ck_assert_uint_gt(nth, 100);
            break;
        }
    }
    trace_release(wanted);
}
END_TEST

START_TEST(a_load_can_be_cancelled)
{
    int fd = open(data_path("game-0.14.0.tracy"), O_RDONLY | O_CLOEXEC);
    Progress progress = {0};
    progress_cancel(&progress);
    Error error;
    ck_assert(!tracyfile_load(fd, test_budget, &progress, &error));
    ck_assert_int_eq(error.code, ERROR_CANCELLED);
    ck_assert_uint_eq(budget_used(test_budget), 0);
    close(fd);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_compression_bomb_is_refused_by_the_limit_and_not_as_damaged);
    tcase_add_loop_test(tests, a_real_capture_gives_tracys_answers_before_and_after_a_save, 0,
                        COUNT_OF(captures));
    tcase_add_test(tests, a_kept_sample_of_a_group_has_its_processes);
    tcase_add_test(tests, a_file_that_tracy_saved_anew_has_its_processes_and_gpu_arguments);
    tcase_add_loop_test(tests, a_kept_sample_has_its_clock_anchor, 0, 2);
    tcase_add_loop_test(tests, the_older_containers_hold_the_same, 0, 2);
    tcase_add_test(tests, a_version_out_of_range_is_named_with_the_range);
    tcase_add_test(tests, a_later_version_that_parses_to_its_end_loads_with_a_warning);
    tcase_add_test(tests, a_broken_container_is_refused);
    tcase_add_test(tests, a_cut_file_is_partial_or_damaged);
    tcase_add_test(tests, what_a_cut_file_keeps_is_true_and_stays_partial_when_saved);
    tcase_add_loop_test(tests, changed_content_loads_or_is_refused_with_its_place, 0, 2);
    tcase_add_test(tests, a_small_file_cannot_claim_much);
    tcase_add_loop_test(tests, a_cut_file_cannot_claim_millions_of_call_stacks, 0, 2);
    tcase_add_loop_test(tests, each_allocation_of_a_load_may_fail, 0, 3);
    tcase_add_test(tests, a_load_can_be_cancelled);
}
