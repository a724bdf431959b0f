#include "analysis/waits/zone_walk.h"

#include <sys/param.h>

enum { FIRST_BATCH = 4 };

TimeRange zone_range(const Trace *trace, size_t thread, uint64_t row)
{
    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    int64_t ts = table_get(zones, row, ZONE_TS), dur = table_get(zones, row, ZONE_DUR);
    int64_t last_time = trace->processes.items[trace->threads.items[thread].process].last_time;
    return (TimeRange){ts, MAX(ts, dur == ABSENT ? last_time : ts + dur)};
}

void zone_walk_begin(ZoneWalk *walk, const Scope *scope, const Labeller *labeller, size_t thread)
{
    memset(walk, 0, offsetof(ZoneWalk, ahead));
    walk->now.ts = INT64_MAX;
    walk->track = track_at(scope->trace, TABLE_ZONES, thread);
    walk->labeller = labeller;
    walk->budget = scope->budget;
}

void zone_walk_end(ZoneWalk *walk)
{
    vec_free(&walk->open);
}

static int64_t end_of(int64_t ts, int64_t dur)
{
    return dur == ABSENT ? INT64_MAX : ts + dur;
}

static void read_ahead(ZoneWalk *walk)
{
    const Table *zones = walk->track.zones;
    uint64_t first = walk->next_row;
    Span span = {first, MIN(walk->batch, MIN(zones->end - first, CHUNK_ROWS - first % CHUNK_ROWS))};
    walk->at = 0;
    walk->count = span.count;
    if (span.count == 0)
        return;
    int64_t ts[CHUNK_ROWS], durs[CHUNK_ROWS], labels[CHUNK_ROWS];
    table_read(zones, span, ZONE_TS, ts);
    table_read(zones, span, ZONE_DUR, durs);
    labeller_read(walk->labeller, &walk->track, span, labels);
    for (size_t i = 0; i < span.count; i++)
        walk->ahead[i] =
            (ZoneStretch){ts[i], end_of(ts[i], durs[i]), first + i, (uint32_t)labels[i]};
    walk->next_row += span.count;
    walk->batch = MIN(walk->batch * 2, ZONES_AT_ONCE);
}

/* Makes a zone that began before the last jump the only open one. */
static void reopen(ZoneWalk *walk, uint64_t row)
{
    const Table *zones = walk->track.zones;
    walk->open.count = 0;
    walk->first_has_parent = row != NO_ROW;
    if (row == NO_ROW)
        return;
    int64_t ts = table_get(zones, row, ZONE_TS);
    ZoneStretch zone = {ts, end_of(ts, table_get(zones, row, ZONE_DUR)), row,
                        labeller_get(walk->labeller, &walk->track, row)};
    walk->failed |= !vec_push(walk->budget, &walk->open, zone);
}

static void jump(ZoneWalk *walk, int64_t ts)
{
    reopen(walk, zone_open_at(walk->track.zones, ts));
    walk->next_row = table_seek(walk->track.zones, ts);
    walk->batch = FIRST_BATCH;
    read_ahead(walk);
}

static inline void close_ended(ZoneWalk *walk, int64_t ts)
{
    while (walk->open.count && vec_last(&walk->open)->end <= ts)
        if (--walk->open.count == 0 && walk->first_has_parent)
            reopen(walk, zone_parent(walk->track.zones, walk->open.items[0].row));
}

void zone_walk_move(ZoneWalk *walk, int64_t ts)
{
    if (ts < walk->now.ts || (ts > walk->now.end && walk->count &&
                              walk->ahead[walk->count - 1].ts < ts && walk->batch == ZONES_AT_ONCE))
        jump(walk, ts);
    close_ended(walk, ts);
    for (size_t passed = 0; walk->count && walk->ahead[walk->at].ts <= ts; passed++) {
        if (passed == ZONES_AT_ONCE && walk->ahead[walk->at].ts < ts) {
            jump(walk, ts);
            continue;
        }
        if (walk->ahead[walk->at].end > ts)
            walk->failed |= !vec_push(walk->budget, &walk->open, walk->ahead[walk->at]);
        if (++walk->at == walk->count)
            read_ahead(walk);
    }
    walk->now = walk->open.count ? *vec_last(&walk->open) : (ZoneStretch){0, INT64_MAX, NO_ROW};
    walk->now.ts = ts;
    if (walk->count)
        walk->now.end = MIN(walk->now.end, walk->ahead[walk->at].ts);
}
