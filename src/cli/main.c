#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const Command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/list.h"
#undef COMMAND
    NULL,
};

static void print_help(FILE *out)
{
    fprintf(out, "Usage: tracyd COMMAND [OPTION...]\n\n"
                 "Holds Tracy profiler captures and answers questions about them.\n\nCommands:\n");
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\nSee 'tracyd COMMAND --help' and 'tracyd --version'.\n");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("tracyd %s\n", PACKAGE_VERSION);
        return EXIT_SUCCESS;
    }

    NearMatches near = {.wanted = argv[1]};
    for (const Command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, argv[1]) == 0)
            return command_run(*command, argc - 2, argv + 2);
        near_consider(&near, (*command)->name);
    }
    Error error;
    error_set(&error, ERROR_INVALID_ARGUMENT, "unknown command \"%.100s\".", argv[1]);
    near_suggest(&near, &error);
    return usage_error(NULL, "%s", error.message);
}
