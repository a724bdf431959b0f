/* The command that compares captures, and can fail a CI job. */
#include "base/text.h"
#include "cli/compare_markdown.h"
#include "cli/file_command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_REGRESSED = 1, EXIT_CANNOT_COMPARE = 3 };

static void lay_out_table(Page *page, yajl_val value, const char *const *columns)
{
    ReplyTable table;
    if (!value || !reply_table_open(value, page->out.budget, &table) || !table.rows->u.array.len)
        return;
    buffer_add_text(&page->out, "\n");
    render_columns(page, &table, columns, 0);
    if (YAJL_IS_TRUE(member_of(value, "truncated")))
        buffer_add_text(&page->out, "(more follow: raise --limit)\n");
}

static bool has_text_column(yajl_val reply)
{
    yajl_val columns = member_of(reply, "columns");
    const char *last = YAJL_GET_STRING(columns->u.array.values[columns->u.array.len - 1]);
    return last && strcmp(last, "text") == 0;
}

static void lay_out_comparison(Page *page, yajl_val reply)
{
    static const char *const summary[] = {
        "verdict", "threshold_percent", "clock",       "zones", "base",
        "new",     "base_self_ns",      "new_self_ns", "note"};
    const char *const columns[] = {"name",
                                   "verdict",
                                   "why",
                                   "measure",
                                   "change_percent",
                                   "low_percent",
                                   "high_percent",
                                   "impact_percent",
                                   "base_per_call_ns",
                                   "new_per_call_ns",
                                   "base_count",
                                   "new_count",
                                   has_text_column(reply) ? "text" : NULL,
                                   NULL};
    for (size_t i = 0; i < COUNT_OF(summary); i++)
        if (member_of(reply, summary[i]))
            render_member(page, summary[i], member_of(reply, summary[i]), 0, strlen("threshold"));
    lay_out_table(page, reply, columns);
    lay_out_table(page, member_of(reply, "others"), NULL);
}

static int judge(FileJob *job, const char *json)
{
    bool is_gate = flag_value(job->line, "fail-above");
    cJSON *reply = cJSON_Parse(json);
    const char *verdict = cJSON_GetStringValue(cJSON_GetObjectItem(reply, "verdict"));
    bool regressed = cJSON_IsTrue(cJSON_GetObjectItem(reply, "regressed"));
    int status = is_gate && regressed ? EXIT_REGRESSED : EXIT_SUCCESS;
    if (is_gate && (!verdict || strcmp(verdict, "nothing_in_common") == 0)) {
        error_set(&job->error, ERROR_INVALID_ARGUMENT,
                  "the gate cannot judge captures that have no zone in common");
        status = -1;
    }
    if (cJSON_IsTrue(cJSON_GetObjectItem(reply, "partial_capture"))) {
        error_set(
            &job->error, ERROR_DAMAGED,
            "a capture is partial, and a regression may lie in what was lost: record it again");
        status = -1;
    }
    cJSON_Delete(reply);
    return status;
}

static bool draw_flame_graph(FileJob *job, const char *path)
{
    static const char *const shared[] = {
        "instance_id", "base_instance_id", "base_process_id", "base_from_ns", "base_to_ns",
        "members",     "group_by",         "thread",          "process_id",   "from_ns",
        "to_ns"};
    const char *subject = arguments_find(job->arguments, "subjects");
    bool of_samples = subject && strcmp(subject, "functions") == 0,
         of_gpu = subject && strcmp(subject, "gpu_zones") == 0;
    const Argument own[] = {{"path", path},
                            {"overwrite", "true"},
                            {"source", of_samples ? "samples" : NULL},
                            {"gpu", of_gpu ? "true" : NULL}};
    Argument arguments[COUNT_OF(own) + COUNT_OF(shared) + 1] = {0};
    memcpy(arguments, own, sizeof own);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        arguments[COUNT_OF(own) + i] =
            (Argument){shared[i], arguments_find(job->arguments, shared[i])};
    Reply reply;
    bool done = oneshot_call(job->service, &export_tool, arguments, &reply, &job->error);
    reply_free(&reply);
    return done;
}

