#include "store/zone_writer.h"

#include "store/zone_run.h"

#include <sys/param.h>

enum { LONG_TEXT = 1024 };

ZoneWriter *builder_zone_writer(Builder *builder, size_t thread)
{
    size_t known = builder->zone_writers.count;
    if (thread >= known &&
        !builder_check(builder,
                       vec_extend(builder->budget, &builder->zone_writers, thread + 1 - known)))
        return NULL;
    ZoneWriter **writer = &builder->zone_writers.items[thread];
    if (*writer)
        return *writer;
    *writer = mem_alloc(builder->budget, sizeof(ZoneWriter));
    if (*writer)
        **writer = (ZoneWriter){
            .builder = builder,
            .zones = builder_thread_table(builder, thread, TABLE_ZONES),
            .process = builder->trace->threads.items[thread].process,
            .texts.budget = builder->budget,
        };
    builder_check(builder, *writer != NULL);
    return *writer;
}

void zone_writer_free(ZoneWriter *writer)
{
    if (!writer)
        return;
    vec_free(&writer->open);
    vec_free(&writer->annotations);
    vec_free(&writer->endings);
    buffer_free(&writer->texts);
    mem_free(writer);
}

static bool tally_up_to(ZoneWriter *writer, uint64_t end)
{
    const Table *zones = writer->zones;
    uint64_t row = writer->tallied;
    if (row >= end)
        return true;
    ZoneColumns columns = {table_cell(zones, row, ZONE_SITE), table_cell(zones, row, ZONE_DUR),
                           table_cell(zones, row, ZONE_SELF),
                           table_cell(zones, row, ZONE_REENTRANT)};
    Builder *builder = writer->builder;
    writer->tallied +=
        running_stats_add(builder->budget, &builder->trace->running_stats, columns, end - row);
    return builder_check(builder, writer->tallied == end);
}

static bool make_room(ZoneWriter *writer)
{
    Builder *builder = writer->builder;
    Table *zones = writer->zones;
    uint64_t chunk_end = zones->packed_end + CHUNK_ROWS;
    bool has_room =
        !table_tail_is_full(zones) || ((zones->end < chunk_end || tally_up_to(writer, chunk_end)) &&
                                       table_make_room(builder->budget, zones));
    return builder_check(builder, has_room && vec_reserve(builder->budget, &writer->open, 1));
}

bool zone_writer_begin(ZoneWriter *writer, int64_t ts, uint32_t site, int64_t extra)
{
    if (!make_room(writer))
        return false;
    if (writer->reach > ts)
        writer->children_ns -= MIN(writer->reach - ts, writer->children_ns);
    ZoneRun run = zone_run_of(writer, writer->zones->tail_capacity);
    zone_run_begin(&run, ts, site, extra);
    zone_run_finish(&run, ts);
    return true;
}

static bool is_reentrant(const ZoneWriter *writer, size_t depth)
{
    size_t link = writer->chains[writer->open.items[depth].site % SITE_CHAINS];
    while (link > depth + 1)
        link = writer->open.items[link - 1].next_in_chain;
    return link != depth + 1;
}

/* The zone's children cover `children_ns`, up to the time `reach`. */
static int64_t self_time(const OpenZone *zone, int64_t end, int64_t children_ns, int64_t reach)
{
    int64_t inside = children_ns - MAX(reach - end, 0);
    return MAX(end - zone->start - MAX(inside, 0), 0);
}

/* A time before the zone's start is an oddity, and gives way to that. */
static int64_t end_time(ZoneWriter *writer, const OpenZone *zone, int64_t ts)
{
    if (ts < zone->start)
        builder_count_oddity(writer->builder, writer->process, ODDITY_NEGATIVE_DURATION);
    return MAX(ts, zone->start);
}

