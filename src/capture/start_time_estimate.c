#include "capture/start_time_estimate.h"

#include "base/clock.h"

#define OBSERVATION NS_PER_S
/* The first may hold only samples, which are queued some time after they were taken. */
enum { FRESH_FRAMES = 2 };

Arrivals arrivals_new(const Greeting *greeting)
{
    return (Arrivals){greeting->wall_ns - greeting->round_trip_ns / 2, .latest = INT64_MAX,
                      .enough_at = INT64_MAX};
}

bool arrivals_add(Arrivals *arrivals, int64_t wall_ns, int64_t newest_ts, size_t size)
{
    if (wall_ns - newest_ts < arrivals->latest)
        arrivals->latest = wall_ns - newest_ts;
    bool is_fresh = arrivals->has_drained && newest_ts > arrivals->newest_ts;
    if (is_fresh && ++arrivals->fresh_frames == FRESH_FRAMES) {
        arrivals->earliest = arrivals->asked_at - newest_ts;
        arrivals->enough_at = wall_ns + OBSERVATION;
    }
    arrivals->newest_ts = newest_ts;
    arrivals->has_drained |= size < FRAME_LIMIT / 4;
    return wall_ns >= arrivals->enough_at;
}

bool arrivals_find_start(const Arrivals *arrivals, StartTime *start)
{
    *start = (StartTime){arrivals->latest, arrivals->latest - arrivals->earliest};
    return arrivals->fresh_frames >= FRESH_FRAMES && start->error_ns >= 0;
}
