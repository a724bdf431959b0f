#include "sql/export.h"
#include "export/chrome.h"
#include "export/database_sink.h"
#include "export/flame.h"
#include "export/text_sink.h"
#include "tools/compare/flame.h"
#include "tools/sql/sql_args.h"

#include <strings.h>

/* Writers add their own figures to the reply. */

/* Without a query, it writes the tables. */
static bool write_rows(Call *call, const SqlRequest *request, const SqlTable *const *tables,
                       size_t table_count, RowSink *sink)
{
    SqlExport result = {0};
    if (!(request->sql
              ? sql_export_query(request, sink, &result, call->error)
              : sql_export_tables(request, tables, table_count, sink, &result, call->error)))
        return false;
    json_int(call->reply, "row_count", (int64_t)result.rows);
    if (result.hint.message[0])
        json_string(call->reply, "hint", result.hint.message);
    return true;
}

static bool write_database(Call *call, const SqlRequest *request, AtomicFile *file)
{
    DatabaseSink database;
    bool written = database_sink_open(&database, call->budget, file, call->error) &&
                   write_rows(call, request, sql_tables, sql_table_count, &database.sink);
    database_sink_close(&database);
    json_int(call->reply, "table_count", request->sql ? 1 : (int64_t)sql_table_count);
    return written;
}

static bool write_lines(Call *call, const SqlRequest *request, TextSink text)
{
    const SqlTable *zones = sql_find_table("zones", call->error);
    if (!request->sql)
        json_string(call->reply, "sql", "SELECT * FROM zones");
    if (!write_rows(call, request, &zones, 1, &text.sink))
        return false;
    if (text.defused_texts)
        json_printf(call->reply, "note",
                    "%llu texts that a spreadsheet would run as formulas got a leading "
                    "apostrophe; jsonl and sqlite keep them as they are",
                    (unsigned long long)text.defused_texts);
    return true;
}

static bool write_csv(Call *call, const SqlRequest *request, AtomicFile *file)
{
    return write_lines(call, request, csv_sink(call->budget, file));
}

static bool write_json_lines(Call *call, const SqlRequest *request, AtomicFile *file)
{
    return write_lines(call, request, json_lines_sink(call->budget, file));
}

static bool write_chrome(Call *call, const SqlRequest *request, AtomicFile *file)
{
    ChromeExport result = {0};
    if (!chrome_export(call->trace, &request->filter, file->fd, call->budget, call->progress,
                       &result, call->error))
        return false;
    json_int(call->reply, "event_count", (int64_t)result.events);
    if (result.untimed)
        json_int(call->reply, "gpu_zones_left_out_for_no_time", (int64_t)result.untimed);
    if (result.shift_ns)
        json_int(call->reply, "time_shift_ns", result.shift_ns);
    return true;
}

static bool write_tree(Call *call, const SqlRequest *request, AtomicFile *file, FlameFormat *writer,
                       FlameDiffFormat *diff_writer)
{
    Scope scope = {call->trace, request->filter, call->budget, call->progress, call->error};
    TreeSource source = arg_given(call, "source")  ? (TreeSource)arg_choice(call, "source")
                        : arg_boolean(call, "gpu") ? TREE_OF_ZONES
                                                   : tree_default_source(call->trace);
    bool of_zones = source == TREE_OF_ZONES;
    CallTree tree;
    TreeOptions options = {source, .by = (TreeGrouping)arg_choice(call, "group_by"),
                           .gpu = arg_boolean(call, "gpu")};
    if (call_has_base(call))
        return call_write_flame_diff(call, options, diff_writer, file->fd);
    if (!writer(&scope, options, file->fd, &tree))
        return false;
    if (tree.total == 0)
        return fail(call->error, ERROR_NOT_FOUND,
                    "there are no %s to export: check source and the filters",
                    of_zones ? "finished zones" : "samples outside the profiler");
    json_string(call->reply, "source", of_zones ? "zones" : "samples");
    json_int(call->reply, of_zones ? "total_ns" : "samples", tree.total);
    json_int(call->reply, of_zones ? "pruned_ns" : "pruned_samples", tree.all_pruned);
    if (!of_zones)
        json_int(call->reply, "hidden_profiler_samples", tree.profiler_samples);
    return true;
}

static bool write_folded(Call *call, const SqlRequest *request, AtomicFile *file)
{
    return write_tree(call, request, file, flame_as_folded, flame_diff_as_folded);
}

