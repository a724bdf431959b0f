#include "support/random_trace.h"

#include "store/zone_writer.h"
#include "support/support.h"
#include "tracy/file/format.h"

enum { THREADS = 4, SITES = 9, LOCATIONS = 8, CALLSTACKS = 6, CPUS = 3, START = 1000 };
enum { FIRST_TID = 100, FIRST_SYSTEM_TID = 9000, SPAN = 100000000, LAST_TIME = 4 * SPAN };
#define FIRST_ADDRESS INT64_C(0x7f0000001000)

static Builder *builder;
static uint32_t format;
static int rows;

static int64_t below(int64_t bound)
{
    return (int64_t)random_below((uint64_t)bound);
}

static bool one_in(int chances)
{
    return below(chances) == 0;
}

/* The value where the format has a place for it. It is drawn either way. */
static int64_t since(uint32_t version, int64_t value, int64_t otherwise)
{
    return format >= version ? value : otherwise;
}

/* Moves a clock on, so that `rows` steps cover about SPAN. */
static int64_t step(int64_t *clock)
{
    return *clock += 1 + below(2 * SPAN / rows);
}

static int64_t any_time(void)
{
    return START + below(SPAN);
}

static StringId name(void)
{
    char text[12];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)('a' + below(26));
    return builder_name(builder, text, sizeof text);
}

static StringId name_or_none(void)
{
    return one_in(3) ? 0 : name();
}

/* Any bytes, and in a large trace now and then more than a block of the file holds. */
static const char *bytes(size_t *size)
{
    static char data[BLOCK_SIZE + 500];
    *size = (size_t)(one_in(2000) && rows > 100 ? (int64_t)sizeof data : below(20));
    for (size_t i = 0; i < *size; i++)
        data[i] = (char)random_next();
    return data;
}

static StringId text(void)
{
    size_t size;
    const char *data = bytes(&size);
    return builder_text(builder, data, size, INT64_MAX);
}

static StringId blob(void)
{
    size_t size;
    const char *data = bytes(&size);
    return builder_blob(builder, data, size, INT64_MAX);
}

static Table *table(TableKind kind)
{
    return builder_process_table(builder, 0, kind);
}

static void add_process(void)
{
    Process process = {
        .pid = (uint64_t)below(1 << 22),
        .program = name(),
        .capture_name = name(),
        .host_info = name(),
        .tracy_version = format,
        .end_reason = END_EXITED,
        .exit = {EXIT_WITH_CODE, (uint8_t)below(256)},
        .last_time = LAST_TIME,
        .anchor = {true, below(INT64_MAX), name(), below(INT64_MAX), below(1000)},
        .timer_mul = 0.25 + (double)below(100) / 128,
        .resolution = below(100),
        .delay = below(100),
        .sampling_period = 1 + below(100000),
        .capture_time = (uint64_t)below(INT32_MAX),
        .executable_time = (uint64_t)below(INT32_MAX),
        .cpu_architecture = (uint8_t)below(5),
        .cpu_id = (uint32_t)random_next(),
        .cpu_manufacturer = "TwelveLetter",
    };
    process.oddities[below(ODDITY_COUNT)] = (uint64_t)below(9);
    if (one_in(2)) {
        process.on_demand = true;
        process.first_time = START;
        process.frame_offset = (uint64_t)below(1000);
    }
    if (one_in(2)) {
        process.end_reason = END_CRASHED;
        process.exit = (ExitStatus){EXIT_BY_SIGNAL, 11};
        process.crash = (Crash){true, (uint32_t)below(THREADS), any_time(), name(), 1};
    }
    builder_add_process(builder, process);
    builder_add_row(builder, table(TABLE_APP_INFO), name());
    for (int64_t cpu = 0; cpu < 8; cpu++)
        builder_add_row(builder, table(TABLE_CPU_TOPOLOGY), cpu / 4,
                        since(SINCE_CPU_DIE, cpu / 2, 0), below(2), cpu);
}

