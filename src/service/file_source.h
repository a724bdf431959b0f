/* Instances that come from a file. The load runs on a thread of its own, and nothing of the trace
 * shows until it is complete. Instances of the same unchanged file share one load. Thread-safe. */
#ifndef SERVICE_FILE_SOURCE_H
#define SERVICE_FILE_SOURCE_H

#include "service/registry.h"
#include "service/service.h"

/* Returns a reference to the instance for the file at `path`, starting a load unless `*reused`. */
Instance *file_instance_open(Service *service, const char *path, Claim *claim, bool *reused,
                             Error *error);

/* On a thread that is loading a file, a cautious guess at the bytes it still needs; else 0. */
size_t load_bytes_still_needed(void);

#endif
