/* The tables of zones, on the CPU and the GPU, and of their source locations. */
#include "analysis/zones/track.h"
#include "sql/declare.h"
#include "store/gpu_work.h"

/* zones */

/* Rows `from` to `to` are at `depth` or deeper and the row before them is not, which makes that
 * row the parent of those at `depth`. Remembering the latest such run for each depth means that a
 * scan never walks back over the same rows twice. */
typedef struct {
    const Table *zones;
    int64_t depth;
    uint64_t from, to;
} SiblingRun;

enum { SIBLING_RUNS = 2048, RUNS_BETWEEN_THREADS = 37 };

static bool prepare_zones(SqlSource *source, Error *error)
{
    source->prepared = mem_zeroed(source->budget, SIBLING_RUNS, sizeof(SiblingRun));
    return source->prepared || fail_memory(error, source->budget);
}

static SiblingRun *run_slot(const SqlRow *row, int64_t depth)
{
    SiblingRun *runs = row->source->prepared;
    return &runs[(row->part_index * RUNS_BETWEEN_THREADS + (uint64_t)depth) % SIBLING_RUNS];
}

/* The earliest row known to start a run at `depth` or deeper that holds row `number`. */
static uint64_t run_start(const SqlRow *row, int64_t depth, uint64_t number)
{
    const SiblingRun *run = run_slot(row, depth);
    bool holds = run->zones == row->part.events && run->depth == depth && run->from <= number &&
                 number <= run->to;
    return holds ? run->from : number;
}

static uint64_t find_parent_row(const SqlRow *row)
{
    const Table *zones = row->part.events;
    int column = table_depth_column(zones);
    int64_t depth = stored_value(row, column);
    if (depth == 0)
        return NO_ROW;
    uint64_t from = run_start(row, depth, row->number);
    while (from > zones->first) {
        uint64_t before = from - 1;
        int64_t its_depth = table_get(zones, before, column);
        if (its_depth < depth)
            break;
        from = run_start(row, depth, run_start(row, its_depth, before));
        if (from == before && table_bounds(zones, before, column).min >= depth)
            from -= from % CHUNK_ROWS;
    }
    SiblingRun *run = run_slot(row, depth);
    if (run->zones != zones || run->depth != depth || run->from != from || run->to < row->number)
        *run = (SiblingRun){zones, depth, from, row->number};
    return from > zones->first ? from - 1 : NO_ROW;
}

/* Two columns ask for it, so the row remembers the last answer. */
static uint64_t parent_row(SqlRow *row)
{
    if (row->place[0] != row->number + 1) {
        row->place[0] = row->number + 1;
        row->place[1] = find_parent_row(row);
    }
    return row->place[1];
}

static Track track_of(const SqlRow *row)
{
    return track_at(row->source->trace, row->source->table->kind, row->part_index);
}

static int64_t parent_id(SqlRow *row)
{
    uint64_t parent = parent_row(row);
    Track track = track_of(row);
    return parent == NO_ROW ? ABSENT : track_zone_id(&track, parent);
}

static int64_t parent_site(SqlRow *row)
{
    const Table *zones = row->part.events;
    uint64_t parent = parent_row(row);
    return parent == NO_ROW
               ? ABSENT
               : table_get(zones, parent, zones->kind == TABLE_ZONES ? ZONE_SITE : GPU_SITE);
}

static int64_t own_id(SqlRow *row)
{
    Track track = track_of(row);
    return track_zone_id(&track, row->number);
}

/* clang-format off */
#define PARENT_ID_COLUMN \
    {"parent_id", "The enclosing zone; NULL at the top", &as_integer, COMPUTED(parent_id), \
     .key = KEY_PARENT_ZONE}
#define PARENT_NAME_COLUMN \
    {"parent_name", "The enclosing zone's name, without a join", &as_site_name, \
     COMPUTED(parent_site)}
/* clang-format on */

static ZoneExtra extra_of(const SqlRow *row)
{
    int64_t extra = stored_value(row, ZONE_EXTRA);
    return extra ? zone_extra(row->source->trace, row->part_index, extra) : (ZoneExtra){0};
}

static int64_t custom_name(SqlRow *row)
{
    return extra_of(row).name;
}

static int64_t zone_text(SqlRow *row)
{
    return extra_of(row).text;
}

static int64_t zone_callstack(SqlRow *row)
{
    return extra_of(row).callstack;
}

