/* Whose time a sample is, which line it counts for, and that line's source and machine code. */
#include "analysis/code/disassembly.h"
#include "analysis/code/source_text.h"
#include "base/instructions.h"
#include "support/zone_model.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#define APP "/build/app/src/app.cpp"
#define SCOPED "/tracy/public/client/TracyScoped.hpp"
#define ALGORITHM "/usr/include/c++/12/bits/stl_algo.h"
#define KERNEL UINT64_C(0xffffffff81000000)

typedef struct {
    const char *function, *file;
    uint32_t line;
    uint64_t symbol;
} Frame;

static Model *model;
static Scope scope;
static HotLines lines;

static uint32_t add_location(uint64_t address, const Frame *given)
{
    StackFrame frames[4];
    size_t count = 0;
    for (; given[count].function; count++)
        frames[count] = (StackFrame){model_name(model, given[count].function),
                                     model_name(model, given[count].file), given[count].line,
                                     given[count].symbol};
    uint32_t location = (uint32_t)builder_add_location(model->builder, 0, address);
    builder_resolve_location(model->builder, location, 0, frames, count);
    return location;
}

static void add_samples(int count, const uint32_t *locations, size_t depth)
{
    int64_t stack = builder_add_callstack(model->builder, 0, locations, depth);
    Table *samples = builder_thread_table(model->builder, model->thread, TABLE_SAMPLES);
    while (count--)
        builder_add_row(model->builder, samples, ++model->now, stack);
    model->now++;
}

/* Both list the innermost first. */
#define AT(address, ...) add_location(address, (const Frame[]){__VA_ARGS__, {0}})
#define SAMPLE(count, ...) \
    add_samples(count, (const uint32_t[]){__VA_ARGS__}, COUNT_OF(((const uint32_t[]){__VA_ARGS__})))

static const char *outline(const char *zone, const char *function)
{
    assert_ok(hot_lines_find(&scope, &(SampleQuestion){zone}, function, &lines) &&
                  hot_lines_add_zones(&lines, 0, SIZE_MAX),
              scope.error);
    Buffer text = {.budget = test_budget};
    for (size_t i = 0; i < lines.lines.count; i++) {
        const HotLine *line = &lines.lines.items[i];
        const CodeFrame *frame = &lines.code.frames.items[line->frame];
        buffer_printf(&text, "%s:%u=%" PRId64, lines.code.functions.items[frame->function],
                      frame->line, line->samples);
        if (line->callee)
            buffer_printf(&text, "+%" PRId64 "(%s)", line->callee_samples, line->callee);
        buffer_add_text(&text, " ");
    }
    buffer_printf(&text, "hidden=%" PRId64, lines.counts.profiler_samples);
    return buffer_text(&text);
}

static const char *stack_of(uint32_t callstack)
{
    Buffer text = {.budget = test_budget};
    ck_assert(code_read_stack(&lines.code, callstack));
    for (size_t i = 0; i < lines.code.stack.count; i++) {
        const CodeFrame *frame = code_stack_frame(&lines.code, i);
        buffer_printf(&text, "%s%s:%u", i ? " " : "", lines.code.functions.items[frame->function],
                      frame->line);
    }
    return buffer_text(&text);
}

START_TEST(only_the_time_that_tracy_spent_is_hidden)
{
    model = model_new();
    uint32_t hot = AT(0x100, {"hot", APP, 5});
    uint32_t zone = AT(0x200, {"MemWrite", "/tracy/public/common/TracyAlign.hpp", 24},
                       {"ScopedZone", SCOPED, 44}, {"main", APP, 20});
    uint32_t copy = AT(0x300, {"memcpy", "./string/../sysdeps/memcpy.S", 9});
    uint32_t main = AT(0x400, {"main", APP, 30});
    SAMPLE(1000, hot, zone);
    SAMPLE(500, copy, zone);
    SAMPLE(200, AT(0x500, {"spin", APP, 7}, {"tracy::Lockable<Spin>::lock()", "TracyLock.hpp", 9},
                   {"main", APP, 25}));
    SAMPLE(1, zone);
    SAMPLE(2, AT(KERNEL, {"exc_page_fault", "<kernel>"}), zone);
    SAMPLE(4, AT(0x600, {"clock_gettime", "[unknown]"}), zone);
    SAMPLE(8, copy, AT(0x700, {"tracy::Profiler::Message()", "[unknown]"}), main);
    scope = model_finish(model);
    ck_assert_str_eq(outline(NULL, NULL), "hot:5=1000 main:20=0+500(memcpy) spin:7=200 hidden=15");
    ck_assert_str_eq(stack_of(1), "hot:5 main:20");
}

