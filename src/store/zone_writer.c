#include "store/zone_writer.h"

#include "store/zone_run.h"

enum { LONG_TEXT = 1024 };

Timeline *builder_timeline(Builder *builder, size_t thread)
{
    size_t known = builder->timelines.count;
    if (thread >= known && !builder_check(builder, vec_extend(builder->budget, &builder->timelines,
                                                              thread + 1 - known)))
        return NULL;
    Timeline **timeline = &builder->timelines.items[thread];
    if (*timeline)
        return *timeline;
    *timeline = mem_alloc(builder->budget, sizeof(Timeline));
    if (*timeline)
        **timeline = (Timeline){
            .builder = builder,
            .zones = builder_thread_table(builder, thread, TABLE_ZONES),
            .process = builder->trace->threads.items[thread].process,
            .texts.budget = builder->budget,
        };
    builder_check(builder, *timeline != NULL);
    return *timeline;
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    vec_free(&timeline->open);
    vec_free(&timeline->annotations);
    buffer_free(&timeline->texts);
    mem_free(timeline);
}

static bool tally_up_to(Timeline *timeline, uint64_t end)
{
    const Table *zones = timeline->zones;
    uint64_t row = timeline->tallied;
    if (row >= end)
        return true;
    ZoneColumns columns = {table_cell(zones, row, ZONE_SITE), table_cell(zones, row, ZONE_DUR),
                           table_cell(zones, row, ZONE_SELF),
                           table_cell(zones, row, ZONE_REENTRANT)};
    Builder *builder = timeline->builder;
    timeline->tallied +=
        zone_stats_add_many(builder->budget, &builder->trace->stats, columns, end - row);
    return builder_check(builder, timeline->tallied == end);
}

static bool make_room(Timeline *timeline)
{
    Builder *builder = timeline->builder;
    Table *zones = timeline->zones;
    uint64_t chunk_end = zones->packed_end + CHUNK_ROWS;
    bool has_room = !table_tail_is_full(zones) ||
                    ((zones->end < chunk_end || tally_up_to(timeline, chunk_end)) &&
                     table_make_room(builder->budget, zones));
    return builder_check(builder, has_room && vec_reserve(builder->budget, &timeline->open, 1));
}

bool timeline_begin(Timeline *timeline, int64_t ts, uint32_t site, int64_t extra)
{
    if (!make_room(timeline))
        return false;
    ZoneRun run = zone_run_of(timeline, timeline->zones->tail_capacity);
    zone_run_begin(&run, ts, site, extra);
    zone_run_finish(&run);
    return true;
}

/* Either the row and the statistics both change, or neither does. */
static bool store_end(Timeline *timeline, const OpenZone *zone, int64_t dur, int64_t self)
{
    Builder *builder = timeline->builder;
    Table *zones = timeline->zones;
    ZoneStats *stats = &builder->trace->stats;
    bool is_packed = zone->row < zones->packed_end;
    if (zone->row < timeline->tallied) {
        bool reentrant = timeline->chains[zone->site % SITE_CHAINS] != timeline->open.count;
        if ((is_packed && !table_reserve_patches(builder->budget, zones, 2)) ||
            !zone_stats_add(builder->budget, stats, zone->site, dur, self, reentrant))
            return builder_check(builder, false);
        stats->sites.items[zone->site].open_count--;
    }
    if (is_packed) {
        table_add_patch(zones, zone->row, ZONE_DUR, dur);
        table_add_patch(zones, zone->row, ZONE_SELF, self);
    } else {
        *table_cell(zones, zone->row, ZONE_DUR) = dur;
        *table_cell(zones, zone->row, ZONE_SELF) = self;
    }
    return true;
}

static Table *extras_of(Timeline *timeline)
{
    return builder_process_table(timeline->builder, timeline->process, TABLE_EXTRAS);
}

/* Every copy stays, so a long text that keeps growing is not stored for each snapshot. */
static bool store_text(Timeline *timeline, size_t index, bool is_final)
{
    Annotation *note = &timeline->annotations.items[index];
    if (!note->has_text || note->text_is_stored)
        return true;
    bool is_last = index + 1 == timeline->annotations.count;
    size_t size = (is_last ? timeline->texts.size : note[1].text_start) - note->text_start;
    if (!is_final && note->stored_size > LONG_TEXT && size < note->stored_size / 4 * 5)
        return true;
    note->stored_size = size;
    StringId text =
        builder_text(timeline->builder, buffer_text(&timeline->texts) + note->text_start, size,
                     timeline->open.items[note->depth].start);
    note->text_is_stored = text && builder_set(timeline->builder, extras_of(timeline),
                                               note->extra_row, EXTRA_TEXT, text);
    return note->text_is_stored;
}

