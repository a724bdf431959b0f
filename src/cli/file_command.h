/* What the commands that work on a file share: report, query, compare and export. Each loads the
 * file, calls a tool on it and prints the reply. Runs on the main thread. */
#ifndef CLI_FILE_COMMAND_H
#define CLI_FILE_COMMAND_H

#include "cli/oneshot.h"
#include "cli/print.h"

/* The settings that these commands take as flags, for Command.settings. */
#define FILE_COMMAND_SETTINGS "memory-limit-mb captures-dir state-dir history-dir"

typedef struct {
    CommandLine *line;
    Service *service;
    PrintStyle style;
    char id[INSTANCE_ID_SIZE];
    Argument arguments[MAX_ARGUMENTS];
    Error error;
} FileJob;

typedef struct {
    const Tool *tool;
    const char *path;
    const Argument *arguments; /* all but instance_id */
    char **words;              /* more of them, as NAME=VALUE */
    int failure_status;
    /* Returns the exit status, or -1 with job->error set. */
    int (*work)(FileJob *job);
} FileWork;

/* Checks the arguments before it loads the file, so that a typing error costs no time. Returns the
 * exit status. */
int file_command_run(CommandLine *line, const FileWork *work);

/* Calls the tool with the job's arguments and prints its reply. Returns the exit status, or -1 with
 * job->error set. */
int file_job_print(FileJob *job, const Tool *tool, ReplyLayout *layout);

#endif
