/* The native analyses as tables. Each runs once, when a statement names its table. */
#include "analysis/frames/frames.h"
#include "analysis/waits/locks.h"
#include "analysis/zones/stats.h"
#include "sql/declare.h"

static Scope scope_of(const SqlSource *source, Budget *budget, Error *error)
{
    return (Scope){source->trace, source->filter, budget, source->progress, error};
}

/* zone_stats and gpu_zone_stats */

typedef struct {
    uint32_t process;
    ZoneRow row;
} ProcessZoneRow;

typedef VEC(ProcessZoneRow) ProcessZoneRows;

static bool add_process_rows(const SqlSource *source, const Scope *scope, uint32_t process,
                             ProcessZoneRows *all)
{
    ZoneRows rows;
    if (!zone_rows(scope, source->table->kind, NULL, &rows))
        return false;
    zone_rows_sort(source->trace, &rows, SORT_SELF);
    for (size_t i = 0; i < rows.count; i++) {
        ZoneRow row = rows.items[i];
        if (row.stats.count == 0)
            row.stats.min_ns = row.stats.max_ns = row.mean_ns = row.p50_ns = row.p90_ns =
                row.p99_ns = ABSENT;
        if (!vec_push(source->budget, all, (ProcessZoneRow){process, row}))
            return scope_out_of_memory(scope);
    }
    return progress_check(scope->progress, scope->error);
}

/* Narrows the scope to one process. `masks` has room for the processes and then the threads. */
static void keep_to_process(Scope *scope, size_t process, bool *masks)
{
    const Trace *trace = scope->trace;
    bool *threads = masks + trace->processes.count;
    for (size_t i = 0; i < trace->processes.count; i++)
        masks[i] = i == process;
    for (size_t i = 0; i < trace->threads.count; i++)
        threads[i] = trace->threads.items[i].process == process && scope_has_thread(scope, i);
    scope->filter.processes = masks;
    scope->filter.threads = scope->filter.threads ? threads : NULL;
}

static bool prepare_zone_stats(SqlSource *source, Error *error)
{
    const Trace *trace = source->trace;
    ProcessZoneRows all = {0};
    bool *masks = mem_zeroed(source->budget, trace->processes.count + trace->threads.count, 1);
    bool going = masks || fail_memory(error, source->budget);
    for (uint32_t process = 0; process < trace->processes.count && going; process++) {
        if (!filter_has_process(&source->filter, process))
            continue;
        Scope scope = scope_of(source, budget_new(source->budget, 0), error);
        if (!scope.budget)
            return fail_memory(error, source->budget);
        if (trace->processes.count > 1)
            keep_to_process(&scope, process, masks);
        going = add_process_rows(source, &scope, process, &all);
        budget_release(scope.budget);
    }
    source->prepared = all.items;
    source->part_count = all.count;
    return going;
}

static SqlPart zone_stats_part(const SqlSource *source, size_t index)
{
    const ProcessZoneRow *found = (const ProcessZoneRow *)source->prepared + index;
    return item_part(found->process, &found->row);
}

