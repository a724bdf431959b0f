/* The tables about the processes themselves and their threads. */
#include "sql/declare.h"

/* processes */

static SqlPart process_part(const SqlSource *source, size_t index)
{
    return item_part((int64_t)index, &source->trace->processes.items[index]);
}

static int64_t known(const Trace *trace, int64_t number)
{
    (void)trace;
    return number ? number : ABSENT;
}

static const char *end_reason(const Trace *trace, int64_t process)
{
    return end_reason_name(trace->processes.items[process].end_reason);
}

static int64_t exit_code(const Trace *trace, int64_t process)
{
    return exit_number(trace->processes.items[process].exit, EXIT_WITH_CODE);
}

static int64_t exit_signal(const Trace *trace, int64_t process)
{
    return exit_number(trace->processes.items[process].exit, EXIT_BY_SIGNAL);
}

static const SqlDecoder as_known = {CELL_INTEGER, known};
const SqlDecoder as_end_reason = {CELL_TEXT, .text = end_reason};
const SqlDecoder as_exit_code = {CELL_INTEGER, exit_code};
const SqlDecoder as_exit_signal = {CELL_INTEGER, exit_signal};

static const SqlColumn process_columns[] = {
    {"process_id", "The member of a group, from 0", &as_integer, PART_INDEX, .key = KEY_PART},
    {"pid", "The operating system's id", &as_integer, FIELD(Process, pid)},
    {"program", "The program's name", &as_string, FIELD(Process, program)},
    {"capture_name", "The capture's title", &as_string, FIELD(Process, capture_name)},
    {"host_info", "System, compiler, host and CPU, a line each", &as_string,
     FIELD(Process, host_info)},
    {"first_ts", "Where its data begins, ns", &as_integer, FIELD(Process, first_time)},
    {"last_ts", "Where its data ends, ns", &as_integer, FIELD(Process, last_time)},
    {"clock_offset_ns", "What was added to its times to align it in a group", &as_integer,
     FIELD(Process, clock_offset)},
    {"capture_time_s", "When it was captured, in seconds since 1970", &as_known,
     FIELD(Process, capture_time)},
    {"timer_resolution_ns", "The timer's step", &as_known, FIELD(Process, resolution)},
    {"sampling_period_ns", "Time between samples", &as_known, FIELD(Process, sampling_period)},
    {"protocol", "Tracy's wire protocol, if captured live", &as_known, FIELD(Process, protocol)},
    {"on_demand", "1 for an on-demand client", &as_integer, FIELD(Process, on_demand)},
    OUTCOME_COLUMNS,
    {"label", "What tells it from other processes of its program", &as_string,
     FIELD(Process, label)},
    {"host", "The machine's name", &as_string, FIELD(Process, host)},
    {"command", "The program and the files among its arguments, if collected on its host",
     &as_string, FIELD(Process, command)},
    {"parent_pid", "The pid that started it, likewise", &as_known, FIELD(Process, parent_pid)},
    {0},
};

const SqlTable processes_table = {
    .name = "processes",
    .help = "The captured process, or the members of a group",
    .columns = process_columns,
    .part_count = count_processes,
    .part = process_part,
};

/* threads */

static SqlPart thread_part(const SqlSource *source, size_t index)
{
    const Thread *thread = &source->trace->threads.items[index];
    return item_part(thread->process, thread);
}

static int64_t zone_count(const Trace *trace, int64_t thread)
{
    return (int64_t)table_count(trace_thread_table(trace, (size_t)thread, TABLE_ZONES));
}

static const SqlDecoder as_zone_count = {CELL_INTEGER, zone_count};

static const SqlColumn thread_columns[] = {
    {"tid", "The operating system's id; for a fiber, Tracy's", &as_tid, PART_INDEX},
    {"name", "Its name", &as_thread_name, PART_INDEX},
    {"is_fiber", "1 for a fiber", &as_integer, FIELD(Thread, is_fiber)},
    {"zone_count", "How many zones it has", &as_zone_count, PART_INDEX},
    OUTCOME_COLUMNS,
    PROCESS_COLUMN,
    {0},
};

const SqlTable threads_table = {
    .name = "threads",
    .help = "Threads and fibers",
    .columns = thread_columns,
    .part_count = count_threads,
    .part = thread_part,
};

/* crashes */

static SqlPart crash_part(const SqlSource *source, size_t index)
{
    const Crash *crash = &source->trace->processes.items[index].crash;
    return (SqlPart){(int64_t)index, crash, .end = crash->happened};
}

static const SqlColumn crash_columns[] = {
    THREAD_COLUMNS(FIELD(Crash, thread)),
    {"ts", "Time, ns", &as_integer, FIELD(Crash, ts)},
    {"message", "The reason", &as_string, FIELD(Crash, message)},
    CALLSTACK_COLUMN(FIELD(Crash, callstack)),
    PROCESS_COLUMN,
    {0},
};

const SqlTable crashes_table = {
    .name = "crashes",
    .help = "The crash of each process that had one",
    .columns = crash_columns,
    .part_count = count_processes,
    .part = crash_part,
};

/* app_info */

static const SqlColumn app_info_columns[] = {
    {"text", "The text", &as_string, STORED(APP_INFO_TEXT)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable app_info_table = {
    .name = "app_info",
    .help = "What the program said of itself with TracyAppInfo",
    .columns = app_info_columns,
    .kind = TABLE_APP_INFO,
    .part_count = count_processes,
    .part = process_events,
};

/* oddities: a part for each process and kind */

static size_t count_oddities(const Trace *trace)
{
    return trace->processes.count * ODDITY_COUNT;
}

static int64_t oddity_count(const Trace *trace, int64_t part)
{
    return (int64_t)trace->processes.items[part / ODDITY_COUNT].oddities[part % ODDITY_COUNT];
}

static SqlPart oddity_part(const SqlSource *source, size_t index)
{
    return (SqlPart){(int64_t)(index / ODDITY_COUNT),
                     .end = oddity_count(source->trace, (int64_t)index) != 0};
}

static const char *name_of_oddity(const Trace *trace, int64_t part)
{
    (void)trace;
    return oddity_name(part % ODDITY_COUNT);
}

static const char *meaning_of_oddity(const Trace *trace, int64_t part)
{
    (void)trace;
    return oddity_meaning(part % ODDITY_COUNT);
}

static const SqlDecoder as_oddity_name = {CELL_TEXT, .text = name_of_oddity};
static const SqlDecoder as_oddity_count = {CELL_INTEGER, oddity_count};
static const SqlDecoder as_oddity_meaning = {CELL_TEXT, .text = meaning_of_oddity};

static const SqlColumn oddity_columns[] = {
    {"name", "The kind", &as_oddity_name, PART_INDEX},
    {"count", "How often it happened", &as_oddity_count, PART_INDEX},
    {"meaning", "What it means", &as_oddity_meaning, PART_INDEX},
    PROCESS_COLUMN,
    {0},
};

const SqlTable oddities_table = {
    .name = "oddities",
    .help = "What was odd in the capture, such as unmatched frees",
    .columns = oddity_columns,
    .part_count = count_oddities,
    .part = oddity_part,
};
