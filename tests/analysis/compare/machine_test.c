/* Verdicts on a simulated machine, whose scheduler takes the CPU away at random. */
#include "analysis/compare/compare.h"
#include "analysis/compare/summarise.h"
#include "analysis/waits/reasons.h"
#include "support/zone_model.h"

#define US INT64_C(1000)
#define MS (1000 * US)

enum { FRAMES = 80, SAMPLE_NS = 100 * US };

/* A frame runs "short" four times and "middle", then "long" with "child" in it, then "sleep". */
typedef struct {
    int64_t short_ns, long_ns, sleep_ns;
    int64_t stall_ns; /* added to every tenth call of "short" */
    int64_t slice_ns; /* the mean time between preemptions; 0 on a quiet machine */
    bool has_switches;
    bool overruns;                    /* two frames in three leave no time to sleep */
    int64_t buffer_bytes, leak_bytes; /* allocated in each frame */
    int small_allocations;
    int shared_frames;  /* in the first so many, a shared core slows "short" by 60% */
    int jitter_percent; /* by how much the calls of "short" differ */
    int64_t middle_ns;  /* added to "middle" and "child" */
} Program;

static const Program quiet = {200 * US, 8 * MS, MS, .buffer_bytes = 1 << 20,
                              .small_allocations = 10};

typedef struct {
    Model *model;
    Program program;
    int64_t started, until_preempted;
    uint32_t stack; /* of what runs */
} Machine;

static uint32_t stack_of(Model *model, const char *function)
{
    Builder *builder = model->builder;
    uint32_t location =
        (uint32_t)builder_add_location(builder, 0, 1 + builder->trace->locations.count);
    builder_resolve_location(builder, location, 0, &(StackFrame){model_name(model, function)}, 1);
    return (uint32_t)builder_add_callstack(builder, 0, &location, 1);
}

static void leave_cpu(Machine *machine, int state, int64_t ns)
{
    Model *model = machine->model;
    if (machine->program.has_switches)
        builder_add_row(model->builder, builder_thread_table(model->builder, 0, TABLE_SWITCHES),
                        machine->started, machine->started, model->now - machine->started, 0, 0,
                        100, state, ABSENT);
    machine->started = model->now += ns;
}

static void work(Machine *machine, int64_t ns)
{
    Model *model = machine->model;
    for (ns += ns * (int64_t)random_below(20) / 1000; ns > 0; ns -= 10 * US) {
        model->now += ns < 10 * US ? ns : 10 * US;
        if (random_below(SAMPLE_NS / (10 * US)) == 0)
            builder_add_row(model->builder, builder_thread_table(model->builder, 0, TABLE_SAMPLES),
                            model->now, machine->stack);
        if (machine->program.slice_ns && (machine->until_preempted -= 10 * US) <= 0) {
            leave_cpu(machine, LINUX_RUNNABLE, 2 * MS + (int64_t)random_below(4 * MS));
            machine->until_preempted = machine->program.slice_ns / 2 +
                                       (int64_t)random_below((uint64_t)machine->program.slice_ns);
        }
    }
}

static void zone(Machine *machine, uint32_t site, uint32_t stack, int64_t ns)
{
    machine->stack = stack;
    model_begin(machine->model, site);
    work(machine, ns);
    model_end(machine->model);
}

static void allocate(Model *model, int64_t bytes, int64_t lifetime)
{
    Table *table = builder_table(model->builder, model->builder->trace->pools.items[0].allocations);
    builder_add_row(model->builder, table, model->now, lifetime, (int64_t)table->end + 1, bytes, 0,
                    0, lifetime == ABSENT ? ABSENT : 0);
}

