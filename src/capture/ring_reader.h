/* Opens the window that a ring holds: finds its whole segments among the pages, and decodes those
 * that belong together. The ring may still be written to meanwhile. No locking. */
#ifndef CAPTURE_RING_READER_H
#define CAPTURE_RING_READER_H

#include "base/progress.h"
#include "store/trace.h"

/* `fd` stays the caller's, and its first page is not read. NULL on failure. */
Trace *ring_load(int fd, uint64_t allowance, Budget *parent, Progress *progress, Error *error);

#endif
