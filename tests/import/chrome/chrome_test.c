/* The kinds of event, the forms of a file, and how slices nest. */
#include "base/file.h"
#include "import/chrome/import.h"
#include "import/chrome/json_tokens.h"
#include "import/loading.h"
#include "store/zones.h"

#include <fcntl.h>
#include <unistd.h>

static Buffer read_sample(void)
{
    char data[4096];
    int fd = open(data_path("kinds.chrome.json"), O_RDONLY);
    ssize_t size = read_at(fd, data, sizeof data, 0);
    ck_assert(size > 0 && (size_t)size < sizeof data);
    close(fd);
    Buffer text = {.budget = test_budget};
    buffer_add(&text, data, (size_t)size);
    return text;
}

static const char sample_zones[] =
    "main: open@0+100000"
    " .parse@10001+20500{\"path\":\"a\\\\b.c\",\"flags\":[1,{\"deep\":null}],\"ok\":true}"
    " .layout@40000+20000{\"nodes\":1,\"result\":2}\n"
    "main (overlap 1): straddle@90000+20000\n"
    "main (async 1): fetch@5000+45000\n"
    "main (async 2): fetch@6000+10000\n"
    "stream 1: idle@1000";

static void check_sample(Trace *trace)
{
    ck_assert_uint_eq(trace->processes.count, 2);
    ck_assert_uint_eq(trace->processes.items[0].pid, 7);
    ck_assert_str_eq(trace_name(trace, trace->processes.items[0].program), "editor");
    ck_assert_str_eq(trace_name(trace, trace->processes.items[1].program), "GPU");
    ck_assert_int_eq(trace_extent(trace).to, 110001);

    const Table *messages = trace_process_table(trace, 0, TABLE_MESSAGES);
    ck_assert_uint_eq(table_count(messages), 1);
    ck_assert_str_eq(trace_name(trace, table_get(messages, 0, MESSAGE_TEXT)), "saved {\"n\":1}");
    ck_assert_int_eq(table_get(messages, 0, MESSAGE_SEVERITY), SEVERITY_WARNING);
    ck_assert_uint_eq(trace->plots.count, 2);
    ck_assert_str_eq(trace_plot_name(trace, 1), "heap.free");
    const Table *points = trace_table(trace, trace->plots.items[1].points);
    ck_assert_int_eq(table_get(points, 0, POINT_TS), 2000);
    ck_assert_double_eq(bits_to_double(table_get(points, 0, POINT_VALUE)), 4.5);
    ck_assert_str_eq(zones_of(trace), sample_zones);
}

START_TEST(reads_every_kind)
{
    Trace *trace = load_text(read_sample().data);
    const Process *process = &trace->processes.items[0];
    uint64_t wanted[ODDITY_COUNT] = {
        [ODDITY_END_WITHOUT_BEGIN] = 1, [ODDITY_OVERLAP_WITHOUT_NESTING] = 1,
        [ODDITY_SKIPPED_FLOW] = 1,      [ODDITY_SKIPPED_OBJECT] = 1,
        [ODDITY_MALFORMED_EVENT] = 2,
    };
    ck_assert_mem_eq(process->oddities, wanted, sizeof wanted);
    ck_assert(!trace->partial && strstr(trace->warning, "were skipped: 2."));
    ck_assert_int_eq(process->anchor.wall_ns, INT64_C(1700000000000000000));
    check_sample(trace);
}

START_TEST(export_keeps_what_was_imported)
{
    check_sample(round_trip(load_text(read_sample().data), &NO_FILTER));
    Filter filter = {{10000, 50000}, NULL, (bool[8]){true}};
    const char *zones = zones_of(round_trip(load_text(read_sample().data), &filter));
    ck_assert(strstr(zones, "main: parse@0+20500") && strstr(zones, " layout@29999+20000"));
    ck_assert(!strstr(zones, "open") && !strchr(zones, '\n'));
}