static void add_code(void)
{
    for (int i = 0; i < SITES; i++)
        builder_add_site(builder, (Site){name_or_none(), name(), name(), (uint32_t)below(5000),
                                         (uint32_t)below(1 << 24), one_in(2)});
    for (uint32_t i = 0; i < LOCATIONS; i++) {
        int64_t address = FIRST_ADDRESS + (int64_t)i * 64;
        builder_add_location(builder, 0, (uint64_t)address + 4);
        StackFrame frames[2];
        for (size_t frame = 0; frame < COUNT_OF(frames); frame++)
            frames[frame] = (StackFrame){name(), name(), (uint32_t)below(999), (uint64_t)address};
        if (i > 0)
            builder_resolve_location(builder, i, name_or_none(), frames, 1 + (size_t)below(2));
        builder_add_row(builder, table(TABLE_SYMBOLS), address, name(), name(), below(999), name(),
                        name_or_none(), below(999), one_in(3), below(64));
        builder_add_row(builder, table(TABLE_SYMBOL_CODE), address, blob());
        builder_add_row(builder, table(TABLE_CODE_SYMBOLS), address + 8, address);
        builder_add_row(builder, table(TABLE_SOURCE_FILES), name(), blob());
    }
    for (int i = 1; i < CALLSTACKS; i++) {
        uint32_t entries[5];
        for (size_t entry = 0; entry < COUNT_OF(entries); entry++)
            entries[entry] = (uint32_t)below(LOCATIONS);
        builder_add_callstack(builder, 0, entries, 1 + (size_t)below(5));
    }
}

static void annotate(ZoneWriter *zone_writer)
{
    size_t size;
    const char *data = bytes(&size);
    if (one_in(4))
        zone_writer_add_text(zone_writer, data, size);
    if (one_in(9))
        zone_writer_set_name(zone_writer, data, size);
    if (one_in(9))
        zone_writer_set(zone_writer, EXTRA_CALLSTACK, below(CALLSTACKS));
    if (one_in(9))
        zone_writer_set(zone_writer, EXTRA_COLOR, below(1 << 24));
}

/* Some threads nest ever deeper, and those that are left open never end. */
static void add_zones(size_t thread)
{
    ZoneWriter *zone_writer = builder_zone_writer(builder, thread);
    int64_t clock = START, eagerness = 40 + below(20);
    for (int i = 0; i < 2 * rows; i++) {
        int64_t ts = one_in(9) ? clock : step(&clock);
        if (zone_writer->open.count > 0 && below(100) >= eagerness) {
            zone_writer_end(zone_writer, ts);
        } else {
            zone_writer_begin(zone_writer, ts, (uint32_t)below(SITES), 0);
            annotate(zone_writer);
        }
    }
    for (size_t left_open = (size_t)below(3); zone_writer->open.count > left_open;)
        zone_writer_end(zone_writer, ++clock);
}

static void add_switches(size_t thread, bool is_fiber)
{
    Table *switches = builder_thread_table(builder, thread, TABLE_SWITCHES);
    int64_t clock = START;
    for (int i = 0; i < rows / 2; i++) {
        int64_t wakeup = step(&clock), start = step(&clock), cpu = below(CPUS);
        builder_add_row(builder, switches, wakeup, start, step(&clock) - start, cpu,
                        since(SINCE_WAKEUP_CPU, below(CPUS), cpu), below(40), below(9),
                        is_fiber ? 0 : ABSENT);
    }
    bool ran = one_in(2);
    step(&clock);
    builder_add_row(builder, switches, clock, ran ? clock + 5 : ABSENT, ABSENT, 0, 0,
                    ran ? -1 : REASON_ONLY_WOKEN, -1, ABSENT);
}

static void add_thread(size_t index)
{
    bool is_fiber = index == THREADS - 1;
    builder_thread(builder, 0, is_fiber ? UINT64_C(1) << 32 : FIRST_TID + index);
    Thread *thread = vec_last(&builder->trace->threads);
    thread->name = name_or_none();
    thread->is_fiber = is_fiber;
    thread->group_hint = (int32_t)since(SINCE_GROUP_HINT, 1 + below(5), 0);
    thread->kernel_samples = (uint64_t)below(3);
    add_zones(index);
    add_switches(index, is_fiber);
    for (TableKind kind = TABLE_SAMPLES; kind <= TABLE_SWITCH_SAMPLES; kind++)
        for (int i = 0; i < rows / 2; i++)
            builder_add_row(builder, builder_thread_table(builder, index, kind), any_time(),
                            1 + below(CALLSTACKS - 1));
}

