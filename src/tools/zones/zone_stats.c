#include "analysis/name_match.h"
#include "analysis/zones/stats.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

static const Column columns[] = {
    {"name", CELL_TEXT},
    {"file", CELL_TEXT, UNIT_PATH},
    {"line", CELL_INTEGER, UNIT_ID},
    {"count", CELL_INTEGER},
    {"open_count", CELL_INTEGER},
    {"total_ns", CELL_INTEGER, UNIT_NS},
    {"self_ns", CELL_INTEGER, UNIT_NS},
    {"non_reentrant_count", CELL_INTEGER},
    {"non_reentrant_ns", CELL_INTEGER, UNIT_NS},
    {"min_ns", CELL_INTEGER, UNIT_NS},
    {"max_ns", CELL_INTEGER, UNIT_NS},
    {"mean_ns", CELL_INTEGER, UNIT_NS},
    {"p50_ns", CELL_INTEGER, UNIT_NS},
    {"p90_ns", CELL_INTEGER, UNIT_NS},
    {"p99_ns", CELL_INTEGER, UNIT_NS},
};

static void write_row(Rows *rows, const Trace *trace, const ZoneRow *row)
{
    const Site *site = &trace->sites.items[row->site];
    const SiteStats *stats = &row->stats;
    rows_text(rows, trace_site_name(trace, row->site));
    rows_text(rows, trace_string(trace, site->file));
    const int64_t sums[] = {site->line,
                            stats->count,
                            stats->open_count,
                            stats->total_ns,
                            stats->self_ns,
                            stats->non_reentrant_count,
                            stats->non_reentrant_ns};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        rows_int(rows, sums[i]);
    const int64_t durations[] = {stats->min_ns, stats->max_ns, row->mean_ns,
                                 row->p50_ns,   row->p90_ns,   row->p99_ns};
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        rows_int(rows, stats->count ? durations[i] : ABSENT);
}

static bool pick_sites(Call *call, const Scope *scope, TableKind kind, const bool **sites)
{
    NameMatch match = {.near.wanted = arg_string(call, "name")};
    if (!match.near.wanted)
        return true;
    if (!name_offer_sites(scope, kind, &match) ||
        !name_was_found(&match, kind == TABLE_ZONES ? "zone" : "GPU zone", call->error))
        return false;
    *sites = name_site_mask(scope, &match);
    return *sites || call_out_of_memory(call);
}

static const char *why_empty(const Trace *trace, TableKind kind)
{
    if (trace_count(trace, kind))
        return "no zone begins within these filters";
    if (kind == TABLE_GPU_ZONES)
        return "this capture has no GPU zones";
    return trace_count(trace, TABLE_SAMPLES)
               ? "this capture has no zones, but it has samples: try call_tree"
               : "this capture has no zones";
}

static bool run(Call *call)
{
    TableKind kind = arg_boolean(call, "gpu") ? TABLE_GPU_ZONES : TABLE_ZONES;
    Scope scope;
    const bool *sites = NULL;
    ZoneRows found;
    if (!call_scope(call, call->trace, &scope) || !pick_sites(call, &scope, kind, &sites) ||
        !zone_rows(&scope, kind, sites, &found))
        return false;
    zone_rows_sort(call->trace, &found, (ZoneSort)arg_choice(call, "sort"));

    json_int(call->reply, "total_rows", (int64_t)found.count);
    json_number(call->reply, "percentile_relative_error", PERCENTILE_ERROR);
    if (found.count == 0)
        json_string(call->reply, "note", why_empty(call->trace, kind));
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < found.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_row(&rows, call->trace, &found.items[i]);
    rows_end(&rows);
    return true;
}

const Tool zone_stats_tool = {
    .name = "zone_stats",
    .title = "Zone statistics",
    .description = "Where the time goes: count, total and self time, and duration percentiles for "
                   "each zone's source location. Self time leaves out child zones; "
                   "non_reentrant_ns counts recursive zones once.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"name", ARG_STRING,
             .help = "Only zones with this name or, if none has it, containing it"},
            {"sort", ARG_STRING, "Greatest first", .fallback = "self",
             .choices = ZONE_SORT_CHOICES},
            {"gpu", ARG_BOOLEAN,
             .help = "GPU zones, with their time on the GPU, instead of CPU zones"},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "zones",
};