static bool scale(const char *microseconds, int64_t *ns)
{
    return token_scaled(&(Token){microseconds, (uint32_t)strlen(microseconds)}, 3, ns);
}

START_TEST(scales_numbers_exactly)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {{"0", 0},
                 {"1.5538106", 1554},
                 {"0.0004", 0},
                 {"0.0005", 1},
                 {"-2.25", -2250},
                 {"5e-4", 1},
                 {"1E+3", 1000000},
                 {"1e-30", 0},
                 {"1767325615896926.999", INT64_C(1767325615896926999)}};
    int64_t ns;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert(scale(cases[i].text, &ns));
        ck_assert_int_eq(ns, cases[i].ns);
    }
    static const char *const bad[] = {"", "x", "1x", "1e99", "9223372036854776", "1e9999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!scale(bad[i], &ns), "%s", bad[i]);
}

#define EVENT(ph, name, ts, more) "{\"ph\":\"" ph "\",\"name\":\"" name "\",\"ts\":" #ts more "}"
#define COMPLETE(name, ts, dur) EVENT("X", name, ts, ",\"dur\":" #dur)
#define EDGE(ph, name, ts) EVENT(ph, name, ts, "")
#define IN(pid, ph, ts) EVENT(ph, "a", ts, ",\"pid\":" #pid)
#define A COMPLETE("a", 5, 2)
#define B COMPLETE("b", 6, 1)

static const char *const forms[] = {
    "[" A "," B "]",
    "[" A "," B,
    " \r\n[" A ",\r\n" B ",\r\n",
    "[" A "," B ",\n]",
    "[" A "," B ",{}]",
    "\xef\xbb\xbf{\"traceEvents\":[" B "," A "]}",
    "{\"traceEvents\":[" A "," B ",],\"after\":[1]}",
    A "\n" B "\n",
    "[," A ",," B "]",
    "[" A B "]",
    "{\"traceEvents\":[" A "," B "],\"deviceProperties\":[{\"name\":\"a\"b\"}]}",
    "{\"stackFrames\":{\"1\" 2},\"traceEvents\":[" A "," B "]}",
    "Tracing [on]\n{\"traceEvents\":[" A "," B "]}",
    "// run 1\n[" A "," B "]",
    "[" A ",null," B ", 7]",
    "[ /* " COMPLETE("old", 0, 1) " */ " A "," B "]",
    "{\"a\":\"C:\\Users\\\",\"traceEvents\":[" A "," B "]}",
    "{\"a\":\"say \"hi\"\",\"traceEvents\":[" A "," B "],\"b\":\"say \"{\"\"}",
    "{\"traceEvents\":[" A "," B "],\"a\":\"C:\\out\\\"}",
    "{\"traceEvents\":[" A "," B "]}\nDone in 2 s\n",
    "[" A "]\n[" B "] // two runs",
};

START_TEST(reads_every_form)
{
    Trace *trace = load_text(forms[_i]);
    ck_assert_str_eq(trace->warning, "");
    ck_assert_str_eq(zones_of(trace), "???: a@0+2000 .b@1000+1000");
}

