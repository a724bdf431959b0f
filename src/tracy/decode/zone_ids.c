#include "tracy/decode/zone_ids.h"

#include <sys/param.h>

enum { SPARE_PLACES = 1024 };

typedef struct {
    struct Strays *group;
    DetachedZone zone;
    int64_t end; /* ABSENT while it runs */
} Stray;

/* Zones that were detached together, innermost first. Each lies inside the next. */
typedef struct Strays {
    ZoneWriter *writer;
    size_t count;
    size_t first_running;
    int64_t reach; /* the latest end of those before it */
    Stray items[];
} Strays;

static void note_change(ZoneIds *ids, uint32_t thread)
{
    COVER(ids->core, &ids->has_changed, thread);
    if (!ids->has_changed.items[thread])
        require(ids->core, vec_push(ids->core->scratch, &ids->changed_threads, thread));
    ids->has_changed.items[thread] = true;
}

void zone_ids_enter_thread(ZoneIds *ids, uint32_t thread)
{
    note_change(ids, thread);
    ids->thread = thread;
}

/* What lies outside a zone that is known in its place cannot have changed. */
static void index_thread(ZoneIds *ids, uint32_t thread)
{
    const ZoneWriter *writer = ids->core->builder->zone_writers.items[thread];
    for (size_t depth = writer ? writer->open.count : 0; depth-- > 0;) {
        if (!writer->open.items[depth].note)
            continue;
        uint64_t *place = slot_in(ids->core, &ids->places, writer->open.items[depth].note);
        uint64_t here = (uint64_t)thread << 32 | (depth + 1);
        if (*place == here)
            return;
        *place = here;
    }
}

/* Now and then the index is made anew, to be rid of the zones that have ended. */
static void update_places(ZoneIds *ids)
{
    size_t threads = ids->core->builder->zone_writers.count;
    if (ids->places.count >= ids->most_places) {
        map_free(&ids->places);
        for (uint32_t thread = 0; thread < threads; thread++)
            index_thread(ids, thread);
        ids->most_places = 2 * ids->places.count + threads + SPARE_PLACES;
    }
    while (ids->changed_threads.count) {
        uint32_t thread = ids->changed_threads.items[--ids->changed_threads.count];
        ids->has_changed.items[thread] = false;
        index_thread(ids, thread);
    }
    note_change(ids, ids->thread);
}

/* The innermost running zone that has no id; or, if there is none, the innermost running one. */
static size_t find_without_id(const ZoneWriter *writer)
{
    size_t found = SIZE_MAX;
    for (size_t depth = writer->open.count; depth-- > 0;) {
        if (zone_writer_has_ended(writer, depth))
            continue;
        if (!writer->open.items[depth].note)
            return depth;
        found = found == SIZE_MAX ? depth : found;
    }
    return found;
}

ZonePlace zone_ids_find(ZoneIds *ids, ZoneWriter *writer, uint32_t id)
{
    if (!id)
        return (ZonePlace){writer, find_without_id(writer)};
    if (writer->open.count && vec_last(&writer->open)->note == id)
        return (ZonePlace){writer, writer->open.count - 1};
    update_places(ids);
    uint64_t place = value_in(&ids->places, id);
    ZoneWriter *owner = place ? ids->core->builder->zone_writers.items[place >> 32] : NULL;
    size_t depth = (uint32_t)place - 1;
    bool is_there = owner && depth < owner->open.count && owner->open.items[depth].note == id;
    return is_there ? (ZonePlace){owner, depth} : (ZonePlace){writer, SIZE_MAX};
}

static void detach_innermost(ZoneIds *ids, Strays *group, int64_t ts)
{
    uint64_t *slot = slot_in(ids->core, &ids->detached, vec_last(&group->writer->open)->note);
    Stray *stray = &group->items[group->count];
    *stray = (Stray){group, .end = ABSENT};
    require(ids->core, zone_writer_detach(group->writer, ts, &stray->zone));
    group->count++;
    *slot = (uintptr_t)stray;
}

