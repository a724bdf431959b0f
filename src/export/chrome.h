/* Writes a trace as Chrome's trace-event JSON, which Perfetto opens: zones, GPU zones, frames,
 * sections, links, messages, plots and crashes. It streams, so memory does not grow with the
 * events. Read-only. */
#ifndef EXPORT_CHROME_H
#define EXPORT_CHROME_H

#include "base/progress.h"
#include "store/filter.h"
#include "store/trace.h"

typedef struct {
    uint64_t events;  /* written, metadata aside */
    uint64_t untimed; /* GPU zones left out, since their GPU time never came */
    int64_t shift_ns; /* added to every time, since viewers drop negative ones */
} ChromeExport;

/* `fd` is borrowed. What is left in `scratch` is the caller's to release. */
bool chrome_export(const Trace *trace, const Filter *filter, int fd, Budget *scratch,
                   Progress *progress, ChromeExport *result, Error *error);

#endif