static void add_run(Program program, RunSummaries *runs)
{
    Model *model = model_new();
    Machine machine = {model, program};
    model->builder->trace->processes.items[0].sampling_period = SAMPLE_NS;
    builder_add_pool(model->builder, (Pool){.is_default = true});
    uint32_t brief = model_site(model, "short", 1), middle = model_site(model, "middle", 2);
    uint32_t lengthy = model_site(model, "long", 3), child = model_site(model, "child", 4);
    uint32_t sleep = model_site(model, "sleep", 5);
    uint32_t parse = stack_of(model, "parse"), solve = stack_of(model, "solve");
    for (int frame = 0, call = 0; frame < FRAMES; frame++) {
        model_frame(model);
        allocate(model, program.buffer_bytes, US);
        for (int i = 0; i < program.small_allocations; i++)
            allocate(model, 16, US);
        if (program.leak_bytes)
            allocate(model, program.leak_bytes, ABSENT);
        for (int i = 0; i < 4; i++) {
            int percent = (frame < program.shared_frames ? 160 : 100) +
                          program.jitter_percent * (call % 7) / 6;
            zone(&machine, brief, parse,
                 program.short_ns * percent / 100 + (++call % 10 ? 0 : program.stall_ns));
        }
        zone(&machine, middle, parse, 700 * US + program.middle_ns);
        model_begin(model, lengthy);
        zone(&machine, child, solve, 500 * US + program.middle_ns);
        work(&machine, program.long_ns);
        model_end(model);
        model_begin(model, sleep);
        leave_cpu(&machine, LINUX_SLEEPING, program.overruns && frame % 3 ? US : program.sleep_ns);
        model_end(model);
    }
    work(&machine, 10 * US);
    leave_cpu(&machine, LINUX_SLEEPING, 0);
    Scope scope = model_finish(model);
    assert_ok(runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, runs), scope.error);
}

static Comparison judge(CompareQuestion question)
{
    Comparison result;
    question.threshold = 0.1;
    question.clock = runs_all_have_switches(&question.base) ? CPU_CLOCK : WALL_CLOCK;
    ck_assert(compare_runs(test_budget, &question, &result));
    return result;
}

static Comparison compare(Program before, Program after)
{
    CompareQuestion question = {0};
    add_run(before, &question.base);
    add_run(after, &question.later);
    return judge(question);
}

/* For a pool, the row with the strongest verdict. */
static const ItemChange *row_of(const Comparison *result, const char *name)
{
    size_t i = 0;
    while (strcmp(result->changes.items[i].item->name, name) != 0)
        ck_assert_uint_lt(++i, result->changes.count);
    return &result->changes.items[i];
}

static size_t slower(const Comparison *result, Subject subject)
{
    return result->subjects[subject].verdicts[VERDICT_SLOWER];
}

static Program busy(Program program, bool has_switches)
{
    program.slice_ns = 2 * MS + (int64_t)random_below(8 * MS);
    program.has_switches = has_switches;
    return program;
}

START_TEST(load_is_no_regression)
{
    random_seed(100 + (uint64_t)_i);
    Program calm = quiet;
    calm.has_switches = _i % 2;
    Comparison result = compare(_i % 4 < 2 ? calm : busy(quiet, _i % 2), busy(quiet, _i % 2));
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
        ck_assert_uint_eq(slower(&result, subject), 0);
    const Change *change = &row_of(&result, "long")->change;
    ck_assert_int_eq(change->verdict, _i % 2 ? VERDICT_UNCHANGED : VERDICT_UNCERTAIN);
    ck_assert_int_eq(change->why, _i % 2 ? WHY_UNTOLD : WHY_MACHINE);
}

START_TEST(switches_tell_work_from_waiting)
{
    Program works = quiet, sleeps = quiet;
    works.long_ns = quiet.long_ns * 115 / 100;
    sleeps.sleep_ns = 2 * MS;
    Comparison result = compare(busy(quiet, true), busy(works, true));
    const ItemChange *row = row_of(&result, "long");
    ck_assert(slower(&result, SUBJECT_ZONES) == 1 && row->change.why == WHY_CPU);
    ck_assert_double_eq_tol(difference_change(&row->change.difference), 0.15, 0.01);
    /* 1.2 ms more in a frame of 12.2 ms. */
    ck_assert_double_eq_tol(row->impact_share, 0.1, 0.005);
    result = compare(busy(quiet, true), busy(sleeps, true));
    ck_assert(slower(&result, SUBJECT_ZONES) == 1 &&
              row_of(&result, "sleep")->change.why == WHY_BLOCKED);
}

START_TEST(a_wait_that_fills_saved_time_is_no_regression)
{
    Program before = quiet, after = quiet;
    before.has_switches = after.has_switches = true;
    after.long_ns -= 3 * MS;
    after.sleep_ns += 3 * MS;
    Comparison result = compare(before, after);
    ck_assert_int_eq(row_of(&result, "long")->change.verdict, VERDICT_FASTER);
    ck_assert_int_eq(row_of(&result, "sleep")->change.why, WHY_MOVED);
}