START_TEST(a_caller_is_shown_at_its_call)
{
    model = model_new();
    uint32_t hot = AT(0x100, {"hot", APP, 5, 0x100});
    SAMPLE(
        1, hot,
        AT(0x220, {"next", APP, 9, 0x220}, {"around", APP, 12, 0x210}, {"main", APP, 20, 0x200}));
    AT(0x23b, {"main", APP, 21, 0x200});
    SAMPLE(1, hot, AT(0x240, {"main", APP, 22, 0x200}));
    scope = model_finish(model);
    outline(NULL, NULL);
    ck_assert_str_eq(stack_of(1), "hot:5 around:12 main:20");
    ck_assert_str_eq(stack_of(2), "hot:5 main:21");
}

START_TEST(library_and_kernel_time_counts_for_the_users_line)
{
    model = model_new();
    uint32_t main = AT(0x400, {"main", APP, 30});
    uint32_t scan = AT(0x100, {"scan", APP, 5}, {"merge", APP, 12});
    SAMPLE(50, scan, main);
    SAMPLE(30, AT(0x110, {"scan", APP, 5}, {"merge", APP, 14}), main);
    SAMPLE(7, AT(KERNEL + 9, {"clear_page", "<kernel>"}),
           AT(KERNEL + 99, {"exc_page_fault", "<kernel>"}),
           AT(KERNEL, {"asm_exc_page_fault", "<kernel>"}), scan, main);
    SAMPLE(20, AT(0x120, {"std::find<int>(int)", ALGORITHM, 99}, {"merge", APP, 16}), main);
    scope = model_finish(model);
    const char *all = "scan:5=80+7([kernel] exc_page_fault) merge:16=0+20(std::find<>) hidden=0";
    ck_assert_str_eq(outline(NULL, NULL), all);
    const HotLine *hottest = lines.lines.items;
    ck_assert(hottest->site_count == 2 && hottest->sites[0].samples == 57);
    ck_assert_uint_eq(lines.code.frames.items[hottest->sites[1].frame].line, 14);
    ck_assert_str_eq(outline(NULL, "merge"), all);
    ck_assert_str_eq(outline(NULL, "main"), "main:30=0+107(merge) hidden=0");
    ck_assert_str_eq(outline(NULL, "find"), "std::find<>:99=20 hidden=0");
    ck_assert(!hot_lines_find(&scope, &(SampleQuestion){0}, "marge", &lines));
    ck_assert_ptr_nonnull(strstr(scope.error->message, "\"merge\""));
}

START_TEST(a_library_whose_caller_is_lost_counts_as_one_function)
{
    model = model_new();
    const Frame sort = {"std::sort<int>(int)", ALGORITHM, 10};
    uint32_t garbage = AT(0x900, {"vtable for std::exception", "[unknown]"});
    SAMPLE(30, AT(0x100, {"std::swap<int>(int)", ALGORITHM, 5}, sort));
    SAMPLE(20, AT(0x110, {"std::less<int>(int)", ALGORITHM, 7}, sort), garbage, AT(0x910, sort));
    SAMPLE(1, AT(KERNEL, {"exc_page_fault", "<kernel>"}), AT(0x120, sort));
    SAMPLE(40, AT(0x400, {"main", APP, 30}));
    scope = model_finish(model);
    ck_assert_str_eq(outline(NULL, NULL),
                     "std::sort<>:0=50+1([kernel] exc_page_fault) main:30=40 hidden=0");
    ck_assert_str_eq(stack_of(2), "std::less<>:7 std::sort<>:10");
    ck_assert_str_eq(outline(NULL, "std::swap"), "std::swap<>:5=30 hidden=0");
}

START_TEST(a_variable_is_not_taken_for_a_caller)
{
    model = model_new();
    uint32_t main = AT(0x400, {"main", APP, 30}), variable = AT(0x900, {"counter", "[unknown]"});
    uint32_t foreign = AT(0xa00, {"poll_queue", "[unknown]"});
    Location *locations = model->builder->trace->locations.items;
    locations[main].image = locations[variable].image = model_name(model, "/build/app/app");
    locations[foreign].image = model_name(model, "/build/app/libqueue.so");
    uint32_t read = AT(0x100, {"read", "./io/../sysdeps/read.c", 26});
    uint32_t nowhere = AT(0x1, {"[unknown]", "[unknown]"});
    SAMPLE(1, read, variable, nowhere);
    SAMPLE(1, read, foreign, nowhere);
    scope = model_finish(model);
    outline(NULL, NULL);
    ck_assert_str_eq(stack_of(1), "read:26");
    ck_assert_str_eq(stack_of(2), "read:26 poll_queue:0");
}

