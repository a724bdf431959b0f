/* Instances that come from a file. The load runs on a thread of its own, and nothing of the trace
 * shows until it is complete. Instances of the same unchanged file share one load. Thread-safe. */
#ifndef SERVICE_FILE_SOURCE_H
#define SERVICE_FILE_SOURCE_H

#include "service/instance.h"
#include "service/service.h"

extern const SourceKind file_source_kind;

/* Returns a reference to the instance for the file at `path`, starting a load unless `*reused`.
 * `alias` may be NULL. */
Instance *file_instance_open(Service *service, const char *path, const char *alias, bool *reused,
                             Error *error);

double file_instance_progress(const Instance *instance);
double file_instance_mtime(const Instance *instance); /* seconds since 1970 */

/* On a thread that is loading a file, a cautious guess at the bytes it still needs; else 0. */
size_t load_bytes_still_needed(void);

#endif
