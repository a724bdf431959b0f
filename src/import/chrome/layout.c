#include "import/chrome/events.h"

#include "store/zone_writer.h"

#include <inttypes.h>

/* Starts and durations are rounded apart, so ends that should meet can miss by this much. */
enum { ROUNDING_NS = 1 };
/* How far out an end event looks for a begin event of its name. */
enum { NAME_SEARCH_DEPTH = 64 };

/* One stack of properly nested slices: a thread of the trace. */
typedef struct {
    ZoneWriter *timeline;
    size_t number; /* 1 + its index in Layout.lanes */
    VEC(const Slice *) open;
} Lane;

typedef struct {
    int64_t busy_until;
    Lane *lane;
} ExtraLane;

typedef struct {
    ChromeEvents *events;
    Builder *builder;
    uint64_t next_tid;
    /* Of the slices being placed: */
    const Track *track;
    VEC(ExtraLane) heap; /* the first to be free is on top */
    Map latest_lanes;    /* by operation */
    VEC(Lane *) lanes;
} Layout;

static Slices *slices_of(ChromeEvents *events, uint32_t track, uint32_t operation)
{
    Track *found = &events->tracks.items[track];
    return operation ? &found->async_slices : &found->slices;
}

bool chrome_add_slice(ChromeEvents *events, uint32_t track, Slice slice)
{
    Slices *slices = slices_of(events, track, slice.operation);
    slices->inner_first |= slices->all.count && slice.ts < vec_last(&slices->all)->ts;
    return vec_push(events->scratch, &slices->all, slice);
}

bool chrome_end_slice(ChromeEvents *events, Slice *slice, const Edge *end)
{
    slice->end = end->ts;
    if (!slice->text || !end->text || slice->text == end->text) {
        slice->text = slice->text ? slice->text : end->text;
        return true;
    }
    const char *first = trace_string(events->builder->trace, slice->text);
    const char *second = trace_string(events->builder->trace, end->text);
    Buffer both = {.budget = events->scratch};
    if (first[0] == '{' && second[0] == '{')
        buffer_printf(&both, "%.*s,%s", (int)strlen(first) - 1, first, second + 1);
    else
        buffer_printf(&both, "%s\n%s", first, second);
    slice->text = both.failed ? 0 : builder_text(events->builder, both.data, both.size, INT64_MAX);
    buffer_free(&both);
    return slice->text != 0;
}

/* Edges pair up within an async operation, or else within a track. */
static uint64_t edge_scope(const Edge *edge)
{
    return edge->operation ? (uint64_t)edge->operation << 32 : edge->track;
}

static int compare_edges(const void *left, const void *right)
{
    const Edge *a = left, *b = right;
    if (edge_scope(a) != edge_scope(b))
        return ORDER_OF(edge_scope(a), edge_scope(b));
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->order, b->order);
}

typedef struct {
    const Edge *edge;
    uint32_t index; /* among the slices of its track */
} Begun;

typedef VEC(Begun) BegunStack;

static bool pair_begin(ChromeEvents *events, BegunStack *stack, const Edge *edge)
{
    Slices *slices = slices_of(events, edge->track, edge->operation);
    Slice slice = {edge->ts,        UNENDED,           0, edge->text, edge->site,
                   edge->operation, .from_edges = true};
    if (stack->count && vec_last(stack)->edge->track == edge->track)
        slice.parent = vec_last(stack)->index + 1;
    return vec_push(events->scratch, stack, (Begun){edge, (uint32_t)slices->all.count}) &&
           vec_push(events->scratch, &slices->all, slice);
}

static bool pair_end(ChromeEvents *events, BegunStack *stack, const Edge *edge)
{
    if (stack->count == 0) {
        builder_count_oddity(events->builder, events->tracks.items[edge->track].process,
                             ODDITY_END_WITHOUT_BEGIN);
        return true;
    }
    size_t at = stack->count - 1;
    for (size_t out = 1; edge->name && out <= stack->count && out <= NAME_SEARCH_DEPTH; out++) {
        if (stack->items[stack->count - out].edge->name == edge->name) {
            at = stack->count - out;
            break;
        }
    }
    Begun begun = stack->items[at];
    memmove(stack->items + at, stack->items + at + 1, (--stack->count - at) * sizeof begun);
    Slices *slices = slices_of(events, begun.edge->track, edge->operation);
    return chrome_end_slice(events, &slices->all.items[begun.index], edge);
}

