/* What tells a member from other processes of its program, beyond its own data. No locking. */
#ifndef GROUP_IDENTITY_H
#define GROUP_IDENTITY_H

#include "store/trace.h"

#include <sys/types.h>

enum { LONGEST_LABEL = 100, LONGEST_COMMAND = 2000 };

/* The texts are borrowed. What is NULL or 0 adds nothing. */
typedef struct {
    const char *label, *command;
    uint64_t parent_pid;
} Identity;

typedef struct {
    char label[LONGEST_LABEL + 1], command[LONGEST_COMMAND + sizeof " ..."];
} IdentityTexts;

/* Asks Linux about a process that is running; a pid of 0 gives nothing. Arguments can hold secrets,
 * so unless `keeps_arguments` the command has only the program and those that name a file. */
Identity identity_of_process(pid_t pid, bool keeps_arguments, IdentityTexts *texts);

/* Replaces the texts with copies in the budget. False when out of memory. */
bool identity_copy(Identity *identity, Budget *budget);
/* Sets it in a process of a view that is not shared yet, given a writer for the view's strings and
 * the view's budget. False when out of memory. */
bool identity_apply(const Identity *identity, StringWriter *writer, Budget *budget,
                    Process *process);

#endif
