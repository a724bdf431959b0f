#include "analysis/zones/timeline_summary.h"

#include <sys/param.h>

typedef struct {
    int64_t depth, end;
} LongZone;

typedef struct {
    Budget *budget;
    const Table *zones;
    int64_t pixel_ns;
    uint32_t max_depth;
    TimelineSummary *summary;
    VEC(LongZone) open; /* those around the current zone, outermost first */
    VEC(uint64_t) chain;
} Walk;

static bool is_long(const Walk *walk, uint64_t row)
{
    int64_t dur = table_get(walk->zones, row, ZONE_DUR);
    return dur == ABSENT || dur >= walk->pixel_ns;
}

/* Short zones hold no long ones, so a piece lies just below the innermost long zone around it. */
static uint32_t depth_of(Walk *walk, uint64_t row)
{
    int64_t depth = table_get(walk->zones, row, ZONE_DEPTH);
    int64_t ts = table_get(walk->zones, row, ZONE_TS);
    while (walk->open.count &&
           (vec_last(&walk->open)->depth >= depth || vec_last(&walk->open)->end <= ts))
        walk->open.count--;
    return (uint32_t)walk->open.count;
}

static bool add_piece(Walk *walk, Piece piece)
{
    TimelineSummary *summary = walk->summary;
    if (piece.depth >= walk->max_depth) {
        summary->too_deep += piece.count;
        return true;
    }
    Piece *last = summary->pieces.count ? vec_last(&summary->pieces) : NULL;
    if (!last || piece.count == 1 || last->count == 1 || last->depth != piece.depth ||
        piece.ts - (last->ts + last->dur) >= walk->pixel_ns)
        return vec_push(walk->budget, &summary->pieces, piece);
    last->dur = MAX(last->dur, piece.ts + piece.dur - last->ts);
    last->count += piece.count;
    return true;
}

static bool add_long_zone(Walk *walk, uint64_t row)
{
    Piece piece = {table_get(walk->zones, row, ZONE_TS), table_get(walk->zones, row, ZONE_DUR), row,
                   1, depth_of(walk, row)};
    LongZone zone = {table_get(walk->zones, row, ZONE_DEPTH),
                     piece.dur == ABSENT ? INT64_MAX : piece.ts + piece.dur};
    return add_piece(walk, piece) && vec_push(walk->budget, &walk->open, zone);
}

/* Collects the long ones among `row` and its ancestors from `first` on, innermost first. */
static bool collect_chain(Walk *walk, uint64_t row, uint64_t first)
{
    walk->chain.count = 0;
    for (; row != NO_ROW && row >= first; row = zone_parent(walk->zones, row))
        if (is_long(walk, row) && !vec_push(walk->budget, &walk->chain, row))
            return false;
    return true;
}

static bool add_chain(Walk *walk)
{
    for (size_t i = walk->chain.count; i-- > 0;)
        if (!add_long_zone(walk, walk->chain.items[i]))
            return false;
    return true;
}

/* Takes the zones that begin within a pixel of a short one, and before the long zone around it
 * ends. A long zone among them is still open then, so it is the last of them or an ancestor of the
 * last. */
static bool add_crowd(Walk *walk, uint64_t *row, uint64_t end)
{
    const Table *zones = walk->zones;
    uint64_t first = *row;
    uint32_t depth = depth_of(walk, first);
    int64_t ts = table_get(zones, first, ZONE_TS);
    int64_t until = MIN(ts + walk->pixel_ns, depth ? vec_last(&walk->open)->end : INT64_MAX);
    uint64_t next = table_seek(zones, until);
    *row = next <= first ? first + 1 : next < end ? next : end;
    if (!collect_chain(walk, *row - 1, first))
        return false;
    Piece piece = {ts, table_get(zones, first, ZONE_DUR), first, *row - first - walk->chain.count,
                   depth};
    if (walk->chain.count)
        until = table_get(zones, *vec_last(&walk->chain), ZONE_TS);
    if (piece.count > 1)
        piece.dur = until - ts;
    return add_piece(walk, piece) && add_chain(walk);
}

static bool walk_thread(Walk *walk, TimeRange range)
{
    bool done = collect_chain(walk, zone_open_at(walk->zones, range.from), 0) && add_chain(walk);
    uint64_t end = table_seek(walk->zones, range.to);
    for (uint64_t row = table_seek(walk->zones, range.from); done && row < end;)
        done = is_long(walk, row) ? add_long_zone(walk, row++) : add_crowd(walk, &row, end);
    return done;
}

