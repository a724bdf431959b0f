/* The command that compares two files, and can fail a CI job. */
#include "cli/file_command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_REGRESSED = 1, EXIT_CANNOT_COMPARE = 3 };

static void lay_out_comparison(Page *page, yajl_val reply)
{
    static const char *const summary[] = {"verdict", "threshold_percent", "zones", "base_self_ns",
                                          "new_self_ns"};
    static const char *const columns[] = {"name",           "verdict",          "measure",
                                          "change_percent", "low_percent",      "high_percent",
                                          "impact_percent", "base_per_call_ns", "new_per_call_ns",
                                          "base_count",     "new_count",        NULL};
    for (size_t i = 0; i < COUNT_OF(summary); i++)
        render_member(page, summary[i], member_of(reply, summary[i]), 0, strlen("threshold"));
    ReplyTable table;
    buffer_add_text(&page->out, "\n");
    if (reply_table_open(reply, page->out.budget, &table))
        render_columns(page, &table, columns, 0);
    if (YAJL_IS_TRUE(member_of(reply, "truncated")))
        buffer_add_text(&page->out, "(more zones follow: raise --limit)\n");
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

static int compare(FileJob *job)
{
    char base_id[INSTANCE_ID_SIZE];
    if (!oneshot_load(job->service, job->line->words[0], base_id, &job->error))
        return -1;
    for (Argument *argument = job->arguments; argument->name; argument++)
        if (strcmp(argument->name, "base_instance_id") == 0)
            argument->value = base_id;
    Reply reply;
    bool done = oneshot_call(job->service, &compare_tool, job->arguments, &reply, &job->error) &&
                print_reply(reply.json, job->style, lay_out_comparison, &job->error);
    int status = done ? judge(job, reply.json) : -1;
    reply_free(&reply);
    return status;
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
    if (!limit)
        limit = flag_value(line, "csv") || flag_value(line, "json") ? "100000" : "25";
    const Argument *arguments = ARGUMENTS(
        {"base_instance_id"}, {"threshold_percent", gate ? percent : NULL}, {"limit", limit});
    return file_command_run(line, &(FileWork){&compare_tool, line->words[1], arguments,
                                              line->words + 2, EXIT_CANNOT_COMPARE, compare});
}

const Command compare_command = {
    .name = "compare",
    .usage = "BASE NEW [NAME=VALUE...] [OPTION...]",
    .summary = "Say which zones got slower or faster from one capture to another",
    .details =
        "Needs no server. NAME=VALUE are arguments of the compare tool, such as thread=main.\n"
        "Exits 1 on a regression above the gate, 3 if it cannot compare, and else 0.",
    .flags =
        (const Flag[]){
            {"fail-above", 0, "PERCENT",
             "Exit 1 if a zone that matters is slower by more than this, clear of noise"},
            {"limit", 'n', "N", "Show this many zones: 25, or with --json and --csv all"},
            FLAG_JSON,
            FLAG_CSV,
            {0}},
    .settings = FILE_COMMAND_SETTINGS,
    .min_words = 2,
    .max_words = -1,
    .run = run_compare,
};
