/* A file in memory, read-only, whose bytes stay as they were whatever is done to the file.
 *
 * A plain mapping would raise SIGBUS once the file is truncated. So this one holds a lease: the
 * kernel makes whoever opens the file to write wait until the bytes are copied to private memory.
 * Where there are no leases they are copied at once. Any thread may read. */
#ifndef BASE_MAPPING_H
#define BASE_MAPPING_H

#include "base/budget.h"

typedef struct Mapping Mapping;

/* The whole file is charged to `budget`. NULL on failure, which an empty file is too. */
Mapping *mapping_open(const char *path, Budget *budget, Error *error);
void mapping_close(Mapping *mapping); /* accepts NULL */

const void *mapping_data(const Mapping *mapping);
size_t mapping_size(const Mapping *mapping);

#endif