/* clang-format off */
static const char *const nestings[][2] = {
    /* Equal times: the first is outermost, unless the program writes slices as they end. */
    {"[" COMPLETE("a", 0, 1) "," COMPLETE("b", 0, 1) "]", "???: a@0+1000 .b@0+1000"},
    {"[" COMPLETE("a", 1, 1) "," COMPLETE("b", 1, 1) "," COMPLETE("c", 0, 3) "]",
     "???: c@0+3000 .b@1000+1000 ..a@1000+1000"},
    /* Rounding is no overlap. */
    {"[" COMPLETE("a", 0, 1) "," COMPLETE("b", 0.5, 0.501) "," COMPLETE("c", 1, 1) "]",
     "???: a@0+1000 .b@500+501 c@1000+1000"},
    /* Empty slices stay where their edges put them. */
    {"[" EDGE("B", "a", 0) "," EDGE("E", "", 0) "," EDGE("B", "b", 0) "," EDGE("B", "c", 1) ","
         EDGE("E", "", 1) "," EDGE("E", "", 1) "]", "???: a@0+0 b@0+1000 .c@1000+0"},
    /* An end finds its begin by name. */
    {"[" EDGE("B", "a", 0) "," EDGE("B", "b", 1) "," EDGE("E", "a", 2) "," EDGE("E", "b", 3) "]",
     "???: a@0+2000\n0 (overlap 1): b@1000+2000"},
    /* As clang writes includes. */
    {"[" EVENT("b", "s", 0, ",\"args\":{\"text\":\"in\"}") "," EDGE("e", "s", 1) ","
         EVENT("b", "s", 0, ",\"args\":{\"text\":\"out\"}") "," EDGE("e", "s", 2) "]",
     "0 (async 1): s@0+2000out .s@0+1000in"},
    /* A lane is used again once it is free. */
    {"[" EDGE("S", "a", 0) "," EDGE("S", "b", 1) "," EDGE("F", "a", 2) "," EDGE("S", "c", 2) ","
         EDGE("F", "b", 3) "]", "0 (async 1): a@0+2000 c@2000\n0 (async 2): b@1000+2000"},
    /* An end of another name closes nothing. */
    {"[" EDGE("B", "a", 0) "," EDGE("E", "z", 1) "," EDGE("E", "a", 2) "]", "???: a@0+2000"},
    /* Skew is mended, at the cost of the slice that loses least. */
    {"[" COMPLETE("in", 0, 8) "," COMPLETE("step", 5, 1000) "," COMPLETE("work", 10, 990) ","
         COMPLETE("out", 1002, 6) "]",
     "???: in@0+5000 step@5000+1000000 .work@10000+990000 .out@1002000+3000"},
    /* A slice that moves to a lane takes its children along. */
    {"[" COMPLETE("a", 0, 10) "," COMPLETE("b", 5, 10) "," COMPLETE("c", 6, 1) ","
         COMPLETE("d", 12, 1) "," COMPLETE("e", 15, 1) "]",
     "???: a@0+10000 e@15000+1000\n0 (overlap 1): b@5000+10000 .c@6000+1000 .d@12000+1000"},
    /* An async pair may span processes, but one within a process comes first. */
    {"[" IN(1, "b", 0) "," IN(2, "b", 1) "," IN(1, "b", 8) "," IN(1, "e", 9) "," IN(2, "e", 2) ","
         IN(3, "e", 20) "]", "0 (async 1): a@0+20000 .a@8000+1000\n0 (async 1): a@1000+1000"},
    /* Empty events at 0 were never timed if all else is days later, but are real otherwise. */
    {"[" COMPLETE("z", 0, 0) "," COMPLETE("a", 5e12, 1) "," COMPLETE("z", 0, 0) "]", "???: a@0+1000"},
    {"[" COMPLETE("z", 0, 0) "," COMPLETE("a", 5e6, 1) "]", "???: z@0+0 a@5000000000+1000"},
    {"[" COMPLETE("a", 0, -1) "," COMPLETE("b", 1, -2) "]", "???: a@0 .b@1000+0"},
};
/* clang-format on */

START_TEST(nests)
{
    ck_assert_str_eq(zones_of(load_text(nestings[_i][0])), nestings[_i][1]);
}

START_TEST(frames_come_back_as_frames)
{
    Trace *trace = round_trip(
        load_text("[" EVENT("X", "main", 0, ",\"dur\":4,\"cat\":\"tracy.frame\"") "," EVENT(
            "B", "main", 4, ",\"cat\":\"tracy.frame\"") "]"),
        &NO_FILTER);
    const FrameSet *set = trace->frame_sets.items;
    ck_assert(trace->frame_sets.count == 1 && set->continuous && !set->name);
    ck_assert_int_eq(frame_duration(trace, set, 0), 4000);
    ck_assert_int_eq(frame_duration(trace, set, 1), ABSENT);
    ck_assert_str_eq(zones_of(trace), "");
}

