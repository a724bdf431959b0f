#include "capture/start_time_estimate.h"

#include "base/clock.h"

#define OBSERVATION NS_PER_S
/* The first may hold only samples, which are queued some time after they were taken. */
enum { FRESH_FRAMES = 2 };

StartTimeEstimate start_time_estimate_new(const Greeting *greeting)
{
    return (StartTimeEstimate){greeting->wall_ns - greeting->round_trip_ns / 2, .latest = INT64_MAX,
                               .enough_at = INT64_MAX};
}

bool start_time_estimate_add(StartTimeEstimate *start_estimate, int64_t wall_ns, int64_t newest_ts,
                             size_t size)
{
    if (wall_ns - newest_ts < start_estimate->latest)
        start_estimate->latest = wall_ns - newest_ts;
    bool is_fresh = start_estimate->has_drained && newest_ts > start_estimate->newest_ts;
    if (is_fresh && ++start_estimate->fresh_frames == FRESH_FRAMES) {
        start_estimate->earliest = start_estimate->asked_at - newest_ts;
        start_estimate->enough_at = wall_ns + OBSERVATION;
    }
    start_estimate->newest_ts = newest_ts;
    start_estimate->has_drained |= size < FRAME_LIMIT / 4;
    return wall_ns >= start_estimate->enough_at;
}

bool start_time_estimate_find(const StartTimeEstimate *start_estimate, StartTime *start)
{
    *start = (StartTime){start_estimate->latest, start_estimate->latest - start_estimate->earliest};
    return start_estimate->fresh_frames >= FRESH_FRAMES && start->error_ns >= 0;
}
