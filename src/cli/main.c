#include "cli/print.h"
#include "tracy/file/version.h"
#include "tracy/wire/protocol.h"

#include <stdlib.h>
#include <string.h>

static void print_version(void)
{
    printf("tracyd %s\n"
           "reads files of Tracy " TRACYFILE_READS ", and writes those of " TRACYFILE_WRITES "\n"
           "speaks Tracy's protocols",
           PACKAGE_VERSION);
    for (size_t i = PROTOCOL_COUNT; i-- > 0;)
        printf(" %u%s", protocols[i].number, i ? "," : "\n");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        command_print_list(stderr);
        return EXIT_USAGE;
    }
    Error error;
    if (strcmp(argv[1], "--version") == 0) {
        print_version();
        return print_finish(&error) ? EXIT_SUCCESS : report_error(&error, EXIT_FAILURE);
    }
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    const Command *command = wants_help ? &help_command : command_find(argv[1], &error);
    return command ? command_run(command, argc - 2, argv + 2)
                   : usage_error(NULL, "%s", error.message);
}