START_TEST(the_rest_of_a_disturbed_frame_proves_nothing)
{
    Program before = quiet;
    before.overruns = before.has_switches = true;
    Program after = before;
    after.sleep_ns = 8 * MS;
    Comparison result = compare(before, after);
    ck_assert_int_eq(row_of(&result, "sleep")->change.verdict, VERDICT_SLOWER);
    before.slice_ns = after.slice_ns = 4 * MS;
    result = compare(before, after);
    ck_assert_int_eq(row_of(&result, "sleep")->change.why, WHY_MACHINE);
}

START_TEST(a_small_function_on_a_busy_machine_proves_nothing_in_any_number_of_runs)
{
    Program slow = quiet;
    slow.short_ns = 320 * US;
    CompareQuestion question = {0};
    for (int i = 0; i < 5; i++) {
        add_run(busy(quiet, true), &question.base);
        add_run(busy(slow, true), &question.later);
    }
    Comparison result = judge(question);
    ck_assert_int_eq(row_of(&result, "short")->change.verdict, VERDICT_SLOWER);
    ck_assert_int_eq(row_of(&result, "parse")->change.why, WHY_CORE_SPEED);
}

START_TEST(a_quiet_machine_may_have_two_speeds)
{
    Program seldom = quiet, often = quiet, slow = quiet;
    seldom.shared_frames = slow.shared_frames = FRAMES / 5;
    often.shared_frames = FRAMES * 4 / 5;
    slow.short_ns = quiet.short_ns * 3 / 2;
    Comparison result = compare(seldom, often);
    ck_assert_int_eq(row_of(&result, "short")->change.why, WHY_CORE_SPEED);
    result = compare(quiet, often);
    ck_assert_int_eq(row_of(&result, "short")->change.verdict, VERDICT_SLOWER);
    result = compare(seldom, slow);
    ck_assert_int_eq(row_of(&result, "short")->change.verdict, VERDICT_SLOWER);
}

START_TEST(without_switches_short_and_gross_changes_show)
{
    Program brief = quiet, gross = quiet;
    brief.short_ns = 300 * US;
    gross.long_ns = 10 * quiet.long_ns;
    Comparison result = compare(busy(quiet, false), busy(brief, false));
    ck_assert(slower(&result, SUBJECT_ZONES) == 1 &&
              row_of(&result, "short")->change.measure == MEASURE_P10);
    ck_assert_int_eq(row_of(&result, "short")->change.verdict, VERDICT_SLOWER);
    result = compare(busy(quiet, false), busy(gross, false));
    ck_assert_int_eq(row_of(&result, "long")->change.verdict, VERDICT_SLOWER);
}

START_TEST(a_recurring_stall_in_a_quiet_run_is_the_programs)
{
    Program stalls = quiet;
    stalls.stall_ns = 4 * MS;
    Comparison result = compare(quiet, stalls);
    const Change *change = &row_of(&result, "short")->change;
    ck_assert(change->verdict == VERDICT_SLOWER && change->measure == MEASURE_MEAN);
    ck_assert_uint_eq(runs_count_disturbed(&result.matching.sides[NEW_SIDE]), 0);
}

START_TEST(a_shared_core_is_no_regression)
{
    Program shared = quiet;
    shared.shared_frames = FRAMES - 4;
    Comparison result = compare(busy(quiet, _i), busy(shared, _i));
    ck_assert_int_eq(row_of(&result, "short")->change.why, WHY_CORE_SPEED);
    ck_assert_uint_eq(slower(&result, SUBJECT_ZONES) + slower(&result, SUBJECT_FUNCTIONS), 0);
}

START_TEST(varied_calls_are_slower_unless_other_zones_are_too)
{
    Program before = quiet;
    before.jitter_percent = 60;
    Program after = before;
    after.short_ns = 260 * US;
    after.middle_ns = _i ? 50 * US : 0;
    Comparison result = compare(busy(before, true), busy(after, true));
    ck_assert_int_eq(row_of(&result, "short")->change.why, _i ? WHY_CORE_SPEED : WHY_CPU);
}