/* The detached zones inside it went on covering its time, for as long as any of them ran. */
static void end_stray(ZoneIds *ids, Stray *stray, int64_t ts)
{
    Strays *group = stray->group;
    DetachedZone zone = stray->zone;
    int64_t reach = stray == &group->items[group->first_running] ? group->reach : ts;
    if (reach > zone.reach) {
        zone.children_ns += reach - zone.reach;
        zone.reach = reach;
    }
    require(ids->core, zone_writer_end_detached(group->writer, &zone, ts));
    stray->end = ts;
    for (; group->first_running < group->count; group->first_running++) {
        int64_t end = group->items[group->first_running].end;
        if (end == ABSENT)
            return;
        group->reach = MAX(group->reach, end);
    }
    mem_free(group);
}

/* A zone without an id is found only by its place, so it stays, with all that is around it. */
void zone_ids_before_begin(ZoneIds *ids, ZoneWriter *writer, int64_t ts)
{
    require(ids->core, zone_writer_leave_ended(writer, ts));
    if (!zone_ids_must_detach(writer))
        return;
    size_t kept = writer->open.count, running = 0;
    for (size_t depth = kept, ended = 0; ended < writer->ended_count;) {
        if (zone_writer_has_ended(writer, --depth)) {
            kept = depth;
            running = writer->open.count - kept - ++ended;
        } else if (!writer->open.items[depth].note) {
            break;
        }
    }
    Strays *group = mem_alloc(ids->core->scratch, sizeof *group + running * sizeof(Stray));
    require(ids->core, group != NULL);
    *group = (Strays){writer, .reach = INT64_MIN};
    while (writer->open.count > kept) {
        if (!zone_writer_has_ended(writer, writer->open.count - 1))
            detach_innermost(ids, group, ts);
        require(ids->core, zone_writer_leave_ended(writer, INT64_MAX));
    }
    if (running == 0)
        mem_free(group);
}

/* An early end counts as one without a begin until that comes. */
static void keep_early_end(ZoneIds *ids, uint32_t id, int64_t ts)
{
    if (id)
        *slot_in(ids->core, &ids->early_ends, id) = (uint64_t)ts;
    if (id > ids->newest_early_id)
        ids->newest_early_id = id;
    count_oddity(ids->core, ODDITY_END_WITHOUT_BEGIN);
}

void zone_ids_after_begin(ZoneIds *ids, ZoneWriter *writer, uint32_t id)
{
    const uint64_t *end = map_find(&ids->early_ends, id);
    if (!end)
        return;
    require(ids->core, zone_writer_end_at(writer, writer->open.count - 1, (int64_t)*end));
    decoded_process(ids->core)->oddities[ODDITY_END_WITHOUT_BEGIN]--;
    count_oddity(ids->core, ODDITY_END_ON_OTHER_THREAD);
    map_remove(&ids->early_ends, id);
    if (ids->early_ends.count == 0)
        ids->newest_early_id = 0;
}

void zone_ids_end(ZoneIds *ids, ZoneWriter *writer, uint32_t id, int64_t ts)
{
    Core *core = ids->core;
    require(core, zone_writer_leave_ended(writer, ts));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a Map holds only numbers */
    Stray *stray = (Stray *)(uintptr_t)value_in(&ids->detached, id);
    ZonePlace place =
        stray ? (ZonePlace){stray->group->writer, SIZE_MAX} : zone_ids_find(ids, writer, id);
    if (stray) {
        end_stray(ids, stray, ts);
        map_remove(&ids->detached, id);
    } else if (place.depth == SIZE_MAX || zone_writer_has_ended(place.writer, place.depth)) {
        keep_early_end(ids, id, ts);
        return;
    } else {
        require(core, zone_writer_end_at(place.writer, place.depth, ts));
    }
    if (place.writer != writer)
        count_oddity(core, ODDITY_END_ON_OTHER_THREAD);
    else if (place.depth == SIZE_MAX || place.depth + 1 != writer->open.count)
        count_oddity(core, ODDITY_END_OUT_OF_ORDER);
    require(core, zone_writer_leave_ended(writer, ts));
}