START_TEST(a_zone_selects_the_samples_inside_it)
{
    model = model_new();
    uint32_t outer = model_site(model, "outer", 1), inner = model_site(model, "inner", 2);
    uint32_t a = AT(0x100, {"a", APP, 1}), b = AT(0x200, {"b", APP, 2});
    for (int i = 0; i < 1000; i++) {
        SAMPLE(1, a);
        model_begin(model, outer);
        model_begin(model, outer);
        SAMPLE(2, a);
        model_end(model);
        model_begin(model, inner);
        SAMPLE(5, b);
        model_end(model);
        model_end(model);
    }
    /* One that arrives late, and one in a zone that never ends. */
    builder_add_row(model->builder, builder_thread_table(model->builder, 0, TABLE_SAMPLES), 3, 1);
    model_begin(model, inner);
    SAMPLE(1, b);
    model_thread(model, "other");
    SAMPLE(100, b);
    scope = model_finish(model);
    ck_assert_str_eq(outline("outer", NULL), "b:2=5000 a:1=2001 hidden=0");
    ck_assert_str_eq(lines.lines.items[0].usual_zone, "inner");
    ck_assert(lines.counts.threads.count == 1 && lines.counts.threads.items[0].samples == 7001);
    ck_assert_str_eq(outline("inner", NULL), "b:2=5001 hidden=0");
}

START_TEST(a_fibers_zone_selects_the_samples_of_its_host)
{
    model = model_new();
    SAMPLE(100, AT(0x100, {"a", APP, 1}));
    model_thread(model, "fiber");
    model->builder->trace->threads.items[model->thread].is_fiber = true;
    model->now = 15;
    model_zone(model, model_site(model, "job", 1), 50);
    Table *runs = builder_thread_table(model->builder, model->thread, TABLE_SWITCHES);
    builder_add_row(model->builder, runs, 10, 10, 10);
    builder_add_row(model->builder, runs, 60, 60, 30);
    scope = model_finish(model);
    ck_assert_str_eq(outline("job", NULL), "a:1=10 hidden=0");
}

static const struct {
    CpuArchitecture architecture;
    uint8_t caller[8]; /* at 0x200; its call to 0x100 ends at `returns_to` */
    uint8_t callee[8];
    uint64_t returns_to, second;
    const char *call, *hot;
} programs[] = {
    {CPU_X64,
     {0xe8, 0xfb, 0xfe, 0xff, 0xff, 0xc3},
     {0x48, 0x83, 0xc0, 0x01, 0x48, 0x0f, 0xaf, 0xc3},
     0x205,
     0x104,
     "call 0x100",
     "imul rax, rbx"},
    {CPU_ARM64,
     {0xc0, 0xff, 0xff, 0x97, 0xc0, 0x03, 0x5f, 0xd6},
     {0x00, 0x04, 0x00, 0x91, 0x00, 0x7c, 0x01, 0x9b},
     0x204,
     0x104,
     "bl #0x100",
     "mul x0, x0, x1"},
};

static void add_code(int64_t address, const uint8_t code[8])
{
    Builder *builder = model->builder;
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SYMBOL_CODE), address,
                    builder_blob(builder, code, 8, INT64_MAX));
}

