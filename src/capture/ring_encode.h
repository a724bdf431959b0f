/* Turns what has changed between two snapshots of a capture into the steps of a ring's segment.
 * Rows that the snapshots share are passed over, so the work follows the new data. No I/O and no
 * locking. */
#ifndef CAPTURE_RING_ENCODE_H
#define CAPTURE_RING_ENCODE_H

#include "capture/ring_format.h"

typedef struct {
    /* Returns false to stop the encoding. It is never called if nothing has changed. */
    bool (*put)(void *context, const void *data, size_t size);
    void *context;
} RingSink;

/* Puts the steps of one log, without the RING_END. `before` is NULL to encode all of `after`. Both
 * have one process. Returns false if the sink did, or when out of memory. */
bool ring_encode(const Trace *before, const Trace *after, RingLog log, RingSink sink,
                 Budget *budget);

#endif
