/* Findings on where the time goes: frames, zones, samples and the GPU. */
#include "analysis/trees/call_tree.h"
#include "analysis/zones/stats.h"
#include "base/clock.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"

enum { TOP_NAMES = 3, FEWEST_FRAMES_TO_JUDGE = 4 };

static void next_for_set(Overview *overview, Json *json, const char *tool, size_t set)
{
    const Trace *trace = overview->scope.trace;
    finding_next(overview, json, tool, trace->frame_sets.items[set].process);
    if (trace->frame_sets.items[set].name)
        json_string(json, "frame_set", trace_frame_set_name(trace, set));
}

static void say_frames(Overview *overview, const FrameStats *stats)
{
    const Trace *trace = overview->scope.trace;
    const FrameSet *set = &trace->frame_sets.items[stats->set];
    finding_say(overview, "%s", phrase_count((int64_t)stats->frames.count, "frame").text);
    if (set->name)
        finding_say(overview, " of %s", phrase_quoted(trace_name(trace, set->name)).text);
    finding_say(overview, "%s", phrase_in_process(trace, set->process).text);
}

static int64_t excess_of_hitches(const FrameStats *stats)
{
    int64_t excess = 0;
    for (size_t i = 0; i < stats->frames.count; i++)
        if (stats->frames.items[i].dur > stats->hitch_ns)
            excess += stats->frames.items[i].dur - stats->p50_ns;
    return excess;
}

static bool write_hitch(Overview *overview, const FrameStats *stats)
{
    const Trace *trace = overview->scope.trace;
    Frame worst = frames_worst(stats);
    FrameCause cause;
    if (!frame_find_cause(&overview->scope, stats, worst, &cause))
        return false;
    int64_t hitches = frames_longer_than(stats, stats->hitch_ns);
    int64_t number = frame_number(trace, &trace->frame_sets.items[stats->set], worst.row);
    finding_say(overview, "%lld of ", (long long)hitches);
    say_frames(overview, stats);
    finding_say(overview, " hitched: %sframe %lld took %s against a median of %s.",
                hitches > 1 ? "at worst, " : "", (long long)number, format_duration(worst.dur).text,
                format_duration(stats->p50_ns).text);
    describe_frame_cause(&overview->summary, trace, &cause);

    Json *json = finding_begin(overview, FINDING_HITCH);
    finding_cost(overview, FINDING_HITCH, excess_of_hitches(stats));
    json_int(json, "hitches", hitches);
    json_int(json, "max_ns", worst.dur);
    json_int(json, "p50_ns", stats->p50_ns);
    next_for_set(overview, json, "explain_frame", stats->set);
    json_int(json, "frame", number);
    finding_end(json, true);
    return true;
}

static void write_even_frames(Overview *overview, const FrameStats *stats)
{
    say_frames(overview, stats);
    finding_say(overview, ", %s: the median is %s and the longest %s.",
                stats->frames.count < FEWEST_FRAMES_TO_JUDGE ? "too few to judge" : "with no hitch",
                format_duration(stats->p50_ns).text, format_duration(stats->max_ns).text);
    Json *json = finding_begin(overview, FINDING_FRAMES);
    json_int(json, "max_ns", stats->max_ns);
    json_int(json, "p50_ns", stats->p50_ns);
    next_for_set(overview, json, "frame_stats", stats->set);
    finding_end(json, true);
}

/* How far the worst hitch lies above the median; 0 without a hitch. */
static int64_t worst_excess(const FrameStats *stats)
{
    return stats->max_ns > stats->hitch_ns ? stats->max_ns - stats->p50_ns : 0;
}

bool find_frames(Overview *overview)
{
    const Scope *scope = &overview->scope;
    FrameStats chosen = {0};
    int64_t longest_span = 0;
    for (size_t i = 0; i < scope->trace->frame_sets.count; i++) {
        FrameStats stats;
        if (!filter_has_process(&scope->filter, scope->trace->frame_sets.items[i].process))
            continue;
        if (!frames_measure(scope, i, &stats))
            return false;
        if (stats.frames.count == 0)
            continue;
        const Frame *last = vec_last(&stats.frames);
        int64_t span = last->ts + last->dur - stats.frames.items[0].ts;
        longest_span = span > longest_span ? span : longest_span;
        if (chosen.frames.count == 0 || worst_excess(&stats) > worst_excess(&chosen)) {
            vec_free(&chosen.frames);
            chosen = stats;
        } else {
            vec_free(&stats.frames);
        }
    }
    if (chosen.frames.count >= FEWEST_FRAMES_TO_JUDGE)
        overview->working_ns = longest_span;
    if (worst_excess(&chosen))
        return write_hitch(overview, &chosen);
    if (chosen.frames.count)
        write_even_frames(overview, &chosen);
    return true;
}

