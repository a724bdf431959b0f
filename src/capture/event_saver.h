/* Saves a capture's bursts on a thread of their own, one at a time, so that the capture never waits
 * for the disk. Only the capture's thread uses an EventSaver. A zeroed one with `files` is ready.
 */
#ifndef CAPTURE_EVENT_SAVER_H
#define CAPTURE_EVENT_SAVER_H

#include "capture/event_files.h"

typedef struct {
    EventFiles *files; /* borrowed */
    pthread_t thread;
    bool has_thread;
    atomic_bool is_busy;
    Trace *snapshot; /* this and the burst are the thread's while it is busy */
    Burst burst;
} EventSaver;

/* Takes over the snapshot. A file must have been reserved, and the saver must not be busy. */
void event_saver_start(EventSaver *saver, Trace *snapshot, const Burst *burst);
/* Returns once it is not busy. */
void event_saver_wait(EventSaver *saver);

#endif
