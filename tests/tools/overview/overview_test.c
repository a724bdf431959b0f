/* The overview's judgement on situations that no sample capture has, and the analysis tools when
 * memory runs out. */
#include "base/clock.h"
#include "import/import.h"
#include "service/instance.h"
#include "store/view.h"
#include "store/zone_writer.h"
#include "support/zone_model.h"
#include "tools/args.h"
#include "tools/call.h"
#include "tracy/file/reader.h"

#include <fcntl.h>
#include <unistd.h>

#define MS NS_PER_MS

static InstanceState state = STATE_LOADED;
static Error error;

static void report_state(void *source, SourceStatus *status)
{
    (void)source;
    status->state = state;
}

/* The reply, or NULL. */
static const char *run(const Tool *tool, const Trace *trace)
{
    static const SourceKind kind = {.status = report_state};
    Instance instance = {.id = "test", .kind = &kind};
    cJSON *given = cJSON_Parse("{\"instance_id\":\"test\"}");
    Json reply = {.out.budget = test_budget};
    Progress progress = {0};
    Call call = {NULL,        tool,      args_check(tool, given, &error),
                 test_budget, &progress, &reply,
                 &error,      &instance, trace};
    bool done = tool->run(&call) && (!reply.out.failed || call_out_of_memory(&call));
    cJSON_Delete(given);
    cJSON_Delete(call.args);
    return done ? reply.out.data : NULL;
}

static const char *overview_of(const Trace *trace)
{
    const char *reply = run(&overview_tool, trace);
    assert_ok(reply, &error);
    return reply;
}

#define assert_says(reply, part) ck_assert_msg(strstr(reply, part), "no %s in %s", part, reply)
#define assert_calm(reply) ck_assert_msg(!strstr(reply, "\"problem\":true"), "%s", reply)

/* 100 frames of 10 ms, but for one. */
static Model *program(int64_t odd_frame_ns)
{
    Model *model = model_new();
    uint32_t work = model_site(model, "work", 1);
    model_frame(model);
    for (int i = 0; i < 100; i++) {
        model_zone(model, work, i == 60 ? odd_frame_ns : 10 * MS);
        model_frame(model);
    }
    model->builder->trace->processes.items[0].last_time = model->now;
    return model;
}

static void allocate(Model *model, int64_t from, int64_t step, int64_t lifetime)
{
    Builder *builder = model->builder;
    if (builder->trace->pools.count == 0)
        builder_add_pool(builder, (Pool){.is_default = true});
    for (int64_t i = 0; i < 20; i++)
        builder_add_row(builder, builder_table(builder, builder->trace->pools.items[0].allocations),
                        from + i * step, lifetime, i, 100, 0, 0, ABSENT);
}

/* Thread "other" takes the lock at time 0, and "main" waits for it from `from` to `to`. */
static void contend(Model *model, int64_t from, int64_t to)
{
    Builder *builder = model->builder;
    model_thread(model, "other");
    builder_add_lock(builder, (Lock){.name = model_name(model, "db"), .site = ABSENT});
    Table *events = builder_table(builder, builder->trace->locks.items[0].events);
    builder_add_row(builder, events, 0, 1, LOCK_OBTAIN, ABSENT);
    builder_add_row(builder, events, from, 0, LOCK_WAIT, ABSENT);
    if (to == ABSENT)
        return;
    builder_add_row(builder, events, to, 1, LOCK_RELEASE, ABSENT);
    builder_add_row(builder, events, to, 0, LOCK_OBTAIN, ABSENT);
}

START_TEST(a_steady_program_raises_no_alarm)
{
    Model *model = program(12 * MS);
    allocate(model, 1, MS, ABSENT);
    allocate(model, 50 * MS, 40 * MS, MS);
    contend(model, 100 * MS, 102 * MS);
    const char *reply = overview_of(model_finish(model).trace);
    assert_calm(reply);
    assert_says(reply, "100 frames, with no hitch");
    assert_says(reply, "2000 bytes never freed, with no sign of steady growth");
    assert_says(reply, "Locks matter little");
}

START_TEST(troubles_come_in_order_of_importance)
{
    Model *model = program(50 * MS);
    allocate(model, 1, 40 * MS, ABSENT);
    contend(model, 340 * MS, ABSENT);
    Builder *builder = model->builder;
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_MESSAGES), 5, 0,
                    model_name(model, "disk full"), [MESSAGE_SEVERITY] = SEVERITY_FATAL);
    builder_count_oddity(builder, 0, ODDITY_FREE_WITHOUT_ALLOCATION);
    state = STATE_RECORDING;
    const char *reply = overview_of(model_finish(model).trace);
    static const char *const parts[] = {
        "'main' had waited 700 ms for lock 'db', held by 'other'",
        "frame 60 took 50.0 ms against a median of 10.0 ms. The cause is 'work'",
        "'disk full'",
        "2000 bytes in 20 allocations with no call stack (the largest in zone 'work')",
        "not freed yet",
        "lock_contention",
        "self_time",
        "\"free_without_allocation\":1"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_says(reply, parts[i]);
        reply = strstr(reply, parts[i]);
    }
}

