/* history: the runs of a project, the trend of a zone, and the runs at which something changed. */
#include "base/clock.h"
#include "history/changes.h"
#include "history/summaries.h"
#include "tools/history/history_call.h"
#include "tools/rows.h"
#include "tools/view_link.h"

enum { FUNCTION_BYTES = 100, NAME_BYTES = 200, MOST_LANES = 10 };
/* Beside the runs, the changes get this much of a reply. */
enum { CHANGES_BYTES = 4500 };
/* More rows than a reply of the default size holds. */
enum { USUAL_TREND_ROWS = 100 };

typedef enum { SHOW_BOTH, SHOW_CHANGES, SHOW_RUNS } Show;

static int by_project(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    int order = strcmp(a->project, b->project);
    return order ? order : ORDER_OF(b->captured_ns, a->captured_ns);
}

static bool list_projects(Call *call, History *history)
{
    static const Column columns[] = {{"project", CELL_TEXT},
                                     {"runs", CELL_INTEGER},
                                     {"latest", CELL_TEXT},
                                     {"size_bytes", CELL_INTEGER, UNIT_BYTES}};
    if (arg_given(call, "name") || arg_given(call, "labels"))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "name and labels need a project; history with no arguments lists the projects");
    Runs runs;
    if (!runs_list(history, NULL, &runs))
        return false;
    vec_sort(&runs, by_project);
    json_object(call->reply, "projects");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t first = 0, end = 0; first < runs.count && !rows.truncated; first = end) {
        const Run *latest = &runs.items[first];
        uint64_t bytes = 0;
        for (; end < runs.count && strcmp(runs.items[end].project, latest->project) == 0; end++)
            bytes += runs.items[end].digest.size;
        if (!rows_next(&rows))
            continue;
        rows_text(&rows, latest->project);
        rows_int(&rows, (int64_t)(end - first));
        rows_text(&rows, format_wall(latest->captured_ns).text);
        rows_int(&rows, (int64_t)bytes);
    }
    rows_end(&rows);
    json_end_object(call->reply);
    return true;
}

static void rows_known(Rows *rows, const char *text)
{
    rows_text(rows, *text ? text : NULL);
}

static void rows_testbed(Rows *rows, const Run *run)
{
    char testbed[LABEL_SIZE];
    run_testbed(run, testbed);
    rows_known(rows, testbed);
}

static void rows_whole(Rows *rows, double value)
{
    rows_int(rows, fabs(value) < 9e18 ? llround(value) : ABSENT);
}

