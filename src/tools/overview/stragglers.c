/* The finding that one process of a group is slower than its peers, frame after frame. */
#include "analysis/compare/peers.h"
#include "analysis/compare/readings.h"
#include "analysis/frames/frames.h"
#include "analysis/name_match.h"
#include "base/clock.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"

#include <inttypes.h>

enum { FEWEST_FRAMES = 5 };
#define MOST_FRAMES_SHARE 0.8
/* A zone's excess matters from this share of the process's frame time. */
#define LEAST_SHARE 0.1

/* Without a zone, it is the frames themselves that are long. */
typedef struct {
    Laggard laggard;
    int64_t peers, cost_ns;
} Suspect;

static bool is_steady(const Laggard *laggard)
{
    return laggard->frames >= FEWEST_FRAMES &&
           (double)laggard->slow_frames >= MOST_FRAMES_SHARE * (double)laggard->frames;
}

static void consider(Suspect *worst, Laggard laggard, const FrameStats *frames, size_t peers)
{
    int64_t cost_ns = (laggard.own_ns - laggard.peers_ns) * (int64_t)frames->frames.count;
    if (is_steady(&laggard) && (double)cost_ns >= LEAST_SHARE * (double)frames->total_ns &&
        cost_ns > worst->cost_ns)
        *worst = (Suspect){laggard, (int64_t)peers, cost_ns};
}

/* `stats` is by process. */
static bool consider_frames(const Peers *peers, const PeerSet *set, const FrameStats *stats,
                            Suspect *worst)
{
    double *medians = mem_zeroed(peers->scope.budget, set->count, sizeof *medians);
    if (!medians)
        return scope_out_of_memory(&peers->scope);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        if (stats[set->items[i]].frames.count)
            medians[count++] = (double)stats[set->items[i]].p50_ns;
    int64_t usual_ns = count ? (int64_t)median_of(medians, count) : 0;
    for (size_t i = 0; count > 1 && i < set->count; i++) {
        const FrameStats *own = &stats[set->items[i]];
        int64_t slow = frames_longer_than(own, (int64_t)(LAGGARD_RATIO * (double)usual_ns));
        consider(worst,
                 (Laggard){set->items[i], ABSENT, (int64_t)own->frames.count, slow, own->p50_ns,
                           usual_ns},
                 own, count - 1);
    }
    return true;
}

static bool examine_set(const Peers *all, const PeerSet *set, FrameStats *stats, Suspect *worst)
{
    const Trace *trace = all->scope.trace;
    Peers peers;
    Laggards laggards = {0};
    if (!peers_narrow(all, set, &peers) || !peers_find_laggards(&peers, &laggards))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        const FrameSet *frames = all->frame_sets[set->items[i]];
        if (frames && !frames_measure(&all->scope, (size_t)(frames - trace->frame_sets.items),
                                      &stats[set->items[i]]))
            return false;
    }
    Suspect by_zone = {0};
    for (size_t i = 0; i < laggards.count; i++) {
        const Laggard *one = &laggards.items[i];
        /* A process that waits longer than its peers is the faster one. */
        if (!name_suggests_wait(trace_site_name(trace, one->site)))
            consider(&by_zone, *one, &stats[one->process], set->count - 1);
    }
    if (by_zone.cost_ns > worst->cost_ns)
        *worst = by_zone;
    return by_zone.cost_ns || consider_frames(&peers, set, stats, worst);
}

static void report(Overview *overview, const Suspect *suspect)
{
    const Trace *trace = overview->scope.trace;
    const Laggard *laggard = &suspect->laggard;
    const Process *process = &trace->processes.items[laggard->process];
    const char *zone = laggard->site == ABSENT ? NULL : trace_site_name(trace, laggard->site);
    char host[256];
    process_host(trace, process, host, sizeof host);
    finding_say(overview,
                "Process %" PRIu32 " (%s%s%s) is slower than its %s in %" PRId64
                " of %s compared: ",
                laggard->process, phrase_quoted(trace_name(trace, process->program)).text,
                *host ? " on " : "", *host ? phrase_quoted(host).text : "",
                phrase_count(suspect->peers, "peer").text, laggard->slow_frames,
                phrase_count(laggard->frames, "frame").text);
    finding_say(overview, "%s takes %s%s, against %s.", zone ? phrase_quoted(zone).text : "a frame",
                format_duration(laggard->own_ns).text, zone ? " a frame" : "",
                format_duration(laggard->peers_ns).text);
    Json *json = finding_begin(overview, FINDING_STRAGGLER);
    finding_cost(overview, FINDING_STRAGGLER, suspect->cost_ns);
    json_int(json, "process_id", laggard->process);
    json_string(json, "host", *host ? host : NULL);
    json_excerpt(json, "zone", zone, sizeof(Phrase));
    json_int(json, "per_frame_ns", laggard->own_ns);
    json_int(json, "peer_median_ns", laggard->peers_ns);
    finding_next(overview, json, "compare_processes", ABSENT);
    finding_end(json, true);
}

bool find_stragglers(Overview *overview)
{
    const Scope *scope = &overview->scope;
    const Trace *trace = scope->trace;
    size_t count = trace->processes.count;
    if (count < 2)
        return true;
    const FrameSet **frame_sets = mem_zeroed(scope->budget, count, sizeof(FrameSet *));
    FrameStats *stats = mem_zeroed(scope->budget, count, sizeof *stats);
    Peers peers = {*scope, peers_find_kinds(scope), frame_sets};
    if (!peers.kinds)
        return false;
    if (!frame_sets || !stats)
        return scope_out_of_memory(scope);
    peers_choose_frame_sets(trace, frame_sets);
    PeerSets sets;
    if (!peers_find_alike(&peers, &sets))
        return false;
    Suspect worst = {0};
    for (size_t i = 0; i < sets.count; i++)
        if (sets.items[i].count > 1 && !examine_set(&peers, &sets.items[i], stats, &worst))
            return false;
    if (worst.cost_ns)
        report(overview, &worst);
    return true;
}
