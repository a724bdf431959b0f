/* Writes a finished trace to a file in the layout that it has in memory, so that a later load maps
 * the file instead of parsing it. Only a build with the same structures accepts such a file, and
 * once its checksum matches it is trusted, so it is no format for exchange. No locking. */
#ifndef STORE_CACHE_FILE_H
#define STORE_CACHE_FILE_H

#include "base/progress.h"
#include "store/trace.h"

/* The size that cache_file_write will give the file. */
uint64_t cache_file_size(const Trace *trace);

/* `key` stands for what the trace was made from. Allocates from no budget. */
bool cache_file_write(const Trace *trace, uint64_t key, int fd, Progress *progress, Error *error);

/* NULL with `unsupported_version` for a file of another layout, `not_found` for one with another
 * key, and `damaged` if the checksum does not hold. */
Trace *cache_file_map(const char *path, uint64_t key, Budget *parent, Progress *progress,
                      Error *error);

#endif
