#include "analysis/zones/timeline_summary.h"

typedef struct {
    Budget *budget;
    const Table *zones;
    int64_t pixel_ns;
    uint32_t max_depth;
    TimelineSummary *summary;
    VEC(int64_t) open_depths; /* the stored depths of the long zones around the current one */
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
    while (walk->open_depths.count && *vec_last(&walk->open_depths) >= depth)
        walk->open_depths.count--;
    return (uint32_t)walk->open_depths.count;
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
    last->dur = piece.ts + piece.dur - last->ts;
    last->count += piece.count;
    return true;
}

static bool add_long_zone(Walk *walk, uint64_t row)
{
    Piece piece = {table_get(walk->zones, row, ZONE_TS), table_get(walk->zones, row, ZONE_DUR), row,
                   1, depth_of(walk, row)};
    return add_piece(walk, piece) &&
           vec_push(walk->budget, &walk->open_depths, table_get(walk->zones, row, ZONE_DEPTH));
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

/* Takes all the zones that begin within a pixel of a short one. A long zone among them is still
 * open at the end of that pixel, so it is the last of them or an ancestor of the last. */
static bool add_crowd(Walk *walk, uint64_t *row, uint64_t end)
{
    const Table *zones = walk->zones;
    uint64_t first = *row;
    int64_t ts = table_get(zones, first, ZONE_TS);
    uint64_t next = table_seek(zones, ts + walk->pixel_ns);
    *row = next <= first ? first + 1 : next < end ? next : end;
    if (!collect_chain(walk, *row - 1, first))
        return false;
    Piece piece = {ts, table_get(zones, first, ZONE_DUR), first, *row - first - walk->chain.count,
                   depth_of(walk, first)};
    if (piece.count > 1)
        piece.dur = walk->pixel_ns;
    return add_piece(walk, piece) && add_chain(walk);
}

bool timeline_summary_build(Budget *budget, const Table *zones, TimeRange range, int64_t pixel_ns,
                            uint32_t max_depth, TimelineSummary *summary)
{
    *summary = (TimelineSummary){0};
    Walk walk = {budget, zones, pixel_ns, max_depth, summary};
    bool done = collect_chain(&walk, zone_open_at(zones, range.from), 0) && add_chain(&walk);
    uint64_t end = table_seek(zones, range.to);
    for (uint64_t row = table_seek(zones, range.from); done && row < end;)
        done = is_long(&walk, row) ? add_long_zone(&walk, row++) : add_crowd(&walk, &row, end);
    vec_free(&walk.open_depths);
    vec_free(&walk.chain);
    return done;
}
