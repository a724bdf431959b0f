/* The sections of threads, with their zones, and of GPU zones. */
#include "store/zone_run.h"
#include "tracy/file/read.h"

void read_extras(Reader *reader)
{
    FOR_LIST (reader, left) {
        FileExtra extra = READ(reader, FileExtra);
        /* The first stands for none, and is not initialized by every writer. */
        if (reader->extra_count++ > 0)
            ADD_ROW(
                reader,
                reader_table(reader, TABLE_EXTRAS), [EXTRA_TEXT] = to_string(reader, extra.text),
                [EXTRA_NAME] = to_string(reader, extra.name),
                [EXTRA_CALLSTACK] = to_callstack(reader, extra.callstack),
                [EXTRA_COLOR] = extra.color);
    }
}

/* `left` counts the zones to come in the innermost list. An open zone's note counts those in the
 * list that holds it. */
typedef struct {
    int64_t clock;
    uint32_t left;
} ZoneWalk;

/* A step forward of under five hours. A block's worth of them cannot take an ordinary clock past
 * TIME_LIMIT. */
static inline bool is_ordinary_step(int64_t delta)
{
    return (uint64_t)delta < TIME_LIMIT / 2 / (BLOCK_SIZE / sizeof delta);
}

/* The hot loop of a load. It stops before anything that needs a second look. */
static __attribute__((noinline)) ZoneWalk
read_ordinary_zones(Reader *reader, ZoneWriter *zone_writer, ZoneWalk walk)
{
    enum { LEAF_SIZE = sizeof(FileZone) + sizeof(int64_t) };
    ZoneRun run;
    if (reader->end - reader->next <= LEAF_SIZE || (uint64_t)walk.clock >= TIME_LIMIT / 2 ||
        !zone_run_start(&run, zone_writer, walk.clock))
        return walk;
    const uint8_t *at = reader->next;
    for (const uint8_t *stop = reader->end - LEAF_SIZE; at < stop;) {
        if (walk.left == 0) {
            int64_t delta = PEEK(at, int64_t), end = walk.clock + delta;
            if (RARELY(!is_ordinary_step(delta)) || !zone_run_end(&run, end))
                break;
            walk = (ZoneWalk){end, run.next_open->note};
            at += sizeof end;
            continue;
        }
        FileZone zone = PEEK(at, FileZone);
        uint32_t site = reader->sites[(uint16_t)zone.site];
        int64_t start = walk.clock + zone.delta;
        if (RARELY(!site || !is_ordinary_step(zone.delta) || zone.extra >= reader->extra_count))
            break;
        if (zone.children) {
            if (!zone_run_begin(&run, start, site - 1, zone.extra))
                break;
            run.next_open[-1].note = walk.left - 1;
            walk = (ZoneWalk){start, zone.children};
            at += sizeof zone;
        } else {
            int64_t dur = PEEK(at + sizeof zone, int64_t);
            if (RARELY(!is_ordinary_step(dur)) ||
                !zone_run_leaf(&run, start, dur, site - 1, zone.extra))
                break;
            walk = (ZoneWalk){start + dur, walk.left - 1};
            at += LEAF_SIZE;
        }
    }
    reader->next = at;
    zone_run_finish(&run, walk.clock);
    return walk;
}

static void read_zones(Reader *reader, ZoneWriter *zone_writer, uint32_t roots)
{
    for (ZoneWalk walk = {0, roots}; walk.left > 0 || zone_writer->open.count > 0;
         walk = read_ordinary_zones(reader, zone_writer, walk)) {
        if (walk.left == 0) {
            walk.left = vec_last(&zone_writer->open)->note;
            int64_t end = advance(reader, &walk.clock, READ(reader, int64_t));
            must(reader, end == NEVER ? zone_writer_abandon(zone_writer)
                                      : zone_writer_end(zone_writer, end));
            continue;
        }
        FileZone zone = READ(reader, FileZone);
        uint32_t site = to_site(reader, zone.site);
        if (zone.extra && zone.extra >= reader->extra_count)
            reader_damaged(reader, "zone text %u is used, but not defined", zone.extra);
        advance(reader, &walk.clock, zone.delta);
        must(reader, zone_writer_begin(zone_writer, walk.clock, site, zone.extra));
        vec_last(&zone_writer->open)->note = walk.left - 1;
        walk.left = zone.children;
    }
}

static void read_thread(Reader *reader)
{
    Builder *builder = reader->builder;
    FileThread found = READ(reader, FileThread);
    uint32_t index = must_index(reader, builder_thread(builder, 0, found.tid));
    Thread *thread = &builder->trace->threads.items[index];
    thread->kernel_samples = found.kernel_samples;
    thread->is_fiber = found.is_fiber != 0;
    if (reader->version >= SINCE_GROUP_HINT)
        thread->group_hint = READ(reader, int32_t);

    uint32_t roots = READ(reader, uint32_t);
    if (roots > 0) {
        ZoneWriter *zone_writer = builder_zone_writer(builder, index);
        must(reader, zone_writer != NULL);
        refuse_second_listing(reader, zone_writer->zones);
        read_zones(reader, zone_writer, roots);
        must(reader, zone_writer_publish(zone_writer, true));
        reader_seal(reader, zone_writer->zones);
        /* It would be most of the memory that a thread with few zones takes. */
        zone_writer_free(zone_writer);
        builder->zone_writers.items[index] = NULL;
    }
    read_thread_messages(reader, index);
    read_thread_samples(reader, index);
}

void read_threads(Reader *reader)
{
    skip_count(reader); /* zones */
    skip_count(reader); /* lists of children */
    FOR_LIST (reader, left)
        read_thread(reader);
    forget_message_keys(reader);
}

