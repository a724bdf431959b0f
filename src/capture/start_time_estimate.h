/* Places a program's time 0 on our own wall clock, by when its frames arrive. The program itself
 * tells its start only to the second, and by a clock that may be wrong. No I/O and no locking.
 *
 * An event happens before it arrives, which bounds the start from above, and closely. A client
 * sends a frame that is not full only once its queues are empty, so newer events in later frames
 * happened after the handshake, which bounds the start from below. */
#ifndef CAPTURE_START_TIME_ESTIMATE_H
#define CAPTURE_START_TIME_ESTIMATE_H

#include "tracy/decode/decoder.h"

typedef struct {
    int64_t asked_at;         /* when we sent the handshake */
    int64_t earliest, latest; /* for time 0 */
    int64_t newest_ts;
    bool has_drained;
    int fresh_frames;
    int64_t enough_at; /* after this, the clocks' drift would outweigh what is learnt */
} StartTimeEstimate;

#pragma pack(push, 1)
typedef struct {
    int64_t wall_ns, error_ns;
} StartTime;
#pragma pack(pop)

StartTimeEstimate start_time_estimate_new(const Greeting *greeting);

/* `newest_ts` is the program's latest time so far, and `size` that of the frame's events. Returns
 * whether it has seen enough. */
bool start_time_estimate_add(StartTimeEstimate *start_estimate, int64_t wall_ns, int64_t newest_ts,
                             size_t size);

/* False if the frames bound nothing, as when the program had finished before we came. */
bool start_time_estimate_find(const StartTimeEstimate *start_estimate, StartTime *start);

#endif
