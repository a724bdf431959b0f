/* The native analyses as tables. Each runs once, when a statement names its table. */
#include "analysis/frames/frames.h"
#include "analysis/waits/locks.h"
#include "analysis/zones/groups.h"
#include "sql/declare.h"

static Scope scope_of(const SqlSource *source, Budget *budget, Error *error)
{
    return (Scope){source->trace, source->filter, budget, source->progress, error};
}

/* zone_stats and gpu_zone_stats */

typedef struct {
    int64_t process, site;
    ZoneGroup group;
} SiteRow;

static bool prepare_zone_stats(SqlSource *source, Error *error)
{
    GroupQuery query = {source->table->kind,
                        {{BY_SITE, BY_PROCESS}, 2},
                        .sort = SORT_SELF,
                        .most = SIZE_MAX,
                        .with_percentiles = true};
    Scope scope = scope_of(source, budget_new(source->budget, 0), error);
    ZoneGroups groups;
    bool done =
        scope.budget ? zone_groups(&scope, &query, &groups) : fail_memory(error, source->budget);
    SiteRow *rows = done ? mem_zeroed(source->budget, groups.rows.count, sizeof *rows) : NULL;
    for (size_t i = 0; rows && i < groups.rows.count; i++) {
        const ZoneGroup *group = &groups.rows.items[i];
        rows[source->part_count++] =
            (SiteRow){zone_key_process(&groups.keys, group->code),
                      zone_key_label(&groups.keys, group->code, BY_SITE)->site, *group};
    }
    source->prepared = rows;
    budget_release(scope.budget);
    return done && (rows || fail_memory(error, source->budget));
}

static SqlPart zone_stats_part(const SqlSource *source, size_t index)
{
    const SiteRow *row = (const SiteRow *)source->prepared + index;
    return item_part(row->process, row);
}

static const SqlColumn zone_stats_columns[] = {
    SITE_COLUMNS(FIELD(SiteRow, site)),
    {"count", "Finished zones", &as_integer, FIELD(SiteRow, group.stats.count)},
    {"open_count", "Zones that never ended", &as_integer, FIELD(SiteRow, group.stats.open_count)},
    {"total_ns", "Sum of durations", &as_integer, FIELD(SiteRow, group.stats.total_ns)},
    {"self_ns", "The same, less finished children", &as_integer,
     FIELD(SiteRow, group.stats.self_ns)},
    {"non_reentrant_count", "Those not inside a zone of the same location", &as_integer,
     FIELD(SiteRow, group.stats.non_reentrant_count)},
    {"non_reentrant_ns", "Their time", &as_integer, FIELD(SiteRow, group.stats.non_reentrant_ns)},
    {"min_ns", "Shortest", &as_integer, FIELD(SiteRow, group.stats.min_ns)},
    {"max_ns", "Longest", &as_integer, FIELD(SiteRow, group.stats.max_ns)},
    {"mean_ns", "Mean", &as_integer, FIELD(SiteRow, group.mean_ns)},
    {"p50_ns", "Median, to within 1/64", &as_integer, FIELD(SiteRow, group.p50_ns)},
    {"p90_ns", "90th percentile, likewise", &as_integer, FIELD(SiteRow, group.p90_ns)},
    {"p99_ns", "99th percentile, likewise", &as_integer, FIELD(SiteRow, group.p99_ns)},
    PROCESS_COLUMN,
    {0},
};

const SqlTable zone_stats_table = {
    .name = "zone_stats",
    .help =
        "Totals for each source location and process. For other keys: zone_groups('name,parent')",
    .columns = zone_stats_columns,
    .kind = TABLE_ZONES,
    .part = zone_stats_part,
    .prepare = prepare_zone_stats,
};

const SqlTable gpu_zone_stats_table = {
    .name = "gpu_zone_stats",
    .help = "The same for GPU zones, by their start and time on the GPU",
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