static const SqlColumn zone_columns[] = {
    {"id", "The zone_id that tools take", &as_integer, COMPUTED(own_id), .key = KEY_ZONE},
    PARENT_ID_COLUMN,
    THREAD_COLUMNS(PART_INDEX),
    {"depth", "Nesting, from 0", &as_integer, STORED(ZONE_DEPTH)},
    {"ts", "Start, ns", &as_integer, STORED(ZONE_TS)},
    {"dur", "Duration, ns; NULL if it never ended", &as_integer, STORED(ZONE_DUR)},
    {"self_dur", "dur less that of its finished children, ns", &as_integer, STORED(ZONE_SELF)},
    {"reentrant", "1 if an ancestor has the same source location", &as_integer,
     STORED(ZONE_REENTRANT)},
    SITE_COLUMNS(STORED(ZONE_SITE)),
    {"custom_name", "The name given at run time", &as_string, COMPUTED(custom_name)},
    {"text", "Zone text and values, joined by newlines", &as_string, COMPUTED(zone_text)},
    CALLSTACK_COLUMN(COMPUTED(zone_callstack)),
    SITE_ID_COLUMN(STORED(ZONE_SITE)),
    PROCESS_COLUMN,
    PARENT_NAME_COLUMN,
    {0},
};

const SqlTable zones_table = {
    .name = "zones",
    .help = "Every CPU zone, by thread and then in the order they began",
    .columns = zone_columns,
    .kind = TABLE_ZONES,
    .part_count = count_threads,
    .part = thread_events,
    .prepare = prepare_zones,
};

/* sites */

/* The store does not say whose a site is, so with several processes their events must tell. */
enum { UNUSED_SITE = 0, SHARED_SITE = -1 }; /* else 1 + the process */

static void claim_site(int64_t *users, int64_t site, uint32_t process)
{
    if (site != ABSENT && users[site] != process + 1)
        users[site] = users[site] == UNUSED_SITE ? (int64_t)process + 1 : SHARED_SITE;
}

static bool claim_sites(SqlSource *source, TableId table, int column, uint32_t process,
                        Error *error)
{
    int64_t sites[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(trace_table(source->trace, table), ALL_TIME);
         scan_next(&scan, &span);) {
        table_read(scan.table, span, column, sites);
        for (size_t i = 0; i < span.count; i++)
            claim_site(source->prepared, sites[i], process);
        if (!progress_check(source->progress, error))
            return false;
    }
    return true;
}

static bool prepare_sites(SqlSource *source, Error *error)
{
    const Trace *trace = source->trace;
    if (trace->processes.count == 1)
        return true;
    source->prepared = mem_zeroed(source->budget, trace->sites.count, sizeof(int64_t));
    if (!source->prepared)
        return fail_memory(error, source->budget);
    bool going = true;
    for (size_t i = 0; i < trace->threads.count && going; i++) {
        const Thread *thread = &trace->threads.items[i];
        going = claim_sites(source, thread_table_id(thread, TABLE_ZONES), ZONE_SITE,
                            thread->process, error);
    }
    for (size_t i = 0; i < trace->gpu_tracks.count && going; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[i];
        going = claim_sites(source, track->zones, GPU_SITE,
                            trace->gpu_contexts.items[track->context].process, error);
    }
    for (size_t i = 0; i < trace->locks.count && going; i++) {
        const Lock *lock = &trace->locks.items[i];
        claim_site(source->prepared, lock->site, lock->process);
        going = claim_sites(source, lock->events, LOCK_MARK_SITE, lock->process, error);
    }
    return going;
}

static SqlPart site_part(const SqlSource *source, size_t site)
{
    const int64_t *users = source->prepared;
    int64_t user = users ? users[site] : 1;
    return item_part(user > 0 ? user - 1 : ABSENT, &source->trace->sites.items[site]);
}

static const SqlColumn site_columns[] = {
    {"id", "Valid within this instance", &as_site_id, PART_INDEX, .key = KEY_PART},
    SITE_COLUMNS(PART_INDEX),
    {"is_dynamic", "1 if it was made at run time", &as_integer, FIELD(Site, is_dynamic)},
    {"process_id", "The member of a group; NULL if several use it, or none", &as_integer,
     FROM_PROCESS},
    {0},
};

const SqlTable sites_table = {
    .name = "sites",
    .help = "The source locations of zones, GPU zones and locks",
    .columns = site_columns,
    .part_count = count_sites,
    .part = site_part,
    .prepare = prepare_sites,
};

/* gpu_contexts and gpu_zones */

static SqlPart context_part(const SqlSource *source, size_t index)
{
    const GpuContext *context = &source->trace->gpu_contexts.items[index];
    return item_part(context->process, context);
}

static int64_t device_number(SqlRow *row)
{
    return gpu_context_queue(row->source->trace, row->part.item).device;
}

static int64_t queue_number(SqlRow *row)
{
    return gpu_context_queue(row->source->trace, row->part.item).queue;
}

