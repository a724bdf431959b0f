/* The command that keeps a capture in the history. */
#include "cli/file_command.h"

#include <stdlib.h>

static int archive(FileJob *job)
{
    oneshot_catch_signals();
    return file_job_print(job, &archive_tool, NULL);
}

static int run_archive(CommandLine *line)
{
    return file_command_run(line, &(FileWork){&archive_tool, line->words[0], ARGUMENTS({0}),
                                              line->words + 1, EXIT_FAILURE, archive});
}

const Command archive_command = {
    .name = "archive",
    .usage = "FILE project=NAME [labels=KEY=VALUE...] [OPTION...]",
    .summary = "Keep a capture in the history, as a run of a project",
    .details = "Needs no server, and shares the history of one with the same settings. Repeat\n"
               "labels= for each label, such as commit, branch and testbed.",
    .flags = (const Flag[]){FLAG_JSON, {0}},
    .settings = FILE_COMMAND_SETTINGS,
    .min_words = 1,
    .max_words = -1,
    .run = run_archive,
};
