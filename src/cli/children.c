#include "cli/children.h"

#include "base/map.h"
#include "discover/local_process.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* It is held while a child is collected, so that one that has gone is already in the map. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map wait_statuses;
static Budget *map_budget;

void children_adopt_orphans(Budget *budget)
{
    map_budget = budget;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
}

pid_t children_start(char **words, const sigset_t *mask, Error *error)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int failure = posix_spawnp(&pid, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        error_set_errno(error, failure, "cannot run %s", words[0]);
    return failure ? 0 : pid;
}

bool children_reap(pid_t command, ExitStatus *status)
{
    pthread_mutex_lock(&lock);
    pid_t pid;
    for (int wait_status; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        if (pid == command && status->kind == EXIT_UNKNOWN)
            *status = exit_status_from_wait(wait_status);
        map_put(map_budget, &wait_statuses, (uint64_t)pid, (uint64_t)wait_status);
    }
    pthread_mutex_unlock(&lock);
    return pid == 0;
}

ExitStatus children_find_exit(pid_t pid)
{
    pthread_mutex_lock(&lock);
    const uint64_t *found = map_find(&wait_statuses, (uint64_t)pid);
    ExitStatus status = found ? exit_status_from_wait((int)*found) : (ExitStatus){0};
    pthread_mutex_unlock(&lock);
    return status;
}
