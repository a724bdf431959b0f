/* Nests the slices of a track into zones. Two that cross, neither holding the other, cannot both
 * be zones of one thread. If that is skew between two measurements, one is ended early. If they
 * ran at once, the later moves to an extra lane, as async slices always do. */
#include "import/stages.h"

#include "store/zone_writer.h"

#include <inttypes.h>

/* Starts and durations are rounded apart, so ends that should meet can miss by this much. */
enum { ROUNDING_NS = 1 };
/* Unless a slice is `serial`, skew is at most this long, and this part of the longer slice. */
enum { MOST_SKEW_NS = 100000, MOST_SKEW_DIVISOR = 20 };
/* A slice that `yields` rather loses this many nanoseconds than another loses one. */
enum { YIELD_FACTOR = 16 };

#define ASYNC_MARK " (async "

/* One stack of properly nested slices: a thread of the trace. */
typedef struct {
    ZoneWriter *writer;
    size_t number; /* 1 + its index in Layout.lanes */
    VEC(Slice *) open;
} Lane;

typedef struct {
    int64_t busy_until;
    Lane *lane;
} ExtraLane;

typedef struct {
    Import *import;
    Builder *builder;
    const ImportTrack *track;
    uint32_t process;    /* in the trace */
    VEC(ExtraLane) heap; /* the first to be free is on top */
    Map latest_lanes;    /* by operation */
    VEC(Lane *) lanes;
} Layout;

static int compare_slices(const void *left, const void *right)
{
    const Slice *a = left, *b = right;
    if (a->ts != b->ts)
        return ORDER_OF(a->ts, b->ts);
    return a->rank != b->rank ? ORDER_OF(b->rank, a->rank) : ORDER_OF(a->order, b->order);
}

static void sort_slices(Slices *slices)
{
    for (size_t i = 0; i < slices->all.count; i++) {
        Slice *slice = &slices->all.items[i];
        const Slice *parent = slice->parent ? &slices->all.items[slice->parent - 1] : NULL;
        slice->order = (uint32_t)i;
        /* An empty slice stays where its edges put it, not inside a sibling that follows. */
        if (slice->end > slice->ts || !slice->from_edges)
            slice->rank = slice->end;
        else
            slice->rank = parent && parent->ts == slice->ts ? parent->rank : INT64_MAX;
    }
    import_sort(&slices->all, compare_slices);
}

static Lane *add_lane(Layout *layout, int64_t thread)
{
    Budget *scratch = layout->import->scratch;
    Lane *lane = thread >= 0 ? mem_zeroed(scratch, 1, sizeof *lane) : NULL;
    if (!lane || !vec_push(scratch, &layout->lanes, lane))
        return NULL;
    lane->number = layout->lanes.count;
    lane->writer = builder_zone_writer(layout->builder, (size_t)thread);
    return lane->writer ? lane : NULL;
}

static Lane *add_extra_lane(Layout *layout, bool is_async)
{
    Builder *builder = layout->builder;
    const ImportTrack *track = layout->track;
    Buffer name = {.budget = layout->import->scratch};
    if (track->name)
        buffer_add_text(&name, trace_string(builder->trace, track->name));
    else
        buffer_printf(&name, "%" PRId64, (int64_t)track->tid);
    buffer_printf(&name, "%s%zu)", is_async ? ASYNC_MARK : " (overlap ", layout->heap.count + 1);
    ImportTrack lane = {.process = track->process};
    lane.name = name.failed ? 0 : builder_name(builder, name.data, name.size);
    buffer_free(&name);
    return lane.name ? add_lane(layout, import_thread_of(layout->import, &lane)) : NULL;
}

bool thread_is_async_lane(const Trace *trace, size_t thread)
{
    const Thread *found = &trace->threads.items[thread];
    return found->tid >= FIRST_MADE_UP_ID && strstr(trace_name(trace, found->name), ASYNC_MARK);
}

static void close_innermost(Layout *layout, Lane *lane)
{
    const Slice *slice = lane->open.items[--lane->open.count];
    if (slice->end == UNENDED)
        zone_writer_abandon(lane->writer);
    else if (!layout->builder->failed)
        zone_writer_end(lane->writer, slice->end - layout->import->origin);
}

static bool encloses(const Slice *outer, const Slice *slice)
{
    return outer->operation == slice->operation && slice->end <= outer->end + ROUNDING_NS &&
           (slice->ts < outer->end || (uint32_t)slice->parent == outer->order + 1);
}

/* Closes what is over when the slice begins. Returns whether it nests in what is left. */
static bool make_room(Layout *layout, Lane *lane, const Slice *slice)
{
    while (lane->open.count && !encloses(*vec_last(&lane->open), slice)) {
        if ((*vec_last(&lane->open))->end > slice->ts + ROUNDING_NS)
            return false;
        close_innermost(layout, lane);
    }
    return true;
}

/* Ends `outer` where `slice` begins, or `slice` where `outer` ends, whichever loses less. Returns
 * false, and does neither, if they cross by more than skew. */
static bool trim_crossing(Slice *outer, Slice *slice)
{
    if (slice->end == UNENDED)
        return false;
    int64_t overlap = outer->end - slice->ts, overhang = slice->end - outer->end;
    int64_t outer_ns = outer->end - outer->ts, slice_ns = slice->end - slice->ts;
    int64_t outer_cost = overlap * (outer->yields ? 1 : YIELD_FACTOR);
    int64_t slice_cost = overhang * (slice->yields ? 1 : YIELD_FACTOR);
    bool trims_outer = outer_cost != slice_cost ? outer_cost < slice_cost : outer_ns < slice_ns;
    int64_t loss = trims_outer ? overlap : overhang;
    int64_t longer_ns = outer_ns > slice_ns ? outer_ns : slice_ns;
    if (!outer->serial && !slice->serial &&
        (loss > MOST_SKEW_NS || loss > longer_ns / MOST_SKEW_DIVISOR))
        return false;
    if (trims_outer)
        outer->end = slice->ts;
    else
        slice->end = outer->end;
    return true;
}