START_TEST(a_group_names_the_member_at_fault)
{
    Model *calm = program(10 * MS), *slow = program(50 * MS);
    slow->builder->trace->processes.items[0].end_reason = END_MEMORY_LIMIT;
    model_finish(calm);
    model_finish(slow);
    const ViewMember members[] = {{calm->trace}, {slow->trace, -5000 * MS}};
    const char *reply = overview_of(release_with_test(view_join(test_budget, members, 2)));
    assert_says(reply, "ended early in process 1 ('app'): it reached its memory limit");
    assert_says(reply, "1 of 100 frames in process 1 ('app') hitched");
    assert_says(reply, "\"process_id\":1,\"frame\":60");
}

static const Tool *const tools[] = {&overview_tool,     &frame_stats_tool, &memory_report_tool,
                                    &lock_report_tool,  &messages_tool,    &plots_tool,
                                    &explain_frame_tool};

START_TEST(a_crash_names_its_zone_even_if_its_time_is_too_early)
{
    Model *model = program(10 * MS);
    model_begin(model, model_site(model, "doomed", 2));
    model->builder->trace->processes.items[0].crash = (Crash){true, 0, -MS};
    assert_says(overview_of(model_finish(model).trace), "inside zone 'doomed'");
}
END_TEST

START_TEST(a_trace_with_no_process_has_answers)
{
    const Trace *empty = release_with_test(trace_new(test_budget));
    assert_calm(overview_of(empty));
    for (size_t i = 1; i < COUNT_OF(tools); i++) {
        const char *reply = run(tools[i], empty);
        assert_says(reply ? reply : error.message, "they come from");
    }
}

START_TEST(a_text_that_rules_the_second_zone_is_named)
{
    Model *model = program(10 * MS);
    uint32_t script = model_site(model, "script", 2);
    for (int i = 0; i < 4; i++) {
        const char *text = i == 2 ? "weather" : "door";
        model_begin(model, script);
        ck_assert(zone_writer_add_text(builder_zone_writer(model->builder, model->thread), text,
                                       strlen(text)));
        model->now += i == 2 ? 70 * MS : 10 * MS;
        model_end(model);
    }
    model->builder->trace->processes.items[0].last_time = model->now;
    assert_says(overview_of(model_finish(model).trace),
                "Within 'script', by its text: 'weather' (70%)");
}

START_TEST(an_imports_async_time_is_told_apart_and_its_arguments_read_as_text)
{
    static const char args[] = "{\"detail\":\"a.cpp\"}";
    Model *model = model_new();
    model_begin(model, model_site(model, "Parse", 1));
    ck_assert(zone_writer_add_text(builder_zone_writer(model->builder, model->thread), args,
                                   strlen(args)));
    model->now += 50 * MS;
    model_end(model);
    model_thread(model, "clang (async 1)");
    model->builder->trace->threads.items[model->thread].tid = FIRST_MADE_UP_ID;
    model_zone(model, model_site(model, "Source", 2), 30 * MS);
    assert_says(overview_of(model_finish(model).trace),
                "Zones took 50.0 ms over all threads, waiting included; most self time: 'Parse' "
                "50.0 ms (100%). Within 'Parse', by its text: 'a.cpp' (100%). Async operations, "
                "which overlap that, took 30.0 ms: 'Source' 30.0 ms (100%).");
}

/* Ten frames a second, so neither rate is high. */
START_TEST(churn_in_a_slow_program_is_judged_by_its_frames)
{
    int64_t in_a_frame = _i ? 60 : 30;
    Model *model = model_new();
    Builder *builder = model->builder;
    builder_add_pool(builder, (Pool){.is_default = true});
    Table *allocations = builder_table(builder, builder->trace->pools.items[0].allocations);
    uint32_t work = model_site(model, "work", 1);
    model_frame(model);
    for (int frame = 0; frame < 100; frame++) {
        for (int64_t i = 0; i < in_a_frame; i++)
            builder_add_row(builder, allocations, model->now + i * MS, 100, 8, 100, 0, 0, 0);
        model_zone(model, work, 100 * MS);
        model_frame(model);
    }
    builder->trace->processes.items[0].last_time = model->now;
    ck_assert_int_eq(strstr(overview_of(model_finish(model).trace), "Churn") != NULL, _i);
}

START_TEST(a_failed_allocation_is_an_error_or_harmless)
{
    int fd = open(data_path("game-0.11.1.tracy"), O_RDONLY);
    const Trace *trace = release_with_test(tracyfile_load(fd, test_budget, NULL, &error));
    close(fd);
    const char *whole = run(tools[_i], trace);
    assert_ok(whole, &error);
    for (uint64_t nth = 1, unused = 0; unused == 0; nth++) {
        budget_fail_nth(nth);
        const char *reply = run(tools[_i], trace);
        unused = budget_fail_nth(0);
        ck_assert(reply ? strcmp(reply, whole) == 0 : error.code == ERROR_OUT_OF_MEMORY);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_steady_program_raises_no_alarm);
    tcase_add_test(tests, troubles_come_in_order_of_importance);
    tcase_add_test(tests, a_group_names_the_member_at_fault);
    tcase_add_test(tests, a_crash_names_its_zone_even_if_its_time_is_too_early);
    tcase_add_test(tests, a_trace_with_no_process_has_answers);
    tcase_add_test(tests, a_text_that_rules_the_second_zone_is_named);
    tcase_add_test(tests, an_imports_async_time_is_told_apart_and_its_arguments_read_as_text);
    tcase_add_loop_test(tests, churn_in_a_slow_program_is_judged_by_its_frames, 0, 2);
    tcase_add_loop_test(tests, a_failed_allocation_is_an_error_or_harmless, 0, COUNT_OF(tools));
}
