/* For the tests of importers: loading bytes, and a trace's events as text to compare. */
#ifndef TESTS_IMPORT_LOADING_H
#define TESTS_IMPORT_LOADING_H

#include "store/filter.h"
#include "store/trace.h"
#include "support/support.h"

extern Error error; /* of the latest load */

Trace *try_bytes(const void *data, size_t size, Budget *budget);
/* These must succeed. In a loose text, ' stands for ". */
Trace *load_text(const char *text);
Trace *load_loose(const char *text);

Buffer from_loose(const char *text);
Buffer gzip(const Buffer *text);
/* Both release the trace. The first goes through Chrome's format, the second through Tracy's. */
Trace *round_trip(Trace *trace, const Filter *filter);
Trace *saved_and_loaded(Trace *trace);

/* A line for each thread that has zones, with each as NAME@TS+DUR, a dot for each level, and its
 * text. Releases the trace. */
const char *zones_of(Trace *trace);
/* A line for each DEVICE.QUEUE, with KIND/NAME@TS+DUR and its launch as <TID@TS+DUR. */
const char *gpu_work_of(const Trace *trace);
/* A line for each tid that has samples of this kind, with each as CALLEE<CALLER@TS. */
const char *samples_of(const Trace *trace, TableKind kind);
uint64_t oddities_of(const Trace *trace, Oddity oddity);

/* Loads the file with each allocation refused in turn. `check` releases what does load. */
void fail_each_allocation(Buffer file, void (*check)(Trace *trace));

#endif
