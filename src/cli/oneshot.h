/* Tools called in this process, for commands that need no server. Open the Service with
 * service_open(settings, false, error). Long work shows a progress bar on a terminal. These run on
 * the main thread. */
#ifndef CLI_ONESHOT_H
#define CLI_ONESHOT_H

#include "cli/arguments.h"
#include "service/instance.h"

/* Runs a tool to its end, never as a task. The caller frees the reply, before service_close. */
bool oneshot_call(Service *service, const Tool *tool, const Argument *arguments, Reply *reply,
                  Error *error);

/* Whether the path stands for several captures: it is a folder, or a pattern that no file has as
 * its name. */
bool oneshot_names_several(const char *path);
/* Loads a file, or several as a group, and gives the instance_id. A warning goes to stderr. */
bool oneshot_load(Service *service, const char *path, char id[INSTANCE_ID_SIZE], Error *error);

/* From now on SIGINT and SIGTERM cancel the call, which then removes what it had half written. */
void oneshot_catch_signals(void);
/* If one of those signals came, ends the process by it, so that a shell sees the interruption. */
void oneshot_raise_signal(void);

#endif
