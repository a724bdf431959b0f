/* The thread that keeps a capture's ring up to date, so that the capture never waits for the disk.
 * Only the capture's thread calls these functions. */
#ifndef CAPTURE_RING_H
#define CAPTURE_RING_H

#include "capture/ring_writer.h"

typedef struct Ring Ring;

/* Called on the ring's thread. Returns false if it has no snapshot to give. */
typedef bool RingStateTaker(void *context, RingState *state);

/* Writes into the recorder's file, which must stay open until ring_close. NULL on failure. */
Ring *ring_start(const Recorder *recorder, RingStateTaker *take_state, void *context,
                 Budget *parent, Error *error);

/* Asks for an update at once, which lets go of the dropped events in the previous snapshot. */
void ring_hurry(Ring *ring);
/* As ring_writer_problem. */
void ring_problem(Ring *ring, char *problem, size_t capacity);

/* Ends the thread. The caller must not hold a lock that `take_state` needs. */
void ring_stop(Ring *ring);
/* After that: writes the last state, gives the problem that remains, and frees the ring. The state
 * has no snapshot if memory was refused. */
void ring_close(Ring *ring, RingState last, char *problem, size_t capacity);

#endif