bool find_no_timing(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    if (trace_count(trace, TABLE_ZONES) || trace_count(trace, TABLE_SAMPLES))
        return true;
    finding_say(overview,
                "There are no zones or samples%s, so nothing tells where CPU time goes. %s",
                overview->is_recording ? " yet" : "",
                trace->windowed ? "Only what began after its start, and within its window, is kept."
                                : "Zones come from ZoneScoped in code built with TRACY_ENABLE; "
                                  "sampling needs privileges.");
    Json *json = finding_begin(overview, FINDING_NO_TIMING);
    finding_next(overview, json, trace_count(trace, TABLE_PLOT_POINTS) ? "plots" : "messages",
                 ABSENT);
    finding_end(json, true);
    return true;
}

typedef struct {
    ZoneRows rows; /* most self time first */
    int64_t self_ns, count, open_count;
} ZoneTotals;

static bool add_up_zones(const Scope *scope, TableKind kind, ZoneTotals *totals)
{
    *totals = (ZoneTotals){0};
    if (!zone_rows(scope, kind, NULL, &totals->rows))
        return false;
    zone_rows_sort(scope->trace, &totals->rows, SORT_SELF);
    for (size_t i = 0; i < totals->rows.count; i++) {
        totals->self_ns += totals->rows.items[i].stats.self_ns;
        totals->count += totals->rows.items[i].stats.count;
        totals->open_count += totals->rows.items[i].stats.open_count;
    }
    return true;
}

static void say_top_zones(Overview *overview, const ZoneTotals *totals)
{
    for (size_t i = 0; i < totals->rows.count && i < TOP_NAMES; i++) {
        const ZoneRow *row = &totals->rows.items[i];
        if (row->stats.count)
            finding_say(overview, "%s %s %s (%s)", i ? "," : "",
                        phrase_quoted(trace_site_name(overview->scope.trace, row->site)).text,
                        format_duration(row->stats.self_ns).text,
                        phrase_share(row->stats.self_ns, totals->self_ns).text);
    }
    finding_say(overview, ".");
}

bool find_self_time(Overview *overview)
{
    ZoneTotals totals;
    if (!add_up_zones(&overview->scope, TABLE_ZONES, &totals))
        return false;
    if (totals.rows.count == 0)
        return true;
    if (totals.count) {
        finding_say(overview, "Zones took %s over all threads, waiting included; most self time:",
                    format_duration(totals.self_ns).text);
        say_top_zones(overview, &totals);
    }
    if (totals.open_count)
        finding_say(overview, "%sThat leaves out %s that %s.",
                    totals.count ? " " : "No zone ended. ",
                    phrase_count(totals.open_count, "zone").text,
                    overview->is_recording ? "did not end yet" : "never ended");
    Json *json = finding_begin(overview, FINDING_SELF_TIME);
    json_int(json, "self_ns", totals.self_ns);
    finding_next(overview, json, "zone_stats", ABSENT);
    finding_end(json, true);
    return true;
}

bool find_gpu_time(Overview *overview)
{
    ZoneTotals totals;
    if (!add_up_zones(&overview->scope, TABLE_GPU_ZONES, &totals))
        return false;
    if (totals.rows.count == 0)
        return true;
    if (totals.count) {
        finding_say(overview,
                    "GPU zones took %s; most self time:", format_duration(totals.self_ns).text);
        say_top_zones(overview, &totals);
    }
    if (totals.open_count)
        finding_say(overview, "%sThe GPU gave no time for %s.", totals.count ? " " : "",
                    phrase_count(totals.open_count, "zone").text);
    Json *json = finding_begin(overview, FINDING_GPU);
    json_int(json, "gpu_ns", totals.self_ns);
    finding_next(overview, json, "zone_stats", ABSENT);
    json_bool(json, "gpu", true);
    finding_end(json, true);
    return true;
}

bool find_samples(Overview *overview)
{
    if (trace_count(overview->scope.trace, TABLE_SAMPLES) == 0)
        return true;
    TreeOptions options = {TREE_OF_SAMPLES, .bottom_up = true, .max_nodes = TOP_NAMES,
                           .max_depth = 1};
    CallTree tree;
    if (!call_tree_build(&overview->scope, &options, &tree))
        return false;
    if (tree.total == 0)
        return true;
    finding_say(overview, "Hottest functions in %s:", phrase_count(tree.total, "sample").text);
    for (size_t i = 0; i < tree.nodes.count; i++)
        finding_say(overview, "%s %s (%s)", i ? "," : "",
                    phrase_quoted(tree.nodes.items[i].label->name).text,
                    phrase_share(tree.nodes.items[i].total, tree.total).text);
    finding_say(overview, ".");
    if (tree.profiler_samples)
        finding_say(overview, " Another %lld (%s of all) are in Tracy's own code.",
                    (long long)tree.profiler_samples,
                    phrase_share(tree.profiler_samples, tree.profiler_samples + tree.total).text);
    Json *json = finding_begin(overview, FINDING_SAMPLES);
    json_int(json, "samples", tree.total);
    finding_next(overview, json, "call_tree", ABSENT);
    json_string(json, "source", "samples");
    json_string(json, "direction", "bottom_up");
    finding_end(json, true);
    return true;
}
