/* Turns a client's stream into a trace, and into the queries that fetch its names. It does no I/O,
 * so a connection, a recording and a test all use it in the same way. Its parts are described in
 * core.h.
 *
 * One thread at a time uses a Decoder and its builder. When memory is refused it stops storing
 * events, and goes on taking the answers that it waits for. */
#ifndef TRACY_DECODE_DECODER_H
#define TRACY_DECODE_DECODER_H

#include "store/builder.h"
#include "tracy/decode/status.h"
#include "tracy/wire/protocol.h"

typedef struct Decoder Decoder;

/* All that is known before the first event. Recordings store it as it is. */
#pragma pack(push, 1)
typedef struct {
    uint32_t protocol;
    int64_t wall_ns;       /* our clock, in the middle of the handshake */
    int64_t round_trip_ns; /* of the handshake */
    char boot_id[40];      /* empty unless the program runs on this machine */
    Welcome welcome;
} Greeting;
#pragma pack(pop)

/* NULL on failure: a greeting that makes no sense is `damaged`. */
Decoder *decoder_new(const Greeting *given, Budget *parent, Error *error);
void decoder_free(Decoder *decoder); /* accepts NULL */

Builder *decoder_builder(Decoder *decoder);
const DecoderStatus *decoder_status(const Decoder *decoder);
bool decoder_has_open_zones(const Decoder *decoder);
/* Whether a site or a message still lacks its text. */
bool decoder_awaits_texts(const Decoder *decoder);
/* A client has a queue for each thread and sends a part of each in turn, so a busy thread's events
 * can lag far behind. Of the parts since the last call, this gives the earliest time at which one
 * ended; or INT64_MAX. */
int64_t decoder_take_hindmost(Decoder *decoder);

/* Decodes one frame, as compressed on the wire, or events that are not compressed. Returns false,
 * with `damaged`, if the stream breaks the protocol; what came before is kept. */
bool decoder_feed_frame(Decoder *decoder, const void *frame, size_t size, Error *error);
bool decoder_feed_events(Decoder *decoder, const void *events, size_t size, Error *error);

/* Makes it ask the program for the source files that its sites and call stacks name. */
void decoder_fetch_source(Decoder *decoder);
/* Hands out up to `capacity` queries to send, never more than a client can queue. Those for one
 * source file come together, and need a capacity of 100. */
size_t decoder_take_queries(Decoder *decoder, Query *queries, size_t capacity);
/* Tells what was sent, before more is taken. A recording tells what was sent when it was made. */
void decoder_note_sent(Decoder *decoder, const Query *queries, size_t count);

/* Stores no event beyond that many bytes of the stream, which may have passed already. */
void decoder_stop_storing(Decoder *decoder, uint64_t decoded);
/* Puts a measured start in place of the one that the program told. */
void decoder_set_start(Decoder *decoder, int64_t wall_ns, int64_t error_ns);
/* Forgets the events before `ts`, and in time the things that only they used. */
void decoder_drop_before(Decoder *decoder, int64_t ts);

/* A reference to the finished trace, with the events that began in `kept`. The decoder is then
 * good only for decoder_free. NULL if the system refuses memory. */
Trace *decoder_finish(Decoder *decoder, TimeRange kept, EndReason reason, Error *error);

#endif
