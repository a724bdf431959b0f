/* The sections of locks, plots, allocations, app info and frame images. */
#include "tracy/file/anchor.h"
#include "tracy/file/read.h"

static void read_lock(Reader *reader)
{
    Builder *builder = reader->builder;
    FileLock found = READ(reader, FileLock);
    int64_t clock = checked_time(reader, found.announce_time);
    Lock lock = {
        .id = found.id,
        .name = to_string(reader, found.name),
        .site = found.announced && found.site ? (int64_t)to_site(reader, found.site) : ABSENT,
        .is_shared = found.is_shared != 0,
        .announced = found.announced != 0,
        .announce_ts = found.announced ? clock : ABSENT,
        .terminate_ts =
            found.terminate_time > 0 ? checked_time(reader, found.terminate_time) : ABSENT,
    };
    uint32_t index = must_index(reader, builder_add_lock(builder, lock));
    Table *events = builder_table(builder, builder->trace->locks.items[index].events);

    uint32_t threads[UINT8_MAX + 1];
    size_t thread_count = 0;
    FOR_LIST (reader, left) {
        uint64_t tid = READ(reader, uint64_t);
        if (thread_count < COUNT_OF(threads))
            threads[thread_count++] = must_index(reader, builder_thread(builder, 0, tid));
    }
    FOR_LIST (reader, left) {
        FileLockEvent event = READ(reader, FileLockEvent);
        if (event.thread >= thread_count || !lock_event_name(event.kind))
            reader_damaged(reader, "a lock event has an unknown thread or kind");
        ADD_ROW(reader, events, [LOCK_TS] = advance(reader, &clock, event.delta),
                [LOCK_THREAD] = threads[event.thread], [LOCK_KIND] = event.kind,
                [LOCK_MARK_SITE] = event.site ? (int64_t)to_site(reader, event.site) : ABSENT);
    }
    reader_seal(reader, events);
}

void read_locks(Reader *reader)
{
    FOR_LIST (reader, left)
        read_lock(reader);
}

void read_plots(Reader *reader)
{
    Builder *builder = reader->builder;
    FOR_LIST (reader, plots) {
        FilePlot found = READ(reader, FilePlot);
        if (found.kind > PLOT_POWER)
            reader_damaged(reader, "a plot is of unknown kind %u", found.kind);
        bool is_named = found.name || found.kind != PLOT_CPU_USAGE;
        Plot plot = {.name = is_named ? to_name(reader, found.name) : 0,
                     .kind = found.kind,
                     .format = found.format,
                     .steps = found.steps != 0,
                     .fill = found.fill != 0,
                     .color = found.color};
        uint32_t index = must_index(reader, builder_add_plot(builder, plot));
        Table *points = builder_table(builder, builder->trace->plots.items[index].points);
        int64_t clock = 0;
        FOR_LIST (reader, left) {
            advance(reader, &clock, READ(reader, int64_t));
            ADD_ROW(reader, points, [POINT_TS] = clock, [POINT_VALUE] = READ(reader, int64_t));
        }
        reader_seal(reader, points);
    }
}

static void read_allocation(Reader *reader, Table *allocations, int64_t *clock)
{
    FileAllocation found = READ(reader, FileAllocation);
    int64_t thread = to_thread(reader, to_local_tid(reader, found.thread));
    int64_t lifetime = ABSENT, free_thread = ABSENT;
    advance(reader, clock, found.delta);
    if (found.lifetime >= 0) {
        lifetime = checked_time(reader, found.lifetime);
        free_thread = to_thread(reader, to_local_tid(reader, found.free_thread));
    }
    ADD_ROW(reader, allocations, [ALLOC_TS] = *clock, [ALLOC_LIFETIME] = lifetime,
            [ALLOC_ADDRESS] = (int64_t)found.address, [ALLOC_SIZE] = (int64_t)found.size,
            [ALLOC_THREAD] = thread, [ALLOC_FREE_THREAD] = free_thread,
            [ALLOC_CALLSTACK] = to_callstack(reader, found.callstack),
            [ALLOC_FREE_CALLSTACK] =
                lifetime == ABSENT ? 0 : to_callstack(reader, found.free_callstack));
}

