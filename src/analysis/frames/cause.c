#include "analysis/frames/cause.h"

#include "analysis/frames/frame_thread.h"
#include "analysis/zones/labels.h"

enum { MAX_FRAMES = 1 + MAX_TYPICAL_FRAMES };

/* One site on the current thread. Frame 0 is the one to explain, and the rest are typical. */
typedef struct {
    size_t site;
    int64_t count[MAX_FRAMES], self_ns[MAX_FRAMES];
    int64_t longest_ns;
    uint64_t longest_row;
} Tally;

typedef struct {
    int64_t depth;
    uint32_t tally;
} Ancestor;

typedef struct {
    const Scope *scope;
    Frame frames[MAX_FRAMES];
    size_t frame_count;
    const uint32_t *first_alike; /* by site */
    uint32_t *tally_of_site;     /* by the first site that is alike */
    VEC(Tally) tallies;          /* the first takes the sites that frame 0 does not have */
    VEC(Ancestor) ancestors;
    VEC(uint64_t) open_rows;
} Search;

static bool is_typical(const FrameStats *stats, const Frame *frame, uint64_t except_row)
{
    return frame->row != except_row && frame->dur >= stats->p25_ns && frame->dur <= stats->p75_ns;
}

/* Spread over the whole capture, because slow frames tend to be neighbours. */
static void pick_typical_frames(Search *search, const FrameStats *stats)
{
    size_t total = 0, seen = 0;
    for (size_t i = 0; i < stats->frames.count; i++)
        total += is_typical(stats, &stats->frames.items[i], search->frames[0].row);
    size_t wanted = total < MAX_TYPICAL_FRAMES ? total : MAX_TYPICAL_FRAMES;
    for (size_t i = 0; i < stats->frames.count && search->frame_count <= wanted; i++)
        if (is_typical(stats, &stats->frames.items[i], search->frames[0].row) &&
            seen++ == (2 * search->frame_count - 1) * total / (2 * wanted))
            search->frames[search->frame_count++] = stats->frames.items[i];
}

/* What never ended lasts beyond the frame. */
static int64_t time_in_frame(const Frame *frame, int64_t ts, int64_t dur)
{
    int64_t start = ts > frame->ts ? ts : frame->ts, end = frame->ts + frame->dur;
    if (dur != ABSENT && ts + dur < end)
        end = ts + dur;
    return end > start ? end - start : 0;
}

/* The part of the zone that lies in the frame goes to its site, and comes off its parent's. */
static bool add_zone(Search *search, size_t index, uint64_t row, const int64_t *zone)
{
    uint32_t *slot = &search->tally_of_site[search->first_alike[zone[ZONE_SITE]]];
    if (!*slot && index == 0) {
        if (!vec_push(search->scope->budget, &search->tallies,
                      (Tally){.site = (size_t)zone[ZONE_SITE], .longest_row = row}))
            return false;
        *slot = (uint32_t)search->tallies.count - 1;
    }
    const Frame *frame = &search->frames[index];
    int64_t inside = time_in_frame(frame, zone[ZONE_TS], zone[ZONE_DUR]);

    Tally *tally = &search->tallies.items[*slot];
    tally->count[index] += zone[ZONE_TS] >= frame->ts;
    tally->self_ns[index] += inside;
    int64_t own = zone[ZONE_SELF] != ABSENT && zone[ZONE_SELF] < inside ? zone[ZONE_SELF] : inside;
    if (index == 0 && own > tally->longest_ns) {
        tally->longest_ns = own;
        tally->longest_row = row;
    }
    while (search->ancestors.count && vec_last(&search->ancestors)->depth >= zone[ZONE_DEPTH])
        search->ancestors.count--;
    if (search->ancestors.count)
        search->tallies.items[vec_last(&search->ancestors)->tally].self_ns[index] -= inside;
    return vec_push(search->scope->budget, &search->ancestors, (Ancestor){zone[ZONE_DEPTH], *slot});
}

static bool add_zones_already_open(Search *search, const Table *zones, size_t index)
{
    search->ancestors.count = search->open_rows.count = 0;
    for (uint64_t row = zone_open_at(zones, search->frames[index].ts); row != NO_ROW;
         row = zone_parent(zones, row))
        if (!vec_push(search->scope->budget, &search->open_rows, row))
            return false;
    for (size_t i = search->open_rows.count; i-- > 0;) {
        int64_t zone[TABLE_MAX_COLUMNS];
        table_get_row(zones, search->open_rows.items[i], zone);
        if (!add_zone(search, index, search->open_rows.items[i], zone))
            return false;
    }
    return true;
}

