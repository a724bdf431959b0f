#include "analysis/compare/summarise.h"

#include "analysis/code/samples.h"
#include "analysis/compare/cpu_times.h"
#include "analysis/compare/readings.h"
#include "analysis/compare/witnesses.h"
#include "analysis/frames/frames.h"
#include "analysis/memory/memory.h"
#include "analysis/name_match.h"
#include "analysis/untimed.h"
#include "analysis/zones/scan.h"
#include "base/text.h"

#include <math.h>

enum { FEWEST_FRAMES = 10, FEWEST_LOAD_POINTS = 2 };

typedef struct {
    Scope scope; /* its processes are those of the run at hand */
    const SummaryOptions *options;
    ZoneKinds kinds;
    Waits waits;
    CodeIndex code;
    bool has_frames; /* in any run */
    RunSummary run;
} Summariser;

static bool wants(const Summariser *summariser, Subject subject)
{
    return summariser->options->subjects & 1U << subject;
}

static bool add_item(Summariser *summariser, const RunItem *item)
{
    return vec_push(summariser->scope.budget, &summariser->run.items, *item) ||
           scope_out_of_memory(&summariser->scope);
}

/* The processes of a run may each have a frame set or pool of one name, which are then one item. */
static RunItem *find_item(RunSummary *run, Subject subject, const char *name)
{
    for (size_t i = run->items.count; i-- > 0 && run->items.items[i].subject == subject;)
        if (strcmp(run->items.items[i].name, name) == 0)
            return &run->items.items[i];
    return NULL;
}

/* Tracy's client plots the use of all the machine's CPUs, in percent. The least loaded machine of a
 * run does not matter, so this is the greatest of the processes' means. */
static double machine_load(const Scope *scope)
{
    double load = NAN;
    for (size_t i = 0; i < scope->trace->plots.count; i++) {
        const Plot *plot = &scope->trace->plots.items[i];
        if (plot->kind != PLOT_CPU_USAGE || !filter_has_process(&scope->filter, plot->process))
            continue;
        Scan scan = table_scan(trace_table(scope->trace, plot->points), scope->filter.range);
        double sum = 0;
        size_t count = 0;
        for (Span span; scan_next(&scan, &span); count += span.count) {
            int64_t values[CHUNK_ROWS];
            table_read(scan.table, span, POINT_VALUE, values);
            for (size_t j = 0; j < span.count; j++)
                sum += bits_to_double(values[j]);
        }
        if (count >= FEWEST_LOAD_POINTS)
            load = fmax(load, fmin(1, sum / (double)count / 100));
    }
    return load;
}

/* Zones */

typedef struct {
    ZoneKinds *kinds;
    CallMeter meter;
    size_t track; /* the one being read */
    int64_t track_ns, busiest_ns, total_ns;
} WallTimes;

static bool measure_span(void *state, const Track *track, Span span)
{
    WallTimes *times = state;
    int64_t kinds[CHUNK_ROWS], self[CHUNK_ROWS], sum = 0;
    if (!zone_kinds_read(times->kinds, track, span, kinds))
        return false;
    track_read(track, span, ZONE_SELF, self);
    for (size_t i = 0; i < span.count; i++) {
        if (self[i] == ABSENT)
            continue;
        if (!call_meter_add(&times->meter, (size_t)kinds[i], self[i]))
            return false;
        sum += self[i];
    }
    times->track_ns = (times->track == track->index ? times->track_ns : 0) + sum;
    times->track = track->index;
    times->total_ns += sum;
    if (times->track_ns > times->busiest_ns)
        times->busiest_ns = times->track_ns;
    return true;
}

/* Other waits may pace frames, or be what their zone is named for. */
static int64_t time_not_idle(const Summariser *summariser, const char *name,
                             const BlockedTimes *blocked)
{
    bool may_pace = summariser->has_frames || name_suggests_rest(name) || name_suggests_wait(name);
    return blocked->on_resources_ns + (may_pace ? 0 : blocked->within_job_ns);
}

/* `cpu` may be NULL. */
static bool add_zone_items(Summariser *summariser, Subject subject, const CallMeter *wall,
                           const CpuTimes *cpu)
{
    for (size_t kind = 0; kind < wall->stats.sites.count; kind++) {
        if (!call_meter_count(wall, kind))
            continue;
        RunItem item = run_item_unknown(subject);
        zone_kinds_name(&summariser->kinds, kind, &item);
        item.count = (double)call_meter_count(wall, kind);
        item.times[WALL_CLOCK] = call_meter_times(wall, kind);
        if (cpu && cpu->blocked) {
            item.times[CPU_CLOCK] = call_meter_times(&cpu->meter, kind);
            item.blocked_ns = (double)cpu->blocked[kind].blocked_ns;
            item.not_idle_ns = (double)time_not_idle(summariser, item.name, &cpu->blocked[kind]);
            item.held_up_ns = (double)cpu_times_held_up(cpu, kind);
        }
        if (!add_item(summariser, &item))
            return false;
    }
    return true;
}

