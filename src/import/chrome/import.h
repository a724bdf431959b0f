/* Loads Chrome's trace-event JSON, plain or gzipped. docs/chrome-traces.md says what becomes of
 * each kind of event. Any number of loads may run at once. */
#ifndef IMPORT_CHROME_IMPORT_H
#define IMPORT_CHROME_IMPORT_H

#include "base/progress.h"
#include "store/trace.h"

/* The categories under which our export writes frames, so that they come back as frames. */
#define CHROME_CONTINUOUS_FRAME "tracy.frame"
#define CHROME_SEPARATE_FRAME "tracy.separate_frame"

/* Whether a file that starts so is worth trying. */
bool chrome_probe(const uint8_t *head, size_t size);

/* `fd` is borrowed. A file that breaks off after some events gives a partial trace. */
Trace *chrome_load(int fd, Budget *parent, Progress *progress, Error *error);

#endif
