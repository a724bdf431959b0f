/* The tables of what the system tells: samples, call stacks, symbols and scheduling. */
#include "analysis/untimed.h"
#include "analysis/waits/reasons.h"
#include "sql/declare.h"
#include "store/table_write.h"

/* Rows without times */

static const Table *stored_events(const SqlSource *source, size_t index)
{
    TableKind kind = source->table->kind;
    return kind <= TABLE_SWITCHES ? trace_thread_table(source->trace, index, kind)
                                  : trace_process_table(source->trace, index, kind);
}

static const Table *copy_without_times(Budget *budget, const Table *table)
{
    Table *copy = table_new(budget, table->kind);
    for (uint64_t row = table->first; copy && row < table->end; row++) {
        int64_t values[TABLE_MAX_COLUMNS];
        table_get_row(table, row, values);
        if (table->kind == TABLE_SWITCHES && values[SWITCH_START] == ABSENT)
            continue;
        if (table->kind == TABLE_SYSTEM_THREADS)
            values[SYSTEM_RUNNING_NS] = ABSENT;
        else if (table->kind == TABLE_SWITCHES)
            values[SWITCH_WAKEUP] = values[SWITCH_START] = values[SWITCH_DUR] = ABSENT;
        else if (table->kind == TABLE_CPU_SLICES)
            values[SLICE_TS] = values[SLICE_DUR] = ABSENT;
        else
            values[0] = ABSENT;
        if (!table_append(budget, copy, values))
            return NULL;
    }
    return copy && table_seal(budget, copy) ? copy : NULL;
}

/* The store keeps a missing time as the client sent it, so that a saved file is the same. Where
 * that is so, SQL reads a copy that holds NULL. */
static bool prepare_events(SqlSource *source, Error *error)
{
    const Trace *trace = source->trace;
    TableKind kind = source->table->kind;
    const Table **parts =
        (const Table **)mem_zeroed(source->budget, source->part_count, sizeof(Table *));
    source->prepared = (void *)parts;
    if (!parts)
        return fail_memory(error, source->budget);
    size_t process = SIZE_MAX;
    bool is_untimed = false;
    for (size_t i = 0; i < source->part_count; i++) {
        size_t owner = kind <= TABLE_SWITCHES ? trace->threads.items[i].process : i;
        if (process != owner) {
            process = owner;
            is_untimed = process_is_untimed(trace, process,
                                            kind == TABLE_SYSTEM_THREADS ? TABLE_CPU_SLICES : kind);
        }
        parts[i] = stored_events(source, i);
        if (is_untimed && !(kind == TABLE_SWITCHES && trace->threads.items[i].is_fiber))
            parts[i] = copy_without_times(source->budget, parts[i]);
        if (!parts[i])
            return fail_memory(error, source->budget);
    }
    return true;
}

static SqlPart system_events(const SqlSource *source, size_t index)
{
    TableKind kind = source->table->kind;
    SqlPart part = (kind <= TABLE_SWITCHES ? thread_events : process_events)(source, index);
    const Table *events = ((const Table *const *)source->prepared)[index];
    if (events != part.events)
        return (SqlPart){part.process, part.item, events, events->first, events->end};
    /* A thread that was woken and has not run yet has a last row without a start. */
    while (kind == TABLE_SWITCHES && part.end > part.first &&
           table_get(events, part.end - 1, SWITCH_START) == ABSENT)
        part.end--;
    return part;
}

/* samples, switch_samples and hardware_samples */

static const SqlColumn sample_columns[] = {
    {"ts", "Time, ns", &as_integer, STORED(SAMPLE_TS)},
    THREAD_COLUMNS(PART_INDEX),
    CALLSTACK_COLUMN(STORED(SAMPLE_CALLSTACK)),
    PROCESS_COLUMN,
    {0},
};

const SqlTable samples_table = {
    .name = "samples",
    .help =
        "Call stacks sampled on a CPU at a fixed rate. If the client could not time them, ts is "
        "0 throughout, as Tracy has it",
    .columns = sample_columns,
    .kind = TABLE_SAMPLES,
    .part_count = count_threads,
    .part = thread_events,
};

const SqlTable switch_samples_table = {
    .name = "switch_samples",
    .help = "Call stacks taken where a thread waited. ts is NULL if the client could not time them",
    .columns = sample_columns,
    .kind = TABLE_SWITCH_SAMPLES,
    .part_count = count_threads,
    .part = system_events,
    .prepare = prepare_events,
};

static const char *counter_name(const Trace *trace, int64_t kind)
{
    static const char *const names[] = {"cycles",     "instruction", "cache_reference",
                                        "cache_miss", "branch",      "branch_miss"};
    (void)trace;
    return (uint64_t)kind < COUNT_OF(names) ? names[kind] : NULL;
}

static const SqlDecoder as_counter = {CELL_TEXT, .text = counter_name};