START_TEST(reads_gzip_and_utf16)
{
    Buffer text = read_sample(), both = {.budget = test_budget};
    Buffer head = gzip(&(Buffer){.data = text.data, .size = 100});
    Buffer tail = gzip(&(Buffer){.data = text.data + 100, .size = text.size - 100});
    buffer_add(&both, head.data, head.size);
    buffer_add(&both, tail.data, tail.size);
    ck_assert_str_eq(zones_of(try_bytes(both.data, both.size, test_budget)), sample_zones);

    static const uint16_t wide[] = u"\ufeff[{\"ph\":\"B\",\"ts\":0,\"name\":\"\u00e9\U0001f600\"}]";
    ck_assert(chrome_probe((const uint8_t *)wide, sizeof wide));
    ck_assert_str_eq(zones_of(try_bytes(wide, sizeof wide - 2, test_budget)),
                     "???: \u00e9\U0001f600@0");
}

/* At every position against the pieces in which the file is read. */
START_TEST(reads_numbers_that_json_lacks)
{
    for (int padding = 65450; padding < 65540; padding++) {
        Buffer text = {.budget = test_budget};
        buffer_printf(&text, "[%*s%s]", padding, "",
                      EVENT("B", "NaN", 0, ",\"args\":{\"a\":-Infinity,\"b\":[NaN,-nan,inf,],}"));
        ck_assert_str_eq(zones_of(load_text(text.data)),
                         "???: NaN@0{\"a\":null,\"b\":[null,null,null]}");
    }
}

/* Each is an event between A and B, and what is left of it; NULL if it is lost. */
static const char *const flaws[][2] = {
    {EDGE("B", "lib\\nn\\main.py", 9), "lib\\nn\\main.py@4000"},
    {EDGE("B", "a\1\nb", 9), "a\1\nb@4000"},
    {EDGE("B", "\\u00e9\\ud83d\\ude00\\ud83d\\t", 9), "\u00e9\U0001f600\ufffd\t@4000"},
    {EVENT("B", "c", 9, ",\"args\":{\"a\":None,\"b\": ,\"c\":0x1f,\"d\":\"\\q\"}"),
     "c@4000{\"a\":\"None\",\"b\":null,\"c\":\"0x1f\",\"d\":\"\\\\q\"}"},
    {EDGE("B", "load(\"fast\")", 9)},
    {EDGE("B", "one\"quote", 9)},
    {EDGE("B", "C:\\", 9)},
    {EVENT("B", "c", 9, ",\"args\":{\"a\":two words,\"nodes\":[{}],\"samples\":[1]}")},
    {EVENT("B", "c", 9, ",\"args\":{\"a\":[1")},
    {"{\"ph\":\"B\",\"name\":\"torn"},
    {"\"ph\":\"B\",\"ts\":9}"},
};

/* At the start, middle and end of the list, and across the pieces read. */
START_TEST(a_flaw_costs_only_its_event)
{
    const char *flaw = flaws[_i][0], *left = flaws[_i][1];
    for (int place = 0; place < 3; place++) {
        for (int padding = 65300; padding < 65540; padding += 7) {
            const char *events[] = {A, B, ""};
            Buffer text = {.budget = test_budget};
            buffer_printf(&text, "{\"traceEvents\":[%*s", padding, "");
            for (int i = 0; i < 3; i++)
                buffer_printf(&text, "%s%s%s%s", i == place ? flaw : "", i == place ? ",\n" : "",
                              events[i], i < 2 ? ",\n" : "");
            buffer_add_text(&text, "{}],\"baseTimeNanoseconds\":1700000000000000000}");
            Trace *trace = load_text(text.data);
            ck_assert_msg(!trace->partial, "%s", trace->warning);
            ck_assert_uint_eq(oddities_of(trace, ODDITY_MALFORMED_EVENT), !left);
            ck_assert_uint_eq(trace->processes.items[0].capture_time, 1700000000);
            buffer_truncate(&text, 0);
            buffer_printf(&text, "???: a@0+2000 .b@1000+1000%s%s", left ? " " : "",
                          left ? left : "");
            ck_assert_str_eq(zones_of(trace), text.data);
            buffer_free(&text);
        }
    }
}

