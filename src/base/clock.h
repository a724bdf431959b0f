/* Clocks, in nanoseconds, and waiting on them. Thread-safe. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_now(void);  /* monotonic: for deadlines and ages */
int64_t clock_wall(void); /* since 1970 */
void clock_sleep(int64_t ns);

/* Saturates at about 70 years, so that the result can be added to either clock. */
int64_t seconds_to_ns(double seconds);
double ns_to_seconds(int64_t ns);

typedef struct {
    char text[32];
} TimeText;

TimeText format_wall(int64_t wall_ns); /* 2026-01-31T12:00:00Z */
TimeText format_duration(int64_t ns);  /* 1.25 ms */

/* Waits for a signal or for clock_now() to reach `deadline`. Returns false on the deadline. */
bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline);

#endif
