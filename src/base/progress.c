#include "base/progress.h"

#include "base/clock.h"

#define POLL_INTERVAL (50 * NS_PER_MS)

static void poll_if_due(Progress *progress)
{
    int64_t due = progress->next_poll, now = clock_now();
    if (now < due || !atomic_compare_exchange_strong(&progress->next_poll, &due, INT64_MAX))
        return;
    /* Work that ends within the first interval is not worth a report. */
    if (due != 0 && !progress->poll(progress))
        progress->cancelled = true;
    progress->next_poll = now + POLL_INTERVAL;
}

bool progress_check(Progress *progress, Error *error)
{
    if (!progress)
        return true;
    if (progress->poll && !progress->cancelled)
        poll_if_due(progress);
    return !progress->cancelled || fail(error, ERROR_CANCELLED, "the call was cancelled");
}

bool progress_report(Progress *progress, uint64_t done, uint64_t total, Error *error)
{
    if (progress && total) {
        double from = progress->phase_from, to = progress->phase_to > 0 ? progress->phase_to : 1;
        progress->fraction = done < total ? from + (to - from) * (double)done / (double)total : to;
    }
    return progress_check(progress, error);
}

void progress_phase(Progress *progress, double share)
{
    if (!progress)
        return;
    progress->phase_from = progress->phase_to;
    progress->phase_to += share * (1 - progress->phase_to);
}

void progress_cancel(Progress *progress)
{
    if (progress)
        progress->cancelled = true;
}
