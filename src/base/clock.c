#include "base/clock.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_sleep(int64_t ns)
{
    struct timespec left = to_timespec(ns);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

int64_t seconds_to_ns(double seconds)
{
    return llround(fmax(-2.2e9, fmin(seconds, 2.2e9)) * 1e9);
}

double ns_to_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

TimeText format_wall(int64_t wall_ns)
{
    TimeText result = {0};
    time_t seconds = wall_ns / NS_PER_S;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

TimeText format_duration(int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)ns;
    int unit = 0;
    for (; unit < 3 && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    TimeText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
    /* ThreadSanitizer does not know pthread_cond_clockwait. Short waits on the wall clock do as
     * well, since callers take an early return as a spurious wake-up. */
    int64_t left = deadline - clock_now();
    if (left <= 0)
        return false;
    struct timespec until = to_timespec(clock_wall() + (left < NS_PER_S ? left : NS_PER_S));
    pthread_cond_timedwait(condition, lock, &until);
    return clock_now() < deadline;
}