/* Zones are read even if they are not wanted, since they show how disturbed the run was. */
static bool add_zones(Summariser *summariser)
{
    const Scope *scope = &summariser->scope;
    RunSummary *run = &summariser->run;
    WallTimes wall = {&summariser->kinds, {scope->budget}};
    if (!zone_scan(scope, TABLE_ZONES, measure_span, &wall, sizeof wall, 1))
        return false;
    if (!witnesses_testify(&wall.meter, run))
        return scope_out_of_memory(scope);
    run->zones_share = (double)wall.busiest_ns / (double)wall.total_ns;

    CpuTimes cpu = {0};
    for (size_t i = 0; i < scope->trace->threads.count && !run->has_switches; i++)
        run->has_switches = thread_competes_for_cpu(scope, &summariser->waits.schedule, i);
    if (run->has_switches && !cpu_times_measure(scope, &summariser->waits, &summariser->kinds,
                                                wall.meter.stats.sites.count, &cpu))
        return false;
    if (cpu.untraced_ns > cpu.total_ns / 2)
        run->has_switches = 0;
    run->runnable_share =
        run->has_switches ? 1 - (double)cpu.total_ns / (double)wall.total_ns : NAN;
    bool done =
        !wants(summariser, SUBJECT_ZONES) ||
        add_zone_items(summariser, SUBJECT_ZONES, &wall.meter, run->has_switches ? &cpu : NULL);
    call_meter_free(&wall.meter);
    call_meter_free(&cpu.meter);
    mem_free(cpu.blocked);
    return done;
}

static bool add_gpu_zones(Summariser *summariser)
{
    const Scope *scope = &summariser->scope;
    WallTimes gpu = {&summariser->kinds, {scope->budget}};
    bool done = zone_scan(scope, TABLE_GPU_ZONES, measure_span, &gpu, sizeof gpu, 1) &&
                add_zone_items(summariser, SUBJECT_GPU_ZONES, &gpu.meter, NULL);
    summariser->run.gpu_share = (double)gpu.busiest_ns / (double)gpu.total_ns;
    call_meter_free(&gpu.meter);
    return done;
}

/* Sampled functions */

/* Where the trace does not state it, the median distance between a thread's first samples. */
static double sampling_period(const Trace *trace, size_t thread)
{
    int64_t stated = trace->processes.items[trace->threads.items[thread].process].sampling_period;
    Scan scan = table_scan(trace_thread_table(trace, thread, TABLE_SAMPLES), ALL_TIME);
    Span span;
    if (stated > 0 || !scan_next(&scan, &span) || span.count < 2)
        return (double)stated;
    int64_t ts[CHUNK_ROWS];
    table_read(scan.table, span, SAMPLE_TS, ts);
    double gaps[CHUNK_ROWS];
    for (size_t i = 1; i < span.count; i++)
        gaps[i - 1] = (double)(ts[i] - ts[i - 1]);
    return median_of(gaps, span.count - 1);
}

/* Time in the kernel counts for the system call, fault or interrupt that entered it. */
static bool find_sampled_function(CodeIndex *code, uint32_t *function)
{
    size_t depth = code_kernel_frames(code);
    *function = code_stack_frame(code, 0)->function;
    return depth-- == 0 || code_fold_kernel(code, &depth, function);
}

/* Interrupts and scheduling grow with what else the machine runs. */
static bool is_the_machines(const char *function)
{
    static const char *const parts[] = {"interrupt", "sysvec", "irq", "sched", "exit_to_user"};
    const char *entry = text_after(function, "[kernel]");
    for (size_t i = 0; entry && i < COUNT_OF(parts); i++)
        if (strstr(entry, parts[i]))
            return true;
    return false;
}

