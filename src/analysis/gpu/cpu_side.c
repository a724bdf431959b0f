#include "analysis/gpu/cpu_side.h"

#include "analysis/zones/scan.h"

#include <sys/param.h>

/* A call that may wait takes less than this if it does not. */
enum { SHORTEST_HIDDEN_WAIT_NS = 100000 };

static uint64_t label_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

/* The label of the nearest zone around `row` that is the program's, and not the driver's. */
static uint32_t caller_of(const GpuSource *source, const Track *track, uint64_t row)
{
    while ((row = zone_parent(track->zones, row)) != NO_ROW) {
        uint32_t label = labeller_get(&source->by_name, track, row);
        if (!source->is_driver_call[label])
            return label;
    }
    return NO_LABEL;
}

static uint32_t launcher_at(const GpuSource *source, ZoneWalk *walk, int64_t ts)
{
    zone_at(walk, ts);
    for (size_t i = walk->open.count; i-- > 0;)
        if (!source->is_driver_call[walk->open.items[i].label])
            return walk->open.items[i].label;
    return walk->open.count && walk->first_has_parent
               ? caller_of(source, &walk->track, walk->open.items[0].row)
               : NO_LABEL;
}

bool launchers_add(const GpuSource *source, Launchers *launchers, const GpuPiece *piece,
                   int64_t self_ns, GpuKernel *kernel)
{
    if (piece->thread == ABSENT || piece->launch_ts == ABSENT)
        return true;
    Budget *budget = source->scope.budget;
    uint64_t *place = map_slot(budget, &launchers->walk_of_thread, (uint64_t)piece->thread);
    if (!place || (!*place && !vec_extend(budget, &launchers->walks, 1)))
        return false;
    if (!*place) {
        *place = launchers->walks.count;
        zone_walk_begin(vec_last(&launchers->walks), &source->scope, &source->by_name,
                        (size_t)piece->thread);
    }
    ZoneWalk *walk = &launchers->walks.items[*place - 1];
    uint32_t label = launcher_at(source, walk, piece->launch_ts);
    uint64_t *total = map_slot(budget, &launchers->launched_ns, label_pair(kernel->label, label));
    if (!total || walk->failed)
        return false;
    *total += (uint64_t)self_ns;
    if (label != NO_LABEL && (int64_t)*total >= kernel->launcher_ns) {
        kernel->launcher = label;
        kernel->launcher_ns = (int64_t)*total;
    }
    return true;
}

bool gpu_explain_gap(const GpuSource *source, GpuGap *gap)
{
    const Scope *scope = &source->scope;
    if (gap->cause == IDLE_UNKNOWN || gap->next.thread == ABSENT)
        return true;
    ZoneWalk walk;
    zone_walk_begin(&walk, scope, &source->by_name, (size_t)gap->next.thread);
    Map self_ns = {0};
    for (int64_t ts = gap->ts, end = gap->ts + gap->dur; ts < end;) {
        const ZoneStretch *zone = zone_at(&walk, ts);
        uint64_t *total = map_slot(scope->budget, &self_ns, zone->label);
        if (!total || walk.failed)
            return scope_out_of_memory(scope);
        *total += (uint64_t)(MIN(zone->end, end) - ts);
        if ((int64_t)*total > gap->doing_ns) {
            gap->doing = zone->label;
            gap->doing_ns = (int64_t)*total;
        }
        ts = zone->end;
    }
    map_free(&self_ns);
    zone_walk_end(&walk);
    return true;
}

typedef struct {
    GpuReport *report;
    Map by_labels; /* 1 + the place in the report's waits */
    /* These are of the thread at hand. */
    const Table *zones;
    VEC(const DeviceReport *) devices; /* that its process uses */
    int64_t last_end;
} WaitSearch;

static bool enter_thread(WaitSearch *search, const Track *track)
{
    const GpuReport *report = search->report;
    search->zones = track->zones;
    search->last_end = INT64_MIN;
    search->devices.count = 0;
    for (size_t i = 0; i < report->devices.count; i++) {
        const DeviceReport *device = &report->devices.items[i];
        bool is_used = false;
        for (size_t queue = 0; queue < device->device->queues.count; queue++)
            is_used |= device->device->queues.items[queue].process == track->process;
        if (is_used && !vec_push(report->source->scope.budget, &search->devices, device))
            return false;
    }
    return true;
}

static int64_t busy_until(const DeviceReport *device, int64_t ts)
{
    const BusyStretch *stretches = device->stretches.items;
    size_t after = 0;
    for (size_t high = device->stretches.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (stretches[middle].ts <= ts)
            after = middle + 1;
        else
            high = middle;
    }
    if (after == 0)
        return 0;
    int64_t at_its_end =
        after < device->stretches.count ? stretches[after].busy_before : device->usage.busy_ns;
    return MIN(at_its_end, stretches[after - 1].busy_before + (ts - stretches[after - 1].ts));
}