START_TEST(flaws_in_a_row_are_all_counted)
{
    Trace *trace =
        load_text("{\"traceEvents\":[" A "," EDGE("B", "x\"y", 1) "," EDGE("B", "x\"y", 1) "]}");
    ck_assert(!trace->partial && oddities_of(trace, ODDITY_MALFORMED_EVENT) == 2);
    trace_release(trace);
    trace = load_text("{\"traceEvents\":[" A "," EDGE("B", "x\"y", 1));
    ck_assert(trace->partial);
    trace_release(trace);
    trace = load_text("{\"traceEvents\":[" A "],\"stackFrames\":{\"1\":{}");
    ck_assert(trace->partial);
    trace_release(trace);
}

START_TEST(a_cut_file_never_passes_for_whole)
{
    Buffer text = read_sample(), file = _i ? gzip(&text) : text;
    size_t partial = 0;
    for (size_t size = 1; size + 1 < file.size; size++) {
        Trace *trace = try_bytes(file.data, size, test_budget);
        ck_assert(trace ? trace->partial && strstr(trace->warning, "offset")
                        : error.code == ERROR_NOT_A_CAPTURE ||
                              (error.code == ERROR_DAMAGED && strstr(error.message, "cut short")));
        partial += trace != NULL;
        trace_release(trace);
    }
    ck_assert_uint_gt(partial, file.size / 2);
}

