/* Findings on where the time goes: frames, zones and samples. */
#include "analysis/trees/call_tree.h"
#include "analysis/zones/groups.h"
#include "analysis/zones/texts.h"
#include "base/clock.h"
#include "import/import.h"
#include "tools/gpu/gpu_words.h"
#include "tools/overview/findings.h"
#include "tools/waits/wait_words.h"

#include <cJSON.h>
#include <stdio.h>

enum {
    TOP_NAMES = 3,
    FEWEST_FRAMES_TO_JUDGE = 4,
    LEAST_TEXT_PERCENT = 10,
    RULING_TEXT_PERCENT = 50
};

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
    FrameGpu gpu;
    if (!frame_find_cause(&overview->scope, stats, worst, &cause) ||
        !frame_measure_gpu(&overview->scope, stats, worst, &cause, &gpu))
        return false;
    int64_t hitches = frames_longer_than(stats, stats->hitch_ns);
    int64_t number = frame_number(trace, &trace->frame_sets.items[stats->set], worst.row);
    finding_say(overview, "%lld of ", (long long)hitches);
    say_frames(overview, stats);
    finding_say(overview, " hitched: %sframe %lld took %s against a median of %s.",
                hitches > 1 ? "at worst, " : "", (long long)number, format_duration(worst.dur).text,
                format_duration(stats->p50_ns).text);
    describe_frame(&overview->summary, &cause, &gpu, true);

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
    if (chosen.frames.count >= FEWEST_FRAMES_TO_JUDGE) {
        overview->working_ns = longest_span;
        overview->frame_count = (int64_t)chosen.frames.count;
    }
    if (worst_excess(&chosen))
        return write_hitch(overview, &chosen);
    if (chosen.frames.count)
        write_even_frames(overview, &chosen);
    return true;
}

static const char *how_to_get_timing(const Trace *trace)
{
    static const char *const advice[] = {
        [ORIGIN_TRACY] = "Zones come from ZoneScoped in code built with TRACY_ENABLE; "
                         "sampling needs privileges.",
        [ORIGIN_CHROME] = "In a Chrome trace, zones come from events whose ph is X, B or b.",
        [ORIGIN_NSIGHT] = "Record with nsys profile --trace=cuda,nvtx,osrt --sample=process-tree."};
    if (trace->windowed)
        return "Only what began after its start, and within its window, is kept.";
    return advice[trace_origin(trace)];
}

bool find_no_timing(Overview *overview)
{
    const Trace *trace = overview->scope.trace;
    if (trace_count(trace, TABLE_ZONES) || trace_count(trace, TABLE_SAMPLES))
        return true;
    finding_say(overview,
                "There are no zones or samples%s, so nothing tells where CPU time goes. %s",
                overview->is_recording ? " yet" : "", how_to_get_timing(trace));
    Json *json = finding_begin(overview, FINDING_NO_TIMING);
    finding_next(overview, json, trace_count(trace, TABLE_PLOT_POINTS) ? "plots" : "messages",
                 ABSENT);
    finding_end(json, true);
    return true;
}

static bool add_up_zones(const Scope *scope, ZoneGroups *groups)
{
    GroupQuery query = {TABLE_ZONES, {{BY_NAME}, 1}, .sort = SORT_SELF, .most = TOP_NAMES};
    return zone_groups(scope, &query, groups);
}

static void say_top_zones(Overview *overview, const ZoneGroups *groups)
{
    for (size_t i = 0; i < groups->rows.count; i++) {
        const ZoneGroup *row = &groups->rows.items[i];
        if (row->stats.count)
            finding_say(overview, "%s %s %s (%s)", i ? "," : "",
                        phrase_quoted(zone_key_name(&groups->keys, row->code)).text,
                        format_duration(row->stats.self_ns).text,
                        phrase_share(row->stats.self_ns, groups->all.self_ns).text);
    }
    finding_say(overview, ".");
}

/* An imported zone's text is its arguments as JSON. If all are strings, they read better bare. */
static Phrase phrase_zone_text(const char *text)
{
    char strings[sizeof(Phrase)] = "";
    cJSON *args = *text == '{' ? cJSON_Parse(text) : NULL;
    const cJSON *arg = args ? args->child : NULL;
    for (; arg && cJSON_IsString(arg); arg = arg->next) {
        size_t size = strlen(strings);
        snprintf(strings + size, sizeof strings - size, "%s%s", size ? " " : "", arg->valuestring);
    }
    bool is_bare = !arg && *strings;
    cJSON_Delete(args);
    return phrase_quoted(is_bare ? strings : text);
}

/* Compilers and interpreters put what they work on in a zone's text. Sets `*name` to the zone's if
 * a few texts stand out in it, the first with more than `least_percent` of its time. */
static bool say_texts_of(Overview *overview, const Scope *scope, const ZoneGroups *groups,
                         const ZoneGroup *zone, int least_percent, const char **name)
{
    HeavyTexts texts;
    if (!zone_heavy_texts(scope, &groups->keys.labellers[LABEL_NAME], (uint32_t)zone->code, &texts))
        return false;
    for (size_t i = 0; i < texts.count && i < TOP_NAMES; i++) {
        if (texts.items[i].self_ns <=
            zone->stats.self_ns / 100 * (i ? LEAST_TEXT_PERCENT : least_percent))
            break;
        if (text_is_bookkeeping(texts.items[i].text))
            break;
        *name = zone_key_name(&groups->keys, zone->code);
        if (i == 0)
            finding_say(overview, " Within %s, by its text:", phrase_quoted(*name).text);
        finding_say(overview, "%s %s (%s)", i ? "," : "",
                    phrase_zone_text(texts.items[i].text).text,
                    phrase_share(texts.items[i].self_ns, zone->stats.self_ns).text);
    }
    if (*name)
        finding_say(overview, ".");
    return true;
}

