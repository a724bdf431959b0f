/* Loads the SQLite exports of NVIDIA's Nsight Systems. docs/nsight.md says what becomes of each
 * table. Any number of loads may run at once. */
#ifndef IMPORT_NSIGHT_IMPORT_H
#define IMPORT_NSIGHT_IMPORT_H

#include "base/progress.h"
#include "store/trace.h"

/* Whether a file that starts so is an SQLite database. */
bool nsight_probe(const uint8_t *head, size_t size);

/* `fd` is borrowed, and only read. */
Trace *nsight_load(int fd, Budget *parent, Progress *progress, Error *error);

#endif
