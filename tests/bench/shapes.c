/* Makes captures of shapes that the workload program does not have. usage: shapes SHAPE COUNT FILE
 */
#include "store/zone_writer.h"
#include "tracy/file/writer.h"

#include <stdio.h>

enum { FEW_SITES = 64, FUNCTIONS = 2000, STACKS = 20000, STACK_DEPTH = 16, LIVE_BLOCKS = 50000 };

static Builder *builder;
static int64_t now;

static void must(bool succeeded)
{
    if (succeeded)
        return;
    fputs("shapes: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static uint32_t random_below(uint64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((state >> 33) % bound);
}

static int64_t tick(void)
{
    return now += 10 + random_below(90);
}

static StringId numbered(const char *name, uint64_t number)
{
    char text[64];
    int size = snprintf(text, sizeof text, "%s %llu", name, (unsigned long long)number);
    return builder_name(builder, text, (size_t)size);
}

static void add_sites(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        Site site = {numbered("site", i), numbered("function", i), numbered("file", i / 20), i};
        must(builder_add_site(builder, site) >= 0);
    }
}

static ZoneWriter *add_thread(void)
{
    int64_t thread = builder_thread(builder, 0, 100 + builder->trace->threads.count);
    ZoneWriter *writer = thread < 0 ? NULL : builder_zone_writer(builder, (size_t)thread);
    must(writer != NULL);
    builder->trace->threads.items[thread].name = numbered("thread", (uint64_t)thread);
    return writer;
}

static void begin_zone(ZoneWriter *writer)
{
    must(zone_writer_begin(writer, tick(), random_below(builder->trace->sites.count), 0));
}

static void end_zones(ZoneWriter *writer, size_t depth)
{
    while (writer->open.count > depth)
        must(zone_writer_end(writer, tick()));
}

static void add_zones(ZoneWriter *writer, uint64_t count, bool with_text)
{
    for (uint64_t i = 0; i < count; i++) {
        end_zones(writer, random_below(8));
        begin_zone(writer);
        char text[64];
        if (with_text)
            must(zone_writer_add_text(
                writer, text,
                (size_t)snprintf(text, sizeof text, "request %u", random_below(count))));
    }
    end_zones(writer, 0);
}

static void add_callstacks(int count)
{
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint64_t address = 0x400000 + (uint64_t)i * 256;
        StackFrame frame = {numbered("function", i), numbered("file", i / 20), i, address};
        must(builder_add_location(builder, 0, address) >= 0 &&
             builder_resolve_location(builder, i, numbered("image", 0), &frame, 1));
    }
    for (int i = 0; i < count; i++) {
        uint32_t stack[STACK_DEPTH];
        for (int depth = 0; depth < STACK_DEPTH; depth++)
            stack[depth] = random_below(1 + (FUNCTIONS - 1) / (1U << depth));
        must(builder_add_callstack(builder, 0, stack, STACK_DEPTH) >= 0);
    }
}

static void make_sites(uint64_t count)
{
    add_sites(30000);
    add_zones(add_thread(), count, false);
}

static void make_threads(uint64_t count)
{
    add_sites(FEW_SITES);
    for (int i = 0; i < 1000; i++) {
        now = 0;
        add_zones(add_thread(), count / 1000, false);
    }
}

static void make_deep(uint64_t count)
{
    add_sites(FEW_SITES);
    ZoneWriter *writer = add_thread();
    for (uint64_t i = 1; i <= count; i++) {
        begin_zone(writer);
        if (writer->open.count == 10000 || i == count)
            end_zones(writer, 0);
    }
}

static void make_text(uint64_t count)
{
    add_sites(FEW_SITES);
    add_zones(add_thread(), count, true);
}