START_TEST(machine_code_gives_instructions_and_lost_callers)
{
    model = model_new();
    Builder *builder = model->builder;
    builder->trace->processes.items[0].cpu_architecture = programs[_i].architecture;
    add_code(0x200, programs[_i].caller);
    add_code(0x100, programs[_i].callee);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SYMBOLS),
                    [SYMBOL_ADDRESS] = 0x100, [SYMBOL_LINE] = 3);
    Table *counters = builder_process_table(builder, 0, TABLE_HARDWARE_SAMPLES);
    for (int64_t i = 0; i < 5; i++)
        builder_add_row(builder, counters, 1 + i, i ? 0x104 : 0x108, 3);
    model_begin(model, model_site(model, "all", 1));
    uint32_t main = AT(programs[_i].returns_to, {"main", APP, 20, 0x200});
    SAMPLE(9, AT(programs[_i].second, {"work", APP, 5, 0x100}), main);
    SAMPLE(2, AT(0x900, {"memcpy", "./sysdeps/memcpy.S", 9, 0x900}), main);
    scope = model_finish(model);
    ck_assert_str_eq(outline(NULL, NULL), "work:5=9 work:3=0+2(memcpy) hidden=0");
    ck_assert_str_eq(stack_of(1), "work:5 main:20");

    Disassembly code;
    assert_ok(disassembly_make(&lines, lines.lines.items, &code) &&
                  disassembly_choose(&scope, &code, 1),
              scope.error);
    ck_assert_uint_eq(code.instructions.count, 2);
    const SampledInstruction *hot = &code.instructions.items[1];
    ck_assert_str_eq(hot->text, programs[_i].hot);
    ck_assert(hot->samples.own == 9 && hot->counters[3] == 4 && hot->is_shown && !hot[-1].is_shown);
    ck_assert(code.has_counter[3] && !code.has_counter[0]);

    outline(NULL, "main");
    assert_ok(disassembly_make(&lines, lines.lines.items, &code), scope.error);
    ck_assert_str_eq(code.instructions.items[0].text, programs[_i].call);
    ck_assert_int_eq(code.instructions.items[0].samples.in_callees, 11);

    for (uint64_t failing = 1, left = 0; !left; failing++) {
        budget_fail_nth(failing);
        bool done = hot_lines_find(&scope, &(SampleQuestion){"all"}, "work", &lines) &&
                    hot_lines_add_zones(&lines, 0, 1) &&
                    disassembly_make(&lines, lines.lines.items, &code) &&
                    disassembly_choose(&scope, &code, 1);
        left = budget_fail_nth(0);
        ck_assert(done ? lines.total == 11 : scope.error->code == ERROR_OUT_OF_MEMORY);
    }
}

/* "work" calls a library at lines 4 and 6, and is missing from the stacks of both callees. */
START_TEST(a_lost_caller_is_shown_at_the_call_that_it_makes_often)
{
    static const uint8_t work[] = {0xe8, 0, 0x70, 0, 0, 0x90, 0xff, 0x15, 0, 0x70, 0, 0, 0xc3};
    model = model_new();
    Builder *builder = model->builder;
    builder->trace->processes.items[0].cpu_architecture = CPU_X64;
    add_code(0x200, programs[0].caller);
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SYMBOL_CODE), 0x100,
                    builder_blob(builder, work, sizeof work, INT64_MAX));
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SYMBOLS),
                    [SYMBOL_ADDRESS] = 0x100, [SYMBOL_LINE] = 3);
    uint32_t main = AT(0x205, {"main", APP, 20, 0x200});
    SAMPLE(_i ? 9 : 1, AT(0x100, {"work", APP, 4, 0x100}), main);
    SAMPLE(20, AT(0x106, {"std::copy<int>(int)", ALGORITHM, 99}, {"work", APP, 6, 0x100}), main);
    SAMPLE(500, AT(0x900, {"memmove", "./sysdeps/memmove.S", 9, 0x900}), main);
    SAMPLE(30, AT(0xa00, {"puts", "./sysdeps/puts.c", 9, 0xa00}), main);
    scope = model_finish(model);
    ck_assert_str_eq(outline(NULL, NULL),
                     _i ? "work:3=0+530(memmove) work:6=0+20(std::copy<>) work:4=9 hidden=0"
                        : "work:6=0+520(memmove) work:3=0+30(puts) work:4=1 hidden=0");
}

START_TEST(an_operator_loses_its_arguments)
{
    model = model_new();
    SAMPLE(3, AT(0x100, {"operator==<char>(A<char>)", APP, 1}));
    SAMPLE(2, AT(0x200, {"A::operator<<(int)", APP, 2}));
    SAMPLE(1, AT(0x300, {"operator>=(A, A)", APP, 3}));
    scope = model_finish(model);
    ck_assert_str_eq(outline(NULL, NULL),
                     "operator==<>:1=3 A::operator<<:2=2 operator>=:3=1 hidden=0");
}

