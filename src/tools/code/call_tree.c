#include "analysis/trees/call_tree.h"
#include "analysis/code/stacks.h"
#include "analysis/zones/short_name.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

enum { DEFAULT_NODES = 80, SHOWN_THREADS = 6, NAME_BYTES = 160 };

/* Bottom-up, a node has one weight; samples have no count of calls. */
static size_t pick_columns(const TreeOptions *options, Column columns[8])
{
    bool of_zones = options->source == TREE_OF_ZONES;
    Unit weight = of_zones ? UNIT_NS : UNIT_NONE;
    size_t count = 0;
    columns[count++] = (Column){"depth", CELL_INTEGER};
    columns[count++] = (Column){"name", CELL_TEXT};
    columns[count++] = (Column){"percent", CELL_REAL, UNIT_PERCENT};
    columns[count++] = (Column){of_zones ? "total_ns" : "samples", CELL_INTEGER, weight};
    if (!options->bottom_up)
        columns[count++] = (Column){of_zones ? "self_ns" : "self_samples", CELL_INTEGER, weight};
    columns[count++] = (Column){of_zones ? "pruned_ns" : "pruned_samples", CELL_INTEGER, weight};
    if (of_zones)
        columns[count++] = (Column){"count", CELL_INTEGER};
    columns[count++] = (Column){"location", CELL_TEXT};
    return count;
}

static void write_node(Rows *rows, const TreeOptions *options, const TreeNode *node, int64_t whole)
{
    const TreeLabel *label = node->label;
    rows_int(rows, node->depth);
    if (options->gpu && !options->full_names)
        rows_text(rows, kernel_short_name(label->name).text);
    else
        rows_excerpt(rows, label->name, options->full_names ? SIZE_MAX : NAME_BYTES);
    rows_rounded(rows, whole ? 100 * (double)node->total / (double)whole : 0, 1);
    rows_int(rows, node->total);
    if (!options->bottom_up)
        rows_int(rows, node->self);
    rows_int(rows, node->pruned);
    if (options->source == TREE_OF_ZONES)
        rows_int(rows, node->count);
    const char *path = node->line ? node->file : label->file;
    const char *file = path && *path ? source_base_name(path) : NULL;
    uint32_t line = node->line ? node->line : label->line;
    if (file && line)
        json_printf(rows_cell(rows, CELL_TEXT), NULL, "%s:%u", file, line);
    else
        rows_text(rows, file);
}

