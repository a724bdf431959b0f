/* Loads a file of any format that we read, telling the format by content. No locking. */
#ifndef IMPORT_OPEN_FORMATS_H
#define IMPORT_OPEN_FORMATS_H

#include "base/progress.h"
#include "store/trace.h"

/* `fd` stays the caller's, and `path` is for messages. NULL on failure. */
Trace *load_any_format(int fd, const char *path, Budget *parent, Progress *progress, Error *error);

#endif
