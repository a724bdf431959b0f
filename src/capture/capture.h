/* One connection to a running program, from the handshake to its end. A capture's own thread
 * receives, records and decodes; its ring and its saves have threads of their own. Every function
 * here may be called from any thread. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "base/progress.h"
#include "capture/event_files.h"
#include "capture/recorder.h"

typedef struct Capture Capture;

/* A field that is zero sets no limit, trigger or hint. */
typedef struct {
    char address[256]; /* empty for both loopback families */
    uint16_t port;
    int64_t retry_ns;       /* keep trying this long while nothing listens */
    uint32_t protocol_hint; /* tried first */
    pid_t local_pid;        /* of the program that is thought to listen there */
    size_t memory_limit;
    size_t memory_ceiling;    /* the server's own bound on one capture */
    Budget *data_parent;      /* for its events, if not the parent of its buffers */
    RecordingPlace recording; /* if it runs out of room, the capture still goes on */

    bool fetch_source; /* ask the program for its source files */
    Trigger start_on, stop_on;
    int64_t start_after_ns, duration_ns, keep_last_ns;
    Trigger save_on;
    EventFiles *event_files; /* needed with save_on; the capture takes a reference */
} CaptureOptions;

typedef enum { CAPTURE_WAITING, CAPTURE_RECORDING, CAPTURE_ENDED } CaptureState;

typedef struct {
    CaptureState state;
    EndReason end_reason;
    ExitStatus exit;  /* known only for a process of this machine */
    char detail[384]; /* more on the end, such as what broke the protocol; or empty */
    bool has_hung_up; /* the socket is closed, so another program may have the port by now */
    bool stalled;     /* connected, but silent for longer than a living client is */
    int64_t ended_at; /* by clock_now */

    char address[64]; /* numeric, as connected */
    uint16_t port;
    char program[128], host[128];
    uint64_t pid;
    uint32_t protocol;
    bool on_demand;
    int64_t started_wall;

    size_t memory_bytes, spilled_bytes, memory_limit;
    uint64_t received_bytes, zones;

    char trigger_warning[512]; /* of triggers that name what the program has not shown; or empty */
    bool triggers_were_seen;
    EventFiles *event_files; /* NULL without save_on; it lasts as long as the capture */

    char recording[PATH_MAX];    /* empty if there is none */
    uint64_t recording_stamp;    /* 0 until the end */
    char recording_problem[256]; /* why the record is missing or incomplete; else empty */
} CaptureStatus;

/* Returns once the handshake is done; NULL on failure. Its memory is charged to `parent`. */
Capture *capture_connect(const CaptureOptions *options, Budget *parent, Progress *progress,
                         Error *error);

/* Quick: it never waits for decoding and allocates nothing. */
void capture_status(Capture *capture, CaptureStatus *status);

/* A reference to the data so far, which after the end is the finished trace itself. Or NULL. */
Trace *capture_snapshot(Capture *capture, Budget *parent, Error *error);

/* Both tell the capture's thread and return at once. After a stop, that thread still waits a few
 * seconds for the names that it has asked the program for. */
void capture_start(Capture *capture);
void capture_stop(Capture *capture);

/* Returns whether it has ended by `deadline`, a clock_now time. */
bool capture_wait(Capture *capture, int64_t deadline);

/* Stops it if need be, and waits for that. Allocates nothing itself once the capture has ended. */
void capture_free(Capture *capture);

#endif