static const SqlColumn context_columns[] = {
    {"id", "Unique within its process", &as_integer, FIELD(GpuContext, id)},
    {"name", "Its name, if it was given one", &as_string, FIELD(GpuContext, name)},
    {"calibrated", "1 if its clock is kept in step with the CPU's", &as_integer,
     FIELD(GpuContext, calibrated)},
    {"placeholder", "1 if it was used but never announced", &as_integer,
     FIELD(GpuContext, placeholder)},
    OUTCOME_COLUMNS,
    PROCESS_COLUMN,
    {"device", "The GPU's number, if the trace tells", &as_integer, COMPUTED(device_number)},
    {"stream", "The queue's number on that GPU", &as_integer, COMPUTED(queue_number)},
    {0},
};

const SqlTable gpu_contexts_table = {
    .name = "gpu_contexts",
    .help = "GPU queues",
    .columns = context_columns,
    .part_count = count_gpu_contexts,
    .part = context_part,
};

static SqlPart track_part(const SqlSource *source, size_t index)
{
    const GpuTrack *track = &source->trace->gpu_tracks.items[index];
    const GpuContext *context = &source->trace->gpu_contexts.items[track->context];
    return events_part(source, context->process, context, track->zones);
}

static int64_t time_between(const SqlRow *row, int start_column, int end_column)
{
    int64_t start = stored_value(row, start_column), end = stored_value(row, end_column);
    return start == ABSENT || end == ABSENT ? ABSENT : end > start ? end - start : 0;
}

static int64_t gpu_duration(SqlRow *row)
{
    return time_between(row, GPU_START, GPU_END);
}

static int64_t gpu_self_time(SqlRow *row)
{
    Track track = track_of(row);
    return track_get(&track, row->number, ZONE_SELF);
}

static int64_t cpu_duration(SqlRow *row)
{
    return time_between(row, GPU_CPU_START, GPU_CPU_END);
}

static int64_t launch_time(SqlRow *row)
{
    int64_t zone[TABLE_MAX_COLUMNS];
    table_get_row(row->part.events, row->number, zone);
    return gpu_launch_time(zone);
}

static int64_t bytes_moved(SqlRow *row)
{
    int64_t zone[TABLE_MAX_COLUMNS];
    table_get_row(row->part.events, row->number, zone);
    return gpu_work_args(row->source->trace, row->part.item, zone).values[GPU_ARG_BYTES];
}

static const char *work_kind(const Trace *trace, int64_t site)
{
    return gpu_work_kind_name(gpu_work_kind(trace, site));
}

static const SqlDecoder as_work_kind = {CELL_TEXT, .text = work_kind};

static const SqlColumn gpu_zone_columns[] = {
    {"context_id", "Joins gpu_contexts.id", &as_integer, FIELD(GpuContext, id)},
    SITE_COLUMNS(STORED(GPU_SITE)),
    {"depth", "Nesting, from 0", &as_integer, STORED(GPU_DEPTH)},
    {"ts", "Start on the GPU, ns; NULL if never reported", &as_integer, STORED(GPU_START)},
    {"dur", "Duration on the GPU, ns; NULL if never reported", &as_integer, COMPUTED(gpu_duration)},
    {"cpu_ts", "When the CPU began to issue it, ns; NULL if that is not in the trace", &as_integer,
     COMPUTED(launch_time)},
    {"cpu_dur", "How long that took, ns", &as_integer, COMPUTED(cpu_duration)},
    THREAD_COLUMNS(STORED(GPU_THREAD)),
    CALLSTACK_COLUMN(STORED(GPU_CALLSTACK)),
    SITE_ID_COLUMN(STORED(GPU_SITE)),
    PROCESS_COLUMN,
    {"id", "The zone_id that tools take; always negative", &as_integer, COMPUTED(own_id),
     .key = KEY_ZONE},
    PARENT_ID_COLUMN,
    PARENT_NAME_COLUMN,
    {"self_dur", "dur less that of its finished children, ns", &as_integer,
     COMPUTED(gpu_self_time)},
    {"kind", "kernel, gpu_memcpy or gpu_memset; NULL for Tracy's own zones", &as_work_kind,
     STORED(GPU_SITE)},
    {"bytes", "The size of a copy or fill", &as_integer, COMPUTED(bytes_moved)},
    {0},
};

const SqlTable gpu_zones_table = {
    .name = "gpu_zones",
    .help = "Every GPU zone",
    .columns = gpu_zone_columns,
    .kind = TABLE_GPU_ZONES,
    .part_count = count_gpu_tracks,
    .part = track_part,
    .prepare = prepare_zones,
};
