/* The inside of a Capture, and the thread that talks to its program. capture.c sets both up and
 * serves other threads; conversation.c receives, answers and decides when to leave. */
#ifndef CAPTURE_CONVERSATION_H
#define CAPTURE_CONVERSATION_H

#include "capture/capture.h"
#include "capture/event_saver.h"
#include "capture/ring.h"
#include "capture/window.h"
#include "discover/local_process.h"

#include <pthread.h>

enum { INBOX_SIZE = 2 * PACKED_FRAME_LIMIT, OUTBOX_QUERIES = 256 };

struct Capture {
    Budget *own, *data; /* for this struct and its buffers; and for the events, with their limit */
    size_t memory_ceiling; /* as in its options */
    pthread_t thread;
    int wake; /* an eventfd */
    atomic_bool start_asked, stop_asked;

    /* Nothing is allocated under this lock, so the registry may wait for it. */
    pthread_mutex_t status_lock;
    pthread_cond_t ended;
    CaptureStatus status;
    int64_t heard_at;

    /* The capture's thread holds data_lock for a frame at a time. Everyone passes the turnstile
     * first, which keeps that thread from taking the lock again past a waiting reader. */
    pthread_mutex_t turnstile, data_lock;
    Decoder *decoder; /* NULL after the end */
    Window window;
    Trace *trace; /* after the end, unless memory was refused */

    /* Only the capture's thread uses the rest. */
    int fd;
    Recorder recorder;
    Ring *ring; /* NULL unless the recording is one */
    EventSaver saver;
    TimeRange recorded_range;
    bool recorded_stop;
    EndReason reason; /* once it is known */
    Error breach;
    StartTimeEstimate start_estimate;
    bool start_is_settled;
    ProcessWatch process;
    int64_t died_at;
    ExitStatus exit;
    uint64_t received, answered, dropped_zones;
    int64_t look_at, terminated_at, leave_at;
    size_t tight_above; /* with more memory in use than this, the next look comes at once */
    uint8_t *inbox;
    size_t inbox_size;
    Query outbox[OUTBOX_QUERIES];
    size_t outbox_sent, outbox_size; /* in bytes */
};

static inline void capture_lock(Capture *capture)
{
    pthread_mutex_lock(&capture->turnstile);
    pthread_mutex_lock(&capture->data_lock);
    pthread_mutex_unlock(&capture->turnstile);
}

static inline void capture_unlock(Capture *capture)
{
    pthread_mutex_unlock(&capture->data_lock);
}

/* The thread's function, given the Capture. It returns once the capture has ended. */
void conversation_run(void *context);

#endif