/* As make_room, but it first mends what is only skew. */
static bool make_room_on_thread(Layout *layout, Lane *own, Slice *slice)
{
    while (!make_room(layout, own, slice)) {
        if (!trim_crossing(*vec_last(&own->open), slice))
            return false;
        builder_count_oddity(layout->builder, layout->process, ODDITY_CROSSING_TRIMMED);
    }
    return true;
}

/* Puts `entry` into the heap, which has a hole at `at`. */
static void fill_heap(Layout *layout, size_t at, ExtraLane entry)
{
    ExtraLane *heap = layout->heap.items;
    for (; at > 0 && heap[(at - 1) / 2].busy_until > entry.busy_until; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    for (size_t child; (child = 2 * at + 1) < layout->heap.count; at = child) {
        if (child + 1 < layout->heap.count && heap[child + 1].busy_until < heap[child].busy_until)
            child++;
        if (heap[child].busy_until >= entry.busy_until)
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

/* The extra lane that the slice's operation went to last, if the slice nests in what is there. */
static Lane *find_enclosing_lane(Layout *layout, const Slice *slice)
{
    const uint64_t *latest =
        layout->heap.count ? map_find(&layout->latest_lanes, slice->operation) : NULL;
    Lane *lane = latest ? layout->lanes.items[*latest - 1] : NULL;
    return lane && make_room(layout, lane, slice) && lane->open.count ? lane : NULL;
}

static Lane *take_free_lane(Layout *layout, const Slice *slice)
{
    Budget *scratch = layout->import->scratch;
    bool is_free = layout->heap.count && layout->heap.items[0].busy_until <= slice->ts;
    Lane *lane =
        is_free ? layout->heap.items[0].lane : add_extra_lane(layout, slice->operation != 0);
    if (!lane || (!is_free && !vec_extend(scratch, &layout->heap, 1)))
        return NULL;
    while (lane->open.count)
        close_innermost(layout, lane);
    fill_heap(layout, is_free ? 0 : layout->heap.count - 1, (ExtraLane){slice->end, lane});
    return map_put(scratch, &layout->latest_lanes, slice->operation, lane->number) ? lane : NULL;
}

/* `own` is the lane of the track's own thread, or NULL. NULL on failure. */
static Lane *choose_lane(Layout *layout, Lane *own, Slice *slice)
{
    Lane *extra = find_enclosing_lane(layout, slice);
    if (!own)
        return extra ? extra : take_free_lane(layout, slice);
    /* A slice that moved takes its children along, unless a later one holds them more closely. */
    if (extra) {
        bool own_is_closer = make_room(layout, own, slice) && own->open.count &&
                             (*vec_last(&own->open))->ts > (*vec_last(&extra->open))->ts;
        return own_is_closer ? own : extra;
    }
    if (make_room_on_thread(layout, own, slice))
        return own;
    builder_count_oddity(layout->builder, layout->process, ODDITY_OVERLAP_WITHOUT_NESTING);
    return take_free_lane(layout, slice);
}

static bool begin_zone(Layout *layout, Lane *lane, Slice *slice)
{
    Builder *builder = layout->builder;
    int64_t ts = slice->ts - layout->import->origin, extra = 0;
    if (slice->text) {
        Table *extras = builder_process_table(builder, layout->process, TABLE_EXTRAS);
        extra = 1 + builder_add_row(builder, extras, [EXTRA_TS] = ts, [EXTRA_TEXT] = slice->text);
    }
    return !builder->failed && zone_writer_begin(lane->writer, ts, slice->site, extra) &&
           vec_push(layout->import->scratch, &lane->open, slice);
}

/* `thread` is the track's own, or -1 for async slices, which have no place on it. */
static bool place_slices(Layout *layout, Slices *slices, int64_t thread)
{
    if (slices->all.count == 0)
        return true;
    Lane *own = add_lane(layout, thread);
    if (thread >= 0 && !own)
        return false;
    sort_slices(slices);
    for (size_t i = 0; i < slices->all.count; i++) {
        Slice *slice = &slices->all.items[i];
        if (!import_admit(layout->import, layout->track->process, slice->ts, slice->end))
            continue;
        Lane *lane = choose_lane(layout, own, slice);
        if (!lane || !begin_zone(layout, lane, slice))
            return false;
    }
    for (size_t i = 0; i < layout->lanes.count; i++) {
        Lane *lane = layout->lanes.items[i];
        while (lane->open.count)
            close_innermost(layout, lane);
        vec_free(&lane->open);
        mem_free(lane);
    }
    layout->lanes.count = layout->heap.count = 0;
    map_free(&layout->latest_lanes);
    vec_free(&slices->all);
    return !layout->builder->failed;
}

bool import_place_slices(Import *import, ImportTrack *track)
{
    Layout layout = {import, import->builder, track, import_index_of(import, track->process)};
    int64_t thread = import_thread_of(import, track);
    bool done = thread >= 0 && place_slices(&layout, &track->slices, thread) &&
                place_slices(&layout, &track->async_slices, -1);
    vec_free(&layout.heap);
    vec_free(&layout.lanes);
    return done;
}
