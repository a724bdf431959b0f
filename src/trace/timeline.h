/* Writing one thread's zones: nesting, self time, reentrancy, annotations and statistics, all in
 * the one pass. Part of the builder, which owns each Timeline; its rules on locking and failure
 * apply. This is the hot path of every load, hence the inline functions. */
#ifndef TRACE_TIMELINE_H
#define TRACE_TIMELINE_H

#include "base/buffer.h"
#include "trace/builder.h"

enum { SITE_CHAINS = 256 };

typedef struct {
    uint64_t row;
    int64_t start, children_ns;
    uint32_t site;
    uint32_t next_in_chain;
    bool reentrant;
} OpenZone;

/* What has been said about an open zone so far. */
typedef struct {
    size_t depth;
    uint64_t extra_row;
    size_t text_start; /* its text runs from here to the next annotation's */
    bool has_text, text_is_stored;
} Annotation;

struct Timeline {
    Builder *builder;
    Table *zones;
    uint32_t process;
    VEC(OpenZone) open;
    /* The open zones that are not reentrant, chained by site. Links are 1 + the depth. */
    uint32_t chains[SITE_CHAINS];
    VEC(Annotation) annotations;
    Buffer texts;
};

/* The pointer stays valid for the builder's life. NULL on failure. */
Timeline *builder_timeline(Builder *builder, size_t thread);

/* `extra` is 0, or names a finished row of TABLE_EXTRAS; such a zone takes no more annotations. */
static inline bool timeline_begin(Timeline *timeline, int64_t ts, uint32_t site, int64_t extra)
{
    Builder *builder = timeline->builder;
    int64_t *row = vec_reserve(builder->budget, &timeline->open, 1)
                       ? table_append(builder->budget, timeline->zones)
                       : NULL;
    if (!row) {
        builder->failed = true;
        return false;
    }
    OpenZone *open = timeline->open.items;
    uint32_t *chain = &timeline->chains[site % SITE_CHAINS], link = *chain;
    while (link && open[link - 1].site != site)
        link = open[link - 1].next_in_chain;
    size_t depth = timeline->open.count++;
    open[depth] = (OpenZone){timeline->zones->end - 1, ts, 0, site, *chain, link != 0};
    if (!link)
        *chain = (uint32_t)depth + 1;

    row[ZONE_TS] = ts;
    row[ZONE_DUR] = row[ZONE_SELF] = ABSENT;
    row[ZONE_SITE] = site;
    row[ZONE_DEPTH] = (int64_t)depth;
    row[ZONE_REENTRANT] = link != 0;
    row[ZONE_EXTRA] = extra;
    builder->trace->stats.sites.items[site].open_count++;
    return true;
}

bool timeline_close_annotation(Timeline *timeline);
bool timeline_patch_end(Timeline *timeline, const OpenZone *zone, int64_t dur, int64_t self);

/* Leaves the innermost open zone, of which there must be one, without ending it. */
static inline bool timeline_abandon(Timeline *timeline)
{
    if (timeline->annotations.count && !timeline_close_annotation(timeline))
        return false;
    const OpenZone *zone = &timeline->open.items[--timeline->open.count];
    timeline->chains[zone->site % SITE_CHAINS] = zone->next_in_chain;
    return true;
}

/* Ends the innermost open zone. With none open, that is counted as an oddity. */
static inline bool timeline_end(Timeline *timeline, int64_t ts)
{
    Builder *builder = timeline->builder;
    if (timeline->open.count == 0) {
        builder_count_oddity(builder, timeline->process, ODDITY_END_WITHOUT_BEGIN);
        return true;
    }
    OpenZone *zone = vec_last(&timeline->open);
    int64_t dur = ts - zone->start;
    if (dur < 0) {
        builder_count_oddity(builder, timeline->process, ODDITY_NEGATIVE_DURATION);
        dur = 0;
    }
    int64_t self = dur > zone->children_ns ? dur - zone->children_ns : 0;

    Table *zones = timeline->zones;
    ZoneStats *stats = &builder->trace->stats;
    if (zone->row < zones->packed_end) {
        if (!timeline_patch_end(timeline, zone, dur, self))
            return false;
    } else if (zone_stats_add(builder->budget, stats, zone->site, dur, self, zone->reentrant)) {
        int64_t *row = zones->tail + (zone->row - zones->packed_end) * ZONE_COLUMNS;
        row[ZONE_DUR] = dur;
        row[ZONE_SELF] = self;
    } else {
        builder->failed = true;
        return false;
    }
    stats->sites.items[zone->site].open_count--;
    if (timeline->open.count > 1)
        zone[-1].children_ns += dur;
    return timeline_abandon(timeline);
}

/* These annotate the innermost open zone. With none open, that is counted as an oddity. Repeated
 * texts are joined by newlines. `column` is EXTRA_CALLSTACK or EXTRA_COLOR. */
bool timeline_add_text(Timeline *timeline, const char *text, size_t size);
bool timeline_set_name(Timeline *timeline, const char *name, size_t size);
bool timeline_set(Timeline *timeline, int column, int64_t value);

/* For the builder. The first makes the texts of open zones visible to readers. */
bool timeline_store_texts(Timeline *timeline);
void timeline_free(Timeline *timeline);

#endif
