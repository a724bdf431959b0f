/* What the commands that collect processes share: signals, news on stderr, and the merged file.
 * Runs on the main thread. */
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
/* Waits for a moment, or until a child ends. Returns the signal, or 0. */
int await_stop_signal(bool *from_terminal);

/* Prints "tracyd: " and a line on stderr, safely for a terminal. */
void collection_tell(const char *format, ...) PRINTF_LIKE(1, 2);

/* Brings `status` up to date, and tells of a problem that is new. Start with a zeroed one. */
void collection_follow(const Instance *collection, GroupStatus *status);

/* Opens a service that has none of a shared server's limits. With `records` it records in the state
 * folder, and the recordings stay there unless it is closed with `is_saved`. */
Service *collection_open_service(Settings settings, bool records, Error *error);
void collection_close_service(Service *service, bool is_saved); /* accepts NULL */

/* For --output and --overwrite. The first fails if the second would, before anything is captured.
 */
bool collection_check_output(const CommandLine *line, Error *error);
bool collection_save(const CommandLine *line, Service *service, const Instance *group,
                     Error *error);

#endif