static void write_lanes(Call *call, const Trends *trends)
{
    static const Column columns[] = {{"testbed", CELL_TEXT},
                                     {"branch", CELL_TEXT},
                                     {"runs", CELL_INTEGER},
                                     {"clock", CELL_TEXT}};
    json_object(call->reply, "judged_apart");
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), MOST_LANES);
    for (size_t i = 0; i < trends->lanes.count && rows_next(&rows); i++) {
        const Lane *lane = &trends->lanes.items[i];
        rows_known(&rows, lane->testbed);
        rows_known(&rows, lane->branch);
        rows_int(&rows, (int64_t)lane->count);
        rows_text(&rows, lane->clock == CPU_CLOCK ? "cpu" : "wall");
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_change(Rows *rows, const SeriesChange *change)
{
    const Difference *difference = &change->step.difference;
    bool stepped = change->event == SERIES_STEPPED;
    rows_excerpt(rows, change->series->name, NAME_BYTES);
    rows_text(rows, subject_name(change->series->subject));
    rows_text(rows, change->run->id);
    json_labels(rows_cell(rows, CELL_LIST), NULL, change->run->labels);
    rows_text(rows, stepped                         ? measure_name(change->measure)
                    : change->event == SERIES_ADDED ? "added"
                                                    : "removed");
    const double fractions[] = {difference_change(difference), difference_low(difference),
                                difference_high(difference)};
    for (size_t i = 0; i < COUNT_OF(fractions); i++)
        rows_rounded(rows, stepped ? 100 * fractions[i] : NAN, 1);
    rows_rounded(rows, 100 * change->impact, 1);
    rows_rounded(rows, difference->base, difference->base < 100 ? 2 : 0);
    rows_rounded(rows, difference->later, difference->later < 100 ? 2 : 0);
    rows_int(rows, (int64_t)change->step.before);
    rows_int(rows, (int64_t)change->step.after);
    rows_text(rows, change->previous->id);
    rows_excerpt(rows, change->series->function, FUNCTION_BYTES);
    rows_testbed(rows, change->run);
}

static bool write_changes(Call *call, History *history, const Trends *trends, Show show)
{
    static const Column columns[] = {{"name", CELL_TEXT},
                                     {"subject", CELL_TEXT},
                                     {"run_id", CELL_TEXT},
                                     {"labels", CELL_LIST},
                                     {"measure", CELL_TEXT},
                                     {"change_percent", CELL_REAL, UNIT_PERCENT},
                                     {"low_percent", CELL_REAL, UNIT_PERCENT},
                                     {"high_percent", CELL_REAL, UNIT_PERCENT},
                                     {"impact_percent", CELL_REAL, UNIT_PERCENT},
                                     {"before", CELL_REAL},
                                     {"after", CELL_REAL},
                                     {"runs_before", CELL_INTEGER},
                                     {"runs_after", CELL_INTEGER},
                                     {"previous_run_id", CELL_TEXT},
                                     {"function", CELL_TEXT},
                                     {"testbed", CELL_TEXT}};
    SeriesChanges changes;
    if (!changes_find(history, trends, arg_number(call, "threshold_percent") / 100, &changes))
        return false;
    json_int(call->reply, "change_count", (int64_t)changes.count);
    write_lanes(call, trends);
    json_object(call->reply, "changes");
    Rows rows = show == SHOW_CHANGES
                    ? rows_begin(call, columns, COUNT_OF(columns))
                    : rows_begin_fixed(call, columns, COUNT_OF(columns), UINT64_MAX);
    if (show != SHOW_CHANGES)
        rows.byte_limit = CHANGES_BYTES;
    for (size_t i = 0; i < changes.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_change(&rows, &changes.items[i]);
    rows_end(&rows);
    json_end_object(call->reply);
    if (rows.truncated && show != SHOW_CHANGES)
        json_string(call->reply, "next", "show=changes pages through all the changes");
    return true;
}

/* clang-format off */
#define RUN_COLUMNS {"run_id", CELL_TEXT}, {"captured", CELL_TEXT}, {"labels", CELL_LIST}
/* clang-format on */

static void write_run(Rows *rows, const Run *run)
{
    rows_text(rows, run->id);
    rows_text(rows, format_wall(run->captured_ns).text);
    json_labels(rows_cell(rows, CELL_LIST), NULL, run->labels);
}

static void write_runs(Call *call, const Runs *runs)
{
    static const Column columns[] = {RUN_COLUMNS,
                                     {"program", CELL_TEXT},
                                     {"host", CELL_TEXT},
                                     {"duration_ns", CELL_INTEGER, UNIT_NS},
                                     {"disturbed", CELL_BOOLEAN},
                                     {"partial", CELL_BOOLEAN},
                                     {"path", CELL_TEXT}};
    json_object(call->reply, "runs");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = runs->count; i-- > 0 && !rows.truncated;) {
        const Run *run = &runs->items[i];
        if (!rows_next(&rows))
            continue;
        write_run(&rows, run);
        rows_excerpt(&rows, *run->program ? run->program : NULL, NAME_BYTES);
        rows_known(&rows, run->host);
        rows_int(&rows, run->duration_ns);
        rows_bool(&rows, run_is_disturbed(&run->summary));
        rows_bool(&rows, run->is_partial);
        json_printf(rows_cell(&rows, CELL_TEXT), NULL, RUN_SCHEME "%s", run->id);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

/* A trend has a row for each series in each run, latest first. This copies the runs of the page and
 * of one row more, and counts the rows that come before them. */
static bool find_page(Call *call, const Trends *trends, const Runs *runs, Runs *page,
                      uint64_t *skipped)
{
    uint64_t offset = (uint64_t)arg_integer(call, "offset"), seen = 0;
    uint64_t limit =
        arg_given(call, "limit") ? (uint64_t)arg_integer(call, "limit") : USUAL_TREND_ROWS;
    for (size_t i = runs->count; i-- > 0 && seen <= offset + limit;) {
        uint64_t earlier = seen;
        for (size_t series = 0; series < trends->list->all.count; series++)
            seen += trends_has(trends, series, i);
        if (seen <= offset)
            *skipped = seen;
        else if (seen > earlier && !vec_push(call->budget, page, runs->items[i]))
            return call_out_of_memory(call);
    }
    return true;
}

static void write_item(Rows *rows, const Run *run, const RunItem *item)
{
    const CallTimes *wall = &item->times[WALL_CLOCK], *cpu = &item->times[CPU_CLOCK];
    write_run(rows, run);
    rows_excerpt(rows, item->name, NAME_BYTES);
    rows_text(rows, subject_name(item->subject));
    const double figures[] = {item->count,      wall->total,
                              wall->p10,        wall->median,
                              wall->longest,    item->subject == SUBJECT_ZONES ? cpu->median : NAN,
                              item->peak_bytes, item->unfreed_bytes};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        rows_whole(rows, figures[i]);
    rows_bool(rows, run_is_disturbed(&run->summary));
    rows_excerpt(rows, item->function, FUNCTION_BYTES);
    rows_testbed(rows, run);
}

static bool write_trend(Call *call, History *history, const Trends *trends, const Runs *runs)
{
    static const Column columns[] = {RUN_COLUMNS,
                                     {"name", CELL_TEXT},
                                     {"subject", CELL_TEXT},
                                     {"count", CELL_INTEGER},
                                     {"self_ns", CELL_INTEGER, UNIT_NS},
                                     {"p10_ns", CELL_INTEGER, UNIT_NS},
                                     {"median_ns", CELL_INTEGER, UNIT_NS},
                                     {"longest_ns", CELL_INTEGER, UNIT_NS},
                                     {"cpu_median_ns", CELL_INTEGER, UNIT_NS},
                                     {"peak_bytes", CELL_INTEGER, UNIT_BYTES},
                                     {"unfreed_bytes", CELL_INTEGER, UNIT_BYTES},
                                     {"disturbed", CELL_BOOLEAN},
                                     {"function", CELL_TEXT},
                                     {"testbed", CELL_TEXT},
                                     {"histogram", CELL_TEXT}};
    Runs page = {0};
    uint64_t skipped = 0;
    if (!find_page(call, trends, runs, &page, &skipped) ||
        !summaries_read(history, trends->list, page.items, page.count))
        return false;
    bool with_histograms = arg_boolean(call, "histograms");
    json_object(call->reply, "runs");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns) - !with_histograms);
    rows.seen = skipped;
    if (!arg_given(call, "limit"))
        rows.limit = USUAL_TREND_ROWS;
    for (const Run *run = page.items; run < page.items + page.count; run++)
        for (size_t i = 0; i < run->summary.items.count; i++) {
            if (!rows_next(&rows))
                continue;
            write_item(&rows, run, &run->summary.items.items[i]);
            if (with_histograms)
                rows_text(&rows, run->histograms[i]);
        }
    rows_end(&rows);
    json_end_object(call->reply);
    return true;
}

static bool show_project(Call *call, History *history)
{
    RunChoice choice = {arg_string(call, "project"), .order_by = arg_string(call, "order_by")};
    const char *ordered_by, *name = arg_string(call, "name");
    Show show = (Show)arg_choice(call, "show");
    Runs runs;
    if (!call_labels(call, "labels", &choice.labels) ||
        !runs_choose(history, &choice, &runs, &ordered_by))
        return false;
    json_string(call->reply, "project", choice.project);
    json_string(call->reply, "ordered_by", ordered_by ? ordered_by : "capture time");
    size_t all = runs.count;
    runs_keep_last(&runs, (size_t)arg_integer(call, "last"));
    json_int(call->reply, "run_count", (int64_t)runs.count);
    if (all > runs.count)
        json_int(call->reply, "earlier_runs_left_out", (int64_t)(all - runs.count));

    SeriesList list;
    Trends trends;
    if ((name || show != SHOW_RUNS) && !(series_read(history, choice.project, &list) &&
                                         (!name || series_keep_named(history, &list, name)) &&
                                         trends_read(history, &list, &runs, &trends)))
        return false;
    if (show != SHOW_RUNS && !write_changes(call, history, &trends, show))
        return false;
    if (show != SHOW_CHANGES && !name)
        write_runs(call, &runs);
    return show == SHOW_CHANGES || !name || write_trend(call, history, &trends, &runs);
}

static bool run(Call *call)
{
    /* Many runs need much memory, and so this call is held to the limit. */
    budget_allow_overdraft(call->budget, false);
    History history;
    if (!call_open_history(call, false, &history))
        return false;
    bool done = (arg_given(call, "project") ? show_project : list_projects)(call, &history);
    history_close(&history);
    if (done)
        reply_view_link(call, "", call->tool->view);
    return done;
}

const Tool history_tool = {
    .name = "history",
    .title = "Archived runs, trends and changes",
    .description =
        "A project's archived runs, and those at which a zone, frame time or memory changed beyond "
        "noise. With name, its trend. Without a project, lists them.",
    .flags = TOOL_CAN_BE_TASK,
    .args =
        (const Arg[]){
            {"project", ARG_STRING, .help = "As given to archive", .brief = BRIEF_NAME_ONLY},
            {"labels", ARG_STRINGS, .help = "Only runs with these, such as branch=main"},
            {"name", ARG_STRING, .help = "Only this zone, frame set, pool or function"},
            {"last", ARG_INTEGER, "How many runs", .fallback = "1000", .min = 1, .max = 1e6},
            {"order_by", ARG_STRING, .help = "A label; else by capture time"},
            {"threshold_percent", ARG_NUMBER, "The least change that counts", .fallback = "10",
             .max = 1e6, .brief = BRIEF_NAME_ONLY},
            {"show", ARG_STRING, "With both, limit and offset page the runs", .fallback = "both",
             .choices = "both|changes|runs", .brief = BRIEF_NAME_ONLY},
            {"histograms", ARG_BOOLEAN, .help = "With name: LEAST_NS:CALLS for each bucket",
             .brief = BRIEF_NAME_ONLY},
            ARGS_PAGE,
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
    .view = "history",
};
