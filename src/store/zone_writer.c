#include "store/zone_writer.h"

#include "store/zone_run.h"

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
        zone_stats_add_many(builder->budget, &builder->trace->stats, columns, end - row);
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
    ZoneRun run = zone_run_of(writer, writer->zones->tail_capacity);
    zone_run_begin(&run, ts, site, extra);
    zone_run_finish(&run);
    return true;
}

/* Either the row and the statistics both change, or neither does. */
static bool store_end(ZoneWriter *writer, const OpenZone *zone, int64_t dur, int64_t self)
{
    Builder *builder = writer->builder;
    Table *zones = writer->zones;
    ZoneStats *stats = &builder->trace->stats;
    bool is_packed = zone->row < zones->packed_end;
    if (zone->row < writer->tallied) {
        bool reentrant = writer->chains[zone->site % SITE_CHAINS] != writer->open.count;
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

bool zone_writer_publish(ZoneWriter *writer, bool is_final)
{
    for (size_t i = 0; i < writer->annotations.count; i++)
        if (!store_text(writer, i, is_final))
            return false;
    return tally_up_to(writer, writer->zones->end);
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

bool zone_writer_abandon(ZoneWriter *writer)
{
    if (!close_annotation(writer))
        return false;
    const OpenZone *zone = &writer->open.items[--writer->open.count];
    writer->chains[zone->site % SITE_CHAINS] = zone->next_in_chain;
    writer->children_ns = zone->siblings_ns;
    return true;
}

bool zone_writer_end(ZoneWriter *writer, int64_t ts)
{
    if (writer->open.count == 0) {
        builder_count_oddity(writer->builder, writer->process, ODDITY_END_WITHOUT_BEGIN);
        return true;
    }
    OpenZone *zone = vec_last(&writer->open);
    int64_t dur = ts - zone->start;
    if (dur < 0) {
        builder_count_oddity(writer->builder, writer->process, ODDITY_NEGATIVE_DURATION);
        dur = 0;
    }
    int64_t self = dur > writer->children_ns ? dur - writer->children_ns : 0;
    if (!store_end(writer, zone, dur, self))
        return false;
    zone->siblings_ns += dur;
    return zone_writer_abandon(writer);
}

/* NULL with no zone open, and on failure. */
static Annotation *annotate(ZoneWriter *writer)
{
    Builder *builder = writer->builder;
    if (writer->open.count == 0) {
        builder_count_oddity(builder, writer->process, ODDITY_ANNOTATION_WITHOUT_ZONE);
        return NULL;
    }
    if (innermost_is_annotated(writer))
        return vec_last(&writer->annotations);

    const OpenZone *zone = vec_last(&writer->open);
    int64_t row = builder_add_row(builder, extras_of(writer), [EXTRA_TS] = zone->start);
    Annotation note = {writer->open.count - 1, (uint64_t)row, writer->texts.size, false, false};
    if (row < 0 || !builder_set(builder, writer->zones, zone->row, ZONE_EXTRA, row + 1) ||
        !builder_check(builder, vec_push(builder->budget, &writer->annotations, note)))
        return NULL;
    return vec_last(&writer->annotations);
}

bool zone_writer_add_text(ZoneWriter *writer, const char *text, size_t size)
{
    Annotation *note = annotate(writer);
    if (!note)
        return writer->open.count == 0;
    if (note->has_text)
        buffer_add(&writer->texts, "\n", 1);
    buffer_add(&writer->texts, text, size);
    note->has_text = true;
    note->text_is_stored = false;
    return builder_check(writer->builder, !writer->texts.failed);
}

bool zone_writer_set(ZoneWriter *writer, int column, int64_t value)
{
    const Annotation *note = annotate(writer);
    if (!note)
        return writer->open.count == 0;
    return builder_set(writer->builder, extras_of(writer), note->extra_row, column, value);
}

bool zone_writer_set_name(ZoneWriter *writer, const char *name, size_t size)
{
    if (writer->open.count == 0)
        return zone_writer_set(writer, EXTRA_NAME, 0);
    StringId id = builder_text(writer->builder, name, size, vec_last(&writer->open)->start);
    return id && zone_writer_set(writer, EXTRA_NAME, id);
}
