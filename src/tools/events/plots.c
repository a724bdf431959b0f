#include "analysis/plots.h"
#include "analysis/name_match.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

#include <math.h>

static const Column summary_columns[] = {
    {"name", CELL_TEXT},
    {"kind", CELL_TEXT},
    {"count", CELL_INTEGER},
    {"min", CELL_REAL},
    {"min_ts", CELL_INTEGER, UNIT_MOMENT},
    {"max", CELL_REAL},
    {"max_ts", CELL_INTEGER, UNIT_MOMENT},
    {"first", CELL_REAL},
    {"first_ts", CELL_INTEGER, UNIT_MOMENT},
    {"last", CELL_REAL},
    {"last_ts", CELL_INTEGER, UNIT_MOMENT},
    {"mean", CELL_REAL},
    {"not_finite", CELL_INTEGER},
    {"process_id", CELL_INTEGER, UNIT_ID},
};

#define POOL_PREFIX "Memory pool "

static void write_summary(Rows *rows, const Trace *trace, size_t plot, const PlotStats *stats)
{
    bool is_pool = plot >= trace->plots.count;
    if (is_pool)
        json_printf(rows_cell(rows, CELL_TEXT), NULL, POOL_PREFIX "%s",
                    trace_pool_name(trace, plot - trace->plots.count));
    else
        rows_text(rows, trace_plot_name(trace, plot));
    rows_text(rows, plot_kind_name(is_pool ? PLOT_MEMORY : trace->plots.items[plot].kind));
    rows_int(rows, stats->count);
    const Point points[] = {stats->min, stats->max, stats->first, stats->last};
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        rows_real(rows, stats->count ? points[i].value : NAN);
        rows_int(rows, stats->count ? points[i].ts : ABSENT);
    }
    rows_real(rows, stats->count ? stats->mean : NAN);
    rows_int(rows, stats->not_finite);
    rows_int(rows, plot_process(trace, plot));
}

typedef VEC(size_t) PlotList;

static bool write_summaries(Call *call, const Scope *scope, const PlotList *plots)
{
    json_int(call->reply, "total_rows", (int64_t)plots->count);
    if (plots->count == 0)
        json_string(call->reply, "note",
                    (trace_origin(call->trace) != ORIGIN_TRACY
                         ? "there are no plots here"
                         : "there are no plots here; they come from TracyPlot"));
    else if (arg_given(call, "name"))
        json_string(call->reply, "note",
                    "several plots match; give the exact name and process_id to get points");
    Rows rows = rows_begin(call, summary_columns, COUNT_OF(summary_columns));
    for (size_t i = 0; i < plots->count && !rows.truncated; i++) {
        PlotStats stats;
        if (!rows_next(&rows))
            continue;
        if (!plot_measure(scope, plots->items[i], &stats))
            return false;
        write_summary(&rows, call->trace, plots->items[i], &stats);
    }
    rows_end(&rows);
    return true;
}

static bool write_points(Call *call, const Scope *scope, size_t plot)
{
    PlotStats stats;
    Points points;
    if (!plot_thin(scope, plot, &stats, (size_t)arg_integer(call, "points"), &points))
        return false;

    Json *json = call->reply;
    json_object(json, "plot");
    Rows summary = rows_begin_fixed(call, summary_columns, COUNT_OF(summary_columns), 1);
    rows_next(&summary);
    write_summary(&summary, call->trace, plot, &stats);
    rows_end(&summary);
    json_end_object(json);

    json_bool(json, "thinned", (int64_t)points.count < stats.count);
    static const Column columns[] = {
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"value", CELL_REAL},
    };
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    rows.byte_limit = SIZE_MAX; /* `points` already bounds the reply */
    for (size_t i = 0; i < points.count && !rows.truncated; i++) {
        if (rows_next(&rows)) {
            rows_int(&rows, points.items[i].ts);
            rows_real(&rows, points.items[i].value);
        }
    }
    rows_end(&rows);
    return true;
}

static const char *pool_plot_name(Call *call, size_t pool)
{
    Buffer name = {.budget = call->budget};
    buffer_printf(&name, POOL_PREFIX "%s", trace_pool_name(call->trace, pool));
    return name.failed ? NULL : name.data;
}

/* A name means pools only if it fits one better than it does any of the program's plots. */
static bool pick_plots(Call *call, const bool **picked)
{
    const Trace *trace = call->trace;
    NameMatch match = {.near.wanted = arg_string(call, "name")};
    MatchKind *kinds = mem_zeroed(call->budget, plot_count(trace), sizeof *kinds),
              best_plot = MATCH_NONE;
    bool *mask = mem_zeroed(call->budget, plot_count(trace), sizeof *mask);
    if (!kinds || !mask)
        return call_out_of_memory(call);
    for (size_t i = 0; i < plot_count(trace); i++) {
        bool is_pool = i >= trace->plots.count;
        const char *name =
            is_pool ? pool_plot_name(call, i - trace->plots.count) : trace_plot_name(trace, i);
        if (!name)
            return call_out_of_memory(call);
        kinds[i] = name_offer(&match, name);
        best_plot = is_pool ? best_plot : match.best;
    }
    for (size_t i = 0; i < plot_count(trace); i++)
        mask[i] = kinds[i] == match.best && (i < trace->plots.count || best_plot < match.best);
    *picked = mask;
    return name_was_found(&match, "plot", call->error);
}

static bool run(Call *call)
{
    const Trace *trace = call->trace;
    Scope scope;
    const bool *named = NULL;
    if (!call_scope(call, trace, &scope) || (arg_given(call, "name") && !pick_plots(call, &named)))
        return false;
    PlotList plots = {0};
    for (size_t i = 0; i < plot_count(trace); i++)
        if ((!named || named[i]) && filter_has_process(&scope.filter, plot_process(trace, i)) &&
            !vec_push(call->budget, &plots, i))
            return call_out_of_memory(call);
    return named && plots.count == 1 ? write_points(call, &scope, plots.items[0])
                                     : write_summaries(call, &scope, &plots);
}

const Tool plots_tool = {
    .name = "plots",
    .title = "Plotted values",
    .description = "Lists the plots and memory pools with their extremes. Given a name, returns "
                   "that plot's points, "
                   "thinned so that the lowest and highest of each step of time remain.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"name", ARG_STRING, .help = "The plot whose points to return"},
            {"points", ARG_INTEGER, "Thin to at most this many", .fallback = "200", .min = 2,
             .max = 100000},
            ARG_PROCESS,
            ARGS_RANGE,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "plots",
};
