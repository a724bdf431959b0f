/* Builds a trace from the steps of a ring's segments, which it does not trust. A value that its
 * field cannot hold is replaced and counted as an oddity; steps that do not fit together are an
 * error. No I/O and no locking. */
#ifndef CAPTURE_RING_DECODE_H
#define CAPTURE_RING_DECODE_H

#include "capture/ring_format.h"
#include "store/builder.h"

typedef struct {
    /* Gives exactly that many bytes of one segment, or fails. */
    bool (*take)(void *context, void *data, size_t size, Error *error);
    void *context;
} RingSource;

typedef struct RingDecoder RingDecoder;

/* It refuses to make more than `allowance` values, or to use more bytes of memory than that. */
RingDecoder *ring_decoder_new(Budget *parent, uint64_t allowance, Error *error);
void ring_decoder_free(RingDecoder *decoder); /* accepts NULL */

/* Tables belong to things, so the calls come in this order: ring_decode_things for each segment of
 * names, ring_decoder_add_things, ring_decode_tables for each segment of names again and then for
 * each of events, after its head, and last ring_decoder_finish. */
bool ring_decode_things(RingDecoder *decoder, RingSource source, Error *error);
bool ring_decoder_add_things(RingDecoder *decoder, Error *error);
bool ring_decode_tables(RingDecoder *decoder, RingLog log, RingSource source, Error *error);
/* A reference to the trace, cut to the head's window. NULL on failure. */
Trace *ring_decoder_finish(RingDecoder *decoder, const RingHead *head, Error *error);

#endif