static bool pair_edges(ChromeEvents *events)
{
    vec_sort(&events->edges, compare_edges);
    BegunStack stack = {0};
    for (size_t i = 0; i < events->edges.count; i++) {
        const Edge *edge = &events->edges.items[i];
        if (i > 0 && edge_scope(edge) != edge_scope(edge - 1))
            stack.count = 0;
        if (!(edge->begins ? pair_begin : pair_end)(events, &stack, edge))
            return false;
    }
    vec_free(&events->edges);
    return true;
}

/* Of two slices with the same times, the outer one must come first. */
static void put_outer_first(Slices *slices)
{
    Slice *all = slices->all.items;
    for (size_t i = 0, count = slices->all.count; slices->inner_first && i < count / 2; i++) {
        Slice swapped = all[i];
        all[i] = all[count - 1 - i];
        all[count - 1 - i] = swapped;
    }
}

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
    vec_sort(&slices->all, compare_slices);
}

/* Whether the times fit the store. Counts the event if not, and extends the process if so. */
static bool admit(ChromeEvents *events, uint32_t process, int64_t ts, int64_t end)
{
    end = end == UNENDED || end < ts ? ts : end;
    if (ts < events->origin || end - events->origin > TIME_LIMIT) {
        builder_count_oddity(events->builder, process, ODDITY_MALFORMED_EVENT);
        return false;
    }
    Process *owner = &events->builder->trace->processes.items[process];
    if (owner->last_time < end - events->origin)
        owner->last_time = end - events->origin;
    return true;
}

static uint64_t make_up_tid(Layout *layout, uint32_t process)
{
    while (builder_find_thread(layout->builder, process, layout->next_tid) >= 0)
        layout->next_tid++;
    return layout->next_tid++;
}

static int64_t track_thread(Layout *layout, Track *track)
{
    if (!track->has_tid)
        track->tid = make_up_tid(layout, track->process);
    track->has_tid = true;
    int64_t thread = builder_thread(layout->builder, track->process, track->tid);
    if (thread >= 0)
        layout->builder->trace->threads.items[thread].name = track->name;
    return thread;
}

static Lane *add_lane(Layout *layout, int64_t thread)
{
    Budget *scratch = layout->events->scratch;
    Lane *lane = thread >= 0 ? mem_zeroed(scratch, 1, sizeof *lane) : NULL;
    if (!lane || !vec_push(scratch, &layout->lanes, lane))
        return NULL;
    lane->number = layout->lanes.count;
    lane->timeline = builder_zone_writer(layout->builder, (size_t)thread);
    return lane->timeline ? lane : NULL;
}

static Lane *add_extra_lane(Layout *layout, bool is_async)
{
    Builder *builder = layout->builder;
    const Track *track = layout->track;
    Buffer name = {.budget = layout->events->scratch};
    if (track->name)
        buffer_add_text(&name, trace_string(builder->trace, track->name));
    else
        buffer_printf(&name, "%" PRId64, (int64_t)track->tid);
    buffer_printf(&name, " (%s %zu)", is_async ? "async" : "overlap", layout->heap.count + 1);
    Track lane = {.process = track->process};
    lane.name = name.failed ? 0 : builder_name(builder, name.data, name.size);
    buffer_free(&name);
    return lane.name ? add_lane(layout, track_thread(layout, &lane)) : NULL;
}

static void close_innermost(Layout *layout, Lane *lane)
{
    const Slice *slice = lane->open.items[--lane->open.count];
    if (slice->end == UNENDED)
        zone_writer_abandon(lane->timeline);
    else if (!layout->builder->failed)
        zone_writer_end(lane->timeline, slice->end - layout->events->origin);
}