void read_memory(Reader *reader)
{
    Builder *builder = reader->builder;
    uint64_t pools = READ(reader, uint64_t);
    skip_count(reader); /* allocations */
    for (; pools > 0; pools--) {
        FilePool found = READ(reader, FilePool);
        Pool pool = {.is_default = !found.name,
                     .name = found.name ? to_name(reader, found.name) : 0};
        uint32_t index = must_index(reader, builder_add_pool(builder, pool));
        Table *allocations = builder_table(builder, builder->trace->pools.items[index].allocations);
        int64_t clock = 0;
        for (uint64_t left = found.allocations; left > 0; left--)
            read_allocation(reader, allocations, &clock);
        reader_seal(reader, allocations);
        reader_take(reader, sizeof(FilePoolEnd));
    }
}

/* A trace that lacks its beginning is saved as one captured on demand, with the three opening marks
 * that Tracy needs for that. The second, which in a real capture ends the start-up, is then 0. */
static void drop_made_up_marks(Reader *reader)
{
    const Trace *trace = reader->builder->trace;
    if (!reader_process(reader)->on_demand || trace->frame_sets.count == 0)
        return;
    Table *marks = builder_table(reader->builder, trace->frame_sets.items[0].frames);
    if (table_count(marks) >= ON_DEMAND_OPENING_MARKS && table_peek(marks, 1, FRAME_TS) == 0)
        marks->first = ON_DEMAND_OPENING_MARKS;
}

/* A line waits for the next, since the one before a member line only says that in words. */
void read_app_info(Reader *reader)
{
    StringId waiting = 0;
    FOR_LIST (reader, left) {
        StringId id = to_referred(reader, READ(reader, FileRef));
        const char *text = trace_name(reader->builder->trace, id);
        bool is_member = read_member_line(reader, text);
        bool is_anchor = anchor_parse(text, reader->builder, reader_process(reader));
        must(reader, !reader->builder->failed);
        if (is_anchor)
            drop_made_up_marks(reader);
        if (waiting && !is_member)
            ADD_ROW(reader, reader_table(reader, TABLE_APP_INFO), [APP_INFO_TEXT] = waiting);
        waiting = is_member || is_anchor ? 0 : id;
    }
    if (waiting)
        ADD_ROW(reader, reader_table(reader, TABLE_APP_INFO), [APP_INFO_TEXT] = waiting);
}

void read_images(Reader *reader)
{
    Builder *builder = reader->builder;
    Map times = {0};
    for (size_t i = 0; i < reader->image_uses.count; i++) {
        ImageUse use = reader->image_uses.items[i];
        int64_t ts = table_get(builder_table(builder, use.frames), use.row, FRAME_TS);
        must(reader, map_put(reader->scratch, &times, use.image, (uint64_t)ts));
    }
    /* A dictionary, with which Tracy compresses the images in its own memory. */
    read_bytes(reader, READ(reader, uint32_t));

    Table *images = reader_table(reader, TABLE_IMAGES);
    FOR_LIST (reader, left) {
        FileImage image = READ(reader, FileImage);
        size_t size = (size_t)image.width * image.height / 2;
        StringId data = builder_blob(builder, read_bytes(reader, size), size, INT64_MAX);
        must(reader, data != 0);
        const uint64_t *ts = map_find(&times, images->end);
        ADD_ROW(reader, images, [IMAGE_TS] = ts ? (int64_t)*ts : 0, [IMAGE_WIDTH] = image.width,
                [IMAGE_HEIGHT] = image.height, [IMAGE_FLIP] = image.flip, [IMAGE_DATA] = data);
    }
    for (size_t i = 0; i < reader->image_uses.count; i++) {
        ImageUse use = reader->image_uses.items[i];
        if (use.image >= images->end)
            reader_damaged(reader, "frame image %u is used, but not defined", use.image);
        must(reader, builder_set(builder, builder_table(builder, use.frames), use.row, FRAME_IMAGE,
                                 (int64_t)use.image + 1));
    }
}