static bool write_svg(Call *call, const SqlRequest *request, AtomicFile *file)
{
    return write_tree(call, request, file, flame_as_svg, flame_diff_as_svg);
}

typedef struct {
    const char *name;
    const char *extensions[3];
    bool (*write)(Call *call, const SqlRequest *request, AtomicFile *file);
    bool takes_sql, opens_by_name;
} Format;

/* In the order of FORMAT_CHOICES. */
static const Format formats[] = {
    {"sqlite",
     {".sqlite", ".sqlite3", ".db"},
     write_database,
     .takes_sql = true,
     .opens_by_name = true},
    {"csv", {".csv"}, write_csv, .takes_sql = true},
    {"jsonl", {".jsonl", ".ndjson"}, write_json_lines, .takes_sql = true},
    {"chrome", {".json"}, write_chrome},
    {"folded", {".folded", ".collapsed"}, write_folded},
    {"svg", {".svg"}, write_svg},
};

#define FORMAT_CHOICES "sqlite|csv|jsonl|chrome|folded|svg"

static const Format *choose_format(Call *call)
{
    if (arg_given(call, "format"))
        return &formats[arg_choice(call, "format")];
    const char *extension = strrchr(path_base_name(arg_string(call, "path")), '.');
    for (size_t i = 0; i < COUNT_OF(formats) && extension; i++)
        for (size_t j = 0; j < COUNT_OF(formats[i].extensions); j++)
            if (formats[i].extensions[j] && strcasecmp(extension, formats[i].extensions[j]) == 0)
                return &formats[i];

    error_set(call->error, ERROR_INVALID_ARGUMENT,
              "the path's extension names no format. Give format, or end the path with one of:");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_append(call->error, "%s %s (%s)", i ? "," : "", formats[i].extensions[0],
                     formats[i].name);
    error_append(call->error, ". For a .tracy file, use save_trace");
    return NULL;
}

static bool run(Call *call)
{
    const Format *format = choose_format(call);
    SqlRequest request;
    char path[PATH_MAX];
    if (!format || !call_sql_request(call, &request) ||
        !call_path(call, arg_string(call, "path"), path))
        return false;
    if (request.sql && !format->takes_sql)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "the %s format takes no sql. Narrow it with thread, from_ns and to_ns, or "
                    "export the query as csv, jsonl or sqlite",
                    format->name);
    if (call_has_base(call) && format->write != write_folded && format->write != write_svg)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "only folded and svg can show the difference from a base");
    json_string(call->reply, "path", path);
    json_string(call->reply, "format", format->name);

    AtomicFile file;
    if (!(format->opens_by_name ? atomic_file_open_named : atomic_file_open)(
            &file, path, arg_boolean(call, "overwrite"), call->error))
        return false;
    if (!format->write(call, &request, &file) || !progress_check(call->progress, call->error)) {
        atomic_file_discard(&file);
        return false;
    }
    struct stat status;
    if (fstat(file.fd, &status) == 0)
        json_int(call->reply, "size_bytes", status.st_size);
    return atomic_file_commit(&file, call->error);
}

const Tool export_tool = {
    .name = "export",
    .title = "Export",
    .description = "Writes a capture to a file for other tools: all SQL tables as a SQLite "
                   "database, any query as CSV or JSON Lines, Chrome trace JSON for Perfetto, "
                   "folded stacks, or a flame graph as SVG, which with a base is differential. "
                   "For a .tracy file use save_trace.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK | TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"path", ARG_STRING, "The file to write", .required = true, .is_path = true},
            {"format", ARG_STRING, "By default, from the path's extension",
             .choices = FORMAT_CHOICES},
            {"sql", ARG_STRING,
             .help = "For csv and jsonl (by default all zones) and sqlite (by default all tables)"},
            {"source", ARG_STRING, "For folded and svg; by default zones, if there are any",
             .choices = TREE_SOURCE_CHOICES},
            {"group_by", ARG_STRING, "For folded and svg, as in call_tree", .fallback = "site",
             .choices = TREE_GROUPING_CHOICES},
            {"gpu", ARG_BOOLEAN, .help = "For folded and svg: GPU zones"},
            {"overwrite", ARG_BOOLEAN, .help = "Replace the file if it exists"},
            ARGS_BASE(BRIEF_LEFT_OUT),
            ARGS_FILTER,
            ARGS_SQL_LIMITS("3600"),
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
};
