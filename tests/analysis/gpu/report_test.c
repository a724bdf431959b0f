/* GPU reports against a count of every tick, and the cases that only Tracy's own zones have. */
#include "analysis/gpu/bound.h"
#include "analysis/gpu/frame.h"
#include "analysis/zones/short_name.h"
#include "support/zone_model.h"

#include <stdio.h>

#define US INT64_C(1000)
#define MS INT64_C(1000000)

static Table *add_queue(Model *model, const char *name, bool calibrated)
{
    Builder *builder = model->builder;
    GpuContext context = {.name = model_name(model, name), .calibrated = calibrated};
    builder_add_gpu_track(builder, (GpuTrack){(uint32_t)builder_add_gpu_context(builder, context)});
    return builder_table(builder, vec_last(&builder->trace->gpu_tracks)->zones);
}

static void add_zone(Model *model, Table *queue, int64_t launch, TimeRange on_gpu, uint32_t site,
                     int64_t depth)
{
    builder_add_row(model->builder, queue, launch, launch + 1, on_gpu.from, on_gpu.to, site, depth);
}

static GpuReport measured(const Scope *scope, TimeRange range)
{
    GpuSource *source = mem_zeroed(scope->budget, 1, sizeof *source);
    GpuReport report;
    assert_ok(gpu_source_open(scope, source) && gpu_measure(source, range, true, &report),
              scope->error);
    return report;
}

static int64_t below(int64_t limit)
{
    return (int64_t)random_below((uint64_t)limit);
}