typedef struct {
    Table *zones;
    uint64_t context_tid;
    int64_t cpu_clock, gpu_clock;
} GpuWalk;

static int64_t time_or_absent(int64_t time)
{
    return time < 0 ? ABSENT : time;
}

/* Returns how many children it has. */
static uint64_t begin_gpu_zone(Reader *reader, GpuWalk *walk)
{
    FileGpuZone zone = READ(reader, FileGpuZone);
    uint64_t tid = to_local_tid(reader, zone.thread);
    ADD_ROW(reader,
            walk->zones, [GPU_CPU_START] = advance(reader, &walk->cpu_clock, zone.cpu_delta),
            [GPU_START] = time_or_absent(advance(reader, &walk->gpu_clock, zone.gpu_delta)),
            [GPU_CPU_END] = ABSENT, [GPU_END] = ABSENT, [GPU_SITE] = to_site(reader, zone.site),
            [GPU_DEPTH] = (int64_t)reader->lists.count,
            [GPU_THREAD] = to_thread(reader, tid ? tid : walk->context_tid),
            [GPU_CALLSTACK] = to_callstack(reader, zone.callstack));
    return zone.children;
}

static void end_gpu_zone(Reader *reader, GpuWalk *walk, uint64_t row)
{
    Builder *builder = reader->builder;
    int64_t cpu_end = advance(reader, &walk->cpu_clock, READ(reader, int64_t));
    int64_t gpu_end = advance(reader, &walk->gpu_clock, READ(reader, int64_t));
    uint16_t query = reader->version >= SINCE_GPU_NOTES ? READ(reader, uint16_t) : 0;
    must(reader, builder_set(builder, walk->zones, row, GPU_CPU_END, time_or_absent(cpu_end)) &&
                     builder_set(builder, walk->zones, row, GPU_END, time_or_absent(gpu_end)) &&
                     builder_set(builder, walk->zones, row, GPU_QUERY, query));
}

static void read_gpu_track(Reader *reader, uint32_t context)
{
    Trace *trace = reader->builder->trace;
    GpuTrack track = {.context = context, .tid = READ(reader, uint64_t)};
    uint64_t left = READ(reader, uint64_t);
    if (left == 0)
        return;
    uint32_t index = must_index(reader, builder_add_gpu_track(reader->builder, track));
    GpuWalk walk = {builder_table(reader->builder, trace->gpu_tracks.items[index].zones),
                    trace->gpu_contexts.items[context].tid};
    while (left > 0 || reader->lists.count > 0) {
        if (left > 0) {
            OpenList list = {walk.zones->end, left - 1};
            left = begin_gpu_zone(reader, &walk);
            must(reader, vec_push(reader->scratch, &reader->lists, list));
        } else {
            OpenList list = reader->lists.items[--reader->lists.count];
            end_gpu_zone(reader, &walk, list.row);
            left = list.siblings_left;
        }
    }
    reader_seal(reader, walk.zones);
}

static void read_gpu_note_names(Reader *reader, Table *names)
{
    FOR_LIST (reader, left) {
        int64_t id = READ(reader, int64_t);
        ADD_ROW(reader, names, [GPU_NOTE_NAME_ID] = id,
                [GPU_NOTE_NAME_TEXT] = to_string(reader, read_u24(reader)));
    }
}

typedef struct {
    int64_t query, id, value;
} GpuNote;

static int compare_notes(const void *left, const void *right)
{
    const GpuNote *a = left, *b = right;
    return a->query != b->query ? ORDER_OF(a->query, b->query) : ORDER_OF(a->id, b->id);
}

/* Tracy writes them in the order of a hash table, and the store looks them up by their query. */
static void read_gpu_notes(Reader *reader, Table *table)
{
    VEC(GpuNote) notes = {0};
    FOR_LIST (reader, queries) {
        uint16_t query = READ(reader, uint16_t);
        FOR_LIST (reader, left) {
            int64_t id = READ(reader, int64_t), value = READ(reader, int64_t);
            must(reader, vec_push(reader->scratch, &notes, (GpuNote){query, id, value}));
        }
    }
    vec_sort(&notes, compare_notes);
    for (size_t i = 0; i < notes.count; i++)
        ADD_ROW(reader, table, [GPU_NOTE_QUERY] = notes.items[i].query,
                [GPU_NOTE_ID] = notes.items[i].id, [GPU_NOTE_VALUE] = notes.items[i].value);
    vec_free(&notes);
}

void read_gpu(Reader *reader)
{
    Builder *builder = reader->builder;
    skip_count(reader); /* zones */
    skip_count(reader); /* lists of children */
    FOR_LIST (reader, contexts) {
        FileGpuContext found = READ(reader, FileGpuContext);
        GpuContext context = {.id = (uint32_t)builder->trace->gpu_contexts.count,
                              .name = to_string(reader, found.name),
                              .tid = found.tid,
                              .period = found.period,
                              .type = found.type,
                              .calibrated = found.calibrated != 0,
                              .overflow = found.overflow};
        uint32_t index = must_index(reader, builder_add_gpu_context(builder, context));
        context = builder->trace->gpu_contexts.items[index];
        if (reader->version >= SINCE_GPU_NOTES)
            read_gpu_note_names(reader, builder_table(builder, context.note_names));
        FOR_LIST (reader, tracks)
            read_gpu_track(reader, index);
        if (reader->version >= SINCE_GPU_NOTES)
            read_gpu_notes(reader, builder_table(builder, context.notes));
    }
}
