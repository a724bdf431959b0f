/* Runs one command, and collects the exit status of it and of the descendants that it leaves
 * behind. This is the only code that starts a user's program. All but children_find_exit run on the
 * main thread. */
#ifndef CLI_CHILDREN_H
#define CLI_CHILDREN_H

#include "store/trace.h"

#include <signal.h>
#include <sys/types.h>

/* From now on orphaned descendants become our children, and so remain known as descendants. Their
 * statuses are kept in `budget`. */
void children_adopt_orphans(Budget *budget);

/* Returns the command's pid, or 0. It starts with the signal mask `mask`. */
pid_t children_start(char **words, const sigset_t *mask, Error *error);

/* Collects those that have ended, setting `status` if `command` is one. Returns whether any
 * descendant still runs. */
bool children_reap(pid_t command, ExitStatus *status);

/* Of a process that has been collected; else unknown. */
ExitStatus children_find_exit(pid_t pid);

#endif
