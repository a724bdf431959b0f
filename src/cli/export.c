/* The command that writes a capture in another format. */
#include "cli/file_command.h"

#include <stdlib.h>
#include <string.h>

static int write_export(FileJob *job)
{
    oneshot_catch_signals();
    return file_job_print(job, &export_tool, NULL);
}

static int run_export(CommandLine *line)
{
    char **words = line->words + 1;
    const char *output = flag_value(line, "output");
    if (!output && *words && !strchr(*words, '='))
        output = *words++;
    if (!output && !*words)
        return usage_error(line->command, "name the file to write, as in: -o trace.json");
    if (output && strcmp(output, "-") == 0)
        return usage_error(line->command,
                           "export writes only files; to pipe rows, use 'tracyd query --csv'");
    const Argument *arguments = ARGUMENTS(
        {"path", output}, {"format", flag_value(line, "format")}, {"sql", flag_value(line, "sql")},
        {"overwrite", flag_value(line, "overwrite") ? "true" : NULL});
    return file_command_run(line, &(FileWork){&export_tool, line->words[0], arguments, words,
                                              EXIT_FAILURE, write_export});
}

const Command export_command = {
    .name = "export",
    .usage = "FILE [-o] OUTPUT [NAME=VALUE...] [OPTION...]",
    .summary = "Write a capture as SQLite, CSV, JSON Lines, Chrome JSON or a flame graph",
    .details =
        "Needs no server. NAME=VALUE are arguments of the export tool, such as thread=main;\n"
        "'tracyd tools export' lists them, and the formats.",
    .flags = (const Flag[]){{"output", 'o', "FILE", "The file to write"},
                            {"format", 'f', "FORMAT", "By default, from the output's extension"},
                            {"sql", 0, "SQL", "Export the rows of this query"},
                            {"overwrite", .help = "Replace the output if it exists"},
                            FLAG_JSON,
                            {0}},
    .settings = FILE_COMMAND_SETTINGS,
    .min_words = 1,
    .max_words = -1,
    .run = run_export,
};
