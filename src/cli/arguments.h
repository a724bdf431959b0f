/* A tool's arguments as they are typed on a command line. Texts are borrowed. No locking. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "tools/tool.h"

enum { MAX_ARGUMENTS = 1024 };

typedef struct {
    const char *name, *value; /* an argument whose value is NULL is left out of the call */
} Argument;

/* A list ends with one that has no name, as in ARGUMENTS({"path", file}, {"limit", "10"}). */
#define ARGUMENTS(...) ((const Argument[]){__VA_ARGS__, {0}})

/* Fills `list` with `first`, which may be NULL, and then the NAME=VALUE `words`, which are split
 * in place. A word replaces what `first` has under its name. */
bool arguments_parse(Argument list[MAX_ARGUMENTS], const Argument *first, char **words,
                     Error *error);
const char *arguments_find(const Argument *list, const char *name);

/* Makes the JSON object for a call, converting each value to the type that the tool declares. Paths
 * become absolute, and a name that repeats makes a list. The caller deletes it. NULL on failure. */
cJSON *arguments_to_json(const Tool *tool, const Argument *list, Error *error);
/* The same for a server on another host, where paths stay as they were typed. */
cJSON *arguments_to_remote_json(const Tool *tool, const Argument *list, Error *error);

#endif
