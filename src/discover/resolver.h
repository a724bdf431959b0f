/* Looks up a host's name on a thread of its own, so that a silent name server delays nobody. */
#ifndef DISCOVER_RESOLVER_H
#define DISCOVER_RESOLVER_H

#include <stdbool.h>

typedef struct Lookup Lookup;

Lookup *lookup_start(const char *name); /* NULL if it cannot start */
/* NULL until it is done. Then a numeric address, IPv4 if there is one, or "" if there is none. */
const char *lookup_result(Lookup *lookup);
void lookup_abandon(Lookup *lookup); /* ends every Lookup, at once; accepts NULL */

#endif
