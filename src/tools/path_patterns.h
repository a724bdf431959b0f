/* Finds the captures that a user means by a file, a folder or a pattern with *, ? and [...]. */
#ifndef TOOLS_PATH_PATTERNS_H
#define TOOLS_PATH_PATTERNS_H

#include "tools/call.h"

typedef VEC(char *) Paths;

/* Appends at least one path, as call_path gives them, in the order in which run2 comes before
 * run10. A folder stands for its .tracy files and recordings. */
bool call_expand_path(Call *call, const char *typed, Paths *paths);

#endif