static bool add_functions(Summariser *summariser)
{
    const Scope *scope = &summariser->scope;
    CodeIndex *code = &summariser->code;
    if (filter_has_range(&scope->filter) &&
        trace_is_untimed(scope->trace, scope->filter.processes, TABLE_SAMPLES))
        return true;
    SampleCounts counts;
    if (!samples_count(code, &(SampleQuestion){0}, &counts))
        return false;
    const SampledThread *busiest = counts.threads.items;
    while (counts.total && busiest->is_hidden)
        busiest++;
    double period = counts.total ? sampling_period(scope->trace, busiest->thread) : 0;
    VEC(int64_t) samples = {0}; /* by function */
    for (uint32_t i = 0; period > 0 && i < scope->trace->callstacks.count; i++) {
        if (!counts.by_callstack[i])
            continue;
        uint32_t function;
        if (!code_read_stack(code, i) || !find_sampled_function(code, &function))
            return false;
        if (!vec_extend(scope->budget, &samples, code->functions.count - samples.count))
            return scope_out_of_memory(scope);
        samples.items[function] += counts.by_callstack[i];
        summariser->run.samples_share = (double)busiest->samples / (double)counts.total;
    }
    for (size_t i = 0; i < samples.count; i++) {
        RunItem item = run_item_unknown(SUBJECT_FUNCTIONS);
        item.name = code->functions.items[i];
        item.count = (double)samples.items[i];
        item.times[WALL_CLOCK].total = item.count * period;
        if (samples.items[i] && !is_the_machines(item.name) && !add_item(summariser, &item))
            return false;
    }
    vec_free(&samples);
    mem_free(counts.by_callstack);
    return true;
}

/* Frames */

/* Takes out of each frame all that the threads of its process lost. That leaves the least that the
 * frame could have lasted on an idle machine. */
static bool take_out_runnable(Summariser *summariser, uint32_t process, const Frames *frames,
                              int64_t *least)
{
    const Scope *scope = &summariser->scope;
    const Schedule *schedule = &summariser->waits.schedule;
    for (size_t i = 0; i < frames->count; i++)
        least[i] = frames->items[i].dur;
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++) {
        if (scope->trace->threads.items[thread].process != process ||
            !thread_competes_for_cpu(scope, schedule, thread))
            continue;
        StateClock clock;
        if (!state_clock_open(scope, schedule, thread, &clock))
            return false;
        for (size_t i = 0; i < frames->count; i++) {
            const Frame *frame = &frames->items[i];
            TimeRange range = {frame->ts, frame->ts + frame->dur};
            least[i] -= state_clock_between(&clock, range).ns[RUNNABLE];
        }
        state_clock_close(&clock);
    }
    return true;
}

/* A frame set's kind in the meters is its item's place in the run, less `first`. */
static bool measure_frames(Summariser *summariser, size_t set, const Frames *frames, size_t first,
                           CallMeter meters[RUN_CLOCK_COUNT])
{
    const Scope *scope = &summariser->scope;
    RunSummary *run = &summariser->run;
    RunItem fresh = run_item_unknown(SUBJECT_FRAMES);
    fresh.name = trace_frame_set_name(scope->trace, set);
    if (!find_item(run, SUBJECT_FRAMES, fresh.name) && !add_item(summariser, &fresh))
        return false;
    size_t kind = (size_t)(find_item(run, SUBJECT_FRAMES, fresh.name) - run->items.items) - first;
    int64_t *least =
        run->has_switches ? mem_zeroed(scope->budget, frames->count, sizeof *least) : NULL;
    if (run->has_switches && !least)
        return scope_out_of_memory(scope);
    if (least &&
        !take_out_runnable(summariser, scope->trace->frame_sets.items[set].process, frames, least))
        return false;
    for (size_t i = 0; i < frames->count; i++)
        if (!call_meter_add(&meters[WALL_CLOCK], kind, frames->items[i].dur) ||
            (least && !call_meter_add(&meters[CPU_CLOCK], kind, least[i] > 0 ? least[i] : 0)))
            return scope_out_of_memory(scope);
    mem_free(least);
    return true;
}

static bool add_frames(Summariser *summariser)
{
    const Scope *scope = &summariser->scope;
    RunSummary *run = &summariser->run;
    CallMeter meters[RUN_CLOCK_COUNT] = {{scope->budget}, {scope->budget}};
    size_t first = run->items.count;
    for (size_t i = 0; i < scope->trace->frame_sets.count; i++) {
        const FrameSet *set = &scope->trace->frame_sets.items[i];
        FrameStats stats;
        if (!filter_has_process(&scope->filter, set->process))
            continue;
        if (!frames_measure(scope, i, &stats))
            return false;
        if (!set->name && stats.frames.count >= FEWEST_FRAMES)
            run->frames += (double)stats.frames.count;
        if (stats.frames.count && wants(summariser, SUBJECT_FRAMES) &&
            !measure_frames(summariser, i, &stats.frames, first, meters))
            return false;
        vec_free(&stats.frames);
    }
    for (RunClock clock = 0; clock < RUN_CLOCK_COUNT; clock++) {
        for (size_t i = first; i < run->items.count; i++) {
            run->items.items[i].count = (double)call_meter_count(&meters[WALL_CLOCK], i - first);
            run->items.items[i].times[clock] = call_meter_times(&meters[clock], i - first);
        }
    }
    call_meter_free(&meters[WALL_CLOCK]);
    call_meter_free(&meters[CPU_CLOCK]);
    return true;
}

