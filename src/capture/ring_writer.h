/* Keeps a window in a file of pages. Each update adds a segment with what has changed, and frees
 * the pages of segments that the window has left. No page of the latest whole state is ever
 * overwritten, so the file opens whenever its writer is killed.
 *
 * When the quota or the disk has no more room, the oldest events give way to the newest. One thread
 * at a time uses a RingWriter. */
#ifndef CAPTURE_RING_WRITER_H
#define CAPTURE_RING_WRITER_H

#include "capture/recorder.h"
#include "capture/ring_format.h"

typedef struct RingWriter RingWriter;

/* A capture at one moment. */
typedef struct {
    Trace *snapshot; /* not cut to the window */
    TimeRange kept;
    int64_t now; /* the program's latest time */
} RingState;

/* `fd` stays the caller's, and its first page is left alone. NULL when out of memory. */
RingWriter *ring_writer_new(int fd, const RecordingPlace *place, Budget *parent, Error *error);
void ring_writer_free(RingWriter *writer); /* accepts NULL */

/* Takes over the snapshot, and holds it until the next update. The last one passes memory limits.
 */
void ring_writer_update(RingWriter *writer, RingState state, bool is_last);
/* Why the file lacks a part of the latest update's window; empty if it has all of it. */
const char *ring_writer_problem(const RingWriter *writer);

#endif