START_TEST(on_a_busy_machine_stalls_and_a_steady_slowing_of_all_are_caught)
{
    Program stalls = quiet, all = quiet;
    stalls.stall_ns = MS;
    Comparison result = compare(busy(quiet, true), busy(stalls, true));
    ck_assert_int_eq(row_of(&result, "short")->change.verdict, VERDICT_SLOWER);
    all.short_ns = 260 * US;
    all.middle_ns = 200 * US;
    all.long_ns = 10 * MS;
    result = compare(busy(quiet, true), busy(all, true));
    ck_assert_uint_eq(slower(&result, SUBJECT_ZONES), 4);
}

START_TEST(a_saving_is_a_share_of_the_base)
{
    Program fast = quiet;
    fast.long_ns = MS / 2;
    fast.small_allocations = 0;
    Comparison result = compare(quiet, fast);
    const ItemChange *row = row_of(&result, "long");
    /* 7.5 ms less in a frame of 11 ms. */
    ck_assert_double_eq_tol(row->impact_share, -0.68, 0.01);
    ck_assert_double_eq_tol(difference_high(&row->change.difference), -7.5 / 8, 0.001);
    ck_assert_double_eq_tol(row_of(&result, "default")->impact_share, -10.0 / 11, 0.01);
}

/* A server that idles until each request, which then sleeps. */
static void add_run_of_server(int64_t sleep_ns, RunSummaries *runs)
{
    Model *model = model_new();
    Machine machine = {model, {.has_switches = true}};
    uint32_t next = model_site(model, "next", 1), request = model_site(model, "request", 2);
    uint32_t query = model_site(model, "query", 3), asleep = stack_of(model, "nanosleep");
    for (int i = 0; i < FRAMES; i++) {
        model_begin(model, next);
        leave_cpu(&machine, LINUX_SLEEPING, 10 * MS - sleep_ns);
        model_end(model);
        model_begin(model, request);
        model->now += MS;
        model_begin(model, query);
        builder_add_row(model->builder,
                        builder_thread_table(model->builder, 0, TABLE_SWITCH_SAMPLES), model->now,
                        asleep);
        leave_cpu(&machine, LINUX_SLEEPING, sleep_ns);
        model_end(model);
        model_end(model);
    }
    leave_cpu(&machine, LINUX_SLEEPING, 0);
    model->builder->trace->processes.items[0].last_time = model->now;
    Scope scope = model_finish(model);
    assert_ok(runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, runs), scope.error);
}

START_TEST(a_servers_idling_hides_no_wait_in_its_requests)
{
    CompareQuestion question = {0};
    add_run_of_server(MS, &question.base);
    add_run_of_server(4 * MS, &question.later);
    Comparison result = judge(question);
    ck_assert_int_eq(row_of(&result, "query")->change.verdict, VERDICT_SLOWER);
    ck_assert_int_eq(row_of(&result, "next")->change.why, WHY_MOVED);
}

/* The main thread waits for a worker's 2 ms, during which that loses `lost_ns` to preemption. */
static void add_run_with_worker(int64_t lost_ns, int64_t delay_ns, RunSummaries *runs)
{
    Model *model = model_new();
    uint32_t join = model_site(model, "join", 1), job = model_site(model, "job", 2);
    for (size_t thread = 0; thread < 2; thread++) {
        Table *switches = builder_thread_table(model->builder, thread, TABLE_SWITCHES);
        for (int i = 0; i < FRAMES; i++) {
            int64_t start = model->now = 20 * MS * i, end = start + 2 * MS + lost_ns;
            int64_t resumed = thread ? end - MS : end + delay_ns;
            builder_add_row(model->builder, switches, start, start, thread ? MS : US, 0, 0, 100,
                            thread ? LINUX_RUNNABLE : LINUX_SLEEPING, ABSENT);
            builder_add_row(model->builder, switches, resumed, resumed, MS, 0, 0, 100,
                            LINUX_SLEEPING, ABSENT);
            model_zone(model, thread ? job : join, (thread ? end : resumed) - start);
        }
        if (thread == 0)
            model_thread(model, "worker");
    }
    model->builder->trace->processes.items[0].last_time = 20 * MS * FRAMES;
    Scope scope = model_finish(model);
    assert_ok(runs_summarise(&scope, &(SummaryOptions){ALL_SUBJECTS}, runs), scope.error);
}