static const SqlColumn hardware_columns[] = {
    {"ts", "Time, ns", &as_integer, STORED(HARDWARE_TS)},
    {"address", "The instruction", &as_integer, STORED(HARDWARE_ADDRESS)},
    {"kind", "cycles, instruction, cache_reference, cache_miss, branch or branch_miss", &as_counter,
     STORED(HARDWARE_KIND)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable hardware_samples_table = {
    .name = "hardware_samples",
    .help = "Samples of the CPU's counters",
    .columns = hardware_columns,
    .kind = TABLE_HARDWARE_SAMPLES,
    .part_count = count_processes,
    .part = system_events,
    .prepare = prepare_events,
};

/* callstack_frames */

static int64_t location_index(const Trace *trace, const Callstack *stack, uint64_t entry)
{
    return trace->callstack_entries.items[stack->first + entry];
}

/* An address that is not resolved still has a row. */
static uint64_t entry_rows(const Trace *trace, const Callstack *stack, uint64_t entry)
{
    uint32_t frames = trace->locations.items[location_index(trace, stack, entry)].count;
    return frames ? frames : 1;
}

static SqlPart callstack_part(const SqlSource *source, size_t index)
{
    const Callstack *stack = &source->trace->callstacks.items[index];
    SqlPart part = {stack->process, stack};
    for (uint32_t entry = 0; entry < stack->count; entry++)
        part.end += entry_rows(source->trace, stack, entry);
    return part;
}

enum { PLACE_ENTRY, PLACE_DEPTH }; /* an entry of the call stack, and the depth of its first row */

static int64_t row_location(SqlRow *row)
{
    const Trace *trace = row->source->trace;
    uint64_t *entry = &row->place[PLACE_ENTRY], *depth = &row->place[PLACE_DEPTH];
    if (row->number < *depth)
        *entry = *depth = 0;
    for (uint64_t rows; row->number >= *depth + (rows = entry_rows(trace, row->part.item, *entry));
         ++*entry)
        *depth += rows;
    return location_index(trace, row->part.item, *entry);
}

static int64_t row_frame(SqlRow *row)
{
    const Location *location = &row->source->trace->locations.items[row_location(row)];
    return location->count ? (int64_t)(location->first + row->number - row->place[PLACE_DEPTH])
                           : ABSENT;
}

static int64_t row_is_inline(SqlRow *row)
{
    const Location *location = &row->source->trace->locations.items[row_location(row)];
    return row->number - row->place[PLACE_DEPTH] + 1 < location->count;
}

static int64_t row_depth(SqlRow *row)
{
    return (int64_t)row->number;
}

static const char *frame_function(const Trace *trace, int64_t frame)
{
    return trace_string(trace, trace->frames.items[frame].function);
}

static const char *frame_file(const Trace *trace, int64_t frame)
{
    return trace_string(trace, trace->frames.items[frame].file);
}

static int64_t frame_line(const Trace *trace, int64_t frame)
{
    return trace->frames.items[frame].line;
}

static int64_t frame_symbol(const Trace *trace, int64_t frame)
{
    uint64_t symbol = trace->frames.items[frame].symbol;
    return symbol ? (int64_t)symbol : ABSENT;
}

static const char *image_of(const Trace *trace, int64_t location)
{
    return trace_string(trace, trace->locations.items[location].image);
}

static int64_t address_of(const Trace *trace, int64_t location)
{
    return (int64_t)location_address(&trace->locations.items[location]);
}

static const SqlDecoder as_function = {CELL_TEXT, NULL, frame_function, count_frames, "function"};
static const SqlDecoder as_file = {CELL_TEXT, .text = frame_file};
static const SqlDecoder as_line = {CELL_INTEGER, frame_line};
static const SqlDecoder as_symbol = {CELL_INTEGER, frame_symbol};
static const SqlDecoder as_image = {CELL_TEXT, .text = image_of};
static const SqlDecoder as_address = {CELL_INTEGER, address_of};

static const SqlColumn stack_frame_columns[] = {
    {"callstack_id", "Unique across processes", &as_callstack, PART_INDEX, .key = KEY_PART},
    {"depth", "0 is innermost", &as_integer, COMPUTED(row_depth)},
    {"function", "NULL if the address is not resolved", &as_function, COMPUTED(row_frame)},
    {"file", "Source file", &as_file, COMPUTED(row_frame)},
    {"line", "Source line", &as_line, COMPUTED(row_frame)},
    {"is_inline", "1 if it was inlined into the next frame", &as_integer, COMPUTED(row_is_inline)},
    {"image", "The program or library", &as_image, COMPUTED(row_location)},
    {"address", "The instruction; negative in the kernel", &as_address, COMPUTED(row_location)},
    {"symbol_address", "Joins symbols.address", &as_symbol, COMPUTED(row_frame)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable callstack_frames_table = {
    .name = "callstack_frames",
    .help = "The frames of every call stack, inlined ones too",
    .columns = stack_frame_columns,
    .part_count = count_callstacks,
    .part = callstack_part,
};

/* symbols */

static const SqlColumn symbol_columns[] = {
    {"address", "Where it starts", &as_integer, STORED(SYMBOL_ADDRESS)},
    {"name", "Function", &as_string, STORED(SYMBOL_NAME)},
    {"file", "Source file", &as_string, STORED(SYMBOL_FILE)},
    {"line", "Source line", &as_integer, STORED(SYMBOL_LINE)},
    {"image", "The program or library", &as_string, STORED(SYMBOL_IMAGE)},
    {"size", "Size of its code, bytes", &as_integer, STORED(SYMBOL_SIZE)},
    {"is_inline", "1 for an inlined function", &as_integer, STORED(SYMBOL_IS_INLINE)},
    {"call_file", "Where it was inlined", &as_string, STORED(SYMBOL_CALL_FILE)},
    {"call_line", "The line there", &as_integer, STORED(SYMBOL_CALL_LINE)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable symbols_table = {
    .name = "symbols",
    .help = "The functions seen in call stacks",
    .columns = symbol_columns,
    .kind = TABLE_SYMBOLS,
    .part_count = count_processes,
    .part = process_events,
};

/* context_switches, cpu_slices and system_threads */

static const char *state_words(const Trace *trace, int64_t state)
{
    (void)trace;
    return switch_state_name(state);
}

static const char *reason_words(const Trace *trace, int64_t reason)
{
    (void)trace;
    return switch_reason_name(reason);
}

static const SqlDecoder as_state = {CELL_TEXT, .text = state_words};
static const SqlDecoder as_reason = {CELL_TEXT, .text = reason_words};

static const SqlColumn switch_columns[] = {
    THREAD_COLUMNS(PART_INDEX),
    {"ts", "When it began to run, ns", &as_integer, STORED(SWITCH_START)},
    {"dur", "How long it ran, ns; NULL if it still does", &as_integer, STORED(SWITCH_DUR)},
    {"cpu", "The CPU", &as_integer, STORED(SWITCH_CPU)},
    {"wakeup_ts", "When it was woken, ns; after a preemption, the same as ts", &as_integer,
     STORED(SWITCH_WAKEUP)},
    {"reason", "Why it stopped, in Tracy's numbers", &as_integer, STORED(SWITCH_REASON)},
    {"state", "Its state after that, in Tracy's numbers", &as_integer, STORED(SWITCH_STATE)},
    {"host_tid", "For a fiber, the thread that ran it", &as_tid, STORED(SWITCH_FIBER_HOST)},
    PROCESS_COLUMN,
    {"state_name", "The state in words", &as_state, STORED(SWITCH_STATE)},
    {"reason_name", "The reason in words; only Windows gives one", &as_reason,
     STORED(SWITCH_REASON)},
    {0},
};

const SqlTable context_switches_table = {
    .name = "context_switches",
    .help = "One row for each time a thread or fiber ran",
    .columns = switch_columns,
    .kind = TABLE_SWITCHES,
    .part_count = count_threads,
    .part = system_events,
    .prepare = prepare_events,
};

static const SqlColumn slice_columns[] = {
    {"cpu", "The CPU", &as_integer, STORED(SLICE_CPU)},
    {"ts", "Start, ns", &as_integer, STORED(SLICE_TS)},
    {"dur", "Duration, ns; NULL if it never ended", &as_integer, STORED(SLICE_DUR)},
    {"tid", "Joins system_threads.tid", &as_integer, STORED(SLICE_TID)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable cpu_slices_table = {
    .name = "cpu_slices",
    .help = "What each CPU ran, in any program",
    .columns = slice_columns,
    .kind = TABLE_CPU_SLICES,
    .part_count = count_processes,
    .part = system_events,
    .prepare = prepare_events,
};

static const SqlColumn system_thread_columns[] = {
    {"tid", "Thread", &as_integer, STORED(SYSTEM_TID)},
    {"pid", "Its process", &as_integer, STORED(SYSTEM_PID)},
    {"program", "Its program", &as_string, STORED(SYSTEM_PROGRAM)},
    {"name", "Its name", &as_string, STORED(SYSTEM_NAME)},
    {"running_ns", "Time on a CPU, ns", &as_integer, STORED(SYSTEM_RUNNING_NS)},
    {"slices", "How often it ran", &as_integer, STORED(SYSTEM_REGIONS)},
    {"migrations", "How often it changed CPU", &as_integer, STORED(SYSTEM_MIGRATIONS)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable system_threads_table = {
    .name = "system_threads",
    .help = "The threads that the scheduler told of, in any program",
    .columns = system_thread_columns,
    .kind = TABLE_SYSTEM_THREADS,
    .part_count = count_processes,
    .part = system_events,
    .prepare = prepare_events,
};
