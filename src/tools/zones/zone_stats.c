#include "analysis/zones/groups.h"
#include "tools/call_scope.h"
#include "tools/gpu/gpu_words.h"
#include "tools/zones/zone_args.h"

/* No row is shorter, so a reply of the default size holds no more rows than that allows. */
enum { SHORTEST_ROW_BYTES = 24, TEXT_BYTES = 300, MOST_KEY_COLUMNS = 12 };

static const Column figures[ZONE_GROUP_FIGURES] = {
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

/* The columns that tell the groups apart, with their cells for one group. */
typedef struct {
    Column columns[MOST_KEY_COLUMNS + COUNT_OF(figures)];
    Cell cells[MOST_KEY_COLUMNS];
    size_t count;
} KeyCells;

static void add_text(KeyCells *row, const char *name, Unit unit, const char *text)
{
    row->columns[row->count] = (Column){name, CELL_TEXT, unit};
    row->cells[row->count++] = (Cell){CELL_TEXT, .text = text};
}

static void add_integer(KeyCells *row, const char *name, Unit unit, int64_t value)
{
    row->columns[row->count] = (Column){name, CELL_INTEGER, unit};
    row->cells[row->count++] = (Cell){CELL_INTEGER, .integer = value};
}

static KeyCells key_cells(const ZoneKeys *keys, uint64_t code)
{
    const Trace *trace = keys->trace;
    const Grouping *by = &keys->by;
    KeyCells row = {0};
    if (grouping_has(by, BY_TIME))
        add_integer(&row, "ts", UNIT_MOMENT, zone_key_value(keys, code, BY_TIME));
    if (grouping_has(by, BY_FRAME))
        add_integer(&row, "frame", UNIT_ID, zone_key_value(keys, code, BY_FRAME));
    if (grouping_has(by, BY_PROCESS) || (grouping_has(by, BY_THREAD) && trace->processes.count > 1))
        add_integer(&row, "process_id", UNIT_ID, zone_key_process(keys, code));
    if (grouping_has(by, BY_THREAD)) {
        int64_t index = zone_key_value(keys, code, BY_THREAD);
        const Thread *thread = index == ABSENT ? NULL : &trace->threads.items[index];
        add_integer(&row, "tid", UNIT_ID, thread ? (int64_t)thread->tid : ABSENT);
        add_text(&row, "thread", UNIT_NONE, thread ? trace_string(trace, thread->name) : NULL);
    }
    if (grouping_has(by, BY_PARENT) || grouping_has(by, BY_PARENT_SITE))
        add_text(&row, "parent", UNIT_NONE, zone_key_parent(keys, code));
    if (grouping_has(by, BY_SITE) || grouping_has(by, BY_NAME))
        add_text(&row, "name", UNIT_NONE, zone_key_name(keys, code));
    if (grouping_has(by, BY_SITE)) {
        const ZoneLabel *site = zone_key_label(keys, code, BY_SITE);
        add_text(&row, "file", UNIT_PATH, site->file);
        add_integer(&row, "line", UNIT_ID, site->site == ABSENT ? ABSENT : site->line);
    }
    return row;
}

static void write_row(Rows *rows, const ZoneKeys *keys, const ZoneGroup *group)
{
    KeyCells row = key_cells(keys, group->code);
    for (size_t i = 0; i < row.count; i++) {
        if (strcmp(row.columns[i].name, "name") == 0 && call_shortens_names(rows->call))
            rows_kernel_name(rows, row.cells[i].text);
        else if (row.cells[i].type == CELL_TEXT)
            rows_text(rows, row.cells[i].text);
        else
            rows_int(rows, row.cells[i].integer);
    }
    if (grouping_has(&keys->by, BY_TEXT))
        rows_excerpt(rows, zone_key_label(keys, group->code, BY_TEXT)->name, TEXT_BYTES);
    int64_t values[ZONE_GROUP_FIGURES];
    zone_group_figures(group, values);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        rows_int(rows, values[i]);
}

static void write_table(Call *call, const ZoneGroups *groups)
{
    KeyCells head = key_cells(&groups->keys, 0);
    if (grouping_has(&groups->keys.by, BY_TEXT))
        add_text(&head, "text", UNIT_NONE, NULL);
    memcpy(head.columns + head.count, figures, sizeof figures);
    Rows rows = rows_begin(call, head.columns, head.count + COUNT_OF(figures));
    for (size_t i = 0; i < groups->rows.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_row(&rows, &groups->keys, &groups->rows.items[i]);
    rows_end(&rows);
}

static bool read_grouping(Call *call, const ZonePick *pick, Grouping *by)
{
    const cJSON *key;
    cJSON_ArrayForEach (key, arg_strings(call, "group_by"))
        if (!grouping_parse(by, key->valuestring, call->error))
            return false;
    if ((by->bucket_ns = arg_integer(call, "bucket_ns")))
        grouping_add(by, BY_TIME);
    if (by->count)
        return true;
    grouping_add(by, BY_SITE);
    /* Else a name that was given at run time would be shown under its site's. */
    if (pick && pick->names)
        grouping_add(by, BY_NAME);
    return true;
}

static ZoneSort read_sort(const Call *call, const Grouping *by)
{
    if (arg_given(call, "sort"))
        return (ZoneSort)arg_choice(call, "sort");
    return by->keys[0] == BY_TIME || by->keys[0] == BY_FRAME ? SORT_KEYS : SORT_SELF;
}

/* Whether a table by site hides what one by name would show. */
static bool names_differ_from_sites(const ZoneGroups *groups, TableKind kind)
{
    for (size_t i = 0; i < groups->rows.count; i++) {
        const char *name = zone_key_name(&groups->keys, groups->rows.items[i].code);
        if (name[name_folded_size(name)])
            return true;
    }
    return kind == TABLE_ZONES && trace_has_run_time_names(groups->keys.trace);
}

static void write_summary(Call *call, const GroupQuery *query, const ZoneGroups *groups)
{
    const ZoneKeys *keys = &groups->keys;
    json_int(call->reply, "total_rows", (int64_t)groups->group_count);
    json_number(call->reply, "percentile_relative_error", PERCENTILE_ERROR);
    if (grouping_has(&keys->by, BY_TIME))
        json_int(call->reply, "bucket_ns", keys->by.bucket_ns);
    for (size_t i = 0; i < call->trace->processes.count; i++) {
        const FrameSet *set = zone_frame_set(keys, i);
        if (set) {
            json_string(
                call->reply, "frame_set",
                trace_frame_set_name(call->trace, (size_t)(set - call->trace->frame_sets.items)));
            break;
        }
    }
    if (groups->group_count == 0)
        json_string(call->reply, "note", why_no_zones(call->trace, query->kind));
    else if (keys->by.count == 1 && keys->by.keys[0] == BY_SITE && !query->pick &&
             names_differ_from_sites(groups, query->kind))
        json_string(call->reply, "note",
                    "some zones get their names at run time, or have fields or numbers in them: "
                    "group_by=name adds them up by name");
}

static bool run(Call *call)
{
    size_t page = arg_given(call, "limit") ? (size_t)arg_integer(call, "limit")
                                           : DEFAULT_REPLY_BYTES / SHORTEST_ROW_BYTES;
    /* One more than the page tells whether another follows. */
    GroupQuery query = {call_track_kind(call),
                        .most = (size_t)arg_integer(call, "offset") + page + 1,
                        .with_percentiles = true};
    Scope scope;
    ZonePick pick;
    const char *name = arg_string(call, "name");
    query.pick = name ? &pick : NULL;
    if (!call_scope(call, call->trace, &scope) ||
        (name && !zone_pick_open(&scope, query.kind, name, &pick)) ||
        !read_grouping(call, query.pick, &query.by))
        return false;
    query.sort = read_sort(call, &query.by);
    ZoneGroups groups;
    if (!zone_groups(&scope, &query, &groups))
        return false;
    write_summary(call, &query, &groups);
    write_table(call, &groups);
    return true;
}

const Tool zone_stats_tool = {
    .name = "zone_stats",
    .title = "Zone statistics",
    .description =
        "Where the time goes: count, total and self time, and duration percentiles for "
        "each source location, or other group of zones. Self time leaves out child zones; "
        "non_reentrant_ns counts recursive zones once.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARG_ZONE_NAME,
            {"group_by", ARG_STRINGS,
             .help = "Any of site (the default), name (as given at run time, less {fields} and "
                     "#numbers), text, thread, process, parent, frame, time"},
            {"bucket_ns", ARG_INTEGER, "Group by stretches of time this long", .min = 1,
             .max = 9e15},
            {"sort", ARG_STRING, "Greatest first; by default self, but frames and time in order",
             .choices = ZONE_SORT_CHOICES},
            ARG_GPU,
            ARG_FULL_NAMES,
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "zones",
};