static bool add_frame(Search *search, const Table *zones, size_t index)
{
    if (!add_zones_already_open(search, zones, index))
        return scope_out_of_memory(search->scope);
    const Frame *frame = &search->frames[index];
    int64_t columns[ZONE_DEPTH + 1][CHUNK_ROWS], zone[ZONE_DEPTH + 1];
    Span span;
    for (Scan scan = table_scan(zones, (TimeRange){frame->ts, frame->ts + frame->dur});
         scan_next(&scan, &span);) {
        if (!progress_check(search->scope->progress, search->scope->error))
            return false;
        for (int column = 0; column <= ZONE_DEPTH; column++)
            table_read(zones, span, column, columns[column]);
        for (size_t i = 0; i < span.count; i++) {
            for (int column = 0; column <= ZONE_DEPTH; column++)
                zone[column] = columns[column][i];
            if (!add_zone(search, index, span.first + i, zone))
                return scope_out_of_memory(search->scope);
        }
    }
    return true;
}

int64_t typical_value(const int64_t *values, size_t count)
{
    int64_t sorted[MAX_TYPICAL_FRAMES];
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sorted[at - 1] > values[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = values[i];
    }
    return count && sorted[(count - 1) / 2] > 0 ? sorted[(count - 1) / 2] : 0;
}

/* A thread is in step if some site begins as often in this frame as in most typical ones. */
static bool thread_is_in_step(const Search *search)
{
    for (size_t i = 1; i < search->tallies.count; i++) {
        const int64_t *count = search->tallies.items[i].count;
        size_t alike = 0;
        for (size_t frame = 1; frame < search->frame_count; frame++)
            alike += count[frame] == count[0];
        if (count[0] > 0 && 4 * alike >= 3 * (search->frame_count - 1))
            return true;
    }
    return false;
}

static bool add_thread(Search *search, size_t thread, FrameCause *cause)
{
    const Table *zones = trace_thread_table(search->scope->trace, thread, TABLE_ZONES);
    search->tallies.count = 1;
    for (size_t i = 0; i < search->frame_count && (i == 0 || search->tallies.count > 1); i++)
        if (!add_frame(search, zones, i))
            return false;

    bool in_step = thread_is_in_step(search);
    for (size_t i = 1; i < search->tallies.count; i++) {
        const Tally *tally = &search->tallies.items[i];
        search->tally_of_site[search->first_alike[tally->site]] = 0;
        FrameZone zone = {thread,
                          tally->site,
                          tally->count[0],
                          typical_value(tally->count + 1, cause->typical_frames),
                          tally->self_ns[0] > 0 ? tally->self_ns[0] : 0,
                          typical_value(tally->self_ns + 1, cause->typical_frames),
                          tally->longest_row,
                          tally->longest_ns,
                          in_step};
        if (!vec_push(search->scope->budget, &cause->zones, zone))
            return scope_out_of_memory(search->scope);
    }
    return true;
}

static int likeliest_first(const void *left, const void *right)
{
    const FrameZone *a = left, *b = right;
    if (a->is_suspect != b->is_suspect)
        return a->is_suspect ? -1 : 1;
    if (frame_zone_excess(a) != frame_zone_excess(b))
        return frame_zone_excess(a) > frame_zone_excess(b) ? -1 : 1;
    if (a->thread != b->thread)
        return ORDER_OF(a->thread, b->thread);
    return ORDER_OF(a->site, b->site);
}

/* A thread that is out of step fills a long frame with more of its usual work, whatever made the
 * frame long. It is suspected only where none is in step, and it may be the one that marks the
 * frames, or the caller chose it. */
static CauseKind rank(FrameCause *cause, FrameThread marker)
{
    int64_t excess = cause->excess_ns;
    bool any_in_step = false;
    for (size_t i = 0; i < cause->zones.count; i++) {
        FrameZone *zone = &cause->zones.items[i];
        zone->in_step |= marker.is_clear && (int64_t)zone->thread == marker.thread;
        any_in_step |= zone->in_step;
    }
    for (size_t i = 0; i < cause->zones.count; i++) {
        FrameZone *zone = &cause->zones.items[i];
        bool may_matter = (int64_t)zone->thread == marker.thread || cause->skips_threads;
        zone->is_suspect = (zone->in_step || (!any_in_step && may_matter)) && excess > 0 &&
                           frame_zone_excess(zone) > excess / 100;
    }
    vec_sort(&cause->zones, likeliest_first);
    if (excess <= 0)
        return CAUSE_NONE;
    if (cause->zones.count == 0 || !cause->zones.items[0].is_suspect)
        return CAUSE_NO_ZONE;

    const FrameZone *first = &cause->zones.items[0];
    int64_t on_its_thread = 0;
    for (size_t i = 0; i < cause->zones.count; i++)
        if (cause->zones.items[i].thread == first->thread)
            on_its_thread += frame_zone_excess(&cause->zones.items[i]);
    if (frame_zone_excess(first) >= excess / 2)
        return CAUSE_ZONE;
    return on_its_thread >= excess / 2 ? CAUSE_SPREAD : CAUSE_NO_ZONE;
}