static int compare(FileJob *job)
{
    char base_id[INSTANCE_ID_SIZE];
    bool has_base_file = !arguments_find(job->arguments, "base_project");
    if (has_base_file && !oneshot_load(job->service, job->line->words[0], base_id, &job->error))
        return -1;
    for (Argument *argument = job->arguments; has_base_file && argument->name; argument++)
        if (strcmp(argument->name, "base_instance_id") == 0)
            argument->value = base_id;
    const char *flame = flag_value(job->line, "flame");
    ReplyLayout *layout =
        flag_value(job->line, "markdown") ? lay_out_comparison_as_markdown : lay_out_comparison;
    Reply reply;
    bool done = oneshot_call(job->service, &compare_tool, job->arguments, &reply, &job->error) &&
                print_reply(reply.json, job->style, layout, &job->error) &&
                (!flame || draw_flame_graph(job, flame));
    int status = done ? judge(job, reply.json) : -1;
    reply_free(&reply);
    return status;
}

static bool has_archived_base(const CommandLine *line)
{
    for (char **word = line->words + 1; *word; word++)
        if (text_after(*word, "base_project="))
            return true;
    return false;
}

static int run_compare(CommandLine *line)
{
    const char *gate = flag_value(line, "fail-above"), *limit = flag_value(line, "limit");
    char *end = NULL, percent[32] = "";
    if (gate) {
        double number = strtod(gate, &end);
        if (end == gate || (*end && strcmp(end, "%") != 0) || !(number >= 0))
            return usage_error(line->command, "--fail-above needs a percentage, not \"%s\"", gate);
        snprintf(percent, sizeof percent, "%.15g", number);
    }
    bool is_data = flag_value(line, "csv") || flag_value(line, "json");
    if (is_data && flag_value(line, "markdown"))
        return usage_error(line->command, "give only one of --json, --csv and --markdown");
    char **new_path = line->words + !has_archived_base(line);
    if (new_path == line->words && (flag_value(line, "flame") || !strchr(new_path[1], '=')))
        return usage_error(line->command, "base_project takes one capture, and no --flame");
    if (new_path[1] && !strchr(new_path[1], '='))
        return usage_error(line->command,
                           "there are more than two captures. For several runs, name "
                           "a folder, or put a pattern in quotes");
    if (!limit)
        limit = is_data || flag_value(line, "markdown") ? "100000" : "25";
    bool has_runs = oneshot_names_several(line->words[0]) || oneshot_names_several(*new_path);
    const Argument *arguments =
        ARGUMENTS({"base_instance_id"}, {"threshold_percent", gate ? percent : NULL},
                  {"limit", limit}, {"members", has_runs ? "runs" : NULL});
    return file_command_run(line, &(FileWork){&compare_tool, *new_path, arguments, new_path + 1,
                                              EXIT_CANNOT_COMPARE, compare});
}

const Command compare_command = {
    .name = "compare",
    .usage = "BASE NEW [NAME=VALUE...] [OPTION...]",
    .summary = "Say what got slower or faster from one capture, or set of runs, to another",
    .details =
        "Needs no server. BASE and NEW are each a capture, a folder of runs or a pattern in "
        "quotes.\n"
        "With base_project=NAME there is no BASE: the base is that project's last archived runs.\n"
        "NAME=VALUE are arguments of the compare tool, such as thread=main. Exits 1 on a "
        "regression\n"
        "above the gate, 3 if it cannot compare or a capture is partial, and else 0.",
    .flags =
        (const Flag[]){
            {"fail-above", 0, "PERCENT",
             "Exit 1 if something that matters is worse by more than this, clear of noise"},
            {"markdown", .help = "Print a short summary for a pull request"},
            {"flame", 0, "FILE", "Also write a differential flame graph: .svg or .folded"},
            {"limit", 'n', "N", "Show this many zones: 25, or with --json and --csv all"},
            FLAG_JSON,
            FLAG_CSV,
            {0}},
    .settings = FILE_COMMAND_SETTINGS " state-dir history-dir",
    .min_words = 2,
    .max_words = -1,
    .run = run_compare,
};