/* The trace does not say which device a call waits for, so this takes the busiest. */
static int64_t busy_during(const WaitSearch *search, TimeRange range)
{
    int64_t busy_ns = search->devices.count ? ABSENT : 0;
    for (size_t i = 0; i < search->devices.count; i++) {
        const DeviceReport *device = search->devices.items[i];
        if (!device->device->is_calibrated)
            continue;
        int64_t own = busy_until(device, range.to) - busy_until(device, range.from);
        busy_ns = MAX(busy_ns, own);
    }
    return busy_ns;
}

static int64_t add_known(int64_t total, int64_t more)
{
    return total == ABSENT || more == ABSENT ? ABSENT : total + more;
}

static bool add_wait(WaitSearch *search, const Track *track, uint64_t row, CallWaiting waiting)
{
    GpuReport *report = search->report;
    const GpuSource *source = report->source;
    if (search->zones != track->zones && !enter_thread(search, track))
        return false;
    TimeRange whole = zone_range(track->trace, track->index, row);
    TimeRange range = {MAX(whole.from, report->range.from), MIN(whole.to, report->range.to)};
    if (range.to <= range.from || whole.from < search->last_end ||
        (waiting == CALL_MAY_WAIT && whole.to - whole.from < SHORTEST_HIDDEN_WAIT_NS))
        return true;
    int64_t busy_ns = busy_during(search, range);
    int64_t wait_ns = waiting == CALL_WAITS ? range.to - range.from : busy_ns;
    if (wait_ns <= 0)
        return true;
    search->last_end = whole.to;

    GpuWait added = {labeller_get(&source->by_name, track, row), caller_of(source, track, row)};
    Budget *budget = source->scope.budget;
    uint64_t *place = map_slot(budget, &search->by_labels, label_pair(added.call, added.caller));
    if (!place || (!*place && !vec_push(budget, &report->waits, added)))
        return false;
    if (!*place)
        *place = report->waits.count;
    GpuWait *wait = &report->waits.items[*place - 1];
    wait->count++;
    wait->wait_ns += wait_ns;
    wait->busy_ns = add_known(wait->busy_ns, busy_ns);
    if (wait_ns > wait->max_ns) {
        wait->max_ns = wait_ns;
        wait->longest_id = track_zone_id(track, row);
    }
    report->wait_ns += wait_ns;
    report->busy_wait_ns = add_known(report->busy_wait_ns, busy_ns);
    return true;
}

static bool visit_calls(void *state, const Track *track, Span span)
{
    WaitSearch *search = state;
    int64_t sites[CHUNK_ROWS];
    track_read(track, span, ZONE_SITE, sites);
    for (size_t i = 0; i < span.count; i++) {
        CallWaiting waiting = search->report->source->sites[sites[i]].waiting;
        if (waiting != CALL_NEVER_WAITS && !add_wait(search, track, span.first + i, waiting))
            return false;
    }
    return true;
}

/* A scan sees only the zones that begin in the range. */
static bool add_waits_under_way(WaitSearch *search, const Scope *scope)
{
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++) {
        if (!scope_has_thread(scope, thread))
            continue;
        Track track = track_at(scope->trace, TABLE_ZONES, thread);
        uint64_t outermost = NO_ROW;
        for (uint64_t row = zone_open_at(track.zones, scope->filter.range.from); row != NO_ROW;
             row = zone_parent(track.zones, row))
            if (search->report->source->sites[track_get(&track, row, ZONE_SITE)].waiting)
                outermost = row;
        if (outermost != NO_ROW && !visit_calls(search, &track, (Span){outermost, 1}))
            return scope_out_of_memory(scope);
    }
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const GpuWait *a = left, *b = right;
    return a->wait_ns != b->wait_ns ? ORDER_OF(b->wait_ns, a->wait_ns)
                                    : ORDER_OF(a->longest_id, b->longest_id);
}

bool gpu_find_waits(GpuReport *report)
{
    if (!report->source->shows_waits) {
        report->wait_ns = report->busy_wait_ns = ABSENT;
        return true;
    }
    Scope scope = report->source->scope;
    scope.filter.range = report->range;
    WaitSearch search = {report};
    if ((report->range.from != INT64_MIN && !add_waits_under_way(&search, &scope)) ||
        !zone_scan(&scope, TABLE_ZONES, visit_calls, &search, 0, 1))
        return false;
    map_free(&search.by_labels);
    vec_free(&search.devices);
    vec_sort(&report->waits, longest_first);
    return true;
}