START_TEST(calls_in_a_row_keep_their_own_samples)
{
    model = model_new();
    model->builder->trace->processes.items[0].cpu_architecture = CPU_X64;
    add_code(0x200, (const uint8_t[8]){0xff, 0xd0, 0xff, 0xd3, 0xc3}); /* call rax; call rbx; ret */
    uint32_t hot = AT(0x100, {"hot", APP, 5, 0x100});
    SAMPLE(3, hot, AT(0x202, {"main", APP, 21, 0x200}));
    SAMPLE(4, hot, AT(0x204, {"main", APP, 22, 0x200}));
    scope = model_finish(model);
    outline(NULL, "main");
    Disassembly code;
    assert_ok(disassembly_make(&lines, lines.lines.items, &code), scope.error);
    ck_assert_int_eq(code.instructions.items[0].samples.in_callees, 3);
    ck_assert_int_eq(code.instructions.items[1].samples.in_callees, 4);
}

static void write_text(const char *name, const char *text, time_t modified)
{
    FILE *file = fopen(scratch_path(name), "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    ck_assert_int_eq(utime(scratch_path(name), &(struct utimbuf){modified, modified}), 0);
}

static const char *line_of(SourceText *source, const char *file, uint32_t line)
{
    const char *text;
    ck_assert(
        source_text_line(source, &(CodeFrame){file, .line = line, .owner = OWNER_USER}, &text));
    return text ? text : "none";
}

START_TEST(source_comes_from_the_capture_or_from_under_the_root)
{
    model = model_new();
    Builder *builder = model->builder;
    builder->trace->processes.items[0].executable_time = 2000;
    AT(0x100, {"a", APP, 1});
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_SOURCE_FILES),
                    model_name(model, "/build/kept.c"),
                    builder_blob(builder, "one\n  two", 9, INT64_MAX));
    scope = model_finish(model);
    char root[PATH_MAX];
    ck_assert(!mkdir(scratch_path("root"), 0700) && !mkdir(scratch_path("root/src"), 0700) &&
              realpath(scratch_path("root"), root));
    write_text("root/src/app.cpp",
               "\xef\xbb\xbf"
               "first\r\n\tsecond \r\n",
               1000);
    write_text("root/app.cpp", "a namesake", 3000);
    write_text("root/kept.c", "edited", 3000);
    write_text("root/.env", "private", 1000);
    write_text("outside.c", "private", 1000);
    ck_assert_int_eq(symlink(scratch_path("outside.c"), scratch_path("root/link.c")), 0);

    SourceText source;
    ck_assert(source_text_open(&scope, NULL, &source));
    ck_assert_str_eq(line_of(&source, "/build/kept.c", 2), "two");
    ck_assert_str_eq(line_of(&source, scratch_path("root/app.cpp"), 1), "none");

    ck_assert(source_text_open(&scope, root, &source));
    ck_assert_str_eq(line_of(&source, APP, 1), "first");
    ck_assert_str_eq(line_of(&source, "C:\\app\\src\\gen\\..\\app.cpp", 2), "second");
    ck_assert_str_eq(line_of(&source, APP, 3), "none");
    ck_assert(!vec_last(&source.files)->is_newer);
    ck_assert_str_eq(line_of(&source, "app.cpp", 1), "a namesake");
    ck_assert(vec_last(&source.files)->is_newer);
    ck_assert_str_eq(line_of(&source, "/build/kept.c", 1), "one");
    const char *const refused[] = {"../outside.c", scratch_path("outside.c"), "link.c", ".env",
                                   "src"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_str_eq(line_of(&source, refused[i], 1), "none");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_time_that_tracy_spent_is_hidden);
    tcase_add_test(tests, a_caller_is_shown_at_its_call);
    tcase_add_test(tests, library_and_kernel_time_counts_for_the_users_line);
    tcase_add_test(tests, a_library_whose_caller_is_lost_counts_as_one_function);
    tcase_add_test(tests, a_variable_is_not_taken_for_a_caller);
    tcase_add_test(tests, a_zone_selects_the_samples_inside_it);
    tcase_add_test(tests, a_fibers_zone_selects_the_samples_of_its_host);
    tcase_add_loop_test(tests, machine_code_gives_instructions_and_lost_callers, 0,
                        COUNT_OF(programs));
    tcase_add_loop_test(tests, a_lost_caller_is_shown_at_the_call_that_it_makes_often, 0, 2);
    tcase_add_test(tests, an_operator_loses_its_arguments);
    tcase_add_test(tests, calls_in_a_row_keep_their_own_samples);
    tcase_add_test(tests, source_comes_from_the_capture_or_from_under_the_root);
}