bool timeline_publish(Timeline *timeline, bool is_final)
{
    for (size_t i = 0; i < timeline->annotations.count; i++)
        if (!store_text(timeline, i, is_final))
            return false;
    return tally_up_to(timeline, timeline->zones->end);
}

static bool innermost_is_annotated(const Timeline *timeline)
{
    return timeline->annotations.count &&
           vec_last(&timeline->annotations)->depth + 1 == timeline->open.count;
}

static bool close_annotation(Timeline *timeline)
{
    if (!innermost_is_annotated(timeline))
        return true;
    if (!store_text(timeline, timeline->annotations.count - 1, true))
        return false;
    buffer_truncate(&timeline->texts, vec_last(&timeline->annotations)->text_start);
    timeline->annotations.count--;
    return true;
}

bool timeline_abandon(Timeline *timeline)
{
    if (!close_annotation(timeline))
        return false;
    const OpenZone *zone = &timeline->open.items[--timeline->open.count];
    timeline->chains[zone->site % SITE_CHAINS] = zone->next_in_chain;
    timeline->children_ns = zone->siblings_ns;
    return true;
}

bool timeline_end(Timeline *timeline, int64_t ts)
{
    if (timeline->open.count == 0) {
        builder_count_oddity(timeline->builder, timeline->process, ODDITY_END_WITHOUT_BEGIN);
        return true;
    }
    OpenZone *zone = vec_last(&timeline->open);
    int64_t dur = ts - zone->start;
    if (dur < 0) {
        builder_count_oddity(timeline->builder, timeline->process, ODDITY_NEGATIVE_DURATION);
        dur = 0;
    }
    int64_t self = dur > timeline->children_ns ? dur - timeline->children_ns : 0;
    if (!store_end(timeline, zone, dur, self))
        return false;
    zone->siblings_ns += dur;
    return timeline_abandon(timeline);
}

/* NULL with no zone open, and on failure. */
static Annotation *annotate(Timeline *timeline)
{
    Builder *builder = timeline->builder;
    if (timeline->open.count == 0) {
        builder_count_oddity(builder, timeline->process, ODDITY_ANNOTATION_WITHOUT_ZONE);
        return NULL;
    }
    if (innermost_is_annotated(timeline))
        return vec_last(&timeline->annotations);

    const OpenZone *zone = vec_last(&timeline->open);
    int64_t row = builder_add_row(builder, extras_of(timeline), [EXTRA_TS] = zone->start);
    Annotation note = {timeline->open.count - 1, (uint64_t)row, timeline->texts.size, false, false};
    if (row < 0 || !builder_set(builder, timeline->zones, zone->row, ZONE_EXTRA, row + 1) ||
        !builder_check(builder, vec_push(builder->budget, &timeline->annotations, note)))
        return NULL;
    return vec_last(&timeline->annotations);
}

bool timeline_add_text(Timeline *timeline, const char *text, size_t size)
{
    Annotation *note = annotate(timeline);
    if (!note)
        return timeline->open.count == 0;
    if (note->has_text)
        buffer_add(&timeline->texts, "\n", 1);
    buffer_add(&timeline->texts, text, size);
    note->has_text = true;
    note->text_is_stored = false;
    return builder_check(timeline->builder, !timeline->texts.failed);
}

bool timeline_set(Timeline *timeline, int column, int64_t value)
{
    const Annotation *note = annotate(timeline);
    if (!note)
        return timeline->open.count == 0;
    return builder_set(timeline->builder, extras_of(timeline), note->extra_row, column, value);
}

bool timeline_set_name(Timeline *timeline, const char *name, size_t size)
{
    if (timeline->open.count == 0)
        return timeline_set(timeline, EXTRA_NAME, 0);
    StringId id = builder_text(timeline->builder, name, size, vec_last(&timeline->open)->start);
    return id && timeline_set(timeline, EXTRA_NAME, id);
}
