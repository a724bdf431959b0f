/* What `record` and `collect` share: handling signals, messages on stderr, and writing the one file
 * that holds all the processes. Runs on the main thread. */
#ifndef CLI_COLLECTION_H
#define CLI_COLLECTION_H

#include "cli/command.h"
#include "group/group.h"

#include <signal.h>

/* clang-format off */
#define FLAG_OVERWRITE {"overwrite", .help = "Replace the output if it exists"}
/* clang-format on */

/* Call it before any thread starts. From then on the signals that ask us to stop are only seen by
 * await_stop_signal. `earlier` gets the mask as it was. */
void block_stop_signals(sigset_t *earlier);
/* Waits up to 20 ms for SIGINT, SIGTERM or SIGHUP, and returns it. Returns 0 when the time is up or
 * a child ends. `from_terminal` is set if a key such as Ctrl-C sent the signal. */
int await_stop_signal(bool *from_terminal);

/* Prints "tracyd: " and a line on stderr, safely for a terminal. */
void collection_tell(const char *format, ...) PRINTF_LIKE(1, 2);

/* Brings `status` up to date, and prints the collection's latest problem if that has changed. Start
 * with a zeroed `status`. */
void collection_follow(const Instance *collection, GroupStatus *status);

/* Opens a service inside this process, for which TRACYD_ALLOWED_DIRS does not count. With
 * `records`, each program is also recorded in the state folder. Closing with `is_saved` deletes
 * those recordings, since the output file then holds them. */
Service *collection_open_service(Settings settings, bool records, Error *error);
void collection_close_service(Service *service, bool is_saved); /* accepts NULL */

/* Checks that --output can be written, so that the command fails before it captures anything. */
bool collection_check_output(const CommandLine *line, Error *error);
/* Writes the group to --output. If that fails it tries $TMPDIR, and the error tells where. */
bool collection_save(const CommandLine *line, Service *service, const Instance *group,
                     Error *error);

#endif