/* Each block is freed when its place in the heap is next taken. */
static void make_allocations(uint64_t count)
{
    static uint64_t holders[LIVE_BLOCKS]; /* 1 + a row */
    add_thread();
    add_callstacks(STACKS);
    must(builder_add_pool(builder, (Pool){.is_default = true}) >= 0);
    Table *table = builder_table(builder, builder->trace->pools.items[0].allocations);
    for (uint64_t i = 0; i < count; i++) {
        uint32_t place = random_below(LIVE_BLOCKS);
        uint64_t row = holders[place] - 1;
        if (holders[place])
            must(builder_set(builder, table, row, ALLOC_LIFETIME,
                             tick() - table_peek(table, row, ALLOC_TS)) &&
                 builder_set(builder, table, row, ALLOC_FREE_THREAD, 0));
        holders[place] = i + 1;
        int64_t ts = tick(), size = 16 + random_below(4000), stack = 1 + random_below(STACKS);
        must(builder_add_row(
                 builder, table, [ALLOC_TS] = ts, [ALLOC_LIFETIME] = ABSENT,
                 [ALLOC_ADDRESS] = 0x10000000 + (int64_t)place * 4096, [ALLOC_SIZE] = size,
                 [ALLOC_CALLSTACK] = stack, [ALLOC_FREE_THREAD] = ABSENT) >= 0);
    }
}

static void make_plots(uint64_t count)
{
    must(builder_add_plot(builder, (Plot){.name = numbered("plot", 0)}) >= 0);
    Table *table = builder_table(builder, builder->trace->plots.items[0].points);
    double value = 0;
    for (uint64_t i = 0; i < count; i++) {
        value += random_below(2001) / 1000.0 - 1;
        must(builder_add_row(
                 builder, table, [POINT_TS] = tick(), [POINT_VALUE] = double_to_bits(value)) >= 0);
    }
}

static void make_samples(uint64_t count)
{
    add_thread();
    add_callstacks(STACKS);
    builder->trace->processes.items[0].sampling_period = 55;
    Table *table = builder_thread_table(builder, 0, TABLE_SAMPLES);
    for (uint64_t i = 0; i < count; i++) {
        int64_t stack = 1 + random_below(STACKS);
        must(builder_add_row(builder, table, [SAMPLE_TS] = tick(), [SAMPLE_CALLSTACK] = stack) >=
             0);
    }
}

/* As from a large program: many distinct call stacks, and a few samples in each zone. */
static void make_sampled_zones(uint64_t count)
{
    enum { THREADS = 8, MANY_STACKS = 250000, SAMPLES_IN_A_ZONE = 4 };
    add_sites(FEW_SITES);
    add_callstacks(MANY_STACKS);
    builder->trace->processes.items[0].sampling_period = 55;
    for (size_t thread = 0; thread < THREADS; thread++) {
        ZoneWriter *writer = add_thread();
        Table *table = builder_thread_table(builder, thread, TABLE_SAMPLES);
        for (uint64_t i = 0; i < count / THREADS; i += SAMPLES_IN_A_ZONE) {
            begin_zone(writer);
            for (int j = 0; j < SAMPLES_IN_A_ZONE; j++) {
                int64_t ts = tick(), stack = 1 + random_below(MANY_STACKS);
                must(builder_add_row(builder, table, ts, stack) >= 0);
            }
            end_zones(writer, 0);
        }
    }
}

static void make_messages(uint64_t count)
{
    enum { THREADS = 8 };
    for (int i = 0; i < THREADS; i++)
        add_thread();
    Table *table = builder_process_table(builder, 0, TABLE_MESSAGES);
    for (uint64_t i = 0; i < count; i++) {
        char text[64];
        int size = snprintf(text, sizeof text, "served request %u", random_below(count));
        int64_t ts = tick(), thread = random_below(THREADS);
        StringId id = builder_text(builder, text, (size_t)size, ts);
        must(id && builder_add_row(builder, table, [MESSAGE_TS] = ts, [MESSAGE_THREAD] = thread,
                                   [MESSAGE_TEXT] = id, [MESSAGE_SEVERITY] = SEVERITY_INFO) >= 0);
    }
}

/* The threads of each CPU take turns on it. Each blocks until the one before it wakes it, or is
 * preempted. Zones span several stays, and the first spans all of the first thread's time. */
