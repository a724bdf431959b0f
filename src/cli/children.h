/* Runs one command, and collects the exit status of it and of the descendants that it leaves
 * behind. This is the only code that starts a user's program. All but children_find_exit run on the
 * main thread. */
#ifndef CLI_CHILDREN_H
#define CLI_CHILDREN_H

#include "store/trace.h"

#include <signal.h>
#include <sys/types.h>

/* Makes this process a subreaper: a descendant whose parent dies becomes our child instead of
 * init's, and so can still be found and waited for. Exit statuses are kept in `budget`. */
void children_adopt_orphans(Budget *budget);

/* Returns the command's pid, or 0. It starts with the signal mask `mask`. */
pid_t children_start(char **words, const sigset_t *mask, Error *error);

/* Reaps the children that have ended, without blocking, and sets `status` if `command` is one.
 * Returns whether any descendant still runs. */
bool children_reap(pid_t command, ExitStatus *status);

/* How a process ended, if children_reap has reaped it; else EXIT_UNKNOWN. Any thread may ask. */
ExitStatus children_find_exit(pid_t pid);

#endif
