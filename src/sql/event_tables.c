/* The tables of what a program reports besides zones: frames, messages, plots, memory, locks and
 * sections. */
#include "sql/declare.h"

/* frames */

static SqlPart frame_set_part(const SqlSource *source, size_t index)
{
    const FrameSet *set = &source->trace->frame_sets.items[index];
    return events_part(source, set->process, set, set->frames);
}

static const char *set_name(const Trace *trace, int64_t set)
{
    return trace_frame_set_name(trace, (size_t)set);
}

const SqlDecoder as_frame_set = {CELL_TEXT, NULL, set_name, count_frame_sets, "frame set"};

static int64_t number_of_frame(SqlRow *row)
{
    return frame_number(row->source->trace, row->part.item, row->number);
}

static int64_t duration_of_frame(SqlRow *row)
{
    return frame_duration(row->source->trace, row->part.item, row->number);
}

static const SqlColumn frame_columns[] = {
    {"frame_set", "main for the default set", &as_frame_set, PART_INDEX},
    {"number", "As in Tracy's GUI and the frame tools", &as_integer, COMPUTED(number_of_frame)},
    {"ts", "Start, ns", &as_integer, STORED(FRAME_TS)},
    {"dur", "Duration, ns; NULL for the last mark of a continuous set", &as_integer,
     COMPUTED(duration_of_frame)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable frames_table = {
    .name = "frames",
    .help = "Every frame mark, those of start-up too",
    .columns = frame_columns,
    .part_count = count_frame_sets,
    .part = frame_set_part,
};

/* messages */

static const char *severity_text(const Trace *trace, int64_t severity)
{
    (void)trace;
    return severity_name(severity);
}

static size_t count_severities(const Trace *trace)
{
    (void)trace;
    return SEVERITY_FATAL + 1;
}

static const char *source_text(const Trace *trace, int64_t source)
{
    (void)trace;
    return source == SOURCE_USER ? "user" : "profiler";
}

static const SqlDecoder as_severity = {CELL_TEXT, NULL, severity_text, count_severities,
                                       "severity"};
static const SqlDecoder as_source = {CELL_TEXT, .text = source_text};

static const SqlColumn message_columns[] = {
    {"ts", "Time, ns", &as_integer, STORED(MESSAGE_TS)},
    THREAD_COLUMNS(STORED(MESSAGE_THREAD)),
    {"text", "The message", &as_string, STORED(MESSAGE_TEXT)},
    {"severity", "trace, debug, info, warning, error or fatal", &as_severity,
     STORED(MESSAGE_SEVERITY)},
    {"source", "user, or profiler for Tracy's own", &as_source, STORED(MESSAGE_SOURCE)},
    CALLSTACK_COLUMN(STORED(MESSAGE_CALLSTACK)),
    PROCESS_COLUMN,
    {0},
};

const SqlTable messages_table = {
    .name = "messages",
    .help = "Log messages",
    .columns = message_columns,
    .kind = TABLE_MESSAGES,
    .part_count = count_processes,
    .part = process_events,
};

/* plots */

static SqlPart plot_part(const SqlSource *source, size_t index)
{
    const Plot *plot = &source->trace->plots.items[index];
    return events_part(source, plot->process, plot, plot->points);
}

static const char *plot_name(const Trace *trace, int64_t plot)
{
    return trace_plot_name(trace, (size_t)plot);
}

static const char *plot_kind(const Trace *trace, int64_t plot)
{
    return plot_kind_name(trace->plots.items[plot].kind);
}

static const SqlDecoder as_plot_name = {CELL_TEXT, NULL, plot_name, count_plots, "plot name"};
static const SqlDecoder as_plot_kind = {CELL_TEXT, NULL, plot_kind, count_plots};

static const SqlColumn plot_columns[] = {
    {"name", "The plot", &as_plot_name, PART_INDEX},
    {"kind", "user for the program's own; else memory, cpu_usage or power", &as_plot_kind,
     PART_INDEX},
    {"ts", "Time, ns", &as_integer, STORED(POINT_TS)},
    {"value", "The value", &as_real, STORED(POINT_VALUE)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable plots_table = {
    .name = "plots",
    .help = "Every point of every plot",
    .columns = plot_columns,
    .part_count = count_plots,
    .part = plot_part,
};

/* allocations */

static SqlPart pool_part(const SqlSource *source, size_t index)
{
    const Pool *pool = &source->trace->pools.items[index];
    return events_part(source, pool->process, pool, pool->allocations);
}

static const char *pool_name(const Trace *trace, int64_t pool)
{
    return trace_pool_name(trace, (size_t)pool);
}

static const SqlDecoder as_pool_name = {CELL_TEXT, NULL, pool_name, count_pools, "pool"};

static int64_t free_time(SqlRow *row)
{
    int64_t lifetime = stored_value(row, ALLOC_LIFETIME);
    return lifetime == ABSENT ? ABSENT : stored_value(row, ALLOC_TS) + lifetime;
}

static const SqlColumn allocation_columns[] = {
    {"pool", "default for the unnamed pool", &as_pool_name, PART_INDEX},
    {"address", "Address", &as_integer, STORED(ALLOC_ADDRESS)},
    {"size", "Size, bytes", &as_integer, STORED(ALLOC_SIZE)},
    {"ts", "When it was allocated, ns", &as_integer, STORED(ALLOC_TS)},
    THREAD_COLUMNS(STORED(ALLOC_THREAD)),
    CALLSTACK_COLUMN(STORED(ALLOC_CALLSTACK)),
    {"free_ts", "When it was freed, ns; NULL if never", &as_integer, COMPUTED(free_time)},
    {"free_tid", "The thread that freed it", &as_tid, STORED(ALLOC_FREE_THREAD)},
    {"free_callstack_id", "The call stack of the free", &as_callstack,
     STORED(ALLOC_FREE_CALLSTACK)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable allocations_table = {
    .name = "allocations",
    .help = "Every allocation, with its free",
    .columns = allocation_columns,
    .part_count = count_pools,
    .part = pool_part,
};

/* locks and lock_events */

static SqlPart lock_part(const SqlSource *source, size_t index)
{
    const Lock *lock = &source->trace->locks.items[index];
    return item_part(lock->process, lock);
}

static const SqlColumn lock_columns[] = {
    {"id", "Unique within its process", &as_lock_id, PART_INDEX},
    {"name", "The name given at run time, else its declaration", &as_lock_name, PART_INDEX},
    {"is_shared", "1 for a readers-writer lock", &as_integer, FIELD(Lock, is_shared)},
    {"file", "Source file", &as_site_file, FIELD(Lock, site)},
    {"line", "Source line", &as_site_line, FIELD(Lock, site)},
    {"created_ts", "When it was made, ns", &as_integer, FIELD(Lock, announce_ts)},
    {"destroyed_ts", "When it was destroyed, ns; NULL if never", &as_integer,
     FIELD(Lock, terminate_ts)},
    SITE_ID_COLUMN(FIELD(Lock, site)),
    PROCESS_COLUMN,
    {0},
};

const SqlTable locks_table = {
    .name = "locks",
    .help = "Instrumented locks",
    .columns = lock_columns,
    .part_count = count_locks,
    .part = lock_part,
};

static SqlPart lock_events_part(const SqlSource *source, size_t index)
{
    const Lock *lock = &source->trace->locks.items[index];
    return events_part(source, lock->process, lock, lock->events);
}

static const char *lock_kind_text(const Trace *trace, int64_t kind)
{
    (void)trace;
    return lock_event_name(kind);
}

static size_t count_lock_kinds(const Trace *trace)
{
    (void)trace;
    return LOCK_RELEASE_SHARED + 1;
}

static const SqlDecoder as_lock_kind = {CELL_TEXT, NULL, lock_kind_text, count_lock_kinds,
                                        "kind of lock event"};

static const SqlColumn lock_event_columns[] = {
    {"lock_id", "Joins locks.id", &as_lock_id, PART_INDEX},
    {"name", "The lock's name", &as_lock_name, PART_INDEX},
    {"ts", "Time, ns", &as_integer, STORED(LOCK_TS)},
    THREAD_COLUMNS(STORED(LOCK_THREAD)),
    {"kind", "wait, obtain or release, or one of those with _shared", &as_lock_kind,
     STORED(LOCK_KIND)},
    {"site_id", "Where it was marked with LockMark; joins sites.id", &as_site_id,
     STORED(LOCK_MARK_SITE)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable lock_events_table = {
    .name = "lock_events",
    .help = "Every wait for a lock, obtain and release",
    .columns = lock_event_columns,
    .part_count = count_locks,
    .part = lock_events_part,
};

/* sections */

static int64_t category_name(SqlRow *row)
{
    const Table *categories =
        trace_process_table(row->source->trace, row->part_index, TABLE_SECTION_CATEGORIES);
    int64_t category = stored_value(row, SECTION_CATEGORY);
    for (uint64_t at = categories->end; at > categories->first; at--)
        if (table_get(categories, at - 1, CATEGORY_ID) == category)
            return table_get(categories, at - 1, CATEGORY_NAME);
    return 0;
}

static const SqlColumn section_columns[] = {
    {"category", "The category's name", &as_string, COMPUTED(category_name)},
    {"text", "The section's name", &as_string, STORED(SECTION_TEXT)},
    {"ts", "Start, ns", &as_integer, STORED(SECTION_TS)},
    {"dur", "Duration, ns; NULL if it never ended", &as_integer, STORED(SECTION_DUR)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable sections_table = {
    .name = "sections",
    .help = "Named phases of the program",
    .columns = section_columns,
    .kind = TABLE_SECTIONS,
    .part_count = count_processes,
    .part = process_events,
};