/* Either the row and the statistics both change, or neither does. */
static inline bool store_end(ZoneWriter *writer, const OpenZone *zone, bool reentrant, int64_t end,
                             int64_t self)
{
    Builder *builder = writer->builder;
    Table *zones = writer->zones;
    RunningStats *stats = &builder->trace->running_stats;
    int64_t dur = end - zone->start;
    bool is_packed = zone->row < zones->packed_end;
    if (zone->row < writer->tallied) {
        if ((is_packed && !table_reserve_patches(builder->budget, zones, 2)) ||
            !running_stats_end(builder->budget, stats, zone->site, dur, self, reentrant))
            return builder_check(builder, false);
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

static Table *extras_of(ZoneWriter *writer)
{
    return builder_process_table(writer->builder, writer->process, TABLE_EXTRAS);
}

/* Every copy stays, so a long text that keeps growing is not stored for each snapshot. */
static bool store_text(ZoneWriter *writer, size_t index, bool is_final)
{
    Annotation *note = &writer->annotations.items[index];
    if (!note->has_text || note->text_is_stored)
        return true;
    bool is_last = index + 1 == writer->annotations.count;
    size_t size = (is_last ? writer->texts.size : note[1].text_start) - note->text_start;
    if (!is_final && note->stored_size > LONG_TEXT && size < note->stored_size / 4 * 5)
        return true;
    note->stored_size = size;
    StringId text = builder_text(writer->builder, buffer_text(&writer->texts) + note->text_start,
                                 size, writer->open.items[note->depth].start);
    note->text_is_stored =
        text && builder_set(writer->builder, extras_of(writer), note->extra_row, EXTRA_TEXT, text);
    return note->text_is_stored;
}

static bool innermost_is_annotated(const ZoneWriter *writer)
{
    return writer->annotations.count &&
           vec_last(&writer->annotations)->depth + 1 == writer->open.count;
}

static bool close_annotation(ZoneWriter *writer)
{
    if (!innermost_is_annotated(writer))
        return true;
    if (!store_text(writer, writer->annotations.count - 1, true))
        return false;
    buffer_truncate(&writer->texts, vec_last(&writer->annotations)->text_start);
    writer->annotations.count--;
    return true;
}

/* Takes the innermost zone out of `open`. In its parent it covers the time up to `reach`. */
static inline bool leave(ZoneWriter *writer, int64_t reach)
{
    if (!close_annotation(writer))
        return false;
    const OpenZone *zone = &writer->open.items[--writer->open.count];
    writer->chains[zone->site % SITE_CHAINS] = zone->next_in_chain;
    writer->children_ns = zone->siblings_ns + reach - zone->start;
    writer->reach = reach;
    return true;
}

bool zone_writer_abandon(ZoneWriter *writer)
{
    return leave(writer, vec_last(&writer->open)->start);
}

bool zone_writer_end(ZoneWriter *writer, int64_t ts)
{
    if (writer->open.count == 0) {
        builder_count_oddity(writer->builder, writer->process, ODDITY_END_WITHOUT_BEGIN);
        return true;
    }
    const OpenZone *zone = vec_last(&writer->open);
    int64_t end = end_time(writer, zone, ts);
    return store_end(writer, zone, is_reentrant(writer, writer->open.count - 1), end,
                     self_time(zone, end, writer->children_ns, writer->reach)) &&
           leave(writer, MAX(end, writer->reach));
}

/* Its self time leaves out only the children that have ended, until it is left. */
bool zone_writer_end_at(ZoneWriter *writer, size_t depth, int64_t ts)
{
    size_t known = writer->endings.count;
    if (depth >= known &&
        !builder_check(writer->builder,
                       vec_extend(writer->builder->budget, &writer->endings, depth + 1 - known)))
        return false;
    const OpenZone *zone = &writer->open.items[depth];
    int64_t end = end_time(writer, zone, ts);
    int64_t self = zone == vec_last(&writer->open)
                       ? self_time(zone, end, writer->children_ns, writer->reach)
                       : self_time(zone, end, zone[1].siblings_ns, zone[1].start);
    if (!store_end(writer, zone, is_reentrant(writer, depth), end, self)) {
        writer->endings.count = known;
        return false;
    }
    writer->endings.items[depth] = (Ending){true, end, self};
    writer->ended_count++;
    return true;
}

static bool leave_ended_zone(ZoneWriter *writer)
{
    const OpenZone *zone = vec_last(&writer->open);
    Ending *ending = vec_last(&writer->endings);
    int64_t self = self_time(zone, ending->ts, writer->children_ns, writer->reach);
    if (self != ending->self &&
        !builder_set(writer->builder, writer->zones, zone->row, ZONE_SELF, self))
        return false;
    Builder *builder = writer->builder;
    if (self != ending->self && zone->row < writer->tallied &&
        !running_stats_add_self(builder->budget, &builder->trace->running_stats, zone->site,
                                self - ending->self))
        return builder_check(builder, false);
    ending->self = self;
    if (!leave(writer, MAX(ending->ts, writer->reach)))
        return false;
    writer->ended_count--;
    do
        writer->endings.count--;
    while (writer->endings.count && !vec_last(&writer->endings)->has_ended);
    return true;
}

bool zone_writer_leave_ended(ZoneWriter *writer, int64_t now)
{
    while (writer->ended_count && writer->endings.count == writer->open.count &&
           vec_last(&writer->endings)->ts <= now)
        if (!leave_ended_zone(writer))
            return false;
    return true;
}

bool zone_writer_detach(ZoneWriter *writer, int64_t now, DetachedZone *detached)
{
    *detached =
        (DetachedZone){*vec_last(&writer->open), is_reentrant(writer, writer->open.count - 1),
                       writer->children_ns, writer->reach};
    return leave(writer, MAX(now, writer->reach));
}

bool zone_writer_end_detached(ZoneWriter *writer, const DetachedZone *detached, int64_t ts)
{
    int64_t end = end_time(writer, &detached->zone, ts);
    return store_end(writer, &detached->zone, detached->is_reentrant, end,
                     self_time(&detached->zone, end, detached->children_ns, detached->reach));
}

bool zone_writer_publish(ZoneWriter *writer, bool is_final)
{
    while (is_final && writer->ended_count)
        if (!(writer->endings.count == writer->open.count ? leave_ended_zone(writer)
                                                          : zone_writer_abandon(writer)))
            return false;
    for (size_t i = 0; i < writer->annotations.count; i++)
        if (!store_text(writer, i, is_final))
            return false;
    return tally_up_to(writer, writer->zones->end);
}

/* NULL if there is no such zone, and on failure. */
static Annotation *annotate(ZoneWriter *writer, size_t depth)
{
    Builder *builder = writer->builder;
    if (depth >= writer->open.count) {
        builder_count_oddity(builder, writer->process, ODDITY_ANNOTATION_WITHOUT_ZONE);
        return NULL;
    }
    size_t count = writer->annotations.count, place = count;
    while (place > 0 && writer->annotations.items[place - 1].depth > depth)
        place--;
    if (place > 0 && writer->annotations.items[place - 1].depth == depth)
        return &writer->annotations.items[place - 1];

    const OpenZone *zone = &writer->open.items[depth];
    int64_t row = builder_add_row(builder, extras_of(writer), [EXTRA_TS] = zone->start);
    if (row < 0 || !builder_set(builder, writer->zones, zone->row, ZONE_EXTRA, row + 1) ||
        !builder_check(builder, vec_reserve(builder->budget, &writer->annotations, 1)))
        return NULL;
    Annotation *note = &writer->annotations.items[place];
    size_t text_start = place < count ? note->text_start : writer->texts.size;
    if (place < count)
        memmove(note + 1, note, (count - place) * sizeof *note);
    *note = (Annotation){depth, (uint64_t)row, text_start};
    writer->annotations.count++;
    return note;
}

/* The texts of the zones inside it move up to make room. */
static inline bool extend_text(ZoneWriter *writer, Annotation *note, const char *text, size_t size)
{
    size_t end = writer->texts.size;
    buffer_add(&writer->texts, text, size);
    if (writer->texts.failed || note == vec_last(&writer->annotations))
        return builder_check(writer->builder, !writer->texts.failed);
    char *place = writer->texts.data + note[1].text_start;
    memmove(place + size, place, end - note[1].text_start);
    memcpy(place, text, size);
    while (note++ != vec_last(&writer->annotations))
        note->text_start += size;
    return true;
}

bool zone_writer_add_text_at(ZoneWriter *writer, size_t depth, const char *text, size_t size)
{
    Annotation *note = annotate(writer, depth);
    if (!note)
        return depth >= writer->open.count;
    bool had_text = note->has_text;
    note->has_text = true;
    note->text_is_stored = false;
    return (!had_text || extend_text(writer, note, "\n", 1)) &&
           extend_text(writer, note, text, size);
}

bool zone_writer_set_at(ZoneWriter *writer, size_t depth, int column, int64_t value)
{
    const Annotation *note = annotate(writer, depth);
    if (!note)
        return depth >= writer->open.count;
    return builder_set(writer->builder, extras_of(writer), note->extra_row, column, value);
}

bool zone_writer_set_name_at(ZoneWriter *writer, size_t depth, const char *name, size_t size)
{
    if (depth >= writer->open.count)
        return zone_writer_set_at(writer, depth, EXTRA_NAME, 0);
    StringId id = builder_text(writer->builder, name, size, writer->open.items[depth].start);
    return id && zone_writer_set_at(writer, depth, EXTRA_NAME, id);
}

/* With no zone open, the depth below wraps around to one that is not there. */
bool zone_writer_add_text(ZoneWriter *writer, const char *text, size_t size)
{
    return zone_writer_add_text_at(writer, writer->open.count - 1, text, size);
}

bool zone_writer_set(ZoneWriter *writer, int column, int64_t value)
{
    return zone_writer_set_at(writer, writer->open.count - 1, column, value);
}

bool zone_writer_set_name(ZoneWriter *writer, const char *name, size_t size)
{
    return zone_writer_set_name_at(writer, writer->open.count - 1, name, size);
}