static int64_t likeliest_thread(const FrameCause *cause)
{
    for (size_t i = 0; i < cause->zones.count; i++)
        if (cause->zones.items[i].is_suspect || cause->zones.items[i].in_step)
            return (int64_t)cause->zones.items[i].thread;
    return ABSENT;
}

static bool measure_waiting(const Scope *inside, FrameCause *cause)
{
    cause->off_cpu_ns = ABSENT;
    if (cause->thread == ABSENT)
        return true;
    if (!wait_split_measure(inside, (size_t)cause->thread, inside->filter.range, &cause->split))
        return false;
    const StateTimes *times = &cause->split.times;
    if (state_times_known(times) && !times->ns[UNTRACED])
        cause->off_cpu_ns = times->ns[RUNNABLE] + times->ns[BLOCKED];
    return true;
}

/* A name such as `ProfilerStep#7` makes a new site in each frame, so sites that differ only in such
 * a number count as one. */
static bool find_sites_alike(Search *search)
{
    const Scope *scope = search->scope;
    ZoneLabels labels = {0};
    Labeller folded;
    if (!labeller_open(scope, LABEL_FUNCTION, &labels, &folded))
        return false;
    for (size_t site = 0; site < scope->trace->sites.count; site++) {
        const char *name = trace_site_name(scope->trace, (int64_t)site);
        folded.of_site[site] = name[name_folded_size(name)]
                                   ? (uint32_t)labels.items[folded.of_site[site]].site
                                   : (uint32_t)site;
    }
    search->first_alike = folded.of_site;
    return true;
}

bool frame_scope(const Scope *scope, size_t set, Frame frame, Scope *narrowed)
{
    bool *processes = mem_zeroed(scope->budget, scope->trace->processes.count, sizeof *processes);
    if (!processes)
        return scope_out_of_memory(scope);
    processes[scope->trace->frame_sets.items[set].process] = true;
    *narrowed = *scope;
    narrowed->filter.processes = processes;
    narrowed->filter.range = (TimeRange){frame.ts, frame.ts + frame.dur};
    return true;
}

bool frame_find_cause(const Scope *scope, const FrameStats *stats, Frame frame, FrameCause *cause)
{
    const Trace *trace = scope->trace;
    Search search = {scope, .frames = {frame}, .frame_count = 1};
    pick_typical_frames(&search, stats);
    *cause = (FrameCause){.typical_frames = search.frame_count - 1,
                          .excess_ns = frame.dur - stats->p50_ns};
    memcpy(cause->typical, search.frames + 1, sizeof cause->typical);
    search.tally_of_site =
        mem_zeroed(scope->budget, trace->sites.count, sizeof *search.tally_of_site);
    if (!search.tally_of_site || !vec_extend(scope->budget, &search.tallies, 1))
        return scope_out_of_memory(scope);

    Scope inside;
    Schedule schedule;
    if (!find_sites_alike(&search) || !frame_scope(scope, stats->set, frame, &inside) ||
        !schedule_open(scope, &schedule))
        return false;
    FrameThread marker = frame_thread_find(&schedule, stats->set);
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        if (!filter_has_process(&inside.filter, trace->threads.items[thread].process))
            continue;
        if (!scope_has_thread(&inside, thread))
            cause->skips_threads = true;
        else if (!add_thread(&search, thread, cause))
            return false;
    }
    mem_free(search.tally_of_site);
    vec_free(&search.tallies);
    cause->kind = rank(cause, marker);
    cause->thread = likeliest_thread(cause);
    if (marker.is_clear && (cause->thread == ABSENT || !cause->zones.items[0].is_suspect) &&
        scope_has_thread(scope, (size_t)marker.thread))
        cause->thread = marker.thread;
    return measure_waiting(&inside, cause) && locks_measure(&inside, NULL, &cause->locks);
}