static Table *add_frame_set(StringId set_name, bool continuous)
{
    builder_add_frame_set(builder, (FrameSet){0, set_name, continuous});
    return builder_table(builder, vec_last(&builder->trace->frame_sets)->frames);
}

static int64_t add_image(int64_t ts)
{
    const uint64_t pixels = random_next();
    StringId data = builder_blob(builder, &pixels, sizeof pixels, ts);
    return 1 + builder_add_row(builder, table(TABLE_IMAGES), ts, 4, 4, one_in(2), data);
}

static void add_frames(void)
{
    Table *main = add_frame_set(0, true);
    builder_add_row(builder, main, 0, ABSENT);
    builder_add_row(builder, main, START / 2, ABSENT);
    if (builder->trace->processes.items[0].on_demand)
        builder_add_row(builder, main, START, ABSENT);
    Table *continuous = add_frame_set(name(), true), *separate = add_frame_set(name(), false);
    int64_t clock = START;
    for (int i = 0; i < rows; i++) {
        int64_t ts = step(&clock);
        builder_add_row(builder, main, ts, ABSENT, i % 3 ? 0 : add_image(ts));
        builder_add_row(builder, continuous, ts + 1, ABSENT);
        builder_add_row(builder, separate, ts, i + 1 < rows ? below(2) : ABSENT);
    }
}

static void add_messages_and_sections(void)
{
    for (int i = 0; i < rows; i++) {
        builder_add_row(builder, table(TABLE_MESSAGES), any_time(), below(THREADS), text(),
                        below(INT64_C(1) << 32), below(CALLSTACKS),
                        since(SINCE_SEVERITY, below(2), SOURCE_USER),
                        since(SINCE_SEVERITY, below(SEVERITY_FATAL + 1), SEVERITY_INFO));
        const int64_t section[TABLE_MAX_COLUMNS] = {any_time(), one_in(9) ? ABSENT : below(SPAN),
                                                    since(SINCE_SECTION_CATEGORIES, below(2), 0),
                                                    text()};
        if (format >= SINCE_SECTIONS)
            builder_append(builder, table(TABLE_SECTIONS), section);
    }
    StringId category = name();
    for (int64_t id = 0; id < since(SINCE_SECTION_CATEGORIES, 2, 0); id++)
        builder_add_row(builder, table(TABLE_SECTION_CATEGORIES), id, id ? category : 0);
}

static void add_plot(PlotKind kind)
{
    builder_add_plot(builder, (Plot){0, kind == PLOT_CPU_USAGE ? 0 : name(), kind,
                                     (uint8_t)below(4), one_in(2), one_in(2), (uint32_t)below(99)});
    Table *points = builder_table(builder, vec_last(&builder->trace->plots)->points);
    for (int i = 0; i < rows; i++)
        builder_add_row(builder, points, any_time(), double_to_bits((double)below(9999) / 8 - 500));
}

static void add_pool(bool is_default)
{
    builder_add_pool(builder, (Pool){0, is_default, is_default ? 0 : name()});
    Table *allocations = builder_table(builder, vec_last(&builder->trace->pools)->allocations);
    int64_t clock = START;
    for (int64_t i = 0; i < rows; i++) {
        bool freed = !one_in(4);
        builder_add_row(builder, allocations, step(&clock), freed ? 1 + below(SPAN) : ABSENT,
                        FIRST_ADDRESS + (i << 20), below(1 << 20), below(THREADS),
                        below(CALLSTACKS), freed ? below(THREADS) : ABSENT,
                        freed ? below(CALLSTACKS) : 0);
    }
}

