/* The command that runs SQL on a file. */
#include "cli/file_command.h"

#include <stdlib.h>

static int query(FileJob *job)
{
    return file_job_print(job, &query_tool, NULL);
}

static int run_query(CommandLine *line)
{
    const char *limit = flag_value(line, "limit"), *timeout = flag_value(line, "timeout-s");
    /* An agent's defaults protect its context and a shared server. Neither is at stake here. */
    const Argument *arguments =
        ARGUMENTS({"sql", line->words[1]}, {"limit", limit ? limit : "100000"},
                  {"timeout_s", timeout ? timeout : "3600"});
    return file_command_run(line, &(FileWork){&query_tool, line->words[0], arguments,
                                              line->words + 2, EXIT_FAILURE, query});
}

const Command query_command = {
    .name = "query",
    .usage = "FILE SQL [NAME=VALUE...] [OPTION...]",
    .summary = "Run an SQL query on a capture",
    .details = "Needs no server. NAME=VALUE are arguments of the query tool, such as thread=main.\n"
               "For more than 100000 rows, use 'tracyd export'.",
    .flags =
        (const Flag[]){{"limit", 'n', "N", "Print at most this many rows"},
                       {"timeout-s", 0, "SECONDS", "Give up after this long; by default an hour"},
                       FLAG_JSON,
                       FLAG_CSV,
                       {0}},
    .settings = FILE_COMMAND_SETTINGS,
    .min_words = 2,
    .max_words = -1,
    .run = run_query,
};
