/* The hot path of every load and capture: a run of ordinary begins and ends on one thread, whose
 * times never go back.
 *
 * A ZoneRun is a local copy of a ZoneWriter's state, which the compiler keeps in registers. Between
 * zone_run_start and zone_run_finish nothing else may touch the writer. A run allocates nothing and
 * cannot fail: it declines an event that needs more, and the caller then finishes the run and gives
 * that event to zone_writer.h. */
#ifndef STORE_ZONE_RUN_H
#define STORE_ZONE_RUN_H

#include "base/hot.h"
#include "store/zone_writer.h"

typedef struct {
    ZoneWriter *writer;
    OpenZone *next_open; /* the place after the innermost open zone */
    int64_t *next_cell;  /* the next row's place in the tail's first column */
    int64_t children_ns;
    size_t depth, most_depth;
    size_t least_depth; /* the zones outside it are left to the writer */
    size_t stride;
    int64_t *tail, *cells_end;
    uint64_t packed_end;
} ZoneRun;

/* `stride` is the capacity of the tail, and best a constant. */
ALWAYS_INLINE ZoneRun zone_run_of(ZoneWriter *writer, size_t stride)
{
    const Table *zones = writer->zones;
    return (ZoneRun){
        .writer = writer,
        .next_open = writer->open.items + writer->open.count,
        .next_cell = table_cell(zones, zones->end, 0),
        .children_ns = writer->children_ns,
        .depth = writer->open.count,
        .least_depth = writer->annotations.count ? vec_last(&writer->annotations)->depth + 1 : 0,
        .most_depth = writer->open.capacity,
        .stride = stride,
        .tail = zones->tail,
        .cells_end = zones->tail + stride,
        .packed_end = zones->packed_end,
    };
}

/* `now` is the time of the thread's last event. Declines a thread that has had few zones so far, or
 * whose zones have just been out of order. */
ALWAYS_INLINE bool zone_run_start(ZoneRun *run, ZoneWriter *writer, int64_t now)
{
    if (writer->zones->tail_capacity != TAIL_ROWS || writer->reach != now)
        return false;
    *run = zone_run_of(writer, TAIL_ROWS);
    if (writer->ended_count && run->least_depth <= writer->endings.count)
        run->least_depth = writer->endings.count + 1;
    return run->least_depth <= run->depth;
}

ALWAYS_INLINE uint64_t zone_run_next_row(const ZoneRun *run)
{
    return run->packed_end + (uint64_t)(run->next_cell - run->tail);
}

ALWAYS_INLINE void zone_run_finish(const ZoneRun *run, int64_t now)
{
    run->writer->reach = now;
    run->writer->zones->end = zone_run_next_row(run);
    run->writer->open.count = run->depth;
    run->writer->children_ns = run->children_ns;
}

ALWAYS_INLINE bool zone_run_is_inside(const ZoneRun *run, uint32_t site)
{
    const ZoneWriter *writer = run->writer;
    uint32_t link = writer->chains[site % SITE_CHAINS];
    while (RARELY(link != 0) && writer->open.items[link - 1].site != site)
        link = writer->open.items[link - 1].next_in_chain;
    return link != 0;
}

ALWAYS_INLINE void zone_run_add_row(ZoneRun *run, int64_t ts, int64_t dur, uint32_t site,
                                    bool reentrant, int64_t extra)
{
    int64_t *cells = run->next_cell++;
    cells[ZONE_TS * run->stride] = ts;
    cells[ZONE_DUR * run->stride] = cells[ZONE_SELF * run->stride] = dur;
    cells[ZONE_SITE * run->stride] = site;
    cells[ZONE_DEPTH * run->stride] = (int64_t)run->depth;
    cells[ZONE_REENTRANT * run->stride] = reentrant;
    cells[ZONE_EXTRA * run->stride] = extra;
}

/* Each of the three returns false, having done nothing, if it declines. */
ALWAYS_INLINE bool zone_run_begin(ZoneRun *run, int64_t ts, uint32_t site, int64_t extra)
{
    if (RARELY(run->next_cell == run->cells_end) || RARELY(run->depth == run->most_depth))
        return false;
    bool reentrant = zone_run_is_inside(run, site);
    uint32_t *chain = &run->writer->chains[site % SITE_CHAINS];
    OpenZone *zone = run->next_open++;
    zone->row = zone_run_next_row(run);
    zone->site = site;
    zone->start = ts;
    zone->next_in_chain = *chain;
    zone->siblings_ns = run->children_ns;
    run->children_ns = 0;
    zone_run_add_row(run, ts, ABSENT, site, reentrant, extra);
    run->depth++;
    if (!reentrant)
        *chain = (uint32_t)run->depth;
    return true;
}

ALWAYS_INLINE bool zone_run_end(ZoneRun *run, int64_t ts)
{
    if (RARELY(run->depth == run->least_depth))
        return false;
    OpenZone *zone = run->next_open - 1;
    int64_t dur = ts - zone->start, self = dur - run->children_ns;
    if (RARELY((dur | self) < 0) || RARELY(zone->row < run->writer->tallied))
        return false;
    int64_t *cells = run->tail + (zone->row - run->packed_end);
    run->next_open = zone;
    run->depth--;
    run->children_ns = zone->siblings_ns + dur;
    run->writer->chains[zone->site % SITE_CHAINS] = zone->next_in_chain;
    cells[ZONE_DUR * run->stride] = dur;
    cells[ZONE_SELF * run->stride] = self;
    return true;
}

/* A begin and its end at once. `dur` is not negative. */
ALWAYS_INLINE bool zone_run_leaf(ZoneRun *run, int64_t ts, int64_t dur, uint32_t site,
                                 int64_t extra)
{
    if (RARELY(run->next_cell == run->cells_end))
        return false;
    zone_run_add_row(run, ts, dur, site, zone_run_is_inside(run, site), extra);
    run->children_ns += dur;
    return true;
}

#endif
