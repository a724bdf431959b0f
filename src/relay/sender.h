/* Sends a growing trace to a profiler, each event once, under names that show its process. The
 * traces given to one Sender are snapshots of the same capture, each later than the last. One
 * thread uses a Sender, which borrows its RelayWire. */
#ifndef RELAY_SENDER_H
#define RELAY_SENDER_H

#include "relay/wire.h"

/* What a Sender does not send. */
#define SENDER_LEAVES_OUT \
    "GPU zones", "locks", "memory", "call stacks", "samples", "context switches", "sections", \
        "frame images"

typedef struct Sender Sender;

/* `offset` is added to all its times. NULL when out of memory. */
Sender *sender_new(RelayWire *wire, int64_t offset, Budget *parent);
void sender_free(Sender *sender); /* accepts NULL */

/* Sends what is new. Events whose names have yet to come wait for a later call. */
void sender_send(Sender *sender, const Trace *trace);
/* Sends all the rest. Then it ends the zones that never ended, and says in a message how each
 * process ended. */
void sender_finish(Sender *sender, const Trace *trace);

#endif