/* Memory */

static bool is_shared_by_threads(const Table *allocations)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    Scan scan = table_scan(allocations, ALL_TIME);
    for (Span span; scan_next(&scan, &span);) {
        const Bounds both[] = {table_bounds(allocations, span.first, ALLOC_THREAD),
                               table_bounds(allocations, span.first, ALLOC_FREE_THREAD)};
        for (size_t i = 0; i < COUNT_OF(both); i++) {
            least = both[i].min < least ? both[i].min : least;
            most = both[i].max > most ? both[i].max : most;
        }
    }
    return least < most;
}

static bool add_memory(Summariser *summariser)
{
    const Trace *trace = summariser->scope.trace;
    MemoryReport report;
    if (!memory_measure(&summariser->scope, &(MemoryQuestion){.grouped = GROUP_UNFREED}, &report))
        return false;
    for (size_t i = 0; i < report.pools.count; i++) {
        const PoolStats *pool = &report.pools.items[i];
        RunItem fresh = run_item_unknown(SUBJECT_MEMORY);
        fresh.name = trace_pool_name(trace, pool->pool);
        fresh.count = fresh.allocated_bytes = fresh.peak_bytes = fresh.unfreed_bytes = 0;
        fresh.threads = 1;
        if (!pool->count)
            continue;
        if (!find_item(&summariser->run, SUBJECT_MEMORY, fresh.name) &&
            !add_item(summariser, &fresh))
            return false;
        RunItem *item = find_item(&summariser->run, SUBJECT_MEMORY, fresh.name);
        item->count += (double)pool->count;
        item->allocated_bytes += (double)pool->bytes;
        item->peak_bytes += (double)pool->peak_bytes;
        item->unfreed_bytes += (double)pool->unfreed_bytes;
        if (is_shared_by_threads(trace_table(trace, trace->pools.items[pool->pool].allocations)))
            item->threads = 2;
    }
    vec_free(&report.pools);
    vec_free(&report.groups);
    return true;
}

/* Runs */

static bool summarise_run(Summariser *summariser)
{
    summariser->run = (RunSummary){.gpu_share = NAN,
                                   .runnable_share = NAN,
                                   .samples_share = NAN,
                                   .machine_load = machine_load(&summariser->scope)};
    return add_zones(summariser) && add_frames(summariser) &&
           (!wants(summariser, SUBJECT_GPU_ZONES) || add_gpu_zones(summariser)) &&
           (!wants(summariser, SUBJECT_FUNCTIONS) || add_functions(summariser)) &&
           (!wants(summariser, SUBJECT_MEMORY) || add_memory(summariser));
}

bool runs_summarise(const Scope *scope, const SummaryOptions *options, RunSummaries *runs)
{
    size_t count = scope->trace->processes.count;
    const size_t *run_of = options->run_of_process;
    Summariser summariser = {*scope, options};
    bool *processes = mem_zeroed(scope->budget, count, sizeof *processes);
    if (!processes)
        return scope_out_of_memory(scope);
    if (!zone_kinds_open(scope, options->by_name, options->by_text, &summariser.kinds) ||
        !waits_open(scope, &summariser.waits) ||
        !code_index_open(&summariser.scope, false, &summariser.code))
        return false;
    for (size_t i = 0; i < scope->trace->frame_sets.count; i++)
        summariser.has_frames |=
            frames_count_whole(scope->trace, &scope->trace->frame_sets.items[i]) >= FEWEST_FRAMES;
    summariser.scope.filter.processes = processes;
    for (size_t first = 0, end; first < count; first = end) {
        bool has_any = false;
        for (end = first; end < count && (!run_of || run_of[end] == run_of[first]); end++)
            has_any |= processes[end] = filter_has_process(&scope->filter, end);
        if (has_any && !summarise_run(&summariser))
            return false;
        if (has_any && !vec_push(scope->budget, runs, summariser.run))
            return scope_out_of_memory(scope);
        memset(processes + first, 0, end - first);
    }
    return true;
}
