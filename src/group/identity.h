/* What tells a member from other processes of its program, beyond its own data. No locking. */
#ifndef GROUP_IDENTITY_H
#define GROUP_IDENTITY_H

#include "base/buffer.h"
#include "store/trace.h"

#include <limits.h>
#include <sys/types.h>

enum { LONGEST_LABEL = 100, LONGEST_COMMAND = 2000 };

/* The texts are borrowed. What is NULL or 0 adds nothing. */
typedef struct {
    const char *label, *command;
    uint64_t parent_pid;
} Identity;

/* What Linux told about a process. Arguments can hold secrets, so they stay in here: unless
 * `keeps_arguments`, the command has only the program and the names of files. */
typedef struct {
    bool keeps_arguments;
    uint64_t parent_pid;
    char program[NAME_MAX + 1];
    char folder[PATH_MAX], start_folder[PATH_MAX]; /* its working folder, and its PWD */
    Buffer arguments;                              /* each ends with a NUL */
    /* For each of their bytes, the size of a file's name that begins there, or 0. A name stays
     * marked when its file is deleted, as a compiler's temporary ones are. */
    uint16_t *name_sizes;
    char label[LONGEST_LABEL + 1], command[LONGEST_COMMAND + sizeof " ..."];
} ProcessFacts;

/* Asks about a process that is running; a pid of 0 gives nothing. The Identity borrows its texts
 * from `facts`, which the caller frees. */
Identity identity_of_process(pid_t pid, bool keeps_arguments, Budget *budget, ProcessFacts *facts);
/* The same once it has ended, with the files that it has written since, such as a compiler's
 * output. */
Identity identity_after_end(ProcessFacts *facts);
void process_facts_free(ProcessFacts *facts);

/* Replaces the texts with copies in the budget. False when out of memory. */
bool identity_copy(Identity *identity, Budget *budget);
/* Sets it in a process of a view that is not shared yet, given a writer for the view's strings and
 * the view's budget. False when out of memory. */
bool identity_apply(const Identity *identity, StringWriter *writer, Budget *budget,
                    Process *process);

#endif
