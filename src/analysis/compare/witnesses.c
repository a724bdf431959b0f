#include "analysis/compare/witnesses.h"

#include "analysis/compare/disturbance.h"

#include <math.h>

/* A call has stalled if it exceeds the median by this many times the distance from the 10th
 * percentile to the median, and by LEAST_MARGIN_NS. A zone that needs more than GREATEST_MARGIN_NS
 * would miss preemptions. */
enum { MARGIN_IN_SPREADS = 12 };
#define LEAST_MARGIN_NS 5e5
#define GREATEST_MARGIN_NS 2e6
/* A longer stall is the program's own, such as work that a first call sets up. */
#define LONGEST_PREEMPTION_NS 2e8
/* A zone longer than this may be preempted in most of its calls, so nearly all must be alike. */
#define SHORT_NS 2.5e6
#define ALIKE_RATIO 1.05
enum { FEWEST_CALLS_IF_LONG = 20, MOST_STALLS_READ = 32, MOST_CULPRITS = 3 };
/* A witness stalls of its own accord if it has this many standard deviations more than its share.
 */
#define CULPRIT_DEVIATIONS 3.0
#define CULPRIT_RATE_RATIO 4.0

typedef struct {
    double work_ns, stalls, stall_ns, longest_stall_ns;
} Witness;

typedef VEC(Witness) Witnesses;

static double percentile(const ZoneStats *stats, size_t kind, double fraction)
{
    return (double)zone_stats_percentile(stats, kind, fraction);
}

static double time_at_rank(const ZoneStats *stats, size_t kind, double rank)
{
    return percentile(stats, kind, (rank + 0.5) / (double)stats->sites.items[kind].count);
}

static int64_t count_above(const ZoneStats *stats, size_t kind, double ns)
{
    int64_t count = stats->sites.items[kind].count, low = 0, high = count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (time_at_rank(stats, kind, (double)middle) > ns)
            high = middle;
        else
            low = middle + 1;
    }
    return count - low;
}

/* Returns whether the kind is a witness. */
static bool examine(const ZoneStats *stats, size_t kind, Witness *witness)
{
    const SiteStats *site = &stats->sites.items[kind];
    if (site->count < FEWEST_CALLS)
        return false;
    double median = percentile(stats, kind, 0.5);
    double margin = MARGIN_IN_SPREADS * (median - percentile(stats, kind, 0.1));
    if (median <= SHORT_NS ? margin > GREATEST_MARGIN_NS
                           : site->count < FEWEST_CALLS_IF_LONG ||
                                 percentile(stats, kind, 0.9) > ALIKE_RATIO * (double)site->min_ns)
        return false;
    double limit = median + fmax(LEAST_MARGIN_NS, margin);
    *witness = (Witness){.work_ns = (double)site->self_ns};
    if ((double)site->max_ns <= limit)
        return true;
    witness->work_ns = median * (double)site->count;
    double above = (double)count_above(stats, kind, limit), first = (double)site->count - above;
    witness->stalls = above - (double)count_above(stats, kind, limit + LONGEST_PREEMPTION_NS);
    if (!witness->stalls)
        return true;

    /* The longest is read by itself, and the others from evenly spaced ones. */
    double others = witness->stalls - 1;
    int read = (int)fmin(others, MOST_STALLS_READ);
    witness->stall_ns = witness->longest_stall_ns =
        time_at_rank(stats, kind, first + others) - median;
    for (int i = 0; i < read; i++) {
        double rank = floor(first + (i + 0.5) * others / read);
        witness->stall_ns += (time_at_rank(stats, kind, rank) - median) * others / read;
    }
    if (witness->stalls == above)
        witness->work_ns = fmax(witness->work_ns, (double)site->self_ns - witness->stall_ns);
    return true;
}

static void add_up(const Witnesses *witnesses, RunSummary *run)
{
    run->witness_ns = run->stalls = run->stall_ns = run->longest_stall_ns = 0;
    for (size_t i = 0; i < witnesses->count; i++) {
        const Witness *one = &witnesses->items[i];
        run->witness_ns += one->work_ns;
        run->stalls += one->stalls;
        run->stall_ns += one->stall_ns;
        run->longest_stall_ns = fmax(run->longest_stall_ns, one->longest_stall_ns);
    }
}

/* Preemption strikes zones in proportion to their time. Returns the witness whose stalls are
 * furthest beyond that, or NULL if none is clearly so. */
static Witness *find_culprit(const Witnesses *witnesses, const RunSummary *run)
{
    Witness *culprit = NULL;
    double greatest = CULPRIT_DEVIATIONS;
    for (size_t i = 0; i < witnesses->count; i++) {
        Witness *one = &witnesses->items[i];
        double share = one->work_ns / run->witness_ns, expected = share * run->stalls;
        if (one->stalls < 2 || !(share < 1) ||
            one->stalls * (1 - share) < CULPRIT_RATE_RATIO * (run->stalls - one->stalls) * share)
            continue;
        double deviations = (one->stalls - expected) / sqrt(expected * (1 - share));
        if (deviations > greatest) {
            greatest = deviations;
            culprit = one;
        }
    }
    return culprit;
}

bool witnesses_testify(const CallMeter *zones, RunSummary *run)
{
    Witnesses witnesses = {0};
    for (size_t kind = 0; kind < zones->stats.sites.count; kind++) {
        Witness witness;
        if (examine(&zones->stats, kind, &witness) && !vec_push(zones->budget, &witnesses, witness))
            return false;
    }
    add_up(&witnesses, run);

    /* On a busy machine some threads are preempted far more than others. So stalls are put down to
     * the program only if the run is quiet without them. */
    RunSummary rest = *run;
    Witness *culprit;
    for (int i = 0; i < MOST_CULPRITS && (culprit = find_culprit(&witnesses, &rest)); i++) {
        *culprit = witnesses.items[--witnesses.count];
        add_up(&witnesses, &rest);
    }
    if (!run_is_disturbed(&rest))
        *run = rest;
    vec_free(&witnesses);
    return true;
}