START_TEST(a_wait_for_a_preempted_thread_is_the_machines)
{
    CompareQuestion question = {0};
    add_run_with_worker(US, 0, &question.base);
    add_run_with_worker(4 * MS, 4 * MS * _i, &question.later);
    Comparison result = judge(question);
    ck_assert_int_eq(row_of(&result, "job")->change.verdict, VERDICT_UNCHANGED);
    ck_assert_int_eq(row_of(&result, "join")->change.why, _i ? WHY_BLOCKED : WHY_MACHINE);
}

static Verdict verdict_over_runs(const int base_percents[5], const int new_percents[5])
{
    CompareQuestion question = {0};
    for (size_t i = 0; i < 10; i++) {
        Program program = quiet;
        program.long_ns = quiet.long_ns * (i < 5 ? base_percents[i] : new_percents[i - 5]) / 100;
        add_run(program, i < 5 ? &question.base : &question.later);
    }
    Comparison result = judge(question);
    return row_of(&result, "long")->change.verdict;
}

START_TEST(the_noise_between_runs_decides)
{
    const int steady[] = {99, 100, 100, 101, 102}, unsteady[] = {70, 85, 100, 115, 130};
    ck_assert_int_eq(verdict_over_runs(steady, (const int[]){118, 119, 120, 121, 122}),
                     VERDICT_SLOWER);
    ck_assert_int_eq(verdict_over_runs(unsteady, (const int[]){90, 105, 120, 135, 150}),
                     VERDICT_UNCERTAIN);
    ck_assert_int_eq(verdict_over_runs((const int[]){20, 20, 20, 55, 55}, steady), VERDICT_SLOWER);
    ck_assert_int_eq(verdict_over_runs(steady, (const int[]){99, 100, 101, 102, 400}),
                     VERDICT_UNCHANGED);
}

START_TEST(frames_and_functions_follow_the_work)
{
    Program slow = quiet;
    slow.long_ns = 11 * MS;
    Comparison result = compare(quiet, slow);
    ck_assert_int_eq(row_of(&result, "main")->change.verdict, VERDICT_SLOWER);
    const Change *solve = &row_of(&result, "solve")->change;
    ck_assert(slower(&result, SUBJECT_FUNCTIONS) == 1 && solve->verdict == VERDICT_SLOWER);
    ck_assert_double_eq_tol(difference_change(&solve->difference), 3 / 8.5, 0.07);
}

START_TEST(memory_is_judged_three_ways)
{
    Program programs[] = {quiet, quiet, quiet};
    programs[0].buffer_bytes *= 2;
    programs[1].leak_bytes = 1024;
    programs[2].small_allocations = 20;
    const Measure measures[] = {MEASURE_PEAK, MEASURE_GROWTH, MEASURE_ALLOCATIONS};
    Comparison result = compare(quiet, programs[_i]);
    ck_assert_uint_eq(slower(&result, SUBJECT_MEMORY), 1);
    ck_assert_int_eq(row_of(&result, "default")->change.measure, measures[_i]);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, load_is_no_regression, 0, 24);
    tcase_add_test(tests, switches_tell_work_from_waiting);
    tcase_add_test(tests, a_wait_that_fills_saved_time_is_no_regression);
    tcase_add_test(tests, the_rest_of_a_disturbed_frame_proves_nothing);
    tcase_add_test(tests, a_small_function_on_a_busy_machine_proves_nothing_in_any_number_of_runs);
    tcase_add_test(tests, a_quiet_machine_may_have_two_speeds);
    tcase_add_test(tests, without_switches_short_and_gross_changes_show);
    tcase_add_test(tests, a_recurring_stall_in_a_quiet_run_is_the_programs);
    tcase_add_loop_test(tests, a_shared_core_is_no_regression, 0, 2);
    tcase_add_loop_test(tests, varied_calls_are_slower_unless_other_zones_are_too, 0, 2);
    tcase_add_test(tests, on_a_busy_machine_stalls_and_a_steady_slowing_of_all_are_caught);
    tcase_add_test(tests, a_saving_is_a_share_of_the_base);
    tcase_add_test(tests, a_servers_idling_hides_no_wait_in_its_requests);
    tcase_add_loop_test(tests, a_wait_for_a_preempted_thread_is_the_machines, 0, 2);
    tcase_add_test(tests, the_noise_between_runs_decides);
    tcase_add_test(tests, frames_and_functions_follow_the_work);
    tcase_add_loop_test(tests, memory_is_judged_three_ways, 0, 3);
}
