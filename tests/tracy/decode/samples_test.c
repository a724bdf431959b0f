/* Wait stacks are kept apart from samples taken on a CPU: live, in files, and after a save. */
#include "store/stack_writer.h"
#include "support/capture_files.h"
#include "support/sql_support.h"
#include "support/stream.h"

#define assert_answer(trace, sql, wanted) ck_assert_str_eq(answer(trace, sql), wanted)

enum { PROTOCOL = 76, TID = 1 };

static int64_t system_clock;

static int64_t advance_to(int64_t ts)
{
    int64_t delta = ts - system_clock;
    system_clock = ts;
    return delta;
}

static void sample(EventType type, int64_t ts, uint64_t address)
{
    stream_stack(&address, 1);
    STREAM(type, advance_to(ts), TID);
}

static void context_switch(int64_t ts, bool is_in)
{
    STREAM(EVENT_CONTEXT_SWITCH, advance_to(ts), is_in ? (int64_t)TID << 32 : TID);
}

/* As in "10:1 20:2,3": each sample's time and addresses. */
static const char *listed(const Trace *trace, TableKind kind)
{
    Buffer text = {.budget = test_budget};
    const Table *table = trace_thread_table(trace, 0, kind);
    for (uint64_t row = table->first; row < table->end; row++) {
        buffer_printf(&text, "%s%d", text.size ? " " : "", (int)table_get(table, row, SAMPLE_TS));
        Callstack stack = trace->callstacks.items[table_get(table, row, SAMPLE_CALLSTACK)];
        for (uint32_t i = 0; i < stack.count; i++)
            buffer_printf(
                &text, "%c%d", i ? ',' : ':',
                (int)trace->locations.items[trace->callstack_entries.items[stack.first + i]]
                    .address);
    }
    return buffer_text(&text);
}

static void assert_samples(Trace *trace, const char *on_cpu, const char *waits)
{
    Trace *both[] = {trace, save_and_load(trace, SAVE_DEFAULTS, NULL)};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        ck_assert_str_eq(listed(both[i], TABLE_SAMPLES), on_cpu);
        ck_assert_str_eq(listed(both[i], TABLE_SWITCH_SAMPLES), waits);
        trace_release(both[i]);
    }
}

START_TEST(linux_marks_its_wait_stacks)
{
    stream_open(PROTOCOL, 0);
    sample(EVENT_SAMPLE, 10, 1);
    sample(EVENT_SWITCH_SAMPLE, 20, 2);
    sample(EVENT_SAMPLE, 30, 1);
    sample(EVENT_SWITCH_SAMPLE, 30, 3);
    assert_samples(stream_finish(ALL_TIME), "10:1 30:1", "20:2 30:3");
}
END_TEST

START_TEST(samples_without_times_are_told_by_their_stacks)
{
    stream_open(PROTOCOL, 0);
    sample(EVENT_SAMPLE, 0, 1);
    sample(EVENT_SWITCH_SAMPLE, 0, 2);
    sample(EVENT_SAMPLE, 0, 2);
    sample(EVENT_SWITCH_SAMPLE, 0, 2);
    assert_samples(stream_finish(ALL_TIME), "0:1 0:2", "0:2 0:2");
}
END_TEST

/* A sample comes in two parts, and a wait stack may come before or after its switch. */
static Trace *windows_stream(uint8_t flags)
{
    stream_open_with(PROTOCOL, 0, flags);
    context_switch(10, true);
    sample(EVENT_SAMPLE, 10, 1);
    sample(EVENT_SAMPLE, 15, 2);
    sample(EVENT_SAMPLE, 10, 3);
    sample(EVENT_SAMPLE, 15, 4);
    context_switch(20, false);
    sample(EVENT_SAMPLE, 30, 5);
    sample(EVENT_SAMPLE, 35, 6);
    context_switch(30, true);
    sample(EVENT_SAMPLE, 30, 7);
    return stream_finish(ALL_TIME);
}

START_TEST(windows_times_a_wait_stack_at_the_start_of_a_slice)
{
    assert_samples(windows_stream(WELCOME_MIXES_WAIT_STACKS), "15:2,4 35:6", "10:1,3 30:5,7");
}
END_TEST

START_TEST(a_windows_file_whose_wait_stacks_are_not_marked_gives_the_same)
{
    Builder *builder = builder_new(test_budget);
    const char *host = _i ? "OS: Windows 10.0.19045\n" : "OS: Linux 6.1\n";
    builder_add_process(builder, (Process){.timer_mul = 1,
                                           .last_time = 40,
                                           .host_info = builder_name(builder, host, strlen(host))});
    builder_thread(builder, 0, TID);
    StackWriter stacks = {builder, test_budget};
    for (int64_t ts = 10; ts < 40; ts += 5) {
        stack_writer_push(&stacks, stack_writer_address(&stacks, (uint64_t)ts % 10));
        builder_add_row(builder, builder_thread_table(builder, 0, TABLE_SAMPLES), ts,
                        stack_writer_finish(&stacks));
        if (ts % 20 == 10)
            builder_add_row(builder, builder_thread_table(builder, 0, TABLE_SWITCHES), ts, ts,
                            10, [SWITCH_FIBER_HOST] = ABSENT);
    }
    Trace *mixed = builder_finish(builder);
    ck_assert_uint_eq(mixed->callstacks.count, 3);
    assert_samples(save_and_load(mixed, SAVE_DEFAULTS, NULL),
                   _i ? "15:5 20:0 25:5 35:5" : "10:0 15:5 20:0 25:5 30:0 35:5",
                   _i ? "10:0 30:0" : "");
    trace_release(mixed);
    builder_free(builder);
}
END_TEST

START_TEST(a_stack_with_no_frames_is_none_before_and_after_a_save)
{
    stream_open(PROTOCOL, 0);
    stream_stack(&(uint64_t){0}, 0);
    STREAM(EVENT_STACK, 0);
    STREAM(EVENT_ZONE_BEGIN_STACK, 10, 1);
    Trace *trace = stream_finish(ALL_TIME), *saved = save_and_load(trace, SAVE_DEFAULTS, NULL);
    assert_answer(trace, "SELECT callstack_id FROM zones", "[null]");
    assert_answer(saved, "SELECT callstack_id FROM zones", "[null]");
    trace_release(trace);
    trace_release(saved);
}
END_TEST

START_TEST(an_empty_stack_from_a_file_is_reported_when_saved)
{
    Builder *builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.timer_mul = 1, .last_time = 40});
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES),
                    [MESSAGE_THREAD] = builder_thread(builder, 0, TID),
                    [MESSAGE_CALLSTACK] = builder_add_callstack(builder, 0, NULL, 0));
    Trace *trace = builder_finish(builder);
    SaveReport report;
    trace_release(save_and_load(trace, SAVE_DEFAULTS, &report));
    ck_assert_uint_eq(report.changes[CHANGE_EMPTY_CALLSTACKS], 1);
    trace_release(trace);
    builder_free(builder);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, linux_marks_its_wait_stacks);
    tcase_add_test(tests, samples_without_times_are_told_by_their_stacks);
    tcase_add_test(tests, windows_times_a_wait_stack_at_the_start_of_a_slice);
    tcase_add_loop_test(tests, a_windows_file_whose_wait_stacks_are_not_marked_gives_the_same, 0,
                        2);
    tcase_add_test(tests, a_stack_with_no_frames_is_none_before_and_after_a_save);
    tcase_add_test(tests, an_empty_stack_from_a_file_is_reported_when_saved);
}
