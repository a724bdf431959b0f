/* The table of links: the arrows that an imported trace draws between zones. */
#include "sql/declare.h"

#include "store/zones.h"

/* The id of the innermost zone that is open at a time, or of the first to begin from then on. */
static int64_t zone_at(const SqlRow *row, int thread_column, int ts_column, bool is_next)
{
    const Trace *trace = row->source->trace;
    size_t thread = (size_t)stored_value(row, thread_column);
    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    int64_t ts = stored_value(row, ts_column);
    uint64_t found = is_next ? table_seek(zones, ts) : zone_open_at(zones, ts + 1);
    return found < zones->end ? zone_id(trace, thread, found) : ABSENT;
}

static int64_t from_zone(SqlRow *row)
{
    return zone_at(row, LINK_THREAD, LINK_TS, false);
}

static int64_t to_zone(SqlRow *row)
{
    return zone_at(row, LINK_TO_THREAD, LINK_TO_TS, stored_value(row, LINK_TO_NEXT) != 0);
}

static int64_t to_process(SqlRow *row)
{
    return row->source->trace->threads.items[stored_value(row, LINK_TO_THREAD)].process;
}

static const SqlColumn link_columns[] = {
    {"name", "The arrow's name", &as_string, STORED(LINK_NAME)},
    {"category", "Its category", &as_string, STORED(LINK_CATEGORY)},
    {"ts", "When it starts, ns", &as_integer, STORED(LINK_TS)},
    THREAD_COLUMNS(STORED(LINK_THREAD)),
    {"zone_id", "The zone it starts in; joins zones.id", &as_integer, COMPUTED(from_zone)},
    {"to_ts", "When it ends, ns", &as_integer, STORED(LINK_TO_TS)},
    {"to_tid", "The thread it ends on", &as_tid, STORED(LINK_TO_THREAD)},
    {"to_zone_id", "The zone it leads to", &as_integer, COMPUTED(to_zone)},
    {"to_process_id", "That zone's process", &as_integer, COMPUTED(to_process)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable links_table = {
    .name = "links",
    .help = "The flow arrows of a Chrome trace",
    .columns = link_columns,
    .kind = TABLE_LINKS,
    .part_count = count_processes,
    .part = process_events,
};
