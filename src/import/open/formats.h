/* Loads a file of any format that we read: unpacks it if it is gzipped, tells the format by its
 * content, and calls that format's loader. A new format is a row in formats.c. No locking. */
#ifndef IMPORT_OPEN_FORMATS_H
#define IMPORT_OPEN_FORMATS_H

#include "base/progress.h"
#include "store/trace.h"

/* `fd` stays the caller's, but its offset moves. `path` is for messages. NULL on failure. */
Trace *load_any_format(int fd, const char *path, Budget *parent, Progress *progress, Error *error);
/* Fails as that would if the start of the file is of no format that we read. */
bool check_format(int fd, const char *path, Error *error);

#endif
