/* What the decoder asks about a program's code: instructions, and source files. */
#include "support/capture_files.h"
#include "support/stream.h"
#include "support/support.h"
#include "tracy/wire/events.h"

enum { PROTOCOL = 76, HOT = 0x1000, CALLER = 0x2000, WAITER = 0x3000 };

#define HOT_FILE "/a/name/that/needs/several/parts.c"
#define HOT_SOURCE "int hot(void);\n"

/* All functions are: push rbp; mov rbp, rsp; pop rbp; ret. */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3};
static const uint64_t instruction_starts[] = {0, 1, 4, 5};

static char name[128];
static size_t name_size, files_asked;

/* An instruction's line is 1 + its distance from the start of its function. */
static bool answer_as_a_program(Query query)
{
    uint64_t symbol = query.key & ~UINT64_C(0xfff);
    const char *file = symbol == HOT ? HOT_FILE : "[unknown]";
    if (query.number == QUERY_LOCATION) {
        stream_text("program");
        stream_event(EVENT_LOCATION, &(WireLocation){query.key, 1});
        stream_text("function");
        stream_second_text(file);
        stream_event(EVENT_STACK_FRAME,
                     &(WireStackFrame){(uint32_t)(1 + query.key - symbol), symbol, sizeof code});
    } else if (query.number == QUERY_SYMBOL) {
        stream_text(file);
        stream_event(EVENT_SYMBOL, &(WireSymbol){1, symbol});
    } else if (query.number == QUERY_SYMBOL_CODE) {
        stream_answer(EVENT_SYMBOL_CODE, symbol, code, sizeof code);
    } else if (query.number == QUERY_SOURCE_CODE) {
        files_asked++;
        if (strcmp(name, HOT_FILE) == 0)
            stream_answer(EVENT_SOURCE_CODE, query.key, HOT_SOURCE, strlen(HOT_SOURCE));
        else
            STREAM(EVENT_NO_SOURCE_CODE, (int64_t)query.key);
    } else {
        name_size = query.number == QUERY_DATA ? 0 : name_size;
        if (query.number == QUERY_DATA_PART) {
            memcpy(name + name_size, (char *)&query + 1, sizeof query - 1);
            name_size += sizeof query - 1;
        }
        return false;
    }
    return true;
}

/* The trace as it is after a save. */
static Trace *sample_once(bool fetches_source)
{
    Decoder *decoder = stream_open_with(PROTOCOL, 0, WELCOME_CODE_TRANSFER);
    if (fetches_source)
        decoder_fetch_source(decoder);
    stream_answer_with(answer_as_a_program);
    stream_begin(5, 1);
    stream_stack((uint64_t[]){HOT + 4, CALLER + 4}, 2);
    STREAM(EVENT_SAMPLE, 10, 1);
    stream_stack((uint64_t[]){WAITER + 4}, 1);
    STREAM(EVENT_SWITCH_SAMPLE, 10, 1);
    Trace *trace = stream_finish(ALL_TIME), *saved = save_and_load(trace, SAVE_DEFAULTS, NULL);
    trace_release(trace);
    return saved;
}

/* 0 if the address is not resolved. */
static uint32_t line_at(const Trace *trace, uint64_t address)
{
    for (size_t i = 0; i < trace->locations.count; i++)
        if (trace->locations.items[i].address == address && trace->locations.items[i].count)
            return trace->frames.items[trace->locations.items[i].first].line;
    return 0;
}

START_TEST(every_instruction_of_a_sampled_function_has_its_line)
{
    Trace *trace = sample_once(false);
    for (size_t i = 0; i < COUNT_OF(instruction_starts); i++) {
        ck_assert_uint_eq(line_at(trace, HOT + instruction_starts[i]), 1 + instruction_starts[i]);
        ck_assert_uint_eq(line_at(trace, CALLER + instruction_starts[i]),
                          1 + instruction_starts[i]);
    }
    ck_assert_uint_eq(trace->locations.count, 2 * COUNT_OF(instruction_starts) + 1);
    ck_assert_uint_eq(files_asked, 0);
    trace_release(trace);
}
END_TEST

START_TEST(each_source_file_is_asked_for_once_if_that_is_wanted)
{
    Trace *trace = sample_once(true);
    ck_assert_uint_eq(files_asked, 2); /* the site's, which the program lacks, and the frames' */
    const Table *files = trace_process_table(trace, 0, TABLE_SOURCE_FILES);
    ck_assert_uint_eq(table_count(files), 1);
    ck_assert_str_eq(trace_name(trace, table_get(files, 0, SOURCE_FILE_NAME)), HOT_FILE);
    size_t size;
    char *content = trace_blob(trace, table_get(files, 0, SOURCE_FILE_CONTENT), test_budget, &size);
    ck_assert(size == strlen(HOT_SOURCE) && memcmp(content, HOT_SOURCE, size) == 0);
    trace_release(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_instruction_of_a_sampled_function_has_its_line);
    tcase_add_test(tests, each_source_file_is_asked_for_once_if_that_is_wanted);
}