/* The work overlaps, and on the last queue its rows are out of order. */
START_TEST(times_are_those_of_a_count_of_ticks)
{
    enum { TICKS = 60000, QUEUES = 4, PIECES = 1500 };
    random_seed((uint64_t)_i);
    Model *model = model_new();
    uint32_t sites[] = {model_site(model, "gemm", 1), model_site(model, "Memcpy", 2),
                        model_site(model, "ncclAllReduce", 3)};
    model->builder->trace->sites.items[sites[GPU_COPY]].file = model_name(model, "gpu_memcpy");
    uint8_t *running = mem_zeroed(test_budget, TICKS + 100, 1);
    for (int queue = 0; queue < QUEUES; queue++) {
        char name[32];
        snprintf(name, sizeof name, "GPU 0 stream %d", queue);
        Table *zones = add_queue(model, name, true);
        for (int64_t i = 0; i < PIECES; i++) {
            int64_t ts = queue == QUEUES - 1 ? below(TICKS) : i * 40 + below(40);
            int64_t end = ts + below(25), activity = below(3);
            add_zone(model, zones, i, (TimeRange){ts, end}, sites[activity], 0);
            for (; ts < end; ts++)
                running[ts] |= (uint8_t)(1 << activity);
        }
    }
    Scope scope = model_finish(model);
    TimeRange range = {0, TICKS + 100};
    if (_i)
        range = (TimeRange){below(TICKS / 3), TICKS - below(TICKS / 2)};
    GpuReport report = measured(&scope, range);
    ck_assert(report.devices.count == 1 && report.queues.count == QUEUES);

    DeviceReport want = {0}, got = report.devices.items[0];
    for (int64_t ts = range.from; ts < range.to; ts++) {
        want.usage.busy_ns += running[ts] != 0;
        for (int activity = 0; activity < GPU_ACTIVITY_COUNT; activity++) {
            bool runs = running[ts] >> activity & 1;
            want.activity_ns[activity] += runs;
            want.overlap_ns[activity] += runs && activity && running[ts] & 1;
        }
    }
    ck_assert_int_eq(report.busy_ns, want.usage.busy_ns);
    ck_assert_mem_eq(got.activity_ns, want.activity_ns, sizeof want.activity_ns);
    ck_assert_mem_eq(got.overlap_ns, want.overlap_ns, sizeof want.overlap_ns);
    int64_t accounted = got.usage.busy_ns;
    for (IdleCause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        accounted += got.usage.idle_ns[cause];
    ck_assert_int_eq(accounted, got.usage.span.to - got.usage.span.from);
}
END_TEST

START_TEST(only_a_calibrated_clock_gives_latency_and_causes)
{
    bool calibrated = _i;
    Model *model = model_new();
    uint32_t pass = model_site(model, "pass", 1), shadows = model_site(model, "shadows", 2);
    Table *queue = add_queue(model, "graphics", calibrated);
    add_zone(model, queue, 0, (TimeRange){10 * US, MS}, pass, 0);
    add_zone(model, queue, 2, (TimeRange){20 * US, 120 * US}, shadows, 1);
    add_zone(model, queue, 5 * MS, (TimeRange){5 * MS + 10 * US, 6 * MS}, pass, 0);
    add_zone(model, queue, 7 * MS, (TimeRange){ABSENT, ABSENT}, pass, 0);
    Scope scope = model_finish(model);
    GpuReport report = measured(&scope, ALL_TIME);
    const DeviceReport *device = report.devices.items;
    ck_assert(report.busy_ns == 1980 * US && report.self_ns == 1980 * US && report.untimed == 1);
    ck_assert_int_eq(report.kernels.items[0].self_ns, 1880 * US);
    ck_assert_int_eq(device->usage.idle_ns[calibrated ? IDLE_LATE_LAUNCH : IDLE_UNKNOWN],
                     4010 * US);
    ck_assert_int_eq(device->latency.p50_ns, calibrated ? 10 * US : ABSENT);
    ck_assert_int_eq(report.gaps[0].doing_ns, calibrated ? 4010 * US : ABSENT);
    ck_assert_int_eq(report.wait_ns, ABSENT);
    ck_assert_int_eq(gpu_judge(&report).bound, BOUND_CPU);
}
END_TEST

/* The GPU's clock is an hour off. One frame launches 30 ms of work, and the next waits for it. */
START_TEST(a_hitch_is_traced_to_work_of_the_frame_before)
{
    Model *model = model_new();
    uint32_t wait = model_site(model, "Wait for GPU", 1), pass = model_site(model, "bloom", 2);
    Table *queue = add_queue(model, "graphics", false);
    for (int64_t i = 0, on_gpu = 3600000 * MS; i < 20; i++) {
        model_frame(model);
        int64_t dur = i == 10 ? 30 * MS : 4 * MS;
        add_zone(model, queue, model->now, (TimeRange){on_gpu, on_gpu + dur}, pass, 0);
        on_gpu += dur + MS;
        model->now += 2 * MS;
        model_zone(model, wait, i == 11 ? 29 * MS : 3 * MS);
    }
    Scope scope = model_finish(model);
    FrameStats stats;
    FrameCause cause;
    FrameGpu gpu;
    assert_ok(frames_measure(&scope, 0, &stats) &&
                  frame_find_cause(&scope, &stats, frames_worst(&stats), &cause) &&
                  frame_measure_gpu(&scope, &stats, frames_worst(&stats), &cause, &gpu),
              scope.error);
    ck_assert(gpu.is_cause && gpu.frames_earlier == 1);
    ck_assert(gpu.busy_ns == 30 * MS && gpu.typical_busy_ns == 4 * MS);
    ck_assert(gpu.wait_ns == 29 * MS && gpu.typical_wait_ns == 3 * MS);
}
END_TEST

START_TEST(long_names_are_shortened_and_stay_apart)
{
    ck_assert_str_eq(kernel_short_name("void a::b(int)").text, "void a::b(int)");
    char name[400], other[400];
    snprintf(name, sizeof name, "void at::(anonymous namespace)::fill<at::Add<float>, 4>(%0200d)",
             0);
    ck_assert_str_eq(kernel_short_name(name).text, "fill<Add<float>, 4>...");
    snprintf(name, sizeof name, "%099d\xc3\xa9%0100d", 0, 1);
    snprintf(other, sizeof other, "%099d\xc3\xa9%0100d", 0, 2);
    ck_assert_str_ne(kernel_short_name(name).text, kernel_short_name(other).text);
    ck_assert_mem_eq(kernel_short_name(name).text + 98, "0... [", 6);
}
END_TEST

START_TEST(a_collective_is_communication_whoever_wrote_it)
{
    static const char *const names[] = {"void multimem_all_reduce_kernel<float, 16>(float*)",
                                        "oneShotAllGatherKernel", "softmax<BlockAllReduce<Max>>"};
    Model *model = model_new();
    Table *queue = add_queue(model, "GPU 0 stream 7", true);
    for (int64_t i = 0; i < (int64_t)COUNT_OF(names); i++)
        add_zone(model, queue, i, (TimeRange){10 * i + 5, 10 * i + 5 + (1 << i)},
                 model_site(model, names[i], 1), 0);
    Scope scope = model_finish(model);
    GpuReport report = measured(&scope, ALL_TIME);
    ck_assert_int_eq(report.devices.items[0].activity_ns[GPU_COMMUNICATION], 1 + 2);
    ck_assert_int_eq(report.devices.items[0].activity_ns[GPU_COMPUTE], 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_collective_is_communication_whoever_wrote_it);
    tcase_add_loop_test(tests, times_are_those_of_a_count_of_ticks, 0, 8);
    tcase_add_loop_test(tests, only_a_calibrated_clock_gives_latency_and_causes, 0, 2);
    tcase_add_test(tests, a_hitch_is_traced_to_work_of_the_frame_before);
    tcase_add_test(tests, long_names_are_shortened_and_stay_apart);
}
