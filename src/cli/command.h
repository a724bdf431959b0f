/* A command of the tracyd program, and the parsing of its command line. A new command is a Command
 * and a line in cli/list.h. Runs on the main thread. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "service/settings.h"

#include <stdio.h>

enum { EXIT_USAGE = 2, MAX_FLAGS = 32 };

typedef struct {
    const char *name;  /* without the dashes */
    char letter;       /* a short form, or 0 */
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
} Flag;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Settings settings;
    const char *values[MAX_FLAGS];
    char **words; /* what is not a flag, ending with NULL */
    int word_count;
} CommandLine;

struct Command {
    const char *name, *usage, *summary;
    const char *details; /* more for --help, or NULL */
    const Flag *flags;   /* ends with one that has no name; or NULL */
    /* The settings that it takes as flags, such as "state-dir token-file"; "*" for all. */
    const char *settings;
    int min_words, max_words; /* max_words is -1 for any number */
    bool words_end_flags;     /* the words are another program's command line */
    int (*run)(CommandLine *line);
};

#define COMMAND(name) extern const Command name##_command;
#include "cli/list.h"
#undef COMMAND

extern const Command *const command_table[]; /* ends with NULL */

/* NULL, with near matches in the error, if there is none. */
const Command *command_find(const char *name, Error *error);
bool command_takes_setting(const Command *command, const Setting *setting);
void command_print_list(FILE *out);
void command_print_help(const Command *command);

/* Parses the arguments after the command's name and runs it. Returns the exit status. */
int command_run(const Command *command, int argc, char **argv);

/* The flag's value, "" for a switch that is on, or NULL. */
const char *flag_value(const CommandLine *line, const char *name);

/* Both print to stderr, with control characters spelled out. usage_error returns EXIT_USAGE, and
 * report_error returns `status`. */
int usage_error(const Command *command, const char *format, ...) PRINTF_LIKE(2, 3);
int report_error(const Error *error, int status);

#endif
