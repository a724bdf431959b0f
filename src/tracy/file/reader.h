/* Reading a .tracy file into a trace. Nothing in the file is trusted. Thread-safe. */
#ifndef TRACY_FILE_READER_H
#define TRACY_FILE_READER_H

#include "base/progress.h"
#include "store/trace.h"

/* Whether a file that begins with these bytes is meant to be one. */
bool tracyfile_probe(const uint8_t *head, size_t size);

/* `fd` stays the caller's. A file that is cut after its zones began gives a `partial` trace. */
Trace *tracyfile_load(int fd, Budget *parent, Progress *progress, Error *error);

#endif