static const SqlColumn zone_stats_columns[] = {
    SITE_COLUMNS(FIELD(ZoneRow, site)),
    {"count", "Finished zones", &as_integer, FIELD(ZoneRow, stats.count)},
    {"open_count", "Zones that never ended", &as_integer, FIELD(ZoneRow, stats.open_count)},
    {"total_ns", "Sum of durations", &as_integer, FIELD(ZoneRow, stats.total_ns)},
    {"self_ns", "The same, less finished children", &as_integer, FIELD(ZoneRow, stats.self_ns)},
    {"non_reentrant_count", "Those not inside a zone of the same location", &as_integer,
     FIELD(ZoneRow, stats.non_reentrant_count)},
    {"non_reentrant_ns", "Their time", &as_integer, FIELD(ZoneRow, stats.non_reentrant_ns)},
    {"min_ns", "Shortest", &as_integer, FIELD(ZoneRow, stats.min_ns)},
    {"max_ns", "Longest", &as_integer, FIELD(ZoneRow, stats.max_ns)},
    {"mean_ns", "Mean", &as_integer, FIELD(ZoneRow, mean_ns)},
    {"p50_ns", "Median, to within 1/64", &as_integer, FIELD(ZoneRow, p50_ns)},
    {"p90_ns", "90th percentile, likewise", &as_integer, FIELD(ZoneRow, p90_ns)},
    {"p99_ns", "99th percentile, likewise", &as_integer, FIELD(ZoneRow, p99_ns)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable zone_stats_table = {
    .name = "zone_stats",
    .help = "Totals for each source location and process: far faster than GROUP BY on zones",
    .columns = zone_stats_columns,
    .kind = TABLE_ZONES,
    .part = zone_stats_part,
    .prepare = prepare_zone_stats,
};

const SqlTable gpu_zone_stats_table = {
    .name = "gpu_zone_stats",
    .help = "The same for GPU zones, by their time on the GPU",
    .columns = zone_stats_columns,
    .kind = TABLE_GPU_ZONES,
    .part = zone_stats_part,
    .prepare = prepare_zone_stats,
};

/* frame_stats */

static bool prepare_frame_stats(SqlSource *source, Error *error)
{
    const Trace *trace = source->trace;
    Scope scope = scope_of(source, source->budget, error);
    FrameStats *all = mem_zeroed(source->budget, trace->frame_sets.count, sizeof *all);
    if (!all)
        return scope_out_of_memory(&scope);
    for (size_t set = 0; set < trace->frame_sets.count; set++) {
        FrameStats *stats = &all[source->part_count];
        if (!frames_measure(&scope, set, stats))
            return false;
        size_t count = stats->frames.count;
        vec_free(&stats->frames);
        stats->frames.count = count; /* all that is shown of them */
        source->part_count += count > 0;
    }
    source->prepared = all;
    return true;
}

static SqlPart frame_stats_part(const SqlSource *source, size_t index)
{
    const FrameStats *stats = (const FrameStats *)source->prepared + index;
    return item_part(source->trace->frame_sets.items[stats->set].process, stats);
}

static const SqlColumn frame_stats_columns[] = {
    {"frame_set", "main for the default set", &as_frame_set, FIELD(FrameStats, set)},
    {"count", "Whole frames", &as_integer, FIELD(FrameStats, frames.count)},
    {"total_ns", "Sum of durations", &as_integer, FIELD(FrameStats, total_ns)},
    {"min_ns", "Shortest", &as_integer, FIELD(FrameStats, min_ns)},
    {"max_ns", "Longest", &as_integer, FIELD(FrameStats, max_ns)},
    {"p50_ns", "Median", &as_integer, FIELD(FrameStats, p50_ns)},
    {"p90_ns", "90th percentile", &as_integer, FIELD(FrameStats, p90_ns)},
    {"p99_ns", "99th percentile", &as_integer, FIELD(FrameStats, p99_ns)},
    {"hitch_ns", "A longer frame counts as a hitch", &as_integer, FIELD(FrameStats, hitch_ns)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable frame_stats_table = {
    .name = "frame_stats",
    .help = "Frame times for each set, without the marks of start-up and shutdown",
    .columns = frame_stats_columns,
    .part = frame_stats_part,
    .prepare = prepare_frame_stats,
};

/* lock_stats */

static bool prepare_lock_stats(SqlSource *source, Error *error)
{
    Scope scope = scope_of(source, source->budget, error);
    LockReport report;
    if (!locks_measure(&scope, NULL, &report))
        return false;
    source->prepared = report.locks.items;
    source->part_count = report.locks.count;
    return true;
}

static SqlPart lock_stats_part(const SqlSource *source, size_t index)
{
    const LockStats *stats = (const LockStats *)source->prepared + index;
    return item_part(source->trace->locks.items[stats->lock].process, stats);
}

static const SqlColumn lock_stats_columns[] = {
    {"lock_id", "Joins locks.id", &as_lock_id, FIELD(LockStats, lock)},
    {"name", "The lock's name", &as_lock_name, FIELD(LockStats, lock)},
    {"acquisitions", "How often it was obtained", &as_integer, FIELD(LockStats, acquisitions)},
    {"wait_ns", "Time in all waits", &as_integer, FIELD(LockStats, wait_ns)},
    {"contended", "Waits while another thread held it", &as_integer, FIELD(LockStats, contended)},
    {"blocked_ns", "Time in those", &as_integer, FIELD(LockStats, blocked_ns)},
    {"hold_ns", "Time held alone", &as_integer, FIELD(LockStats, hold_ns)},
    {"shared_hold_ns", "Time held shared", &as_integer, FIELD(LockStats, shared_hold_ns)},
    {"max_wait_ns", "Longest wait", &as_integer, FIELD(LockStats, longest_wait.dur)},
    {"max_hold_ns", "Longest hold", &as_integer, FIELD(LockStats, longest_hold.dur)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable lock_stats_table = {
    .name = "lock_stats",
    .help = "Waits and holds for each lock",
    .columns = lock_stats_columns,
    .part = lock_stats_part,
    .prepare = prepare_lock_stats,
};
