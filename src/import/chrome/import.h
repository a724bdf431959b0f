/* Loads Chrome's trace-event JSON and V8's CPU profiles, plain or gzipped. docs/chrome-traces.md
 * says what becomes of each kind of event. Any number of loads may run at once. */
#ifndef IMPORT_CHROME_IMPORT_H
#define IMPORT_CHROME_IMPORT_H

#include "base/progress.h"
#include "store/trace.h"

/* The categories under which our export writes what is no zone, so that it comes back as it was. */
#define CHROME_CONTINUOUS_FRAME "tracy.frame"
#define CHROME_SEPARATE_FRAME "tracy.separate_frame"
#define CHROME_SECTION "tracy.section"
#define CHROME_LAUNCH "tracy.launch" /* a flow whose start has the `dur` of the launching call */
/* The argument in which it writes a kernel's whole name, where a shorter one is shown. */
#define CHROME_WHOLE_NAME "whole name"

/* Whether a file that starts so, once unpacked, is worth trying. */
bool chrome_probe(const uint8_t *head, size_t size);

/* `fd` is borrowed. A file that breaks off after some events gives a partial trace. */
Trace *chrome_load(int fd, Budget *parent, Progress *progress, Error *error);

#endif