static bool encloses(const Slice *outer, const Slice *slice)
{
    return outer->operation == slice->operation && slice->end <= outer->end + ROUNDING_NS &&
           (slice->ts < outer->end || slice->parent == outer->order + 1);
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

/* Inside its operation's latest slice if it nests there, else on a lane that is free or new. */
static Lane *find_extra_lane(Layout *layout, const Slice *slice)
{
    Budget *scratch = layout->events->scratch;
    uint64_t *latest = map_slot(scratch, &layout->latest_lanes, slice->operation);
    if (!latest)
        return NULL;
    Lane *lane = *latest ? layout->lanes.items[*latest - 1] : NULL;
    if (lane && make_room(layout, lane, slice) && lane->open.count)
        return lane;

    bool is_free = layout->heap.count && layout->heap.items[0].busy_until <= slice->ts;
    lane = is_free ? layout->heap.items[0].lane : add_extra_lane(layout, slice->operation != 0);
    if (!lane || (!is_free && !vec_extend(scratch, &layout->heap, 1)))
        return NULL;
    while (lane->open.count)
        close_innermost(layout, lane);
    fill_heap(layout, is_free ? 0 : layout->heap.count - 1, (ExtraLane){slice->end, lane});
    *latest = lane->number;
    return lane;
}

static bool begin_zone(Layout *layout, Lane *lane, const Slice *slice)
{
    Builder *builder = layout->builder;
    int64_t ts = slice->ts - layout->events->origin, extra = 0;
    if (slice->text) {
        Table *extras = builder_process_table(builder, layout->track->process, TABLE_EXTRAS);
        extra = 1 + builder_add_row(builder, extras, [EXTRA_TS] = ts, [EXTRA_TEXT] = slice->text);
    }
    return !builder->failed && zone_writer_begin(lane->timeline, ts, slice->site, extra) &&
           vec_push(layout->events->scratch, &lane->open, slice);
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
        const Slice *slice = &slices->all.items[i];
        if (!admit(layout->events, layout->track->process, slice->ts, slice->end))
            continue;
        Lane *lane = own && make_room(layout, own, slice) ? own : find_extra_lane(layout, slice);
        if (!lane || !begin_zone(layout, lane, slice))
            return false;
        if (own && lane != own)
            builder_count_oddity(layout->builder, layout->track->process,
                                 ODDITY_OVERLAP_WITHOUT_NESTING);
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

static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left, *b = right;
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->order, b->order);
}

static bool place_moments(Layout *layout)
{
    ChromeEvents *events = layout->events;
    Builder *builder = layout->builder;
    vec_sort(&events->moments, compare_moments);
    for (size_t i = 0; i < events->moments.count && !builder->failed; i++) {
        const Moment *moment = &events->moments.items[i];
        Track *track = &events->tracks.items[moment->track];
        Table *table = builder_table(builder, moment->table);
        bool lasts = table->kind == TABLE_FRAMES && moment->value != ABSENT;
        if (!admit(events, track->process, moment->ts, moment->ts + (lasts ? moment->value : 0)))
            continue;
        int64_t ts = moment->ts - events->origin;
        if (table->kind != TABLE_MESSAGES) {
            builder_add_row(builder, table, ts, moment->value);
            continue;
        }
        int64_t thread = track_thread(layout, track);
        if (thread >= 0)
            builder_add_row(
                builder,
                table, [MESSAGE_TS] = ts, [MESSAGE_THREAD] = thread, [MESSAGE_TEXT] = moment->value,
                [MESSAGE_COLOR] = UINT32_MAX, [MESSAGE_SEVERITY] = moment->severity);
    }
    return !builder->failed;
}

/* Threads that have a tid come first, so that no made-up one takes theirs. */
static bool add_real_threads(Layout *layout)
{
    for (size_t i = 0; i < layout->events->tracks.count; i++) {
        Track *track = &layout->events->tracks.items[i];
        if (track->has_tid && track->is_thread && track_thread(layout, track) < 0)
            return false;
    }
    return true;
}

bool chrome_lay_out(ChromeEvents *events, Progress *progress, Error *error)
{
    Layout layout = {.events = events, .builder = events->builder, .next_tid = FIRST_MADE_UP_ID};
    size_t count = events->tracks.count;
    for (size_t i = 0; i < count; i++) {
        put_outer_first(&events->tracks.items[i].slices);
        put_outer_first(&events->tracks.items[i].async_slices);
    }
    bool fits = pair_edges(events) && add_real_threads(&layout);
    for (size_t i = 0; fits && i < count; i++) {
        Track *track = &events->tracks.items[i];
        if (!progress_report(progress, 4 * count + i, 5 * count, error))
            return false;
        if (!track->is_thread)
            continue;
        layout.track = track;
        int64_t thread = track_thread(&layout, track);
        fits = thread >= 0 && place_slices(&layout, &track->slices, thread) &&
               place_slices(&layout, &track->async_slices, -1);
    }
    return (fits && place_moments(&layout)) || fail_memory(error, events->scratch);
}