/* A GPU queue's zones come in any order of time and may overlap, so its short zones are gathered by
 * the pixel in which they begin, and its pieces are sorted afterwards. */
typedef struct {
    VEC(Piece) pieces;
    Map crowds;          /* from a pixel and depth to 1 + a place in `pieces` */
    int64_t short_depth; /* of the outermost short zone around the current one, or INT64_MAX */
} Gathered;

static bool gather(const Walk *walk, Gathered *gathered, TimeRange range, Piece zone)
{
    if (zone.depth <= gathered->short_depth)
        gathered->short_depth = INT64_MAX;
    if (zone.dur == ABSENT || zone.dur >= walk->pixel_ns)
        return vec_push(walk->budget, &gathered->pieces, zone);
    zone.depth = (uint32_t)(gathered->short_depth = MIN(gathered->short_depth, zone.depth));
    uint64_t pixel = (uint64_t)(MAX(zone.ts - range.from, 0) / walk->pixel_ns);
    uint64_t *place = map_slot(walk->budget, &gathered->crowds, pixel << 32 | zone.depth);
    if (!place)
        return false;
    if (!*place) {
        *place = gathered->pieces.count + 1;
        return vec_push(walk->budget, &gathered->pieces, zone);
    }
    Piece *crowd = &gathered->pieces.items[*place - 1];
    int64_t end = MAX(crowd->ts + crowd->dur, zone.ts + zone.dur);
    crowd->ts = MIN(crowd->ts, zone.ts);
    crowd->dur = end - crowd->ts;
    crowd->count++;
    return true;
}

static bool gather_span(const Walk *walk, Gathered *gathered, const Track *track,
                        const Filter *filter, Span span)
{
    TimeRange range = filter->range;
    Bounds starts = table_bounds(track->zones, span.first, GPU_START);
    Bounds ends = table_bounds(track->zones, span.first, GPU_END);
    if (starts.min >= range.to || MAX(starts.max, ends.max) < range.from) {
        gathered->short_depth = INT64_MAX;
        return true;
    }
    int64_t ts[CHUNK_ROWS], dur[CHUNK_ROWS], depth[CHUNK_ROWS];
    track_read(track, span, ZONE_TS, ts);
    track_read(track, span, ZONE_DUR, dur);
    track_read(track, span, ZONE_DEPTH, depth);
    for (size_t i = 0; i < span.count; i++) {
        bool shows =
            ts[i] != ABSENT && ts[i] < range.to &&
            (ts[i] >= range.from || (dur[i] != ABSENT && ts[i] + dur[i] > range.from)) &&
            (!filter->threads || filter_has_thread(filter, track_thread(track, span.first + i)));
        if (!shows && depth[i] <= gathered->short_depth)
            gathered->short_depth = INT64_MAX;
        if (shows && !gather(walk, gathered, range,
                             (Piece){ts[i], dur[i], span.first + i, 1, (uint32_t)depth[i]}))
            return false;
    }
    return true;
}

static int earliest_first(const void *left, const void *right)
{
    const Piece *a = left, *b = right;
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->row, b->row);
}

static bool walk_queue(Walk *walk, const Track *track, const Filter *filter)
{
    Gathered gathered = {.short_depth = INT64_MAX};
    bool done = true;
    Span span;
    for (Scan scan = table_scan(track->zones, ALL_TIME); done && scan_next(&scan, &span);)
        done = gather_span(walk, &gathered, track, filter, span);
    vec_sort(&gathered.pieces, earliest_first);
    for (size_t i = 0; done && i < gathered.pieces.count; i++)
        done = add_piece(walk, gathered.pieces.items[i]);
    vec_free(&gathered.pieces);
    map_free(&gathered.crowds);
    return done;
}

bool timeline_summary_build(Budget *budget, const Track *track, const Filter *filter,
                            int64_t pixel_ns, uint32_t max_depth, TimelineSummary *summary)
{
    *summary = (TimelineSummary){0};
    Walk walk = {budget, track->zones, pixel_ns, max_depth, summary};
    bool done =
        track->is_gpu ? walk_queue(&walk, track, filter) : walk_thread(&walk, filter->range);
    vec_free(&walk.open);
    vec_free(&walk.chain);
    return done;
}