START_TEST(refuses_what_is_no_trace)
{
    static const struct {
        const char *text;
        ErrorCode code;
    } cases[] = {{"{}", ERROR_NOT_A_CAPTURE},
                 {"[1, {\"name\": \"x\"}]", ERROR_NOT_A_CAPTURE},
                 {"[section]\nkey=1", ERROR_NOT_A_CAPTURE},
                 {"{\"a\": {\"traceEvents\": [" A "]}}", ERROR_NOT_A_CAPTURE},
                 {"{\"traceEvents\": [{\"ph\" 1}]}", ERROR_DAMAGED},
                 {"[" COMPLETE("nanoseconds", 1700000000000000000, 1) "]", ERROR_DAMAGED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert(!try_bytes(cases[i].text, strlen(cases[i].text), test_budget));
        ck_assert_msg(error.code == cases[i].code, "%s: %s", cases[i].text, error.message);
    }
    ck_assert(!chrome_probe((const uint8_t *)"tracy", 5));
    ck_assert_str_eq(zones_of(load_text("{\"traceEvents\": []}")), "");
}

static Buffer with_run(const char *before, char byte, size_t count, const char *after)
{
    char *run = mem_alloc(test_budget, count);
    memset(run, byte, count);
    Buffer text = {.budget = test_budget};
    buffer_printf(&text, "%s%.*s%s", before, (int)count, run, after);
    return text;
}

START_TEST(bounds_absurd_input)
{
    const char *start = "[" A ",{\"ph\":\"B\",\"name\":\"b\",\"ts\":9,\"args\":{\"a\":";
    Trace *trace = load_text(with_run(start, '[', MIB, "," B "]").data);
    ck_assert(!trace->partial && oddities_of(trace, ODDITY_MALFORMED_EVENT) == 1);
    ck_assert_str_eq(zones_of(trace), "???: a@0+2000 .b@1000+1000");

    /* From every brace on, this seems to be an event for a long way. */
    Buffer nested = with_run("[" A, ',', 1, "");
    for (int i = 0; i < 100000; i++)
        buffer_add_text(&nested, "{\"a\":");
    trace = load_text(nested.data);
    ck_assert(trace->partial && strstr(trace->warning, "too much of the text is damaged"));
    trace_release(trace);

    Buffer huge = with_run(start, '1', 8 * MIB, "}}]"), packed = gzip(&huge);
    trace = try_bytes(packed.data, packed.size, test_budget);
    ck_assert(trace && trace->processes.items[0].oddities[ODDITY_ARGS_TOO_LARGE] == 1);
    ck_assert_str_eq(zones_of(trace), "???: a@0+2000 b@4000");

    Budget *small = budget_new(test_budget, 4 * MIB);
    ck_assert(!try_bytes(packed.data, packed.size, small) && strstr(error.message, "4.0 MiB"));
    ck_assert_uint_eq(budget_used(small), 0);
    budget_release(small);
}

START_TEST(any_allocation_may_fail)
{
    Buffer text = read_sample();
    fail_each_allocation(gzip(&text), check_sample);
}

/* However slices overlap by milliseconds, each is kept with its own times, inside its parent. */
START_TEST(random_slices_are_all_kept)
{
    random_seed((uint64_t)_i);
    Buffer text = {.budget = test_budget};
    uint64_t sum = 0;
    enum { SLICES = 3000 };
    for (int i = 0; i < SLICES; i++) {
        int ts = i ? (int)random_below(5000) : 0, dur = (int)random_below(i % 9 ? 10 : 500);
        const char *phases = (const char *[]){"X", "be", "BE"}[random_below(3)];
        for (const char *phase = phases; *phase; phase++)
            buffer_printf(
                &text,
                "%c{\"ph\":\"%c\",\"name\":\"%d\",\"id\":%d,\"tid\":%d,\"ts\":%de3,\"dur\":%de3}",
                text.size ? ',' : '[', *phase, i, i % 7, i % 3, phase == phases ? ts : ts + dur,
                dur);
        sum += hash_bytes((int64_t[]){i, ts, dur}, 3 * sizeof(int64_t));
    }
    Trace *trace = round_trip(load_text(text.data), &NO_FILTER);
    ck_assert_uint_eq(trace_count(trace, TABLE_ZONES), SLICES);
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
        ck_assert(zones->sorted);
        for (uint64_t row = 0; row < zones->end; row++) {
            int64_t zone[TABLE_MAX_COLUMNS];
            table_get_row(zones, row, zone);
            int64_t number = strtol(trace_site_name(trace, zone[ZONE_SITE]), NULL, 10);
            sum -=
                hash_bytes((int64_t[]){number, zone[ZONE_TS] / 1000000, zone[ZONE_DUR] / 1000000},
                           3 * sizeof(int64_t));
            uint64_t parent = zone_parent(zones, row);
            ck_assert(parent == NO_ROW ||
                      table_get(zones, parent, ZONE_TS) + table_get(zones, parent, ZONE_DUR) >=
                          zone[ZONE_TS] + zone[ZONE_DUR]);
        }
    }
    ck_assert_uint_eq(sum, 0);
    trace_release(trace);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_every_kind);
    tcase_add_test(tests, export_keeps_what_was_imported);
    tcase_add_test(tests, scales_numbers_exactly);
    tcase_add_loop_test(tests, reads_every_form, 0, COUNT_OF(forms));
    tcase_add_loop_test(tests, nests, 0, COUNT_OF(nestings));
    tcase_add_test(tests, frames_come_back_as_frames);
    tcase_add_test(tests, reads_gzip_and_utf16);
    tcase_add_test(tests, reads_numbers_that_json_lacks);
    tcase_add_loop_test(tests, a_flaw_costs_only_its_event, 0, COUNT_OF(flaws));
    tcase_add_test(tests, flaws_in_a_row_are_all_counted);
    tcase_add_loop_test(tests, a_cut_file_never_passes_for_whole, 0, 2);
    tcase_add_test(tests, refuses_what_is_no_trace);
    tcase_add_test(tests, bounds_absurd_input);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_loop_test(tests, random_slices_are_all_kept, 0, 5);
}