static void make_switches(uint64_t count)
{
    enum { CPUS = 8, THREADS = 32, SLEEPING = 104, PREEMPTED = 103, STAYS_IN_A_ZONE = 8 };
    ZoneWriter *zones[THREADS];
    for (int i = 0; i < THREADS; i++)
        zones[i] = add_thread();
    builder->trace->processes.items[0].tracy_version = TRACY_VERSION(0, 14, 0);
    add_sites(FEW_SITES);
    add_callstacks(STACKS);
    begin_zone(zones[0]);
    Table *slices = builder_process_table(builder, 0, TABLE_CPU_SLICES);
    int64_t start = now;
    for (int cpu = 0; cpu < CPUS; cpu++) {
        now = start;
        for (uint64_t i = 0; i < count / CPUS; i++) {
            size_t thread = (size_t)cpu + CPUS * (i % (THREADS / CPUS));
            int64_t ts = now, dur = 2000 + random_below(20000);
            now += dur;
            must(builder_add_row(
                     builder, builder_thread_table(builder, thread, TABLE_SWITCHES),
                     [SWITCH_WAKEUP] = ts - (i ? 1000 : 0), [SWITCH_START] = ts, [SWITCH_DUR] = dur,
                     [SWITCH_CPU] = cpu,
                     [SWITCH_WAKEUP_CPU] = random_below(4) ? cpu : (int)random_below(CPUS),
                     [SWITCH_REASON] = 100, [SWITCH_STATE] = random_below(4) ? SLEEPING : PREEMPTED,
                     [SWITCH_FIBER_HOST] = ABSENT) >= 0 &&
                 builder_add_row(
                     builder, builder_thread_table(builder, thread, TABLE_SWITCH_SAMPLES),
                     [SAMPLE_TS] = now, [SAMPLE_CALLSTACK] = 1 + random_below(FEW_SITES)) >= 0 &&
                 builder_add_row(builder, slices, [SLICE_TS] = ts, [SLICE_DUR] = dur,
                                 [SLICE_CPU] = cpu, [SLICE_TID] = 100 + (int64_t)thread) >= 0);
            if (random_below(STAYS_IN_A_ZONE) == 0)
                must((zones[thread]->open.count <= (thread == 0) ||
                      zone_writer_end(zones[thread], ts)) &&
                     zone_writer_begin(zones[thread], ts, random_below(FEW_SITES), 0));
        }
        for (int thread = cpu; thread < THREADS; thread += CPUS)
            end_zones(zones[thread], 0);
    }
}

static const struct {
    const char *name;
    void (*make)(uint64_t count);
} shapes[] = {{"sites", make_sites},
              {"threads", make_threads},
              {"deep", make_deep},
              {"text", make_text},
              {"allocations", make_allocations},
              {"plots", make_plots},
              {"samples", make_samples},
              {"sampled_zones", make_sampled_zones},
              {"messages", make_messages},
              {"switches", make_switches}};

int main(int argc, char **argv)
{
    size_t shape = 0;
    while (argc == 4 && shape < COUNT_OF(shapes) && strcmp(shapes[shape].name, argv[1]) != 0)
        shape++;
    if (argc != 4 || shape == COUNT_OF(shapes)) {
        fputs("usage: shapes SHAPE COUNT FILE\n", stderr);
        return 2;
    }
    builder = builder_new(NULL);
    must(builder != NULL);
    Process process = {.pid = 1, .program = numbered(argv[1], 0), .timer_mul = 1};
    must(builder_add_process(builder, process) >= 0);
    shapes[shape].make(strtoull(argv[2], NULL, 10));
    builder->trace->processes.items[0].last_time = now;
    Trace *trace = builder_finish(builder);
    must(trace && !builder->failed);

    SaveOptions options = SAVE_DEFAULTS;
    options.overwrite = true;
    SaveReport report;
    Error error;
    if (tracyfile_save(trace, argv[3], &options, NULL, NULL, &report, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "shapes: %s\n", error.message);
    return EXIT_FAILURE;
}