/* The longest zone may only be waiting, so the next ones count too, if one text rules them. */
static bool say_heavy_texts(Overview *overview, const Scope *scope, const ZoneGroups *groups,
                            const char **name)
{
    for (size_t i = 0; i < groups->rows.count && !*name; i++) {
        const ZoneGroup *zone = &groups->rows.items[i];
        if ((i == 0 || zone->stats.count > 1) &&
            !say_texts_of(overview, scope, groups, zone,
                          i ? RULING_TEXT_PERCENT : LEAST_TEXT_PERCENT, name))
            return false;
    }
    return true;
}

static void write_group_by(Json *json, const char *key)
{
    json_array(json, "group_by");
    json_string(json, NULL, key);
    json_end_array(json);
}

/* A table by site, which also tells the file and line, will do if it has the same names. */
static void next_for_zones(Overview *overview, Json *json, const ZoneGroups *groups)
{
    const Trace *trace = overview->scope.trace;
    finding_next(overview, json, "zone_stats", ABSENT);
    bool differs = !zone_keys_follow_sites(&groups->keys);
    for (size_t i = 0; i < trace->sites.count && !differs; i++) {
        const char *name = trace_site_name(trace, (int64_t)i);
        differs = name[name_folded_size(name)] != '\0';
    }
    if (differs)
        write_group_by(json, "name");
}

/* The overview's scope with only the async lanes of an import, or only the rest. */
static bool split_scope(const Overview *overview, bool keeps_lanes, Scope *part)
{
    const Scope *whole = &overview->scope;
    size_t count = whole->trace->threads.count;
    bool *threads = mem_zeroed(whole->budget, count + 1, sizeof *threads);
    if (!threads)
        return scope_out_of_memory(whole);
    *part = *whole;
    for (size_t i = 0; i < count; i++) {
        bool is_kept = thread_is_async_lane(whole->trace, i) == keeps_lanes;
        threads[i] = is_kept && scope_has_thread(whole, i);
        if (!is_kept)
            part->filter.threads = threads;
    }
    return true;
}

/* Async operations overlap the threads that do their work, so the two are added up apart. If there
 * is nothing else, they are the `groups`. */
static bool add_up_apart(const Overview *overview, Scope *scope, ZoneGroups *groups,
                         ZoneGroups *async)
{
    Scope lanes;
    if (!split_scope(overview, false, scope) || !add_up_zones(scope, groups))
        return false;
    if (scope->filter.threads == overview->scope.filter.threads)
        return true;
    if (groups->all.count)
        return split_scope(overview, true, &lanes) && add_up_zones(&lanes, async);
    *scope = overview->scope;
    return add_up_zones(scope, groups);
}

bool find_self_time(Overview *overview)
{
    Scope scope;
    ZoneGroups groups, async = {0};
    if (!add_up_apart(overview, &scope, &groups, &async))
        return false;
    if (groups.rows.count == 0)
        return true;
    const char *with_texts = NULL;
    if (groups.all.count) {
        if (!say_cpu_time(overview)) {
            finding_say(overview,
                        "Zones took %s over all threads, waiting included; most self time:",
                        format_duration(groups.all.self_ns).text);
            say_top_zones(overview, &groups);
        }
        if (!say_heavy_texts(overview, &scope, &groups, &with_texts))
            return false;
    }
    if (async.all.count) {
        finding_say(overview, " Async operations, which overlap that, took %s:",
                    format_duration(async.all.self_ns).text);
        say_top_zones(overview, &async);
    }
    int64_t open_count = groups.all.open_count + async.all.open_count;
    if (open_count)
        finding_say(overview, "%sThat leaves out %s that %s.",
                    groups.all.count ? " " : "No zone ended. ",
                    phrase_count(open_count, "zone").text,
                    overview->is_recording ? "did not end yet" : "never ended");
    const Trace *trace = overview->scope.trace;
    if (trace_origin(trace) == ORIGIN_TRACY && !trace_count(trace, TABLE_SAMPLES) &&
        !overview->waits->waits.schedule.is_known && !overview->is_recording)
        finding_say(overview,
                    " For lines and waits, record as root or administrator, with system tracing.");
    Json *json = finding_begin(overview, FINDING_SELF_TIME);
    json_int(json, "self_ns", groups.all.self_ns);
    if (with_texts && strlen(with_texts) < sizeof(Phrase)) {
        finding_next(overview, json, "zone_stats", ABSENT);
        json_string(json, "name", with_texts);
        write_group_by(json, "text");
    } else {
        next_for_zones(overview, json, &groups);
    }
    finding_end(json, true);
    return true;
}

bool find_samples(Overview *overview)
{
    if (trace_count(overview->scope.trace, TABLE_SAMPLES) == 0 ||
        !samples_can_be_filtered(&overview->scope, false))
        return true;
    TreeOptions options = {TREE_OF_SAMPLES, .bottom_up = true, .max_nodes = TOP_NAMES,
                           .max_depth = 1, .fold_kernel = true};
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