static void write_threads(Call *call, const Trace *trace, const SampledThreads *threads)
{
    static const Column columns[] = {
        {"thread", CELL_TEXT},
        {"tid", CELL_INTEGER, UNIT_ID},
        {"samples", CELL_INTEGER},
        {"hidden", CELL_BOOLEAN},
    };
    json_object(call->reply, "threads");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), SHOWN_THREADS);
    for (size_t i = 0; i < threads->count && rows_next(&rows); i++) {
        const Thread *thread = &trace->threads.items[threads->items[i].thread];
        rows_text(&rows, trace_string(trace, thread->name));
        rows_int(&rows, (int64_t)thread->tid);
        rows_int(&rows, threads->items[i].samples);
        rows_bool(&rows, threads->items[i].is_hidden);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_summary(Call *call, const TreeOptions *options, const CallTree *tree)
{
    Json *json = call->reply;
    const Trace *trace = call->trace;
    bool of_zones = options->source == TREE_OF_ZONES;
    json_string(json, "source", of_zones ? "zones" : "samples");
    json_string(json, "direction", options->bottom_up ? "bottom_up" : "top_down");
    json_int(json, of_zones ? "total_ns" : "samples", tree->total);
    json_int(json, of_zones ? "pruned_roots_ns" : "pruned_roots_samples", tree->pruned);
    if (!of_zones) {
        json_int(json, "hidden_profiler_samples", tree->profiler_samples);
        write_threads(call, trace, &tree->threads);
    }

    uint64_t samples = trace_count(trace, TABLE_SAMPLES);
    if (!trace_count(trace, of_zones ? tree_track_kind(options) : TABLE_SAMPLES))
        json_printf(json, "note", "this capture has no %s",
                    options->gpu ? "GPU zones"
                    : of_zones   ? "zones"
                                 : "samples");
    else if (!options->name && tree->profiler_samples > tree->total)
        json_string(json, "note",
                    "most samples are in Tracy's own threads and code, not the program's: "
                    "keep_profiler=true shows them");
    else if (tree->total == 0)
        json_string(json, "note", "nothing is left within these filters");
    else if (of_zones && samples)
        json_string(json, "note", "this capture also has samples: try source=samples");
}

static TreeSource source_of(const Call *call)
{
    if (arg_given(call, "source"))
        return (TreeSource)arg_choice(call, "source");
    if (arg_boolean(call, "gpu"))
        return TREE_OF_ZONES;
    return arg_given(call, "zone") ? TREE_OF_SAMPLES : tree_default_source(call->trace);
}

static bool run(Call *call)
{
    bool has_limit = arg_given(call, "limit");
    TreeOptions options = {
        .source = source_of(call),
        .bottom_up = arg_choice(call, "direction") == 1,
        .name = arg_string(call, "name"),
        .max_nodes = has_limit ? (size_t)arg_integer(call, "limit") : DEFAULT_NODES,
        .max_depth = (size_t)arg_integer(call, "max_depth"),
        .min_fraction = arg_number(call, "min_percent") / 100,
        .keep_recursion = arg_boolean(call, "keep_recursion"),
        .keep_profiler = arg_boolean(call, "keep_profiler"),
        .full_names = arg_boolean(call, "full_names"),
        .fold_kernel = !arg_boolean(call, "keep_kernel"),
        .zone = arg_string(call, "zone"),
        .by = (TreeGrouping)arg_choice(call, "group_by"),
        .gpu = arg_boolean(call, "gpu"),
    };
    if (options.zone && options.source == TREE_OF_ZONES)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "zone selects samples; to start a tree of zones at one, give it as name");
    if (options.source == TREE_OF_SAMPLES && (options.gpu || options.by != TREE_BY_SITE))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "gpu and group_by are for a tree of zones, not of samples");
    Scope scope;
    CallTree tree;
    if (!call_scope(call, call->trace, &scope) || !call_tree_build(&scope, &options, &tree))
        return false;

    write_summary(call, &options, &tree);
    Column columns[8];
    size_t column_count = pick_columns(&options, columns);
    Rows rows = rows_begin_fixed(call, columns, column_count, tree.nodes.count);
    for (size_t i = 0; i < tree.nodes.count && rows_next(&rows); i++)
        write_node(&rows, &options, &tree.nodes.items[i], tree.total);
    rows.truncated = tree.all_pruned != 0;
    rows_end(&rows);
    return true;
}

const Tool call_tree_tool = {
    .name = "call_tree",
    .title = "Call tree",
    .description = "The heaviest call paths, from zones or samples. Each row is followed by its "
                   "children, one depth further; pruned_* is the weight of those not shown. "
                   "bottom_up starts where the time is spent, and its children are callers.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"source", ARG_STRING, "By default zones, if there are any",
             .choices = TREE_SOURCE_CHOICES},
            {"direction", ARG_STRING, "Whether children are callees or callers",
             .fallback = "top_down", .choices = "top_down|bottom_up", .brief = BRIEF_NAME_ONLY},
            {"name", ARG_STRING,
             .help = "Start at this zone or function, with all the time inside it"},
            {"zone", ARG_STRING, .help = "Only samples inside zones with this name"},
            {"group_by", ARG_STRING, "What makes zones one node; name is as in zone_stats",
             .fallback = "site", .choices = TREE_GROUPING_CHOICES},
            {"gpu", ARG_BOOLEAN, .help = "GPU zones instead"},
            {"limit", ARG_INTEGER, "Most nodes; by default 80", .min = 1, .max = 100000},
            {"max_depth", ARG_INTEGER, "Most levels; 1 gives a flat list", .fallback = "256",
             .min = 1, .max = 100000},
            {"min_percent", ARG_NUMBER, "Prune lighter nodes", .fallback = "0.05", .max = 100,
             .brief = BRIEF_NAME_ONLY},
            {"keep_recursion", ARG_BOOLEAN, .help = "Give each call to itself a node of its own",
             .brief = BRIEF_NAME_ONLY},
            {"keep_profiler", ARG_BOOLEAN, .help = "Include the samples in Tracy's own code",
             .brief = BRIEF_NAME_ONLY},
            {"keep_kernel", ARG_BOOLEAN, .help = "Give each kernel function a node of its own",
             .brief = BRIEF_NAME_ONLY},
            {"full_names", ARG_BOOLEAN, .help = "Keep parameters and template arguments"},
            ARGS_FILTER,
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
    .view = "flame",
};