/* In each round one thread has to wait for another. */
static void add_lock(bool is_shared)
{
    static const struct {
        int thread;
        LockEventKind kind;
    } round[] = {{0, LOCK_WAIT},    {0, LOCK_OBTAIN}, {1, LOCK_WAIT},
                 {0, LOCK_RELEASE}, {1, LOCK_OBTAIN}, {1, LOCK_RELEASE}};
    builder_add_lock(builder,
                     (Lock){0, (uint32_t)below(1000) * 2 + is_shared, name_or_none(), below(SITES),
                            is_shared, true, below(START), one_in(2) ? ABSENT : LAST_TIME});
    Table *events = builder_table(builder, vec_last(&builder->trace->locks)->events);
    int64_t clock = START;
    for (int i = 0; i < rows; i += COUNT_OF(round)) {
        int64_t first = below(THREADS - 1);
        for (size_t event = 0; event < COUNT_OF(round); event++) {
            int shift = is_shared && round[event].thread ? LOCK_WAIT_SHARED : 0;
            builder_add_row(builder, events, step(&clock), first + round[event].thread,
                            (int64_t)round[event].kind + shift, one_in(5) ? below(SITES) : ABSENT);
        }
    }
}

static void add_gpu_track(uint32_t context, uint64_t tid, int64_t thread)
{
    builder_add_gpu_track(builder, (GpuTrack){context, tid});
    Table *zones = builder_table(builder, vec_last(&builder->trace->gpu_tracks)->zones);
    int64_t clock = START;
    for (int64_t i = 0, depth = 0; i < rows; i++, depth = below(depth + 2)) {
        int64_t ts = step(&clock);
        bool is_timed = !one_in(9);
        builder_add_row(builder, zones, ts, one_in(9) ? ABSENT : ts + below(99),
                        is_timed ? ts + 100 : ABSENT, is_timed ? ts + 100 + below(99) : ABSENT,
                        below(SITES), depth, thread, below(CALLSTACKS),
                        since(SINCE_GPU_NOTES, below(1 << 16), 0));
    }
}

/* The first context belongs to one thread, and the second to all. */
static void add_gpu_context(uint32_t id)
{
    builder_add_gpu_context(builder, (GpuContext){0, id, name_or_none(), id ? 0 : FIRST_TID,
                                                  (float)(1 + below(9)), (uint8_t)(1 + below(5)),
                                                  one_in(2), one_in(3), (uint64_t)below(2) << 40});
    const GpuContext *context = vec_last(&builder->trace->gpu_contexts);
    for (int64_t note = 0; note < 3; note++) {
        StringId note_name = name();
        int64_t query = below(2), value = double_to_bits((double)below(99));
        if (format < SINCE_GPU_NOTES)
            continue;
        builder_add_row(builder, builder_table(builder, context->note_names), note, note_name);
        builder_add_row(builder, builder_table(builder, context->notes), query, note, value);
    }
    for (uint32_t thread = 0; thread <= id; thread++)
        add_gpu_track(id, id ? FIRST_TID + thread : 0, thread);
}

static void add_system(void)
{
    int64_t clock = START;
    for (int i = 0; i < rows; i++) {
        int64_t ts = step(&clock);
        builder_add_row(builder, table(TABLE_CPU_SLICES), ts, i + 1 < rows ? below(2) : ABSENT,
                        below(CPUS), one_in(2) ? FIRST_TID : FIRST_SYSTEM_TID + below(3));
        builder_add_row(builder, table(TABLE_HARDWARE_SAMPLES), any_time(),
                        FIRST_ADDRESS + below(3), below(HARDWARE_KINDS));
    }
    for (int64_t i = 0; i < 3; i++)
        builder_add_row(builder, table(TABLE_SYSTEM_THREADS), FIRST_SYSTEM_TID + i,
                        i == 1 ? ABSENT : below(999), name(), name(), below(SPAN), below(99),
                        below(99));
}

Trace *random_trace(uint64_t seed, uint32_t version, int rows_in_a_table)
{
    random_seed(seed);
    builder = builder_new(test_budget);
    format = version;
    rows = rows_in_a_table;
    add_process();
    add_code();
    for (size_t i = 0; i < THREADS; i++)
        add_thread(i);
    add_frames();
    add_messages_and_sections();
    add_plot(PLOT_USER);
    add_plot(PLOT_CPU_USAGE);
    add_plot(PLOT_POWER);
    for (uint32_t i = 0; i < 2; i++) {
        add_pool(i);
        add_lock(i);
        add_gpu_context(i);
    }
    add_system();
    ck_assert(!builder->failed);
    Trace *trace = builder_finish(builder);
    builder_free(builder);
    return trace;
}
